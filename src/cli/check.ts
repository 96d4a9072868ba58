import type { Command } from 'commander';
import { setMaxListeners } from 'node:events';
import manifest from '../../package.json' with { type: 'json' };
import { check } from '../check/check.ts';
import { workloadsNamed } from '../check/explain.ts';
import { readPaths, STDIN } from '../check/files.ts';
import { Findings, SEVERITIES, type Finding } from '../check/finding.ts';
import { Inventory, type CheckedWorkload } from '../check/inventory.ts';
import { attachGroupFiles } from '../check/kubernetes/group-files.ts';
import { findingsAsSarif } from '../check/output/sarif.ts';
import { findingsAsText, summaryAsText } from '../check/output/text.ts';
import { UsageError } from '../lib/errors/errors.ts';
import { timelineJson } from '../lib/timeline/json.ts';
import { painter } from '../lib/timeline/terminal.ts';
import { harmless } from '../lib/timeline/text.ts';
import type { Timeline } from '../lib/timeline/timeline.ts';
import { addCheckOptions, requestOf, type CheckFlags } from './check-options.ts';
import { connect } from './kubernetes.ts';
import { print, printJson, tell } from './process.ts';
import { screenOf, showTimeline, writeReport } from './report.ts';

export function define(command: Command): void {
  addCheckOptions(command).action(async (paths: string[], flags: CheckFlags) => {
    process.exitCode = await run(paths, flags);
  });
}

async function run(written: string[], flags: CheckFlags): Promise<number> {
  const { paths, settings } = requestOf(written, flags);

  const inventory = new Inventory();
  const findings = new Findings();
  await readPaths(paths, () => process.stdin, inventory);
  if (flags.cluster) await fromCluster(flags, inventory, findings);
  await attachGroupFiles(inventory);
  const { problems, objects } = inventory;
  for (const { message } of problems) tell(`error: ${harmless(message)}`);
  if (objects === 0 && problems.length === 0) throw new UsageError(nothingIn(paths, flags));

  const workloads = check(inventory, settings, findings);
  const explained = flags.explain === undefined ? undefined : workloadsNamed(flags.explain, workloads);
  const found = findings.all(explained?.flatMap(({ object, related = [] }) => [object, ...related]));
  const fresh = await sinceBaseline(found, flags, problems.length === 0);
  const timelines = explained?.map(({ draw }) => draw());
  if (timelines) await writeReport(flags.report, { title: `How ${flags.explain} stops`, timelines });
  if (flags.output === 'sarif') printJson(findingsAsSarif(fresh, problems, manifest.version));
  else if (flags.output === 'patch') await printPatches(fresh, workloads, problems.length === 0);
  else if (flags.output === 'json') printJson({ findings: fresh, timelines: timelines?.map(timelineJson) });
  else {
    const tally = {
      objects,
      ignored: findings.ignored,
      accepted: found.length - fresh.length,
      unread: problems.length,
    };
    printText(fresh, timelines ?? [], summaryAsText(fresh, tally));
  }
  if (problems.length > 0) return 2;
  const failing = flags.failOn === 'never' ? [] : SEVERITIES.slice(0, SEVERITIES.indexOf(flags.failOn) + 1);
  return fresh.some(({ severity }) => failing.includes(severity)) ? 1 : 0;
}

function nothingIn(paths: string[], { cluster, namespace }: CheckFlags): string {
  const places = paths.map((path) => (path === STDIN ? 'standard input' : path));
  if (cluster) places.push(namespace ? `the namespace ${namespace}` : 'the cluster');
  const hint =
    paths.length > 0
      ? 'no Kubernetes object, Nomad job, Compose service, systemd unit or group file'
      : `check the ${namespace ? 'name' : 'context'}`;
  return `there is nothing to check in ${places.join(', ')}: ${hint}`;
}

async function fromCluster(flags: CheckFlags, inventory: Inventory, findings: Findings): Promise<void> {
  const { readCluster } = await import('../check/cluster.ts');
  const { client } = await connect({ ...flags, dryRun: true });
  const lists = new AbortController();
  // Every kind is listed at once, and each request listens.
  setMaxListeners(0, lists.signal);
  try {
    await readCluster(client, flags.namespace, { inventory, findings, signal: lists.signal });
  } finally {
    lists.abort();
  }
}

async function sinceBaseline(found: Finding[], flags: CheckFlags, complete: boolean): Promise<Finding[]> {
  if (flags.baseline === undefined) return found;
  const { applyBaseline } = await import('../check/baseline.ts');
  return applyBaseline(flags.baseline, found, { update: flags.updateBaseline, complete });
}

async function printPatches(
  findings: Finding[],
  workloads: CheckedWorkload[],
  complete: boolean,
): Promise<void> {
  const { findingsAsPatches } = await import('../check/output/patch.ts');
  const { text, leftOut } = findingsAsPatches(findings, workloads);
  for (const line of leftOut) tell(line);
  if (text !== '') print(text);
  else if (complete && leftOut.length === 0)
    tell('nothing to patch: no delay or grace period needs to change');
}

function printText(findings: Finding[], timelines: Timeline[], summary: string): void {
  for (const timeline of timelines) {
    showTimeline(timeline);
    print('');
  }
  if (findings.length > 0) print(findingsAsText(findings, painter(screenOf(process.stdout).color)));
  print(summary);
}
