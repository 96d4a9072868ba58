// A later release may have written the record, so unknown fields and values are kept and written back.
import * as z from 'zod/mini';
import type { Phase } from '../lib/timeline/timeline.ts';
import type { DrainOutcome } from './events.ts';
import type { Blocker, HostNode } from './host.ts';
import { NOTICE_KINDS, type Notice } from './notice.ts';

/** Above any record that we write, and below what a Node's annotations may hold together (256 KiB). */
const LARGEST_RECORD = 128 * 1024;
const MOST_BLOCKERS = 10;
const LONGEST_REASON = 500;

/** What has happened so far, as far as a restart has to know. */
export interface Milestones {
  /** A voluntary drain's place in the queue. */
  turn?: { since: number; taken: boolean };
  cordoned?: { bootId?: string };
  /** The node rebooted ahead of its maintenance. */
  rebooted?: boolean;
  /** Work had nowhere to go, so the node is in service until shortly before its maintenance. */
  postponed?: boolean;
  stalled?: boolean;
  outcome?: DrainOutcome;
}

/** It names no instance: a kubelet can write to its own Node, and must not be able to speak for another. */
export interface TerminationRecord extends Milestones {
  version: 1;
  notices: readonly Omit<Notice, 'instanceId'>[];
  /** Those of kinds that this release does not know, as they are stored. */
  unknownNotices?: { kind: string }[];
  /** The cloud's own. */
  hold?: Record<string, unknown>;
  /** The machine is free to go. */
  released?: boolean;
  /** For people and `lastcall status`. No decision rests on it. */
  status: { phase: Phase; deadline?: number; blockers: Blocker[]; moreBlockers?: number };
}

export const storedTime = z.codec(z.iso.datetime(), z.number(), {
  decode: (text) => Date.parse(text),
  encode: (ms) => new Date(ms).toISOString(),
});
const flag = z.optional(z.boolean());
/** Any text, since a later release may add to the values of that type. */
const oneOf = <T extends string>() => z.custom<T>((value) => typeof value === 'string');
const isKnown = ({ kind }: { kind: string }) => NOTICE_KINDS.some((known) => known === kind);

const StoredNotice = z.looseObject({
  kind: z.enum(NOTICE_KINDS),
  type: z.optional(z.string()),
  id: z.string(),
  eventId: z.string(),
  source: oneOf<Notice['source']>(),
  description: z.string(),
  sentAt: storedTime,
  deadline: z.optional(storedTime),
  window: z.optional(z.looseObject({ start: storedTime, end: z.optional(storedTime) })),
  untilCancelled: flag,
});

const StoredRecord = z.looseObject({
  version: z.literal(1),
  notices: z.array(z.looseObject({ kind: z.string() })),
  hold: z.optional(z.looseObject({})),
  turn: z.optional(z.looseObject({ since: storedTime, taken: z.boolean() })),
  cordoned: z.optional(z.looseObject({ bootId: z.optional(z.string()) })),
  rebooted: flag,
  postponed: flag,
  stalled: flag,
  outcome: z.optional(oneOf<DrainOutcome>()),
  released: flag,
  status: z.object({
    phase: oneOf<Phase>(),
    deadline: z.optional(storedTime),
    blockers: z.array(
      z.object({ subject: z.string(), kind: z.string(), reason: z.string(), cure: z.optional(z.string()) }),
    ),
    moreBlockers: z.optional(z.number()),
  }),
});

export function formatRecord({ notices, unknownNotices = [], ...record }: TerminationRecord): string {
  const known = notices.map((notice) => z.encode(StoredNotice, { ...notice, instanceId: undefined }));
  return JSON.stringify(z.encode(StoredRecord, { ...record, notices: [...known, ...unknownNotices] }));
}

/** Gives the record, or says why the text is not one. */
export function parseRecord(
  text: string,
): { record: TerminationRecord } | { record?: never; problem: string } {
  if (text.length > LARGEST_RECORD) return { problem: `it is larger than ${LARGEST_RECORD} characters` };
  try {
    const record = StoredRecord.parse(JSON.parse(text));
    const notices = record.notices.filter(isKnown).map((notice) => StoredNotice.parse(notice));
    const unknown = record.notices.filter((notice) => !isKnown(notice));
    return { record: { ...record, notices, unknownNotices: unknown.length > 0 ? unknown : undefined } };
  } catch (error) {
    if (!(error instanceof z.core.$ZodError)) return { problem: 'it is not JSON' };
    const field = error.issues[0]?.path.join('.');
    return {
      problem: field === 'version' ? 'its version is not 1' : `its ${field || 'content'} is malformed`,
    };
  }
}

/** The record in what a node has stored, if there is a readable one. */
export function recordIn(stored: string | undefined): TerminationRecord | undefined {
  return stored === undefined ? undefined : parseRecord(stored).record;
}

export function noticesIn({ instanceId, record }: HostNode): Notice[] {
  return (recordIn(record)?.notices ?? []).map((notice) => ({ ...notice, instanceId }));
}

/** A record stays small however many pods block, and whatever a webhook answers. */
export function storedStatus(
  { phase, blockers }: { phase: Phase; blockers: Blocker[] },
  deadline: number | undefined,
): TerminationRecord['status'] {
  const listed = blockers.slice(0, MOST_BLOCKERS);
  return {
    phase,
    deadline,
    blockers: listed.map((blocker) => ({ ...blocker, reason: blocker.reason.slice(0, LONGEST_REASON) })),
    moreBlockers: blockers.length - listed.length || undefined,
  };
}
