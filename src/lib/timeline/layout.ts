import { groupBy } from '../collections/group-by.ts';
import { formatElapsed } from '../time/duration.ts';
import { harmless } from './text.ts';
import { endOf, PHASES, type Outcome, type Phase, type Span, type Timeline } from './timeline.ts';

/** What a picture of a timeline shows, whatever it is drawn on. Its texts hold no control characters. */
export interface Layout {
  title: string;
  /** How long it took, and how that compares with the deadline. */
  summary: string;
  axisMs: number;
  /** Present if it falls on the axis. */
  deadlineMs?: number;
  sections: { phase: Phase; rows: Row[] }[];
}

export type Note = Exclude<Outcome, 'done'> | 'waiting' | 'slowest';

export interface Row {
  subject: string;
  what: string;
  startMs: number;
  endMs: number;
  /** The length of a wait, or the time of an instant. */
  time: string;
  note?: Note;
  /** The rows that this one stands for, if it is a fold. */
  folded: Row[];
}

/** A phase with more rows than this keeps the `KEPT_ROWS` longest or worst and folds the others. */
const MOST_ROWS = 12;
const KEPT_ROWS = 6;
const MOST_FOLDS = 5;
/** A deadline further out than this many times the shutdown's length would squash every bar. */
const DEADLINE_REACH = 1.5;
const WORST_FIRST: (Note | undefined)[] = ['failed', 'forced', 'waiting', 'cut', 'slowest', undefined];

export function layOut(timeline: Timeline): Layout {
  const { deadlineMs } = timeline;
  const endMs = endOf(timeline);
  const onAxis = deadlineMs !== undefined && deadlineMs >= 0 && deadlineMs <= endMs * DEADLINE_REACH;
  return {
    title: harmless(timeline.title),
    summary: summaryOf(timeline, endMs),
    axisMs: Math.max(endMs, onAxis ? deadlineMs : 0, 1),
    ...(onAxis && { deadlineMs }),
    sections: PHASES.map((phase) => ({
      phase,
      rows: fold(withSlowest(timeline.spans.filter((span) => span.phase === phase).map(rowOf))),
    })).filter(({ rows }) => rows.length > 0),
  };
}

function summaryOf({ startedAt, deadlineMs, spans }: Timeline, endMs: number): string {
  const unfinished = spans.some(({ outcome }) => outcome === undefined);
  const verb = startedAt === undefined ? 'would take' : unfinished ? 'unfinished after' : 'took';
  const length = `${verb} ${formatElapsed(endMs)}`;
  if (deadlineMs === undefined) return length;
  const spareMs = deadlineMs - endMs;
  const margin = spareMs < 0 ? `${formatElapsed(-spareMs)} over` : `${formatElapsed(spareMs)} to spare`;
  return `${length}; deadline at ${formatElapsed(deadlineMs)}, ${margin}`;
}

function rowOf({ subject, what, startMs, endMs, outcome }: Span): Row {
  return {
    subject: harmless(subject),
    what: harmless(what),
    startMs,
    endMs,
    time: endMs > startMs ? formatElapsed(endMs - startMs) : `at ${formatElapsed(startMs)}`,
    ...(outcome !== 'done' && { note: outcome ?? 'waiting' }),
    folded: [],
  };
}

const lengthOf = (row: Row): number => row.endMs - row.startMs;
const rankOf = (row: Row): number => WORST_FIRST.indexOf(row.note);
const inOrder = (rows: Row[]): Row[] => rows.toSorted((a, b) => a.startMs - b.startMs);

/** Points out the longest of several waits, if it took at least twice the usual time. */
function withSlowest(rows: Row[]): Row[] {
  const waits = rows.filter((row) => lengthOf(row) > 0).toSorted((a, b) => lengthOf(b) - lengthOf(a));
  const [longest] = waits;
  const usual = waits[Math.floor(waits.length / 2)];
  if (waits.length < 5 || !longest || !usual || lengthOf(longest) < 2 * lengthOf(usual)) return rows;
  return rows.map((row) => (row === longest ? { note: 'slowest', ...row } : row));
}

function fold(rows: Row[]): Row[] {
  if (rows.length <= MOST_ROWS) return inOrder(rows);
  const longestFirst = rows.toSorted((a, b) => lengthOf(b) - lengthOf(a));
  const worstFirst = longestFirst.toSorted((a, b) => rankOf(a) - rankOf(b));
  // Half of the places go by length alone, so that many failures cannot hide the slow one.
  const ranked = [...new Set([...longestFirst.slice(0, KEPT_ROWS / 2), ...worstFirst])];
  const others = ranked.slice(KEPT_ROWS);
  const alike = groupBy(others, (row) => `${row.note} ${row.what}`);
  const groups = alike.size <= MOST_FOLDS ? alike : groupBy(others, (row) => `${row.note}`);
  return inOrder([...ranked.slice(0, KEPT_ROWS), ...Array.from(groups.values(), foldOf)]);
}

function foldOf(rows: [Row, ...Row[]]): Row {
  const [first] = rows;
  if (rows.length === 1) return first;
  const most = (figure: (row: Row) => number) => rows.reduce((a, row) => Math.max(a, figure(row)), -Infinity);
  const [longestMs, endMs] = [most(lengthOf), most((row) => row.endMs)];
  return {
    ...first,
    subject: `${rows.length} more`,
    what: rows.every(({ what }) => what === first.what) ? first.what : 'various',
    startMs: -most((row) => -row.startMs),
    endMs,
    time: longestMs > 0 ? `≤ ${formatElapsed(longestMs)}` : `by ${formatElapsed(endMs)}`,
    folded: inOrder(rows),
  };
}
