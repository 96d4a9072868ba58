// Workloads that are not at rest when the drain comes. Bare numbers are seconds from the start.
import { describe, expect, test } from 'vitest';
import { DETACHED_LABEL } from '../../../src/hosts/kubernetes/drain/cluster/detachment.ts';
import { ApiError } from '../../../src/lib/kubernetes/api-error.ts';
import { deployment, job, pdb, statefulSet } from '../../beds/kubelet-workloads.ts';
import { openPool } from './pool.ts';

const NEVER_READY = { metadata: { annotations: { 'kubelet.test/neverReady': 'true' } } };
const NEVER_PLACED = { spec: { nodeSelector: { pool: 'misspelt' } } };
const FOR_EVER_MS = 9_000_000;

const deletePod = ({ kubernetes }, name) =>
  kubernetes.handle({ verb: 'delete', resource: { plural: 'pods' }, namespace: 'default', name });

describe('a rollout that will not finish', () => {
  async function rollOut(replicas, spec) {
    const pool = openPool(1);
    pool.establish(deployment({ name: 'web', replicas, startMs: 5000 }), Array(replicas).fill('old-0'));
    pool.setCordon('old-0', true);
    pool.kubernetes.api.merge('deployments', 'web', { spec });
    await pool.advance(1);
    return pool;
  }

  test.for([
    [1, NEVER_READY, 1],
    [4, NEVER_READY, 3],
    [4, NEVER_PLACED, 3],
  ])('holds %d replicas for ten minutes only, with %j', async ([replicas, template, fewestReady]) => {
    const pool = await rollOut(replicas, { template });
    const drain = pool.drain();
    await pool.advance(590);
    expect(pool.patches()).toEqual([]);
    await pool.advance(60);
    expect([drain.isDone(), pool.extremesOf('web').fewestReady]).toEqual([true, fewestReady]);
  });

  test('is not waited for if it is paused', async () => {
    const pool = await rollOut(4, { template: NEVER_READY, paused: true });
    const drain = pool.drain();
    await pool.advance(30);
    expect([drain.isDone(), pool.extremesOf('web').fewestReady]).toEqual([true, 3]);
  });
});

test("a StatefulSet's rolling update and the drain do not both take a pod", async () => {
  const pool = openPool(1);
  pool.establish(statefulSet({ name: 'db', replicas: 3, startMs: 10_000 }), ['old-0', 'spare', 'spare']);
  const status = { currentRevision: 'db-1', updateRevision: 'db-2' };
  pool.kubernetes.api.merge('statefulsets', 'db', { status });
  deletePod(pool, 'db-2');
  const drain = pool.drain();
  // The controller takes its next pod as soon as the last is Ready.
  await pool.advance(10.2);
  deletePod(pool, 'db-1');
  await pool.advance(60);
  expect([drain.isDone(), pool.extremesOf('db').fewestReady]).toEqual([true, 2]);
});

describe('replicas that share a ReadWriteOnce volume', () => {
  function share(nodes) {
    const pool = openPool(2);
    const spec = { accessModes: ['ReadWriteOnce'] };
    pool.kubernetes.api.put('persistentvolumeclaims', { metadata: { name: 'data' }, spec });
    const podSpec = { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] };
    pool.establish(deployment({ name: 'web', replicas: 2, startMs: 20_000, podSpec }), nodes);
    pool.drain();
    return pool;
  }

  test('go together, with a warning, since neither could start elsewhere while the other runs', async () => {
    const pool = share(['old-0', 'old-0']);
    await pool.advance(1);
    expect(pool.stopsOf('web')).toHaveLength(2);
    expect(pool.warnings()).toEqual([expect.stringMatching(/no Ready pod.*share the volume data/)]);
  });

  test('are paced if they show, by running on two nodes, that the mode is not enforced', async () => {
    const pool = share(['old-0', 'old-1']);
    await pool.advance(60);
    expect([pool.stopsOf('web').length, pool.extremesOf('web').fewestReady]).toEqual([2, 1]);
  });
});

test('a pod that is given back, and that nothing adopts, is waited for five minutes only', async () => {
  const pool = openPool(1);
  pool.establish(deployment({ name: 'web', replicas: 1, startMs: FOR_EVER_MS }), ['old-0']);
  const { api } = pool.kubernetes;
  const { name, labels } = structuredClone(api.all('pods')[0].metadata);
  const drain = pool.drain();
  await pool.advance(5);
  for (const plural of ['deployments', 'replicasets'])
    for (const object of api.all(plural)) api.remove(plural, object.metadata.name);
  api.merge('pods', name, { metadata: { labels: { ...labels, [DETACHED_LABEL]: null }, annotations: null } });
  await pool.advance(290);
  expect(pool.stopsOf('web')).toEqual([]);
  await pool.advance(60);
  expect([pool.stopsOf('web').length, drain.isDone()]).toEqual([1, true]);
});

describe('at a full quota', () => {
  function fullPool(replicas) {
    const pool = openPool(1);
    pool.establish(deployment({ name: 'web', replicas, startMs: 10_000 }), Array(replicas).fill('old-0'));
    pool.establish({ kind: 'ResourceQuota', metadata: { name: 'full' }, spec: { hard: { pods: replicas } } });
    return pool;
  }

  test('detached pods go back, and are paced even before they have been adopted', async () => {
    const pool = fullPool(4);
    const drain = pool.drain();
    await pool.advance(60);
    expect(pool.patches().map(({ name }) => name)).toEqual(['web-1', 'web-1']);
    expect([drain.isDone(), pool.extremesOf('web').fewestReady]).toEqual([true, 3]);
  });

  test.each([
    ['deadline', 400, 0],
    ['stall', 7200, 1],
  ])('a lone pod that goes at a %s is replaced at once', async (cause, deadlineS, forced) => {
    const pool = fullPool(1);
    const drain = pool.drain({ deadlineS });
    await pool.advance(355);
    expect(pool.stopsOf('web')).toEqual([]);
    if (cause === 'stall') drain.stall();
    await pool.advance(10);
    const nodes = pool.kubernetes.api.all('pods').map(({ spec }) => spec.nodeName);
    expect([nodes, drain.progress()[0].forced]).toEqual([['spare'], forced]);
  });
});

test('a webhook that is down for a moment does not cost a lone pod its replacement', async () => {
  const pool = openPool(1);
  pool.establish(deployment({ name: 'web', startMs: 5000 }));
  pool.kubernetes.intercept = ({ verb }, request) => {
    const message = 'Internal error occurred: failed calling webhook "policy": connection refused';
    if (verb === 'patch') throw new ApiError(request, { code: 500, message });
  };
  const drain = pool.drain();
  await pool.advance(10);
  pool.kubernetes.intercept = () => {};
  await pool.advance(30);
  expect([drain.isDone(), pool.extremesOf('web').fewestReady]).toEqual([true, 1]);
});

test('backing out goes on past a pod that cannot be given back', async () => {
  const pool = openPool(1);
  for (const name of ['api', 'web']) pool.establish(deployment({ name, startMs: FOR_EVER_MS }));
  const drain = pool.drain();
  await pool.advance(1);
  drain.abort();
  pool.kubernetes.intercept = ({ verb, name }, request) => {
    const message = 'admission webhook "w" denied the request';
    if (verb === 'patch' && name === 'api-0') throw new ApiError(request, { code: 400, message });
  };
  const [undo] = await Promise.allSettled([pool.newDrainer().undo('old-0', pool.signal), pool.advance(1)]);
  expect(undo.reason.message).toContain('default/api-0');
  expect(pool.kubernetes.api.get('pods', 'web-0').metadata.labels).not.toHaveProperty('lastcall/detached');
});

test('a stall that takes the last Ready pod says so', async () => {
  const pool = openPool(1, { room: false });
  pool.establish(deployment({ name: 'web' }));
  const drain = pool.drain({ deadlineS: 7200 });
  await pool.advance(100);
  drain.stall();
  await pool.advance(1);
  expect(pool.warnings()).toEqual([
    expect.stringMatching(/no Ready pod.*stalled/),
    'evicted the pod as the last resort',
  ]);
});

describe('what a wait says', () => {
  test('with no room, its cure lets the drain finish', async () => {
    const pool = openPool(1, { room: false });
    pool.establish(deployment({ name: 'web' }));
    const drain = pool.drain();
    await pool.advance(2);
    expect(drain.blockers()).toMatchObject([{ cure: expect.stringContaining('delete this pod') }]);
    deletePod(pool, 'web-0');
    await pool.advance(1);
    expect(drain.isDone()).toBe(true);
  });

  test.for([
    ['pacing', statefulSet({ name: 'web', replicas: 2, startMs: FOR_EVER_MS }), 'why web-0 is not Ready'],
    ['replacement', deployment({ name: 'web', startMs: FOR_EVER_MS }), 'why web-1 is not Ready'],
  ])('of kind %s, it names the pod that does not turn Ready', async ([kind, manifest, words]) => {
    const pool = openPool(2);
    pool.establish(manifest);
    const drain = pool.drain();
    await pool.advance(610);
    expect(drain.blockers()).toMatchObject([{ kind, cure: expect.stringContaining(words) }]);
  });

  test('a pod that is being evicted is not called stuck', async () => {
    const pool = openPool(2);
    pool.establish(statefulSet({ name: 'db', replicas: 2 }));
    await pool.advance(3600);
    pool.kubernetes.intercept = ({ verb }) => verb === 'eviction' && new Promise(() => {});
    const drain = pool.drain();
    await pool.advance(1);
    expect(drain.blockers().map(({ cure }) => cure)).toEqual([undefined, undefined]);
  });

  test('a replacement that is Ready is not blamed for a PDB that another workload has used up', async () => {
    const pool = openPool(1);
    const labels = { team: 'shop' };
    pool.establish(deployment({ name: 'web', labels, startMs: 5000 }));
    pool.establish(deployment({ name: 'broken', labels, neverReady: true }), ['spare']);
    pool.establish(pdb({ name: 'shop', selector: { matchLabels: labels }, minAvailable: '100%' }));
    const drain = pool.drain();
    await pool.advance(60);
    expect(drain.blockers()).toMatchObject([{ kind: 'disruption-budget' }]);
  });

  test('a Job that cannot start is shown with the reason', async () => {
    const pool = openPool(1);
    pool.establish(job({ name: 'batch', runMs: FOR_EVER_MS }));
    const containerStatuses = [{ name: 'main', state: { waiting: { reason: 'ImagePullBackOff' } } }];
    pool.kubernetes.api.merge('pods', 'batch-0', { status: { phase: 'Pending', containerStatuses } });
    const drain = pool.drain();
    await pool.advance(1);
    expect(drain.blockers()).toMatchObject([
      { reason: expect.stringContaining('cannot start: ImagePullBackOff'), cure: expect.any(String) },
    ]);
  });
});
