import { NTH_TAINTS } from '../../compat/nth/node-marks.ts';
import type { NodeUpdate } from '../../core/host.ts';
import { diesRegardless } from '../../core/notice.ts';
import { asLabelValue } from '../../lib/kubernetes/labels.ts';
import type { Taint } from '../../lib/kubernetes/objects.ts';

export interface MarkOptions {
  /** Adds aws-node-termination-handler's taint for each kind of notice, with this effect. */
  taintEffect?: string;
  outOfService?: boolean;
}

/** The parts of a Node that a withdrawal changes, and which of them lastcall has put there. */
export interface Marks {
  unschedulable: boolean;
  taints: Taint[];
  /** `cordon`, `labels` and taint keys. */
  ours: string[];
}

export const CORDON = 'cordon';
export const LABELS = 'labels';
const AVOID: Taint = { key: 'lastcall/avoid', effect: 'PreferNoSchedule' };
/** DaemonSet pods tolerate a cordon, and would come straight back without this. */
const TERMINATING: Taint = { key: 'lastcall/terminating', effect: 'NoSchedule' };
const OUT_OF_SERVICE: Taint = {
  key: 'node.kubernetes.io/out-of-service',
  value: 'nodeshutdown',
  effect: 'NoExecute',
};

/** A kubelet can write the list of our marks, and must not use it to have other taints taken off. */
const REMOVABLE = new Set([AVOID.key, TERMINATING.key, OUT_OF_SERVICE.key, ...Object.values(NTH_TAINTS)]);

export type Withdrawal = Pick<NodeUpdate, 'withdrawal' | 'reasons' | 'released'>;

/** Adds what the withdrawal needs and takes off what it no longer does, leaving alone what others have set. */
export function applyMarks(marks: Marks, wanted: Withdrawal, options: MarkOptions): Marks {
  const needed = taintsFor(wanted, options);
  const isSpent = ({ key }: Taint) => marks.ours.includes(key) && REMOVABLE.has(key) && !needed.has(key);
  const kept = marks.taints.filter((taint) => !isSpent(taint));
  const added = [...needed.values()].filter(({ key }) => !kept.some((taint) => taint.key === key));
  const cordon = wanted.withdrawal === 'cordon';
  const othersCordon = marks.unschedulable && !marks.ours.includes(CORDON);
  const ourTaints = [...needed.keys()].filter(
    (key) => marks.ours.includes(key) || added.some((taint) => taint.key === key),
  );
  return {
    unschedulable: cordon || othersCordon,
    taints: [...kept, ...added],
    ours: [...(cordon && !othersCordon ? [CORDON] : []), ...ourTaints],
  };
}

function taintsFor({ withdrawal, reasons, released }: Withdrawal, options: MarkOptions): Map<string, Taint> {
  const taints: Taint[] = withdrawal === 'avoid' ? [AVOID] : [];
  if (withdrawal === 'cordon') {
    if (reasons.some(diesRegardless)) taints.push(TERMINATING);
    if (released && options.outOfService) taints.push(OUT_OF_SERVICE);
    for (const { kind, eventId } of reasons) {
      const key = NTH_TAINTS[kind];
      if (key && options.taintEffect)
        taints.push({ key, value: asLabelValue(eventId), effect: options.taintEffect });
    }
  }
  return new Map(taints.map((taint) => [taint.key, taint]));
}
