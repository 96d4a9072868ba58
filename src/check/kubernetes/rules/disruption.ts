import { dirname } from 'node:path';
import { counted, groupBy, sumOf } from '../../collections.ts';
import type { Findings, Gap, Verdict } from '../../finding.ts';
import type { Linked, Links } from '../links.ts';
import type { Amount, DisruptionBudget } from '../model.ts';
import { fewestPods, isJob, replaceFirstHint, replacesFirst, type Count } from './replicas.ts';

const PODS_UNKNOWN: Gap = {
  what: 'which pods a disruption budget covers',
  cure: 'Check the workloads along with their budgets.',
};
const COUNT_UNKNOWN: Gap = { what: 'how many pods a disruption budget counts' };

const MOST_NAMED = 3;

type Block = Omit<Verdict, 'rule' | 'line'>;

/** Returns whether the budget blocks every eviction. */
export function checkBudget(
  { budget, selected, patched }: Links['selections'][number],
  mayCoverOthers: boolean,
  findings: Findings,
): boolean {
  if (selected.length === 0) {
    if (budget.seenPods || patched || mayCoverOthers) findings.unknown(budget, PODS_UNKNOWN);
    else findings.add(budget, selectsNothing(budget));
    return false;
  }
  // A Job's pods come and go, so they add nothing to the count of the pods that stay.
  const lasting = selected.every(isJob) ? selected : selected.filter((linked) => !isJob(linked));
  const drained = lasting.filter(
    (linked) => linked.workload.kind !== 'DaemonSet' && fewestPods(linked)?.pods !== 0,
  );
  if (drained.length === 0) return false;
  const counts = lasting.flatMap((linked) => fewestPods(linked) ?? []);
  const countable = counts.length === lasting.length;
  const block =
    closedAtAnySize(budget, drained) ?? (countable ? closedAt(counts, budget, drained) : undefined);
  if (!block) {
    if (!countable) findings.unknown(budget, COUNT_UNKNOWN);
    return false;
  }
  // An operator opens its own budget. A Job's pods end by themselves, and such a budget is the usual way to let them.
  const certain = block.certain && !patched && !budget.managed && !drained.every(isJob);
  findings.add(budget, { rule: 'pdb-blocks-eviction', line: budget.amountLine, ...block, certain });
  return true;
}

function selectsNothing({ namespace }: DisruptionBudget): Verdict {
  return {
    rule: 'pdb-selects-nothing',
    certain: false,
    message: `Its selector matches no workload's pods in the namespace ${namespace}, so it protects nothing.`,
    fix: "Copy the workload's spec.selector into it, or remove it.",
  };
}

/** The disruption controller rounds a percentage up, so any `maxUnavailable` above zero lets a pod go. */
function closedAtAnySize(
  { minAvailable, maxUnavailable }: DisruptionBudget,
  drained: Linked[],
): Block | undefined {
  const block = (setting: string) => ({
    certain: true,
    message: `${setting} allows no eviction of ${namesOf(drained)}, so a drain hangs.`,
    fix: `Set maxUnavailable: 1${minAvailable ? ' in place of minAvailable' : ''}.`,
  });
  if (maxUnavailable)
    return maxUnavailable.value === 0 ? block(`maxUnavailable: ${write(maxUnavailable)}`) : undefined;
  if (!minAvailable) return block('A budget with neither minAvailable nor maxUnavailable');
  return minAvailable.percent && minAvailable.value >= 100
    ? block(`minAvailable: ${write(minAvailable)}`)
    : undefined;
}

function closedAt(counts: Count[], { minAvailable }: DisruptionBudget, drained: Linked[]): Block | undefined {
  if (!minAvailable) return undefined;
  const { value, percent } = minAvailable;
  const pods = sumOf(counts, (count) => count.pods);
  const needed = percent ? Math.ceil((value * pods) / 100) : value;
  if (needed < pods) return undefined;
  const oneMoreHelps = needed === pods;
  const replaced = oneMoreHelps && drained.every(replacesFirst);
  const setting = `minAvailable: ${write(minAvailable)}${percent ? `, rounded up to ${needed},` : ''}`;
  const have = counted(pods, 'replica') + (counts.length === 1 ? (counts[0]?.why ?? '') : '');
  const enough = percent ? Math.ceil(100 / (100 - value)) : value + 1;
  return {
    certain: !replaced && counts.every(({ sure }) => sure),
    message: `${setting} allows no eviction of ${namesOf(drained)} (${have}), so ${replaced ? "any drain but lastcall's" : 'a drain'} hangs.`,
    fix: `Set maxUnavailable: 1 in place of minAvailable, or run at least ${enough} replicas.${oneMoreHelps ? replaceFirstHint(drained) : ''}`,
  };
}

const write = ({ value, percent }: Amount) => `${value}${percent ? '%' : ''}`;

function namesOf(workloads: Linked[]): string {
  const named = workloads.slice(0, MOST_NAMED).map(({ workload }) => workload.object);
  return named.join(', ') + (workloads.length > MOST_NAMED ? ' and others' : '');
}

export function checkOverlap({ workload, budgets, patched }: Linked, findings: Findings): void {
  if (budgets.length < 2 || workload.kind === 'DaemonSet' || workload.replicas?.value === 0) return;
  const names = [...groupBy(budgets, ({ name }) => name).keys()];
  if (names.length < 2) return;
  // Budgets in folders of their own may be for different environments.
  const together = [...groupBy(budgets, ({ file }) => dirname(file)).values()];
  findings.add(workload, {
    rule: 'pdb-overlap',
    certain: !patched && together.some((group) => new Set(group.map(({ name }) => name)).size > 1),
    message: `Its pods are under ${names.length} disruption budgets (${names.slice(0, 5).join(', ')}). The API server refuses to evict such a pod, so a drain hangs.`,
    fix: 'Narrow their selectors until each pod has one.',
  });
}
