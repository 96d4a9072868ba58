// When a machine really goes, worked out from the world alone and not from what the agent believes.
import { SECOND } from '../../../src/lib/time/duration.ts';

/** What a clock that is a second out, whole-second event times and the release margin add up to. */
export const SLACK_MS = 6 * SECOND;
/** A Lease, a poll and a call that hangs: how long it may take for an agent that can act to do so. */
export const REACTION_MS = 40 * SECOND;
/** Kept between the end of a pod's grace period and the deadline. */
const MARGIN_MS = 10 * SECOND;

/** The time that a workload's pods need to stop gracefully. */
export const stoppingMs = ({ graceSeconds }) => graceSeconds * SECOND + MARGIN_MS + SLACK_MS;

/** An agent that has no message counts from the scaling activity, and a heartbeat may have been lost. */
export function earliestEndOfHold({ scenario, disturbances }, { scaledInAt }, action) {
  const { hook, policy } = scenario;
  const unsure = scenario.faulty || disturbances.length > 0;
  const since = unsure ? scaledInAt : action.startedAt;
  if (scenario.holds === false) return since + hook.timeoutMs;
  const lastSureHeartbeatMs = unsure ? 0 : policy.heartbeatUntilMs - hook.timeoutMs / 3;
  const heartbeatsMs =
    policy.heartbeat === false ? 0 : policy.heartbeatUntilMs ? lastSureHeartbeatMs : Infinity;
  return since + Math.min(hook.globalTimeoutMs, heartbeatsMs + hook.timeoutMs);
}

/** The deadlines in force at that time which no agent could put off: `{ kind, at }`. */
export function deadlinesOf(run, machine, now) {
  const { spotAt, spotDeadline, scaledInAt, scaleInDeadline, failedAt, maintenance, maintenanceAt } = machine;
  const { hook, group } = run.scenario;
  const deadlines = [];
  if (failedAt <= now) deadlines.push({ kind: 'down', at: failedAt });
  if (spotAt <= now) deadlines.push({ kind: 'spot', at: spotDeadline });
  if (maintenanceAt <= now) deadlines.push({ kind: 'maintenance', at: maintenance.start });
  if (!(scaledInAt <= now) || group?.retainsAbandoned) return deadlines;
  if (!hook) return [...deadlines, { kind: 'scale-in', at: scaleInDeadline }];
  const action = run.actionOf(machine) ?? { startedAt: scaledInAt + group.terminatingMs, heartbeats: [] };
  deadlines.push({ kind: 'scale-in', at: earliestEndOfHold(run, machine, action) });
  // A leader that is cut off knows neither what became of its heartbeats, nor of those that a standby sends.
  const recent = run.disturbances.filter(({ from, to }) => from <= now && now <= to + REACTION_MS);
  const sureUntil = Math.min(now, ...recent.map(({ from }) => from)) - SECOND;
  const lastHeartbeatAt = action.heartbeats.findLast((time) => time <= sureUntil) ?? action.startedAt;
  const heartbeatsFail = now - lastHeartbeatAt > 30 * SECOND && !isCalm(run, lastHeartbeatAt, now);
  if (heartbeatsFail || (action.outcome === 'expired' && action.endedAt <= now))
    deadlines.push({ kind: 'heartbeats', at: lastHeartbeatAt + hook.timeoutMs });
  return deadlines;
}

/** The deadline, if any, that left the pod no more time than its workload needs to stop. */
export function deadlineBehind(run, { at, machine, workload }) {
  return deadlinesOf(run, machine, at).find((deadline) => at >= deadline.at - stoppingMs(workload));
}

/** The earliest that a hold can have stalled. One that cannot be extended never does. */
export function stallOf({ scenario: { policy, hook }, actionOf }, machine) {
  if (!hook) return Infinity;
  const { startedAt = Infinity } = actionOf(machine) ?? {};
  return startedAt + Math.max(policy.stallTimeoutMs ?? Infinity, hook.timeoutMs) - SLACK_MS;
}

/** No fault struck an agent in that time, or shortly before it. */
export const isCalm = ({ disturbances }, from, to) =>
  disturbances.every((each) => each.from > to || each.to + REACTION_MS < from);
