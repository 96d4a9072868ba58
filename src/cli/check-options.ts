import { Option, type Command } from 'commander';
import { existsSync } from 'node:fs';
import { parsePlatform, type Platform } from '../budget/platform.ts';
import { STDIN } from '../check/files.ts';
import { SEVERITIES, type Severity } from '../check/finding.ts';
import type { Settings } from '../check/settings.ts';
import { UsageError } from '../lib/errors/errors.ts';
import { parseSelector } from '../lib/kubernetes/selector.ts';
import { addKubernetesOptions, type KubernetesFlags } from './kubernetes.ts';
import { durationOption, outputOption, parsedBy } from './options.ts';
import { reportOption } from './report.ts';

export interface CheckFlags extends KubernetesFlags {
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
  output: 'text' | 'json' | 'sarif' | 'patch';
}

export function addCheckOptions(command: Command): Command {
  const failOn = new Option('--fail-on <severity>', 'exit 1 on findings of this severity or worse');
  command
    .argument(
      '[paths...]',
      'Kubernetes manifests, Nomad jobs, group files, Compose files, systemd units, folders of them, or - for standard input',
    )
    .option('--cluster', 'check what runs in the cluster')
    .option('-n, --namespace <name>', 'with --cluster: only this namespace (default: all)')
    .option(
      '--platform <name>',
      'the cloud, for its load balancers and spot notice: aws, gcp, azure or none',
      parsedBy(parsePlatform),
    )
    .addOption(
      durationOption('--node-deadline <duration>', 'how long a machine keeps running after its notice'),
    )
    .option(
      '--spot [selector]',
      'assume that workloads run on spot machines: all of them, or those whose pod labels or node selector match',
    )
    .addOption(
      durationOption('--hook-timeout <duration>', "the heartbeat timeout of the machines' lifecycle hook"),
    )
    .option('--no-heartbeat', 'assume that no heartbeats extend the lifecycle hook')
    .addOption(
      durationOption('--max-kill-timeout <duration>', "the Nomad clients' max_kill_timeout, if not 30s"),
    )
    .addOption(failOn.choices([...SEVERITIES, 'never']).default('error'))
    .option('--baseline <file>', 'leave out the findings that this file accepts')
    .option('--update-baseline', "accept all of today's findings, by writing them to the baseline")
    .option(
      '--explain <workload>',
      'show only this workload, and draw its stop: NAME, NAMESPACE/NAME or KIND/NAME',
    )
    .addOption(reportOption())
    .addOption(outputOption('sarif', 'patch'));
  return addKubernetesOptions(command);
}

/** What to read, and the limits to hold it against. */
export function requestOf(written: string[], flags: CheckFlags): { paths: string[]; settings: Settings } {
  // In `--spot web.yaml`, the file is not the option's selector.
  const swallowed = typeof flags.spot === 'string' && isPath(flags.spot) ? flags.spot : undefined;
  const paths = swallowed === undefined ? written : [swallowed, ...written];
  refuseContradictions(paths, flags);
  return { paths, settings: settingsOf({ ...flags, spot: swallowed === undefined ? flags.spot : true }) };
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
