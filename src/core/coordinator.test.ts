// The core with a cloud that has no groups, hooks or heartbeats: only fixed delays that a machine may end early.
import { expect, onTestFinished, test } from 'vitest';
import { createLogger } from '../lib/telemetry/logger.ts';
import { MINUTE, SECOND } from '../lib/time/duration.ts';
import { FakeClock } from '../../test/support/fake-clock.ts';
import { Coordinator } from './coordinator.ts';
import { DEFAULT_POLICY } from './policy.ts';

const BUSY = {
  state: 'draining',
  phase: 'delay',
  blockers: [],
  moving: true,
  inUse: true,
  stopped: 0,
  forced: 0,
};

async function scene(record) {
  const clock = new FakeClock();
  const node = { name: 'node', instanceId: 'vm', ready: true, bootId: 'first', labels: {}, record };
  const world = { clock, node, progress: BUSY, releases: [], drains: 0 };
  const host = {
    drainsEarly: true,
    watch: async (onChange) => void (world.change = (more) => (Object.assign(node, more), onChange('vm'))),
    nodes: () => [{ ...node }],
    node: () => ({ ...node }),
    async store(_, { merge, withdrawal }) {
      world.change({ record: merge(node.record), cordoned: withdrawal === 'cordon' });
      return true;
    },
    restore: async () => world.change({ record: undefined, cordoned: false }),
    drain(_, { terms, onProgress }) {
      const finish = () => ((world.progress = { ...BUSY, state: 'drained' }), onProgress());
      Object.assign(world, { terms, finish, drains: world.drains + 1 });
      return { revise: (revised) => (world.terms = revised), progress: () => world.progress };
    },
  };
  const cloud = {
    name: 'Fixed',
    sources: [],
    findMachine: async (instanceId) => ({ instanceId, state: 'running', startedAt: 0, managed: true }),
    hold(first) {
      let [notice, phase] = [first, 'held'];
      return {
        state: () => ({ phase, since: first.sentAt, deadline: notice.deadline }),
        update: (later) => (notice = later),
        release: async (outcome) => void (world.releases.push([first.kind, outcome]), (phase = 'released')),
        toStored: () => ({}),
      };
    },
  };
  const log = createLogger({ clock, level: 'silent', json: false, write: () => {} });
  const coordinator = new Coordinator({ clock, log, policy: DEFAULT_POLICY, cloud, host, onEvent: () => {} });
  const running = new AbortController();
  const ended = coordinator.run(running.signal);
  onTestFinished(() => (running.abort(), ended));
  await clock.advance(SECOND);
  world.send = async (kind, more) => {
    const about = { id: kind, eventId: kind, instanceId: 'vm', source: 'metadata', description: kind };
    void coordinator.deliver({ kind, ...about, sentAt: clock.now(), untilCancelled: true, ...more });
    await clock.advance(3 * SECOND);
  };
  return world;
}

test('a reboot is drained by its deadline, released when empty, and undone only when it is cancelled', async () => {
  const world = await scene();
  const { clock, node, releases, send } = world;
  const deadline = clock.now() + 15 * MINUTE;
  await send('maintenance', { deadline });
  expect(world.terms).toMatchObject({ deadline, lastResort: 'by-deadline', letWorkFinish: true });
  expect(releases).toEqual([]);
  world.finish();
  await clock.advance(SECOND);
  world.change({ bootId: 'second' });
  await clock.advance(20 * MINUTE);
  expect([releases, node.cordoned, world.drains]).toEqual([[['maintenance', 'drained']], true, 1]);
  await send('maintenance', { cancelled: true });
  expect([node.cordoned, node.record]).toEqual([false, undefined]);
});

test('a scale-in with a deadline lets work finish, follows that deadline, and is released just before it', async () => {
  const world = await scene();
  const { clock, releases, send } = world;
  const deadline = clock.now() + 10 * MINUTE;
  await send('scale-in', { deadline: deadline - 5 * MINUTE });
  await send('scale-in', { deadline });
  expect(world.terms).toMatchObject({ deadline, letWorkFinish: true, machineGoing: true });
  await clock.advance(deadline - 4 * SECOND - clock.now());
  expect(releases).toEqual([]);
  await clock.advance(2 * SECOND);
  expect(releases).toEqual([['scale-in', 'unfinished']]);
});

test('a more pressing notice takes the hold over, and its cancellation hands it back', async () => {
  const world = await scene();
  const deadline = world.clock.now() + 15 * MINUTE;
  await world.send('maintenance', { deadline });
  await world.send('scale-in', { deadline });
  await world.send('scale-in', { cancelled: true });
  world.finish();
  await world.clock.advance(SECOND);
  expect(world.releases).toEqual([['maintenance', 'drained']]);
});

test("a later release's notice keeps its node cordoned, and survives a notice that comes and goes", async () => {
  const later = { kind: 'migration', id: 'x', target: { host: 7 } };
  const status = { phase: 'withdraw', blockers: [] };
  const world = await scene(JSON.stringify({ version: 1, notices: [later], cordoned: {}, lane: 3, status }));
  await world.send('rebalance');
  expect(JSON.parse(world.node.record)).toMatchObject({ lane: 3, notices: [{ kind: 'rebalance' }, later] });
  await world.send('rebalance', { cancelled: true });
  expect([world.node.cordoned, JSON.parse(world.node.record).notices.at(-1)]).toEqual([true, later]);
});
