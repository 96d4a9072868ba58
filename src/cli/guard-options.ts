import { Option, type Command } from 'commander';
import { LONGEST_DELAY_MS } from '../guard/evictions/hold.ts';
import { UsageError } from '../lib/errors/errors.ts';
import * as kind from '../lib/input/option-values.ts';
import { addControllerOptions, type ControllerFlags } from './controller-options.ts';
import { durationOption, parsedBy } from './options.ts';

/** Durations are in milliseconds. */
export interface GuardFlags extends ControllerFlags {
  port: number;
  tlsCertFile?: string;
  tlsPrivateKeyFile?: string;
  maxDelay: number;
  undo?: boolean;
  name: string;
  shutdownDelay: number;
  podIp?: string;
}

export function addGuardOptions(command: Command): Command {
  command
    .optionsGroup('The webhook:')
    .option(
      '--port <port>',
      'where it serves /pods, /evictions, /healthz and /readyz over HTTPS',
      parsedBy(parsePort),
      10_250,
    )
    .option('--tls-cert-file <file>', 'its certificate (default: one that it issues, and keeps in a Secret)')
    .option('--tls-private-key-file <file>', 'the key of that certificate')
    .addOption(
      durationOption(
        '--max-delay <duration>',
        'the longest that an eviction is held, up to 5m',
        '5m',
      ).argParser(parsedBy(parseMaxDelay)),
    )
    .option('--undo', 'pause the guard, return detached pods to their ReplicaSets, and exit')
    .optionsGroup('How it runs:')
    .option(
      '--name <name>',
      'the name of its Lease, Secret, Service and webhook configurations',
      'lastcall-guard',
    )
    .addOption(
      durationOption('--shutdown-delay <duration>', 'how long it goes on answering after SIGTERM', '0s'),
    )
    .addOption(
      new Option('--pod-ip <address>', 'where other replicas reach it, if not on loopback').env('POD_IP'),
    );
  return addControllerOptions(command, {
    namespace: 'its own namespace, which it never guards',
    metrics: 'serve /metrics, and probe the webhook once a minute',
  });
}

function parsePort(text: string): number {
  const port = kind.port.read(text);
  if (port > 0) return port;
  throw new UsageError('it cannot be 0, because the API server has to know the port');
}

function parseMaxDelay(text: string): number {
  const ms = kind.positiveDuration.read(text);
  if (ms <= LONGEST_DELAY_MS) return ms;
  throw new UsageError('it can be 5m at most, since a managed upgrade gives all the pods of a node 15m');
}
