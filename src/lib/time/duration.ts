import { UsageError } from '../errors/errors.ts';

export const SECOND = 1000;
export const MINUTE: number = 60 * SECOND;
export const HOUR: number = 60 * MINUTE;

const UNIT_MS: Record<string, number> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  μs: 1e-3,
  ms: 1,
  s: SECOND,
  m: MINUTE,
  h: HOUR,
};

/** Go's limit: 2^63 nanoseconds, about 292 years. */
const LONGEST_MS = 2 ** 63 / 1e6;
const LONGEST_TEXT = 64;

const NUMBER = String.raw`\d+(?:\.\d*)?|\.\d+`;
const BARE_SECONDS = new RegExp(`^(?:${NUMBER})$`);
const TERM = new RegExp(`(${NUMBER})(${Object.keys(UNIT_MS).join('|')})`, 'gy');

/** Reads a Go duration (`90s`, `1h30m`) or a bare number of seconds into milliseconds, if it is one. */
export function tryParseDuration(written: string | number = ''): number | undefined {
  const text = String(written).trim();
  if (text === '' || text.length > LONGEST_TEXT) return undefined;
  const terms = BARE_SECONDS.test(text) ? `${text}s` : text;
  let total = 0;
  let read = 0;
  for (const [term, amount, unit = ''] of terms.matchAll(TERM)) {
    total += Number(amount) * (UNIT_MS[unit] ?? Number.NaN);
    read += term.length;
  }
  // Rounding to a microsecond keeps 1.1s from becoming 1100.0000000000002.
  return read === terms.length && total <= LONGEST_MS ? Number(total.toFixed(3)) : undefined;
}

/** As `tryParseDuration`, but says what is wrong. */
export function parseDuration(written: string | number): number {
  const ms = tryParseDuration(written);
  if (ms !== undefined) return ms;
  const text = String(written).trim();
  const fix = text.startsWith('-')
    ? 'it cannot be negative'
    : /\dd/i.test(text)
      ? 'there is no unit for days, so write 24h'
      : 'write it like 90s, 1h30m or 250ms';
  throw new UsageError(`${JSON.stringify(text.slice(0, LONGEST_TEXT))} is not a duration: ${fix}`);
}

/** Writes a duration as `parseDuration` reads it, to the millisecond: `1h30m`, `2.5s`, `250ms`. */
export function formatDuration(ms: number): string {
  const whole = Math.round(Math.abs(ms));
  if (whole === 0) return '0s';
  const sign = ms < 0 ? '-' : '';
  if (whole < SECOND) return `${sign}${whole}ms`;
  const parts = [
    [Math.floor(whole / HOUR), 'h'],
    [Math.floor((whole % HOUR) / MINUTE), 'm'],
    [(whole % MINUTE) / SECOND, 's'],
  ] as const;
  return sign + parts.map(([amount, unit]) => (amount === 0 ? '' : `${amount}${unit}`)).join('');
}

/** Writes a measured duration with no more digits than a reader wants. */
export function formatElapsed(ms: number): string {
  const size = Math.abs(ms);
  const step = size < SECOND ? 1 : size < MINUTE ? 100 : SECOND;
  return formatDuration(Math.round(ms / step) * step);
}
