// What lastcall itself stops, where Nomad's drain would wait for ever. Nomad's deadline would stop everything
// at once, so it is kept for the machine's real deadline.
import type { DrainTerms } from '../../core/host.ts';
import { lastMoment } from '../../core/last-moment.ts';
import { SECOND } from '../../lib/time/duration.ts';
import type { Allocation } from './allocations.ts';
import type { AllocationStub } from './jobs.ts';

/** Nomad never replaces batch work that its deadline stops, so the agent stops that work this much sooner. */
export const BATCH_LEAD_MS: number = 2 * SECOND;

/** When a batch allocation is stopped although it has not ended. `forceAt` is the deadline that Nomad has. */
export function batchStopTime(allocation: Allocation, terms: DrainTerms, forceAt = Infinity): number {
  const { isWorking, isRerunIfLost, stopMs } = allocation;
  if (terms.lastResort === 'stalled' && !isWorking) return -Infinity;
  if (terms.lastResort === 'never') return lastMoment(terms, stopMs);
  return isRerunIfLost ? forceAt - BATCH_LEAD_MS : Infinity;
}

/**
 * The allocations of a group of `count` that may go at a stall, in the order in which they go. Every agent finds
 * the same order, so that only one of them acts. There are none while the group is short.
 */
export function stopOrder(group: readonly AllocationStub[], count: number): AllocationStub[] {
  const healthy = group.filter(
    ({ ClientStatus, DesiredStatus, DesiredTransition, DeploymentStatus }) =>
      ClientStatus === 'running' &&
      DesiredStatus === 'run' &&
      !DesiredTransition?.Migrate &&
      DeploymentStatus?.Healthy === true,
  );
  return healthy.length < count ? [] : healthy.sort((a, b) => (a.ID < b.ID ? -1 : 1));
}
