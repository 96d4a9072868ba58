// Questions put to js-yaml's flat list of events, whose offsets count from the start of the parsed text.
import { EVENT_ID, getScalarValue, YAMLException, type Event } from 'js-yaml';
import type { Path } from './document.ts';

/** The most values that the aliases of one document may stand for. */
const MOST_ALIASED = 1_000_000;

/** The index after the node or document whose first event is at `start`. */
export function pastNode(events: Event[], start: number): number {
  let index = start;
  let depth = 0;
  do {
    const type = events[index++]?.type;
    if (type === EVENT_ID.POP || type === undefined) depth--;
    else if (type !== EVENT_ID.SCALAR && type !== EVENT_ID.ALIAS) depth++;
  } while (depth > 0);
  return index;
}

/** Where the deepest written part of a path starts, from the node at `root`. Negative if that node is empty. */
export function offsetOf(text: string, events: Event[], root: number, path: Path): number {
  let node = root;
  let offset = startOf(events[root]);
  for (const step of path) {
    const entry = entryOf(text, events, node, step);
    if (entry === undefined) break;
    offset = Math.max(offset, startOf(events[entry]));
    node = events[node]?.type === EVENT_ID.MAPPING ? entry + 1 : entry;
  }
  return offset;
}

/** The index of a mapping's key, or of a sequence's item. */
function entryOf(text: string, events: Event[], node: number, step: PropertyKey): number | undefined {
  const inMapping = events[node]?.type === EVENT_ID.MAPPING;
  if (!inMapping && events[node]?.type !== EVENT_ID.SEQUENCE) return undefined;
  for (let index = node + 1, count = 0; ; count++) {
    const event = events[index];
    if (event === undefined || event.type === EVENT_ID.POP) return undefined;
    if (inMapping ? event.type === EVENT_ID.SCALAR && getScalarValue(text, event) === step : count === step) {
      return index;
    }
    index = pastNode(events, inMapping ? pastNode(events, index) : index);
  }
}

function startOf(event: Event | undefined): number {
  if (event?.type === EVENT_ID.SCALAR) return event.valueStart;
  if (event?.type === EVENT_ID.ALIAS) return event.anchorStart;
  return event?.type === EVENT_ID.MAPPING || event?.type === EVENT_ID.SEQUENCE ? event.start : -1;
}

/** js-yaml shares aliased values, so a cycle or a bomb costs it nothing. It would cost whoever walks the result. */
export function refuseAliasBombs(text: string, events: Event[]): void {
  if (!events.some((event) => event.type === EVENT_ID.ALIAS)) return;
  const sizes = new Map<string, number>();
  const open: { anchor: string; before: number }[] = [];
  let values = 0;
  let aliased = 0;
  for (const event of events) {
    const anchor = 'anchorStart' in event ? text.slice(event.anchorStart, event.anchorEnd) : '';
    if (event.type === EVENT_ID.POP) {
      const closed = open.pop();
      if (closed) sizes.set(closed.anchor, values - closed.before);
    } else if (event.type === EVENT_ID.ALIAS) {
      const size = sizes.get(anchor) ?? 0;
      values += size;
      aliased += size;
      if (aliased <= MOST_ALIASED) continue;
      const what =
        size === Infinity ? 'contains itself' : 'makes the aliases stand for over a million values';
      YAMLException.throwAt(text, event.anchorStart, `the alias *${anchor} ${what}`);
    } else {
      if (event.type !== EVENT_ID.SCALAR) open.push({ anchor, before: values });
      sizes.set(anchor, event.type === EVENT_ID.SCALAR ? 1 : Infinity);
      values++;
    }
  }
}
