import type { PdbSelection, Linked } from '../links.ts';
import { fewestPods, isJob, leaveOutUnscalable, singletonReason } from '../replicas.ts';
import { singleReplicaFinding } from './replicas.ts';

/** How to make a PDB allow an eviction without causing another finding. `enoughReplicas` would do so as it is. */
export function pdbFix(
  { pdb, selected }: Pick<PdbSelection, 'pdb' | 'selected'>,
  drained: Linked[],
  enoughReplicas?: number,
): string {
  if (pdb.managed)
    return 'An operator owns it. If the operator does not relax it for a drain, change that in the custom resource.';
  if (drained.every((linked) => isJob(linked) || linked.workload.kind === 'Pod')) {
    return 'Remove the budget, unless a drain is meant to wait until these pods have ended.';
  }

  const open = `Set maxUnavailable: 1${pdb.minAvailable ? ' in place of minAvailable' : ''}`;
  const keepsState = drained.some(({ workload }) => singletonReason(workload) !== undefined);
  const [only] = drained.length === 1 ? drained : [];
  const single = only && singleReplicaFinding(only);
  const sentences = [];
  if (keepsState && only && fewestPods(only)?.pods === 1)
    sentences.push(`${open}, and accept that it is down while it moves.`);
  else if (keepsState)
    sentences.push(`${open}. If it needs a quorum, first give it enough members to lose one.`);
  else if (single) sentences.push(`${open}.`, single.fix);
  else sentences.push(enoughReplicas ? `${open}, or run at least ${enoughReplicas} replicas.` : `${open}.`);

  return sentences.join(' ') + leaveOutUnscalable(selected);
}
