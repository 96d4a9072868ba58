import type { Document, Path } from './document.ts';
import type { Source } from './source.ts';

const BACKSLASH = 0x5c;
const SPACE = /\s*/y;
const SCALAR = /[^\s,\]}]*/y;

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
  // One look-up mostly follows the path of the one before, so what was found on that is kept.
  const trail: Entries[] = [];
  const lineOf = (path: Path) => {
    let entry: Entry = { start: root, value: root };
    for (const [depth, key] of path.entries()) {
      if (trail[depth]?.open !== entry.value) trail[depth] = new Entries(text, entry.value);
      const next = trail[depth].find(key);
      if (!next) break;
      entry = next;
    }
    return source.lineAt(entry.start);
  };
  return { file, value, lineOf };
}

/** An object or array, read only as far as it is asked about. The text is known to be valid JSON. */
class Entries {
  readonly open: number;
  readonly #text: string;
  readonly #found = new Map<PropertyKey, Entry>();
  #last: Entry | undefined;

  constructor(text: string, open: number) {
    this.open = open;
    this.#text = text;
  }

  find(key: PropertyKey): Entry | undefined {
    while (!this.#found.has(key) && this.#readNext());
    return this.#found.get(key);
  }

  #readNext(): boolean {
    const text = this.#text;
    const before = this.#last ? past(SPACE, text, pastValue(text, this.#last.value)) : this.open;
    if (!'{[,'.includes(text.charAt(before))) return false;
    const start = past(SPACE, text, before + 1);
    if (text[start] === '}' || text[start] === ']') return false;
    const keyEnd = text[this.open] === '{' ? pastString(text, start) : undefined;
    this.#last = { start, value: keyEnd ? past(SPACE, text, text.indexOf(':', keyEnd) + 1) : start };
    this.#found.set(
      keyEnd ? (JSON.parse(text.slice(start, keyEnd)) as string) : this.#found.size,
      this.#last,
    );
    return true;
  }
}

function pastValue(text: string, start: number): number {
  if (text[start] === '"') return pastString(text, start);
  if (text[start] !== '{' && text[start] !== '[') return past(SCALAR, text, start);
  let at = start;
  let depth = 0;
  do {
    const found = text[at];
    if (found === '{' || found === '[') depth++;
    else if (found === '}' || found === ']') depth--;
    at = found === '"' ? pastString(text, at) : at + 1;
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
