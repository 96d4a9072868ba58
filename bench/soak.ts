// npm run bench:soak: 2,000 terminations through one agent on the real control plane. Fails if anything grows.
import { once } from 'node:events';
import { readdirSync, readlinkSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { pod } from '../test/beds/kubelet-workloads.ts';
import { sealEnvironment } from '../test/support/environment.ts';
import { until } from '../test/support/processes.ts';
import { startFleet } from './agent/fleet.ts';
import { printTable } from './support/measure.ts';

const TERMINATIONS = 2000;
const AT_ONCE = 50;
const SAMPLE_EVERY = 400;

sealEnvironment();
const fleet = await startFleet();
const { cloud, plane, namespace } = fleet;
fleet.addGroup({ terminatingMs: 300 });
await fleet.addMachines(1);
const probe = new URL('agent/probe.mjs', import.meta.url);
const agent = await fleet.startAgent(['--log-level', 'info'], 'leading', {
  env: { ...fleet.aws.env, NODE_OPTIONS: `--expose-gc --import=${probe.href}` },
  stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
});

async function wave() {
  const machines = await fleet.addMachines(AT_ONCE);
  await plane.createAll(machines.map(({ name }) => pod({ name, node: name, namespace, exitMs: 50 })));
  for (const { id } of machines) cloud.groups.scaleIn(id);
  await until(() => machines.every((machine) => fleet.actionOf(machine)?.outcome), { everyMs: 100 });
  await Promise.all(machines.map(({ name }) => plane.remove('Node', { name })));
  return machines.filter((machine) => fleet.actionOf(machine).outcome === 'CONTINUE').length;
}

async function sample(completed) {
  await until(() => cloud.queue.messages.length === 0);
  // Long enough for idle connections to close.
  await sleep(7000);
  agent.child.send('sample');
  const [{ rss, heapUsed, timers }] = await once(agent.child, 'message');
  const folder = `/proc/${agent.child.pid}/fd`;
  const sockets = readdirSync(folder).filter((fd) =>
    readlinkSync(`${folder}/${fd}`).startsWith('socket:'),
  ).length;
  const mebibytes = (bytes) => Number((bytes / 2 ** 20).toFixed(1));
  return {
    Terminations: completed,
    'RSS, MiB': mebibytes(rss),
    'Heap, MiB': mebibytes(heapUsed),
    Sockets: sockets,
    Timers: timers,
  };
}

const rows = [];
let completed = 0;
for (let begun = AT_ONCE; begun <= TERMINATIONS; begun += AT_ONCE) {
  completed += await wave();
  if (begun % SAMPLE_EVERY === 0) rows.push(await sample(completed));
}
await fleet.stop();
printTable(rows);
const grown = Object.entries({ 'Heap, MiB': 3, Sockets: 3, Timers: 3 }).filter(
  ([name, noise]) => rows.at(-1)[name] > rows[0][name] + noise,
);
for (const [name] of grown) console.error(`Grew: ${name}`);
process.exitCode = grown.length === 0 && completed === TERMINATIONS ? 0 : 1;
