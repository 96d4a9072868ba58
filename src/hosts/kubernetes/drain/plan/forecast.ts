import type { Forecast, ForecastStep } from '../../../../core/host.ts';
import { PHASES } from '../../../../lib/timeline/timeline.ts';
import { subjectOf, type DrainPod } from '../cluster/pod.ts';
import { lastResortTime } from './last-resort.ts';
import { leavingDaemons, logsWait, volumeWaits } from './linger.ts';
import { planDrain, remainingOf } from './plan.ts';
import { sortPods, type SortedPods } from './sorting.ts';
import { blockerOf, phaseOf, type DrainState, type Plan, type Wait } from './state.ts';
import { planTraffic } from './traffic.ts';
import { markOf } from './work.ts';

const REFUSALS = new Set<Wait['kind']>(['ownerless', 'empty-dir', 'daemon-set']);

/** What a wait leads to, where that is the drain's own doing. */
const ACTIONS: Partial<Record<Wait['kind'], ForecastStep['action']>> = {
  replacement: 'replace',
  'disruption-budget': 'evict',
  pacing: 'evict',
  'local-traffic': 'evict',
};

/** The drain's first plan, and the later stages as they stand now. */
export function forecast(state: DrainState): Forecast {
  const plan = planDrain({ ...state, loadBalancers: afterExclusion(state) });
  const pods = sortPods(state, state.cluster.podsOn(state.nodeName).items);
  // On an empty node the plan is already at one stage of the linger. All of them are listed below.
  const waits = plan.waits.filter(({ phase }) => phase !== 'linger');
  const timeOf = (wait: Wait) => (wait.kind === 'evicting' ? undefined : lastResortTime(state, wait));
  const steps = waits.map((wait) => {
    const at = timeOf(wait);
    const lastResortMs = at === undefined ? undefined : Math.max(Math.round(at - state.now), 0);
    return { ...stepOf(state, wait), lastResortMs };
  });
  const isRefusal = ({ kind, pod }: Wait) => REFUSALS.has(kind) || (kind === 'forbidden' && !pod);
  const order = ({ phase }: ForecastStep) => (phase ? PHASES.indexOf(phase) : PHASES.length);
  return {
    node: state.nodeName,
    steps: [...steps, ...laterSteps(state, pods)].sort((a, b) => order(a) - order(b)),
    refusals: plan.waits.filter(isRefusal).map(blockerOf),
    stuck: plan.waits
      .filter((wait) => wait.forever && !isRefusal(wait) && timeOf(wait) === undefined)
      .map(blockerOf),
    warnings: warningsOf(state, plan),
  };
}

/** As it will be once the first plan's record is on the Node, when each balancer's wait shows by name. */
function afterExclusion(state: DrainState): DrainState['loadBalancers'] {
  const action = planTraffic(state).actions.find((each) => each.do === 'exclude');
  return state.loadBalancers && action
    ? { ...state.loadBalancers, exclusion: action.exclusion }
    : state.loadBalancers;
}

function stepOf({ policy }: DrainState, wait: Wait): ForecastStep {
  const { subject, kind, reason } = wait;
  const phase = phaseOf(wait);
  if (kind === 'evicting') return { phase, subject, action: policy.disableEviction ? 'delete' : 'evict' };
  const action = REFUSALS.has(kind) ? 'refuse' : (!wait.forever && ACTIONS[kind]) || 'wait';
  return { phase, subject, action, kind, reason };
}

function laterSteps(state: DrainState, pods: SortedPods): ForecastStep[] {
  const { machineGoing } = state.terms;
  const remaining = remainingOf(pods);
  const leaving = leavingDaemons(state, remaining);
  const flushes = pods.daemons.length > 0 && state.policy.lingerMs > 0;
  const waits = machineGoing ? [...volumeWaits(state, remaining), ...(flushes ? [logsWait(state)] : [])] : [];
  const staying = state.policy.ignoreDaemonSets ? pods.daemons.filter((pod) => !leaving.includes(pod)) : [];
  return [
    ...waits.map((wait) => stepOf(state, wait)),
    ...leaving
      .sort((a, b) => Number(a.critical) - Number(b.critical))
      .map((pod): ForecastStep => ({ phase: 'linger', subject: subjectOf(pod), action: 'evict' })),
    ...[...staying.map((pod) => ({ pod, reason: 'a DaemonSet manages it' })), ...pods.left].map(
      ({ pod, reason }): ForecastStep => ({ subject: subjectOf(pod), action: 'leave', reason }),
    ),
  ];
}

/** For a pod whose eviction leaves its workload with no Ready pod. */
export function gapWarning({ verdicts }: DrainState, pod: DrainPod): string | undefined {
  const verdict = verdicts.get(pod.uid);
  const gap = verdict?.do === 'evict' ? verdict.gap : undefined;
  return gap && `its workload will have no Ready pod until it has started again: ${gap}`;
}

function warningsOf(state: DrainState, { waits }: Plan): string[] {
  return waits.flatMap(({ pod, kind, subject }) => {
    if (pod === undefined || kind === 'work' || kind === 'stopping') return [];
    const mark = markOf(pod);
    const marked = mark && `it is marked ${mark}, and will be evicted all the same`;
    return [gapWarning(state, pod), marked].flatMap((warning) => (warning ? `${subject}: ${warning}` : []));
  });
}
