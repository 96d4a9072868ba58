import { formatDuration, formatElapsed } from '../time/duration.ts';
import { timelineJson, type TimelineJson } from '../timeline/json.ts';
import type { Outcome, Phase, Span } from '../timeline/timeline.ts';
import type { LifecycleAction } from './aws/hooks.ts';
import type { Observed } from './scene.ts';
import { SCRIPT } from './script.ts';
import type { Tally } from './traffic.ts';

/** How one scale-in went. Every figure was counted while it ran. */
export interface SceneOutcome {
  requests: Tally;
  job: { fate: 'finished' | 'killed'; stepsDone: number; steps: number };
  hook: { outcome: LifecycleAction['outcome']; heartbeats: number; heldMs: number };
  timeline: TimelineJson;
}

export function outcomeOf(title: string, observed: Observed): SceneOutcome {
  const { requests, jobStepsDone: stepsDone, action } = observed;
  const { outcome, heartbeats, startedAt, endedAt = startedAt } = action;
  const facts = {
    requests,
    job: { fate: stepsDone === SCRIPT.jobSteps ? 'finished' : 'killed', stepsDone, steps: SCRIPT.jobSteps },
    hook: { outcome, heartbeats: heartbeats.length, heldMs: endedAt - startedAt },
  } as const;
  const timeline = timelineJson({
    title,
    startedAt: new Date(startedAt).toISOString(),
    ...(outcome === 'expired' && { deadlineMs: facts.hook.heldMs }),
    spans: spansOf(observed, facts),
  });
  return { ...facts, timeline };
}

/** What the stand-in and the balancer saw, on one time line with what `run` reported. */
function spansOf({ action, balancer, stop }: Observed, facts: Omit<SceneOutcome, 'timeline'>): Span[] {
  const { requests, job, hook } = facts;
  const since = (time: number = action.startedAt) => time - action.startedAt;
  const span = (
    phase: Phase,
    subject: string,
    what: string,
    startMs: number,
    endMs: number,
    outcome: Outcome,
  ) => ({
    phase,
    subject,
    what,
    startMs,
    endMs,
    outcome,
  });
  const [heldMs, timeoutMs] = [hook.heldMs, SCRIPT.hookTimeoutMs];
  const expired = hook.outcome === 'expired';
  const stopMs = since(Date.parse(stop?.startedAt ?? ''));
  const fromRun = (stop?.spans ?? [])
    .filter(({ phase }) => phase !== 'release')
    .map((each) => ({ ...each, startMs: each.startMs + stopMs, endMs: each.endMs + stopMs }));
  const [failingMs, downMs] = [since(balancer.failing), since(balancer.down)];
  return [
    span(
      'withdraw',
      'balancer',
      'slow to notice',
      failingMs,
      downMs,
      requests.failed > 0 ? 'failed' : 'done',
    ),
    span('delay', 'hook', countOf(hook.heartbeats, 'heartbeat'), 0, heldMs, expired ? 'cut' : 'done'),
    ...(expired || heldMs < timeoutMs
      ? []
      : [span('delay', 'hook', 'outlives its timeout', timeoutMs, timeoutMs, 'done')]),
    ...fromRun,
    ...(job.fate === 'killed' ? [span('stop', 'job', 'runs until the power cut', 0, heldMs, 'forced')] : []),
    ...(stop ? [] : [span('stop', 'web', 'power cut', heldMs, heldMs, 'forced')]),
    span('release', 'hook', hook.outcome ?? '', heldMs, heldMs, expired ? 'forced' : 'done'),
  ];
}

const [JOB, HOOK, NOTICE] = [SCRIPT.jobSteps * SCRIPT.jobStepMs, SCRIPT.hookTimeoutMs, SCRIPT.noticeMs].map(
  formatDuration,
);

export const INTRODUCTION = `\
Auto Scaling removes one of two machines under HTTP load. It has just begun a
job of ${JOB}, its lifecycle hook times out after ${HOOK}, and the balancer takes ${NOTICE} to
notice that it has gone. Processes and requests are real; AWS is a stand-in.`;

export const isHarmless = ({ requests, job, hook }: SceneOutcome): boolean =>
  requests.failed === 0 && job.fate === 'finished' && hook.outcome === 'CONTINUE';

/** The scale-ins side by side. The first row holds the headings. */
export function comparisonOf(outcomes: SceneOutcome[]): string[][] {
  const row = (heading: string, cell: (outcome: SceneOutcome) => string) => [heading, ...outcomes.map(cell)];
  return [
    row('', ({ timeline }) => timeline.title),
    row('failed requests', ({ requests }) => `${requests.failed} of ${requests.sent}`),
    row('the job', ({ job }) =>
      job.fate === 'finished' ? job.fate : `killed at ${Math.floor((100 * job.stepsDone) / job.steps)}%`,
    ),
    row(
      'the hook',
      ({ hook }) =>
        `${hook.outcome === 'expired' ? 'expired' : 'completed'} after ${formatElapsed(hook.heldMs)}`,
    ),
  ];
}

function countOf(count: number, noun: string): string {
  return `${count === 0 ? 'no' : count} ${noun}${count === 1 ? '' : 's'}`;
}
