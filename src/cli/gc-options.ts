import { Option, type Command } from 'commander';
import { hostname } from 'node:os';
import type { ControllerOptions } from '../gc/controller.ts';
import { UsageError } from '../lib/errors/errors.ts';
import { STRATEGIES, type Policy, type Strategy } from '../gc/policy.ts';
import * as kind from '../lib/input/option-values.ts';
import { isLabelKey, parseSelector } from '../lib/kubernetes/selector.ts';
import { parseDuration, SECOND } from '../lib/time/duration.ts';
import { addControllerOptions, sharedOption, type ControllerFlags } from './controller-options.ts';
import { durationOption, outputOption, parsedBy } from './options.ts';

/** Durations are in milliseconds. */
export interface GcFlags extends ControllerFlags {
  namespace?: string;
  allNamespaces?: boolean;
  selector?: string;
  strategy: Strategy;
  deleteDelay: number;
  failedAfter?: number;
  evictedAfter?: number;
  waitForAnnotation?: string;
  maxHold: number;
  /** In seconds. */
  gracePeriod?: number;
  rate: number;
  once?: boolean;
  output: 'text' | 'json';
  leaseName?: string;
  enableProbesServer?: boolean;
  probesServerPort: number;
}

export function addGcOptions(command: Command): Command {
  command
    .optionsGroup('Which pods:')
    .addOption(
      new Option('-n, --namespace <name>', 'collect in this namespace')
        .argParser(parsedBy(parseNamespace))
        .conflicts('allNamespaces'),
    )
    .option('-A, --all-namespaces', 'collect in every namespace')
    .option(
      '-l, --selector <selector>',
      'only pods with these labels, ownerless ones included',
      parsedBy(checkSelector),
    )
    .option(
      '--strategy <strategy>',
      `for pods whose workflow sets none: ${STRATEGIES.join(', ')}`,
      parsedBy(kind.oneOf(...STRATEGIES).read),
      'OnPodSuccess',
    )
    .optionsGroup('When they go:')
    .addOption(durationOption('--delete-delay <duration>', 'how long to keep a pod after it ends', '90s'))
    .addOption(durationOption('--failed-after <duration>', 'also delete failed pods, after this long'))
    .addOption(
      durationOption(
        '--evicted-after <duration>',
        'also delete pods whose status is Evicted, after this long',
      ),
    )
    .option('--wait-for-annotation <key>', 'keep each pod until it has this annotation', parsedBy(parseKey))
    .addOption(
      durationOption(
        '--max-hold <duration>',
        'the longest that an annotation can delay the delete of a pod',
        '1h',
      ),
    )
    .option(
      '--grace-period <seconds>',
      'passed to the delete; delays nothing for a finished pod (see --delete-delay)',
      parsedBy(parseGrace),
    )
    .option('--rate <number>', 'deletes a second, or "unlimited"', parsedBy(parseRate), 200)
    .optionsGroup('How it runs:')
    .option('--once', 'delete what is due now, and exit')
    .option('--dry-run', 'list each pod with when it would go or why it is kept, and exit')
    .addOption(outputOption())
    .option('--lease-name <name>', 'elect a leader with this Lease, so that only one replica deletes pods')
    .addOption(sharedOption('enable-probes-server', 'serve /healthz and /readyz'))
    .addOption(sharedOption('probes-server-port'));
  return addControllerOptions(command, {
    namespace: "the Lease's namespace, if not the context's",
    metrics: 'serve /metrics',
  });
}

export function policyOf(flags: GcFlags): Policy {
  return {
    strategy: flags.strategy,
    deleteDelayMs: flags.deleteDelay,
    failedAfterMs: flags.failedAfter,
    evictedAfterMs: flags.evictedAfter,
    maxHoldMs: flags.maxHold,
    awaitedAnnotation: flags.waitForAnnotation,
    includesOwnerless: flags.selector !== undefined,
  };
}

export function controllerOptionsOf(flags: GcFlags, ownNamespace: string): ControllerOptions {
  const election = {
    lease: { name: flags.leaseName ?? '', namespace: flags.podNamespace || ownNamespace },
    identity: flags.podName || `${hostname()}_${process.pid}`,
    durationMs: flags.leaseDuration,
  };
  return {
    election: flags.leaseName ? election : undefined,
    metricsPort: flags.enablePrometheusServer ? flags.prometheusServerPort : undefined,
    probesPort: flags.enableProbesServer ? flags.probesServerPort : undefined,
  };
}

function parseNamespace(text: string): string {
  if (/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(text)) return text;
  throw new UsageError('a namespace is one name, in lower-case letters, digits and hyphens');
}

/** An empty selector is usually an unset variable, and would select every ownerless pod. */
function checkSelector(text: string): string {
  if (parseSelector(text).length > 0) return text;
  throw new UsageError('it is empty: give labels, such as app=batch, or leave it out');
}

function parseKey(text: string): string {
  if (isLabelKey(text.toLowerCase())) return text;
  throw new UsageError('give only the key of an annotation, such as logs.example.com/shipped');
}

function parseGrace(text: string): number {
  return Math.ceil(parseDuration(text) / SECOND);
}

function parseRate(text: string): number {
  const rate = text === 'unlimited' ? Infinity : Number(text);
  if (rate > 0) return rate;
  throw new UsageError('give a number above zero, or "unlimited"');
}
