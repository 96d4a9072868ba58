import type { Selection } from '../core/manual-drain.ts';
import { Drainer } from '../hosts/kubernetes/drain/drainer.ts';
import type { StoppedPod } from '../hosts/kubernetes/drain/engine.ts';
import type { DrainPolicy } from '../hosts/kubernetes/drain/policy.ts';
import { summarise } from '../hosts/kubernetes/drain/summary.ts';
import type { Balancers } from '../hosts/kubernetes/drain/traffic/targets.ts';
import { KubernetesHost } from '../hosts/kubernetes/host.ts';
import { hostNodeOf } from '../hosts/kubernetes/node.ts';
import { findNodes, refuseUnderNotice } from '../hosts/kubernetes/select-nodes.ts';
import type { Node } from '../lib/kubernetes/objects.ts';
import type { Logger } from '../lib/telemetry/logger.ts';
import { systemClock as clock } from '../lib/time/clock.ts';
import type { DrainFlags } from './drain-options.ts';
import { overridesOf } from './kubectl-options.ts';
import { connect } from './kubernetes.ts';

export async function selectKubernetesNodes(
  names: readonly string[],
  flags: DrainFlags,
  log: Logger,
  signal: AbortSignal,
): Promise<Selection> {
  const { client } = await connect(
    { ...flags, overrides: overridesOf(flags) },
    { timeoutMs: flags.requestTimeout || undefined },
  );
  const nodes = await findNodes(client, names, flags.selector, signal);
  if (flags.undo && !flags.force) nodes.forEach(refuseUnderNotice);
  const balancers = await balancersFor(nodes, flags, log, signal);
  const stops: StoppedPod[] = [];
  const onPodStopped = (stop: StoppedPod) => stops.push(stop);
  const drainer = new Drainer({ client, clock, log, balancers, policy: policyOf(flags), onPodStopped });
  return {
    host: new KubernetesHost({ client, clock, log, marks: {}, drainer }),
    nodes: nodes.map((node) => hostNodeOf(node, '')),
    summary: () => summarise(stops),
  };
}

function policyOf(flags: DrainFlags): Partial<DrainPolicy> {
  const { gracePeriod = -1 } = flags;
  return {
    podSelector: flags.podSelector,
    waitForWork: !flags.evictJobs && !flags.disableEviction,
    waitForMarkedServers: false,
    waitFor: flags.waitFor,
    graceMs: gracePeriod < 0 ? undefined : gracePeriod,
    force: flags.force ?? false,
    deleteEmptyDirData: flags.deleteEmptydirData ?? false,
    ignoreDaemonSets: flags.ignoreDaemonsets,
    disableEviction: flags.disableEviction,
    skipOverdueMs: flags.skipWaitForDeleteTimeout || undefined,
    lingerMs: flags.linger,
    replaceFirst: flags.replaceFirst,
    exclusionLabel: leavesBalancers(flags) ? 'lastcall' : undefined,
  };
}

function leavesBalancers({ excludeFromLoadBalancers, awsRegion, awsEndpoint }: DrainFlags): boolean {
  return excludeFromLoadBalancers ?? (awsRegion !== undefined || awsEndpoint !== undefined);
}

/** By hand it is asked for, because `kubectl uncordon` would not put the node back in its balancers. */
async function balancersFor(
  nodes: readonly Node[],
  flags: DrainFlags,
  log: Logger,
  signal: AbortSignal,
): Promise<Balancers | undefined> {
  const zoned = nodes.map(
    ({ spec }) => /^aws:\/\/\/([a-z]+(?:-[a-z]+)+-\d+)/.exec(spec?.providerID ?? '')?.[1],
  );
  const region = flags.awsRegion ?? zoned.find((each) => each !== undefined);
  if (region === undefined || !(leavesBalancers(flags) || flags.undo)) return undefined;
  const [{ createAws }, { InstanceBalancers }] = await Promise.all([
    import('../clouds/aws/api/client.ts'),
    import('../clouds/aws/balancers/instance.ts'),
  ]);
  const aws = createAws({ clock, region, endpoint: flags.awsEndpoint });
  return new InstanceBalancers({ aws, clock, log, signal });
}
