import { setTimeout as sleep } from 'node:timers/promises';
import { systemClock } from '../src/lib/time/clock.ts';
import { openAgentBed } from '../test/cli/agent/bed.ts';
import { startControlPlane } from '../test/beds/control-plane.ts';
import { pod } from '../test/beds/kubelet-workloads.ts';
import { startKubelet } from '../test/beds/kubelet.ts';
import { AzureStandIn } from '../test/fakes/azure.ts';
import { GcpStandIn } from '../test/fakes/gcp.ts';
import { until } from '../test/support/processes.ts';
import { podLauncher } from './support/daemonset-pod.ts';
import { cpuMsOf, median, memoryOf, printTable } from './support/measure.ts';

const NOTICES = 7;
const PODS = 10;
const POLL_MS = 1000;
const PEER_POLL_MS = 5000;
const SETTLE_MS = 5000;
const IDLE_MS = 20_000;

const PEERS = {
  gcp: {
    path: '/computeMetadata/v1/instance/preempted',
    headers: { 'metadata-flavor': 'Google' },
    announce: (cloud, vm) => cloud.preempt(vm),
    sign: 'TRUE',
  },
  azure: {
    path: '/metadata/scheduledevents?api-version=2020-07-01',
    headers: { metadata: 'true' },
    announce: (cloud, vm) => cloud.schedule('Reboot', vm),
    sign: 'Reboot',
  },
};

/** How long a bare poll takes only to see a notice, for notices that arrive evenly between two polls. */
function timePolls({ cloud, urlOf }, { path, headers, announce, sign }) {
  const rounds = Array.from({ length: NOTICES }, async (_, round) => {
    const vm = cloud.addVm();
    let announcedAt;
    setTimeout(
      () => ((announcedAt = Date.now()), announce(cloud, vm)),
      (PEER_POLL_MS * (round + 0.5)) / NOTICES,
    );
    for (;;) {
      const reply = await fetch(urlOf(vm) + path, { headers });
      if (!reply.ok) throw new Error(`${path} answered ${reply.status}`);
      if ((await reply.text()).includes(sign)) return Date.now() - announcedAt;
      await sleep(PEER_POLL_MS);
    }
  });
  return Promise.all(rounds);
}

export default async function otherClouds() {
  const plane = await startControlPlane({ controllers: false, scheduler: false });
  const stage = await openAgentBed(plane, await startKubelet(plane));
  const launch = await podLauncher(stage);
  const [azure, gcp] = await Promise.all(
    [new AzureStandIn(systemClock), new GcpStandIn(systemClock)].map(async (cloud) => ({
      cloud,
      ...(await cloud.serve()),
    })),
  );
  let nodes = 0;

  async function startAgent({ cloud, urlOf }) {
    const [vm, node] = [cloud.addVm(), `node-${nodes++}`];
    await stage.kubelet.addNode({ name: node, providerID: cloud.vms.get(vm).providerId });
    const names = Array.from({ length: PODS }, (_, at) => `${node}-${at}`);
    await plane.createAll(names.map((name) => pod({ name, namespace: stage.namespace, node })));
    await until(() => names.every((name) => stage.kubelet.recordOf(name)?.readyAt));
    const agent = launch(node, urlOf(vm));
    await agent.said('started');
    const firstEviction = () =>
      stage.user
        .requests()
        .find(({ resource, name }) => resource === 'pods/eviction' && name.startsWith(`${node}-`)).at;
    const lastEnd = () => Math.max(...names.map((name) => stage.kubelet.recordOf(name).endedAt));
    return { vm, agent, firstEviction, lastEnd };
  }

  const [preemptionMs, eventMs, approvalMs] = [[], [], []];
  for (let round = 0; round < NOTICES; round++) {
    const [onGcp, onAzure] = await Promise.all([startAgent(gcp), startAgent(azure)]);
    await sleep(POLL_MS);
    const preemptedAt = Date.now();
    gcp.cloud.preempt(onGcp.vm);
    await onGcp.agent.said(' drained');
    preemptionMs.push(onGcp.firstEviction() - preemptedAt);

    // Events arrive evenly across the time between two polls.
    const polledAt = azure.cloud.requests.at(-1).at;
    await sleep((polledAt + (POLL_MS * (round + 0.5)) / NOTICES - Date.now() + 2 * POLL_MS) % POLL_MS);
    const scheduledAt = Date.now();
    const event = azure.cloud.schedule('Reboot', onAzure.vm);
    await until(() => event.approved);
    eventMs.push(onAzure.firstEviction() - scheduledAt);
    approvalMs.push(event.approved.at - onAzure.lastEnd());
    await Promise.all([onGcp.agent.stop(), onAzure.agent.stop()]);
    azure.cloud.end(event);
  }

  const [gcpPollMs, azurePollMs] = await Promise.all([
    timePolls(gcp, PEERS.gcp),
    timePolls(azure, PEERS.azure),
  ]);
  const pids = (await Promise.all([gcp, azure].map(startAgent))).map(({ agent }) => agent.child.pid);
  await sleep(SETTLE_MS);
  const before = pids.map(cpuMsOf);
  await sleep(IDLE_MS);
  const [idleGcp, idleAzure] = pids.map((pid, at) => {
    const share = (100 * (cpuMsOf(pid) - before[at])) / IDLE_MS;
    return `${memoryOf(pid).rss.toFixed(1)} MiB, ${share.toFixed(2)}% of a core`;
  });
  await stage.close();
  for (const { close } of [azure, gcp]) close();
  await plane.stop();

  const ms = (values) => `${Math.round(median(values))} ms`;
  printTable(
    [
      ['Compute Engine: preemption to first eviction, median', ms(preemptionMs), '100 ms', ms(gcpPollMs)],
      ['Azure: event to first eviction, median', ms(eventMs), '700 ms', ms(azurePollMs)],
      ["Azure: last pod's exit to approval, median", ms(approvalMs), '200 ms'],
      ['Compute Engine: idle', idleGcp, '70 MiB, 0.5%'],
      ['Azure: idle', idleAzure, '70 MiB, 0.5%'],
    ].map(([what, measured, target, poll = '']) => ({
      'Other clouds': what,
      Measured: measured,
      Target: target,
      'A poll every 5 s sees it': poll,
    })),
  );
  console.log(
    `A real API server, and stand-ins for kubelets and instance metadata. ${NOTICES} agents on each cloud, each run as the chart runs it, with ${PODS} pods on its node; ` +
      `evictions are timed by the audit log. Azure's poll of once a second costs 500 ms at the median. The 5 s poll is a loop of ours, as other handlers have, and evicts nothing. Idle figures cover ${IDLE_MS / 1000} s, from ${SETTLE_MS / 1000} s after the start.`,
  );
}
