import type { Document, Path } from './document.ts';
import type { Source } from './source.ts';

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const SPACE = /\s*/y;
const SCALAR = /[^\s,\]}]*/y;
const QUOTE_OR_BRACKET = /["[\]{}]/g;

/** Where a member or item starts, and where its value does. */
interface Entry {
  start: number;
  value: number;
}

/** The file as one JSON value, if it is that. Node's parser is ten times faster than any for YAML. */
export function jsonDocument(source: Source): Document | undefined {
  const { text, file } = source;
  const root = past(SPACE, text, 0);
  if (text[root] !== '{' && text[root] !== '[') return undefined;
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    // It may be YAML in flow style. If not, that parser says which line is wrong.
    return undefined;
  }
  // The outer two levels are kept, since every item of a list is looked up through them.
  const known = new Map<number, Map<PropertyKey, Entry>>();
  const lineOf = (path: Path) => {
    let entry: Entry = { start: root, value: root };
    for (const [depth, key] of path.entries()) {
      const entries = known.get(entry.value) ?? entriesAt(text, entry.value);
      if (depth < 2) known.set(entry.value, entries);
      const next = entries.get(key);
      if (!next) break;
      entry = next;
    }
    return source.lineAt(entry.start);
  };
  return { file, value, lineOf };
}

/** The text is known to be valid JSON, so none of these checks its syntax. */
function entriesAt(text: string, open: number): Map<PropertyKey, Entry> {
  const entries = new Map<PropertyKey, Entry>();
  if (text[open] !== '{' && text[open] !== '[') return entries;
  for (let at = open; text[at] !== '}' && text[at] !== ']';) {
    const start = past(SPACE, text, at + 1);
    if (text[start] === '}' || text[start] === ']') break;
    let key: PropertyKey = entries.size;
    let value = start;
    if (text[open] === '{') {
      const keyEnd = pastString(text, start);
      key = JSON.parse(text.slice(start, keyEnd)) as string;
      value = past(SPACE, text, text.indexOf(':', keyEnd) + 1);
    }
    entries.set(key, { start, value });
    at = past(SPACE, text, pastValue(text, value));
  }
  return entries;
}

function pastValue(text: string, start: number): number {
  if (text.charCodeAt(start) === QUOTE) return pastString(text, start);
  if (text[start] !== '{' && text[start] !== '[') return past(SCALAR, text, start);
  let at = start;
  let depth = 0;
  do {
    at = past(QUOTE_OR_BRACKET, text, at);
    const found = text[at - 1];
    if (found === '"') at = pastString(text, at - 1);
    else depth += found === '{' || found === '[' ? 1 : -1;
  } while (depth > 0);
  return at;
}

function pastString(text: string, open: number): number {
  for (let close = text.indexOf('"', open + 1); ; close = text.indexOf('"', close + 1)) {
    let escapes = 0;
    while (text.charCodeAt(close - 1 - escapes) === BACKSLASH) escapes++;
    if (escapes % 2 === 0) return close + 1;
  }
}

function past(pattern: RegExp, text: string, from: number): number {
  pattern.lastIndex = from;
  pattern.test(text);
  return pattern.lastIndex;
}
