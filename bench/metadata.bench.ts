import { setTimeout as sleep } from 'node:timers/promises';
import { startControlPlane } from '../test/beds/control-plane.ts';
import { pod } from '../test/beds/kubelet-workloads.ts';
import { startKubelet } from '../test/beds/kubelet.ts';
import { openAgentBed } from '../test/cli/agent/bed.ts';
import { probed } from '../test/compat/nth/on-node.ts';
import { until } from '../test/support/processes.ts';
import { podLauncher } from './support/daemonset-pod.ts';
import { cpuMsOf, median, memoryOf, percentile, printTable } from './support/measure.ts';

const NOTICES = 15;
const PODS = 30;
const SETTLE_MS = 10_000;
const IDLE_MS = 30_000;

export default async function metadataMode() {
  const plane = await startControlPlane({ controllers: false, scheduler: false });
  const stage = await openAgentBed(plane, await startKubelet(plane));
  stage.addGroup({ hooks: [] });
  const launch = await podLauncher(stage);
  const [readyMs, evictionMs, peaks] = [[], [], []];

  async function startAgent(args = []) {
    const machine = await stage.addMachine();
    const names = Array.from({ length: PODS }, (_, at) => `${machine.name}-${at}`);
    await plane.createAll(names.map((name) => pod({ name, namespace: stage.namespace, node: machine.name })));
    await until(() => names.every((name) => stage.kubelet.recordOf(name)?.readyAt));
    await sleep(300);
    const began = performance.now();
    const agent = await probed((probes) =>
      launch(machine.name, stage.aws.metadataUrl(machine.id), [...probes, ...args]),
    );
    readyMs.push(performance.now() - began);
    return { machine, agent, pid: agent.child.pid };
  }

  for (let round = 0; round < NOTICES; round++) {
    const { machine, agent, pid } = await startAgent();
    // Notices arrive evenly across the time between two polls.
    await sleep(600 + (600 * (round + 0.5)) / NOTICES);
    const noticeAt = Date.now();
    stage.cloud.ec2.interrupt(machine.id);
    await agent.said('released');
    const first = stage.user
      .requests()
      .find(({ resource, name }) => resource === 'pods/eviction' && name.startsWith(machine.name));
    evictionMs.push(first.at - noticeAt);
    peaks.push(memoryOf(pid).peak);
    await agent.stop();
  }

  const idle = [await startAgent(), await startAgent(['--enable-prometheus-server'])];
  await sleep(SETTLE_MS);
  const before = idle.map(({ pid }) => cpuMsOf(pid));
  await sleep(IDLE_MS);
  const [plain, metered] = idle.map(({ pid }, at) => ({
    rss: `${memoryOf(pid).rss.toFixed(1)} MiB`,
    cpu: `${((100 * (cpuMsOf(pid) - before[at])) / IDLE_MS).toFixed(2)}% of a core`,
  }));
  await stage.close();
  await plane.stop();

  const ms = (value) => `${Math.round(value)} ms`;
  printTable(
    [
      ['Spot notice to first eviction, median', ms(median(evictionMs)), '500 ms'],
      ['Spot notice to first eviction, slowest', ms(percentile(evictionMs, 1)), ''],
      ['Start to ready, median', ms(median(readyMs)), '500 ms'],
      ['Resident memory, idle', plain.rss, '70 MiB'],
      ['Resident memory, idle, serving metrics', metered.rss, ''],
      [`Peak memory, draining ${PODS} pods, median`, `${median(peaks).toFixed(1)} MiB`, ''],
      ['Processor, idle', plain.cpu, '0.5%'],
    ].map(([what, measured, target]) => ({ 'Metadata mode': what, Measured: measured, Target: target })),
  );
  console.log(
    `A real API server, and stand-ins for kubelets and instance metadata. ${NOTICES} agents, one after another, each run as the chart runs it, with probes on and ${PODS} pods on its node; ` +
      `the eviction is timed by the audit log, and readiness by /readyz. Idle figures cover ${IDLE_MS / 1000} s, from ${SETTLE_MS / 1000} s after the start.`,
  );
}
