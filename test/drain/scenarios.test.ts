// Long waits, on a fake clock. Times in comments and helpers are seconds from the start.
import { describe, expect, test } from 'vitest';
import { ApiError } from '../../src/kubernetes/api-error.ts';
import { parseSelector } from '../../src/kubernetes/selector.ts';
import { SPARE } from './simulated-cluster.ts';
import { NODE, seconds, simulate, TERMINATING } from './simulation.ts';

const HOLD = { deadlineS: 48 * 3600, letWorkFinish: true };

function deny(sim, plural, verb = 'list') {
  const message = `User "u" cannot ${verb} resource "${plural}"`;
  sim.cluster.intercept = (request) => {
    if (request.plural === plural && request.verb === verb) {
      throw new ApiError({ verb, resource: { group: '', plural } }, { code: 403, message });
    }
  };
}

const attach = (sim, volume) =>
  sim.cluster.put('volumeattachments', {
    metadata: { name: volume },
    spec: { nodeName: NODE, source: { persistentVolumeName: volume } },
  });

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
    for (const name of ['far', 'near']) sim.cluster.addNode({ name });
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
    sim.cluster.patch('nodes', NODE, { spec: { unschedulable: true } });
    sim.deployment('pinned', { landsOn: NODE, exitMs: 100 });
    const drain = sim.start();
    await sim.advance(10);
    expect(drain.progress()).toMatchObject({ state: 'drained', stopped: 4 });
    expect(sim.warnings()).toEqual([expect.stringContaining('it is pinned to the node')]);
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
    const sim = simulate();
    sim.deployment('web', { nodes: [NODE, NODE, NODE], startMs: seconds(10) });
    sim.pdb('web', { maxUnavailable: 2 });
    sim.cluster.intercept = ({ name }) => name === 'web-0' && new Promise(() => {});
    sim.start();
    await sim.advance(20);
    expect(['web-1', 'web-2'].map((name) => Math.floor(sim.life(name).sigtermAt / 1000))).toEqual([0, 10]);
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

  test('a marked server never ends, so it does not keep a drain from stalling', async () => {
    const sim = simulate();
    sim.pod('server', MARKED.karpenter);
    const drain = sim.start(HOLD);
    await sim.advance(10);
    expect(drain.progress()).toMatchObject({ moving: false, blockers: [{ kind: 'work' }] });
  });
});

describe('the last resort', () => {
  const blocked = (sim, name, options) => {
    sim.deployment(name, options);
    sim.pdb(name, { maxUnavailable: 0 });
  };

  test.for([
    { deadlineS: 300, graceSeconds: 30, atS: 260 },
    { deadlineS: 3600, graceSeconds: 30, atS: 3560 },
    { deadlineS: 120, graceSeconds: 60, atS: 50 },
    { deadlineS: 120, graceSeconds: 150, atS: 50 },
  ])(
    'deadline $deadlineS, grace $graceSeconds: deleted at $atS',
    async ({ deadlineS, graceSeconds, atS }) => {
      const sim = simulate();
      blocked(sim, 'db', { graceSeconds, exitMs: 1000 });
      const drain = sim.start({ deadlineS });
      await sim.advance(deadlineS);
      expect(sim.life('db-0')).toMatchObject({ how: 'delete', sigtermAt: seconds(atS), graceSeconds });
      expect(drain.progress()).toMatchObject({ state: 'drained', forced: 1 });
      expect(drain.spans().map(({ outcome }) => outcome)).toEqual(['cut', 'forced']);
    },
  );

  test('pods that share a budget go one after another', async () => {
    const sim = simulate();
    blocked(sim, 'db', { nodes: [NODE, NODE, NODE], exitMs: seconds(30) });
    sim.start({ deadlineS: 600 });
    await sim.advance(600);
    expect([0, 1, 2].map((index) => sim.life(`db-${index}`).sigtermAt)).toEqual([500, 530, 560].map(seconds));
  });

  test('and together where time does not allow that', async () => {
    const sim = simulate();
    blocked(sim, 'db', { nodes: [NODE, NODE, NODE], exitMs: seconds(30) });
    sim.start({ deadlineS: 120 });
    await sim.advance(120);
    expect([0, 1, 2].map((index) => sim.life(`db-${index}`).sigtermAt)).toEqual([50, 80, 80].map(seconds));
  });

  test('a stalled drain stops all that is left, a Job and a refused pod too', async () => {
    const sim = simulate({ policy: { deleteEmptyDirData: false, ignoreDaemonSets: false, lingerMs: 0 } });
    blocked(sim, 'db');
    sim.pod('job', { owner: 'Job' });
    sim.pod('cache', { podSpec: { volumes: [{ name: 'data', emptyDir: {} }] } });
    sim.pod('daemon', { owner: 'DaemonSet' });
    const drain = sim.start(HOLD);
    await sim.advance(3600);
    expect(drain.kinds().sort()).toEqual(['daemon-set', 'disruption-budget', 'empty-dir', 'work']);
    drain.revise({ ...drain.terms, lastResort: 'now' });
    await sim.advance(1);
    expect(drain.progress()).toMatchObject({ state: 'drained', stopped: 3, forced: 3 });
  });

  test.for([{ lastResort: 'now' }, { lastResort: 'by-deadline' }, { deadlineS: 60, lastResort: 'never' }])(
    'there is none with %j',
    async (terms) => {
      const sim = simulate();
      blocked(sim, 'db');
      sim.start(terms);
      await sim.advance(7200);
      expect(sim.life('db-0').sigtermAt).toBeUndefined();
    },
  );

  test('it does not wait for an eviction that hangs', async () => {
    const sim = simulate();
    sim.pod('web');
    sim.cluster.intercept = ({ verb }) => verb === 'eviction' && new Promise(() => {});
    sim.start({ deadlineS: 120 });
    await sim.advance(120);
    expect(sim.life('web')).toMatchObject({ how: 'delete', sigtermAt: seconds(80) });
  });

  test('without leave to delete, that is the blocker, and it is not hammered', async () => {
    const sim = simulate();
    blocked(sim, 'db');
    deny(sim, 'pods', 'delete');
    const drain = sim.start({ deadlineS: 120 });
    await sim.advance(120);
    expect(drain.kinds()).toEqual(['forbidden']);
    expect(sim.cluster.requests.filter(({ verb }) => verb === 'delete').length).toBeLessThan(50);
  });

  test('a step of the time of day does not move it', async () => {
    const sim = simulate();
    blocked(sim, 'db');
    sim.start({ deadlineS: 300 });
    await sim.advance(10);
    sim.clock.step(seconds(3600));
    sim.pod('late');
    await sim.advance(290);
    expect(sim.life('db-0').sigtermAt).toBe(seconds(260));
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
    sim.cluster.addNode({ name: 'other' });
    sim.cluster.patch('nodes', 'other', { spec: { unschedulable: true } });
    const drain = sim.start({ deadlineS: 120 });
    await sim.advance(120);
    expect([drain.drainedAt, sim.life('agent-0').sigtermAt]).toEqual([seconds(20), undefined]);
  });
});

describe('volumes and daemons', () => {
  const CRITICAL = { priority: 2_000_001_000 };

  function withDaemons(options) {
    const sim = simulate({ node: { taints: [TERMINATING] }, ...options });
    sim.pod('logs', { owner: 'DaemonSet', family: 'logs', exitMs: seconds(2) });
    sim.pod('dns', { owner: 'DaemonSet', family: 'dns', exitMs: seconds(1), podSpec: CRITICAL });
    sim.pod('proxy', {
      owner: 'DaemonSet',
      family: 'proxy',
      podSpec: { tolerations: [{ operator: 'Exists' }] },
    });
    return sim;
  }

  test('go in tiers: workloads, volumes, the linger, daemons, critical daemons', async () => {
    const sim = withDaemons();
    sim.pod('app', { graceSeconds: 90, exitMs: seconds(60) });
    attach(sim, 'data');
    sim.clock.after(seconds(80), () => sim.cluster.remove('volumeattachments', 'data'));
    const drain = sim.start({ deadlineS: 3600 });
    await sim.advance(100);
    expect(
      drain
        .spans()
        .map(({ phase, subject, what, startMs, endMs }) => [
          phase,
          subject,
          what,
          startMs / 1000,
          endMs / 1000,
        ]),
    ).toEqual([
      ['stop', 'pod default/app', 'stopping', 0, 60],
      ['linger', 'volume data', 'detaching', 60, 80],
      ['linger', 'node old', 'letting daemons flush', 80, 85],
      ['linger', 'pod default/logs', 'stopping', 85, 87],
      ['linger', 'pod default/dns', 'stopping', 87, 88],
    ]);
    expect([drain.drainedAt, sim.life('proxy').sigtermAt]).toEqual([seconds(88), undefined]);
  });

  test('each is named in the forecast', async () => {
    const sim = withDaemons();
    attach(sim, 'data');
    const { steps } = await sim.forecast({ deadlineS: 3600 });
    expect(steps.map(({ action, subject }) => `${action} ${subject}`)).toEqual([
      'wait volume data',
      'wait node old',
      'evict pod default/logs',
      'evict pod default/dns',
      'leave pod default/proxy',
    ]);
  });

  test('are left alone when the machine stays', async () => {
    const sim = withDaemons();
    attach(sim, 'data');
    const drain = sim.start();
    await sim.advance(60);
    expect([drain.drainedAt, sim.stopped]).toEqual([0, []]);
  });

  test("with little time the pods' own grace comes first, and all ends before the deadline", async () => {
    const sim = withDaemons();
    sim.pod('app', { graceSeconds: 110, exitMs: seconds(110) });
    attach(sim, 'data');
    const drain = sim.start({ deadlineS: 120 });
    await sim.advance(120);
    expect(drain.spans().find(({ what }) => what === 'detaching')).toMatchObject({
      startMs: seconds(110),
      outcome: 'cut',
    });
    expect(drain.drainedAt).toBeLessThanOrEqual(seconds(118));
    expect(sim.life('logs').sigtermAt).toBeGreaterThan(seconds(110));
  });

  test('a volume that never detaches is given up, and that of a pod that stays is not waited for', async () => {
    const sim = simulate({ policy: { lingerMs: 0 } });
    sim.pod('daemon', {
      owner: 'DaemonSet',
      podSpec: { volumes: [{ name: 'v', persistentVolumeClaim: { claimName: 'own' } }] },
    });
    sim.cluster.put('persistentvolumeclaims', { metadata: { name: 'own' }, spec: { volumeName: 'kept' } });
    for (const volume of ['kept', 'stuck']) attach(sim, volume);
    const drain = sim.start(HOLD);
    await sim.advance(10);
    expect(drain.progress().blockers).toMatchObject([{ subject: 'volume stuck', kind: 'volume' }]);
    await sim.advance(400);
    expect(drain.drainedAt).toBe(seconds(360));
  });

  test('without leave to see attachments it says so, and goes on', async () => {
    const sim = simulate();
    attach(sim, 'data');
    deny(sim, 'volumeattachments');
    const drain = sim.start(HOLD);
    await sim.advance(60);
    expect(drain.drainedAt).toBe(0);
    expect(sim.warnings()).toEqual([
      expect.stringMatching(/without waiting for their volumes.*volumeattachments/),
    ]);
  });

  test("the agent's own daemon stays, and so do the critical ones that it needs", async () => {
    const sim = withDaemons({ policy: { ownPod: { name: 'agent' } } });
    sim.pod('agent', { owner: 'DaemonSet', family: 'agent' });
    sim.start({ deadlineS: 120 });
    await sim.advance(120);
    expect(sim.stopped.map(({ pod }) => pod.name)).toEqual(['logs']);
  });
});

describe('replace first', () => {
  const policy = { replaceFirst: true };
  const detached = (sim, name) => !('pod-template-hash' in sim.cluster.get('pods', name).metadata.labels);

  test.for([undefined, { minAvailable: 1 }])(
    'a lone pod goes once its replacement is Ready, budget %j',
    async (budget) => {
      const sim = simulate({ policy });
      sim.deployment('web', { startMs: seconds(30) });
      if (budget) sim.pdb('web', budget);
      const drain = sim.start();
      await sim.advance(60);
      expect(sim.life('web-0')).toMatchObject({ how: 'eviction', sigtermAt: seconds(30) });
      expect(sim.cluster.all('pods').map(({ metadata }) => metadata.name)).toEqual(['web-1']);
      expect(drain.spans()[0]).toMatchObject({
        phase: 'delay',
        what: 'waiting for its replacement',
        outcome: 'done',
      });
    },
  );

  test('two replicas on one node keep their capacity', async () => {
    const sim = simulate({ policy });
    sim.deployment('web', { nodes: [NODE, NODE], startMs: seconds(120) });
    sim.start();
    await sim.advance(130);
    expect(['web-0', 'web-1'].map((name) => sim.life(name).sigtermAt)).toEqual([120, 120].map(seconds));
  });

  test('a replica on another node makes it needless, unless that node drains too', async () => {
    const sim = simulate({ policy });
    sim.cluster.addNode({ name: 'other' });
    sim.deployment('safe', { nodes: [NODE, SPARE], startMs: seconds(30) });
    sim.deployment('split', { nodes: [NODE, 'other'], startMs: seconds(30) });
    sim.start();
    sim.start({ on: 'other' });
    await sim.advance(60);
    expect(['safe-0', 'split-0', 'split-1'].map((name) => sim.life(name).sigtermAt)).toEqual(
      [0, 30, 30].map(seconds),
    );
  });

  test('the annotation turns it on for one pod, and off for another', async () => {
    for (const [replaceFirst, value, atS] of [
      [false, 'true', 30],
      [true, 'false', 0],
    ]) {
      const sim = simulate({ policy: { replaceFirst } });
      sim.deployment('web', { startMs: seconds(30), annotations: { 'lastcall/replace-first': value } });
      sim.start();
      await sim.advance(60);
      expect(sim.life('web-0').sigtermAt).toBe(seconds(atS));
    }
  });

  test('on a spot notice it waits for a replacement that is Ready at 60', async () => {
    const sim = simulate({ policy });
    sim.deployment('web', { startMs: seconds(59.9) });
    const drain = sim.start({ deadlineS: 120 });
    await sim.advance(120);
    expect([sim.life('web-0').sigtermAt, drain.progress().forced]).toEqual([seconds(59.9), 0]);
  });

  test.for([
    [{}, 300],
    [{ deadlineS: 200 }, 100],
  ])('with no replacement and %j, the label goes back at %d and the pod is evicted', async ([terms, atS]) => {
    const sim = simulate({ policy });
    sim.deployment('web', { startMs: seconds(9999), exitMs: seconds(5) });
    const drain = sim.start(terms);
    await sim.advance(atS - 1);
    expect(detached(sim, 'web-0')).toBe(true);
    await sim.advance(2);
    expect(detached(sim, 'web-0')).toBe(false);
    expect(sim.life('web-0')).toMatchObject({ how: 'eviction', sigtermAt: seconds(atS) });
    expect(drain.spans()[0].outcome).toBe('cut');
  });

  test('a restart does not start the wait again', async () => {
    const sim = simulate({ policy });
    sim.deployment('web', { startMs: seconds(9999) });
    const first = sim.start();
    await sim.advance(200);
    first.abort();
    sim.restart();
    sim.start();
    await sim.advance(200);
    expect(sim.life('web-0').sigtermAt).toBe(seconds(300));
  });

  test('once the replacement is Ready the label stays off, however long the eviction is refused', async () => {
    const sim = simulate({ policy });
    sim.deployment('web', { startMs: seconds(30) });
    sim.cluster.intercept = ({ verb }) => {
      if (verb === 'eviction')
        throw new ApiError({}, { code: 400, message: 'admission webhook "w" denied the request' });
    };
    const drain = sim.start();
    await sim.advance(900);
    expect([detached(sim, 'web-0'), drain.kinds()]).toEqual([true, ['admission']]);
    drain.abort();
    await expect(sim.undo()).rejects.toThrow('pod default/web-0 is still out of its ReplicaSet');
    sim.cluster.intercept = () => {};
    await sim.undo();
    expect([sim.life('web-0').how, sim.life('web-1').how]).toEqual(['eviction', undefined]);
  });

  test('an undo waits for a detachment that is still on its way', async () => {
    const sim = simulate({ policy });
    sim.deployment('web', { startMs: seconds(30) });
    sim.cluster.intercept = ({ verb }) =>
      verb === 'patch' && new Promise((resolve) => sim.clock.after(400, resolve));
    const drain = sim.start();
    await sim.advance(0.1);
    drain.abort();
    await sim.undo();
    expect([detached(sim, 'web-0'), sim.life('web-1').how]).toEqual([false, 'scale-down']);
  });

  test.for([
    ['pods', 'patch'],
    ['replicasets', 'list'],
    ['networkpolicies', 'list'],
  ])('without leave to use %s (%s) it says so and evicts as usual', async ([plural, verb]) => {
    const sim = simulate({ policy });
    sim.deployment('web', { startMs: seconds(30) });
    deny(sim, plural, verb);
    const drain = sim.start();
    await sim.advance(10);
    expect([drain.drainedAt, sim.warnings()[0]]).toEqual([
      0,
      expect.stringContaining(`resources: ["${plural}"]`),
    ]);
  });
});
