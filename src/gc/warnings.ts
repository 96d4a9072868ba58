import { FIGURES } from '../budget/figures.ts';
import { formatDuration, tryParseDuration } from '../lib/time/duration.ts';
import { selects } from './argo.ts';
import type { Owner } from './owner-facts.ts';
import type { PodFacts } from './pod-facts.ts';
import type { Verdict } from './verdict.ts';

/** The default of kube-controller-manager's `--terminated-pod-gc-threshold`. */
const KUBERNETES_THRESHOLD = 12_500;

/** Says so if Argo's own collector can delete the pod first. The text is the same for all pods of like workflows. */
export function argoWarning(pod: PodFacts, owner: Owner | undefined, verdict: Verdict): string | undefined {
  const podGc = owner && 'podGc' in owner ? owner.podGc : undefined;
  if (!pod.argo || pod.argo.recorded || !pod.finish || pod.exemption !== undefined) return undefined;
  if (!podGc?.strategy || !selects(podGc, pod.argo.labels)) return undefined;
  if (podGc.strategy === 'OnPodSuccess' && !pod.finish.succeeded) return undefined;
  const written = pod.argo.podGc?.split('/')[1] ?? podGc.deleteDelayDuration ?? '';
  const delayMs = tryParseDuration(written) ?? FIGURES.argoDeleteDelay.ms;
  // What the workflow's own strategy keeps, Argo keeps too.
  if (verdict.state === 'kept') return undefined;
  if (verdict.state === 'delayed' && verdict.delayMs <= delayMs) return undefined;
  return (
    `Argo's own GC (${podGc.strategy}, after ${formatDuration(delayMs)}) can delete pods in ${pod.namespace} ` +
    "first, whatever lastcall waits for: remove podGC.strategy from the workflows and from Argo's workflowDefaults"
  );
}

/** Says so if the finished pods come near the number at which Kubernetes deletes them, with no delay or hold. */
export function backlogWarning(finishedPods: number): string | undefined {
  if (finishedPods < 0.8 * KUBERNETES_THRESHOLD) return undefined;
  return (
    `finished pods are near or over ${KUBERNETES_THRESHOLD}. Above that, Kubernetes by default deletes the ` +
    'oldest without waiting for their logs: shorten --delete-delay or --max-hold, set --failed-after or raise --rate'
  );
}
