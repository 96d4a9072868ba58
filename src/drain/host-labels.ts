import { asLabelValue, CORDON, type Marks, type Withdrawal } from './host-marks.ts';
import type { KubernetesNode } from './host-node.ts';

const LABELS = 'labels';
const EVENT_ID = 'aws-node-termination-handler/event-id';
const ACTION = 'aws-node-termination-handler/action';
const ACTION_TIME = 'aws-node-termination-handler/action-time';

/**
 * The labels with which aws-node-termination-handler marks a cordon for maintenance. lastcall never reads them,
 * but users' tools do, and after a rollback they have the node uncordoned when it reboots.
 */
export function relabel(
  node: KubernetesNode,
  marks: Marks,
  { withdrawal, reasons }: Withdrawal,
  now: number,
): { marks: Marks; labels?: Record<string, string | null> } {
  const event = withdrawal === 'cordon' ? reasons.find(({ kind }) => kind === 'maintenance') : undefined;
  const labelled = { ...marks, ours: [...marks.ours, LABELS] };
  if (node.marks.ours.includes(LABELS)) {
    return event
      ? { marks: labelled }
      : { marks, labels: { [EVENT_ID]: null, [ACTION]: null, [ACTION_TIME]: null } };
  }
  if (!event || EVENT_ID in node.labels) return { marks };
  const uncordon = { [ACTION]: 'UncordonAfterReboot', [ACTION_TIME]: String(Math.floor(now / 1000)) };
  return {
    marks: labelled,
    labels: { [EVENT_ID]: asLabelValue(event.eventId), ...(marks.ours.includes(CORDON) && uncordon) },
  };
}
