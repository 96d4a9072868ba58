// On a fake clock. Bare numbers are seconds from the start.
import { describe, expect, test } from 'vitest';
import { ApiError } from '../../../src/lib/kubernetes/api-error.ts';
import { parseSelector } from '../../../src/lib/kubernetes/selector.ts';
import { attach, HOLD, NODE, seconds, simulate, SPARE } from './simulation.ts';

describe('evicting', () => {
  test('three hours of grace are waited out, and count as moving', async () => {
    const sim = simulate();
    sim.pod('slow', { graceSeconds: 10_800, exitMs: seconds(10_000) });
    const drain = sim.start(HOLD);
    await sim.advance(9999);
    expect(drain.progress()).toMatchObject({ state: 'draining', phase: 'stop', moving: true });
    await sim.advance(2);
    expect(drain.drainedAt).toBe(seconds(10_000));
    expect(sim.stopped).toMatchObject([
      { nodeName: NODE, pod: { name: 'slow' }, how: 'evicted', forced: false },
    ]);
  });

  test('ten pods exit in 5 and one in 200: only that one is named', async () => {
    const sim = simulate();
    for (let index = 0; index < 10; index++) sim.pod(`quick-${index}`, { exitMs: seconds(5) });
    sim.pod('slow', { graceSeconds: 300, exitMs: seconds(200) });
    const drain = sim.start();
    await sim.advance(120);
    expect(drain.progress()).toMatchObject({ stopped: 10, blockers: [{ subject: 'pod default/slow' }] });
    expect(drain.spans().filter(({ endMs }) => endMs === seconds(5))).toHaveLength(10);
  });

  test('a budget that refuses for 150 is asked once, and again the moment it opens', async () => {
    const sim = simulate();
    sim.pod('web');
    sim.pdb('web', { minAvailable: 1 });
    const drain = sim.start({ deadlineS: 3600 });
    await sim.advance(150);
    expect(drain.progress().moving).toBe(false);
    sim.pod('peer', { node: SPARE, labels: { app: 'web' } });
    await sim.advance(1);
    expect(sim.cluster.requests.filter(({ verb }) => verb === 'eviction').map(({ at }) => at)).toEqual([
      0,
      seconds(150),
    ]);
    expect(drain.progress()).toMatchObject({ state: 'drained', forced: 0 });
  });

  test("a budget's allowance goes to the nearest deadline", async () => {
    const sim = simulate();
    for (const name of ['far', 'near']) sim.addNode({ name });
    sim.deployment('web', { nodes: [NODE, 'far', 'near', 'near'], startMs: seconds(10) });
    sim.pdb('web', { maxUnavailable: 1 });
    sim.start();
    sim.start({ on: 'far', deadlineS: 7200 });
    sim.start({ on: 'near', deadlineS: 600 });
    await sim.advance(60);
    expect(sim.stopped.map(({ nodeName }) => nodeName)).toEqual(['near', 'near', 'far', NODE]);
  });

  test("a pod that outstays its grace is overdue, and kubectl's flag stops the wait", async () => {
    const sim = simulate({ policy: { skipOverdueMs: seconds(60) } });
    sim.pod('stuck', { metadata: { finalizers: ['example.invalid/keep'] } });
    const drain = sim.start();
    await sim.advance(89);
    expect(drain.progress()).toMatchObject({
      moving: false,
      blockers: [{ kind: 'overdue', cure: expect.stringContaining('keep') }],
    });
    await sim.advance(2);
    expect(drain.progress()).toMatchObject({ state: 'drained', stopped: 0 });
  });

  test('a drained node is draining again when a pod lands', async () => {
    const sim = simulate();
    const drain = sim.start();
    await sim.advance(100);
    expect(drain.drainedAt).toBe(0);
    sim.pod('late', { exitMs: seconds(5) });
    await sim.advance(10);
    expect(drain.drainedAt).toBe(seconds(105));
  });

  test('a pod that is pinned to a cordoned node is left after a few tries', async () => {
    const sim = simulate();
    sim.cluster.api.merge('nodes', NODE, { spec: { unschedulable: true } });
    sim.deployment('pinned', { node: NODE, exitMs: 100 });
    const drain = sim.start();
    await sim.advance(10);
    expect(drain.progress()).toMatchObject({ state: 'drained', stopped: 4 });
    expect(sim.warnings()).toEqual([expect.stringContaining('it is pinned to the node')]);
  });

  test('a pod that came back only because the cordon was late is not taken for pinned', async () => {
    const sim = simulate();
    sim.deployment('web', { landsOn: NODE, exitMs: 100 });
    const drain = sim.start();
    await sim.advance(5);
    sim.cluster.api.merge('nodes', NODE, { spec: { unschedulable: true } });
    sim.addNode({ name: 'new', labels: { pool: NODE } });
    await sim.advance(60);
    const running = sim.lives().filter(({ sigtermAt }) => sigtermAt === undefined);
    expect([drain.progress().state, running.map(({ node }) => node)]).toEqual(['drained', ['new']]);
  });

  test('on a node that somebody has uncordoned, pods go ever more slowly and it is not called drained', async () => {
    const sim = simulate();
    sim.deployment('pinned', { landsOn: NODE, exitMs: 100 });
    const drain = sim.start();
    await sim.advance(600);
    expect(drain.kinds()).toEqual(['comeback']);
    expect(sim.stopped.length).toBeLessThan(15);
  });

  test('an eviction that hangs holds one place in its budget, and no more', async () => {
    const sim = simulate({ policy: { replaceFirst: false } });
    sim.deployment('web', { nodes: [NODE, NODE, NODE], startMs: seconds(10) });
    sim.pdb('web', { maxUnavailable: 2 });
    sim.cluster.intercept = ({ name }) => name === 'web-0' && new Promise(() => {});
    sim.start();
    await sim.advance(20);
    expect(['web-1', 'web-2'].map((name) => Math.floor(sim.life(name).sigtermAt / 1000))).toEqual([0, 10]);
  });

  test('an API server that fails evictions is the blocker, and nothing counts as moving', async () => {
    const sim = simulate();
    sim.pod('web');
    sim.cluster.intercept = ({ verb }) =>
      verb === 'eviction' && Promise.reject(new ApiError({}, { code: 503 }));
    const drain = sim.start();
    await sim.advance(60);
    expect(drain.progress()).toMatchObject({ moving: false, blockers: [{ kind: 'api-server' }] });
    sim.cluster.intercept = () => {};
    await sim.advance(11);
    expect(drain.progress().state).toBe('drained');
  });

  test('a watch that goes silent is replaced', async () => {
    const sim = simulate();
    sim.pod('web', { exitMs: seconds(5) });
    const drain = sim.start();
    await sim.advance(1);
    for (const watch of sim.cluster.watches) watch.silent = true;
    await sim.advance(25);
    expect(drain.progress().state).toBe('draining');
    await sim.advance(30);
    expect(drain.progress().state).toBe('drained');
  });

  test('a refusal from an API server that is starting does not end the wait for a volume', async () => {
    const sim = simulate();
    attach(sim, 'data');
    const drain = sim.start(HOLD);
    await sim.advance(1);

    sim.cluster.watch = () => {
      sim.clock.after(seconds(2), () => delete sim.cluster.watch);
      return Promise.reject(new ApiError({}, { code: 403 }));
    };
    await sim.advance(100);
    expect([drain.kinds(), sim.warnings()]).toEqual([['volume'], []]);
  });

  test.for([120, undefined])(
    'in a wave with deadline %s, the first node does not wait for the lists of the others',
    async (deadlineS) => {
      const sim = simulate({ traffic: true, limits: { rate: { perSecond: 10, burst: 1 } } });
      const names = Array.from({ length: 100 }, (_, index) => `node-${index}`);
      for (const name of names) {
        sim.addNode({ name, instanceId: `i-${name}` });
        sim.pod(`on-${name}`, { node: name });
      }
      const drains = names.map((on) => sim.start({ on, deadlineS }));
      await sim.advance(30);
      expect(sim.life('on-node-0').sigtermAt).toBeLessThan(seconds(1));
      expect(drains.filter(({ drainedAt }) => drainedAt === undefined)).toEqual([]);
      expect(sim.cluster.requests.filter(({ plural }) => plural === 'nodes').length).toBeLessThan(20);
    },
  );

  test('hundreds of drains share one watch of budgets, and nothing is left when they end', async () => {
    const sim = simulate();
    const drains = Array.from({ length: 200 }, (_, index) => {
      sim.pod(`pod-${index}`, { node: `node-${index}` });
      return sim.start({ on: `node-${index}` });
    });
    await sim.advance(1);
    expect(drains.every(({ drainedAt }) => drainedAt === 0)).toBe(true);
    expect(sim.cluster.watches.size).toBe(201);
    sim.end();
    await sim.advance(0);
    expect([sim.cluster.watches.size, sim.clock.pendingTimers]).toEqual([0, 0]);
  });
});

describe('work that should finish', () => {
  const MARKED = {
    job: { owner: 'Job' },
    workflow: { owner: 'Workflow' },
    karpenter: { annotations: { 'karpenter.sh/do-not-disrupt': 'true' } },
    autoscaler: { annotations: { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' } },
    chosen: {},
  };
  const withWork = () => {
    const sim = simulate({ policy: { waitFor: parseSelector('app=chosen') } });
    for (const [name, options] of Object.entries(MARKED)) sim.pod(name, { ...options, runMs: seconds(9000) });
    return sim;
  };

  test('runs to its end under a hold', async () => {
    const sim = withWork();
    const drain = sim.start(HOLD);
    await sim.advance(8000);
    expect(drain.progress()).toMatchObject({ phase: 'delay', moving: true });
    await sim.advance(2000);
    expect([drain.drainedAt, sim.stopped]).toEqual([seconds(9000), []]);
  });

  test('is evicted at once when a spot notice tightens the hold', async () => {
    const sim = withWork();
    const drain = sim.start(HOLD);
    await sim.advance(100);
    drain.revise(sim.termsOf({ deadlineS: 120 }));
    await sim.advance(1);
    expect(drain.progress()).toMatchObject({ state: 'drained', stopped: 5, forced: 0 });
  });

  test("Karpenter's mark as a duration holds for that long from the pod's start", async () => {
    const sim = simulate();
    sim.pod('young', { annotations: { 'karpenter.sh/do-not-disrupt': '30m' } });
    sim.cluster.api.merge('pods', 'young', {
      status: { startTime: new Date(sim.clock.now()).toISOString() },
    });
    await sim.advance(600);
    sim.start(HOLD);
    await sim.advance(1800);
    expect(sim.life('young')).toMatchObject({ how: 'eviction', sigtermAt: seconds(1800) });
  });

  test('a marked server never ends, so it does not keep a drain from stalling', async () => {
    const sim = simulate();
    sim.pod('server', MARKED.karpenter);
    const drain = sim.start(HOLD);
    await sim.advance(10);
    expect(drain.progress()).toMatchObject({ moving: false, blockers: [{ kind: 'work' }] });
  });
});

describe("the agent's own pod", () => {
  const agent = (nodes) => {
    const sim = simulate({ policy: { ownPod: { name: 'agent-0', namespace: 'default' } } });
    sim.deployment('agent', { nodes, startMs: seconds(100) });
    sim.pod('web', { exitMs: seconds(20) });
    return sim;
  };

  test('goes last when a standby is Ready', async () => {
    const sim = agent([NODE, SPARE]);
    sim.start(HOLD);
    await sim.advance(30);
    expect(sim.life('agent-0').sigtermAt).toBe(seconds(20));
  });

  test.for([[[NODE]], [[NODE, 'other']]])('stays, and does not block, with pods on %j', async ([nodes]) => {
    const sim = agent(nodes);
    sim.addNode({ name: 'other' });
    sim.cluster.api.merge('nodes', 'other', { spec: { unschedulable: true } });
    const drain = sim.start({ deadlineS: 120 });
    await sim.advance(120);
    expect([drain.drainedAt, sim.life('agent-0').sigtermAt]).toEqual([seconds(20), undefined]);
  });
});
