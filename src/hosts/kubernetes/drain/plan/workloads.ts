import { formatDuration, MINUTE, SECOND } from '../../../../lib/time/duration.ts';
import { subjectOf, type DrainPod } from '../cluster/pod.ts';
import { firstUnknown, type Seen } from '../cluster/view.ts';
import type { Spending } from './eviction.ts';
import { pacedStep } from './paced.ts';
import { paceUntil, patientUntil } from './patience.ts';
import {
  graceOf,
  historyOf,
  isDead,
  isStalled,
  podWait,
  readingWait,
  type DrainState,
  type Step,
  type Wait,
} from './state.ts';
import type { TrafficPlan } from './traffic-plan.ts';
import { cutsWork, workWait } from './work.ts';

/** A kubelet needs a moment after the grace period to kill a pod and say so. */
export const REPORT_MS: number = 5 * SECOND;
/** A pod that has come back to the node this many times in a row would do so for ever. */
export const COMEBACKS = 2;

/** For a pod that has to go: each reason to wait, in order, and else its workload's verdict. */
export function workloadStep(
  state: DrainState,
  pod: DrainPod,
  spending: Spending,
  traffic: TrafficPlan,
): Step {
  const wait = waitBeforeLeaving(state, pod);
  if (wait) return { wait };
  const step = pacedStep(state, pod, spending, traffic);
  if (step.action?.do !== 'evict' || step.action.forced) return step;
  const forced = !isDead(state) && (cutsWork(state, pod) || refusalOf(state, pod) !== undefined);
  return { ...step, action: { ...step.action, forced } };
}

export function waitBeforeLeaving(state: DrainState, pod: DrainPod): Wait | undefined {
  const mayRefuse = !isStalled(state) && !isDead(state);
  return (
    stoppingWait(state, pod) ??
    adoptionWait(state, pod) ??
    pinnedWait(state, pod) ??
    workWait(state, pod) ??
    (mayRefuse ? refusalOf(state, pod) : undefined) ??
    comebackWait(state, pod)
  );
}

export function stoppingWait(state: DrainState, pod: DrainPod): Wait | undefined {
  const { stoppedAt } = historyOf(state, pod);
  const dueAt = pod.dueGoneAt ?? (stoppedAt === undefined ? undefined : stoppedAt + graceOf(state, pod));
  if (dueAt === undefined) return undefined;
  const skipAt = dueAt + (state.policy.skipOverdueMs ?? Infinity);
  if (state.now < dueAt + REPORT_MS) {
    const until = Math.min(dueAt + REPORT_MS, skipAt);
    return podWait(pod, 'stopping', 'stopping, inside its grace period', {
      moving: true,
      until,
      givesUp: true,
    });
  }
  const cure =
    pod.finalizers.length > 0
      ? `see why nothing removes its finalizers: ${pod.finalizers.join(', ')}`
      : "check the node's kubelet";
  return podWait(pod, 'overdue', 'still there after its grace period', { cure, until: skipAt });
}

/** A pod that anyone has given back has no owner for a moment, and would be evicted with no pacing. */
function adoptionWait(state: DrainState, pod: DrainPod): Wait | undefined {
  const { givenBackAt } = historyOf(state, pod);
  if (pod.ownerUid !== undefined || pod.hash === undefined || givenBackAt === undefined) return undefined;
  // Its ReplicaSet may have been deleted meanwhile.
  const until = patientUntil(state, givenBackAt);
  if (state.now >= until) return undefined;
  return podWait(pod, 'replacement', 'going back to its ReplicaSet', { moving: true, until });
}

/** What the policy will not lose. */
function refusalOf(state: DrainState, pod: DrainPod): Wait | undefined {
  const { force, deleteEmptyDirData } = state.policy;
  const refuse = (kind: Wait['kind'], reason: string, cure: string) =>
    podWait(pod, kind, reason, { cure, forever: true });
  const replaced = (pod.detachment ?? historyOf(state, pod).detaching) !== undefined;
  const losesData = pod.hasEmptyDir && !deleteEmptyDirData;
  if (pod.ownerKind === undefined && !replaced && !force) {
    const flags = losesData ? '--force and --delete-emptydir-data' : '--force';
    return refuse(
      'ownerless',
      'it has no controller, so nothing would bring it back',
      `allow that with ${flags}`,
    );
  }
  if (!losesData) return undefined;
  const cure = 'allow that with --delete-emptydir-data (for the agent, --delete-local-data)';
  return refuse('empty-dir', 'the data in its emptyDir volume would be lost', cure);
}

/** A pod that can run nowhere else is down from its eviction until after the reboot, so it goes as late as it can. */
function pinnedWait(state: DrainState, pod: DrainPod): Wait | undefined {
  const { terms, cluster, now } = state;
  const until = terms.postponable ? Infinity : paceUntil(state, pod);
  if (terms.machineGoing || now >= until || (until === Infinity && !terms.postponable)) return undefined;
  const pinned = isPinned(state, pod);
  if (typeof pinned === 'object')
    return { ...readingWait(subjectOf(pod), 'its volumes', pinned), pod, until };
  const delaysRestart = (other: DrainPod) =>
    other.ownerKind !== 'DaemonSet' && !other.mirror && isPinned(state, other) !== true;
  const isLast = () => !cluster.podsOn(state.nodeName).items.some(delaysRestart);
  if (!pinned || (terms.restartsOnceEmpty && !terms.postponable && isLast())) return undefined;
  const reason = 'it can run only on this node, so it stays until shortly before the maintenance';
  return podWait(pod, 'pinned', reason, { until });
}

/** Or else what is still being listed. */
function isPinned({ cluster }: DrainState, pod: DrainPod): boolean | Seen<unknown> {
  const claims = pod.claims.map((name) => cluster.claim(pod.namespace, name));
  const names = claims.flatMap(({ items }) => items).flatMap(({ volume }) => volume ?? []);
  const volumes = names.map((name) => cluster.localVolume(name));
  const loading = firstUnknown(...[...claims, ...volumes].filter(({ state }) => state !== 'denied'));
  return loading ?? (pod.pinned || volumes.some(({ items }) => items.length > 0));
}

/** Slows the evictions of a pod that its controller keeps putting back. */
function comebackWait(state: DrainState, pod: DrainPod): Wait | undefined {
  const { comeback } = historyOf(state, pod);
  if (comeback === undefined || comeback.nth <= COMEBACKS) return undefined;
  const pauseMs = Math.min(SECOND * 2 ** (comeback.nth - COMEBACKS), 5 * MINUTE);
  if (state.now >= comeback.at + pauseMs) return undefined;
  const reason = `its controller keeps putting pods on this node, so this one is evicted after ${formatDuration(pauseMs)}`;
  const cure = 'check that the node is still cordoned';
  return podWait(pod, 'comeback', reason, { cure, until: comeback.at + pauseMs });
}
