import { createLogger } from '../../src/lib/telemetry/logger.ts';
import { startAgent } from './agent.ts';
import { SimulatedClock } from './clock.ts';
import { CLOUDS } from './clouds/index.ts';
import { Cluster } from './cluster.ts';
import { seeded } from './random.ts';

const ignore = () => {};
const SILENT = { debug: ignore, info: ignore, warn: ignore, error: ignore, child: () => SILENT };

/** A cloud and a cluster on one fake clock. `write` gets the agents' log. Only one world can run at a time. */
export function createWorld(seed = 1, write, cloudName = 'aws') {
  const clock = new SimulatedClock();
  const { random, pick } = seeded(seed + 2 ** 30);
  // Jitter in the agents has to repeat with the seed too.
  Math.random = seeded(~seed).random;
  const provider = CLOUDS[cloudName];
  const machines = new Map();
  const powerListeners = [];
  const cloud = provider.createStandIn(clock, (id, power) => {
    const machine = machines.get(id);
    if (!machine || machine.diedAt !== undefined) return;
    setPower(world, machine, power);
    for (const listener of powerListeners) listener(machine, power);
  });
  const cluster = new Cluster(clock);

  const world = {
    cloudName,
    provider,
    clock,
    cloud,
    cluster,
    machines,
    random,
    pick,
    log: write ? createLogger({ clock, level: 'debug', json: false, write }) : SILENT,
    agents: [],
    crashes: [],

    /** Calls back with a machine and `down`, `up` or `deleted`. */
    onPower: (listener) => void powerListeners.push(listener),

    addMachine({ joins = true, allocatable, ...options } = {}) {
      const { id, providerID } = provider.addInstance(cloud, options);
      const machine = { id, node: joins ? `node-${machines.size}` : undefined };
      machines.set(id, machine);
      if (joins) cluster.addNode(machine.node, id, allocatable, providerID);
      return machine;
    },

    startAgent: (name = 'a', policy, options) => {
      world.agents.push(startAgent(world, name, policy, options));
      return world.agents.at(-1);
    },

    actionOf: ({ id }, hook = 'drain') =>
      cloud.hooks.actions.findLast((action) => action.instanceId === id && action.hook === hook),

    /** Moves time on until the condition holds, looking once a second, and says whether it came to. */
    async runUntil(condition, limitMs) {
      let holds = false;
      let cancel;
      const look = () => {
        holds = Boolean(condition());
        cancel = clock.after(1000, look);
      };
      look();
      await clock.advance(limitMs, () => holds);
      cancel();
      return holds;
    },
  };
  return world;
}

function setPower({ clock, cluster, log }, machine, power) {
  const { node } = machine;
  log.error({ node }, `MACHINE ${power}`);
  machine.isDown = power !== 'up';
  if (power === 'deleted') {
    machine.diedAt = clock.now();
    if (node) cluster.killNode(node);
  } else if (power === 'down') {
    if (machine.failedAt === undefined) machine.rebootedAt = clock.now();
    cluster.powerOff(node, cluster.noticedMs);
  } else {
    machine.bootedAt = clock.now();
    cluster.powerOn(node);
  }
}
