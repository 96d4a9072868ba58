// How many pods a workload has, and whether it can have one more.
import { asksToReplaceFirst, deploymentLimits } from '../../hosts/kubernetes/workload/limits.ts';
import type { Linked } from './links.ts';
import type { Amount, Workload } from './model.ts';
import { DAEMON_LABEL, JOB_LABEL } from './read/workload.ts';
import { isMetricsPort, requestPaths } from './traffic/paths.ts';

export const isJob = ({ workload }: Linked): boolean =>
  workload.kind === 'Job' || workload.kind === 'CronJob';

export const formatAmount = ({ value, percent }: Amount): string => `${value}${percent ? '%' : ''}`;

export interface PodCount {
  pods: number;
  /** The input settles it. */
  sure: boolean;
  /** Where the count comes from, to follow it in a sentence. */
  origin: string;
}

/** The fewest pods that a workload runs while it runs any. Absent if that depends on the cluster. */
export function fewestPods(linked: Linked): PodCount | undefined {
  const { workload, autoscaler, patched, rescaled } = linked;
  const { replicas, pods, kind } = workload;
  const sure = !patched && !rescaled;
  if (autoscaler)
    return { pods: autoscaler.minReplicas, sure, origin: `, the minimum of ${autoscaler.object}` };
  if (kind === 'DaemonSet' || kind === 'PodTemplate' || isJob(linked)) return undefined;
  if (!replicas) return { pods: pods ?? 1, sure: sure && kind === 'Pod', origin: '' };
  // Replicas are often left out for an autoscaler that is kept elsewhere.
  return {
    pods: replicas.value,
    sure: sure && replicas.written,
    origin: replicas.written ? '' : ', by default',
  };
}

/** Where no Service selects it, a port shows that one may be kept elsewhere. */
export function servesRequests({ workload, paths, services }: Linked): boolean {
  if (services.length > 0) return requestPaths(paths, services).length > 0;
  return workload.containers.some(({ ports }) => ports.length > 0 && !ports.some(isMetricsPort));
}

/** False for a controller that is reached only from inside the cluster: it catches up after an outage. */
export const takesUsersRequests = ({ paths, usesApi }: Linked): boolean => paths.length > 0 || !usesApi;

/** Whether its own rollout starts a pod before it stops one. A drain goes by the same limit. */
export function allowsSurge({ kind, rollout }: Workload): boolean {
  const { type, maxSurge } = rollout;
  const rollingUpdate = maxSurge && { maxSurge: maxSurge.percent ? formatAmount(maxSurge) : maxSurge.value };
  return kind !== 'StatefulSet' && deploymentLimits(1, { type, rollingUpdate }).maxSurge > 0;
}

/** Why a second copy of its pod might not work, or might split its data. */
export function singletonReason(workload: Workload): string | undefined {
  const { kind, rollout, claimsVolume, containers } = workload;
  if (containers[0]?.program === 'database') return 'it runs a database';
  if (kind === 'StatefulSet') return 'it is a StatefulSet';
  // A manifest does not show whether a claim can be mounted twice, so any claim counts.
  if (claimsVolume) return 'it keeps data on a volume';
  if (rollout.type === 'Recreate') return 'its strategy is Recreate';
  return allowsSurge(workload) ? undefined : 'its maxSurge is 0';
}

/** Whether lastcall's drain, and `guard`, start its replacement before they evict a pod. */
export function isReplacedFirst({ workload }: Linked): boolean {
  const can = workload.kind === 'Deployment' && allowsSurge(workload) && !workload.claimsVolume;
  return can && asksToReplaceFirst(workload.annotations) !== false;
}

/** Whether another pod can be there to take requests while one starts or stops. */
export function overlapsInRollout(linked: Linked): boolean {
  const { workload, autoscaler, patched, rescaled } = linked;
  const isAlone = workload.replicas?.value === 1 && !autoscaler && !patched && !rescaled;
  return !isAlone || allowsSurge(workload);
}

/** Its owner has no scale, so a PDB that selects one of its pods cannot count them. */
export const isUnscalable = (linked: Linked): boolean =>
  isJob(linked) || linked.workload.kind === 'DaemonSet';

/** A sentence to add to a fix, if a budget selects such pods. Each has a label that no other pod has. */
export function leaveOutUnscalable(selected: Linked[]): string {
  const labels = new Set(
    selected.filter(isUnscalable).map((linked) => (isJob(linked) ? JOB_LABEL : DAEMON_LABEL)),
  );
  const expressions = Array.from(labels, (key) => `{ key: ${key}, operator: DoesNotExist }`);
  return labels.size === 0
    ? ''
    : ` Add matchExpressions: [${expressions.join(', ')}] to the budget's selector.`;
}
