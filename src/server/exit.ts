import { systemClock } from '../lib/time/clock.ts';
import { SECOND } from '../lib/time/duration.ts';
import { NEVER_ABORTED, withTimeout } from '../lib/time/wait.ts';
import { MESSAGES, say } from './messages.ts';
import type { ShutdownResult } from './sequence.ts';

const LONGEST_FLUSH_MS = 5 * SECOND;

const running = new Set<Promise<ShutdownResult>>();

/** Says what went wrong, and exits once every shutdown that was passed here has ended. */
export async function exitAfter(shutdown: Promise<ShutdownResult>): Promise<void> {
  running.add(shutdown);
  try {
    const { clean, connectionsCut, errors } = await shutdown;
    if (connectionsCut > 0) say(MESSAGES.cut(connectionsCut));
    for (const { message } of errors) say(message);
    if (!clean) process.exitCode = 1;
  } catch (error) {
    console.error('lastcall: onRelease failed:', error);
    process.exitCode = 1;
  }
  running.delete(shutdown);
  if (running.size > 0) return;
  await Promise.allSettled([process.stdout, process.stderr].map(flush));
  process.exit();
}

/** `process.exit` would drop the last log lines where a pipe has not taken them yet. */
async function flush(stream: NodeJS.WriteStream): Promise<void> {
  if (stream.writableLength === 0) return;
  const written = () => new Promise((resolve) => stream.write('', resolve));
  await withTimeout(systemClock, LONGEST_FLUSH_MS, NEVER_ABORTED, written);
}
