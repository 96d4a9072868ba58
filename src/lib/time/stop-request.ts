import { systemClock } from './clock.ts';

/** npm, sudo and `timeout` pass on a signal that their whole process group has had too. That is one request. */
const ECHO_MS = 250;

/** Calls back once for each request to stop, leaving out echoes. Returns the function that stops listening. */
export function onStopRequest(
  signals: readonly NodeJS.Signals[],
  listener: (signal: NodeJS.Signals) => void,
): () => void {
  let lastAt = -Infinity;
  let busy = false;
  const onSignal = (signal: NodeJS.Signals) => {
    if (busy || systemClock.monotonic() - lastAt < ECHO_MS) return;
    lastAt = systemClock.monotonic();
    // An echo waits behind the work that this signal sets off, which can take longer than the window.
    busy = true;
    // The first runs at the end of this turn of the event loop, and the second after the next one has polled.
    setImmediate(() => setImmediate(() => (busy = false)));
    listener(signal);
  };
  // Ahead of other listeners, so that the library sees it if one of them closes the server or exits.
  for (const signal of new Set(signals)) process.prependListener(signal, onSignal);
  return () => {
    for (const signal of signals) process.off(signal, onSignal);
  };
}
