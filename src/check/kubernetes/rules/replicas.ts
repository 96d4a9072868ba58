import type { Findings } from '../../finding.ts';
import { REPLACE_FIRST } from '../annotations.ts';
import type { Linked } from '../links.ts';

export const isJob = ({ workload }: Linked): boolean =>
  workload.kind === 'Job' || workload.kind === 'CronJob';

export interface Count {
  pods: number;
  /** The input settles it. */
  sure: boolean;
  why: string;
}

/** The fewest pods that a workload runs while it runs any. Absent if that depends on the cluster. */
export function fewestPods(linked: Linked): Count | undefined {
  const { workload, autoscaler, patched, rescaled } = linked;
  const { replicas, pods, kind } = workload;
  const sure = !patched && !rescaled;
  if (autoscaler) return { pods: autoscaler.minReplicas, sure, why: `, the minimum of ${autoscaler.object}` };
  if (kind === 'DaemonSet' || isJob(linked)) return undefined;
  if (!replicas)
    return kind === 'PodTemplate' ? undefined : { pods: pods ?? 1, sure: sure && kind === 'Pod', why: '' };
  // Replicas are often left out for an autoscaler that is kept elsewhere.
  return {
    pods: replicas.value,
    sure: sure && replicas.written,
    why: replicas.written ? '' : ', by default',
  };
}

export const replacesFirst = ({ workload }: Linked): boolean =>
  workload.canSurge && (workload.annotations[REPLACE_FIRST]?.toLowerCase() ?? 'false') !== 'false';

export function replaceFirstHint(workloads: Linked[]): string {
  const helps = workloads.every((linked) => linked.workload.canSurge && !replacesFirst(linked));
  return helps
    ? ` With the pod annotation ${REPLACE_FIRST}: "true", lastcall starts a replacement before it evicts.`
    : '';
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
