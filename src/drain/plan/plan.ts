import { lastMoment } from '../../termination/last-moment.ts';
import type { DrainPod } from '../cluster/pod.ts';
import { evictionStep, type Spending } from './eviction.ts';
import { hasLastResort, withLastResort } from './last-resort.ts';
import { planLinger, type Remaining } from './linger.ts';
import { hasStandby, sortPods, type SortedPods } from './sorting.ts';
import {
  podWait,
  readingWait,
  type DrainState,
  type Left,
  type Milestones,
  type Plan,
  type Step,
} from './state.ts';
import { stoppingWait, workloadStep } from './workloads.ts';

/** What to do now about one node, and what is waited for. It changes nothing, and reads only the state. */
export function planDrain(state: DrainState): Plan {
  const seen = state.cluster.podsOn(state.nodeName);
  const outage = readingWait(`node ${state.nodeName}`, 'its pods', seen);
  if (seen.state !== 'known') return planOf(state, [{ wait: outage }], [], state.milestones);

  const pods = sortPods(state, seen.items);
  const steps = stopSteps(state, pods);
  if (steps.length > 0) {
    if (seen.problem !== undefined) steps.push({ wait: outage });
    // The linger starts afresh after a pod that landed late.
    return planOf(state, steps, pods.left, {});
  }
  if (!state.terms.machineGoing) return planOf(state, [], pods.left, {});
  const linger = planLinger(state, remainingOf(pods));
  return planOf(state, linger.steps, pods.left, linger.milestones);
}

export function remainingOf({ daemons, left, runsHere }: SortedPods): Remaining {
  return { daemons, others: left.map(({ pod }) => pod), runsHere };
}

function stopSteps(state: DrainState, { workloads, daemons, own }: SortedPods): Step[] {
  const spending: Spending = new Map();
  const steps = withLastResort(
    state,
    workloads.map((pod) => workloadStep(state, pod, spending)),
  );
  steps.push(...daemonRefusals(state, daemons));
  if (own !== undefined) steps.push(...ownSteps(state, own, steps.length > 0, spending));
  return steps;
}

function daemonRefusals({ policy, terms, now }: DrainState, daemons: readonly DrainPod[]): Step[] {
  const until = terms.lastResort === 'now' ? -Infinity : lastMoment(terms, 0);
  if (policy.ignoreDaemonSets || (hasLastResort(terms) && now >= until)) return [];
  const cure = 'let such pods stay with --ignore-daemonsets (for the agent, --ignore-daemon-sets)';
  return daemons.map((pod) => ({
    wait: podWait(pod, 'daemon-set', 'a DaemonSet manages it', { cure, forever: true, until }),
  }));
}

/** This process goes last, and never by force: the standby has to finish what it began. */
function ownSteps(state: DrainState, pod: DrainPod, othersRemain: boolean, spending: Spending): Step[] {
  const stopping = stoppingWait(state, pod);
  if (stopping) return [{ wait: stopping }];
  if (!othersRemain && hasStandby(state, pod)) return [evictionStep(state, pod, spending)];
  return [{ wait: podWait(pod, 'own-pod', 'lastcall runs in it, so it goes last') }];
}

function planOf({ now }: DrainState, steps: readonly Step[], left: Left[], milestones: Milestones): Plan {
  const waits = steps.map(({ wait }) => wait);
  return {
    actions: steps.flatMap(({ action }) => action ?? []),
    waits,
    left,
    milestones,
    wakeAt: waits.reduce(
      (first, { until = Infinity }) => (until > now ? Math.min(first, until) : first),
      Infinity,
    ),
  };
}
