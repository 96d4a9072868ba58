import type { Command } from 'commander';
import type { HostNode } from '../core/host.ts';
import { drawStatus, statusOfNodes } from '../core/status.ts';
import { listDetachedPods, type DetachedPod } from '../hosts/kubernetes/list-detached.ts';
import { messageOf } from '../lib/errors/errors.ts';
import { systemClock as clock } from '../lib/time/clock.ts';
import { formatElapsed } from '../lib/time/duration.ts';
import { childScope } from '../lib/time/wait.ts';
import { harmless } from '../lib/timeline/text.ts';
import { addKubernetesOptions, connect, type KubernetesFlags } from './kubernetes.ts';
import { loggerFor } from './logging.ts';
import { outputOption } from './options.ts';
import { print, printJson, stopSignal } from './process.ts';

interface Flags extends KubernetesFlags {
  nomadAddress?: string;
  output: string;
}

export function define(command: Command): void {
  addKubernetesOptions(command)
    .option('--nomad-address <url>', 'list the nodes of this Nomad cluster, not Kubernetes')
    .addOption(outputOption())
    .action(async (flags: Flags) => {
      const scope = childScope(stopSignal());
      const { nodes, detachedPods = [] } = await read(flags, scope.signal).finally(() => scope.abort());
      const terminations = statusOfNodes(nodes);
      if (flags.output === 'json') printJson({ terminations, detachedPods });
      else print([drawStatus(terminations, clock.now()), ...detachedPods.map(detachedLine)].join('\n'));
    });
}

function detachedLine({ pod, node, replicaSet, since }: DetachedPod): string {
  const age = formatElapsed(clock.now() - Date.parse(since));
  return harmless(
    `Pod ${pod} on ${node} has been out of ReplicaSet ${replicaSet} for ${age}, to be replaced first.`,
  );
}

async function read(
  flags: Flags,
  signal: AbortSignal,
): Promise<{ nodes: HostNode[]; detachedPods?: DetachedPod[] }> {
  const log = loggerFor({ logLevel: 'warn' });
  if (flags.nomadAddress === undefined) {
    const { Nodes } = await import('../hosts/kubernetes/nodes.ts');
    const { client } = await connect(flags);
    const nodes = await new Nodes({ client, clock, log }).list({}, signal);
    const detachedPods = await listDetachedPods(client, signal).catch((error: unknown) => {
      log.warn(`detached pods cannot be listed: ${messageOf(error)}`);
      return [];
    });
    return { nodes, detachedPods };
  }
  const { openNomadHost } = await import('../hosts/nomad/open.ts');
  const host = await openNomadHost({ address: flags.nomadAddress, clock, log, readOnly: true }, signal);
  await host.watch(() => {}, signal);
  return { nodes: [...host.nodes()] };
}
