import { lastMoment } from '../../../../core/last-moment.ts';
import type { DrainPod } from '../cluster/pod.ts';
import { evictionStep, type Spending } from './eviction.ts';
import { hasLastResort, withLastResort } from './last-resort.ts';
import { planLinger, type Remaining } from './linger.ts';
import { hasStandby, sortPods, type SortedPods } from './sorting.ts';
import { graceOf, isDead, podWait, readingWait, type DrainState, type Plan, type Step } from './state.ts';
import type { TrafficPlan } from './traffic-plan.ts';
import { planTraffic } from './traffic.ts';
import { stoppingWait, workloadStep } from './workloads.ts';

type PodsPlan = Pick<Plan, 'left' | 'runsHere' | 'milestones'> & { steps: Step[] };

/** What to do now about one node, and what is waited for. It changes nothing, and reads only the state. */
export function planDrain(state: DrainState): Plan {
  const traffic = planTraffic(state);
  const { steps, ...rest } = planPods(state, traffic);
  // Health checks take a dead machine out of its load balancers.
  const waits = [...steps.map(({ wait }) => wait), ...(isDead(state) ? [] : traffic.waits)];
  const later = waits.map(({ until = Infinity }) => (until > state.now ? until : Infinity));
  return {
    actions: steps.flatMap(({ action }) => action ?? []),
    trafficActions: traffic.actions,
    waits,
    ...rest,
    wakeAt: Math.min(...later),
  };
}

function planPods(state: DrainState, traffic: TrafficPlan): PodsPlan {
  const seen = state.cluster.podsOn(state.nodeName);
  const outage = { wait: readingWait(`node ${state.nodeName}`, 'its pods', seen) };
  if (seen.state !== 'known')
    return { steps: [outage], left: [], runsHere: false, milestones: state.milestones };

  const pods = sortPods(state, seen.items);
  const staying = { left: pods.left, runsHere: pods.runsHere, milestones: {} };
  const steps = stopSteps(state, pods, traffic);
  if (isDead(state)) return { ...staying, steps: steps.flatMap((step) => onDeadNode(state, step)) };
  if (steps.length > 0 && seen.problem !== undefined) steps.push(outage);
  // The linger starts afresh after a pod that landed late.
  const lingers = state.terms.machineGoing || state.terms.restartsOnceEmpty;
  if (steps.length > 0 || !lingers) return { ...staying, steps };
  return { ...staying, ...planLinger(state, remainingOf(pods), traffic.waits.length > 0) };
}

/** No kubelet will say that the pod has stopped, so it is waited for only through its grace period. */
function onDeadNode(state: DrainState, step: Step): Step[] {
  const { pod, until = Infinity } = step.wait;
  if (pod === undefined) return [step];
  const graceEnd = Math.min(
    (state.unreachableSince ?? state.now) + graceOf(state, pod),
    pod.dueGoneAt ?? Infinity,
  );
  if (state.now >= graceEnd && step.action === undefined) return [];
  return [
    { ...step, wait: { ...step.wait, forever: false, until: Math.min(until, graceEnd), givesUp: true } },
  ];
}

export function remainingOf({ daemons, left, runsHere }: SortedPods): Remaining {
  return { daemons, others: left.map(({ pod }) => pod), runsHere };
}

function stopSteps(state: DrainState, { workloads, daemons, own }: SortedPods, traffic: TrafficPlan): Step[] {
  const spending: Spending = new Map();
  const steps = workloads.map((pod) => withLastResort(state, workloadStep(state, pod, spending, traffic)));
  steps.push(...daemonRefusals(state, daemons));
  if (own !== undefined) steps.push(...ownSteps(state, own, steps.length > 0, spending));
  return steps;
}

function daemonRefusals({ policy, terms, now }: DrainState, daemons: readonly DrainPod[]): Step[] {
  const until = terms.lastResort === 'stalled' ? -Infinity : lastMoment(terms, 0);
  if (policy.ignoreDaemonSets || (hasLastResort(terms) && now >= until)) return [];
  const cure = 'let such pods stay with --ignore-daemonsets';
  return daemons.map((pod) => ({
    wait: podWait(pod, 'daemon-set', 'a DaemonSet manages it', { cure, forever: true, until }),
  }));
}

/** This process goes last, and never by force: the standby has to finish what it began. */
function ownSteps(state: DrainState, pod: DrainPod, othersRemain: boolean, spending: Spending): Step[] {
  const stopping = stoppingWait(state, pod);
  if (stopping) return [{ wait: stopping }];
  if (!othersRemain && hasStandby(state, pod)) return [evictionStep(state, pod, spending)];
  return [{ wait: podWait(pod, 'own-pod', 'the agent runs in this pod, so it is evicted last') }];
}
