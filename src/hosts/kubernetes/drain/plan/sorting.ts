import { tolerates } from '../../../../lib/kubernetes/pods.ts';
import { matches } from '../../../../lib/kubernetes/selector.ts';
import { SECOND } from '../../../../lib/time/duration.ts';
import { CORDON, type DrainPod } from '../cluster/pod.ts';
import { servesElsewhere } from './siblings.ts';
import { historyOf, type DrainState, type Left } from './state.ts';
import { COMEBACKS } from './workloads.ts';

export interface SortedPods {
  workloads: DrainPod[];
  daemons: DrainPod[];
  /** This process's own, if it is to go. */
  own?: DrainPod;
  left: Left[];
  /** This process's own pod stays on the node. */
  runsHere: boolean;
}

/** Sorts the node's pods into those that go, daemons, and those that stay. The order is the same each time. */
export function sortPods(state: DrainState, pods: readonly DrainPod[]): SortedPods {
  const sorted: SortedPods = { workloads: [], daemons: [], left: [], runsHere: false };
  const present = pods.filter((pod) => !historyOf(state, pod).gone);
  for (const pod of present.sort((a, b) => (a.name < b.name ? -1 : a.name > b.name ? 1 : 0))) {
    const own = isOwn(state, pod);
    const left = reasonToLeave(state, pod) ?? (own ? reasonToKeepOwn(state, pod) : undefined);
    sorted.runsHere ||= own && left !== undefined;
    if (left) sorted.left.push({ pod, ...left });
    else if (own) sorted.own = pod;
    else (pod.ownerKind === 'DaemonSet' ? sorted.daemons : sorted.workloads).push(pod);
  }
  return sorted;
}

function isOwn({ policy: { ownPod } }: DrainState, pod: DrainPod): boolean {
  return ownPod?.name === pod.name && (ownPod.namespace ?? pod.namespace) === pod.namespace;
}

function reasonToLeave(state: DrainState, pod: DrainPod): Omit<Left, 'pod'> | undefined {
  const { podSelector, skipOverdueMs = Infinity } = state.policy;
  if (pod.mirror) return { reason: 'it is a static pod' };
  if (podSelector && !matches(podSelector, pod.labels) && !pod.detachment) {
    return { reason: 'the pod selector does not match it' };
  }
  if (state.now >= (pod.dueGoneAt ?? Infinity) + skipOverdueMs) {
    return { reason: 'it has been terminating for too long to wait', notable: true };
  }
  const { nth: comebacks = 0, at: cameBackAt = 0 } = historyOf(state, pod).comeback ?? {};
  if (comebacks >= COMEBACKS && tolerates(pod, CORDON)) {
    return {
      reason: 'it tolerates the cordon, and came straight back each time it was evicted',
      notable: true,
    };
  }
  // The scheduler takes a moment to see a cordon, and the cordon itself can be late.
  if (comebacks > COMEBACKS + 1 && cameBackAt >= (state.cordonedSince ?? Infinity) + SECOND) {
    return {
      reason: 'it is pinned to the node, and came straight back each time it was evicted',
      notable: true,
    };
  }
  return undefined;
}

function reasonToKeepOwn(state: DrainState, pod: DrainPod): Omit<Left, 'pod'> | undefined {
  if (pod.dueGoneAt !== undefined || historyOf(state, pod).stoppedAt !== undefined) return undefined;
  if (pod.ownerUid === undefined || pod.ownerKind === 'DaemonSet')
    return { reason: 'the agent runs in this pod' };
  const siblings = state.cluster.podsOf(pod.namespace, pod.ownerUid);
  const covered =
    siblings.state === 'loading' || servesElsewhere(state.cluster, state.nodeName, siblings.items);
  return covered
    ? undefined
    : { reason: 'the agent runs in this pod, and no standby is Ready on another node' };
}

/** Whether a standby is known to be Ready, and not merely being looked for. */
export function hasStandby(
  { cluster, nodeName }: DrainState,
  { namespace, ownerUid = '' }: DrainPod,
): boolean {
  return servesElsewhere(cluster, nodeName, cluster.podsOf(namespace, ownerUid).items) === true;
}
