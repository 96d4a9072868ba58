import { MINUTE, SECOND } from '../src/lib/time/duration.ts';
import { deployment, pdb } from '../test/beds/kubelet-workloads.ts';
import { createWorld } from '../test/simulation/world.ts';
import { printTable } from './support/measure.ts';

const GROUPS = 50;
const PODS_A_NODE = 10;
const REPLICAS = 5;

/** Every pod is on a node that goes, so each workload has to be paced. A third each have a PDB, none, and one member at a time. */
function addWorkloads(cluster, nodes) {
  const count = (nodes.length * PODS_A_NODE) / REPLICAS;
  for (let index = 0; index < count; index++) {
    const name = `app-${index}`;
    const on = Array.from({ length: REPLICAS }, (_, replica) => nodes[(index + replica * 7) % nodes.length]);
    const manifest = deployment({ name, replicas: REPLICAS, startMs: 10 * SECOND, exitMs: 5 * SECOND });
    cluster.establish({ ...manifest, kind: index % 3 === 2 ? 'StatefulSet' : 'Deployment' }, on);
    if (index % 3 === 0) cluster.establish(pdb({ name, maxUnavailable: 1 }));
  }
}

/** Gives a function that tells the fewest pods which any workload has had serving. */
function followFewestServing({ kubelets }) {
  const serving = new Map();
  let fewest = REPLICAS;
  const follow = (run) => {
    const runs = serving.get(run.app) ?? new Set();
    serving.set(run.app, runs);
    if (run.ready) runs.add(run);
    else if (runs.delete(run)) fewest = Math.min(fewest, runs.size);
  };
  kubelets.runs.forEach(follow);
  kubelets.listeners.push(follow);
  return () => fewest;
}

async function wave(nodes, notices) {
  const world = createWorld();
  const { cloud, cluster, clock } = world;
  const hooks = [{ name: 'drain', target: 'queue', timeoutMs: MINUTE }];
  for (let index = 0; index < GROUPS; index++) cloud.groups.add({ name: `group-${index}`, hooks });
  const machines = Array.from({ length: nodes }, (_, index) =>
    world.addMachine({ group: `group-${index % GROUPS}` }),
  );
  const going = machines.slice(0, notices);
  addWorkloads(
    cluster,
    going.map(({ node }) => node),
  );
  const fewestServing = followFewestServing(cluster);
  const agent = world.startAgent();
  await clock.advance(10 * SECOND);

  const [began, calls, cpu] = [clock.now(), cloud.calls.length, process.cpuUsage()];
  for (const { id } of going) cloud.groups.scaleIn(id);
  await world.runUntil(() => cloud.hooks.actions.every(({ outcome }) => outcome), 20 * MINUTE);
  const { user, system } = process.cpuUsage(cpu);
  agent.kill();
  return {
    Nodes: nodes,
    Notices: notices,
    Completed: cloud.hooks.actions.filter(({ outcome }) => outcome === 'CONTINUE').length,
    'Fewest serving': `${fewestServing()} of ${REPLICAS}`,
    'Last release, simulated': `${((clock.now() - began) / 1000).toFixed(0)} s`,
    'AWS calls per notice': ((cloud.calls.length - calls) / notices).toFixed(1),
    'Processor time per notice': `${((user + system) / 1000 / notices).toFixed(1)} ms`,
  };
}

export default async function run() {
  const { random } = Math;
  await wave(100, 20);
  printTable([await wave(500, 100), await wave(5000, 1000)]);
  Math.random = random;
  console.log(
    `The real coordinator and drain on the fake clock, with Kubernetes and AWS simulated at 1 to 41 ms a call. ` +
      `${GROUPS} groups; ${PODS_A_NODE} pods on each node that goes, in workloads of ${REPLICAS} that share one namespace. ` +
      `Processor time includes that of the simulated controllers and scheduler.\n`,
  );
}
