// Puts the guard's question to the drain's own planner.
import type { DrainPod, Sibling } from '../../hosts/kubernetes/drain/cluster/pod.ts';
import { REPLACE_FIRST } from '../../hosts/kubernetes/workload/limits.ts';
import { obstacleTo } from '../../hosts/kubernetes/workload/obstacles.ts';
import { planWorkload } from '../../hosts/kubernetes/workload/plan.ts';
import { isUnread, readWorkload, type Unread } from '../../hosts/kubernetes/workload/read.ts';
import type { Departure, Obstacle, Verdict, Workload } from '../../hosts/kubernetes/workload/state.ts';
import type { GuardView } from '../cluster.ts';
import { mayMove } from './hold.ts';

export const NODE_STAYS: Obstacle = {
  reason: `its node is not being drained, and it has no annotation ${REPLACE_FIRST}: "true"`,
};

/** The pod's workload, in which pods that are as good as gone serve no more. */
export function workloadOf(
  view: GuardView,
  pod: DrainPod,
  isGone: (uid: string) => boolean,
): Workload | Unread {
  const workload = readWorkload(view, pod);
  if (isUnread(workload)) return workload;
  const asItIs = (sibling: Sibling): Sibling => {
    if (isGone(sibling.uid)) return { ...sibling, serving: false, terminating: true };
    return view.node(sibling.nodeName)?.unreachable ? { ...sibling, serving: false } : sibling;
  };
  return { ...workload, pods: workload.pods.map(asItIs) };
}

/** What to do with each of these pods of the workload, by UID. */
export function plan(
  view: GuardView,
  workload: Workload,
  pods: readonly DrainPod[],
  now: number,
  overQuota = false,
): Map<string, Verdict> {
  const departureOf = (pod: DrainPod): Departure => {
    const node = view.node(pod.nodeName);
    const terms = { replaceFirst: true, hasDeadline: node?.deadline !== undefined };
    return {
      pod: node?.unreachable ? { ...pod, serving: false } : pod,
      pdb: view.pdbsOf(pod).items[0],
      obstacle: () => (mayMove(pod, node) ? obstacleTo(view, workload, pod, terms) : NODE_STAYS),
    };
  };
  return planWorkload({ now, workload, overQuota, departures: pods.map(departureOf) });
}

/** Why the planner does not let the pod go yet. */
export function reasonOf(verdict: Verdict, { name }: Workload): string {
  if (verdict.do === 'wait') return verdict.cure ? `${verdict.reason} (${verdict.cure})` : verdict.reason;
  return verdict.do === 'detach'
    ? `a replacement in ${name} is being started first`
    : `it is going back to ${name}`;
}
