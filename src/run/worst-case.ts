import { span, type Span, type Timeline } from '../lib/timeline/timeline.ts';
import { pauseMs, stageMs, type Pause, type Stage, type Step, type StopPlan } from './plan.ts';
import { fitToDeadline, stagesWithin } from './fit-to-deadline.ts';
import { GROUP, WAITS } from './wording.ts';

/** The timeline of a stop in which every wait lasts as long as it may. */
export function worstCaseTimeline(title: string, plan: StopPlan, deadlineMs?: number): Timeline {
  const { pause } = fitToDeadline(plan, deadlineMs);
  const spans = pauseSpans(pause, GROUP, 0);
  let atMs = pauseMs(pause);
  const leftMs = () => (deadlineMs ?? Infinity) - atMs;
  for (const stage of stagesWithin(plan, leftMs)) {
    for (const step of stage.steps) spans.push(...stepSpans(stage, step, atMs));
    atMs += stageMs(stage);
  }
  const lastMs = Math.min(plan.releaseMs, leftMs());
  if (lastMs > 0) spans.push(span('release', GROUP, WAITS.deregister, atMs, lastMs));
  spans.push(span('release', GROUP, WAITS.exit, atMs + lastMs, 0));
  return { title, ...(deadlineMs !== undefined && { deadlineMs }), spans };
}

function stepSpans({ role, phase }: Stage, step: Step, startMs: number): Span[] {
  const { task, pause, killSignal, killTimeoutMs } = step;
  const what = role === 'poststop' ? WAITS.poststop : WAITS.signal(killSignal);
  return [
    ...pauseSpans(pause, task, startMs),
    span(phase, task, what, startMs + pauseMs(pause), killTimeoutMs, 'forced'),
  ];
}

function pauseSpans(pause: Pause, subject: string, startMs: number): Span[] {
  const { services, withdrawMs, delayMs } = pause;
  return [
    ...services.map(({ name, callMs }) =>
      span('withdraw', name, WAITS.withdraw, startMs, Math.min(callMs, withdrawMs)),
    ),
    ...(delayMs > 0 ? [span('delay', subject, WAITS.delay(pause), startMs + withdrawMs, delayMs)] : []),
  ];
}
