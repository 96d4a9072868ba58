import type { ReplicaSet } from '../drain/cluster/facts.ts';
import { neverAllows } from '../drain/cluster/pdb.ts';
import type { Sibling } from '../drain/cluster/pod.ts';
import { availableAt, fewestReady, type Allowance } from './allowance.ts';
import { CREATION_MS, stuckAt } from './starting.ts';
import type { Departure, Waiting, Workload, WorkloadState } from './state.ts';

const ANYWAY = 'or delete this pod if the workload can do without it';

/** A pod that is leaving is not stuck, though it stops counting as Ready once its eviction is sent. */
export function stuckPod({ now, workload, departures }: WorkloadState): Sibling | undefined {
  const leaving = new Set(departures.map(({ pod }) => pod.uid));
  return workload.pods.find((pod) => now >= stuckAt(pod) && !leaving.has(pod.uid));
}

/** Until when the workload's new pods count as starting. */
export function startingUntil(workload: Workload): number {
  let until = -Infinity;
  for (const pod of workload.pods) {
    const { serving, terminating, unschedulable, detachment } = pod;
    until = Math.max(until, availableAt(workload, pod));
    if (terminating) continue;
    if (detachment) until = Math.max(until, detachment.at + CREATION_MS);
    else if (!serving && !unschedulable) until = Math.max(until, stuckAt(pod));
  }
  return until;
}

export const isStarting = (workload: Workload, now: number): boolean => now < startingUntil(workload);

/** The scheduler's or the ReplicaSet's words, if a new pod cannot be placed. */
export function lackOfRoom({ pods, replicaSets }: Workload): string | undefined {
  const pending = pods.find(({ unschedulable, terminating }) => unschedulable && !terminating);
  return pending?.unschedulable ?? replicaSets.find(({ failure }) => failure)?.failure;
}

export const isOverQuota = ({ failure = '' }: ReplicaSet): boolean => failure.includes('exceeded quota');

/** Says why a pod stays. The words hold no live counts, so that they change only when the cause does. */
export function waitOf(
  workload: Workload,
  allowance: Allowance,
  moving: boolean,
  stuck: Sibling | undefined,
): (departure: Departure) => Waiting {
  const { name, replicas } = workload;
  const noRoom = lackOfRoom(workload);
  const cure = stuck && `see why ${stuck.name} is not Ready, ${ANYWAY}`;
  const wait = (kind: Waiting['kind'], reason: string, more?: Partial<Waiting>): Waiting => ({
    do: 'wait',
    kind,
    reason,
    moving,
    ...more,
  });

  return (departure) => {
    const { pod, pdb, held } = departure;
    const pdbRefuses = !allowance.pdbAllows(departure);
    const onlyBySurge = pdb && pdbRefuses ? neverAllows(pdb) : fewestReady(workload, departure) >= replicas;
    const obstacle = onlyBySurge && !pod.detachment ? departure.obstacle() : undefined;
    const byPdb = (more?: Partial<Waiting>) =>
      wait('disruption-budget', `disruption budget ${pdb?.key} has no pod to spare`, {
        mayAsk: !held && allowance.canSpare(departure),
        ...more,
      });

    if (obstacle?.passing === 'reading') return wait('reading', obstacle.reason, { moving: true });
    if (obstacle?.passing === 'rollout') {
      return wait('rollout', obstacle.reason, { cure: 'let the rollout finish, or roll it back' });
    }
    if (obstacle && pdbRefuses) return byPdb({ moving: false });
    // A PDB's status lags behind the pods, so it is blamed only once it has counted the replacement.
    const isReplaced = pod.detachment && allowance.ready > pod.detachment.ready;
    if (isReplaced && pdb && pdbRefuses && pdb.healthy >= allowance.ready) return byPdb({ mayAsk: false });
    if (noRoom !== undefined) {
      return wait('no-room', `a new pod of ${name} cannot start: ${noRoom}`, {
        cure: `make room for it, ${ANYWAY}`,
      });
    }
    if (pod.detachment) return wait('replacement', `its replacement in ${name} is not Ready yet`, { cure });
    if (pdbRefuses && !onlyBySurge) return byPdb();
    return wait('pacing', `${name} cannot spare it until another of its pods is Ready`, { cure });
  };
}
