import { neverAllows } from '../drain/cluster/pdb.ts';
import type { Sibling } from '../drain/cluster/pod.ts';
import { Allowance, needsSurge } from './allowance.ts';
import { isOverQuota, isStarting, stuckPod, waitOf } from './waits.ts';
import type { Departure, Eviction, Verdict, Workload, WorkloadState } from './state.ts';

const STALLED = 'the drain has stalled';
const HELD: Verdict = { do: 'wait', kind: 'held', reason: 'its eviction is held up', moving: false };

/** What to do now with each pod of one workload that has to leave, by UID. It reads only the state. */
export function planWorkload(state: WorkloadState): Map<string, Verdict> {
  const { workload, now } = state;
  const allowance = new Allowance(state);
  const stuck = stuckPod(state);
  const verdicts = new Map<string, Verdict>();
  const waiting: Departure[] = [];

  for (const departure of inOrder(state.departures)) {
    const verdict = giveBack(workload, departure) ?? evict(state, allowance, departure);
    if (verdict) verdicts.set(departure.pod.uid, verdict);
    else waiting.push(departure);
  }

  // Pods that are only held up for a moment will fit the allowance, and need no replacement first.
  for (const departure of waiting) {
    const isHeld = departure.held && allowance.reserve(departure);
    const verdict = isHeld ? HELD : surge(state, allowance, departure, stuck);
    if (verdict) verdicts.set(departure.pod.uid, verdict);
  }

  const idle = [...verdicts].every(([uid, verdict]) => verdict === HELD || !allowance.wasServing(uid));
  const starting = isStarting(workload, now);
  const forced = idle && !starting ? forcedAtStall(state, allowance.readyBefore) : undefined;
  if (forced) {
    const isLast = forced.pod.serving && allowance.readyBefore === 1;
    verdicts.set(forced.pod.uid, {
      do: 'evict',
      force: true,
      gap: isLast ? STALLED : undefined,
    });
  }

  const describe = waitOf(workload, allowance, starting, stuck);
  for (const departure of waiting) {
    if (!verdicts.has(departure.pod.uid)) verdicts.set(departure.pod.uid, describe(departure));
  }
  return verdicts;
}

/**
 * Pods that cannot wait, or may have gone, count against the allowance first. Then comes the nearest deadline and,
 * where deadlines are the same, a pod that is detached, to end its move.
 */
function inOrder(departures: readonly Departure[]): Departure[] {
  const dueAt = ({ outOfTime, unanswered, deadline = Number.MAX_VALUE }: Departure) =>
    outOfTime || unanswered ? 0 : deadline;
  const attached = ({ pod }: Departure) => (pod.detachment ? 0 : 1);
  return departures.toSorted((a, b) => dueAt(a) - dueAt(b) || attached(a) - attached(b));
}

/** For a detached pod that no replacement will ever release. Its PDB could refuse its eviction for good. */
function giveBack(workload: Workload, { pod, pdb, outOfTime, stalled }: Departure): Verdict | undefined {
  const { detachment } = pod;
  if (detachment === undefined) return undefined;
  if (workload.ownerGone) return { do: 'reattach', detachment, ownerGone: true };
  // A PDB that counts replicas refuses every eviction while none of its pods has an owner.
  const uncounted = outOfTime && pdb?.expected === 0;
  // Its ReplicaSet would not notice the room that it leaves under the quota: see `surge`.
  const unnoticed = (outOfTime || stalled) && isRefused(workload, pod);
  return workload.replicas === 0 || uncounted || unnoticed ? { do: 'reattach', detachment } : undefined;
}

function evict(
  { workload, overQuota }: WorkloadState,
  allowance: Allowance,
  departure: Departure,
): Eviction | undefined {
  if (!departure.pod.serving) return { do: 'evict' };
  if (departure.held || !allowance.spend(departure)) return undefined;
  if (allowance.ready > 0 || workload.replicas === 0) return { do: 'evict' };
  if (departure.outOfTime) return { do: 'evict', gap: 'the deadline leaves no time to wait' };
  if (departure.stalled && overQuota) return { do: 'evict', force: true, gap: STALLED };
  return { do: 'evict', gap: workload.movesTogether ?? departure.obstacle()?.reason };
}

/**
 * A ReplicaSet that a quota has refused tries again when one of its own pods goes, and else only after a pause that
 * grows to 1,000 s. A detached pod is not its own, so at a quota pods are evicted from within the ReplicaSet.
 */
function surge(
  state: WorkloadState,
  allowance: Allowance,
  departure: Departure,
  stuck: Sibling | undefined,
): Verdict | undefined {
  if (!state.overQuota || needsSurge(state.workload, departure))
    return detach(state, allowance, departure, stuck);
  const { detachment } = departure.pod;
  return detachment && !state.workload.rollingOut && isRefused(state.workload, departure.pod)
    ? { do: 'reattach', detachment }
    : undefined;
}

/** Whether a quota keeps the pod's ReplicaSet short at this moment. */
function isRefused({ replicaSets }: Workload, { ownerUid }: Sibling): boolean {
  return replicaSets.some((set) => set.uid === ownerUid && isOverQuota(set));
}

function detach(
  { workload, now }: WorkloadState,
  allowance: Allowance,
  { pod, pdb, obstacle }: Departure,
  stuck: Sibling | undefined,
): Verdict | undefined {
  if (pod.detachment || !allowance.canSurge(pod)) return undefined;
  // One more Ready pod would not open a PDB that is short already.
  if (pdb && pdb.healthy < pdb.desired && !neverAllows(pdb)) return undefined;
  const replicaSet = workload.replicaSets.find(({ uid }) => uid === pod.ownerUid);
  if (pod.hash === undefined || replicaSet === undefined) return undefined;
  const inTheWay = obstacle();
  // A rollout that is stuck scales nothing down, and waiting for it would never end.
  const isExcused = inTheWay?.passing === 'rollout' && stuck !== undefined;
  if (inTheWay && !isExcused) return undefined;
  allowance.spendSurge();
  const origin = { hash: pod.hash, replicaSet: replicaSet.name, replicaSetUid: replicaSet.uid };
  return { do: 'detach', detachment: { ...origin, at: Math.round(now), ready: allowance.ready } };
}

/** After a stall the workload is treated as if its PDB said `maxUnavailable: 1`. */
function forcedAtStall(
  { workload, departures, contested }: WorkloadState,
  ready: number,
): Departure | undefined {
  if (contested) return undefined;
  const stalled = departures.filter((departure) => departure.stalled);
  const unready = stalled.find(({ pod }) => !pod.serving);
  // It may go if it is the only pod that is down, or if there is nothing left to protect.
  if (unready) return ready >= workload.replicas - 1 || ready === 0 ? unready : undefined;
  if (ready < workload.replicas) return undefined;
  const extra = workload.pods.filter(({ detachment }) => detachment).length;
  // A PDB can cover other workloads too, and its status lags behind the pods.
  return stalled.find(({ pdb }) => !pdb || pdb.failure || pdb.healthy + extra >= pdb.expected);
}
