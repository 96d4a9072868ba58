import type { Clock } from '../time/clock.ts';
import type { Logger } from './logger.ts';

/** Logs a message, unless one of the same topic was logged a short while ago. */
export type ThrottledLog = (message: string | undefined, topic?: string) => void;

export function throttledLog(
  { clock, log }: { clock: Clock; log: Logger },
  level: 'warn' | 'error',
  everyMs: number,
): ThrottledLog {
  const quietUntil = new Map<string, number>();
  return (message, topic = message ?? '') => {
    if (message === undefined || clock.monotonic() < (quietUntil.get(topic) ?? -Infinity)) return;
    quietUntil.set(topic, clock.monotonic() + everyMs);
    log[level](message);
  };
}
