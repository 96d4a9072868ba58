import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { formatRecord } from '../../src/core/record.ts';
import { detachPatch } from '../../src/hosts/kubernetes/drain/cluster/detachment.ts';
import { HOUR, MINUTE, SECOND } from '../../src/lib/time/duration.ts';
import { deployment, job, pdb, pod, podTemplate } from '../beds/kubelet-workloads.ts';
import { refusal } from '../fakes/kubernetes/api-server.ts';
import { DRAINERS, simulate } from './simulation.ts';

const CORDON = { unschedulable: true };
const web = (options) => deployment({ name: 'web', startMs: 20 * SECOND, ...options });
const lone = (options, more) => simulate({ workloads: [[web(options), ['a']]], ...more });
const statefulSet = (replicas) => ({
  kind: 'StatefulSet',
  metadata: { name: 'db', namespace: 'default' },
  spec: {
    replicas,
    selector: { matchLabels: { app: 'db' } },
    template: podTemplate({ name: 'db', startMs: 20 * SECOND }),
  },
});
const detaches = ({ writes }) => writes.filter(({ body }) => body.metadata.labels?.['lastcall/detached']);

function expectTidy(world, replicas = 1) {
  expect({ ownerless: world.ownerless(), marked: world.marked() }).toEqual({ ownerless: [], marked: [] });
  expect(world.runs().filter(({ ready }) => ready)).toHaveLength(replicas);
}

describe.each(Object.keys(DRAINERS))('under %s', (drainer) => {
  test('a lone pod goes down without the guard, and is replaced first with it', async () => {
    const [bare, world] = [await lone({}, { guarded: false }), await lone()];
    for (const each of [bare, world]) {
      each.drain('a', drainer);
      await each.clock.advance(MINUTE);
    }
    expect([bare.fewestReady, world.fewestReady]).toEqual([0, 1]);
    const [old, replacement] = world.runs();
    expect(old.how).toBe('eviction');
    expect(old.sigtermAt - replacement.readyAt).toBeLessThan(200);
    expect(world.events()).toEqual(['ReplacementStarted', 'EvictionHeld', 'Moved']);
    expectTidy(world);
  });

  test('the move is finished when the replacement needs 3 minutes', async () => {
    const world = await lone({ startMs: 3 * MINUTE });
    world.drain('a', drainer);
    await world.clock.advance(4 * MINUTE);
    expect([world.fewestReady, world.namesOn('a')]).toEqual([1, []]);
    expectTidy(world);
  });
});

describe('a workload', () => {
  test('that can spare the pod costs no wait and no write', async () => {
    const world = await simulate({ workloads: [[web({ replicas: 3 }), ['a', 'b', 'c']]] });
    const drained = world.drain('a');
    await world.clock.advance(SECOND);
    expect([drained.tookMs < 100, world.writes]).toEqual([true, []]);
  });

  test.each([
    [undefined, 1, 1],
    [undefined, 2, 1],
    [undefined, 8, 6],
    [{ minAvailable: 1 }, 1, 1],
    [{ minAvailable: '100%' }, 2, 2],
    [{ maxUnavailable: 1 }, 1, 1],
    [{ maxUnavailable: 1 }, 4, 3],
    [{ maxUnavailable: '50%' }, 4, 2],
  ])(
    'with the PDB %j, whose %d pods are evicted at once from two nodes, keeps %d Ready',
    async (budget, replicas, fewest) => {
      const places = Array.from({ length: replicas }, (_, index) => 'ab'[index % 2]);
      const budgets = budget ? [[pdb({ name: 'web', ...budget })]] : [];
      const world = await simulate({ workloads: [[web({ replicas }), places], ...budgets] });
      const drains = [world.drain('a'), world.drain('b', 'Karpenter')];
      await world.clock.advance(4 * MINUTE);
      expect(world.fewestReady).toBe(fewest);
      expect(drains.map(({ tookMs }) => tookMs < 2 * MINUTE)).toEqual([true, true]);
      expect(new Set(world.runs().flatMap(({ how }) => how ?? []))).toEqual(new Set(['eviction']));
      expectTidy(world, replicas);
    },
  );

  test.each([
    ['maxUnavailable: 0', [pdb({ name: 'web', maxUnavailable: 0 })]],
    ['two PDBs', ['one', 'two'].map((name) => pdb({ name, selector: {}, maxUnavailable: 1 }))],
  ])('under %s is never moved past it', async (_name, budgets) => {
    const world = await simulate({ workloads: [[web(), ['a']], ...budgets.map((budget) => [budget])] });
    world.drain('a');
    await world.clock.advance(10 * MINUTE);
    expect(world.runs()).toMatchObject([{ node: 'a', ready: true }]);
    expect(world.events()).not.toContain('HoldExpired');
  });

  test('keeps its lone pod when the eviction is quicker than the watch of nodes', async () => {
    const world = await lone();
    world.nodeLagMs = 500;
    world.drain('a', 'Karpenter');
    await world.clock.advance(MINUTE);
    expect([world.fewestReady, world.namesOn('a')]).toEqual([1, []]);
  });

  test('whose replacement is drained in turn stays up', async () => {
    const world = await lone();
    world.drain('a');
    await world.clock.advance(10 * SECOND);
    world.drain(world.runs()[1].node);
    await world.clock.advance(2 * MINUTE);
    expect([world.fewestReady, world.runs().length]).toEqual([1, 3]);
    expectTidy(world);
  });

  test('whose replacement lands on the same node is moved once', async () => {
    const world = await lone({ podSpec: { tolerations: [{ operator: 'Exists' }] } }, { nodes: ['a'] });
    const drained = world.drain('a');
    await world.clock.advance(10 * MINUTE);
    expect([world.fewestReady, world.runs().length, drained.tookMs < MINUTE]).toEqual([1, 2, true]);
    expectTidy(world);
  });

  test('with minReadySeconds keeps its old pod for just that much longer', async () => {
    const world = await lone({ spec: { minReadySeconds: 15 } });
    await world.clock.advance(MINUTE);
    world.drain('a', 'one try');
    await world.clock.advance(2 * MINUTE);
    const [old, replacement] = world.runs();
    expect(old.sigtermAt - replacement.readyAt).toSatisfy((ms) => ms > 14 * SECOND && ms < 16 * SECOND);
  });

  test('counts no pod on an unreachable node as serving', async () => {
    const world = await simulate({ workloads: [[web({ replicas: 2 }), ['a', 'b']]] });
    world.fake.api.merge('nodes', 'b', { status: { conditions: [{ type: 'Ready', status: 'Unknown' }] } });
    world.mark('a', CORDON);
    await world.clock.advance(100);
    const outcomes = ['a', 'b'].map((node) => world.review(world.namesOn(node)[0]).outcome);
    expect(outcomes).toEqual(['refused', 'allowed']);
  });

  test("that is a StatefulSet loses one pod at a time, and a drainer's retry never hits a new pod", async () => {
    const world = await simulate({ workloads: [[statefulSet(3), ['a', 'a', 'a']]] });
    const drained = world.drain('a');
    await world.clock.advance(3 * MINUTE);
    expect([world.fewestReady, world.runs().length, drained.tookMs < MINUTE]).toEqual([2, 6, true]);
  });

  test('that is a StatefulSet is moved by the guard if the drainer never asks again', async () => {
    const world = await simulate({ workloads: [[statefulSet(3), ['a', 'a', 'a']]] });
    world.drain('a', 'one try');
    await world.clock.advance(3 * MINUTE);
    expect([world.fewestReady, world.namesOn('a')]).toEqual([2, []]);
  });

  test.each([
    ['a lone StatefulSet pod', statefulSet(1), /no Ready pod: a StatefulSet cannot/],
    [
      'a pod with the strategy Recreate',
      web({ spec: { strategy: { type: 'Recreate' } } }),
      /allows no surge/,
    ],
    ['a pod that opts out', web({ annotations: { 'lastcall/replace-first': 'false' } }), /replace-first/],
    ['a Job', job({ name: 'report', runMs: HOUR }), /^$/],
    ['a bare pod', pod({ name: 'bare' }), /^$/],
  ])('lets %s go at once', async (_name, manifest, warning) => {
    const world = await simulate({ workloads: [[manifest, ['a']]] });
    world.mark('a', CORDON);
    await world.clock.advance(100);
    const { outcome, warnings = [] } = world.review(world.namesOn('a')[0]);
    expect([outcome, warnings.join()]).toEqual(['allowed', expect.stringMatching(warning)]);
  });
});

describe('a replacement that never starts', () => {
  test('gets one attempt; the label goes back, and the next eviction is let through', async () => {
    const world = await lone({}, { nodes: ['a'] });
    const [name] = world.namesOn('a');
    world.drain('a', 'one try');
    await world.clock.advance(MINUTE);
    expect(world.review(name).reason).toMatch(/cannot start: 0\/1 nodes are available.*at most 3m46s more/);
    await world.clock.advance(4 * MINUTE + SECOND);
    expect([world.ownerless(), world.pods().length, world.fewestReady]).toEqual([[], 1, 1]);
    expect(world.events().slice(-2)).toEqual(['HoldExpired', 'MoveUndone']);

    world.guard.kill();
    await world.startGuard();
    await world.clock.advance(10 * MINUTE);
    expect([world.review(name).outcome, detaches(world).length]).toEqual(['allowed', 1]);
  });

  test.each(['kubectl', 'Karpenter'])('delays %s by 5 minutes at most, across restarts', async (drainer) => {
    const world = await lone({}, { nodes: ['a'] });
    const drained = world.drain('a', drainer);
    for (let minute = 0; minute < 6; minute++) {
      await world.clock.advance(MINUTE);
      world.guard.kill();
      await world.startGuard();
    }
    expect(drained.tookMs).toSatisfy((ms) => ms > 4 * MINUTE && ms <= 5 * MINUTE);
    expect([world.ownerless(), detaches(world).length]).toEqual([[], 1]);
  });

  test('is not waited for where the guard may not patch the pod', async () => {
    const world = await lone();
    world.beforeWrite = (call) => {
      throw refusal(call, 403, 'denied by a policy');
    };
    const drained = world.drain('a');
    await world.clock.advance(MINUTE);
    expect(drained.tookMs).toBeLessThan(6 * SECOND);
    expect(world.log.entries.map(({ msg }) => msg).join()).toContain('let through: denied by a policy');
  });

  test.each([2027, 2028])('cannot be given longer by a record on the pod that begins in %d', async (year) => {
    const record = { since: `${year}-01-01T00:00:00Z`, until: '2030-01-01T00:00:00Z' };
    const annotations = { 'lastcall/eviction-held': JSON.stringify(record) };
    const world = await lone({}, { nodes: ['a'] });
    const drained = world.drain('a');
    world.fake.api.amend('pods', world.pods()[0], { metadata: { annotations } });
    await world.clock.advance(6 * MINUTE);
    expect(drained.tookMs).toBeLessThanOrEqual(5 * MINUTE);
  });
});

describe('at a full quota', () => {
  const quota = (pods) => [{ kind: 'ResourceQuota', metadata: { name: 'full' }, spec: { hard: { pods } } }];

  test.each([2, 4])(
    '%d pods go one by one, and their ReplicaSet is not left to its back-off',
    async (replicas) => {
      const manifest = web({ replicas, startMs: 45 * SECOND, exitMs: 2 * SECOND });
      const world = await simulate({ workloads: [[manifest, Array(replicas).fill('a')], quota(replicas)] });
      world.drain('a');
      await world.clock.advance(replicas * 50 * SECOND);
      expect([world.fewestReady, world.namesOn('a')]).toEqual([replicas - 1, []]);
      expectTidy(world, replicas);
    },
  );

  test('a drain that comes after the refusal is not fought over its detached pod', async () => {
    const manifest = web({ replicas: 3, startMs: 100 * SECOND, exitMs: 2 * SECOND });
    const budget = pdb({ name: 'web', maxUnavailable: 1 });
    const world = await simulate({ workloads: [[manifest, ['a', 'a', 'a']], [budget], quota(4)] });
    world.drain('a');
    await world.clock.advance(3 * SECOND);
    const drain = world.drainWithLastcall('a');
    await world.clock.advance(6 * MINUTE);
    expect(world.events().filter((reason) => reason === 'MoveUndone').length).toBeLessThan(3);
    expect([drain.progress().state, world.fewestReady, world.runs().length]).toEqual(['drained', 2, 6]);
  });

  test('a lone pod whose hold runs out is down for no longer than without the guard', async () => {
    const downMs = [];
    for (const guarded of [false, true]) {
      const world = await simulate({ workloads: [[web(), ['a']], quota(1)], guarded });
      world.drain('a');
      await world.clock.advance(30 * MINUTE);
      const [old, replacement] = world.runs();
      downMs.push(replacement.readyAt - old.sigtermAt);
    }
    expect(downMs[1]).toBe(downMs[0]);
  });
});

describe('a deadline leaves the pod its grace period', () => {
  const status = { phase: 'stop', deadline: Date.UTC(2027, 0, 1, 0, 3), blockers: [] };
  const annotations = { 'lastcall/termination': formatRecord({ version: 1, notices: [], status }) };
  test.each([
    ['a spot node on AWS', { instanceId: 'i-1', labels: { 'karpenter.sh/capacity-type': 'spot' } }, 120, 60],
    ['a spot node on GKE', { labels: { 'cloud.google.com/gke-spot': 'true' } }, 30, 0],
    ["the agent's record", { annotations }, 180, 120],
  ])('%s', async (_name, node, noticeSeconds, leastWaitSeconds) => {
    const world = await lone({ startMs: HOUR, graceSeconds: 25 }, { nodes: [{ name: 'a', ...node }, 'b'] });
    const drained = world.drain('a', 'Karpenter');
    await world.clock.advance(5 * MINUTE);
    expect(drained.tookMs / SECOND).toSatisfy(
      (took) => took >= leastWaitSeconds && took + 25 <= noticeSeconds,
    );
    expect(world.ownerless()).toEqual([]);
  });

  test('a spot notice that comes during a hold', async () => {
    const nodes = [{ name: 'a', instanceId: 'i-1', labels: { 'karpenter.sh/capacity-type': 'spot' } }, 'b'];
    const world = await lone({ startMs: HOUR, annotations: { 'lastcall/replace-first': 'true' } }, { nodes });
    world.review(world.namesOn('a')[0]);
    await world.clock.advance(10 * SECOND);
    const drained = world.drain('a', 'Karpenter');
    await world.clock.advance(5 * MINUTE);
    expect(drained.tookMs).toSatisfy((ms) => ms > MINUTE && ms <= 90 * SECOND);
  });
});

describe('in the middle of a move', () => {
  const change = (spec) => (world) => world.fake.api.merge('deployments', 'web', { spec });
  test.each([
    ['a rollout', change({ template: { metadata: { annotations: { version: '2' } } } }), 1],
    ['a scale-up', change({ replicas: 2 }), 2],
    ['a scale-down to zero', change({ replicas: 0 }), 0],
    ['an uncordon', (world) => world.unmark('a'), 1],
    ["the loss of the namespace's label", ({ fake }) => fake.api.remove('namespaces', 'default'), 1],
  ])('%s leaves no pod ownerless', async (_name, disturb, replicas) => {
    const world = await lone();
    world.drain('a', 'one try');
    await world.clock.advance(5 * SECOND);
    expect(world.ownerless()).toHaveLength(1);
    disturb(world);
    await world.clock.advance(2 * MINUTE);
    expectTidy(world, replicas);
    expect(world.fewestReady).toBe(Math.min(replicas, 1));
  });

  test.each([1, 2, 3])(
    'a guard that is killed after write %d is followed by one that finishes',
    async (count) => {
      const world = await lone();
      world.afterWrite = () => world.writes.length === count && world.guard.kill();
      world.drain('a', 'one try');
      await world.clock.advance(30 * SECOND);
      expect(world.guard).toBeUndefined();
      await world.startGuard();
      await world.clock.advance(MINUTE);
      expect([world.fewestReady, world.runs().length, world.namesOn('a')]).toEqual([1, 2, []]);
      expectTidy(world);
    },
  );

  test('a standby writes down its hold, and leaves the move to the leader', async () => {
    const world = await lone();
    world.guard.role = 'standby';
    world.drain('a');
    await world.clock.advance(MINUTE);
    expect([world.marked().length, world.ownerless()]).toEqual([1, []]);
  });

  test('backing out gives the pod back, and takes no serving pod', async () => {
    const world = await simulate({ workloads: [[web({ replicas: 3 }), ['a', 'a', 'a']]] });
    world.drain('a', 'one try');
    await world.clock.advance(5 * SECOND);
    expect(world.marked()).toHaveLength(2);
    world.guard.role = 'backing-out';
    world.guard.evictions.wake();
    await world.clock.advance(MINUTE);
    expect([world.fewestReady, world.namesOn('a').length]).toEqual([2, 2]);
    expectTidy(world, 3);
  });

  test('an uncordon ends the hold on pods that have not begun to move', async () => {
    const world = await simulate({ workloads: [[statefulSet(3), ['a', 'a', 'a']]] });
    world.drain('a', 'one try');
    await world.clock.advance(5 * SECOND);
    world.unmark('a');
    await world.clock.advance(5 * MINUTE);
    expect(world.namesOn('a')).toHaveLength(2);
    expectTidy(world, 3);
  });
});

test.each([1, 6])(
  'lastcall drain moves a pod that the guard first held %d minutes before',
  async (minutes) => {
    const world = await lone({ startMs: 6 * MINUTE });
    world.drain('a', 'one try');
    await world.clock.advance(minutes * MINUTE);
    const drain = world.drainWithLastcall('a');
    await world.clock.advance(11 * MINUTE);
    expect([drain.progress().state, world.fewestReady, world.runs().length]).toEqual(['drained', 1, 3]);
    expectTidy(world);
  },
);

test("a drainer's retries do not have the guard undo a drain's slow move", async () => {
  const budget = pdb({ name: 'web', minAvailable: 1 });
  const world = await simulate({ workloads: [[web({ startMs: 6 * MINUTE }), ['a']], [budget]] });
  world.drain('a');
  await world.clock.advance(MINUTE);
  const drain = world.drainWithLastcall('a');
  await world.clock.advance(11 * MINUTE);
  expect([drain.progress().state, world.fewestReady]).toEqual(['drained', 1]);
});

describe('a move that a drain has left', () => {
  async function left(options, spec) {
    const world = await lone(options);
    const [{ metadata }] = world.pods();
    const [{ name: replicaSet, uid: replicaSetUid }] = metadata.ownerReferences;
    const origin = { hash: metadata.labels['pod-template-hash'], replicaSet, replicaSetUid };
    world.mark('a', spec);
    world.fake.api.merge(
      'pods',
      metadata.name,
      detachPatch(metadata, { ...origin, at: world.clock.now(), ready: 1 }),
    );
    return world;
  }

  test('is finished, once the drain has had its chance', async () => {
    const world = await left({}, CORDON);
    await world.clock.advance(23 * SECOND);
    expect(world.writes).toEqual([]);
    await world.clock.advance(5 * SECOND);
    expect([world.fewestReady, world.namesOn('a')]).toEqual([1, []]);
  });

  test('is left to the drain while that may be waiting for a load balancer', async () => {
    const world = await left({}, CORDON);
    const spec = { selector: { app: 'web' }, type: 'LoadBalancer', externalTrafficPolicy: 'Local' };
    world.fake.create({ kind: 'Service', metadata: { name: 'web' }, spec });
    await world.clock.advance(5 * MINUTE);
    expect(world.writes).toEqual([]);
    await world.clock.advance(2 * MINUTE);
    expect(world.namesOn('a')).toEqual([]);
  });

  test.each([
    [{}, 5 * MINUTE],
    [CORDON, HOUR],
  ])('on a node with %j is undone after %d ms', async (spec, patienceMs) => {
    const world = await left({ startMs: 2 * HOUR }, spec);
    await world.clock.advance(patienceMs - SECOND);
    expect(world.ownerless()).toHaveLength(1);
    await world.clock.advance(2 * SECOND);
    expectTidy(world);
  });
});

describe('a review that leads to no eviction', () => {
  test('as a dry run, in either form, changes nothing and holds up no other pod', async () => {
    const world = await simulate({
      workloads: [
        [web({ replicas: 2 }), ['a', 'a']],
        [web({ name: 'lone' }), ['b']],
      ],
    });
    for (const node of 'ab') world.mark(node, CORDON);
    await world.clock.advance(100);
    const [[one, two], [alone]] = [world.namesOn('a'), world.namesOn('b')];
    for (const name of [one, alone]) {
      const verdicts = [world.review(name, { dryRun: ['All'] }), world.review(name, {}, true)];
      expect(verdicts).toMatchObject([{ outcome: 'allowed' }, { outcome: 'allowed' }]);
    }
    expect(world.review(alone, {}, true).warnings[0]).toContain('a real eviction would wait');
    expect(world.review(two).outcome).toBe('allowed');
    await world.clock.advance(MINUTE);
    expect([world.writes, world.events()]).toEqual([[], []]);
  });

  test('for a pod that is missing, newer, unready or terminating is left to the API server', async () => {
    const world = await simulate({
      workloads: [
        [web(), ['a']],
        [web({ name: 'sick', neverReady: true }), ['b']],
      ],
    });
    for (const node of 'ab') world.mark(node, CORDON);
    await world.clock.advance(100);
    const [[name], [sick]] = [world.namesOn('a'), world.namesOn('b')];
    const verdicts = [
      world.review('gone'),
      world.review(name, { preconditions: { uid: 'old' } }),
      world.review(sick),
    ];
    world.fake.api.amend('pods', world.pods()[0], {
      metadata: { deletionTimestamp: '2027-01-01T01:00:00Z' },
    });
    await world.clock.advance(100);
    expect([...verdicts, world.review(name)].map(({ outcome }) => outcome)).toEqual(Array(4).fill('allowed'));
    expect(world.writes).toEqual([]);
  });

  test('moves a pod on a node that stays only if the pod asks for it', async () => {
    const annotations = { 'lastcall/replace-first': 'true' };
    const world = await simulate({
      workloads: [
        [web(), ['a']],
        [web({ name: 'asks', annotations }), ['b']],
      ],
    });
    expect(['a', 'b'].map((node) => world.review(world.namesOn(node)[0]).outcome)).toEqual([
      'allowed',
      'refused',
    ]);
    await world.clock.advance(MINUTE);
    expect(world.runs().filter(({ how }) => how)).toMatchObject([{ app: 'asks' }]);
    expect(world.fewestReady).toBe(2);
  });

  test('cannot keep the allowance from a real eviction', async () => {
    const world = await simulate({ workloads: [[web({ replicas: 3 }), ['a', 'b', 'c']]] });
    const [real, ...forged] = ['a', 'b', 'c'].map((node) => world.namesOn(node)[0]);
    const outcomes = [];
    for (let tick = 0; tick <= 100; tick++) {
      for (const name of forged) world.review(name);
      if (tick % 50 === 0) outcomes.push(world.review(real).outcome);
      await world.clock.advance(100);
    }
    expect(outcomes).toContain('allowed');
    expect([world.writes, world.events()]).toEqual([[], []]);
  });

  test("cannot use up a pod's time ahead of its drain, nor have it moved then", async () => {
    const world = await simulate({ workloads: [[web({ replicas: 2, startMs: 4 * MINUTE }), ['a', 'a']]] });
    for (let second = 0; second < 400; second++) {
      for (const name of world.namesOn('a')) world.review(name);
      await world.clock.advance(SECOND);
    }
    world.mark('a', CORDON);
    await world.clock.advance(20 * SECOND);
    expect(world.writes).toEqual([]);
    world.drain('a');
    await world.clock.advance(10 * MINUTE);
    expect(world.fewestReady).toBe(1);
  });

  test('never costs a workload more than it can spare, whatever is forged on a going node', async () => {
    const reviews = fc.array(fc.tuple(fc.nat(5), fc.constantFrom(0, 10, 4000, 6 * MINUTE)), { maxLength: 8 });
    const scenes = fc.record({
      replicas: fc.integer({ min: 1, max: 4 }),
      room: fc.boolean(),
      stateful: fc.boolean(),
    });
    const property = fc.asyncProperty(scenes, reviews, async ({ replicas, room, stateful }, forged) => {
      const manifest = stateful ? statefulSet(replicas) : web({ replicas });
      const world = await simulate({
        nodes: room ? ['a', 'b'] : ['a'],
        workloads: [[manifest, Array(replicas).fill('a')]],
      });
      world.mark('a', CORDON);
      for (const [index, pauseMs] of forged) {
        world.review(world.pods()[index % world.pods().length].metadata.name);
        await world.clock.advance(pauseMs);
      }
      await world.clock.advance(6 * MINUTE);
      expect(world.fewestReady).toBeGreaterThanOrEqual(Math.max(replicas - 1, 1));
      expect(world.ownerless()).toEqual([]);
    });
    await fc.assert(property, { numRuns: 60 });
  });
});
