import type { OwnMachine } from '../../clouds/metadata/own-machine.ts';
import { checkAccess } from './access.ts';
import { NomadClient } from './client.ts';
import { connectionFrom } from './connection.ts';
import { NomadHost } from './host.ts';
import {
  currentOf,
  EVERY_NODE,
  listWhere,
  ownNode,
  readNode,
  type NodeStub,
  type NomadNode,
} from './node.ts';
import { UsageError } from '../../lib/errors/errors.ts';
import type { Logger } from '../../lib/telemetry/logger.ts';
import type { Host } from '../../core/host.ts';
import { systemClock, type Clock } from '../../lib/time/clock.ts';
import type { Selection } from '../../core/manual-drain.ts';

export interface NomadOptions {
  address: string;
  clock: Clock;
  log: Logger;
  /** For `status` and `--dry-run`, which need no token that can write. */
  readOnly?: boolean;
  /** The one machine to look after, where each has an agent of its own. */
  own?: Pick<OwnMachine, 'instanceId' | 'nomadAttribute'>;
}

/** For `agent` and `status`. There is nothing to close. */
export async function openNomadHost(options: NomadOptions, signal: AbortSignal): Promise<Host> {
  const { clock, log, own } = options;
  const client = await connect(options, signal);
  if (!own) return new NomadHost(clock, log, client);
  const { instanceId, nomadAttribute } = own;
  const host = new NomadHost(clock, log, client, ownNode(instanceId, nomadAttribute));
  // A machine with no node counts as empty, and would be let go with its allocations running.
  if (await host.lookUp(instanceId, signal)) return host;
  throw new UsageError(
    `no Nomad node has the attribute ${nomadAttribute.join(' = ')} or the meta key instance_id = ${instanceId}: ` +
      "start this machine's Nomad client first",
  );
}

/** The attributes of the newest node with that host name, if there is one. */
export async function nomadAttributesOf(
  address: string,
  hostname: string,
  signal: AbortSignal,
): Promise<Record<string, string>> {
  const client = new NomadClient(systemClock, connectionFrom(address, process.env));
  const named = listWhere(`Attributes["unique.hostname"] == ${JSON.stringify(hostname)}`);
  const stub = currentOf((await client.call<NodeStub[]>(named, signal)) ?? []);
  const node = stub && (await client.call<NomadNode>(readNode(stub.ID), signal));
  return node?.Attributes ?? {};
}

/** For `drain`. */
export async function selectNomadNodes(
  names: readonly string[],
  address: string,
  { dryRun, ignoreDaemonsets = false }: { dryRun?: boolean; ignoreDaemonsets?: boolean },
  log: Logger,
  signal: AbortSignal,
): Promise<Selection> {
  const client = await connect({ address, clock: systemClock, readOnly: dryRun }, signal);
  const host = new NomadHost(systemClock, log, client, EVERY_NODE, ignoreDaemonsets);
  return { host, nodes: await host.select(names, signal) };
}

/** Rejects if Nomad cannot be reached or the token lacks a rule. */
async function connect(
  { address, clock, readOnly }: Omit<NomadOptions, 'log'>,
  signal: AbortSignal,
): Promise<NomadClient> {
  const client = new NomadClient(clock, connectionFrom(address, process.env));
  await checkAccess(client, !readOnly, signal);
  return client;
}
