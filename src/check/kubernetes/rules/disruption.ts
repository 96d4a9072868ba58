import { dirname } from 'node:path';
import { counted, groupBy, sumOf } from '../../collections.ts';
import type { Findings, Gap } from '../../finding.ts';
import { REPLACE_FIRST } from '../annotations.ts';
import type { Linked, Links } from '../links.ts';
import type { Amount, DisruptionBudget } from '../model.ts';

const PODS_UNKNOWN: Gap = {
  what: 'which pods a disruption budget covers',
  cure: 'Check the workloads along with their budgets.',
};
const COUNT_UNKNOWN: Gap = { what: 'how many pods a disruption budget counts' };
const JOBS = new Set(['Job', 'CronJob']);

interface Count {
  pods: number;
  /** The input settles it. */
  sure: boolean;
  why: string;
}

/** The fewest pods that a workload runs while it runs any. Absent if that depends on the cluster. */
function fewestPods({ workload, autoscaler, patched, rescaled }: Linked): Count | undefined {
  const { replicas, pods, kind } = workload;
  const sure = !patched && !rescaled;
  if (autoscaler) return { pods: autoscaler.minReplicas, sure, why: `, the minimum of ${autoscaler.object}` };
  if (kind === 'DaemonSet' || JOBS.has(kind)) return undefined;
  if (!replicas)
    return kind === 'PodTemplate' ? undefined : { pods: pods ?? 1, sure: sure && kind === 'Pod', why: '' };
  // Replicas are often left out for an autoscaler that is kept elsewhere.
  return {
    pods: replicas.value,
    sure: sure && replicas.written,
    why: replicas.written ? '' : ', by default',
  };
}

/** The disruption controller rounds both kinds of percentage up. */
const scaled = ({ value, percent }: Amount, pods: number) =>
  percent ? Math.ceil((value * pods) / 100) : value;
const writeAmount = ({ value, percent }: Amount) => `${value}${percent ? '%' : ''}`;

/** How many of this many healthy pods the budget lets go. With neither field set, the controller allows none. */
export function evictionsAllowed({ minAvailable, maxUnavailable }: DisruptionBudget, pods: number): number {
  if (maxUnavailable) return Math.min(scaled(maxUnavailable, pods), pods);
  return minAvailable ? Math.max(pods - scaled(minAvailable, pods), 0) : 0;
}

/** Returns whether the budget blocks every eviction. */
export function checkBudget(
  { budget, selected, patched }: Links['selections'][number],
  mayCoverOthers: boolean,
  findings: Findings,
): boolean {
  if (selected.length === 0) {
    if (budget.seenPods || patched || mayCoverOthers) findings.unknown(budget, PODS_UNKNOWN);
    else {
      findings.add(budget, {
        rule: 'pdb-selects-nothing',
        certain: false,
        message: `Its selector matches no workload's pods in the namespace ${budget.namespace}, so it protects nothing.`,
        fix: "Copy the workload's spec.selector into it, or remove it.",
      });
    }
    return false;
  }
  const counts = selected.map(fewestPods);
  const { minAvailable, maxUnavailable } = budget;
  const never = maxUnavailable
    ? maxUnavailable.value === 0
    : !minAvailable || (minAvailable.percent && minAvailable.value >= 100);
  const drained = selected.filter(
    ({ workload }, index) => workload.kind !== 'DaemonSet' && counts[index]?.pods !== 0,
  );
  if (drained.length === 0) return false;
  const pods = sumOf(counts, (count) => count?.pods ?? 0);
  if (!never && counts.includes(undefined)) findings.unknown(budget, COUNT_UNKNOWN);
  if (!never && (counts.includes(undefined) || evictionsAllowed(budget, pods) > 0)) return false;

  const names = drained
    .slice(0, 3)
    .map(({ workload }) => workload.object)
    .join(', ');
  const have = `${counted(pods, 'replica')}${counts.length === 1 ? (counts[0]?.why ?? '') : ''}`;
  const rounded = minAvailable?.percent && !never ? `, rounded up to ${scaled(minAvailable, pods)},` : '';
  const setting = maxUnavailable
    ? `maxUnavailable: ${writeAmount(maxUnavailable)}`
    : minAvailable
      ? `minAvailable: ${writeAmount(minAvailable)}${rounded}`
      : 'A budget with neither minAvailable nor maxUnavailable';
  const oneMoreHelps = !never && minAvailable !== undefined && scaled(minAvailable, pods) <= pods;
  const replaced = oneMoreHelps && drained.every(replacesFirst);
  // A Job's pods end by themselves, and such a budget is the usual way to let them.
  const onPurpose = budget.managed || replaced || drained.every(({ workload }) => JOBS.has(workload.kind));
  findings.add(budget, {
    rule: 'pdb-blocks-eviction',
    certain: !patched && !onPurpose && (never || counts.every((count) => count?.sure)),
    line: budget.amountLine,
    message: `${setting} allows no eviction of ${names}${never ? '' : ` (${have})`}, so ${replaced ? "any drain but lastcall's" : 'a drain'} hangs.`,
    fix: `Set maxUnavailable: 1${minAvailable ? ' in place of minAvailable' : ''}${never ? '' : `, or run at least ${enoughFor(budget, pods)} replicas`}.${oneMoreHelps ? replaceFirstHint(drained) : ''}`,
  });
  return true;
}

function enoughFor({ minAvailable }: DisruptionBudget, pods: number): number {
  if (!minAvailable) return pods + 1;
  return minAvailable.percent ? Math.ceil(100 / (100 - minAvailable.value)) : minAvailable.value + 1;
}

const replacesFirst = ({ workload }: Linked) =>
  workload.canSurge && (workload.annotations[REPLACE_FIRST]?.toLowerCase() ?? 'false') !== 'false';

function replaceFirstHint(workloads: Linked[]): string {
  const helps = workloads.every((linked) => linked.workload.canSurge && !replacesFirst(linked));
  return helps
    ? ` With the pod annotation ${REPLACE_FIRST}: "true", lastcall starts a replacement before it evicts.`
    : '';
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

export function checkReplicas(linked: Linked, findings: Findings): void {
  const { workload, served, autoscaler, rescaled } = linked;
  const count = workload.replicas && fewestPods(linked);
  const serves = served || workload.containers.some(({ ports }) => ports.length > 0);
  if (count?.pods !== 1 || !serves || rescaled || replacesFirst(linked)) return;
  findings.add(workload, {
    rule: 'single-replica',
    certain: false,
    line: workload.replicas?.line,
    message: `It has 1 replica${count.why}, so it is down from each eviction until its replacement is ready.`,
    fix: `Set ${autoscaler ? "the autoscaler's minimum to 2" : 'replicas: 2'}, with a disruption budget of maxUnavailable: 1.${replaceFirstHint([linked])}`,
  });
}
