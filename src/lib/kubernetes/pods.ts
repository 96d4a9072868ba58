import type { V1Toleration } from '@kubernetes/client-node';
import type { Pod, Taint } from './objects.ts';

/** What the server gives a pod that names no grace period. */
export const DEFAULT_GRACE_SECONDS = 30;

/** Its containers have ended for good. */
export function isFinished(pod: Pick<Pod, 'status'>): boolean {
  return pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed';
}

/** For a pod or a node. A terminating pod can still be ready. */
export function isReady(object: { status?: { conditions?: { type: string; status: string }[] } }): boolean {
  return (
    object.status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True') ?? false
  );
}

/** The API's copy of a static pod, which only its kubelet can stop. */
export function isMirror(pod: { metadata?: { annotations?: Record<string, string> } }): boolean {
  return pod.metadata?.annotations?.['kubernetes.io/config.mirror'] !== undefined;
}

/** The pod's own grace period. Kubernetes reads a negative one as a second. */
export function graceMsOf(pod: { spec?: { terminationGracePeriodSeconds?: number } }): number {
  const seconds = pod.spec?.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS;
  return (seconds < 0 ? 1 : seconds) * 1000;
}

export function tolerates(pod: { tolerations: readonly V1Toleration[] }, taint: Taint): boolean {
  return pod.tolerations.some(
    ({ key, operator, value = '', effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === 'Exists' || value === (taint.value ?? '')),
  );
}
