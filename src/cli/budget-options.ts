import { Option, type Command } from 'commander';
import { LOAD_BALANCER_KINDS, REMOVALS, type LoadBalancerKind, type Removal } from '../budget/figures.ts';
import { parsePlatform, parseTopology, type Platform, type Topology } from '../budget/platform.ts';
import { UsageError } from '../lib/errors/errors.ts';
import { addKubernetesOptions, type KubernetesFlags } from './kubernetes.ts';
import { durationOption, outputOption, parsedBy } from './options.ts';

export interface BudgetFlags extends KubernetesFlags {
  platform?: Platform;
  topology?: Topology;
  infrastructure?: string;
  loadBalancer?: LoadBalancerKind;
  healthCheckInterval?: number;
  healthCheckThreshold?: number;
  healthCheckTimeout?: number;
  removal?: Removal;
  targetGroup?: string;
  awsRegion?: string;
  awsEndpoint?: string;
  inFlight?: number;
  margin?: number;
  spot?: boolean;
  nodeDeadline?: number;
  output: 'text' | 'json' | 'patch' | 'nomad' | 'env' | 'observed-config';
  workload?: string;
  container?: string;
  existing?: string;
  configmap?: { namespace: string; name: string };
  watch?: boolean;
}

export function addBudgetOptions(command: Command): Command {
  const option = (flags: string, description: string) => new Option(flags, description);
  command
    .option(
      '--platform <name>',
      'aws, gcp, azure, none or an OpenShift type (default: ask the cluster)',
      parsedBy(parsePlatform),
    )
    .option('--topology <name>', 'HighlyAvailable or SingleReplica', parsedBy(parseTopology))
    .option(
      '--infrastructure <file>',
      "read the platform and topology from OpenShift's Infrastructure object",
    )
    .addOption(
      option('--load-balancer <kind>', 'the kind of load balancer in front of the server').choices(
        LOAD_BALANCER_KINDS,
      ),
    )
    .addOption(
      durationOption(
        '--health-check-interval <duration>',
        "the time between the load balancer's health checks",
      ),
    )
    .option(
      '--health-check-threshold <count>',
      'the failed checks that take a target out',
      parsedBy(parseCount),
    )
    .addOption(durationOption('--health-check-timeout <duration>', 'the timeout of one health check'))
    .addOption(
      option(
        '--removal <how>',
        'how a target is taken out; health-check adds the time for the checks to fail',
      ).choices(REMOVALS),
    )
    .addOption(
      option(
        '--target-group <arn>',
        'read the kind of load balancer and its health checks from this AWS target group',
      ).conflicts('loadBalancer'),
    )
    .option('--aws-region <region>', "for a target group given by name (default: the ARN's, else AWS_REGION)")
    .addOption(option('--aws-endpoint <url>', 'use this endpoint for AWS').env('AWS_ENDPOINT'))
    .addOption(durationOption('--in-flight <duration>', 'the longest request (default: 60s)'))
    .addOption(durationOption('--margin <duration>', 'the time to exit after the last request (default: 5s)'))
    .option('--spot', 'exit 1 unless the grace period fits into a spot notice')
    .addOption(durationOption('--node-deadline <duration>', 'exit 1 unless the grace period fits into this'))
    .addOption(outputOption('patch', 'nomad', 'env', 'observed-config'))
    .option(
      '--workload <file>',
      'with -o patch: the manifest to patch, so that its own hook and waits are kept',
    )
    .option(
      '--container <name>',
      "with -o patch: the container that serves (default: the workload's only one, or app)",
    )
    .option('--existing <file>', 'with -o observed-config: the current configuration')
    .option(
      '--configmap <namespace/name>',
      'keep the answer in this ConfigMap, for envFrom',
      parsedBy(parseName),
    )
    .option('--watch', 'with --configmap: keep running, and keep the ConfigMap up to date')
    .option('--dry-run', 'with --configmap: say what would be written');
  return addKubernetesOptions(command);
}

function parseCount(text: string): number {
  if (/^[1-9]\d{0,3}$/.test(text.trim())) return Number(text);
  throw new UsageError('it must be a whole number from 1 to 9999');
}

function parseName(text: string): BudgetFlags['configmap'] {
  const [, namespace, name] = /^([a-z\d][a-z\d-]{0,62})\/([a-z\d][a-z\d.-]{0,252})$/.exec(text) ?? [];
  if (namespace && name) return { namespace, name };
  throw new UsageError('write it as NAMESPACE/NAME, in lower case');
}

export function asksCluster(flags: BudgetFlags): boolean {
  const { platform, topology, infrastructure, loadBalancer, targetGroup } = flags;
  return (platform ?? topology ?? infrastructure ?? loadBalancer ?? targetGroup) === undefined;
}

/** Refuses an option that would have no effect, since its user would misread the answer. */
export function refuseContradictions(flags: BudgetFlags): void {
  const { output, configmap, watch, existing, inFlight, margin, spot, nodeDeadline } = flags;
  const balancer = flags.loadBalancer ?? flags.targetGroup;
  const tuning = flags.healthCheckInterval ?? flags.healthCheckThreshold ?? flags.healthCheckTimeout;
  const beyondTable = balancer ?? inFlight ?? margin ?? spot ?? nodeDeadline ?? configmap;
  const faults: [unknown, string][] = [
    [
      (tuning ?? flags.removal) !== undefined && !balancer,
      '--removal and the health-check options need --load-balancer or --target-group',
    ],
    [
      tuning !== undefined && flags.removal === 'deregistration',
      'health checks play no part in --removal deregistration: leave out one or the other',
    ],
    [
      output === 'observed-config' && beyondTable !== undefined,
      '-o observed-config depends on the platform and topology alone: leave out the other options',
    ],
    [existing !== undefined && output !== 'observed-config', '--existing needs -o observed-config'],
    [flags.workload !== undefined && output !== 'patch', '--workload needs -o patch'],
    [watch && !configmap, '--watch needs --configmap NAMESPACE/NAME'],
    [
      watch && (flags.dryRun || output !== 'text'),
      '--watch only writes and logs: leave out --dry-run and -o',
    ],
  ];
  for (const [found, message] of faults) if (found) throw new UsageError(message);
}
