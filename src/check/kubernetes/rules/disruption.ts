import { dirname } from 'node:path';
import { groupBy } from '../../../lib/collections/group-by.ts';
import { asksToReplaceFirst } from '../../../hosts/kubernetes/workload/limits.ts';
import { counted } from '../../../lib/timeline/text.ts';
import type { Findings, Unchecked, NewFinding } from '../../finding.ts';
import { isGuarded } from '../admission.ts';
import type { PdbSelection, Linked } from '../links.ts';
import type { Pdb } from '../model.ts';
import {
  fewestPods,
  isJob,
  isReplacedFirst,
  isUnscalable,
  leaveOutUnscalable,
  formatAmount,
  type PodCount,
} from '../replicas.ts';
import { pdbFix } from './pdb-fix.ts';

const PODS_UNKNOWN: Unchecked = {
  what: 'which pods a disruption budget covers',
  fix: 'Check the workloads along with their budgets.',
};
const COUNT_UNKNOWN: Unchecked = { what: 'how many pods a disruption budget counts' };

const MOST_NAMED = 3;

type Blockage = Pick<NewFinding, 'certain' | 'note' | 'message' | 'fix'>;

const isDaemonSet = ({ workload }: Linked) => workload.kind === 'DaemonSet';
const isLasting = (linked: Linked) => !isJob(linked) && !linked.workload.runsToEnd;

/** Returns whether the budget blocks every eviction. */
export function checkPdb(selection: PdbSelection, mayCoverOthers: boolean, findings: Findings): boolean {
  const { pdb, selected, patched } = selection;
  if (selected.length === 0) {
    if (pdb.seenPods || patched || mayCoverOthers) findings.unknown(pdb, PODS_UNKNOWN);
    else findings.add(pdb, selectsNothing(pdb));
    return false;
  }
  // A Job's pods come and go, so they add nothing to the count of the pods that stay.
  const lasting = selected.some(isLasting) ? selected.filter(isLasting) : selected;
  const drained = lasting.filter((linked) => !isDaemonSet(linked) && fewestPods(linked)?.pods !== 0);
  if (drained.length === 0) return false;
  const counts = lasting.flatMap((linked) => fewestPods(linked) ?? []);
  const isCounted = counts.length === lasting.length;

  const closed =
    blocksAtAnySize(selection, drained) ??
    (isCounted ? blocksAtThisSize(counts, selection, drained) : undefined);
  const blockage = closed ?? cannotBeCounted(selection, drained);
  if (!blockage) {
    if (!isCounted) findings.unknown(pdb, COUNT_UNKNOWN);
    return false;
  }
  // An operator may loosen its own PDB. A Job's pods end by themselves, and such a budget is the usual way to let them.
  const certain = blockage.certain && !patched && !pdb.managed && drained.some(isLasting);
  findings.add(pdb, { rule: 'pdb-blocks-eviction', line: pdb.amountLine, ...blockage, certain });
  return closed !== undefined;
}

function selectsNothing({ namespace }: Pdb): NewFinding {
  return {
    rule: 'pdb-selects-nothing',
    message: `Its selector matches no workload's pods in the namespace ${namespace}, so it protects nothing.`,
    fix: "Copy the workload's spec.selector into it, or remove it.",
  };
}

/** The disruption controller rounds a percentage up, so any `maxUnavailable` above zero lets a pod go. */
function blocksAtAnySize(selection: PdbSelection, drained: Linked[]): Blockage | undefined {
  const { minAvailable, maxUnavailable } = selection.pdb;
  let setting: string | undefined;
  if (maxUnavailable?.value === 0) setting = `maxUnavailable: ${formatAmount(maxUnavailable)}`;
  else if (minAvailable?.percent && minAvailable.value >= 100)
    setting = `minAvailable: ${formatAmount(minAvailable)}`;
  else if (!minAvailable && !maxUnavailable)
    setting = 'A budget with neither minAvailable nor maxUnavailable';
  if (setting === undefined) return undefined;
  const message = `${setting} allows no eviction of ${namesOf(drained)}, so a drain hangs.`;
  return { certain: true, message, fix: pdbFix(selection, drained) };
}

function blocksAtThisSize(
  counts: PodCount[],
  selection: PdbSelection,
  drained: Linked[],
): Blockage | undefined {
  const { minAvailable, maxUnavailable } = selection.pdb;
  if (!minAvailable || maxUnavailable) return undefined;
  const { value, percent } = minAvailable;
  const pods = counts.reduce((total, count) => total + count.pods, 0);
  const needed = percent ? Math.ceil((value * pods) / 100) : value;
  if (needed < pods) return undefined;

  const setting = `minAvailable: ${formatAmount(minAvailable)}${percent ? `, rounded up to ${needed},` : ''}`;
  const have = counted(pods, 'replica') + (counts.length === 1 ? (counts[0]?.origin ?? '') : '');
  const cause = `${setting} allows no eviction of ${namesOf(drained)} (${have})`;
  const enough = percent ? Math.ceil(100 / (100 - value)) : value + 1;
  const fix = pdbFix(selection, drained, enough);
  const sure = counts.every((count) => count.sure);
  if (needed > pods || !drained.every(isReplacedFirst))
    return { certain: sure, message: `${cause}, so a drain hangs.`, fix };

  // With one more pod the PDB allows an eviction, and lastcall starts that pod.
  if (drained.every(isGuarded)) {
    const autoscaler = drained.find((linked) => linked.nodeAutoscaler)?.nodeAutoscaler;
    const message = `${cause}. lastcall guard gets a drain past it, but ${autoscaler ?? 'a node autoscaler'} never picks its node for removal.`;
    return { note: autoscaler === undefined, message, fix };
  }
  const isMeant = drained.every(({ workload }) => asksToReplaceFirst(workload.annotations) === true);
  return { certain: sure && !isMeant, message: `${cause}, so any drain but lastcall's hangs.`, fix };
}

/** For anything but a whole `minAvailable`, the controller asks each pod's owner for its scale. */
function cannotBeCounted({ pdb, selected }: PdbSelection, drained: Linked[]): Blockage | undefined {
  const { minAvailable, maxUnavailable, syncFailure } = pdb;
  if (minAvailable && maxUnavailable) {
    const message = 'It has both minAvailable and maxUnavailable, so the API server refuses it.';
    return { certain: true, message, fix: 'Remove minAvailable.' };
  }
  if (minAvailable && !minAvailable.percent) return undefined;
  const hangs = `it allows no eviction of ${namesOf(drained)}, and a drain hangs`;
  const unscalable = selected.filter(isUnscalable);
  if (unscalable.length > 0) {
    return {
      // A Job that runs once may be deleted soon after.
      certain: unscalable.some(({ workload }) => workload.kind !== 'Job'),
      note: unscalable.every(({ workload }) => workload.cleanedUp),
      message: `It selects the pods of ${namesOf(unscalable)}, whose replicas cannot be counted. While one of them exists, even a finished one, ${hangs}.`,
      fix: drained.some(isLasting) ? leaveOutUnscalable(selected).trim() : pdbFix({ pdb, selected }, drained),
    };
  }
  if (selected.every(({ workload }) => workload.kind === 'Pod')) {
    const message = `Its pods have no owner whose replicas could be counted, so ${hangs}.`;
    return { message, fix: pdbFix({ pdb, selected }, drained) };
  }
  if (syncFailure === undefined) return undefined;
  return {
    certain: true,
    message: `The cluster cannot count its pods (${syncFailure}), so ${hangs}.`,
    fix: "Narrow its selector to one workload's pods, or give minAvailable as a whole number.",
  };
}

function namesOf(workloads: Linked[]): string {
  const named = workloads.slice(0, MOST_NAMED).map(({ workload }) => workload.object);
  return named.join(', ') + (workloads.length > MOST_NAMED ? ' and others' : '');
}

export function checkOverlap({ workload, pdbs, patched }: Linked, findings: Findings): void {
  if (pdbs.length < 2 || workload.kind === 'DaemonSet' || workload.replicas?.value === 0) return;
  const names = [...groupBy(pdbs, ({ name }) => name).keys()];
  if (names.length < 2) return;
  // Budgets in folders of their own may be for different environments.
  const together = [...groupBy(pdbs, ({ file }) => dirname(file)).values()];
  findings.add(workload, {
    rule: 'pdb-overlap',
    certain: !patched && together.some((group) => new Set(group.map(({ name }) => name)).size > 1),
    message: `Its pods are under ${names.length} disruption budgets (${names.slice(0, 5).join(', ')}). The API server refuses to evict such a pod, so a drain hangs.`,
    fix: 'Narrow their selectors until each pod has one.',
  });
}
