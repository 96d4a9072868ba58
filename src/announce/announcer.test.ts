import { Registry } from 'prom-client';
import { describe, expect, test } from 'vitest';
import { recordingLogger } from '../../test/support/logger.ts';
import { ApiError } from '../lib/kubernetes/api-error.ts';
import { MINUTE, SECOND } from '../lib/time/duration.ts';
import { FakeClock } from '../../test/support/fake-clock.ts';
import { Announcer } from './announcer.ts';
import { Health } from './health.ts';
import { KubernetesEvents } from './kubernetes-events.ts';
import { AgentMetrics } from './metrics.ts';
import { NthMetrics } from '../compat/nth/metrics.ts';
import { Outbox } from './outbox.ts';

const notice = { kind: 'scale-in', eventId: 'e', source: 'queue', description: 'going' };
const view = (more = {}) => ({
  instanceId: 'i-1',
  machine: {},
  node: { name: 'n1' },
  notices: [notice],
  phase: 'stop',
  blockers: [],
  ...more,
});

function setUp({ policy = {}, refusal } = {}) {
  const clock = new FakeClock();
  const log = recordingLogger(clock);
  const agent = {
    ready: true,
    role: 'leader',
    managedNodes: 3,
    groups: ['workers'],
    open: [],
    views: () => agent.open,
  };
  const [written, posted, registry] = [[], [], new Registry()];
  const client = {
    create: async (_kind, event) => (written.push(event), refusal && Promise.reject(refusal)),
  };
  const health = new Health(clock, agent);
  const announcer = new Announcer({
    clock,
    agent,
    health,
    policy,
    ownNode: 'own',
    webhook: { add: ({ report }) => posted.push(report) },
    metrics: { own: new AgentMetrics(registry, clock, agent, health), nth: new NthMetrics(registry, agent) },
  });
  announcer.events = new KubernetesEvents({ client, clock, log, annotations: {} });
  void announcer.run(new AbortController().signal);
  const tell = (happening, more) => announcer.onEvent({ ...happening, termination: view(more) });
  const reasons = async () => (await clock.advance(0), written.map(({ reason }) => reason));
  return { clock, log, agent, health, announcer, registry, written, posted, tell, reasons };
}

describe('Events', () => {
  test("tell that an unfinished drain is given up, with the machine's addresses", async () => {
    const { tell, written, reasons } = setUp();
    tell(
      { type: 'drain-ended', outcome: 'unfinished' },
      { machine: { addresses: { localIp: '192.0.2.1' } } },
    );
    expect(await reasons()).toEqual(['CordonAndDrainError', 'CancelDrain']);
    expect(written[1].metadata.annotations).toMatchObject({ 'local-ipv4': '192.0.2.1' });
  });

  test('tell of a wait once it has lasted, and again only after ten minutes', async () => {
    const { clock, agent, written, reasons } = setUp();
    agent.open = [
      view({ blockers: [{ subject: 'pod a/b', kind: 'budget', reason: 'none allowed', cure: 'scale up' }] }),
    ];
    await clock.advance(15 * SECOND);
    expect(await reasons()).toEqual([]);
    await clock.advance(9 * MINUTE);
    expect(written).toMatchObject([
      { reason: 'DrainBlocked', message: expect.stringContaining('pod a/b: none allowed (scale up)') },
    ]);
    await clock.advance(2 * MINUTE);
    expect(await reasons()).toEqual(['DrainBlocked', 'DrainBlocked']);
  });

  test('tell of a repeated failure once, while metrics count each', async () => {
    const { tell, announcer, registry, reasons } = setUp();
    for (let tries = 0; tries < 3; tries++) {
      tell({ type: 'failed', step: 'withdraw', error: new Error('no') });
      announcer.onPoll('SQS_MONITOR', new Error('no'));
    }
    expect(await reasons()).toEqual(['CordonError', 'MonitorError']);
    const text = await registry.metrics();
    expect(text).toMatch(/^actions_total\{node_action="cordon",node_status="error",.*\} 3$/m);
    expect(text).toMatch(/^events_error_total\{event_error_where="SQS_MONITOR",.*\} 3$/m);
  });

  test('that RBAC refuses are not retried, and give one warning with the rule', async () => {
    const request = { verb: 'create', resource: { group: '', plural: 'events' } };
    const refusal = new ApiError(request, { code: 403, message: 'cannot create resource "events"' });
    const { tell, clock, log, reasons } = setUp({ refusal });
    tell({ type: 'noticed', notice });
    tell({ type: 'drain-started' });
    await clock.advance(5 * MINUTE);
    expect(await reasons()).toEqual(['ASGLifecycle', 'DrainStarted']);
    expect(log.entries).toMatchObject([{ msg: expect.stringContaining('resources: ["events"]') }]);
  });
});

test.each([
  ['a drain', {}, 'spot', ['drained']],
  ['--cordon-only', { cordonOnly: true }, 'spot', ['cordoned']],
  ['rebalance monitoring', { rebalance: 'cordon' }, 'rebalance', ['cordoned']],
])('the webhook hears once of %s', (_name, policy, kind, results) => {
  const { tell, posted } = setUp({ policy });
  const notices = [{ ...notice, kind }];
  tell({ type: 'withdrawn', withdrawal: 'cordon' }, { notices });
  if (kind === 'spot') tell({ type: 'drain-ended', outcome: 'drained' }, { notices });
  tell({ type: 'drain-ended', outcome: 'drained' }, { node: undefined });
  expect(posted.map(({ result }) => result)).toEqual(results);
});

describe('metrics', () => {
  test('show what is open, and forget it when it closes', async () => {
    const { clock, agent, registry } = setUp();
    const blockers = [{ kind: 'budget' }, { kind: 'budget' }];
    agent.open = [view({ deadline: clock.now() + 90_000, heldSince: clock.now() - 30_000, blockers })];
    expect((await registry.metrics()).split('\n')).toEqual(
      expect.arrayContaining([
        'lastcall_terminations{phase="stop",group=""} 1',
        'lastcall_oldest_hold_age_seconds 30',
        'lastcall_time_left_seconds{node="n1",group=""} 90',
        'lastcall_blockers{node="n1",kind="budget",group=""} 2',
      ]),
    );
    agent.open = [];
    expect(await registry.metrics()).not.toContain('n1');
  });

  test('count overlapping waits of a phase once, and leave the hold out', async () => {
    const { tell, registry } = setUp();
    const span = (phase, subject, from, to) => ({ phase, subject, startMs: from * 1000, endMs: to * 1000 });
    const spans = [
      span('stop', 'a', 1, 5),
      span('stop', 'b', 2, 3),
      span('stop', 'c', 8, 9),
      span('delay', 'i-1', 0, 9),
    ];
    tell({ type: 'released', result: 'CONTINUE', timeline: { spans } });
    const text = await registry.metrics();
    expect(text).toContain('lastcall_phase_duration_seconds_sum{phase="stop"} 5\n');
    expect(text).toContain('lastcall_phase_duration_seconds_count{phase="delay"} 0\n');
  });

  test('keep a bounded number of series that name nodes', async () => {
    const { tell, registry } = setUp();
    for (let at = 0; at < 1200; at++) tell({ type: 'undone' }, { node: { name: `n${at}` } });
    expect((await registry.metrics()).match(/^actions_node_total/gm)).toHaveLength(1000);
  });
});

describe('probes', () => {
  async function poll({ clock, health }, minutes, succeeded) {
    for (let left = minutes; left > 0; left--)
      await clock.advance(MINUTE).then(() => health.onPoll(succeeded));
  }

  test('a leader is ready once it has read notices, and dead when reads stop coming back', async () => {
    const { clock, health } = setUp();
    expect(health).toMatchObject({ live: true, ready: false });
    health.onPoll(true);
    expect(health).toMatchObject({ live: true, ready: true });
    await clock.advance(3 * MINUTE);
    expect(health).toMatchObject({ live: false, ready: false });
  });

  test('an outage restarts the agent only when no drain would suffer', async () => {
    const bed = setUp();
    await poll(bed, 1, true);
    await poll(bed, 5, false);
    expect(bed.health).toMatchObject({ live: true, ready: false });
    bed.agent.open = [view()];
    await poll(bed, 10, false);
    expect(bed.health.live).toBe(true);
    bed.agent.open = [];
    expect(bed.health.live).toBe(false);
  });

  test("a standby's rest does not count against it", async () => {
    const { clock, agent, health } = setUp();
    agent.role = 'standby';
    await clock.advance(60 * MINUTE);
    agent.role = 'leader';
    expect(health.live).toBe(true);
    agent.role = 'standby';
    expect(health).toMatchObject({ live: true, ready: true });
  });
});

describe('an outbox', () => {
  function failing(pauseMs) {
    const [clock, tries, settled] = [new FakeClock(), [], []];
    const send = async () => (tries.push(clock.monotonic()), Promise.reject(new Error('down')));
    const onSettled = (_letter, error) => settled.push(error.message);
    return {
      clock,
      tries,
      settled,
      outbox: new Outbox(clock, { send, pauseAfter: () => pauseMs, onSettled }),
    };
  }

  test('waits as long as it is asked to, and gives up after eight tries', async () => {
    const { clock, tries, settled, outbox } = failing(MINUTE);
    outbox.add('letter');
    await clock.advance(60 * MINUTE);
    expect(tries).toEqual([0, 1, 2, 3, 4, 5, 6, 7].map((minutes) => minutes * MINUTE));
    expect(settled).toEqual(['down']);
  });

  test('is bounded, and settles every letter when it closes', async () => {
    const { clock, settled, outbox } = failing(MINUTE);
    for (let at = 0; at < 5010; at++) outbox.add('letter');
    expect(settled).toEqual(Array(6).fill('5000 other messages are already waiting to be sent'));
    await Promise.all([outbox.close(SECOND), clock.advance(SECOND)]);
    expect([settled.length, clock.pendingTimers]).toEqual([5010, 0]);
  });
});
