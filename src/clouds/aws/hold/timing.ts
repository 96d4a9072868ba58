import type { Hook } from './auto-scaling.ts';
import type { AwsPolicy } from '../policy.ts';

export type Timeouts = Pick<Hook, 'timeoutMs' | 'globalTimeoutMs'>;
type HeartbeatPolicy = Pick<AwsPolicy, 'heartbeat' | 'heartbeatIntervalMs' | 'heartbeatUntilMs'>;

/** The shortest timeout that Auto Scaling allows, and so the safe assumption for a hook that cannot be read. */
const SHORTEST_TIMEOUT_MS = 30_000;

/** --heartbeat-interval is ignored if it is so near the timeout that one retry would come too late. */
export function heartbeatIntervalMs(
  policy: HeartbeatPolicy,
  timeoutMs: number = SHORTEST_TIMEOUT_MS,
): number {
  const wanted = policy.heartbeatIntervalMs;
  return wanted !== undefined && wanted <= timeoutMs * 0.9 ? wanted : timeoutMs / 3;
}

/** For how long these hooks keep an instance if nobody completes them or sends heartbeats. */
export function unattendedMs(hooks: readonly Hook[]): number {
  const abandoning = hooks.filter((hook) => hook.abandonsOnTimeout).map((hook) => hook.timeoutMs);
  return Math.min(Math.max(...hooks.map((hook) => hook.timeoutMs)), ...abandoning);
}

export interface HoldHistory {
  /** When the lifecycle action began. */
  since: number;
  lastHeartbeatAt?: number;
  /** Denied, or failing for so long that none can be counted on. */
  heartbeatsLost: boolean;
}

export function heartbeatsEndAt(policy: HeartbeatPolicy, since: number): number {
  return policy.heartbeat ? since + (policy.heartbeatUntilMs ?? Infinity) : -Infinity;
}

/** The time up to which the hook is sure to hold the machine, if the heartbeats still to come arrive. */
export function holdDeadline(
  policy: HeartbeatPolicy,
  timeouts: Timeouts,
  history: HoldHistory,
  now: number,
): number {
  const { since, lastHeartbeatAt = since, heartbeatsLost } = history;
  const endAt = heartbeatsEndAt(policy, since);
  const stillBeating = !heartbeatsLost && now < endAt;
  const lastToCome = stillBeating ? endAt - heartbeatIntervalMs(policy, timeouts.timeoutMs) : since;
  return Math.min(
    since + timeouts.globalTimeoutMs,
    Math.max(lastHeartbeatAt, lastToCome) + timeouts.timeoutMs,
  );
}
