import { DataError, TemplateError } from './errors.ts';
import { GoTime } from './time.ts';
import {
  asList,
  asMap,
  asNumber,
  asText,
  isTrue,
  mismatch,
  show,
  sortedEntries,
  toJson,
  type Value,
} from './values.ts';

/** Takes as many arguments as it declares, or more if its name is in `VARIADIC`. */
export type TemplateFunction = (...args: Value[]) => Value;

export const VARIADIC: ReadonlySet<string> = new Set(
  'and or eq index print println printf urlquery quote squote cat default coalesce list dict add mul'.split(
    ' ',
  ),
);

/** What `now` and `env` read. */
export interface TemplateInputs {
  now: () => number;
  env: Readonly<Record<string, string | undefined>>;
}

const onText =
  (change: (text: string) => Value): TemplateFunction =>
  (text) =>
    change(asText(text));

const onTexts =
  (change: (argument: string, text: string) => Value): TemplateFunction =>
  (argument, text) =>
    change(asText(argument), asText(text));

function compare(a: Value, b: Value): number {
  if (typeof a === 'number') return a - asNumber(b);
  return asText(a) < asText(b) ? -1 : Number(asText(a) > asText(b));
}

function equal(a: Value, b: Value): boolean {
  if (a === null || b === null) return (a ?? '') === (b ?? '');
  if (typeof a === 'object') mismatch('a string, number or boolean', a);
  return typeof a === typeof b ? a === b : mismatch(`a ${typeof a}`, b);
}

function item(collection: Value, key: Value): Value {
  if (collection instanceof Map) return collection.get(asText(key)) ?? '';
  const found = asList(collection)[asNumber(key)];
  if (found === undefined) throw new DataError(`index ${show(key)} is out of range`);
  return found;
}

/** Go's `fmt.Sprint` puts a space between two values where neither is a string. */
function print(...values: Value[]): string {
  const spaced = (at: number) =>
    at > 0 && typeof values[at] !== 'string' && typeof values[at - 1] !== 'string';
  return values.map((value, at) => (spaced(at) ? ' ' : '') + show(value)).join('');
}

function printf(format: Value, ...values: Value[]): string {
  const text = asText(format).replaceAll(
    /%([-0]?)(\d{0,3})(.?)/gs,
    (spec, flag: string, width: string, verb: string) => {
      if (verb === '%') return '%';
      if (!/[svqdt]/.test(verb))
        throw new TemplateError(`${spec} is not supported: use %s, %v, %q, %d or %t`);
      const value = values.shift();
      if (value === undefined) throw new TemplateError(`${spec} has no value`);
      const shown = verb === 'q' ? toJson(asText(value)) : show(verb === 'd' ? asNumber(value) : value);
      return flag === '-' ? shown.padEnd(Number(width)) : shown.padStart(Number(width), flag || ' ');
    },
  );
  if (values.length > 0) throw new TemplateError('there are more values than the format uses');
  return text;
}

export function queryEscape(text: string): string {
  return new URLSearchParams({ '': text }).toString().slice(1).replaceAll('*', '%2A').replaceAll('%7E', '~');
}

/** Those of Go's own functions that make sense here. `and` and `or` stop early in evaluate.ts. */
const GO: Record<string, TemplateFunction> = {
  and: (first, ...rest) => rest.reduce((a, b) => (isTrue(a) ? b : a), first),
  or: (first, ...rest) => rest.reduce((a, b) => (isTrue(a) ? a : b), first),
  not: (value) => !isTrue(value),
  eq: (value, first, ...rest) => [first, ...rest].some((other) => equal(value, other)),
  ne: (a, b) => !equal(a, b),
  lt: (a, b) => compare(a, b) < 0,
  le: (a, b) => compare(a, b) <= 0,
  gt: (a, b) => compare(a, b) > 0,
  ge: (a, b) => compare(a, b) >= 0,
  len(value) {
    if (value instanceof Map) return value.size;
    return Array.isArray(value) ? value.length : Buffer.byteLength(asText(value));
  },
  index: (collection, ...keys) => keys.reduce(item, collection),
  print,
  println: (...values) => `${values.map(show).join(' ')}\n`,
  printf,
  urlquery: (...values) => queryEscape(print(...values)),
};

function indent(width: Value, text: Value): string {
  const margin = ' '.repeat(Math.min(asNumber(width), 256));
  return margin + asText(text).replaceAll('\n', `\n${margin}`);
}

function trimAll(cutset: string, text: string): string {
  const characters = Array.from(text);
  const kept = (character: string) => !cutset.includes(character);
  return characters
    .slice(Math.max(characters.findIndex(kept), 0), characters.findLastIndex(kept) + 1)
    .join('');
}

const present = (values: Value[]) => values.filter((value) => value !== null).map(show);
const pattern = (source: Value, flags = '') => new RegExp(asText(source), flags);

const SPRIG_TEXT: Record<string, TemplateFunction> = {
  upper: onText((text) => text.toUpperCase()),
  lower: onText((text) => text.toLowerCase()),
  title: onText((text) => text.replaceAll(/(?<![\p{L}\p{N}_])\p{Ll}/gu, (letter) => letter.toUpperCase())),
  trim: onText((text) => text.trim()),
  nospace: onText((text) => text.replaceAll(/\s/g, '')),
  b64enc: onText((text) => Buffer.from(text).toString('base64')),
  trimAll: onTexts(trimAll),
  trimPrefix: onTexts((prefix, text) => (text.startsWith(prefix) ? text.slice(prefix.length) : text)),
  trimSuffix: onTexts((end, text) => (text.endsWith(end) ? text.slice(0, text.length - end.length) : text)),
  contains: onTexts((part, text) => text.includes(part)),
  hasPrefix: onTexts((prefix, text) => text.startsWith(prefix)),
  hasSuffix: onTexts((suffix, text) => text.endsWith(suffix)),
  splitList: onTexts((separator, text) => text.split(separator)),
  split: onTexts((separator, text) => new Map(text.split(separator).map((part, at) => [`_${at}`, part]))),
  replace: (old, fresh, text) => asText(text).replaceAll(asText(old), () => asText(fresh)),
  trunc: (n, text) =>
    asNumber(n) < 0 ? asText(text).slice(asNumber(n)) : asText(text).slice(0, asNumber(n)),
  substr: (start, end, text) =>
    asText(text).slice(Math.max(asNumber(start), 0), asNumber(end) < 0 ? undefined : asNumber(end)),
  abbrev: (n, text) =>
    asNumber(n) < 4 || asText(text).length <= asNumber(n)
      ? text
      : `${asText(text).slice(0, asNumber(n) - 3)}...`,
  indent,
  nindent: (width, text) => `\n${indent(width, text)}`,
  quote: (...values) =>
    present(values)
      .map((text) => toJson(text))
      .join(' '),
  squote: (...values) =>
    present(values)
      .map((text) => `'${text}'`)
      .join(' '),
  cat: (...values) => present(values).join(' '),
  regexMatch: (source, text) => pattern(source).test(asText(text)),
  regexFind: (source, text) => pattern(source).exec(asText(text))?.[0] ?? '',
  regexReplaceAll: (source, text, fresh) =>
    asText(text).replaceAll(pattern(source, 'g'), asText(fresh).replaceAll(/\$\{(\d)\}/g, '$$0$1')),
};

/** Sprig's arithmetic takes text too, and counts what is no number as zero. */
const whole = (value: Value) => Math.trunc(Number(show(value))) || 0;

const SPRIG_DATA: Record<string, TemplateFunction> = {
  default: (fallback, ...given) => given.slice(0, 1).find(isTrue) ?? fallback,
  empty: (value) => !isTrue(value),
  coalesce: (...values) => values.find(isTrue) ?? null,
  ternary: (yes, no, test) => ((typeof test === 'boolean' ? test : mismatch('a boolean', test)) ? yes : no),
  toString: (value: Value) => show(value),
  toJson: (value) => toJson(value),
  toRawJson: (value) => toJson(value),
  toPrettyJson: (value) => toJson(value, 2),
  list: (...values) => values,
  join: (separator, list) => present([list].flat()).join(asText(separator)),
  first: (list) => asList(list).at(0) ?? null,
  last: (list) => asList(list).at(-1) ?? null,
  has: (value, list) => asList(list).includes(value),
  sortAlpha: (list) => asList(list).map(show).toSorted(),
  dict: (...flat) =>
    new Map(flat.flatMap((key, at) => (at % 2 ? [] : [[show(key), flat[at + 1] ?? ''] as const]))),
  get: (map, key) => item(asMap(map), key),
  hasKey: (map, key) => asMap(map).has(asText(key)),
  keys: (map) => sortedEntries(asMap(map)).map(([key]) => key),
  add: (...values) => values.map(whole).reduce((a, b) => a + b, 0),
  add1: (value) => whole(value) + 1,
  sub: (a, b) => whole(a) - whole(b),
  mul: (first, ...rest) => rest.map(whole).reduce((a, b) => a * b, whole(first)),
  div(a, b) {
    if (whole(b) === 0) throw new DataError('division by zero');
    return Math.trunc(whole(a) / whole(b));
  },
};

const asTime = (value: Value) => (value instanceof GoTime ? value : new GoTime(asNumber(value) * 1000));
const unixSeconds = (time: GoTime) => Math.floor(time.epochMs / 1000);

export function functionsIn({ now, env }: TemplateInputs): ReadonlyMap<string, TemplateFunction> {
  const outside: Record<string, TemplateFunction> = {
    now: () => new GoTime(now()),
    date: (layout, time) => asTime(time).format(asText(layout)),
    dateInZone: (layout, time, zone) => asTime(time).format(asText(layout), asText(zone)),
    unixEpoch: (time) => String(unixSeconds(asTime(time))),
    env: onText((name) => (Object.hasOwn(env, name) ? (env[name] ?? '') : '')),
  };
  return new Map(Object.entries({ ...GO, ...SPRIG_TEXT, ...SPRIG_DATA, ...outside }));
}

export function methodsOf(time: GoTime): ReadonlyMap<string, TemplateFunction> {
  const methods: Record<string, TemplateFunction> = {
    Format: (layout) => time.format(asText(layout)),
    String: () => time.toString(),
    Unix: () => unixSeconds(time),
    UnixMilli: () => time.epochMs,
    IsZero: () => time.epochMs === GoTime.ZERO.epochMs,
    UTC: () => time,
    Local: () => time,
  };
  return new Map(Object.entries(methods));
}
