import { uptime } from 'node:os';
import type { Clock } from './clock.ts';
import { SECOND } from './duration.ts';

/** When this machine last started. */
export function bootTime(clock: Clock): number {
  return clock.now() - uptime() * SECOND;
}
