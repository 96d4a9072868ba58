import { formatDuration, formatElapsed } from '../lib/time/duration.ts';
import { timelineJson, type TimelineJson } from '../lib/timeline/json.ts';
import type { Paint } from '../lib/timeline/terminal.ts';
import type { Outcome, Phase, Span } from '../lib/timeline/timeline.ts';
import type { Observed } from './scene.ts';
import { SCRIPT } from './script.ts';
import type { Tally } from './traffic.ts';

/** How one scale-in went. Every figure was counted while it ran. */
interface Facts {
  requests: Tally;
  job: { fate: 'finished' | 'killed'; stepsDone: number; steps: number };
  hook: { outcome: string | undefined; heartbeats: number; heldMs: number };
}

export interface SceneOutcome extends Facts {
  timeline: TimelineJson;
}

export function outcomeOf(title: string, observed: Observed): SceneOutcome {
  const { requests, jobStepsDone: stepsDone, action } = observed;
  const { outcome, heartbeats, startedAt, endedAt = startedAt } = action;
  const facts = {
    requests,
    job: { fate: stepsDone === SCRIPT.jobSteps ? 'finished' : 'killed', stepsDone, steps: SCRIPT.jobSteps },
    hook: { outcome, heartbeats, heldMs: endedAt - startedAt },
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
function spansOf({ action, balancer, stop }: Observed, { requests, job, hook }: Facts): Span[] {
  const since = (time = action.startedAt) => time - action.startedAt;
  const { heldMs } = hook;
  const expired = hook.outcome === 'expired';
  const spans: Span[] = [];
  const add = (
    phase: Phase,
    subject: string,
    what: string,
    outcome: Outcome,
    startMs: number,
    endMs = startMs,
  ) => spans.push({ phase, subject, what, startMs, endMs, outcome });

  const noticing = requests.failed > 0 ? 'failed' : 'done';
  add('withdraw', 'balancer', 'slow to notice', noticing, since(balancer.failing), since(balancer.down));
  add('delay', 'hook', countOf(hook.heartbeats, 'heartbeat'), expired ? 'cut' : 'done', 0, heldMs);
  if (!expired && heldMs > SCRIPT.hookTimeoutMs) {
    add('delay', 'hook', 'outlives its timeout', 'done', SCRIPT.hookTimeoutMs);
  }
  if (job.fate === 'killed') add('stop', 'job', 'runs until the power cut', 'forced', 0, heldMs);
  if (!stop) add('stop', 'web', 'power cut', 'forced', heldMs);
  add('release', 'hook', hook.outcome ?? '', expired ? 'forced' : 'done', heldMs);

  const stopMs = since(Date.parse(stop?.startedAt ?? ''));
  const fromRun = (stop?.spans ?? [])
    .filter(({ phase }) => phase !== 'release')
    .map((span) => ({ ...span, startMs: span.startMs + stopMs, endMs: span.endMs + stopMs }));
  return [...spans, ...fromRun];
}

const [JOB, HOOK, NOTICE] = [SCRIPT.jobSteps * SCRIPT.jobStepMs, SCRIPT.hookTimeoutMs, SCRIPT.noticeMs].map(
  formatDuration,
);

export const INTRODUCTION = `\
Auto Scaling removes one of two machines under HTTP load. That machine has just
begun a job of ${JOB}, its lifecycle hook times out after ${HOOK}, and the balancer needs
${NOTICE} to notice the loss. Processes and requests are real; AWS is a stand-in.`;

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

export function drawComparison(outcomes: SceneOutcome[], paint: Paint): string {
  const table = comparisonOf(outcomes);
  const widthOf = (column: number) => Math.max(...table.map((cells) => cells[column]?.length ?? 0)) + 4;
  const styleOf = (row: number, column: number) => {
    const outcome = outcomes[column - 1];
    if (!outcome) return 'faint';
    if (row === 0) return 'strong';
    return isHarmless(outcome) ? 'release' : 'failed';
  };
  const lines = table.map((cells, row) =>
    cells.map(
      (cell, column) => paint(styleOf(row, column), cell) + ' '.repeat(widthOf(column) - cell.length),
    ),
  );
  return lines.map((cells) => cells.join('').trimEnd()).join('\n');
}

function countOf(count: number, noun: string): string {
  return `${count === 0 ? 'no' : count} ${noun}${count === 1 ? '' : 's'}`;
}
