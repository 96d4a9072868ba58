import {
  constructFromEvents,
  CORE_SCHEMA,
  defineMappingTag,
  defineScalarTag,
  defineSequenceTag,
  mapTag,
  mergeTag,
  seqTag,
  strTag,
  YAMLException,
} from 'js-yaml';
import type { Document, Path, Range, ReadOptions } from './document.ts';
import { Outline, refuseAliasBombs } from './events.ts';
import { parseLoosely } from './indentation.ts';
import { InputError } from './problem.ts';
import { Source } from './source.ts';

const STRICT = CORE_SCHEMA.withTags(mergeTag);
const anyTag = { matchByTagPrefix: true, identify: () => false };
const LENIENT = STRICT.withTags(
  defineScalarTag('', { ...anyTag, resolve: strTag.resolve }),
  defineSequenceTag('', { ...anyTag, create: seqTag.create, addItem: seqTag.addItem }),
  defineMappingTag('', { ...mapTag, ...anyTag, finalize: undefined }),
);

const TEMPLATE = /^[^#"'\n]*(?:\{[{%]|%\{|<%)/m;

const FIXES: [RegExp, string][] = [
  [/^tab /, 'indent with spaces'],
  [/^deficient/, 'close the bracket or quote that is open above'],
  [/indentation/, 'line it up with its neighbours, and quote any value that has ": " in it'],
  [/^end of the stream/, 'look here or just above for a colon with no plain space after it, or stray text'],
  [/^duplicated/, 'remove one of the two'],
  [/^unidentified alias/, 'define its &anchor earlier in the same document, or quote the value'],
  [/^nesting/, 'flatten it'],
  [/^the alias/, 'write the values out'],
];

/** Parses one stretch of a source. Empty documents are left out. */
export function parseYaml(source: Source, { start, end }: Range, { lenient }: ReadOptions): Document[] {
  const written = source.text.slice(start, end);
  try {
    const { text, events } = parseLoosely(written);
    refuseAliasBombs(text, events);
    const values = constructFromEvents(events, {
      source: text,
      schema: lenient ? LENIENT : STRICT,
      json: lenient,
      maxTotalMergeKeys: -1,
    });
    const mended = text === written ? undefined : new Source(source.file, text);
    const lineAt = (offset: number) =>
      mended ? source.lineAt(start) + mended.lineAt(offset) - 1 : source.lineAt(start + offset);
    const outline = new Outline(text, events);
    return values.flatMap((value, index) => {
      const lineOf = (path: Path) => lineAt(outline.offsetOf(index, path));
      return value === null || value === undefined ? [] : [{ file: source.file, value, lineOf }];
    });
  } catch (error) {
    throw error instanceof YAMLException ? explained(source, start, written, error) : error;
  }
}

function explained(source: Source, start: number, text: string, { mark, reason }: YAMLException): InputError {
  const lastLine = source.lineAt(start + text.trimEnd().length);
  const line = Math.min(source.lineAt(start) + (mark?.line ?? 0), lastLine);
  const template = TEMPLATE.exec(text);
  // A value written {{ x }} is a mapping whose key is a mapping, and that error comes with no position.
  if (template && (source.lineAt(start + template.index) <= line || reason.includes('complex keys'))) {
    const fix = 'render it first (helm template, for a chart)';
    return source.problemAt(start + template.index, `this is a template, not YAML: ${fix}`);
  }
  const fix = FIXES.find(([pattern]) => pattern.test(reason))?.[1] ?? 'correct the syntax here or just above';
  return new InputError(source.file, line, `${reason}: ${fix}`);
}
