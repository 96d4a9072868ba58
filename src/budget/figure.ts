import { SECOND, tryParseDuration } from '../lib/time/duration.ts';

/**
 * How far a figure can be trusted. `given`: the user or a live API said so. `documented`: its vendor's docs
 * or source say so. `reported`: users measured it. `estimated`: nobody publishes it.
 */
export type Basis = 'given' | 'documented' | 'reported' | 'estimated';

/** A length of time, and where it came from. */
export interface Figure {
  ms: number;
  basis: Basis;
  source: string;
}

const ofBasis =
  (basis: Basis) =>
  (seconds: number, source: string): Figure => ({ ms: seconds * SECOND, basis, source });

export const documented = ofBasis('documented');
export const reported = ofBasis('reported');
export const estimated = ofBasis('estimated');

export function given(ms: number, source: string): Figure {
  return { ms, basis: 'given', source };
}

/** Writes a time in seconds, the unit of Kubernetes, so that sums can be checked by eye: `194s`, `0.25s`. */
export function inSeconds(ms: number): string {
  return `${Math.round(ms) / SECOND}s`;
}

/** For fields that take whole seconds. Rounding up never shortens a wait. */
export function wholeSeconds(ms: number): number {
  return Math.ceil(ms / SECOND);
}

/** A duration that the user has written, if it is one. */
export function figureOf(text: string | undefined, source: string): Figure | undefined {
  const ms = tryParseDuration(text);
  return ms === undefined ? undefined : given(ms, source);
}

/** Such as `10s (preStop) + 30s (--kill-timeout) = 40s`. */
export function formatSum(parts: Figure[]): string {
  const terms = parts.map(({ ms, source }) => `${ms === Infinity ? 'for ever' : inSeconds(ms)} (${source})`);
  const summed = parts.length > 1 && Number.isFinite(totalMs(parts));
  return summed ? `${terms.join(' + ')} = ${inSeconds(totalMs(parts))}` : terms.join(' + ');
}

export const totalMs = (parts: Figure[]): number => parts.reduce((total, { ms }) => total + ms, 0);
export const allGiven = (parts: Figure[]): boolean => parts.every(({ basis }) => basis === 'given');
