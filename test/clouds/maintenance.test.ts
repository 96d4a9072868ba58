// One node's maintenance on Azure and Compute Engine, with the fake cluster and the fake clock.
import { expect, test } from 'vitest';
import { openAzure } from '../../src/clouds/azure/cloud.ts';
import { openGcp } from '../../src/clouds/gcp/cloud.ts';
import { Coordinator } from '../../src/core/coordinator.ts';
import { DEFAULT_POLICY } from '../../src/core/policy.ts';
import { Drainer } from '../../src/hosts/kubernetes/drain/drainer.ts';
import { KubernetesHost } from '../../src/hosts/kubernetes/host.ts';
import { Client } from '../../src/lib/kubernetes/client.ts';
import { HOUR, MINUTE, SECOND } from '../../src/lib/time/duration.ts';
import { childScope } from '../../src/lib/time/wait.ts';
import { job, node, pod, statefulSet } from '../beds/kubelet-workloads.ts';
import { AzureStandIn } from '../fakes/azure.ts';
import { GcpStandIn } from '../fakes/gcp.ts';
import { FakeKubernetes } from '../fakes/kubernetes/cluster.ts';
import { FakeClock } from '../support/fake-clock.ts';
import { recordingLogger } from '../support/logger.ts';

const pinned = statefulSet({ name: 'db', podSpec: { nodeSelector: { 'kubernetes.io/hostname': 'a' } } });

/** The agent of node `a`, on which the workloads run. */
async function startAgent(StandIn, open, workloads, nodeOptions) {
  const clock = new FakeClock();
  const [cloud, cluster] = [new StandIn(clock), new FakeKubernetes(clock, { lagMs: 20 })];
  const vm = cloud.addVm();
  for (const each of [{ name: 'a', ...nodeOptions }, { name: 'b' }]) cluster.create(node(each));
  for (const manifest of workloads) cluster.establish(manifest, ['a']);

  const { signal } = childScope(new AbortController().signal);
  const base = { client: new Client(cluster), clock, log: recordingLogger(clock) };
  const own = { name: 'a', instanceId: vm };
  const host = new KubernetesHost({ ...base, own, marks: {}, drainer: new Drainer(base) });
  const settings = {
    tries: 1,
    wanted: new Set(['maintenance', 'scale-in', 'spot']),
    approves: true,
    bootedAt: 0,
  };
  void open({ ...base, ...settings, server: cloud.serverOf(vm) }, signal).then((adapter) =>
    new Coordinator({ ...base, host, cloud: adapter, policy: DEFAULT_POLICY, onEvent() {} }).run(signal),
  );
  await clock.advance(5 * SECOND);
  const runOf = (app) => [...cluster.kubelets.runs.values()].find((run) => run.app === app);
  return { clock, cloud, vm, runOf };
}

test("Azure's maintenance is approved only once the daemons could ship the last logs, and they stay", async () => {
  const ownerReferences = [{ kind: 'DaemonSet', name: 'logs', uid: 'logs', controller: true }];
  const workloads = [
    job({ name: 'report', runMs: MINUTE }),
    pod({ name: 'logs', metadata: { ownerReferences } }),
  ];
  const taints = [{ key: 'added-later', effect: 'NoSchedule' }];
  const { clock, cloud, vm, runOf } = await startAgent(AzureStandIn, openAzure, workloads, { taints });
  const event = cloud.schedule('Redeploy', vm);
  await clock.advance(2 * MINUTE);
  expect(Math.round((event.approved.at - runOf('report').endedAt) / SECOND)).toBe(5);
  expect(runOf('logs').sigtermAt).toBeUndefined();
});

test('a delete is not approved ahead of a preemption, so daemons keep their last seconds', async () => {
  const { clock, cloud, vm, runOf } = await startAgent(AzureStandIn, openAzure, [
    job({ name: 'report', runMs: HOUR }),
  ]);
  const event = cloud.schedule('Terminate', vm);
  await clock.advance(10 * SECOND);
  cloud.schedule('Preempt', vm);
  await clock.advance(20 * SECOND);
  expect([runOf('report').endedAt > 0, event.approved]).toEqual([true, undefined]);
});

test('on Azure a pod that can run nowhere else goes last, just before the approval', async () => {
  const workloads = [pinned, job({ name: 'report', runMs: 10 * MINUTE })];
  const { clock, cloud, vm, runOf } = await startAgent(AzureStandIn, openAzure, workloads);
  const event = cloud.schedule('Reboot', vm);
  await clock.advance(11 * MINUTE);
  expect(event.approved.at - runOf('db').sigtermAt).toBeLessThan(SECOND);
});

test('on Compute Engine such a pod goes just in time for its grace period', async () => {
  const { clock, cloud, vm, runOf } = await startAgent(GcpStandIn, openGcp, [pinned]);
  const stopsAt = clock.now() + HOUR;
  cloud.stopForMaintenance(vm);
  await clock.advance(HOUR - SECOND);
  expect(runOf('db').how).toBe('eviction');
  expect(Math.round((stopsAt - runOf('db').sigtermAt) / SECOND)).toBe(42);
});
