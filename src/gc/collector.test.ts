import { expect, onTestFinished, test, vi } from 'vitest';
import { refusal } from '../../test/fakes/kubernetes/api-server.ts';
import { FakeKubernetes } from '../../test/fakes/kubernetes/cluster.ts';
import { recordingLogger } from '../../test/support/logger.ts';
import { Client } from '../lib/kubernetes/client.ts';
import { DueQueue } from '../lib/time/due-queue.ts';
import { FakeClock } from '../../test/support/fake-clock.ts';
import { childScope } from '../lib/time/wait.ts';
import { Collector } from './collector.ts';

const POLICY = {
  strategy: 'OnPodSuccess',
  deleteDelayMs: 90_000,
  maxHoldMs: 3_600_000,
  includesOwnerless: true,
};
const job = (name) => ({ metadata: { name, namespace: 'a', uid: name } });
const ownedBy = (name) => ({ ownerReferences: [{ apiVersion: 'batch/v1', kind: 'Job', name, uid: name }] });
const OWNED = ownedBy('job');

/** A pod with no recorded end, so that its delay counts from when it is first seen. */
const pod = (name, metadata) => ({
  metadata: { name, namespace: 'a', ...metadata },
  spec: { nodeName: 'node' },
  status: { phase: 'Succeeded' },
});

/** `refuses` gives the status with which to refuse a request, if any. */
async function collect(pods, { policy = POLICY, refuses = () => undefined } = {}) {
  const clock = new FakeClock();
  const log = recordingLogger(clock);
  const cluster = new FakeKubernetes(clock);
  const { api } = cluster;
  api.put('jobs', job('job'));
  for (const each of pods) api.put('pods', each);
  const deleted = [];
  cluster.intercept = (entry, request) => {
    const code = refuses(entry);
    if (code) throw refusal(request, code, 'refused');
    if (entry.verb === 'delete') deleted.push({ name: entry.name, at: entry.at });
  };
  const scope = childScope(new AbortController().signal);
  const deps = { client: new Client(cluster), clock, log, policy, rate: 200 };
  const collector = new Collector(deps, undefined, scope.signal);
  const running = collector.run();
  onTestFinished(() => (scope.abort(), running));
  await clock.advance(0);
  return { clock, log, cluster, api, deleted, collector };
}

const jobsDownUntil =
  (endMs) =>
  ({ plural, at }) =>
    plural === 'jobs' && at > 0 && at < endMs ? 503 : undefined;

test('a backlog of 12,000 shows as due, and goes in a minute at 200 a second', async () => {
  const { clock, log, deleted, collector } = await collect(
    Array.from({ length: 12_000 }, (_, index) => pod(`p${index}`)),
  );
  await clock.advance(89_999);
  expect(deleted).toEqual([]);
  await clock.advance(30_001);
  expect(deleted).toHaveLength(6020);
  expect([...collector.states()].filter((state) => state === 'due')).toHaveLength(5980);
  await clock.advance(30_000);
  expect(new Set(deleted.map(({ name }) => name)).size).toBe(12_000);
  expect(log.entries.filter(({ level }) => level === 'warn')).toHaveLength(1);
});

test('a change to a pod does not start its delay again', async () => {
  const { clock, deleted, api } = await collect([pod('p')]);
  await clock.advance(80_000);
  api.put('pods', pod('p', { labels: { changed: 'yes' } }));
  await clock.advance(200_000);
  expect(deleted).toEqual([{ name: 'p', at: 90_000 }]);
});

test("a pod that is seen to end gets its whole delay, though its node's clock is behind", async () => {
  const { clock, deleted, api } = await collect([]);
  await clock.advance(10_000);
  const terminated = { finishedAt: new Date(clock.now() - 300_000).toISOString() };
  const status = { phase: 'Succeeded', containerStatuses: [{ state: { terminated } }] };
  api.put('pods', { ...pod('late'), status });
  await clock.advance(10_000);
  api.put('pods', { ...pod('late', { labels: { changed: 'yes' } }), status });
  await clock.advance(200_000);
  expect(deleted).toEqual([{ name: 'late', at: 100_000 }]);
});

test("so do the pods of a Job that is seen to end, though its controller's clock is behind", async () => {
  const policy = { ...POLICY, strategy: 'OnWorkflowCompletion' };
  const { clock, deleted, api } = await collect([pod('owned', OWNED)], { policy });
  await clock.advance(200_000);
  const lastTransitionTime = new Date(clock.now() - 300_000).toISOString();
  const status = { conditions: [{ type: 'Complete', status: 'True', lastTransitionTime }] };
  api.put('jobs', { ...job('job'), status });
  await clock.advance(200_000);
  expect(deleted).toEqual([{ name: 'owned', at: 290_000 }]);
});

test('a delete that fails is tried again, and holds up no other', async () => {
  const refuses = ({ name, at }) => (name === 'stuck' && at < 300_000 ? 500 : undefined);
  const { clock, deleted } = await collect([pod('stuck'), pod('free')], { refuses });
  await clock.advance(330_000);
  expect(deleted).toEqual([
    { name: 'free', at: 90_000 },
    { name: 'stuck', at: expect.any(Number) },
  ]);
});

test('a pod waits while the watch on its owner is down, and others do not', async () => {
  const pods = [pod('owned', OWNED), pod('free')];
  const { clock, deleted } = await collect(pods, { refuses: jobsDownUntil(200_000) });
  await clock.advance(199_000);
  expect(deleted).toEqual([{ name: 'free', at: 90_000 }]);
  await clock.advance(7000);
  expect(deleted).toHaveLength(2);
});

test('an owner that the watch has not brought yet is not taken to be gone', async () => {
  const { clock, deleted, api, cluster } = await collect([pod('first', OWNED)]);
  for (const watch of cluster.watches) watch.silent = watch.plural === 'jobs';
  api.put('jobs', job('new'));
  api.put('pods', pod('owned', { ...ownedBy('new'), annotations: { 'lastcall/delete-delay': '0' } }));
  await clock.advance(29_000);
  expect(cluster.requests).toContainEqual(expect.objectContaining({ verb: 'get', name: 'new' }));
  expect(deleted).toEqual([]);
  // The silent watch is given up, and the next one brings the Job.
  await clock.advance(60_000);
  expect(deleted).toMatchObject([{ name: 'owned' }]);
});

test('a watch that resumes is heard out before a pod of its owner goes', async () => {
  const { clock, deleted, api } = await collect([pod('owned', OWNED)], { refuses: jobsDownUntil(200_000) });
  await clock.advance(100_000);
  api.merge('jobs', 'job', { metadata: { annotations: { 'lastcall/delete-delay': '5m' } } }, 'a');
  await clock.advance(300_000);
  expect(deleted).toEqual([{ name: 'owned', at: expect.closeTo(300_000) }]);
});

test('the pods of owners that are gone go, after one read of each', async () => {
  const orphans = ['a', 'a', 'b'].map((owner, index) => pod(`p${index}`, ownedBy(owner)));
  const { clock, deleted, cluster } = await collect(orphans);
  await clock.advance(200_000);
  const reads = cluster.requests.filter(({ verb }) => verb === 'get').map(({ name }) => name);
  expect([reads, deleted.length]).toEqual([['a', 'b'], 3]);
});

test('pods that something else deleted do not pile up in the queue', async () => {
  const { clock, deleted, api } = await collect([pod('stays')]);
  const added = vi.spyOn(DueQueue.prototype, 'add');
  onTestFinished(() => added.mockRestore());
  for (let index = 0; index < 1000; index++) {
    api.put('pods', pod(`p${index}`));
    api.remove('pods', `p${index}`, 'a');
  }
  await clock.advance(0);
  expect(added.mock.calls.length).toBeGreaterThanOrEqual(1000);
  expect(added.mock.contexts.at(-1).size).toBeLessThan(200);
  await clock.advance(200_000);
  expect(deleted).toEqual([{ name: 'stays', at: 90_000 }]);
});
