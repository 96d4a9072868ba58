import type { Findings } from '../../finding.ts';
import type { Linked } from '../links.ts';
import type { Amount } from '../model.ts';
import { allowsSurge, fewestPods, servesRequests, singletonReason, formatAmount } from '../replicas.ts';

export function checkRollout(linked: Linked, findings: Findings): void {
  const { workload, paths } = linked;
  const { type, maxUnavailable, line } = workload.rollout;
  if (type !== 'Recreate' && maxUnavailable === undefined) return;
  const isDaemonSet = workload.kind === 'DaemonSet';
  const serves = isDaemonSet ? paths.length > 0 : servesRequests(linked);
  const count = fewestPods(linked);
  if (!serves || type === 'OnDelete' || count?.pods === 0) return;
  const add = (certain: boolean, cause: string, fix: string) =>
    findings.add(workload, {
      rule: 'rollout-stops-all-pods',
      certain,
      line,
      message: `${cause} every pod before a new one is ready, so each rollout is an outage.`,
      fix,
    });

  if (type === 'Recreate') {
    // With one replica, or a volume, it is there to keep two pods from running at once.
    if (count?.pods === 1 || workload.claimsVolume) return;
    return add(
      false,
      'The strategy Recreate stops',
      'If two versions can run side by side, remove the strategy, which gives a rolling update.',
    );
  }
  if (!maxUnavailable || !coversAll(maxUnavailable, count?.pods)) return;
  const cause = `maxUnavailable: ${formatAmount(maxUnavailable)} lets a rollout stop`;
  if (count?.pods !== 1) return add(count?.sure ?? false, cause, 'Set maxUnavailable: 1 in its strategy.');
  // Where a second pod cannot start, the first has to go to make room for it.
  const canBeDoubled = allowsSurge(workload) && !singletonReason(workload) && !workload.onePerNode;
  if (canBeDoubled) add(false, cause, 'Set maxUnavailable: 0 in its strategy.');
}

/** The controllers round a percentage down, a StatefulSet's too, though its API reference says up. */
function coversAll({ value, percent }: Amount, pods: number | undefined): boolean {
  return percent ? value >= 100 : value >= (pods ?? Infinity);
}
