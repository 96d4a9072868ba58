import { formatDuration, SECOND } from '../lib/time/duration.ts';
import { retry, type Backoff } from '../lib/time/retry.ts';
import { withTimeout } from '../lib/time/wait.ts';
import type { Deps } from './deps.ts';

const BACKOFF: Backoff = { firstMs: 10, longestMs: 200 };
const PROBE_LIMIT_MS = SECOND;
const SLOW_START_MS = 30 * SECOND;

/** Waits until the port accepts a connection. If that takes long, it warns of the `consequence`. */
export async function waitForPort(
  { clock, log, probePort }: Deps,
  { host, port }: { host?: string; port: number },
  consequence: string,
  signal: AbortSignal,
): Promise<void> {
  const cancel = clock.after(SLOW_START_MS, () =>
    log.warn(`${consequence}: port ${port} is still closed after ${formatDuration(SLOW_START_MS)}`),
  );
  const probe = () => withTimeout(clock, PROBE_LIMIT_MS, signal, (limit) => probePort(host, port, limit));
  await retry(clock, { signal, backoff: BACKOFF }, probe).finally(cancel);
}
