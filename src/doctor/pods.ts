import type { AgentSettings } from '../agent/settings.ts';
import { FIGURES, TIMEOUTS_PER_HOLD } from '../budget/figures.ts';
import { controllerOf, keyOf, type Pod } from '../lib/kubernetes/objects.ts';
import { graceMsOf, isFinished, isMirror } from '../lib/kubernetes/pods.ts';
import type { Hook } from '../clouds/aws/hold/auto-scaling.ts';
import { holdDeadline } from '../clouds/aws/hold/timing.ts';
import { formatDuration, SECOND } from '../lib/time/duration.ts';
import type { Finding } from './finding.ts';
import { putHook } from './groups.ts';

/** How a group's machines are held. */
export interface GroupHold {
  group: string;
  /** Of the hooks that the agent holds, the one that times out first. */
  hook: Hook;
  heartbeatsDenied: boolean;
}

/** A finding, about the pod's workload, if its grace period outlasts the hold on its node. */
export function graceFinding(pod: Pod, hold: GroupHold, settings: AgentSettings): Finding | undefined {
  const { hook, heartbeatsDenied } = hold;
  const owner = controllerOf(pod);
  const graceMs = settings.drain.graceMs ?? graceMsOf(pod);
  const holdMs = holdDeadline(settings.policy, hook, { since: 0, heartbeatsLost: heartbeatsDenied }, 0);
  if (graceMs <= holdMs || isFinished(pod) || isMirror(pod) || owner?.kind === 'DaemonSet') return undefined;
  const [limit, cure] = limitOf(hold, holdMs, graceMs, settings);
  return {
    rule: 'grace-outlasts-hook',
    severity: 'error',
    object: `${owner?.kind ?? 'Pod'} ${keyOf({ ...pod.metadata, name: owner?.name ?? pod.metadata.name })}`,
    message: `its grace period of ${formatDuration(graceMs)} outlasts the hold of ${formatDuration(holdMs)} in group ${hold.group} (${limit})`,
    fix:
      graceMs > FIGURES.longestHold.ms
        ? `shorten the grace period: no hold lasts over ${formatDuration(FIGURES.longestHold.ms)}`
        : `shorten the grace period, or ${cure}`,
  };
}

function limitOf(
  { group, hook, heartbeatsDenied }: GroupHold,
  holdMs: number,
  graceMs: number,
  { policy }: AgentSettings,
): [limit: string, cure: string] {
  if (!policy.heartbeat) return ['--no-heartbeat', 'leave --no-heartbeat out'];
  if (heartbeatsDenied) return ['heartbeats are denied', 'allow autoscaling:RecordLifecycleActionHeartbeat'];
  if (holdMs < hook.globalTimeoutMs) return ['--heartbeat-until', 'raise --heartbeat-until'];
  // One timeout to spare, for the rest of the drain.
  const seconds = Math.ceil(graceMs / (TIMEOUTS_PER_HOLD - 1) / SECOND);
  return [
    `the global timeout of the hook ${hook.name}`,
    `run ${putHook(group, hook.name)} --heartbeat-timeout ${seconds}`,
  ];
}
