import type { Command, Option } from 'commander';
import { OPTIONS } from '../agent/options.ts';
import type { OptionRow } from '../compat/nth/read-options.ts';
import { tableOption } from './agent/options.ts';
import { addKubernetesOptions, type KubernetesFlags } from './kubernetes.ts';
import type { LogFlags } from './logging.ts';
import { parsedBy } from './options.ts';

/** What `gc` and `guard`, which run in a cluster under a Lease, share with the agent. */
export interface ControllerFlags extends KubernetesFlags, LogFlags {
  leaseDuration: number;
  podName?: string;
  podNamespace?: string;
  enablePrometheusServer?: boolean;
  prometheusServerPort: number;
}

export function addControllerOptions(
  command: Command,
  help: { namespace: string; metrics: string },
): Command {
  command
    .addOption(sharedOption('lease-duration'))
    .addOption(sharedOption('pod-name', 'its name in the Lease').env('POD_NAME'))
    .addOption(sharedOption('pod-namespace', help.namespace).env('NAMESPACE'))
    .addOption(sharedOption('enable-prometheus-server', help.metrics))
    .addOption(sharedOption('prometheus-server-port'))
    .addOption(sharedOption('log-level'))
    .addOption(sharedOption('json-logging'));
  return addKubernetesOptions(command);
}

/** One of the agent's options as an ordinary flag, with the same values and default but no variable. */
export function sharedOption(flag: keyof typeof OPTIONS, help: string = OPTIONS[flag].help): Option {
  const { kind, fallback }: OptionRow = OPTIONS[flag];
  const option = tableOption(flag, { kind, help });
  if (kind.placeholder === undefined) return option;
  option.argParser(parsedBy(kind.read));
  return fallback === undefined ? option : option.default(kind.read(fallback), fallback);
}
