import { groupBy } from '../../lib/collections/group-by.ts';
import type { Paint } from '../../lib/timeline/terminal.ts';
import { counted, harmless } from '../../lib/timeline/text.ts';
import type { Finding } from '../finding.ts';

export interface Tally {
  objects: number;
  ignored: number;
  /** Findings that the baseline holds. */
  accepted: number;
  /** Files and documents. */
  unread: number;
}

const STYLES = { error: 'failed', warning: 'cut', info: 'faint' } as const;

/** The repeats of a rule stand under one heading, and what they have in common is said once. */
export function findingsAsText(findings: Finding[], paint: Paint): string {
  const groups = groupBy(findings, ({ severity, rule }) => `${severity} ${rule}`);
  const blocks = Array.from(groups, ([heading, group]) => linesOf(heading, group, paint));
  return blocks.map((lines) => `${lines.join('\n')}\n`).join('\n');
}

function linesOf(heading: string, group: [Finding, ...Finding[]], paint: Paint): string[] {
  const [first] = group;
  const label = paint(STYLES[first.severity], heading);
  const { message, fix } = first;
  if (first.rule === 'unknown') {
    const [opening, ...rest] = `${message}\n${fix}`.split('\n').map(harmless);
    return [`${label}: ${opening}`, ...rest.map((line) => `  ${line}`)];
  }
  if (group.length === 1) {
    const title = `${placeOf(first)}: ${label}: ${objectOf(first, paint)}`;
    return [title, `  ${harmless(message)}`, `  fix: ${harmless(fix)}`];
  }
  return [`${label}: ${group.length} findings`, ...repeatsOf(group, paint)];
}

function repeatsOf(group: Finding[], paint: Paint): string[] {
  const lines: string[] = [];
  for (const [fix, sameFix] of groupBy(group, (finding) => finding.fix)) {
    for (const [message, sameMessage] of groupBy(sameFix, (finding) => finding.message)) {
      for (const finding of sameMessage) lines.push(`  ${placeOf(finding)}: ${objectOf(finding, paint)}`);
      lines.push(`    ${harmless(message)}`);
    }
    lines.push(`    fix: ${harmless(fix)}`);
  }
  return lines;
}

function placeOf({ file, line }: Finding): string {
  return harmless(line > 0 ? `${file}:${line}` : file);
}

function objectOf({ object, source, file }: Finding, paint: Paint): string {
  const template = source === undefined || source === file ? '' : ` (from ${source})`;
  return paint('strong', harmless(object)) + harmless(template);
}

export function summaryAsText(findings: Finding[], { objects, ignored, accepted, unread }: Tally): string {
  const count = (severity: string) =>
    counted(findings.filter((it) => it.severity === severity).length, severity);
  const besides = [
    ignored > 0 && `${ignored} ignored by annotation`,
    accepted > 0 && `${accepted} in the baseline`,
    unread > 0 && `${counted(unread, 'input')} could not be read`,
  ].filter(Boolean);
  const total = `${count('error')} and ${count('warning')} in ${counted(objects, 'object')}`;
  return [total, ...besides].join('; ');
}
