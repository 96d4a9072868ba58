import type { Eviction, Relabelling, Verdict, Waiting } from '../../workload/state.ts';
import type { DrainPod } from '../cluster/pod.ts';
import { pdbWait, overlapWait } from './pdb-wait.ts';
import { evictionStep, type Spending } from './eviction.ts';
import { forcedStep } from './last-resort.ts';
import { localTrafficWait } from './local-traffic.ts';
import { paceUntil } from './patience.ts';
import { historyOf, podWait, type DrainState, type Step } from './state.ts';
import type { TrafficPlan } from './traffic-plan.ts';

/** Turns the workload's verdict on a pod into a request or a wait. A pod with no verdict is not paced. */
export function pacedStep(state: DrainState, pod: DrainPod, spending: Spending, traffic: TrafficPlan): Step {
  const verdict: Verdict = state.verdicts.get(pod.uid) ?? { do: 'evict' };
  const leave = (): Step => {
    const wait = localTrafficWait(state, pod, traffic);
    return wait ? { wait } : evictionStep(state, pod, spending);
  };
  if (verdict.do === 'evict') return forcedIfRefused(state, pod, verdict, leave());
  if (verdict.do !== 'wait') return untilOutOfTime(state, pod, relabelStep(state, pod, verdict));
  return untilOutOfTime(state, pod, verdict.kind === 'held' ? leave() : waitStep(state, pod, verdict));
}

/** Has the drain wake when the pod can wait for its workload no longer. */
function untilOutOfTime(state: DrainState, pod: DrainPod, step: Step): Step {
  const { until = Infinity } = step.wait;
  const paceEnd = paceUntil(state, pod);
  if (paceEnd <= state.now || paceEnd >= until) return step;
  return { ...step, wait: { ...step.wait, until: paceEnd, givesUp: true } };
}

function forcedIfRefused(state: DrainState, pod: DrainPod, { force, gap }: Eviction, step: Step): Step {
  const { sending, forced } = historyOf(state, pod);
  const refused = step.wait.kind === 'disruption-budget' || step.wait.kind === 'admission';
  if (force && (forced || (refused && !sending))) return forcedStep(state, pod);
  // Taking the last Ready pod at a stall is a loss, even though the API allows it.
  const loses = force && gap !== undefined;
  return loses && step.action?.do === 'evict' ? { ...step, action: { ...step.action, forced: true } } : step;
}

function relabelStep(state: DrainState, pod: DrainPod, verdict: Relabelling): Step {
  const { sending, refusal } = historyOf(state, pod);
  if (refusal?.of === verdict.do && state.now < refusal.retryAt) {
    return { wait: podWait(pod, refusal.kind, refusal.message, { until: refusal.retryAt }) };
  }
  const reason =
    verdict.do === 'detach'
      ? 'a replacement has to be Ready before it is evicted'
      : 'going back to its ReplicaSet';
  const wait = podWait(pod, 'replacement', reason, { moving: true });
  const done = verdict.do === 'reattach' && historyOf(state, pod).reattached;
  return sending || done ? { wait } : { action: { ...verdict, pod }, wait };
}

function waitStep(state: DrainState, pod: DrainPod, { kind, reason, cure, moving, mayAsk }: Waiting): Step {
  const pdbs = state.cluster.pdbsOf(pod).items;
  const [pdb, overlapping] = pdbs;
  if (kind !== 'disruption-budget' || pdb === undefined) {
    const until = historyOf(state, pod).detachingUntil;
    return { wait: podWait(pod, kind === 'held' ? 'pacing' : kind, reason, { cure, moving, until }) };
  }
  const pdbRefuses = overlapping !== undefined || pdb.allowed <= 0 || !pdb.observed;
  const wait = overlapping ? overlapWait(pod, pdbs) : pdbWait(state, pod, pdb);
  // While the PDB still allows an eviction, asking would take one that has been given to another pod.
  const step = mayAsk && pdbRefuses ? evictionStep(state, pod, new Map()) : { wait };
  return { ...step, wait: { ...step.wait, moving: step.wait.moving ?? (moving && !step.wait.forever) } };
}
