import type { DrainOutcome } from '../events.ts';
import type { HoldState } from '../hold.ts';
import type { DrainProgress, DrainTerms, NodeUpdate } from '../host.ts';
import type { Notice } from '../notice.ts';
import type { Policy } from '../policy.ts';
import type { Milestones } from '../record.ts';

/** What a termination sees at one moment. Times are milliseconds since the epoch. */
export interface Observation {
  notices: Notice[];
  hold?: HoldState;
  progress?: DrainProgress;
  /** `none` is proven by a live read. */
  node: 'none' | 'unknown' | 'schedulable' | 'cordoned';
  /** With no node: those that name no instance, and so may be this machine's. */
  candidates: readonly string[];
  unreachable?: boolean;
  bootId?: string;
  /** The node has booted since it was cordoned, and is ready. */
  rebooted?: boolean;
  /** When the machine was first seen not to be running. */
  downSince?: number;
  drainsEarly: boolean;
  leading: boolean;
  /** Other machines are going that still need this agent. */
  othersPending?: boolean;
}

/** All that a decision rests on: an observation, and what the state remembers. */
export interface Situation extends Observation {
  milestones: Milestones;
  /** Since when the drain has made no progress, counted afresh at a stall. Absent while it makes some. */
  idleSince?: number;
  /** Since when there has been nothing left to wait for. */
  emptySince?: number;
  leadingSince?: number;
}

export interface Decision {
  withdrawal: NodeUpdate['withdrawal'];
  /** Present while a drain should run. */
  terms?: DrainTerms;
  /** Where a voluntary drain stands with the limit on concurrent drains. */
  turn?: 'wanted' | 'taken';
  postponed?: boolean;
  deadline?: number;
  stalled?: boolean;
  /** Present when there is no more to wait for, or no more time to wait. */
  finish?: DrainOutcome;
  /** The release waits because the last agent runs on this machine. */
  waitsForOthers?: boolean;
  /** Present when the hold should be released now. */
  release?: DrainOutcome;
  /** When time alone could change this decision. */
  reviewAt: number;
}

export function isEmpty({ node, progress, candidates }: Observation, policy: Policy): boolean {
  if (node === 'none') return candidates.length === 0;
  return policy.cordonOnly ? node === 'cordoned' : progress?.state === 'drained';
}

/** Nothing can be moved off this machine, so more time would be of no use. */
export function cannotBeDrained({ unreachable, candidates }: Observation): boolean {
  return unreachable === true || candidates.length > 0;
}

/** The first of these times that is still to come. */
export function nextAfter(now: number, times: readonly number[]): number {
  return Math.min(...times.filter((time) => time > now));
}
