import { setMaxListeners } from 'node:events';

/** Aborts at the first SIGTERM or SIGINT. A second one ends the process at once. */
export function stopSignal(): AbortSignal {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  const stop = (name: string) => {
    process.off('SIGTERM', stop).off('SIGINT', stop);
    controller.abort(new Error(`stopped by ${name}`));
  };
  process.on('SIGTERM', stop).on('SIGINT', stop);
  return controller.signal;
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
