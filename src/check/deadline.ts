import { inSeconds, type Figure } from '../budget/figure.ts';
import { pauseMs, stageMs, worstCaseMs, type Pause, type StopPlan } from '../run/plan.ts';
import { worstCaseTimeline } from '../run/worst-case.ts';
import type { Timeline } from '../lib/timeline/timeline.ts';
import { highest } from './collections.ts';
import type { Findings, Subject } from './finding.ts';
import type { CheckedWorkload } from './inventory.ts';
import type { GroupFileFinder } from './own-waits.ts';
import { NODE_UNKNOWN, type Limit } from './settings.ts';

/** What the checks of Nomad groups, services and group files are given. */
export interface GroupContext {
  /** Those of the machine, the shortest first. */
  limits: Limit[];
  /** The longest kill_timeout that Nomad's clients allow. */
  maxKillTimeout: Figure;
  findGroupFile: GroupFileFinder;
  findings: Findings;
}

/** Compares a group's worst case with its machine's limits. Returns a way to draw it. */
export function checkStopPlan(group: Subject, plan: StopPlan, context: GroupContext): CheckedWorkload {
  checkDeadline(group, plan, context);
  return { object: group.object, file: group.file, draw: () => planTimeline(group, plan, context.limits) };
}

function checkDeadline(group: Subject, plan: StopPlan, { limits, findings }: GroupContext): void {
  if (limits.length === 0) findings.unknown(group, NODE_UNKNOWN);
  const totalMs = worstCaseMs(plan);
  const outlasted = limits.filter(({ ms }) => ms < totalMs);
  const limit = outlasted.find(({ certain }) => certain) ?? outlasted[0];
  if (!limit) return;
  findings.add(group, {
    rule: 'stop-outlasts-deadline',
    certain: limit.certain && totalMs - guessedMs(plan) > limit.ms,
    message: `Stopping can take ${formatPlan(plan)}, but it gets only ${inSeconds(limit.ms)} (${limit.source}).`,
    fix: `Take ${inSeconds(totalMs - limit.ms)} off its delays and timeouts, or ${limit.fix}.`,
  });
}

/** The part of the worst case that nobody wrote down: automatic delays, and calls that time out. */
function guessedMs(plan: StopPlan): number {
  const written = (pause: Pause): Pause => ({
    ...pause,
    withdrawMs: 0,
    delayMs: pause.auto ? 0 : pause.delayMs,
  });
  const stages = plan.stages.map((stage) => ({
    ...stage,
    steps: stage.steps.map((step) => ({ ...step, pause: written(step.pause) })),
  }));
  return worstCaseMs(plan) - worstCaseMs({ pause: written(plan.pause), stages, releaseMs: 0 });
}

/** The sum, along the slowest task of each stage. */
export function formatPlan(plan: StopPlan): string {
  const ofPause = ({ withdrawMs, delayMs, auto }: Pause, owner: string): [number, string][] => [
    [withdrawMs, 'withdrawing services'],
    [delayMs, `${auto ? 'automatic ' : ''}shutdown_delay of ${owner}`],
  ];
  const ofStages = plan.stages.flatMap((stage): [number, string][] => {
    const step = highest(stage.steps, ({ pause, killTimeoutMs }) => pauseMs(pause) + killTimeoutMs);
    if (!step || stageMs(stage) === 0) return [];
    return [...ofPause(step.pause, step.task), [step.killTimeoutMs, `kill_timeout of ${step.task}`]];
  });
  const terms = [...ofPause(plan.pause, 'the group'), ...ofStages, [plan.releaseMs, 'deregistering'] as const]
    .filter(([ms]) => ms > 0)
    .map(([ms, what]) => `${inSeconds(ms)} (${what})`);
  return terms.length === 1 ? terms.join() : `${terms.join(' + ')} = ${inSeconds(worstCaseMs(plan))}`;
}

/** A machine's limit does not shorten the plan: it only ends it. */
function planTimeline({ object }: Subject, plan: StopPlan, limits: Limit[]): Timeline {
  const timeline = worstCaseTimeline(`${object}: the longest stop that its settings allow`, plan);
  const deadlineMs = limits.find(({ certain }) => certain)?.ms;
  return deadlineMs === undefined ? timeline : { ...timeline, deadlineMs };
}
