import { nearest } from '../lib/input/nearest.ts';
import { harmless } from '../lib/timeline/text.ts';
import { RULES, type Rule } from './rules.ts';

export const SEVERITIES = ['error', 'warning', 'info'] as const;
export type Severity = (typeof SEVERITIES)[number];

export interface Finding {
  rule: Rule;
  severity: Severity;
  file: string;
  /** Zero for an object read from a cluster. */
  line: number;
  object: string;
  message: string;
  fix: string;
  /** The Helm template that made the object. */
  source?: string;
}

/** Something that findings can be about. */
export interface Subject extends Pick<Finding, 'file' | 'line' | 'object' | 'source'> {
  /** The rules that its `lastcall/ignore` names. */
  ignored: readonly string[];
}

/** Finding a line takes time, so it may be put off until there is a finding. */
export type Line = number | (() => number);

export interface NewFinding extends Pick<Finding, 'rule' | 'message' | 'fix'> {
  /** It rests on no estimate, and on no default that the input cannot show. It is then an error, not a warning. */
  certain?: boolean;
  /** It is worth knowing, but nothing need be done, or nothing can. Its severity is `info`. */
  note?: boolean;
  /** Where the setting is, if not at the top of the subject. */
  line?: Line;
}

/** What could not be known, and how to make it known. */
export interface Unchecked {
  what: string;
  fix?: string;
}

export const IGNORE = 'lastcall/ignore';
const NAMED_IN_SUMMARY = 2;

export function ignoredBy(...lists: (string | undefined)[]): string[] {
  return (
    lists
      .join(' ')
      .toLowerCase()
      .match(/[^\s,]+/g) ?? []
  );
}

type Place = Pick<Subject, 'file' | 'line' | 'object'>;
const compare = (a: string, b: string) => Number(a > b) - Number(a < b);
/** A cluster's objects have no lines, and arrive in whatever order its lists are answered. */
const byPlace = (a: Place, b: Place) =>
  compare(a.file, b.file) || a.line - b.line || compare(a.object, b.object);

const RULE_ORDER = Object.keys(RULES);
const byImportance = (a: Finding, b: Finding) =>
  SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity) ||
  RULE_ORDER.indexOf(a.rule) - RULE_ORDER.indexOf(b.rule) ||
  byPlace(a, b);

/** Collects what the rules find, and what they could not know. */
export class Findings {
  /** How many findings an annotation has silenced. */
  ignored = 0;
  readonly #findings: Finding[] = [];
  readonly #unchecked = new Map<string, { unchecked: Unchecked; subjects: Set<Subject> }>();

  add(subject: Subject, { rule, certain, note, line: place = subject.line, message, fix }: NewFinding): void {
    const { file, object, source, ignored } = subject;
    if (ignored.includes(rule)) {
      this.ignored++;
      return;
    }
    const severity = note ? 'info' : certain ? 'error' : 'warning';
    const line = typeof place === 'function' ? place() : place;
    this.#findings.push({ rule, severity, file, line, object, message, fix, ...(source && { source }) });
  }

  unknown(subject: Subject, unchecked: Unchecked): void {
    if (subject.ignored.includes('unknown')) return;
    const entry = this.#unchecked.get(unchecked.what) ?? { unchecked, subjects: new Set() };
    this.#unchecked.set(unchecked.what, entry);
    entry.subjects.add(subject);
  }

  /** A misspelt name would otherwise silence nothing, and say nothing. */
  checkIgnored(subject: Subject): void {
    for (const name of subject.ignored.filter((each) => !Object.hasOwn(RULES, each))) {
      const meant = nearest(name, Object.keys(RULES));
      this.add(subject, {
        rule: 'bad-annotation',
        message: `${IGNORE} names ${JSON.stringify(name)}, which is not a rule.`,
        fix: meant ? `Write ${meant}.` : `Choose from ${Object.keys(RULES).join(', ')}.`,
      });
    }
  }

  /** The most severe first, then one summary of what was not checked. With `objects`, only those about them. */
  all(objects?: string[]): Finding[] {
    const wanted = ({ object }: Pick<Subject, 'object'>) => objects?.includes(object) ?? true;
    return [...this.#findings.filter(wanted).sort(byImportance), ...this.#summary(wanted)];
  }

  #summary(wanted: (subject: Subject) => boolean): Finding[] {
    const entries = [...this.#unchecked.values()]
      .map(({ unchecked, subjects }) => ({ unchecked, subjects: [...subjects].filter(wanted).sort(byPlace) }))
      .filter(({ subjects }) => subjects.length > 0)
      .sort((a, b) => compare(a.unchecked.what, b.unchecked.what));
    const [first] = entries[0]?.subjects ?? [];
    if (!first) return [];
    const lines = entries.map(({ unchecked, subjects }) => {
      const named = subjects.slice(0, NAMED_IN_SUMMARY).map(({ object }) => harmless(object));
      const rest = subjects.length - named.length;
      return `- ${unchecked.what}: ${named.join(', ')}${rest > 0 ? ` and ${rest} more` : ''}`;
    });
    const fixes = new Set(entries.flatMap(({ unchecked }) => unchecked.fix ?? []));
    const { file, line, object } = first;
    const message = ['These could not be checked, so they may still be wrong:', ...lines].join('\n');
    const fix = [...fixes].join('\n') || 'Check them by hand.';
    return [{ rule: 'unknown', severity: 'info', file, line, object, message, fix }];
  }
}
