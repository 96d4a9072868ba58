import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { Drainer } from '../../hosts/kubernetes/drain/drainer.ts';
import { KubernetesHost } from '../../hosts/kubernetes/host.ts';
import { Leadership } from '../../hosts/kubernetes/leadership.ts';
import { bootTime } from '../../lib/time/boot-time.ts';
import { systemClock as clock } from '../../lib/time/clock.ts';
import { connect } from '../kubernetes.ts';
import type { CloudAccess, Deps, OpenHost } from './deps.ts';

/** With `own`, looks after that one node. Without it, after the whole cluster, under a Lease. */
export async function openKubernetesHost(
  { settings, log, announcer, signal }: Deps,
  own: { name: string; instanceId: string } | undefined,
  cloud: CloudAccess,
): Promise<OpenHost> {
  const { kubernetes, self, lease, dryRun, marks, drain: policy } = settings;
  const connection = await connect({ ...kubernetes, dryRun }, { rate: kubernetes.rate });
  const cluster = { ...connection, namespace: self.namespace ?? connection.namespace };
  const leadership =
    own || dryRun
      ? undefined
      : new Leadership({
          client: connection.client,
          clock,
          log,
          lease: { name: lease.name, namespace: cluster.namespace },
          identity: self.podName ?? `${hostname()}_${randomUUID()}`,
          durationMs: lease.durationMs,
        });
  const client = leadership?.client ?? connection.client;
  const balancers = await cloud.balancers?.();
  const drainer = new Drainer({
    client,
    clock,
    log,
    policy,
    balancers,
    onPodStopped: announcer.onPodStopped,
  });
  const isInCharge = () => leadership?.leading ?? true;
  if (!dryRun) void drainer.keepSettlingDetachedPods({ nodeName: own?.name, isInCharge }, signal);
  const bootedAt = own && !dryRun ? bootTime(clock) : undefined;
  const host = new KubernetesHost({ client, clock, log, own, cloud: cloud.id, bootedAt, marks, drainer });
  return { host, cluster, leadership };
}
