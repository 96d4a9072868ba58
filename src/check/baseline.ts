import { relative, sep } from 'node:path';
import * as z from 'zod/mini';
import { onlyDocument } from '../lib/input/read.ts';
import type { Source } from '../lib/input/source.ts';
import { validated } from '../lib/input/validate.ts';
import { SEVERITIES, type Finding } from './finding.ts';

const VERSION = 1;

/** The output of `-o json` is a baseline too. */
const schema = z.object({
  version: z.optional(
    z.literal(
      VERSION,
      'is not one that this lastcall reads: upgrade, or write it again with --update-baseline',
    ),
  ),
  findings: z.array(
    z.object({ rule: z.string(), severity: z.enum(SEVERITIES), file: z.string(), object: z.string() }),
  ),
});

/** A finding that is known and accepted. It has no line or figures, so that it still matches after an edit nearby. */
export type Accepted = z.infer<typeof schema>['findings'][number];

export function parseBaseline(source: Source): Accepted[] {
  return validated(schema, onlyDocument(source, { lenient: true })).findings;
}

export function baselineOf(findings: Finding[]): string {
  const accepted = findings
    .filter(({ severity }) => severity !== 'info')
    .map(({ rule, severity, file, object }) => ({ rule, severity, file: portable(file), object }));
  return `${JSON.stringify({ version: VERSION, findings: accepted }, undefined, 2)}\n`;
}

/** Each entry accepts one finding. An accepted warning does not hide an error, and nothing hides an `info`. */
export function newSince(baseline: Accepted[], findings: Finding[]): Finding[] {
  const keyOf = ({ rule, file, object }: Accepted, severity: string) =>
    JSON.stringify([rule, portable(file), object, severity]);
  const left = new Map<string, number>();
  const adjust = (key: string, by: number) => left.set(key, (left.get(key) ?? 0) + by);
  for (const entry of baseline) adjust(keyOf(entry, entry.severity), 1);
  return findings.filter((finding) => {
    const covering = SEVERITIES.slice(0, SEVERITIES.indexOf(finding.severity) + 1).toReversed();
    const key = covering.map((severity) => keyOf(finding, severity)).find((each) => left.get(each));
    if (key === undefined || finding.severity === 'info') return true;
    adjust(key, -1);
    return false;
  });
}

const portable = (file: string) => relative('.', file).split(sep).join('/');
