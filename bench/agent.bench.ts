import { setTimeout as sleep } from 'node:timers/promises';
import { pod } from '../test/beds/kubelet-workloads.ts';
import { until } from '../test/support/processes.ts';
import { DEFAULTS, startFleet } from './agent/fleet.ts';
import { cpuMsOf, median, memoryOf, percentile, printTable } from './support/measure.ts';

const SINGLES = 30;
const WAVE = 200;
const IDLE = { nodes: 1000, groups: 50, pods: 3000, ms: 20_000 };

/** Milliseconds from the start of `act` until the watch has shown every machine cordoned. */
async function timeToCordon(fleet, machines, act) {
  const began = performance.now();
  await Promise.all(machines.map(act));
  await until(() => machines.every(({ name }) => fleet.cordonedAt.has(name)), { everyMs: 20 });
  return Math.max(...machines.map(({ name }) => fleet.cordonedAt.get(name))) - began;
}

async function oneByOne(fleet, machines, act) {
  const times = [];
  for (const machine of machines) {
    times.push(await timeToCordon(fleet, [machine], act));
    await sleep(100);
  }
  return times;
}

async function reaction() {
  const fleet = await startFleet();
  const { cloud, plane, namespace } = fleet;
  fleet.addGroup();
  const sets = [];
  for (const count of [SINGLES, SINGLES, WAVE, WAVE]) sets.push(await fleet.addMachines(count));
  const [singles, singlesByHand, wave, waveByHand] = sets;
  const pods = wave.flatMap(({ name }) =>
    [1, 2, 3].map((n) => pod({ name: `${name}-${n}`, node: name, namespace, exitMs: 200 })),
  );
  await plane.createAll(pods);
  await until(() => fleet.kubelet.records.filter(({ readyAt }) => readyAt).length === pods.length);
  const agent = await fleet.startAgent(DEFAULTS);
  await sleep(3000);

  const patch = ({ name }) => plane.patch('Node', { name }, { spec: { unschedulable: true } });
  const floor = await oneByOne(fleet, singlesByHand, patch);
  const times = await oneByOne(fleet, singles, ({ id }) => cloud.groups.scaleIn(id));
  const waveFloorMs = await timeToCordon(fleet, waveByHand, patch);
  const began = Date.now();
  const waveMs = await timeToCordon(fleet, wave, ({ id }) => cloud.ec2.interrupt(id));
  await until(() => fleet.kubelet.records.every(({ sigtermAt }) => sigtermAt));
  const evictedMs = Math.max(...fleet.kubelet.records.map(({ sigtermAt }) => sigtermAt)) - began;
  const { peak } = memoryOf(agent.child.pid);
  await fleet.stop();
  return [
    {
      Work: "A hook's message to the cordon",
      lastcall: `median ${median(times).toFixed(0)} ms, 90% ${percentile(times, 0.9).toFixed(0)} ms`,
      'A bare patch': `${median(floor).toFixed(0)} ms`,
      Target: 'median 100 ms',
    },
    {
      Work: `${WAVE} spot notices at once, 3 pods a node`,
      lastcall: `all cordoned in ${(waveMs / 1000).toFixed(2)} s, all evicted in ${(evictedMs / 1000).toFixed(2)} s, peak ${peak.toFixed(0)} MiB`,
      'A bare patch': `${(waveFloorMs / 1000).toFixed(2)} s`,
      Target: 'cordoned in 3 s',
    },
  ];
}

async function idle() {
  const fleet = await startFleet();
  for (let index = 0; index < IDLE.groups; index++) fleet.addGroup({ name: `group-${index}` });
  await fleet.addMachines(IDLE.nodes, (index) => `group-${index % IDLE.groups}`);
  const rows = [];
  for (const pods of [0, IDLE.pods]) {
    await fleet.plane.createAll(
      Array.from({ length: pods }, (_, n) => pod({ name: `pod-${n}`, namespace: fleet.namespace })),
    );
    const agent = await fleet.startAgent(DEFAULTS);
    await sleep(7000);
    const [callsBefore, cpuBefore] = [fleet.cloud.calls.length, cpuMsOf(agent.child.pid)];
    await sleep(IDLE.ms);
    const calls = fleet.cloud.calls
      .slice(callsBefore)
      .filter(({ permission }) => permission.startsWith('autoscaling:'));
    const { rss, peak } = memoryOf(agent.child.pid);
    const cpu = ((cpuMsOf(agent.child.pid) - cpuBefore) / IDLE.ms) * 100;
    rows.push({
      Work: `Idle, ${IDLE.nodes} nodes in ${IDLE.groups} groups, ${pods} pods`,
      lastcall: `${calls.length} Auto Scaling calls in ${IDLE.ms / 5000} polls, ${rss.toFixed(0)} MiB (peak ${peak.toFixed(0)}), ${cpu.toFixed(1)}% of a core`,
      'A bare patch': '',
      Target: 'one call per poll, 120 MiB',
    });
    await agent.stop();
  }
  await fleet.stop();
  return rows;
}

export default async function run() {
  printTable([...(await reaction()), ...(await idle())]);
  console.log(
    'The built agent on a real API server and etcd. The kubelet and AWS are stand-ins. A cordon counts when a ' +
      `watch shows it; ${SINGLES} messages one at a time, and one wave.\n`,
  );
}
