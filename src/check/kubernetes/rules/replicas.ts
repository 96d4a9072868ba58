import { asksToReplaceFirst } from '../../../hosts/kubernetes/workload/limits.ts';
import type { Findings, NewFinding } from '../../finding.ts';
import { isGuarded, UNGUARDED_NAMESPACE } from '../admission.ts';
import { GUARD_LABEL } from '../annotations.ts';
import type { Linked } from '../links.ts';
import {
  fewestPods,
  isReplacedFirst,
  leaveOutUnscalable,
  servesRequests,
  singletonReason,
  takesUsersRequests,
} from '../replicas.ts';

function newPdb({ workload, neighbours }: Linked): string {
  const hasSelector = Object.keys(workload.selectorLabels).length > 0;
  return `a disruption budget of maxUnavailable: 1.${hasSelector ? leaveOutUnscalable(neighbours()) : ''}`;
}

function guardAlternative({ workload }: Linked): string {
  if (workload.namespace === UNGUARDED_NAMESPACE) return '';
  return ` Or run lastcall guard and label the namespace ${GUARD_LABEL}: enabled.`;
}

/** What there is to say about a workload of one replica, if it is one. */
export function singleReplicaFinding(linked: Linked): NewFinding | undefined {
  const { workload, autoscaler, nodeAutoscaler, rescaled } = linked;
  const count = workload.replicas && fewestPods(linked);
  if (count?.pods !== 1 || rescaled) return undefined;
  const replacedFirst = isReplacedFirst(linked);
  if (!servesRequests(linked) || (replacedFirst && isGuarded(linked))) return undefined;
  const verdict = { rule: 'single-replica', line: workload.replicas?.line } as const;
  const has = `It has 1 replica${count.origin}`;

  const reason = singletonReason(workload);
  if (reason !== undefined) {
    return {
      ...verdict,
      note: true,
      message: `${has}, so it is down while it moves, and ${reason}.`,
      fix: "Do not just add replicas, which could split its data. Use the application's own replication if it has any, or accept the gap.",
    };
  }

  const scale = `If two copies can run side by side, set ${autoscaler ? "the autoscaler's minimum to 2" : 'replicas: 2'}`;
  const withPdb = linked.pdbs.length === 0 ? `, with ${newPdb(linked)}` : '.';
  const evictor = nodeAutoscaler ?? 'kubectl, an autoscaler or an upgrade';
  const reliesOnDrain = replacedFirst && asksToReplaceFirst(workload.annotations) === true && !nodeAutoscaler;
  return {
    ...verdict,
    note: !takesUsersRequests(linked) || reliesOnDrain,
    message: replacedFirst
      ? `${has}. Only lastcall's own drain starts a replacement first, so it is down when ${evictor} evicts it.`
      : `${has}, so it is down from each eviction until its replacement is ready.`,
    fix: `${scale}${withPdb}${replacedFirst ? guardAlternative(linked) : ''}`,
  };
}

export function checkReplicas(linked: Linked, findings: Findings): void {
  const verdict = singleReplicaFinding(linked);
  if (verdict) findings.add(linked.workload, verdict);
}

/** lastcall's drain paces evictions by itself. Nothing else does, unless a budget or `guard` makes it. */
export function checkPacing(linked: Linked, findings: Findings): void {
  const { workload, pdbs, nodeAutoscaler } = linked;
  if (!nodeAutoscaler || pdbs.length > 0 || isGuarded(linked) || !workload.replicas) return;
  if ((fewestPods(linked)?.pods ?? 0) < 2 || !servesRequests(linked)) return;
  findings.add(workload, {
    rule: 'no-disruption-budget',
    note: true,
    message: `It has no disruption budget. lastcall's own drain moves its pods a few at a time, but ${nodeAutoscaler} may evict them all at once.`,
    fix: `Add ${newPdb(linked)}${guardAlternative(linked)}`,
  });
}
