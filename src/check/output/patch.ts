import { dump } from 'js-yaml';
import { groupBy } from '../../lib/collections/group-by.ts';
import { harmless } from '../../lib/timeline/text.ts';
import type { Finding } from '../finding.ts';
import type { CheckedWorkload } from '../inventory.ts';
import type { Rule } from '../rules.ts';

/** The rules whose fix can be calculated. */
const MECHANICAL: Rule[] = [
  'misplaced-setting',
  'broken-prestop',
  'delay-too-short',
  'grace-too-short',
  'sidecar-stops-first',
  'grace-outlasts-node',
];

export interface Patches {
  /** One YAML document for each workload. */
  text: string;
  /** A line for each workload that has to be fixed by hand. */
  leftOut: string[];
}

/** The patches of the workloads that these findings are about. */
export function findingsAsPatches(findings: Finding[], workloads: CheckedWorkload[]): Patches {
  const keyOf = ({ file, object }: Pick<Finding, 'file' | 'object'>) => `${file}\n${object}`;
  const faulty = new Set(findings.filter(({ rule }) => MECHANICAL.includes(rule)).map(keyOf));
  const byKey = groupBy(workloads, keyOf);
  const documents: string[] = [];
  const leftOut: string[] = [];
  // A cluster's objects arrive in any order.
  for (const workload of [...faulty].sort().flatMap((key) => byKey.get(key) ?? [])) {
    const patch = workload.patch?.();
    if (patch === undefined) continue;
    const name = harmless(`${workload.object} in ${workload.file}`);
    if ('byHand' in patch) leftOut.push(`no patch for ${name}: ${harmless(patch.byHand)}`);
    else documents.push(`# ${name}\n${dump(patch.document, { lineWidth: -1, noRefs: true })}`);
  }
  return { text: documents.join('---\n').trimEnd(), leftOut };
}
