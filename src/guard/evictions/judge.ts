import * as z from 'zod/mini';
import type { DrainPod } from '../../hosts/kubernetes/drain/cluster/pod.ts';
import { isReplica, isUnread } from '../../hosts/kubernetes/workload/read.ts';
import { PLANNED_EVICTION } from '../../lib/kubernetes/client.ts';
import { formatDuration, SECOND } from '../../lib/time/duration.ts';
import type { GuardView } from '../cluster.ts';
import { ALLOWED, failedOpen, refused, type Review, type Verdict } from '../review.ts';
import { plan, reasonOf, workloadOf } from './plan.ts';
import type { Deps } from './deps.ts';

/** `policy/v1` and `v1beta1` agree on these. */
const EvictionSchema = z.object({
  metadata: z.nullish(z.object({ annotations: z.nullish(z.record(z.string(), z.string())) })),
  deleteOptions: z.nullish(
    z.object({
      dryRun: z.nullish(z.array(z.string())),
      preconditions: z.nullish(z.object({ uid: z.nullish(z.string()) })),
    }),
  ),
});

export interface Eviction {
  namespace: string;
  name: string;
  uid?: string;
  dryRun: boolean;
  /** lastcall has sent it. Claiming so gains nothing: it is then neither held nor acted on. */
  planned: boolean;
}

export function evictionIn({ namespace, name, dryRun, object }: Review): Eviction | undefined {
  const { data } = EvictionSchema.safeParse(object);
  if (data === undefined) return undefined;
  return {
    namespace,
    name,
    uid: data.deleteOptions?.preconditions?.uid ?? undefined,
    // `kubectl drain --dry-run=server` says so only inside the Eviction.
    dryRun: dryRun || (data.deleteOptions?.dryRun ?? []).length > 0,
    planned: data.metadata?.annotations?.[PLANNED_EVICTION] !== undefined,
  };
}

/**
 * Allows or refuses an eviction, from the caches. It never yields, so of two evictions the second sees that the
 * first was allowed. `onHeld` is told of each pod that is refused.
 */
export function judgeEviction(deps: Deps, eviction: Eviction, onHeld?: (pod: DrainPod) => void): Verdict {
  const pod = deps.cluster.pod(eviction);
  // The API server answers these by itself, or they cost their workload nothing.
  if (pod === undefined || (eviction.uid ?? pod.uid) !== pod.uid || !pod.serving || !isReplica(pod))
    return ALLOWED;
  const verdict = deps.cluster.read((view) => judgePod(deps, view, pod, eviction.dryRun));
  if (verdict.outcome === 'refused') onHeld?.(pod);
  return verdict;
}

function judgePod(
  { clock, inFlight, holds }: Deps,
  view: GuardView,
  pod: DrainPod,
  dryRun: boolean,
): Verdict {
  const workload = workloadOf(view, pod, (uid) => inFlight.isAhead(uid, pod.uid));
  if (isUnread(workload)) return failedOpen(workload.problem ?? 'it has not read the workload yet');
  const now = clock.now();
  const verdict = plan(view, workload, [pod], now).get(pod.uid) ?? { do: 'evict' };
  const node = view.node(pod.nodeName);
  const leftMs = holds.endOf(pod, node) - now;

  if (verdict.do === 'evict' || leftMs <= 0) {
    if (!dryRun) inFlight.allowed(pod.uid);
    if (verdict.do !== 'evict')
      return warned(`the eviction cannot be held any longer, although ${reasonOf(verdict, workload)}`);
    return verdict.gap ? warned(`${workload.name} will have no Ready pod: ${verdict.gap}`) : ALLOWED;
  }
  // A refusal would be repeated without end, since a dry run starts no replacement.
  if (dryRun) return warned(`a real eviction would wait, because ${reasonOf(verdict, workload)}`);
  inFlight.refused(pod.uid);
  holds.refuse(pod, node);
  const left = formatDuration(Math.ceil(leftMs / SECOND) * SECOND);
  return refused(`${reasonOf(verdict, workload)}. The eviction is held for at most ${left} more`);
}

const warned = (warning: string): Verdict => ({ ...ALLOWED, warnings: [warning] });
