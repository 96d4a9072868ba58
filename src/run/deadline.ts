import { BUDGET_VARIABLES } from '../budget/environment.ts';
import { FIGURES } from '../budget/figures.ts';
import { formatDuration } from '../lib/time/duration.ts';
import type { Group, Task } from './group.ts';
import { planStop, stepsOf, worstCaseMs, type StopPlan } from './plan.ts';
import { fitToDeadline } from './fit-to-deadline.ts';

const MOST_LISTED = 4;

/** The kill timeout that each task is sure of under the group's deadline. */
export function fittedKillTimeouts(group: Group): (task: Task) => number {
  const steps = stepsOf(fitToDeadline(planStop(group), group.deadlineMs));
  const timeouts = new Map(steps.map(({ task, killTimeoutMs }) => [task, killTimeoutMs]));
  return ({ name, killTimeoutMs }) => timeouts.get(name) ?? killTimeoutMs;
}

/** Says which waits the deadline shortens, so that none is shortened silently. */
export function deadlineWarning(group: Group, env: NodeJS.ProcessEnv): string | undefined {
  const { deadlineMs } = group;
  const wanted = planStop(group);
  if (deadlineMs === undefined) return env.KUBERNETES_SERVICE_HOST ? podWarning(wanted) : undefined;
  const fitted = fitToDeadline(wanted, deadlineMs);
  if (fitted === wanted) return undefined;
  const after = waitsOf(fitted);
  const changes = [...waitsOf(wanted)].flatMap(([name, ms]) => {
    const shorter = after.get(name) ?? ms;
    return shorter < ms ? [`${name} from ${formatDuration(ms)} to ${formatDuration(shorter)}`] : [];
  });
  const listed = changes.length > MOST_LISTED ? [...changes.slice(0, MOST_LISTED), 'and more'] : changes;
  const need = formatDuration(worstCaseMs(wanted));
  return (
    `a stop can take up to ${need}, but the deadline is ${formatDuration(deadlineMs)}, so lastcall shortens ` +
    `${listed.join(', ') || 'its wait for load balancers to answer'}. Raise the deadline to ${need}, or lower a kill timeout`
  );
}

/** A container is not told its pod's grace period, and a delay that outlasts it ends in a kill with no signal. */
function podWarning({ pause, stages }: StopPlan): string | undefined {
  const delayMs = pause.delayMs + Math.max(0, ...(stages[0]?.steps ?? []).map((it) => it.pause.delayMs));
  if (delayMs < FIGURES.podGrace.ms) return undefined;
  return (
    `a delay of ${formatDuration(delayMs)} uses up Kubernetes' default grace period of ` +
    `${formatDuration(FIGURES.podGrace.ms)}: set --deadline or ${BUDGET_VARIABLES.graceMs} to the pod's ` +
    'terminationGracePeriodSeconds'
  );
}

function waitsOf(plan: StopPlan): Map<string, number> {
  const waits = new Map([['the shutdown delay', plan.pause.delayMs]]);
  for (const { task, pause, killTimeoutMs } of stepsOf(plan)) {
    waits
      .set(`the shutdown delay of ${task}`, pause.delayMs)
      .set(`the kill timeout of ${task}`, killTimeoutMs);
  }
  return waits;
}
