import { Option, type Command } from 'commander';
import { UsageError } from '../lib/errors/errors.ts';
import { parseSelector, type Selector } from '../lib/kubernetes/selector.ts';
import { parseDuration } from '../lib/time/duration.ts';
import { addKubectlOptions, addSwitch, type KubectlFlags } from './kubectl-options.ts';
import { addKubernetesOptions, type KubernetesFlags } from './kubernetes.ts';
import { durationOption, outputOption, parsedBy } from './options.ts';
import { reportOption } from './report.ts';

/** Durations are in milliseconds. */
export interface DrainFlags extends KubernetesFlags, KubectlFlags {
  selector?: string;
  podSelector?: Selector;
  force?: boolean;
  deleteEmptydirData?: boolean;
  ignoreDaemonsets?: boolean;
  disableEviction?: boolean;
  /** Negative for each pod's own. */
  gracePeriod?: number;
  skipWaitForDeleteTimeout?: number;
  timeout?: number;
  deadline?: number;
  lastResort: boolean;
  waitFor?: Selector;
  replaceFirst?: boolean;
  evictJobs?: boolean;
  maxNodes?: number;
  linger: number;
  excludeFromLoadBalancers?: boolean;
  awsRegion?: string;
  awsEndpoint?: string;
  nomadAddress?: string;
  undo?: boolean;
  dryRun?: boolean;
  output: 'text' | 'json';
  report?: string;
}

const KUBERNETES_ONLY =
  `selector podSelector force deleteEmptydirData disableEviction gracePeriod waitFor linger
  skipWaitForDeleteTimeout replaceFirst evictJobs excludeFromLoadBalancers awsRegion awsEndpoint kubeconfig context`.split(
    /\s+/,
  );

export function addDrainOptions(command: Command): void {
  const add = (option: Option) => command.addOption(option);
  const toggle = (flag: string, description: string, more?: Record<string, boolean>) =>
    addSwitch(command, new Option(flag, description), more);

  command.argument('[node...]', 'the nodes to drain');
  command.optionsGroup('As in kubectl drain:');
  add(
    new Option('-l, --selector <selector>', 'drain the nodes with these labels').argParser(
      parsedBy((text) => (narrowSelector(text, 'node'), text)),
    ),
  );
  add(
    new Option('--pod-selector <selector>', 'evict only the pods with these labels').argParser(
      parsedBy(parseSelector),
    ),
  );
  toggle('--force', 'evict pods that no controller will bring back');
  toggle('--delete-emptydir-data', 'evict pods that have emptyDir data');
  toggle('--ignore-daemonsets', 'leave DaemonSet pods, which is the default; =false refuses them');
  toggle('--disable-eviction', 'delete all pods at once, despite their PodDisruptionBudgets');
  add(
    new Option(
      '--grace-period <duration>',
      "use this grace period for every pod; -1 keeps each pod's own",
    ).argParser(parsedBy(parseGrace)),
  );
  add(
    durationOption(
      '--skip-wait-for-delete-timeout <duration>',
      'stop waiting for a pod this long after its grace period',
    ),
  );
  add(
    durationOption(
      '--timeout <duration>',
      'give up after this long, and say what is left (default: 0, never)',
    ),
  );
  toggle('--dry-run', 'print the plan and what would block it, and change nothing', {
    client: true,
    server: true,
    none: false,
  });
  add(new Option('--chunk-size <count>', 'has no effect: lists are read 500 at a time').hideHelp());

  command.optionsGroup('Beyond kubectl drain:');
  add(durationOption('--deadline <duration>', 'the machine will be gone after this long'));
  command.option('--no-last-resort', 'never bypass a PodDisruptionBudget, even with --deadline');
  add(
    new Option('--wait-for <selector>', 'let the pods with these labels run until they end').argParser(
      parsedBy((text) => narrowSelector(text, 'pod')),
    ),
  );
  toggle('--evict-jobs', 'evict running Jobs and workflows, as kubectl does, and do not wait for them');
  toggle('--replace-first', "start a pod's replacement before evicting it, where that helps (the default)");
  command.option('--no-replace-first', "start no replacement first, unless the pod's annotation asks");
  add(
    new Option('--max-nodes <count>', 'cordon all the nodes, but empty only this many at a time')
      .argParser(parsedBy(parseCount))
      .conflicts('deadline'),
  );
  add(
    durationOption(
      '--linger <duration>',
      'with --deadline: time for log shippers after the last pod has gone',
      '5s',
    ),
  );
  toggle('--exclude-from-load-balancers', 'take the node out of its load balancers, and wait for them');
  command.option(
    '--aws-region <region>',
    'ask Elastic Load Balancing in this region; implies --exclude-from-load-balancers',
  );
  command.option('--aws-endpoint <url>', 'use this endpoint for AWS; implies --exclude-from-load-balancers');
  add(
    new Option(
      '--nomad-address <url>',
      'drain Nomad nodes; --ignore-daemonsets leaves system jobs',
    ).conflicts(KUBERNETES_ONLY),
  );
  add(new Option('--undo', 'put drained nodes back in service').conflicts(['deadline', 'report']));

  command.optionsGroup('Options:');
  add(outputOption());
  add(reportOption());
  addKubernetesOptions(command);
  addKubectlOptions(command);
}

/** An empty one, as from an unset shell variable, would drain the whole cluster or wait for ever. */
function narrowSelector(text: string, of: 'node' | 'pod'): Selector {
  const selector = parseSelector(text);
  if (selector.length === 0) throw new UsageError(`it is empty, and would select every ${of}`);
  return selector;
}

function parseCount(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new UsageError('it must be a whole number, 1 or more');
  return Number(text);
}

function parseGrace(text: string): number {
  return /^-\d+$/.test(text) ? -1 : parseDuration(text);
}
