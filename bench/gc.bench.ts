import { availableParallelism } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { PODS } from '../src/lib/kubernetes/resources.ts';
import { WatchCache } from '../src/lib/kubernetes/watch-cache.ts';
import { systemClock as clock } from '../src/lib/time/clock.ts';
import { childScope } from '../src/lib/time/wait.ts';
import { startControlPlane } from '../test/beds/control-plane.ts';
import { GC_RULES, installWorkflows, openScene } from '../test/gc/pods.ts';
import { BIN, start as startProcess, startLastcall, until } from '../test/support/processes.ts';
import { multiplyPod, podName } from './support/finished-pods.ts';
import { cpuMsOf, memoryOf, percentile, printTable } from './support/measure.ts';

const BACKLOG = 12_000;
const WAITING = 20_000;
const PER_SECOND = 50;
const STEADY_SECONDS = 8;
const DELAY_MS = 2000;
const IDLE_MS = 3000;
const CHART_FLAGS = ['--optimize-for-size', '--max-semi-space-size=1'];

const seconds = (ms) => `${(ms / 1000).toFixed(1)} s`;

export default async function gc() {
  const plane = await startControlPlane({ controllers: false, scheduler: false });
  await installWorkflows(plane);
  const user = await plane.addUser('gc', GC_RULES);
  const start = ({ namespace }, ...args) =>
    startLastcall(['gc', '--kubeconfig', user.kubeconfig, '-n', namespace, ...args]);
  printTable([
    await steady(plane, start),
    ...(await backlog(plane, start, user)),
    ...(await waiting(plane, user)),
  ]);
  console.log(
    'A real etcd and API server share the machine with the client. Pods belong to one finished workflow, and no ' +
      'kubelet runs. kubectl is `delete pods --field-selector=status.phase==Succeeded --wait=false`, its fastest ' +
      "form. The floor is the servers' own processor time, spread over all cores. " +
      "Lateness runs from the write of the pod's last status, plus the delay, to a watch's report of its deletion.",
  );
  await plane.stop();
}

async function finishedPods(plane, count) {
  const scene = await openScene(plane);
  const owner = await scene.workflow('flow', 'Succeeded');
  await multiplyPod(plane, await scene.pod(podName(0), { owner }), count);
  return scene;
}

async function backlog(plane, start, user) {
  const serversCpuMs = () =>
    cpuMsOf(plane.processes.apiServer.child.pid) + cpuMsOf(plane.processes.etcd.child.pid);
  const timeToClear = async (clear) => {
    const scene = await finishedPods(plane, BACKLOG);
    // The API server's cache is still taking them in.
    await sleep(1000);
    const [began, usedMs] = [performance.now(), serversCpuMs()];
    const { code, stderr } = await clear(scene).exited;
    const took = {
      ms: performance.now() - began,
      floorMs: (serversCpuMs() - usedMs) / availableParallelism(),
    };
    if (code !== 0 || (await scene.names()).length > 0) throw new Error(`Pods are left: ${stderr}`);
    return took;
  };
  const before = user.requests().length;
  const ours = await timeToClear((scene) => start(scene, '--once', '--rate', 'unlimited'));
  const requests = user.requests().length - before;
  const flags = [
    '--field-selector=status.phase==Succeeded',
    '--wait=false',
    `--kubeconfig=${user.kubeconfig}`,
  ];
  const kubectl = await timeToClear(({ namespace }) =>
    plane.kubectl(['delete', 'pods', '-n', namespace, ...flags]),
  );
  return [
    [
      `${(kubectl.ms / ours.ms).toFixed(2)}x kubectl (${seconds(ours.ms)} against ${seconds(kubectl.ms)})`,
      '1.5x',
    ],
    [`${(ours.ms / ours.floorMs).toFixed(2)}x the floor of ${seconds(ours.floorMs)}`, ''],
    [`${(requests / BACKLOG).toFixed(3)} requests per pod`, '1, and the pages of the list'],
  ].map(([Measured, Target]) => ({ Work: `a backlog of ${BACKLOG} pods`, Measured, Target }));
}

async function steady(plane, start) {
  const count = PER_SECOND * STEADY_SECONDS;
  const scene = await openScene(plane);
  const owner = await scene.workflow('flow', 'Running');
  await multiplyPod(plane, await scene.pod(podName(0), { owner, phase: 'Running' }), count);
  const dueAt = new Map();
  const lateness = [];
  const scope = childScope(plane.signal);
  await new WatchCache({
    client: plane.client,
    clock,
    resource: PODS,
    namespace: scene.namespace,
    project: ({ metadata }) => metadata.name,
    onChange: (after, before) => after ?? lateness.push(clock.now() - dueAt.get(before)),
  }).start(scope.signal);
  const collector = start(scene, '--delete-delay', `${DELAY_MS}ms`);
  await collector.said('collecting');
  const finishing = Array.from({ length: count }, async (_, index) => {
    await sleep((index * 1000) / PER_SECOND);
    dueAt.set(podName(index), clock.now() + DELAY_MS);
    await scene.finish(podName(index));
  });
  await Promise.all(finishing);
  await until(() => lateness.length === count);
  scope.abort();
  await collector.stop();
  const [least, p99] = [0, 0.99].map((fraction) => percentile(lateness, fraction));
  return {
    Work: `${PER_SECOND} pods finishing a second`,
    Measured: `99% within ${p99} ms of due; the soonest ${least} ms after`,
    Target: '99% within 1 s, none early',
  };
}

/** With the flags for Node that the chart passes, and without. */
async function waiting(plane, user) {
  const { namespace } = await finishedPods(plane, WAITING);
  const args = [BIN, 'gc', '--kubeconfig', user.kubeconfig, '-n', namespace, '--delete-delay', '24h'];
  return [
    ...(await atRest(
      startProcess(process.execPath, [...CHART_FLAGS, ...args]),
      'as the chart runs it',
      '130 MiB',
    )),
    ...(await atRest(startProcess(process.execPath, args), "with Node's defaults", '')),
  ];
}

async function atRest(collector, how, target) {
  await collector.said(`finished=${WAITING}`);
  await sleep(1000);
  const { pid } = collector.child;
  const usedMs = cpuMsOf(pid);
  await sleep(IDLE_MS);
  const { rss, peak } = memoryOf(pid);
  const idleMs = cpuMsOf(pid) - usedMs;
  await collector.stop();
  const Work = `${WAITING} pods waiting, ${how}`;
  return [
    { Work, Measured: `${rss.toFixed(0)} MiB RSS (peak ${peak.toFixed(0)})`, Target: target },
    { Work, Measured: `${idleMs} ms of processor time in ${seconds(IDLE_MS)}`, Target: 'none' },
  ];
}
