import { given, inSeconds, type Figure } from '../budget/figure.ts';
import { FIGURES, TIMEOUTS_PER_HOLD } from '../budget/figures.ts';
import { longestHoldMs } from '../budget/limits.ts';
import { SECOND } from '../lib/time/duration.ts';
import type { Findings, Subject } from './finding.ts';
import type { Limit, Settings } from './settings.ts';

/** What holds machines under a lifecycle hook: lastcall's agent, or aws-node-termination-handler. */
export interface TerminationHandler {
  subject: Subject;
  heartbeats: boolean;
  intervalMs?: number;
  untilMs?: number;
  /** aws-node-termination-handler starts its heartbeat timer again with each attempt at a drain. */
  attemptMs?: number;
}

/** How long a lifecycle hook keeps a machine, if the flags or the input show that there is one. */
export function holdLimits(
  settings: Settings,
  handlers: TerminationHandler[],
  found: Figure[],
  findings: Findings,
): Limit[] {
  const { hookTimeoutMs, heartbeat = true } = settings;
  if (hookTimeoutMs === undefined && heartbeat && handlers.length + found.length === 0) return [];
  // The machine stays for as long as any of its hooks holds it.
  const [longest = FIGURES.defaultHookTimeout] = found.toSorted((a, b) => b.ms - a.ms);
  const timeout = hookTimeoutMs === undefined ? longest : given(hookTimeoutMs, '--hook-timeout');
  if (handlers.length === 0) return [limitOf(timeout, heartbeat)];
  return handlers.map((handler) =>
    limitOf(
      timeout,
      heartbeat && handler.heartbeats && checkHeartbeats(handler, timeout, findings),
      handler.untilMs,
    ),
  );
}

function limitOf(timeout: Figure, heartbeats: boolean, untilMs: number = Infinity): Limit {
  const certain = timeout.basis === 'given';
  const hook = `${inSeconds(timeout.ms)} (${timeout.source})`;
  const limit = (ms: number, source: string, fix: string) => ({ ...timeout, ms, source, fix, certain });
  if (!heartbeats) {
    return limit(timeout.ms, `a hook with no heartbeats, by ${timeout.source}`, 'turn heartbeats on');
  }
  const ceilingMs = longestHoldMs(timeout.ms);
  if (untilMs + timeout.ms < ceilingMs) {
    const source = `heartbeats until ${inSeconds(untilMs)}, then the hook's ${hook}`;
    return limit(untilMs + timeout.ms, source, 'raise --heartbeat-until');
  }
  return ceilingMs === FIGURES.longestHold.ms
    ? limit(ceilingMs, FIGURES.longestHold.source, 'move the work to machines that are not scaled in')
    : limit(ceilingMs, `${TIMEOUTS_PER_HOLD} times the hook's ${hook}`, "raise the hook's timeout");
}

/** Returns whether the first heartbeat comes in time. */
function checkHeartbeats(
  { subject, intervalMs, attemptMs }: TerminationHandler,
  timeout: Figure,
  findings: Findings,
): boolean {
  if (intervalMs === undefined) return true;
  const restarted = attemptMs !== undefined && attemptMs > 0 && intervalMs > attemptMs;
  if (intervalMs < timeout.ms && !restarted) return true;
  const late = intervalMs >= timeout.ms;
  const what = late
    ? `the hook times out after ${inSeconds(timeout.ms)} (${timeout.source})`
    : `each attempt at a drain ends after ${inSeconds(attemptMs ?? 0)} (--node-termination-grace-period) and resets the timer`;
  const safeMs = Math.min(timeout.ms, attemptMs || Infinity) / 3;
  findings.add(subject, {
    rule: 'heartbeat-too-slow',
    certain: late && timeout.basis === 'given',
    message: `The first heartbeat is due after ${inSeconds(intervalMs)}, but ${what}.`,
    fix: `Set the heartbeat interval to ${Math.floor(safeMs / SECOND)} seconds, or lengthen that limit past ${inSeconds(intervalMs)}.`,
  });
  return false;
}
