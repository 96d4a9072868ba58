// Questions put to js-yaml's flat list of events, whose offsets count from the start of the parsed text.
import { EVENT_ID, getScalarValue, YAMLException, type Event } from 'js-yaml';
import type { Path } from './document.ts';

/** The most values that the aliases of one document may stand for. */
const MOST_ALIASED = 1_000_000;

/** Finds keys and items among the events. */
export class Outline {
  readonly #text: string;
  readonly #events: Event[];
  /** For each event that starts a node or document, the index after its last. */
  readonly #ends: Int32Array;
  readonly #documents: number[] = [];

  constructor(text: string, events: Event[]) {
    this.#text = text;
    this.#events = events;
    this.#ends = new Int32Array(events.length);
    const open: number[] = [];
    events.forEach(({ type }, index) => {
      if (type === EVENT_ID.DOCUMENT) this.#documents.push(index);
      if (type === EVENT_ID.SCALAR || type === EVENT_ID.ALIAS) this.#ends[index] = index + 1;
      else if (type === EVENT_ID.POP) this.#ends[open.pop() ?? index] = index + 1;
      else open.push(index);
    });
  }

  /** Where the deepest written part of a path starts, in the document with this number. */
  offsetOf(document: number, path: Path): number {
    let node = (this.#documents[document] ?? 0) + 1;
    let offset = Math.max(startOf(this.#events[node]), 0);
    for (const step of path) {
      const entry = this.#entryOf(node, step);
      if (entry === undefined) break;
      offset = Math.max(offset, startOf(this.#events[entry]));
      node = this.#events[node]?.type === EVENT_ID.MAPPING ? entry + 1 : entry;
    }
    return offset;
  }

  /** The index of a mapping's key, or of a sequence's item. */
  #entryOf(node: number, step: PropertyKey): number | undefined {
    const inMapping = this.#events[node]?.type === EVENT_ID.MAPPING;
    for (let index = node + 1, count = 0; index < this.#past(node) - 1; count++) {
      const event = this.#events[index];
      const isKey = inMapping && event?.type === EVENT_ID.SCALAR;
      if (isKey ? getScalarValue(this.#text, event) === step : !inMapping && count === step) return index;
      index = this.#past(index);
      // A key is followed by its value.
      if (inMapping) index = this.#past(index);
    }
    return undefined;
  }

  #past(node: number): number {
    return this.#ends[node] ?? Infinity;
  }
}

function startOf(event: Event | undefined): number {
  if (event?.type === EVENT_ID.SCALAR) return event.valueStart;
  if (event?.type === EVENT_ID.ALIAS) return event.anchorStart;
  return event?.type === EVENT_ID.MAPPING || event?.type === EVENT_ID.SEQUENCE ? event.start : -1;
}

/** js-yaml shares aliased values, so a cycle or a bomb costs it nothing. It would cost whoever walks the result. */
export function refuseAliasBombs(text: string, events: Event[]): void {
  if (!text.includes('*') || !events.some((event) => event.type === EVENT_ID.ALIAS)) return;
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
        size === Infinity ? 'contains itself' : 'makes the aliases expand to over a million values';
      YAMLException.throwAt(text, event.anchorStart, `the alias *${anchor} ${what}`);
    } else {
      if (event.type !== EVENT_ID.SCALAR) open.push({ anchor, before: values });
      sizes.set(anchor, event.type === EVENT_ID.SCALAR ? 1 : Infinity);
      values++;
    }
  }
}
