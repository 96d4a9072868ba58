import { UsageError } from '../lib/errors/errors.ts';
import { portOf } from '../lib/http/proxy-settings.ts';
import type { Clock } from '../lib/time/clock.ts';
import { formatDuration } from '../lib/time/duration.ts';
import { childScope, sleep } from '../lib/time/wait.ts';
import type { ProcessGroup } from '../run/process-group.ts';
import { statusOf, type Endpoint } from './request.ts';
import { listeningAddress } from './target.ts';

const POLL_MS = 25;
const PORT_CLOSED = 'its port is closed';

/** The load must reach nothing but the command. */
export async function requireClosedPort(url: URL, signal: AbortSignal): Promise<void> {
  if ((await listeningAddress(url, signal)) === undefined) return;
  throw new UsageError(
    `port ${portOf(url)} is already in use, and verify loads only a server that it starts itself: ` +
      'stop what is listening there, or choose another port',
  );
}

export interface StartUp {
  clock: Clock;
  name: string;
  processes: ProcessGroup;
  timeoutMs: number;
  signal: AbortSignal;
}

export interface Answering extends Endpoint {
  /** How long its first answer took. */
  firstAnswerMs: number;
}

/** Waits until the URL answers with a status below `statusBelow`. */
export async function waitForAnswer(url: URL, statusBelow: number, startUp: StartUp): Promise<Answering> {
  const { clock, name, processes, timeoutMs, signal } = startUp;
  const shown = url.origin + url.pathname;
  // Left open on success, so that the body of the reply is still read.
  const scope = childScope(signal);
  let latest = PORT_CLOSED;
  const cancel = clock.after(timeoutMs, () => {
    const problem = `${shown} did not answer within ${formatDuration(timeoutMs)}: ${latest}`;
    scope.abort(new UsageError(`${problem}. Check the URL, or raise --start-timeout`));
  });
  void processes.exited.then(({ description }) => {
    const problem = `${name} ${description} before ${shown} answered`;
    scope.abort(new UsageError(`${problem}. It must stay in the foreground and serve that URL`));
  });
  try {
    for (;;) {
      const address = await listeningAddress(url, scope.signal);
      if (address !== undefined) {
        if (latest === PORT_CLOSED) latest = 'it accepts connections, but sends no reply';
        const sentAt = clock.monotonic();
        const { status, error } = await statusOf({ url, address }, scope.signal);
        if (status !== undefined && status < statusBelow) {
          return { url, address, firstAnswerMs: clock.monotonic() - sentAt };
        }
        latest = status === undefined ? `${error}` : `its status is ${status}`;
      }
      await sleep(clock, POLL_MS, scope.signal);
    }
  } finally {
    cancel();
  }
}
