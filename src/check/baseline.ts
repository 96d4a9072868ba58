import { existsSync } from 'node:fs';
import { relative, sep } from 'node:path';
import * as z from 'zod/mini';
import { messageOf, UsageError } from '../lib/errors/errors.ts';
import { replaceFile } from '../lib/files/replace.ts';
import { onlyDocument } from '../lib/input/read.ts';
import { readSource, type Source } from '../lib/input/source.ts';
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

/** The findings that the file does not accept. `update` first writes them all to it, if the input was `complete`. */
export async function applyBaseline(
  file: string,
  found: Finding[],
  { update, complete }: { update?: boolean; complete: boolean },
): Promise<Finding[]> {
  const exists = existsSync(file);
  if (!exists && !update)
    throw new UsageError(`there is no baseline ${file}: write it with --update-baseline`);
  // Read even before an update, so that a slip of the hand does not overwrite a manifest.
  const accepted = exists ? parseBaseline(await readSource(file)) : [];
  if (!update) return newSince(accepted, found);
  if (!complete)
    throw new UsageError(`${file} was left as it is, because some of the input could not be read`);
  try {
    replaceFile(file, baselineOf(found));
  } catch (error) {
    throw new UsageError(`the baseline was not written: ${messageOf(error)}`);
  }
  return newSince(found, found);
}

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
