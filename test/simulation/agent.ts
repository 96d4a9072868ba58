import { setMaxListeners } from 'node:events';
import { Drainer } from '../../src/hosts/kubernetes/drain/drainer.ts';
import { KubernetesHost } from '../../src/hosts/kubernetes/host.ts';
import { Client } from '../../src/lib/kubernetes/client.ts';
import { Coordinator } from '../../src/core/coordinator.ts';
import { Connection } from './connection.ts';

/**
 * One agent process, made of the real parts, on the world's clock and behind connections that can fail.
 * It looks after the whole cluster or, given a `machine`, that machine's node.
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
    cloud: new Connection(clock, world.random),
    kubernetes: new Connection(clock, world.random),
  };
  const log = world.log.child({ agent: name });
  const direct = new Client(connections.kubernetes.toKubernetes(world.cluster));
  const parts = { name, machine, leaseMs, clock, log, connections, client: direct };
  const { client, leadership, open, policy: defaults } = world.provider.connect(world, parts);
  const own = machine && { name: machine.node, instanceId: machine.id };
  const drainer = new Drainer({ client, clock, log, policy: { ownPod } });
  const context = {
    clock,
    log,
    policy: { ...defaults, ...policy },
    host: new KubernetesHost({ client, clock, log, own, cloud: world.cloudName, marks: {}, drainer }),
    onEvent: (event) => void agent.events.push(event),
  };
  mutate?.(context.host, world);
  const running = new AbortController();
  const { signal } = running;
  setMaxListeners(0, signal);
  const isInCharge = () => leadership?.leading ?? true;
  void drainer.keepSettlingDetachedPods({ nodeName: own?.name, isInCharge }, signal);
  const run = (cloud) => {
    agent.coordinator = new Coordinator({ ...context, cloud });
    return leadership?.run(agent.coordinator, signal) ?? agent.coordinator.run(signal);
  };
  // On AWS there is nothing to read first, so tests have the coordinator at once.
  const opened = open(context, signal);
  (opened instanceof Promise ? opened.then(run) : run(opened)).catch((error) => {
    if (!signal.aborted) world.crashes.push(error);
  });

  return Object.assign(agent, {
    connections,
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
