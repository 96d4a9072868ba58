import { randomUUID } from 'node:crypto';
import { hostname, uptime } from 'node:os';
import { NTH_EXCLUSION } from '../../compat/nth/node-marks.ts';
import { Drainer } from '../../hosts/kubernetes/drain/drainer.ts';
import { KubernetesHost } from '../../hosts/kubernetes/host.ts';
import type { DrainPolicy } from '../../hosts/kubernetes/drain/policy.ts';
import { messageOf, UsageError } from '../../lib/errors/errors.ts';
import { parseSelector } from '../../lib/kubernetes/selector.ts';
import { Leadership } from '../../hosts/kubernetes/leadership.ts';
import { systemClock as clock } from '../../lib/time/clock.ts';
import { SECOND } from '../../lib/time/duration.ts';
import { connect } from '../kubernetes.ts';
import type { CloudAccess, Deps, OpenHost } from './deps.ts';
import type { AgentSettings } from '../../agent/settings.ts';

/** With `own`, looks after that one node. Without it, after the whole cluster, under a Lease. */
export async function openKubernetesHost(
  { settings, log, announcer, signal }: Deps,
  own: { name: string; instanceId: string } | undefined,
  cloud: CloudAccess,
): Promise<OpenHost> {
  const { kubernetes, self, lease, dryRun, marks } = settings;
  const policy = drainPolicyOf(settings);
  const { qps, burst } = kubernetes;
  const rate = qps === undefined ? undefined : { perSecond: qps, burst: burst ?? qps * 2 };
  const connection = await connect({ ...kubernetes, dryRun }, { rate });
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
  const bootedAt = own && !dryRun ? clock.now() - uptime() * SECOND : undefined;
  const host = new KubernetesHost({ client, clock, log, own, cloud: cloud.id, bootedAt, marks, drainer });
  return { host, cluster, leadership };
}

function drainPolicyOf({ drain, marks, self }: AgentSettings): Partial<DrainPolicy> {
  const { gracePeriodMs, waitFor, ...rest } = drain;
  try {
    return {
      ...rest,
      graceMs: gracePeriodMs,
      waitFor: waitFor === undefined ? undefined : parseSelector(waitFor),
      exclusionLabel: marks.excludeFromLoadBalancers ? NTH_EXCLUSION : undefined,
      ownPod: self.podName === undefined ? undefined : { name: self.podName, namespace: self.namespace },
    };
  } catch (error) {
    throw new UsageError(`--wait-for: ${messageOf(error)}`, { cause: error });
  }
}
