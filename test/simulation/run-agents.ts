// The agents of a scenario, and the faults that strike them.
import { MINUTE, SECOND } from '../../src/lib/time/duration.ts';
import { AGENT_APP } from './workloads.ts';

const START_AFTER_BOOT_MS = 3 * SECOND;

/** Starts them, and returns a list that gets each disturbance as it comes: `{ kind, from, to }`. */
export function runAgents(world, scenario, mutation = {}) {
  const { agents, inPods, perNode, policy, faulty, faults, hook } = scenario;
  const { clock, cluster } = world;
  const disturbances = [];
  // Renewing the Lease is much of a world's cost, and it matters only where a leader can be lost.
  const leaseMs = inPods || faults.length > 0 ? undefined : 10 * MINUTE;
  // On AWS, agents on single machines only watch for spot notices, so the machines that stay need none.
  const hasAgent = (_, index) => world.cloudName !== 'aws' || scenario.machines[index]?.length > 0;
  const machines = [...world.machines.values()].filter(hasAgent);
  const agentsNamed = (name) => world.agents.filter((agent) => agent.alive && agent.name === name);
  const isRunning = (name) => [...cluster.runs.values()].some((run) => run.name === name && run.ready);
  const start = (name) => {
    if (inPods && !isRunning(name)) return;
    const machine = perNode ? machines.find(({ node }) => node === name) : undefined;
    if (machine && (machine.isDown || agentsNamed(name).length > 0)) return;
    const ownPod = inPods ? { name } : undefined;
    world.startAgent(
      name,
      { ...policy, ...mutation.policy },
      { leaseMs, ownPod, machine, mutate: mutation.host },
    );
  };
  if (inPods) followPods(world, start, disturbances);
  // Their polls must not all fall on the same instant.
  else if (perNode) for (const { node } of machines) clock.after(world.random() * 400, () => start(node));
  else for (const name of ['a', 'b'].slice(0, agents)) start(name);
  world.onPower(({ node }, power) => {
    if (power === 'up') clock.after(START_AFTER_BOOT_MS, () => start(node));
    else for (const agent of agentsNamed(node)) agent.kill();
  });

  // Nothing but its message shows that a hook which sends through SNS is ours.
  if (faulty) delayAndLoseMessages(world, hook.target !== 'topic');
  for (const fault of faults) {
    clock.after(fault.atMs, () => {
      const alive = world.agents.filter((agent) => agent.alive);
      const struck = fault.everywhere ? alive : alive.slice(fault.agent, fault.agent + 1);
      if (struck.length === 0) return;
      world.log.error({ ...fault, agent: struck.map(({ name }) => name).join() }, 'FAULT');
      disturbances.push({ kind: fault.kind, from: clock.now(), to: clock.now() + fault.lastsMs });
      for (const agent of struck) injectFault(world, agent, fault, start);
    });
  }
  return disturbances;
}

/** An agent runs in each of its Deployment's pods, and shares that pod's fate. */
function followPods({ cluster, clock, agents }, start, disturbances) {
  const follow = (run) => {
    if (run.app !== AGENT_APP) return;
    const agent = agents.find(({ name, alive }) => alive && name === run.name);
    if (run.ready && !agent) {
      start(run.name);
      for (const each of disturbances) if (each.to === Infinity) each.to = clock.now();
    }
    if (run.ready || !agent) return;
    if (run.endedAt === undefined) return agent.stop();
    agent.kill();
    const last = !agents.some(({ alive }) => alive);
    if (run.cutOff || last)
      disturbances.push({ kind: 'killed', from: clock.now(), to: last ? Infinity : clock.now() });
  };
  cluster.kubelets.listeners.push(follow);
  cluster.runs.forEach(follow);
}

/** Late messages overtake one another, and a copy can come long after the first. */
function delayAndLoseMessages({ cloud, clock, pick, random }, mayLose) {
  const arriving = [[0], [0], [0], [0, 0], [0, 90], [15]];
  cloud.queue.notify = (body) => {
    // Nothing else tells of a cancellation.
    const deliveries = mayLose && body.detail?.statusCode !== 'closed' ? [...arriving, []] : arriving;
    for (const seconds of pick(deliveries))
      clock.after(random() * seconds * SECOND, () => cloud.queue.send(body));
  };
  clock.after(random() * MINUTE, () => cloud.queue.send('{"not":'));
}

function injectFault({ clock, cluster }, agent, { kind, how, lastsMs }, start) {
  const { kubernetes } = agent.connections;
  if (kind === 'stepped') agent.skewMs = how;
  else if (kind === 'killed') {
    agent.kill();
    clock.after(lastsMs, () => start(agent.name));
  } else if (kind === 'compacted') {
    cluster.api.compact();
    const { fault } = kubernetes;
    kubernetes.fail('flaky');
    kubernetes.fault = fault;
  } else {
    agent.connections[kind].fail(how);
    clock.after(lastsMs, () => (agent.connections[kind].fault = undefined));
  }
}
