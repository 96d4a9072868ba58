import { Option, type Command } from 'commander';
import { existsSync, writeFileSync } from 'node:fs';
import manifest from '../../package.json' with { type: 'json' };
import { parsePlatform, type Platform } from '../budget/platform.ts';
import { check } from '../check/check.ts';
import { workloadsNamed } from '../check/explain.ts';
import { readPaths, STDIN } from '../check/files.ts';
import { Findings, SEVERITIES, type Finding, type Severity } from '../check/finding.ts';
import { Inventory } from '../check/inventory.ts';
import { findingsAsSarif } from '../check/output/sarif.ts';
import { findingsAsText, summaryAsText } from '../check/output/text.ts';
import type { Settings } from '../check/settings.ts';
import { messageOf, UsageError } from '../errors/errors.ts';
import { readSource } from '../input/source.ts';
import { parseSelector } from '../kubernetes/selector.ts';
import { timelineJson } from '../timeline/json.ts';
import { painter } from '../timeline/terminal.ts';
import { harmless } from '../timeline/text.ts';
import type { Timeline } from '../timeline/timeline.ts';
import { addKubernetesOptions, connect, type KubernetesFlags } from './kubernetes.ts';
import { durationOption, outputOption, parsedBy } from './options.ts';
import { print, printJson, tell } from './process.ts';
import { reportOption, screenOf, showTimeline, writeReport } from './report.ts';

interface CheckFlags extends KubernetesFlags {
  cluster?: boolean;
  namespace?: string;
  platform?: Platform;
  nodeDeadline?: number;
  spot?: string | true;
  hookTimeout?: number;
  heartbeat: boolean;
  maxKillTimeout?: number;
  failOn: Severity | 'never';
  baseline?: string;
  updateBaseline?: boolean;
  explain?: string;
  report?: string;
  output: 'text' | 'json' | 'sarif';
}

export function define(command: Command): void {
  const failOn = new Option('--fail-on <severity>', 'exit 1 on findings this grave or worse');
  command
    .argument(
      '[paths...]',
      'Kubernetes manifests, Nomad jobs, group files, folders of them, or - for standard input',
    )
    .option('--cluster', 'check what runs in the cluster')
    .option('-n, --namespace <name>', 'with --cluster: only this namespace (default: all)')
    .option(
      '--platform <name>',
      'aws, gcp, azure or none: whose load balancers and spot notice',
      parsedBy(parsePlatform),
    )
    .addOption(durationOption('--node-deadline <duration>', 'how long a machine lasts once it has to go'))
    .option(
      '--spot [selector]',
      'all workloads run on spot machines, or those whose pod labels or node selector match',
    )
    .addOption(
      durationOption('--hook-timeout <duration>', "the heartbeat timeout of the machines' lifecycle hook"),
    )
    .option('--no-heartbeat', 'nothing extends that hook')
    .addOption(
      durationOption('--max-kill-timeout <duration>', "the Nomad clients' max_kill_timeout, if not 30s"),
    )
    .addOption(failOn.choices([...SEVERITIES, 'never']).default('error'))
    .option('--baseline <file>', 'leave out the findings that this file accepts')
    .option('--update-baseline', "accept all of today's findings, by writing them to the baseline")
    .option('--explain <workload>', 'draw the nested waits of NAME, NAMESPACE/NAME or KIND/NAME')
    .addOption(reportOption())
    .addOption(outputOption('sarif'));
  addKubernetesOptions(command).action(async (paths: string[], flags: CheckFlags) => {
    process.exitCode = await run(paths, flags);
  });
}

async function run(written: string[], flags: CheckFlags): Promise<number> {
  // In `--spot web.yaml`, the file is not the option's selector.
  const swallowed = typeof flags.spot === 'string' && isPath(flags.spot) ? flags.spot : undefined;
  const paths = swallowed === undefined ? written : [swallowed, ...written];
  const settings = settingsOf({ ...flags, spot: swallowed === undefined ? flags.spot : true });
  refuseContradictions(paths, flags);

  const inventory = new Inventory();
  const findings = new Findings();
  await readPaths(paths, () => process.stdin, inventory);
  if (flags.cluster) await fromCluster(flags, inventory, findings);
  const { problems, objects } = inventory;
  for (const { message } of problems) tell(`error: ${harmless(message)}`);
  if (objects === 0 && problems.length === 0) {
    const where = flags.cluster
      ? 'the cluster'
      : paths.map((path) => (path === STDIN ? 'standard input' : path)).join(', ');
    throw new UsageError(
      `there is nothing to check in ${where}: no Kubernetes object, Nomad job or group file`,
    );
  }

  const drawings = check(inventory, settings, findings);
  const explained = flags.explain === undefined ? undefined : workloadsNamed(flags.explain, drawings);
  const found = findings.all(explained?.flatMap(({ object, related = [] }) => [object, ...related]));
  const fresh = await sinceBaseline(found, flags, problems.length === 0);
  const timelines = explained?.map(({ draw }) => draw());
  if (timelines) await writeReport(flags.report, { title: `How ${flags.explain} stops`, timelines });
  if (flags.output === 'sarif') printJson(findingsAsSarif(fresh, problems, manifest.version));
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

const isPath = (text: string) =>
  text === STDIN || existsSync(text) || /^[^=]*\.(?:ya?ml|json|hcl|nomad)$/i.test(text);

function settingsOf({
  platform,
  nodeDeadline,
  spot,
  hookTimeout,
  heartbeat,
  maxKillTimeout,
}: CheckFlags): Settings {
  return {
    platform,
    nodeDeadlineMs: nodeDeadline,
    spot: spot === undefined ? undefined : parseSelector(spot === true ? '' : spot),
    hookTimeoutMs: hookTimeout,
    heartbeat,
    maxKillTimeoutMs: maxKillTimeout,
  };
}

function refuseContradictions(paths: string[], flags: CheckFlags): void {
  const { cluster, namespace, kubeconfig, context, report, explain, baseline, updateBaseline } = flags;
  const faults: [unknown, string][] = [
    [paths.length === 0 && !cluster, 'name files or folders to check, - for standard input, or --cluster'],
    [
      (namespace ?? kubeconfig ?? context) && !cluster,
      '--namespace, --kubeconfig and --context need --cluster',
    ],
    [report && !explain, '--report draws one workload: name it with --explain'],
    [updateBaseline && !baseline, '--update-baseline needs --baseline FILE'],
    [
      updateBaseline && explain,
      "--update-baseline would keep only that workload's findings: leave out --explain",
    ],
  ];
  for (const [found, message] of faults) if (found) throw new UsageError(message);
}

async function fromCluster(flags: CheckFlags, inventory: Inventory, findings: Findings): Promise<void> {
  const { readCluster } = await import('../check/cluster.ts');
  const { client } = await connect({ ...flags, dryRun: true });
  const lists = new AbortController();
  try {
    await readCluster(client, flags.namespace, { inventory, findings, signal: lists.signal });
  } finally {
    lists.abort();
  }
}

async function sinceBaseline(
  found: Finding[],
  { baseline, updateBaseline }: CheckFlags,
  complete: boolean,
): Promise<Finding[]> {
  if (baseline === undefined) return found;
  const { baselineOf, newSince, parseBaseline } = await import('../check/baseline.ts');
  const exists = existsSync(baseline);
  if (!exists && !updateBaseline)
    throw new UsageError(`there is no baseline ${baseline}: write it with --update-baseline`);
  // Read even before an update, so that a slip of the hand does not overwrite a manifest.
  const accepted = exists ? parseBaseline(await readSource(baseline)) : [];
  if (!updateBaseline) return newSince(accepted, found);
  if (!complete)
    throw new UsageError(`${baseline} was left as it is, because some of the input could not be read`);
  try {
    writeFileSync(baseline, baselineOf(found));
  } catch (error) {
    throw new UsageError(`the baseline was not written: ${messageOf(error)}`);
  }
  return newSince(found, found);
}

function printText(findings: Finding[], timelines: Timeline[], summary: string): void {
  for (const timeline of timelines) {
    showTimeline(timeline);
    print('');
  }
  if (findings.length > 0) print(findingsAsText(findings, painter(screenOf(process.stdout).color)));
  print(summary);
}
