import { inSeconds, type Figure } from '../../budget/figure.ts';
import { FIGURES } from '../../budget/figures.ts';
import {
  endOf,
  span,
  type Outcome,
  type Phase,
  type Span,
  type Timeline,
} from '../../lib/timeline/timeline.ts';
import type { StopContext } from './rules/context.ts';
import { formatGrace } from './rules/grace.ts';
import type { ContainerStop } from './stop.ts';

/** The waits of one pod's stop, laid against the grace period and the limits around it. */
export function podTimeline({ linked, admitted, limits }: StopContext): Timeline {
  const { workload, paths } = linked;
  const { pod, stop } = admitted;
  const graceMs = pod.graceMs.value;
  const traffic = paths.map((path) =>
    span('withdraw', path.description, 'requests keep coming', 0, path.lateRequests.ms),
  );
  const spans = [...traffic, ...stop.containers.flatMap((container) => spansOf(container, graceMs))];
  const deadlineMs = Math.min(graceMs, ...limits.filter(({ certain }) => certain).map(({ ms }) => ms));
  const kill = span('release', 'grace period', `SIGKILL at ${formatGrace(admitted)}`, graceMs, 0);
  // A limit beyond the end of the picture would squash it.
  const endMs = Math.max(graceMs, endOf({ spans }));
  const near = new Map(limits.filter(({ ms }) => ms <= endMs).map(({ source, ms }) => [source, ms]));
  const marks = Array.from(near, ([source, ms]) => span('release', 'node', source, ms, 0, 'forced'));
  const title = `${workload.object}: the longest stop that its settings allow`;
  return { title, deadlineMs, spans: [...spans, kill, ...marks] };
}

function spansOf(stop: ContainerStop, graceMs: number): Span[] {
  const { container, hook, delay, timeouts, helper } = stop;
  const spans: Span[] = [];
  const bounded = (ms: number) => (Number.isFinite(ms) ? ms : graceMs + FIGURES.kubeletFloor.ms);
  const add = (phase: Phase, what: string, startMs: number, ms: number) => {
    const endMs = bounded(startMs + ms);
    const outcome: Outcome = endMs > graceMs ? 'forced' : 'done';
    spans.push({ phase, subject: container.name, what, startMs: bounded(startMs), endMs, outcome });
    return endMs;
  };
  const last = container.nativeSidecar || helper ? 'linger' : 'stop';
  if (hook.openEnded)
    add('delay', `preStop, of unknown length past ${inSeconds(hook.sleepMs)}`, 0, hook.sleepMs);
  else if (hook.sleepMs > 0) add('delay', hook.source ?? 'preStop', 0, hook.sleepMs);
  let atMs = stop.signalAtMs;
  const wait = (phase: Phase, { source, ms }: Figure) => (atMs = add(phase, source, atMs, ms));
  if (delay) wait(last === 'stop' ? 'delay' : last, delay);
  for (const timeout of timeouts ?? []) wait(last, timeout);
  if (!timeouts) add(last, 'SIGTERM, need unknown', atMs, Math.max(graceMs - atMs, FIGURES.kubeletFloor.ms));
  return spans;
}
