import { AwsStandIn } from '../fakes/aws/stand-in.ts';
import { createLogger } from '../../src/lib/telemetry/logger.ts';
import { startAgent } from './agent.ts';
import { SimulatedClock } from './clock.ts';
import { Cluster } from './cluster.ts';
import { seeded } from './random.ts';

const ignore = () => {};
const SILENT = { debug: ignore, info: ignore, warn: ignore, error: ignore, child: () => SILENT };

/** A cloud and a cluster on one fake clock. `write` gets the agents' log. Only one world can run at a time. */
export function createWorld(seed = 1, write) {
  const clock = new SimulatedClock();
  const { random, pick } = seeded(seed + 2 ** 30);
  // Jitter in the agents has to repeat with the seed too.
  Math.random = seeded(~seed).random;
  const cloud = new AwsStandIn(clock);
  const cluster = new Cluster(clock);
  const machines = new Map();
  cloud.onDeath((id) => {
    const machine = machines.get(id);
    machine.diedAt = clock.now();
    if (machine.node) cluster.killNode(machine.node);
  });

  const world = {
    clock,
    cloud,
    cluster,
    machines,
    random,
    pick,
    log: write ? createLogger({ clock, level: 'debug', json: false, write }) : SILENT,
    agents: [],
    crashes: [],

    addMachine({ group = 'workers', joins = true, allocatable, ...options } = {}) {
      const id = cloud.groups.addInstance(group, options);
      const machine = { id, node: joins ? `node-${machines.size}` : undefined };
      machines.set(id, machine);
      if (joins) cluster.addNode(machine.node, id, allocatable);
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
