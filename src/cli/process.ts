import { setMaxListeners } from 'node:events';
import { constants } from 'node:os';
import { onStopRequest } from '../lib/time/stop-request.ts';

/**
 * Aborts at the first SIGTERM, SIGINT or SIGHUP. A second SIGTERM or SIGINT ends the process at once.
 * SIGHUP never does: a terminal that closes does not ask to skip the clean-up.
 */
export function stopSignal(): AbortSignal {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  onStopRequest(['SIGTERM', 'SIGINT', 'SIGHUP'], (signal) => {
    if (!controller.signal.aborted) controller.abort(new Error(`stopped by ${signal}`));
    else if (signal !== 'SIGHUP') dieBy(signal);
  });
  return controller.signal;
}

/** Ends this process as the signal would have with no handler, which shells and systemd tell from an exit. */
export function dieBy(signal: NodeJS.Signals): never {
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
  // Process 1 is immune to its own signals.
  process.exit(128 + constants.signals[signal]);
}

/** A result, on standard output. */
export function print(text: string): void {
  process.stdout.write(`${text}\n`);
}

export function printJson(value: unknown): void {
  print(JSON.stringify(value, undefined, 2));
}

/** Progress or a warning, on standard error. */
export function tell(text: string): void {
  process.stderr.write(`${text}\n`);
}
