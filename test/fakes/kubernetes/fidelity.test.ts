// The same scenes, with the same expectations, on the fake and on a real control plane.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Client } from '../../../src/lib/kubernetes/client.ts';
import { isReady } from '../../../src/lib/kubernetes/pods.ts';
import { DISRUPTION_BUDGETS, NODES, PODS, resource } from '../../../src/lib/kubernetes/resources.ts';
import { systemClock } from '../../../src/lib/time/clock.ts';
import { startControlPlane } from '../../beds/control-plane.ts';
import { deployment, node, pdb } from '../../beds/kubelet-workloads.ts';
import { startKubelet } from '../../beds/kubelet.ts';
import { missing } from '../../beds/programs.ts';
import { schedulerSeesCordon } from '../../beds/scheduler.ts';
import { FakeKubernetes } from './cluster.ts';

const DEPLOYMENTS = resource('apps/v1', 'deployments');
const REPLICA_SETS = resource('apps/v1', 'replicasets');
const call = { signal: new AbortController().signal };

const CLUSTERS = {
  fake() {
    const fake = new FakeKubernetes(systemClock);
    const create = (object) => fake.create(object);
    return { client: new Client(fake), create, addNode: (options) => create(node(options)), stop() {} };
  },
  async real() {
    const plane = await startControlPlane();
    const kubelet = await startKubelet(plane);
    return { ...plane, addNode: (options) => kubelet.addNode(options) };
  },
};

describe.for(['fake', ...(missing('kubernetes') ? [] : ['real'])])('on the %s cluster', (which) => {
  let cluster;
  beforeAll(async () => {
    cluster = await CLUSTERS[which]();
  });
  afterAll(() => cluster?.stop());

  /** Two Ready pods under a budget of one, on a cordoned node, with nowhere else to go. */
  async function scene(name, { kind = 'Deployment', ...options } = {}) {
    const { client } = cluster;
    const target = { name, namespace: 'default' };
    const list = (kinds) => client.list(kinds, { namespace: 'default', labelSelector: `app=${name}` }, call);
    const eventually = (read) => expect.poll(read, { timeout: 60_000 });
    const budget = async () => (await client.get(DISRUPTION_BUDGETS, target, call)).status;
    await cluster.addNode({ name, labels: { scene: name } });
    const podSpec = { nodeSelector: { scene: name } };
    await cluster.create({ ...deployment({ name, replicas: 2, podSpec, ...options }), kind });
    await cluster.create(pdb({ name, maxUnavailable: 1 }));
    await eventually(budget).toMatchObject({ currentHealthy: 2, desiredHealthy: 1, disruptionsAllowed: 1 });
    await client.patch(NODES, { name }, { spec: { unschedulable: true } }, call);
    await schedulerSeesCordon(cluster, name);
    const states = async () => (await list(PODS)).map(stateOf).sort();
    return { client, target, list, eventually, budget, states, pods: await list(PODS) };
  }

  test('a ReplicaSet lets go of a pod with no hash, adopts it again, and drops the unscheduled one', async () => {
    const { client, target, eventually, budget, states, pods } = await scene('adoption');
    const [{ metadata }] = pods;
    const label = (hash) =>
      client.patch(PODS, metadata, { metadata: { labels: { 'pod-template-hash': hash } } }, call);
    await label(null);
    await eventually(states).toEqual(['Ready', 'Ready with no owner', 'Unschedulable']);
    await eventually(() => client.get(DEPLOYMENTS, target, call)).toMatchObject({
      spec: {
        strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: '25%', maxUnavailable: '25%' } },
      },
      status: { replicas: 2, updatedReplicas: 2, readyReplicas: 1, unavailableReplicas: 1 },
    });
    await eventually(budget).toMatchObject({ expectedPods: 2, currentHealthy: 2, disruptionsAllowed: 1 });
    await label(metadata.labels['pod-template-hash']);
    await eventually(states).toEqual(['Ready', 'Ready']);
    expect((await client.get(PODS, metadata, call)).metadata.deletionTimestamp).toBeUndefined();
  });

  test('evictions spend the budget, and writes meet their preconditions', async () => {
    const { client, eventually, states, pods } = await scene('eviction');
    const [first, second] = pods.map(({ metadata }) => metadata);
    const statusOf = (request) =>
      request.then(
        () => 200,
        ({ status }) => status,
      );
    const patch = (metadata) => statusOf(client.patch(PODS, second, { metadata }, call));
    expect([
      await statusOf(client.delete(PODS, { ...first, uid: 'another' }, call)),
      await patch({ uid: 'another' }),
      await patch({ resourceVersion: '1' }),
      await statusOf(client.evict(first, call)),
    ]).toEqual([409, 422, 409, 200]);
    await eventually(states).toEqual(['Ready', 'Unschedulable']);
    await eventually(() => client.evict(second, call).catch((error) => error)).toMatchObject({
      status: 429,
      causes: [{ reason: 'DisruptionBudget' }],
    });
  });

  test('a rollout with no room stops at its surge and its allowance', async () => {
    const strategy = { rollingUpdate: { maxSurge: 1, maxUnavailable: 1 } };
    const { client, target, list, eventually, states } = await scene('rollout', { spec: { strategy } });
    await client.patch(
      DEPLOYMENTS,
      target,
      { spec: { template: { metadata: { annotations: { new: 'yes' } } } } },
      call,
    );
    await eventually(states).toEqual(['Ready', 'Unschedulable', 'Unschedulable']);
    const sizes = (await list(REPLICA_SETS)).map(({ metadata, spec }) => [
      metadata.annotations['deployment.kubernetes.io/revision'],
      spec.replicas,
    ]);
    expect(Object.fromEntries(sizes)).toEqual({ 1: 1, 2: 2 });
  });

  test('a StatefulSet waits for the old pod to go, and makes its members in order', async () => {
    const { client, list, eventually, states, pods } = await scene('members', {
      kind: 'StatefulSet',
      exitMs: 60_000,
    });
    for (const { metadata } of pods) await client.delete(PODS, metadata, call);
    await eventually(states).toEqual(['Terminating', 'Terminating']);
    for (const { metadata } of pods) await client.delete(PODS, { ...metadata, gracePeriodSeconds: 0 }, call);
    await eventually(states).toEqual(['Unschedulable']);
    expect((await list(PODS))[0].metadata.name).toBe('members-0');
  });

  test('nodes are selected by their cordon', async () => {
    const { client } = await scene('cordoned');
    await cluster.addNode({ name: 'open' });
    const named = async (name, unschedulable) => {
      const fieldSelector = `metadata.name=${name},spec.unschedulable=${unschedulable}`;
      return (await client.list(NODES, { fieldSelector }, call)).length;
    };
    const counts = [
      named('cordoned', true),
      named('cordoned', false),
      named('open', true),
      named('open', false),
    ];
    expect(await Promise.all(counts)).toEqual([1, 0, 0, 1]);
  });
});

function stateOf({ metadata, status }) {
  if (metadata.deletionTimestamp) return 'Terminating';
  if (isReady({ status })) return metadata.ownerReferences ? 'Ready' : 'Ready with no owner';
  return status.conditions?.find(({ type }) => type === 'PodScheduled')?.reason ?? 'Starting';
}
