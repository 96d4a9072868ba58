import { setMaxListeners } from 'node:events';
import { awsOver } from '../../src/clouds/aws/api/client.ts';
import { parseQueueUrl } from '../../src/clouds/aws/api/queue-url.ts';
import { MANAGED_TAG } from '../fakes/aws/ec2.ts';
import { isoSeconds, REGION } from '../fakes/aws/world.ts';
import { Drainer } from '../../src/hosts/kubernetes/drain/drainer.ts';
import { KubernetesHost } from '../../src/hosts/kubernetes/host.ts';
import { Client } from '../../src/lib/kubernetes/client.ts';
import { awsAutoScaling } from '../../src/clouds/aws/notices/auto-scaling.ts';
import { ec2Machines } from '../../src/clouds/aws/notices/machines.ts';
import { queueSource } from '../../src/clouds/aws/notices/queue.ts';
import { Coordinator } from '../../src/core/coordinator.ts';
import { Leadership } from '../../src/hosts/kubernetes/leadership.ts';
import { AwsCloud } from '../../src/clouds/aws/cloud.ts';
import { DEFAULT_AWS_POLICY } from '../../src/clouds/aws/policy.ts';
import { metadataSource, ownMachine } from '../../src/clouds/aws/notices/metadata.ts';
import { sleep } from '../../src/lib/time/wait.ts';
import { Connection } from './connection.ts';

/**
 * One agent process, made of the real parts, on the world's clock and behind connections that can fail. It reads the
 * queue for the whole cluster or, given a `machine`, that machine's metadata for its node.
 */
export function startAgent(world, name, policy = {}, { ownPod, leaseMs = 15_000, machine, mutate } = {}) {
  const timers = new Set();
  const agent = { name, alive: true, skewMs: 0, events: [] };
  const clock = {
    now: () => Math.floor(world.clock.now() + agent.skewMs),
    monotonic: () => world.clock.monotonic(),
    after(delayMs, callback) {
      if (!agent.alive) return () => {};
      const stop = world.clock.after(delayMs, () => timers.delete(stop) && callback());
      timers.add(stop);
      return () => timers.delete(stop) && stop();
    },
  };
  const connections = {
    aws: new Connection(clock, world.random),
    kubernetes: new Connection(clock, world.random),
  };
  const log = world.log.child({ agent: name });
  const parts = {
    clock,
    log,
    connections,
    client: new Client(connections.kubernetes.toKubernetes(world.cluster)),
  };
  const { client, own, cloud, sources, leadership } = machine
    ? metadataMode(world, machine, parts)
    : queueMode(world, { identity: name, durationMs: leaseMs }, parts);
  const drainer = new Drainer({ client, clock, log, policy: { ownPod } });
  const context = {
    clock,
    log,
    policy: { ...DEFAULT_AWS_POLICY, ...policy },
    host: new KubernetesHost({ client, clock, log, own, marks: {}, drainer }),
    ...cloud,
    onEvent: (event) => void agent.events.push(event),
  };
  mutate?.(context.host, world);
  const running = new AbortController();
  setMaxListeners(0, running.signal);
  const isInCharge = () => leadership?.leading ?? true;
  void drainer.keepSettlingDetachedPods({ nodeName: own?.name, isInCharge }, running.signal);
  const adapter = own ? { name: 'AWS', sources, ...cloud } : new AwsCloud(context, sources, running.signal);
  const coordinator = new Coordinator({ ...context, cloud: adapter });
  (leadership?.run(coordinator, running.signal) ?? coordinator.run(running.signal)).catch((error) => {
    if (!running.signal.aborted) world.crashes.push(error);
  });

  return Object.assign(agent, {
    connections,
    coordinator,
    timers,
    /** SIGTERM. */
    stop() {
      agent.stopping = true;
      running.abort();
    },
    /** SIGKILL: with no timers, nothing that it does from now on can leave the process. */
    kill() {
      agent.alive = false;
      for (const stop of timers) stop();
      timers.clear();
      running.abort();
    },
  });
}

function queueMode({ cloud }, election, { clock, log, connections, client }) {
  const aws = awsOver(clock, REGION, connections.aws.toAws(cloud));
  const queue = parseQueueUrl(cloud.queue.url);
  const lease = { name: 'lastcall', namespace: 'default' };
  const leadership = new Leadership({ client, clock, log, lease, ...election });
  return {
    leadership,
    client: leadership.client,
    cloud: { findMachine: ec2Machines(aws, MANAGED_TAG), autoScaling: awsAutoScaling(aws, queue) },
    sources: [queueSource({ aws, queue, clock, log })],
  };
}

/** It watches for a spot notice alone, and a read waits until there is news, which spares the cost of polling. */
function metadataMode({ cloud }, { id: instanceId, node }, { clock, log, client }) {
  const instance = cloud.ec2.instances.get(instanceId);
  let told = false;
  const read = async (_, signal) => {
    while (told || !instance.spot) await sleep(clock, told ? 60_000 : 1000, signal);
    told = true;
    return JSON.stringify({ action: instance.spot.action, time: isoSeconds(instance.spot.time) });
  };
  return {
    client,
    own: { name: node, instanceId },
    cloud: { findMachine: ownMachine({ instanceId, startedAt: instance.launchedAt }) },
    sources: [metadataSource({ metadata: { read }, instanceId, clock, log, watch: { spot: true } })],
  };
}
