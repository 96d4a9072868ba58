import { setMaxListeners } from 'node:events';
import type { Clock } from './clock.ts';
import { formatDuration } from './duration.ts';

export class TimeoutError extends Error {}

/** For work that only its own time limit ends. */
export const NEVER_ABORTED: AbortSignal = new AbortController().signal;
setMaxListeners(0, NEVER_ABORTED);

/** Resolves after the delay, or rejects with the signal's reason. */
export function sleep(clock: Clock, delayMs: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const onAbort = () => {
      cancel();
      reject(signal.reason);
    };
    const cancel = clock.after(delayMs, () => {
      signal.removeEventListener('abort', onAbort);
      resolve();
    });
    signal.addEventListener('abort', onAbort, { once: true });
  });
}

/** Resolves once the signal is aborted. */
export function aborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) resolve();
    else signal.addEventListener('abort', () => resolve(), { once: true });
  });
}

/** A controller that its parent aborts too. Abort it when done: that also detaches it from the parent. */
export function childScope(parent: AbortSignal): AbortController {
  const scope = new AbortController();
  setMaxListeners(0, scope.signal);
  if (parent.aborted) {
    scope.abort(parent.reason);
    return scope;
  }
  const follow = () => scope.abort(parent.reason);
  parent.addEventListener('abort', follow, { once: true });
  scope.signal.addEventListener('abort', () => parent.removeEventListener('abort', follow), { once: true });
  return scope;
}

/** Shared, because an abort with no reason builds a stack trace each time. */
const SCOPE_ENDED = new Error('the work has ended');

/**
 * Runs the work with a signal that aborts at the limit, with its parent, or when the work ends.
 * Rejects at that moment (at the limit with a `TimeoutError`) even if the work ignores the signal.
 */
export async function withTimeout<T>(
  clock: Clock,
  limitMs: number,
  parent: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  parent.throwIfAborted();
  const scope = childScope(parent);
  const cancel = clock.after(limitMs, () =>
    scope.abort(new TimeoutError(`no answer within ${formatDuration(limitMs)}`)),
  );
  try {
    return await new Promise<T>((resolve, reject) => {
      scope.signal.addEventListener('abort', () => reject(scope.signal.reason), { once: true });
      work(scope.signal).then(resolve, reject);
    });
  } finally {
    cancel();
    scope.abort(SCOPE_ENDED);
  }
}
