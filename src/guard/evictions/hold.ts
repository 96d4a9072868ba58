// How long an eviction may be held up. It is written on the pod, so that no restart or other replica starts again.
import * as z from 'zod/mini';
import type { DrainPod } from '../../hosts/kubernetes/drain/cluster/pod.ts';
import { readJson } from '../../hosts/kubernetes/drain/cluster/read-json.ts';
import { asksToReplaceFirst } from '../../hosts/kubernetes/workload/limits.ts';
import { HOUR, MINUTE, SECOND } from '../../lib/time/duration.ts';
import type { GuardedNode } from '../node.ts';

const HOLD = 'lastcall/eviction-held';

export const LONGEST_DELAY_MS: number = 5 * MINUTE;
/**
 * Evictions pass for this last share of the delay while the pod stays detached. Giving it back sooner would delete
 * a replacement that is half started.
 */
const LAST_SHARE = 0.05;
/** For the drainer's next try, which is at most 10 s away, before the pod's grace period has to begin. */
const DEADLINE_MARGIN_MS = 15 * SECOND;
/** A hold that has run out is kept for this long, so that the same pod gets one attempt and no more. */
const REMEMBERED_MS = HOUR;
const CLOCK_SKEW_MS = MINUTE;

const time = z.codec(z.iso.datetime(), z.number(), {
  decode: (text) => Date.parse(text),
  encode: (ms) => new Date(ms).toISOString(),
});
const HoldSchema = z.object({ since: time, until: time });

/** The pod's eviction was first refused at `since`, and is let through from `until` on. */
export type Hold = z.output<typeof HoldSchema>;

export interface HoldTerms {
  now: number;
  maxDelayMs: number;
  node?: GuardedNode;
  goingSince?: number;
}

/** Anyone can post a review, so the guard acts on one only for a pod that is due to move anyway, or asks to. */
export function mayMove(pod: DrainPod, node: GuardedNode | undefined): boolean {
  return node?.going === true || asksToReplaceFirst(pod.annotations) === true;
}

export function newHold(pod: DrainPod, terms: HoldTerms): Hold {
  const { now, maxDelayMs } = terms;
  const until = Math.min(now + maxDelayMs * (1 - LAST_SHARE), latestBefore(spotDeadline(now, terms), pod));
  return { since: now, until: Math.round(until) };
}

/** Whoever can edit the pod can edit its hold, so that can shorten the delay but not lengthen it. */
export function endOf({ since, until }: Hold, pod: DrainPod, terms: HoldTerms): number {
  const { now, maxDelayMs, node } = terms;
  if (since > now + CLOCK_SKEW_MS) return -Infinity;
  const deadline = Math.min(node?.deadline ?? Infinity, spotDeadline(since, terms));
  return Math.min(until, since + maxDelayMs * (1 - LAST_SHARE), latestBefore(deadline, pod));
}

/** Nothing tells a spot notice from any other drain, unless the node had outlived the notice when the hold began. */
function spotDeadline(heldSince: number, { node, goingSince }: HoldTerms): number {
  if (node?.spot === undefined || goingSince === undefined) return Infinity;
  const { noticeMs } = node.spot;
  return (heldSince - goingSince < noticeMs ? goingSince : heldSince) + noticeMs;
}

export const giveBackAt = (end: number, maxDelayMs: number): number => end + maxDelayMs * LAST_SHARE;
export const forgetAt = ({ until }: Hold): number => until + REMEMBERED_MS;

const latestBefore = (deadline: number, { graceMs }: DrainPod) => deadline - graceMs - DEADLINE_MARGIN_MS;

export function holdOn({ annotations }: DrainPod): Hold | undefined {
  return readJson(HoldSchema, annotations[HOLD]);
}

/** With no hold, it takes the record off. */
export function holdPatch({ uid }: DrainPod, hold: Hold | undefined): object {
  return {
    metadata: { uid, annotations: { [HOLD]: hold ? JSON.stringify(z.encode(HoldSchema, hold)) : null } },
  };
}
