import fc from 'fast-check';
import { expect, test } from 'vitest';
import { UsageError } from '../errors/errors.ts';
import { formatDuration, formatElapsed, parseDuration, tryParseDuration } from './duration.ts';

test.each([
  ['90s', 90_000],
  ['1h30m', 5_400_000],
  ['250ms', 250],
  ['1.1s', 1100],
  ['.5m', 30_000],
  ['1500µs', 1.5],
  ['30', 30_000],
  [' 0 ', 0],
  [2.5, 2500],
])('reads %j', (text, ms) => {
  expect(parseDuration(text)).toBe(ms);
});

test.each([
  ['-5s', 'negative'],
  ['2d', '24h'],
  ['1,5s', 'like 90s'],
  ['1m garbage', 'like 90s'],
  ['1h30', 'like 90s'],
  ['5M', 'like 90s'],
  ['', 'like 90s'],
  ['9999999999h', 'like 90s'],
])('refuses %j with a cure', (text, fix) => {
  expect(() => parseDuration(text)).toThrow(UsageError);
  expect(() => parseDuration(text)).toThrow(fix);
});

test('reads back what it writes', () => {
  fc.assert(fc.property(fc.integer({ min: 0, max: 1e12 }), (ms) => parseDuration(formatDuration(ms)) === ms));
});

test('any text gives a finite duration or none', () => {
  const nearMisses = fc.string({ unit: fc.constantFrom(...'0123456789.hmsnuµ-+e '.split('')) });
  fc.assert(
    fc.property(fc.oneof(fc.string({ unit: 'binary' }), nearMisses), (text) => {
      const ms = tryParseDuration(text);
      return ms === undefined || (Number.isFinite(ms) && ms >= 0);
    }),
    { numRuns: 5000 },
  );
});

test('rounds measured durations for reading', () => {
  expect([12.4, 1234, 61_700, -2500].map(formatElapsed)).toEqual(['12ms', '1.2s', '1m2s', '-2.5s']);
});
