import type { Figure } from './figure.ts';
import { FIGURES, TIMEOUTS_PER_HOLD } from './figures.ts';
import type { Platform } from './platform.ts';

/** The longest that heartbeats can hold a machine under a hook with this timeout. */
export function longestHoldMs(hookTimeoutMs: number): number {
  return Math.min(FIGURES.longestHold.ms, TIMEOUTS_PER_HOLD * hookTimeoutMs);
}

/** The warning that a spot machine gets. Nothing extends it. */
export function spotNoticeOn(platform: Platform = 'aws'): Figure {
  if (platform === 'gcp') return FIGURES.gcpSpotNotice;
  return platform === 'azure' ? FIGURES.azureSpotNotice : FIGURES.spotNotice;
}
