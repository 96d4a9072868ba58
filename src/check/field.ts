import { formatPath, isRecord, problemAt, type Document } from '../lib/input/document.ts';
import type { InputError } from '../lib/input/problem.ts';
import type { Line } from './finding.ts';

export interface Located extends Document {
  /** The Helm template that it was rendered from. */
  origin?: string;
}

const PLACEHOLDER = /\{\{|\$[({\w]/;

/**
 * A place in a document that nobody has validated. What is absent or of another shape reads as empty, since
 * manifests are not ours to validate. Only a number that a verdict would rest on must be one.
 */
export class Field {
  readonly value: unknown;
  readonly document: Located;
  readonly parent: Field | undefined;
  readonly #key: PropertyKey;

  constructor(document: Located, value: unknown = document.value, parent?: Field, key: PropertyKey = '') {
    this.document = document;
    this.value = value;
    this.parent = parent;
    this.#key = key;
  }

  get present(): boolean {
    return this.value !== null && this.value !== undefined;
  }

  at(...keys: string[]): Field {
    return keys.reduce(childOf, this);
  }

  items(): Field[] {
    if (!Array.isArray(this.value)) return [];
    return this.value.map((item: unknown, index) => new Field(this.document, item ?? null, this, index));
  }

  itemsWhere(isWanted: (value: unknown) => boolean): Field[] {
    if (!Array.isArray(this.value)) return [];
    const found: Field[] = [];
    for (const [index, item] of this.value.entries()) {
      if (isWanted(item)) found.push(new Field(this.document, item, this, index));
    }
    return found;
  }

  keys(): string[] {
    return isRecord(this.value) ? Object.keys(this.value) : [];
  }

  text(): string | undefined {
    const { value } = this;
    if (typeof value === 'string') return value;
    return typeof value === 'number' || typeof value === 'boolean' ? String(value) : undefined;
  }

  texts(): string[] {
    return this.items().map((item) => item.text() ?? '');
  }

  /** A mapping of texts, such as labels. */
  textMap(): Record<string, string> {
    const { value } = this;
    if (isRecord(value) && Object.values(value).every((each) => typeof each === 'string'))
      return value as Record<string, string>;
    return Object.fromEntries(this.keys().map((key) => [key, this.at(key).text() ?? '']));
  }

  /** A whole number, quoted or not. */
  integer(): number | undefined {
    if (!this.present) return undefined;
    const text = this.text()?.trim() ?? '';
    if (/^-?\d{1,15}$/.test(text)) return Number(text);
    throw this.wrong('a whole number');
  }

  wrong(wanted: string): InputError {
    const text = this.text();
    const found = text === undefined ? '' : `, not ${JSON.stringify(text.slice(0, 60))}`;
    const fix = PLACEHOLDER.test(text ?? '') ? ': this is a template, so render it first' : '';
    const path = this.path();
    return problemAt(this.document, path, `${formatPath(path)} must be ${wanted}${found}${fix}`);
  }

  line(): number {
    return this.document.lineOf(this.path());
  }

  /** The line, or a way to find it later that does not keep the document's values. */
  lazyLine(): Line {
    const { lineOf, lazyLines } = this.document;
    return lazyLines ? lineOf.bind(undefined, this.path()) : this.line();
  }

  path(): PropertyKey[] {
    if (!this.parent) return [];
    const path = this.parent.path();
    path.push(this.#key);
    return path;
  }
}

/** Stands where a file's name would. */
export const CLUSTER = 'cluster';

/** An object from the API server, which has no file and no lines. */
export function liveField(value: object): Field {
  return new Field({ file: CLUSTER, value, lineOf: () => 0 });
}

/** Whatever is under an absent field is absent too, and has the same line. */
function childOf(parent: Field, key: string): Field {
  const { document, value } = parent;
  if (value === null) return parent;
  return new Field(
    document,
    isRecord(value) && Object.hasOwn(value, key) ? (value[key] ?? null) : null,
    parent,
    key,
  );
}
