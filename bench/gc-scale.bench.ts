import { Collector } from '../src/gc/collector.ts';
import { rowOf, tableOf } from '../src/gc/report.ts';
import { planDeletes } from '../src/gc/plan.ts';
import { sweep } from '../src/gc/sweep.ts';
import { Client } from '../src/lib/kubernetes/client.ts';
import { createLogger } from '../src/lib/telemetry/logger.ts';
import { FakeClock } from '../test/support/fake-clock.ts';
import { childScope } from '../src/lib/time/wait.ts';
import { FakeKubernetes } from '../test/fakes/kubernetes/cluster.ts';
import { printTable } from './support/measure.ts';

const SIZES = [10_000, 100_000];
const POLICY = { strategy: 'OnPodSuccess', deleteDelayMs: 90_000, maxHoldMs: 3_600_000 };

export default async function gcScale() {
  const works = { 'the controller deletes them': collect, '`--dry-run`, then `--once`': listAndSweep };
  const rows = [];
  for (const [Work, work] of Object.entries(works)) {
    const times = [];
    for (const count of SIZES) times.push(await cpuMsFor(work, count));
    rows.push({
      Work,
      ...Object.fromEntries(SIZES.map((count, index) => [`${count} pods`, `${times[index].toFixed(0)} ms`])),
      Growth: `${(times[1] / times[0]).toFixed(1)}x`,
      Target: '10x, which is linear',
    });
  }
  printTable(rows);
  console.log(
    'Processor time on the fake clock, against an API in memory, whose own time is included, but no HTTP or JSON. A third of the pods share ' +
      'one Job, which changes once for each; a third have a Job each; the Jobs of the rest are gone.',
  );
}

async function cpuMsFor(work, count) {
  const clock = new FakeClock();
  const world = worldOf(count, new Date(clock.now()).toISOString());
  const cluster = new FakeKubernetes(clock);
  for (const [plural, objects] of Object.entries(world)) {
    for (const object of objects) cluster.api.put(plural, object);
  }
  await clock.advance(0);
  const log = createLogger({ clock, level: 'info', json: true, write() {} });
  const scope = childScope(new AbortController().signal);
  const before = process.cpuUsage();
  await work(
    { client: new Client(cluster), clock, log, policy: POLICY, rate: Infinity },
    scope.signal,
    cluster,
    world,
  );
  const { user, system } = process.cpuUsage(before);
  scope.abort();
  const left = cluster.api.all('pods').length;
  if (left > 0) throw new Error(`${left} of ${count} pods are left`);
  return (user + system) / 1000;
}

const metadataOf = (name, more) => ({ name, namespace: 'batch', uid: name, ...more });

function worldOf(count, finishedAt) {
  const status = { phase: 'Succeeded', containerStatuses: [{ state: { terminated: { finishedAt } } }] };
  const jobs = [{ metadata: metadataOf('shared') }];
  const pods = Array.from({ length: count }, (_, index) => {
    const name = ['shared', `own-${index}`, `gone-${index}`][index % 3];
    if (name.startsWith('own')) jobs.push({ metadata: metadataOf(name) });
    const ownerReferences = [{ apiVersion: 'batch/v1', kind: 'Job', name, uid: name, controller: true }];
    return { metadata: metadataOf(`pod-${index}`, { ownerReferences }), spec: { nodeName: 'node' }, status };
  });
  return { pods, jobs };
}

async function collect(deps, signal, { api }, { pods }) {
  void new Collector(deps, undefined, signal).run();
  await deps.clock.advance(0);
  for (let version = 2; version < pods.length / 3; version++) {
    api.put('jobs', { metadata: metadataOf('shared') });
  }
  await deps.clock.advance(2 * POLICY.deleteDelayMs);
}

async function listAndSweep(deps, signal) {
  const { pods } = await planDeletes(deps, {}, signal);
  await deps.clock.advance(2 * POLICY.deleteDelayMs);
  const now = deps.clock.now();
  const rows = pods.map((planned) => rowOf(planned, now));
  tableOf(rows, now);
  await sweep(deps, pods, () => {}, signal);
}
