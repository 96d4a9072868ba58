// What the guard does next for one workload's held and detached pods. It reads only its arguments.
import type { DrainPod } from '../../hosts/kubernetes/drain/cluster/pod.ts';
import { planBackOut } from '../../hosts/kubernetes/workload/back-out.ts';
import type { Relabelling, Verdict, Waiting, Workload } from '../../hosts/kubernetes/workload/state.ts';
import { isOverQuota } from '../../hosts/kubernetes/workload/waits.ts';
import { fromLabelSelector, matches } from '../../lib/kubernetes/selector.ts';
import { HOUR, MINUTE, SECOND } from '../../lib/time/duration.ts';
import type { GuardView } from '../cluster.ts';
import { forgetAt, giveBackAt, holdOn, mayMove, type Hold } from './hold.ts';
import { plan, reasonOf } from './plan.ts';

/** A drainer that retries by name would evict a StatefulSet's new pod too, so it is given time to evict the old. */
const DRAINER_SILENT_MS = 30 * SECOND;
/** A move on a cordoned node may be that of a `lastcall drain` that is still waiting. */
const DRAIN_PATIENCE_MS = HOUR;
/** A drain keeps a pod that it has replaced until the load balancer has let its node go. */
const BALANCER_WAIT_MS = 6 * MINUTE;
/** For a pod that is given back to be its ReplicaSet's again. */
const ADOPTION_MS = 2 * SECOND;

/** A pod whose eviction is held up, or that is detached. */
export interface MovingPod {
  pod: DrainPod;
  /** Absent for a move that a drain or an agent began. */
  hold?: Hold;
  /** When its hold ends. */
  end: number;
  askedAt: number;
}

/** `expired`: its eviction is being let through with no pod to take over. */
interface WaitReason {
  kind: Waiting['kind'] | 'expired';
  reason: string;
}

export type Step = { pod: DrainPod } & (
  | { do: 'record' | 'forget'; hold?: Hold }
  | Relabelling
  | { do: 'evict' }
  | { do: 'wait'; until: number; why?: WaitReason }
);

export interface StepsState {
  now: number;
  view: GuardView;
  workload: Workload;
  /** The longest held first. */
  moves: readonly MovingPod[];
  maxDelayMs: number;
  /** A quota has refused one of its pods during these moves. */
  overQuota: boolean;
  /** The guard is stopping with no successor, or being uninstalled. */
  backingOut: boolean;
}

export function planSteps(state: StepsState): Step[] {
  const { now, view, workload, moves } = state;
  // The guard detaches no pod after its hold, so a drain has taken these over.
  const takenOver = moves.filter(({ pod, hold, end }) => hold && end < (pod.detachment?.at ?? -Infinity));
  if (takenOver.length > 0) return takenOver.map(({ pod }) => ({ do: 'forget', pod }));

  const isOver = (move: MovingPod) => move.pod.detachment !== undefined && now >= backOutAt(state, move);
  const isMoving = ({ pod, end }: MovingPod) =>
    pod.detachment !== undefined ||
    (now < end - ADOPTION_MS && !state.backingOut && mayMove(pod, view.node(pod.nodeName)));

  // In the order of their names, so that two processes that back out together choose alike.
  const byName = { ...workload, pods: workload.pods.toSorted((a, b) => a.name.localeCompare(b.name)) };
  const backOuts = planBackOut(byName, new Set(moves.filter(isOver).map(({ pod }) => pod.uid)));
  // Both plans would spend the same spare pod, so the others wait for the next round.
  const backing = moves.flatMap(({ pod }): Step[] => {
    const backOut = backOuts.get(pod.uid);
    if (backOut?.do === 'reattach') return [{ ...backOut, pod }];
    return backOut?.do === 'evict' ? [{ do: 'evict', pod }] : [];
  });
  if (backing.length > 0) return backing;

  const moving = moves.filter(isMoving).map(({ pod }) => pod);
  const verdicts = plan(view, workload, moving, now, state.overQuota);
  return moves.map((move) => {
    const verdict = verdicts.get(move.pod.uid);
    return verdict ? movingStep(state, move, verdict) : idleStep(state, move);
  });
}

/** A pod that was detached before its hold began is a drain's, and gets the drain's time. */
function backOutAt(
  { view, workload, maxDelayMs, backingOut }: StepsState,
  { pod, hold, end }: MovingPod,
): number {
  if (hold && backingOut) return -Infinity;
  const detachedAt = pod.detachment?.at ?? 0;
  // At a quota the pod has to be its ReplicaSet's when it goes, or that would not notice the room.
  if (hold && hold.since <= detachedAt)
    return workload.replicaSets.some(isOverQuota) ? end - ADOPTION_MS : giveBackAt(end, maxDelayMs);
  const node = view.node(pod.nodeName);
  const patienceMs = node?.going ? (node.hasAgent ? Infinity : DRAIN_PATIENCE_MS) : maxDelayMs;
  return detachedAt + patienceMs;
}

function movingStep(state: StepsState, move: MovingPod, verdict: Verdict): Step {
  const { now, workload } = state;
  const { pod, hold, end } = move;
  // The hold is written first, so that no pod is detached without an end to it.
  if (hold && holdOn(pod) === undefined) return { do: 'record', pod, hold };
  const next = [end, pod.detachment ? backOutAt(state, move) : Infinity].filter((time) => time > now);
  const until = Math.min(...next);

  if (verdict.do === 'wait')
    return { do: 'wait', pod, until, why: hold && waitReasonOf(verdict, workload, now >= end) };
  if (verdict.do !== 'evict') return { ...verdict, pod };
  // The guard itself never takes a last Ready pod: the review may have been forged.
  if (verdict.gap !== undefined) return { do: 'wait', pod, until };
  const freeAt = evictableAt(state.view, move);
  return now < freeAt ? { do: 'wait', pod, until: Math.min(freeAt, until) } : { do: 'evict', pod };
}

function evictableAt(view: GuardView, { pod, hold, askedAt }: MovingPod): number {
  if (hold) return pod.ownerKind === 'StatefulSet' ? askedAt + DRAINER_SILENT_MS : -Infinity;
  const takesLocalTraffic = view
    .services(pod.namespace)
    .items.some(
      ({ local, selector }) => local && matches(fromLabelSelector({ matchLabels: selector }), pod.labels),
    );
  return takesLocalTraffic ? (pod.detachment?.at ?? 0) + BALANCER_WAIT_MS : -Infinity;
}

/** For a pod that the guard may not move, or has stopped moving. Its hold is kept only while it counts. */
function idleStep({ now, view, workload, backingOut }: StepsState, { pod, hold }: MovingPod): Step {
  if (hold === undefined || backingOut || now >= forgetAt(hold)) return { do: 'forget', pod };
  const movable = mayMove(pod, view.node(pod.nodeName));
  const verdict = plan(view, workload, [pod], now).get(pod.uid);
  if (!movable && (holdOn(pod) !== undefined || verdict?.do === 'evict')) return { do: 'forget', pod };
  const isLacking = movable && verdict !== undefined && verdict.do !== 'evict';
  return {
    do: 'wait',
    pod,
    until: forgetAt(hold),
    why: isLacking ? waitReasonOf(verdict, workload, true) : undefined,
  };
}

function waitReasonOf(verdict: Verdict, workload: Workload, holdIsOver: boolean): WaitReason | undefined {
  const kind = verdict.do === 'wait' ? verdict.kind : 'replacement';
  const reason = reasonOf(verdict, workload);
  if (!holdIsOver) return { kind, reason };
  // A PDB goes on refusing when the guard has stopped.
  return kind === 'disruption-budget' ? undefined : { kind: 'expired', reason };
}
