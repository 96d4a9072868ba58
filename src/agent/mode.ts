import type { CloudName } from '../clouds/metadata/detect.ts';
import { UsageError } from '../lib/errors/errors.ts';
import type { OptionValues } from './options.ts';

export const USAGES = `  lastcall agent --queue-url URL                      Kubernetes: one Deployment for the cluster
  lastcall agent --node-name NODE                     Kubernetes: one per node, from instance metadata
  lastcall agent --queue-url URL --nomad-address URL  Nomad: one for the cluster
  lastcall agent --nomad-address URL                  Nomad: one per client, from instance metadata
  lastcall agent -- COMMAND...                        a plain VM, from instance metadata

Instance metadata is read on AWS, Azure and Compute Engine. --cloud says which, if that is not detected.`;

/** Where notices come from, and what gets emptied. */
export type AgentMode =
  | { source: 'queue'; host: 'kubernetes'; queueUrl: string }
  | { source: 'queue'; host: 'nomad'; queueUrl: string; nomadAddress: string }
  | { source: 'metadata'; host: 'kubernetes'; nodeName: string }
  | { source: 'metadata'; host: 'nomad'; nomadAddress: string }
  | { source: 'metadata'; host: 'command'; command: [string, ...string[]]; undoCommand?: string };

/** `command` is what followed `--`. */
export function chooseMode(values: OptionValues, [program, ...args]: readonly string[]): AgentMode {
  const { 'node-name': nodeName, 'nomad-address': nomadAddress, 'undo-command': undoCommand } = values;
  if (undoCommand !== undefined && program === undefined)
    throw new UsageError('--undo-command undoes the command after "--", and there is none');
  const wantsQueue = values['enable-sqs-termination-draining'];
  const queueUrl = wantsQueue === false ? undefined : values['queue-url'];
  if (queueUrl !== undefined) {
    if (program !== undefined) {
      throw new UsageError(
        'a command after "--" is for one machine, and --queue-url for a cluster: leave one out',
      );
    }
    if (nomadAddress !== undefined) return { source: 'queue', host: 'nomad', queueUrl, nomadAddress };
    return { source: 'queue', host: 'kubernetes', queueUrl };
  }
  if (wantsQueue) throw new UsageError('--enable-sqs-termination-draining needs --queue-url (QUEUE_URL)');
  if (program !== undefined) {
    if (nomadAddress !== undefined)
      throw new UsageError(
        'a command after "--" is for a VM with no scheduler, and --nomad-address names one: leave one out',
      );
    return { source: 'metadata', host: 'command', command: [program, ...args], undoCommand };
  }
  if (nomadAddress !== undefined) return { source: 'metadata', host: 'nomad', nomadAddress };
  if (nodeName !== undefined) return { source: 'metadata', host: 'kubernetes', nodeName };
  throw new UsageError(`say what to watch, in one of these ways:\n${USAGES}`);
}

/** A queue or a hook can only be on AWS. Without either or `--cloud`, the cloud has yet to be detected. */
export function chooseCloud(
  mode: AgentMode,
  { cloud, 'hook-name': hookNames = [] }: OptionValues,
): CloudName | undefined {
  if (mode.source !== 'queue' && hookNames.length === 0) return cloud;
  if (cloud === undefined || cloud === 'aws') return 'aws';
  const flag = mode.source === 'queue' ? '--queue-url' : '--hook-name';
  throw new UsageError(`${flag} is for AWS alone: with --cloud ${cloud}, leave it out`);
}
