import type { Budget } from '../budget/budget.ts';
import { wholeSeconds } from '../budget/figure.ts';
import { FIGURES } from '../budget/figures.ts';
import { SECOND } from '../lib/time/duration.ts';
import { counted } from '../lib/timeline/text.ts';
import type { Outcome, Phase, Span, Timeline } from '../lib/timeline/timeline.ts';
import { statusAfter } from '../run/process-group.ts';
import { failedWith, findProblems, type Problem } from './problems.ts';
import { FAILURES, type Failure } from './request.ts';
import type { ObservedStop, TrialOptions } from './trial.ts';

/** The waits to set, in whole seconds. They add up as in `lastcall budget`. */
export type Suggestion = Omit<Budget, 'terms'>;

export interface Verdict {
  passed: boolean;
  requests: number;
  failed: number;
  failures: Record<Failure, number>;
  killed: boolean;
  leftBehind: number;
  exitStatus: number;
  problems: Problem[];
  /** What did not fail the command, but weakens the result. */
  notes: string[];
  /** Absent if it was killed, since the time that it needs is then unknown. */
  suggestion?: Suggestion;
  timeline: Timeline;
}

/** Readiness that fails sooner than this has failed at once. */
const AT_ONCE_MS = 500;

export function judge(seen: ObservedStop, options: TrialOptions): Verdict {
  const problems = findProblems(seen, options);
  const total = (kind: Failure) => seen.exchanges.filter(({ failure }) => failure === kind).length;
  return {
    passed: problems.length === 0,
    requests: seen.exchanges.length,
    failed: seen.exchanges.filter(({ failure }) => failure).length,
    failures: { refused: total('refused'), reset: total('reset'), cut: total('cut'), '5xx': total('5xx') },
    killed: seen.killed,
    leftBehind: seen.leftBehind.length,
    exitStatus: seen.exit.status,
    problems,
    notes: [...notesOn(seen, options)],
    suggestion: seen.killed ? undefined : suggest(seen, options),
    timeline: timelineOf(seen, options),
  };
}

function* notesOn(seen: ObservedStop, { name, stopSignal, lateMs }: TrialOptions): Generator<string> {
  const { exchanges, exit, killed, signalledAt } = seen;
  const rejected = exchanges.find(({ status = 0 }) => status >= 300 && status < 500);
  if (rejected)
    yield `The URL answers ${rejected.status}, so it may not reach the code that you mean to test.`;
  if (exchanges.every(({ failure, endedAt }) => !failure && endedAt < signalledAt + lateMs)) {
    yield `No request was in flight when ${name} was due to stop, so this does not show that it lets requests finish. Use a URL that takes 200ms or more.`;
  }
  if (!killed && exit.status !== 0 && exit.status !== statusAfter(stopSignal)) {
    yield `${name} ${exit.description}, which a supervisor reports as a failure.`;
  }
}

function suggest(seen: ObservedStop, { lateMs }: TrialOptions): Suggestion {
  const { signalledAt, exitedAt, exchanges, readinessFailedAt = signalledAt } = seen;
  const roundUp = (ms: number) => wholeSeconds(ms) * SECOND;
  // A balancer that polls starts counting only when readiness fails.
  const readyForMs = readinessFailedAt - signalledAt;
  const slowToFail = readyForMs > AT_ONCE_MS && readyForMs < lateMs - AT_ONCE_MS;
  const delayMs = roundUp(lateMs + (slowToFail ? readyForMs : 0));
  const servedUntil = failedWith(seen, 'refused')[0]?.sentAt ?? signalledAt + lateMs;
  const longestMs = exchanges.reduce((most, { sentAt, endedAt }) => Math.max(most, endedAt - sentAt), 1);
  // The first answer may include start-up time, so it counts only if no later request was answered.
  const unansweredMs = exchanges.every(({ failure }) => failure) ? seen.firstAnswerMs : 0;
  const inFlightMs = roundUp(Math.max(longestMs, unansweredMs, exitedAt - servedUntil));
  const marginMs = FIGURES.margin.ms;
  return { delayMs, inFlightMs, marginMs, graceMs: delayMs + inFlightMs + marginMs };
}

function timelineOf(seen: ObservedStop, options: TrialOptions): Timeline {
  const { name, stopSignal, lateMs, graceMs } = options;
  const { signalledAt, exitedAt, endedAt, killed, leftBehind, readinessFailedAt } = seen;
  const spans: Span[] = [];
  const since = (at: number) => Math.max(Math.round(at - signalledAt), 0);
  const add = (phase: Phase, subject: string, what: string, [from, to]: [number, number], outcome: Outcome) =>
    spans.push({ phase, subject, what, startMs: since(from), endMs: since(to), outcome });

  if (options.readinessUrl) {
    const outcome = readinessFailedAt === undefined ? 'failed' : 'done';
    add('withdraw', 'readiness', 'until it fails', [signalledAt, readinessFailedAt ?? endedAt], outcome);
  }
  if (lateMs > 0) {
    const lateUntil = Math.min(signalledAt + lateMs, endedAt);
    const outcome = lateUntil < signalledAt + lateMs ? 'cut' : 'done';
    add('delay', 'load', 'requests keep coming', [signalledAt, lateUntil], outcome);
  }
  add('stop', name, `${stopSignal} until exit`, [signalledAt, exitedAt], killed ? 'forced' : 'done');
  for (const kind of FAILURES) {
    const failed = seen.exchanges.filter(({ failure }) => failure === kind);
    const [first, last] = [failed[0], failed.at(-1)];
    if (first && last)
      add('stop', counted(failed.length, 'request'), kind, [first.endedAt, last.endedAt], 'failed');
  }
  if (leftBehind.length > 0) {
    const subject = counted(leftBehind.length, 'process', 'processes');
    add('linger', subject, 'left behind', [exitedAt, endedAt], 'forced');
  }
  const startedAt = new Date(seen.startedAt).toISOString();
  return { title: `Stop of ${name}`, startedAt, deadlineMs: graceMs, spans };
}
