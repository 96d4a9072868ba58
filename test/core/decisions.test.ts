// What the agent makes of a drain's progress, which each test dictates. The cloud and the Nodes are simulated.
import { afterEach, describe, expect, test, vi } from 'vitest';
import { KubernetesHost } from '../../src/hosts/kubernetes/host.ts';
import { HOUR, MINUTE, SECOND } from '../../src/lib/time/duration.ts';
import { createWorld } from '../simulation/world.ts';

const BLOCKED = {
  state: 'draining',
  phase: 'stop',
  blockers: [{ subject: 'pod shop/db-0', kind: 'disruption-budget', reason: 'no', cure: 'add a replica' }],
  moving: false,
  inUse: true,
  stopped: 0,
  forced: 0,
};
const DRAINED = { ...BLOCKED, state: 'drained', blockers: [], inUse: false };

afterEach(() => vi.restoreAllMocks());

async function scene({ nodes = 2, hooks, policy, prepare } = {}) {
  const lines = [];
  const world = createWorld(1, (line) => lines.push(line));
  const hook = { name: 'drain', target: 'queue', timeoutMs: 5 * MINUTE, globalTimeoutMs: 40 * MINUTE };
  world.cloud.groups.add({ name: 'workers', hooks: hooks ?? [hook] });
  const machines = Array.from({ length: nodes }, () => {
    const machine = world.addMachine();
    return Object.assign(machine, {
      progress: BLOCKED,
      report(change) {
        machine.progress = { ...machine.progress, ...change };
        machine.onProgress?.();
      },
      stored: () => world.cluster.api.get('nodes', machine.node),
      cordoned: () => machine.stored().spec.unschedulable === true,
      merge: (patch) => world.cluster.api.merge('nodes', machine.node, patch),
      async heldMs() {
        await world.runUntil(() => world.actionOf(machine)?.outcome, HOUR);
        const { outcome, startedAt, endedAt } = world.actionOf(machine);
        return outcome === 'CONTINUE' ? endedAt - startedAt : outcome;
      },
    });
  });
  vi.spyOn(KubernetesHost.prototype, 'drain').mockImplementation(
    ({ name }, { terms, onProgress, signal }) => {
      const machine = Object.assign(
        machines.find(({ node }) => node === name),
        { terms, onProgress },
      );
      signal.addEventListener('abort', () => (machine.terms = undefined));
      return { revise: (revised) => (machine.terms = revised), progress: () => machine.progress };
    },
  );
  prepare?.(machines);
  const start = () =>
    world.startAgent('a', { stallTimeoutMs: 10 * MINUTE, pollIntervalMs: 20 * SECOND, ...policy });
  const restart = () => {
    world.agents.at(-1).kill();
    start();
  };
  start();
  await world.clock.advance(10 * SECOND);
  return { ...world, machines, machine: machines[0], lines, restart };
}

async function scaledIn(options) {
  const world = await scene(options);
  world.cloud.groups.scaleIn(world.machine.id);
  return world;
}

const about = (ms) => expect.closeTo(ms, -4);

describe('a stall', () => {
  test('does not come while the workload advances on other nodes', async () => {
    const { clock, machine } = await scaledIn();
    for (const advances of [1, 2, 3]) {
      await clock.advance(8 * MINUTE);
      expect(machine.terms.lastResort).toBe('by-deadline');
      machine.report({ advances });
    }
    await clock.advance(11 * MINUTE);
    expect(machine.terms.lastResort).toBe('stalled');
  });

  test.for([
    ['running work is held to the real deadline', {}, {}, 40 * MINUTE],
    [
      'with --no-last-resort is held to the real deadline',
      { lastResort: false },
      { inUse: false },
      40 * MINUTE,
    ],
    ['with nothing left running is given up five minutes later', {}, { inUse: false }, 15 * MINUTE],
  ])('%s', async ([, policy, progress, expectedMs]) => {
    const { machine } = await scaledIn({ policy });
    machine.report(progress);
    expect(await machine.heldMs()).toEqual(about(expectedMs));
  });
});

test('the log says what a drain waits for within seconds, and then every five minutes', async () => {
  const { clock, lines } = await scaledIn();
  const said = () => lines.filter((line) => line.includes('pod shop/db-0: no (add a replica)')).length;
  await clock.advance(12 * SECOND);
  expect(said()).toBe(1);
  await clock.advance(6 * MINUTE);
  expect(said()).toBe(2);
});

test("an unreachable node is held for its hook's own timeout at most", async () => {
  const unreachable = { status: { conditions: [{ type: 'Ready', status: 'Unknown' }] } };
  const { machine, actionOf } = await scaledIn({ prepare: ([first]) => first.merge(unreachable) });
  const store = vi.spyOn(KubernetesHost.prototype, 'store');
  machine.report({ moving: true });
  expect(await machine.heldMs()).toEqual(about(5 * MINUTE));
  expect(actionOf(machine).heartbeats).toEqual([]);
  expect(store.mock.lastCall[1].released, 'which brings the out-of-service taint').toBe(true);
});

test('under hooks of others, Jobs have until those run out and no PDB is bypassed', async () => {
  const hooks = [
    { name: 'backup', timeoutMs: 30 * MINUTE },
    { name: 'audit', timeoutMs: 2 * MINUTE, defaultResult: 'CONTINUE' },
  ];
  const { clock, machine } = await scaledIn({ hooks });
  await clock.advance(MINUTE);
  expect(machine.terms).toMatchObject({ letWorkFinish: true, lastResort: 'never' });
  expect(machine.terms.deadline - clock.now()).toEqual(about(29 * MINUTE));
});

describe('the machine of the last agent', () => {
  async function wave() {
    const world = await scaledIn({ nodes: 3 });
    world.machine.report({ ...DRAINED, runsLastAgent: true });
    world.machines[1].report({ moving: true });
    world.cloud.groups.scaleIn(world.machines[1].id);
    return world;
  }

  test('is released after the others', async () => {
    const { clock, machine, machines } = await wave();
    clock.after(20 * MINUTE, () => machines[1].report(DRAINED));
    expect([await machine.heldMs(), await machines[1].heldMs()]).toEqual([
      about(20 * MINUTE),
      about(20 * MINUTE),
    ]);
  });

  test('is released before its own hook runs out', async () => {
    const { clock, cloud, machine, machines } = await wave();
    clock.after(10 * MINUTE, () => cloud.groups.scaleIn(machines[2].id));
    expect(await machine.heldMs()).toEqual(about(40 * MINUTE));
  });
});

describe("a Node's provider id", () => {
  const withId = (providerID) => ({
    prepare: ([first]) => first.merge({ spec: { providerID: providerID(first.id) } }),
  });

  test.for(['ID', 'aws:///ID', 'aws://zone/ID/', ' AWS:///zone/ID ', '/zone/ID'])(
    'is read as %j',
    async (form) => {
      const { clock, machine } = await scaledIn(withId((id) => form.replace('ID', id)));
      await clock.advance(5 * SECOND);
      expect(machine.cordoned()).toBe(true);
    },
  );

  test.for([null, 'k3s://node-0'])(
    'of %j has the hook run its course, as with no agent',
    async (providerID) => {
      const { machine, lines } = await scaledIn(withId(() => providerID));
      expect(await machine.heldMs()).toEqual(about(5 * MINUTE));
      expect(lines.join()).toContain('drain unfinished. node node-0: names no instance');
    },
  );

  test('of Fargate does not hold up a machine that has no node', async () => {
    const { machine } = await scaledIn(withId(() => 'aws:///zone/0123/fargate-ip-10-0-0-1'));
    expect(await machine.heldMs()).toEqual(about(0));
  });
});

describe('maintenance', () => {
  const schedule = ({ cloud, clock }, { id }, inMs) =>
    cloud.ec2.scheduleMaintenance([id], { start: clock.now() + inMs, end: clock.now() + inMs + HOUR });

  test('is served in the order of its windows', async () => {
    const world = await scene({ nodes: 8 });
    const machines = world.machines.slice(0, 3);
    for (const [index, hours] of [22, 12, 14].entries()) schedule(world, machines[index], hours * HOUR);
    await world.clock.advance(MINUTE);
    expect(machines.map((each) => each.cordoned())).toEqual([false, true, false]);
    machines[1].report(DRAINED);
    await world.clock.advance(MINUTE);
    expect(machines.map((each) => each.cordoned())).toEqual([false, true, true]);
  });

  test('does not wait for a blocked drain once its window is near, which is then its deadline', async () => {
    const world = await scene({ nodes: 8 });
    const [blocked, next] = world.machines;
    schedule(world, blocked, 5 * HOUR);
    await world.clock.advance(MINUTE);
    const { start } = schedule(world, next, 35 * MINUTE);
    await world.clock.advance(4 * MINUTE);
    expect([next.cordoned(), blocked.terms.deadline]).toEqual([false, undefined]);
    await world.clock.advance(2 * MINUTE);
    expect(next.terms).toMatchObject({ deadline: start, lastResort: 'by-deadline', postponable: false });
  });

  test('whose window is already open forces nothing', async () => {
    const world = await scene();
    schedule(world, world.machine, -MINUTE);
    await world.clock.advance(SECOND);
    expect(world.machine.terms).toMatchObject({ lastResort: 'never', letWorkFinish: true });
  });

  test('puts a node with stranded work back in service until its window is near, restarts included', async () => {
    const world = await scene();
    const { clock, machine } = world;
    schedule(world, machine, 40 * MINUTE);
    await clock.advance(MINUTE);
    expect(machine.terms.postponable).toBe(true);
    machine.report({ stranded: true });
    await clock.advance(MINUTE);
    machine.report({ stranded: false });
    world.restart();
    await clock.advance(7 * MINUTE);
    expect([machine.cordoned(), machine.terms]).toEqual([false, undefined]);
    await clock.advance(2 * MINUTE);
    expect([machine.cordoned(), machine.terms.postponable]).toEqual([true, false]);
  });

  test.for([
    ['cancelled', (world, event) => world.cloud.ec2.endMaintenance(event)],
    ['ended by its reboot', ({ machine }) => machine.merge({ status: { nodeInfo: { bootID: 'second' } } })],
  ])('that was %s does not return when it is delivered again after a restart', async ([, end]) => {
    const world = await scene();
    const { clock, cloud, machine } = world;
    const send = vi.spyOn(cloud.queue, 'send');
    const event = schedule(world, machine, MINUTE);
    await clock.advance(2 * MINUTE);
    expect(machine.cordoned()).toBe(true);
    end(world, event);
    await clock.advance(MINUTE);
    world.restart();
    cloud.queue.send(...send.mock.calls[0]);
    await clock.advance(MINUTE);
    expect(machine.cordoned()).toBe(false);
  });
});
