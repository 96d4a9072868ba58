import { Agent } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { PODS } from '../src/lib/kubernetes/resources.ts';
import { send, openGuardBed } from '../test/guard/bed.ts';
import { until } from '../test/support/processes.ts';
import { appName, podManifest, populate } from './guard/population.ts';
import { podName } from './support/finished-pods.ts';
import { cpuMsOf, median, memoryOf, percentile, printTable } from './support/measure.ts';

const SAMPLES = 200;
const BURST = 500;
/** A kubectl drain or a large scale-up has about this many requests under way. */
const IN_FLIGHT = 16;
const IDLE_MS = 10_000;
const SIZES = { small: { apps: 20, pods: 200 }, large: { apps: 2000, pods: 20_000 } };
const ms = (value) => `${value.toFixed(1)} ms`;

export default async function guard() {
  const stage = await openGuardBed({ controllers: false, scheduler: false });
  stage.kubelet.stop();
  const [rows, costs] = [[], []];
  await populate(stage.plane, 'plain', SIZES.small, false);
  for (const [namespace, size] of Object.entries(SIZES)) {
    await populate(stage.plane, namespace, size, true);
    const began = performance.now();
    const leader = await stage.startGuard();
    const readyMs = performance.now() - began;
    await leader.said('leading');
    const standby = await stage.startGuard();
    for (const [hook, Work, replica] of [
      ['pods', "A pod's creation", leader],
      ['evictions', 'An eviction', leader],
      ['evictions', 'An eviction, by way of the standby', standby],
    ]) {
      rows.push({ Pods: size.pods, Work, ...(await latencyOf(stage, replica, hook, namespace, size)) });
    }
    const { pid } = leader.child;
    // Past the garbage collection that follows the load.
    await sleep(IDLE_MS / 2);
    const before = cpuMsOf(pid);
    await sleep(IDLE_MS);
    const { rss, peak } = memoryOf(pid);
    costs.push({
      Pods: size.pods,
      'Services and Deployments': size.apps,
      'Ready after': `${(readyMs / 1000).toFixed(1)} s`,
      Memory: `${rss.toFixed(0)} MiB`,
      Peak: `${peak.toFixed(0)} MiB`,
      'Idle processor': `${((100 * (cpuMsOf(pid) - before)) / IDLE_MS).toFixed(1)}%`,
    });
    await stage.stopGuards('SIGTERM');
  }
  await stage.stop();

  console.log(
    `Dry runs through a real API server. Added: the median of ${SAMPLES} in a guarded namespace, less that in a plain ` +
      `one, taken in turn. The burst is ${BURST} requests, ${IN_FLIGHT} at a time: its share within 25 ms is the API ` +
      "server's own measure of the webhook, on cores that they share. Direct: the 99th percentile of the same burst, " +
      'posted straight to the guard. Targets: 5 ms added, and 99% within 25 ms.\n',
  );
  printTable(rows);
  console.log(
    "The leader, with the chart's flags, after those requests. Targets: 200 MiB, and no idle time.\n",
  );
  printTable(costs);
}

async function latencyOf({ plane, setWebhooks, caBundle }, { port, child }, hook, namespace, { apps }) {
  await setWebhooks((path) => ({ clientConfig: { url: `https://127.0.0.1:${port}/${path}` } }));
  const objectFor = (within, index) =>
    hook === 'pods'
      ? podManifest(within, appName(index), 'new')
      : { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: podName(index), namespace: within } };
  const through = (within, index) => {
    const target = hook === 'pods' ? {} : { name: podName(index), subresource: 'eviction' };
    const request = {
      verb: 'create',
      resource: PODS,
      namespace: within,
      query: { dryRun: 'All' },
      ...target,
    };
    return plane.client.api.request({ ...request, body: objectFor(within, index) }, plane);
  };
  const counts = () => webhookCounts(plane, hook);
  const { all: first } = await counts();
  await until(
    async () =>
      (await burst((index) => through(namespace, index % apps), 100)) && (await counts()).all > first,
  );

  const [guarded, plain] = [[], []];
  for (let index = 0; index < SAMPLES; index++) {
    guarded.push(await timed(() => through(namespace, index % apps)));
    plain.push(await timed(() => through('plain', index % SIZES.small.apps)));
  }
  const before = await counts();
  await burst((index) => through(namespace, index % apps), BURST);
  const after = await counts();
  if (after.all - before.all < BURST || after.failed > before.failed)
    throw new Error('the guard was skipped');

  const agent = new Agent({ keepAlive: true, ca: await caBundle() });
  const post = async (index) => {
    const request = { uid: 'u', operation: 'CREATE', dryRun: true, namespace, name: podName(index % apps) };
    const review = JSON.stringify({ request: { ...request, object: objectFor(namespace, index % apps) } });
    const { body } = await send({ port, path: `/${hook}`, agent }, review);
    if (hook === 'pods' && !body.includes('JSONPatch')) throw new Error(`no delay was added: ${body}`);
  };
  await burst(post, IN_FLIGHT);
  const cpuBefore = cpuMsOf(child.pid);
  const direct = await burst(post, BURST);
  const cpuMs = cpuMsOf(child.pid) - cpuBefore;
  agent.destroy();
  return {
    Without: ms(median(plain)),
    Added: ms(median(guarded) - median(plain)),
    'Within 25 ms in a burst': `${((100 * (after.quick - before.quick)) / (after.all - before.all)).toFixed(1)}%`,
    Direct: ms(percentile(direct, 0.99)),
    'Processor time of each': ms(cpuMs / BURST),
  };
}

async function timed(work) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

/** Resolves to the time that each request took. */
async function burst(request, count) {
  const times = [];
  let next = 0;
  const worker = async () => {
    for (let index; (index = next++) < count;) times.push(await timed(() => request(index)));
  };
  await Promise.all(Array.from({ length: IN_FLIGHT }, worker));
  return times;
}

async function webhookCounts(plane, hook) {
  const { stdout } = await plane.kubectl(['get', '--raw', '/metrics']).exited;
  const lines = stdout.split('\n').filter((line) => line.includes(`name="${hook}.guard.lastcall"`));
  const sum = (pattern) =>
    lines
      .filter((line) => pattern.test(line))
      .reduce((total, line) => total + Number(line.split(' ').at(-1)), 0);
  return {
    all: sum(/^apiserver_admission_webhook_admission_duration_seconds_count/),
    quick: sum(/^apiserver_admission_webhook_admission_duration_seconds_bucket.*le="0.025"/),
    failed: sum(/^apiserver_admission_webhook_fail_open_count/),
  };
}
