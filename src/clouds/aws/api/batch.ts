import { setMaxListeners } from 'node:events';

/** Calls that come while this many requests are in flight share the next one. */
const MOST_IN_FLIGHT = 3;

interface Caller<Value> {
  signal: AbortSignal;
  resolve: (value: Value | undefined) => void;
  reject: (error: unknown) => void;
}

export type Batched<Value> = (key: string, signal: AbortSignal) => Promise<Value | undefined>;

/**
 * Lets calls made together share one request of up to `size` keys. No timer is waited for, and each call is
 * answered by a request that began after it. A request is aborted once all of its callers have left.
 */
export function batched<Value>(
  size: number,
  request: (keys: string[], signal: AbortSignal) => Promise<ReadonlyMap<string, Value>>,
): Batched<Value> {
  const waiting = new Map<string, Caller<Value>[]>();
  let inFlight = 0;

  function dispatch(): void {
    while (inFlight < MOST_IN_FLIGHT && waiting.size > 0) {
      const batch = new Map<string, Caller<Value>[]>();
      for (const [key, callers] of waiting) {
        waiting.delete(key);
        if (callers.some(({ signal }) => !signal.aborted)) batch.set(key, callers);
        if (batch.size === size) break;
      }
      if (batch.size > 0) void send(batch);
    }
  }

  async function send(batch: Map<string, Caller<Value>[]>): Promise<void> {
    const callers = [...batch.values()].flat();
    const signals = [...new Set(callers.map(({ signal }) => signal))];
    const scope = new AbortController();
    setMaxListeners(0, scope.signal);
    const onLeave = () => {
      if (signals.every(({ aborted }) => aborted)) scope.abort();
    };
    for (const signal of signals) signal.addEventListener('abort', onLeave);
    inFlight++;
    try {
      const values = await request([...batch.keys()], scope.signal);
      for (const [key, sharers] of batch) for (const { resolve } of sharers) resolve(values.get(key));
    } catch (error) {
      for (const { reject } of callers) reject(error);
    } finally {
      for (const signal of signals) signal.removeEventListener('abort', onLeave);
      inFlight--;
      dispatch();
    }
  }

  return async (key, signal) => {
    signal.throwIfAborted();
    // A tick that is queued from a microtask runs after every promise that is ready now.
    if (waiting.size === 0) queueMicrotask(() => process.nextTick(dispatch));
    let leave = () => {};
    try {
      return await new Promise<Value | undefined>((resolve, reject) => {
        leave = () => reject(signal.reason);
        signal.addEventListener('abort', leave);
        waiting.set(key, [...(waiting.get(key) ?? []), { signal, resolve, reject }]);
      });
    } finally {
      signal.removeEventListener('abort', leave);
    }
  };
}
