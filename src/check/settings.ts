import { given, type Figure } from '../budget/figure.ts';
import { spotNoticeOn } from '../budget/limits.ts';
import type { Platform } from '../budget/platform.ts';
import { matches, type Selector } from '../lib/kubernetes/selector.ts';
import type { Unchecked } from './finding.ts';

/** The outer limits that files cannot show. */
export interface Settings {
  platform?: Platform;
  nodeDeadlineMs?: number;
  /** The workloads that run on spot machines. An empty selector means all. */
  spot?: Selector;
  hookTimeoutMs?: number;
  /** False if nothing extends the hook. */
  heartbeat?: boolean;
  maxKillTimeoutMs?: number;
}

/** The longest that something outside a workload lets its stop take. */
export interface Limit extends Figure {
  /** False if it may not apply to the workload, or if the figure is a default. */
  certain: boolean;
  /** What else to change, other than the workload's own waits. */
  fix: string;
}

export function spotLimit(notice: Figure, certain: boolean, why: string): Limit {
  return { ...notice, source: `${notice.source}, ${why}`, certain, fix: 'keep it off spot machines' };
}

/** `labels` is absent for a workload that cannot run on a spot machine. */
export function limitsFromFlags(settings: Settings, labels: Record<string, string> | undefined): Limit[] {
  const { nodeDeadlineMs, spot, platform } = settings;
  const limits: Limit[] = [];
  if (nodeDeadlineMs !== undefined) {
    limits.push({ ...given(nodeDeadlineMs, '--node-deadline'), certain: true, fix: 'give the node longer' });
  }
  if (spot && labels && matches(spot, labels))
    limits.push(spotLimit(spotNoticeOn(platform), true, 'by --spot'));
  return limits;
}

export const NODE_UNKNOWN: Unchecked = {
  what: 'how long the machine keeps running after its notice',
  fix: 'Pass --node-deadline, --spot or --hook-timeout.',
};
