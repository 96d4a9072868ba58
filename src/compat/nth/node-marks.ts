// The taints and labels that aws-node-termination-handler puts on a Node, and that users' tools read.
import type { NodeUpdate } from '../../core/host.ts';
import type { NoticeKind } from '../../core/notice.ts';
import { asLabelValue, EXCLUSION_LABEL } from '../../lib/kubernetes/labels.ts';
import type { Labels } from '../../lib/kubernetes/objects.ts';
import { SECOND } from '../../lib/time/duration.ts';

/** Its value for the label that takes a node out of load balancers. */
export const NTH_EXCLUSION = 'aws-node-termination-handler';

export const NTH_MAINTENANCE_TAINT = 'aws-node-termination-handler/scheduled-maintenance';
export const NTH_TAINTS: Partial<Record<NoticeKind, string>> = {
  spot: 'aws-node-termination-handler/spot-itn',
  rebalance: 'aws-node-termination-handler/rebalance-recommendation',
  maintenance: NTH_MAINTENANCE_TAINT,
  'scale-in': 'aws-node-termination-handler/asg-lifecycle-termination',
};

const EVENT_ID = 'aws-node-termination-handler/event-id';
const ACTION = 'aws-node-termination-handler/action';
const ACTION_TIME = 'aws-node-termination-handler/action-time';
const UNCORDON = 'UncordonAfterReboot';

/** aws-node-termination-handler cordoned the node, to uncordon it after a reboot. lastcall takes that over. */
export function awaitsReboot(labels: Labels): boolean {
  return labels[ACTION] === UNCORDON;
}

export function hasHadItsReboot(labels: Labels, bootedAt: number): boolean {
  return awaitsReboot(labels) && Number(labels[ACTION_TIME]) * SECOND < bootedAt;
}

/**
 * The change to the labels that mark a cordon for maintenance, and whether they are then ours. After a rollback
 * they have the node uncordoned when it reboots.
 */
export function maintenanceLabels(
  node: { labels: Labels; labelsAreOurs: boolean; cordonIsOurs: boolean },
  { withdrawal, reasons }: Pick<NodeUpdate, 'withdrawal' | 'reasons'>,
  now: number,
): { areOurs: boolean; patch?: Record<string, string | null> } {
  const event = withdrawal === 'cordon' ? reasons.find(({ kind }) => kind === 'maintenance') : undefined;
  if (node.labelsAreOurs && !event) {
    const rejoins = withdrawal !== 'cordon' && node.labels[EXCLUSION_LABEL] === NTH_EXCLUSION;
    const spent = [EVENT_ID, ACTION, ACTION_TIME, ...(rejoins ? [EXCLUSION_LABEL] : [])];
    return { areOurs: false, patch: Object.fromEntries(spent.map((key) => [key, null])) };
  }
  if (node.labelsAreOurs || !event || EVENT_ID in node.labels) return { areOurs: node.labelsAreOurs };
  const uncordon = { [ACTION]: UNCORDON, [ACTION_TIME]: String(Math.floor(now / SECOND)) };
  return {
    areOurs: true,
    patch: { [EVENT_ID]: asLabelValue(event.eventId), ...(node.cordonIsOurs && uncordon) },
  };
}
