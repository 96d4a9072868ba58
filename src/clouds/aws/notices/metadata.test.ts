import { expect, test } from 'vitest';
import { recordingLogger } from '../../../../test/support/logger.ts';
import { AwsStandIn } from '../../../../test/fakes/aws/stand-in.ts';
import { HOUR, MINUTE } from '../../../lib/time/duration.ts';
import { FakeClock } from '../../../../test/support/fake-clock.ts';
import { childScope } from '../../../lib/time/wait.ts';
import { metadataSource } from './metadata.ts';

const ALL = { spot: true, rebalance: true, maintenance: true, scaleIn: true };

function setUp(group = {}) {
  const clock = new FakeClock();
  const cloud = new AwsStandIn(clock);
  cloud.metadata.tokens = 'optional';
  cloud.groups.add({ name: 'api', hooks: [{ name: 'drain' }], ...group });
  const instanceId = cloud.groups.addInstance('api');
  const [log, delivered, dispositions, overrides] = [recordingLogger(clock), [], [], {}];
  const read = async (path) =>
    overrides[path] ??
    cloud.metadata.answer({ instanceId, method: 'GET', path: `/latest/${path}`, headers: {} }).body;
  const deliver = async (notice) => delivered.push(notice) && (dispositions.shift() ?? 'recorded');
  const run = (options) => {
    const scope = childScope(new AbortController().signal);
    const source = metadataSource({ metadata: { read }, instanceId, clock, log, watch: ALL, ...options });
    void source(deliver, scope.signal);
    return scope;
  };
  return { clock, cloud, id: instanceId, log, delivered, dispositions, overrides, run };
}

test('a spot notice is seen within 0.6 s and delivered once, with the same id after a restart', async () => {
  const { clock, cloud, id, delivered, run } = setUp();
  const first = run();
  await clock.advance(10_000);
  cloud.ec2.interrupt(id);
  const deadline = clock.now() + 2 * MINUTE;
  await clock.advance(600);
  expect(delivered).toMatchObject([{ kind: 'spot', instanceId: id, source: 'metadata', deadline }]);
  expect(delivered[0].eventId).toMatch(/^spot-itn-[0-9a-f]{64}$/);
  await clock.advance(MINUTE);
  first.abort();
  run();
  await clock.advance(0);
  expect(delivered.map((notice) => notice.id)).toEqual([delivered[0].id, delivered[0].id]);
});

test('a deferred notice comes again, unchanged', async () => {
  const { clock, cloud, id, delivered, dispositions, run } = setUp();
  dispositions.push('deferred', 'deferred');
  cloud.ec2.interrupt(id);
  run();
  await clock.advance(MINUTE);
  expect(delivered).toEqual(Array(3).fill(delivered[0]));
});

test('a spot notice that vanishes is taken back only once its deadline has passed', async () => {
  const { clock, cloud, id, delivered, run } = setUp();
  const instance = cloud.ec2.instances.get(id);
  instance.spot = { action: 'hibernate', time: clock.now() + 2 * MINUTE };
  run();
  await clock.advance(1000);
  instance.spot = undefined;
  await clock.advance(MINUTE);
  expect(delivered).toHaveLength(1);
  await clock.advance(2 * MINUTE);
  expect(delivered.map(({ cancelled }) => cancelled)).toEqual([undefined, true]);
});

test.for(['canceled', 'completed', 'vanished'])('maintenance is moved, and then %s', async (state) => {
  const { clock, cloud, id, delivered, run } = setUp();
  const start = clock.now() + 48 * HOUR;
  const event = cloud.ec2.scheduleMaintenance([id], { start });
  run();
  await clock.advance(MINUTE);
  event.start += HOUR;
  await clock.advance(MINUTE);
  cloud.ec2.endMaintenance(event, state);
  await clock.advance(MINUTE);
  expect(delivered.map((notice) => [notice.id, notice.window.start, notice.cancelled])).toEqual([
    [event.id, start, undefined],
    [event.id, start + HOUR, undefined],
    [event.id, start + HOUR, true],
  ]);
});

test('what was recorded and vanished while nobody watched is cancelled', async () => {
  const { clock, cloud, id, delivered, run } = setUp();
  const events = [cloud.ec2.scheduleMaintenance([id]), cloud.ec2.scheduleMaintenance([id])];
  const first = run();
  await clock.advance(0);
  first.abort();
  cloud.ec2.endMaintenance(events[1], 'vanished');
  const recorded = delivered.splice(0);
  run({ recorded: () => recorded });
  await clock.advance(MINUTE);
  expect(delivered.map((notice) => [notice.id, notice.cancelled])).toEqual([
    [events[0].id, undefined],
    [events[1].id, true],
  ]);
});

test.for([
  ['at-terminating', 1],
  ['at-wait', 0],
])('a scale-in whose target state changes %s is one notice', async ([timing, early]) => {
  const { clock, cloud, id, delivered, run } = setUp({ terminatingMs: 5 * MINUTE });
  cloud.metadata.targetStateChanges = timing;
  run();
  cloud.groups.scaleIn(id);
  await clock.advance(4 * MINUTE);
  expect(delivered).toHaveLength(early);
  await clock.advance(4 * MINUTE);
  expect(delivered).toMatchObject([{ kind: 'scale-in' }]);
});

test('the way into a warm pool is a scale-in only from service, and the way back cancels it', async () => {
  const { clock, delivered, overrides, run } = setUp();
  const counts = [];
  for (const state of ['Warmed:Running', 'InService', 'Standby', 'Warmed:Running', 'InService']) {
    overrides['meta-data/autoscaling/target-lifecycle-state'] = state;
    if (counts.length === 0) run();
    await clock.advance(5000);
    counts.push(delivered.length);
  }
  expect(counts).toEqual([0, 0, 0, 1, 2]);
  expect(delivered[1]).toMatchObject({ id: delivered[0].id, cancelled: true });
});

test('a scale-in is not taken back by a target state that has gone missing', async () => {
  const { clock, cloud, id, delivered, run } = setUp();
  run();
  cloud.groups.scaleIn(id);
  await clock.advance(5000);
  cloud.groups.members.delete(id);
  await clock.advance(5000);
  expect(delivered).toMatchObject([{ kind: 'scale-in' }]);
});

test('an item that is switched off is never read', async () => {
  const { clock, cloud, id, delivered, run } = setUp();
  cloud.ec2.interrupt(id);
  cloud.ec2.recommendRebalance(id);
  run({ watch: { rebalance: true } });
  await clock.advance(MINUTE);
  expect(delivered).toMatchObject([{ kind: 'rebalance' }]);
  expect(cloud.metadata.requests.filter(({ path }) => !path.endsWith('rebalance'))).toEqual([]);
});

test('an unreadable item is told of once, cancels nothing and holds up no other', async () => {
  const { clock, cloud, id, log, delivered, overrides, run } = setUp();
  cloud.ec2.scheduleMaintenance([id]);
  run();
  await clock.advance(0);
  overrides['meta-data/events/maintenance/scheduled'] = '<html>';
  cloud.ec2.interrupt(id);
  await clock.advance(MINUTE);
  expect(delivered.map(({ kind }) => kind)).toEqual(['maintenance', 'spot']);
  expect(log.entries).toMatchObject([{ level: 'warn' }]);
});

test('a notice that is dated afresh at each request is one notice, and a later one is another', async () => {
  const { clock, delivered, run } = setUp();
  let aheadMs = 0;
  const at = (ms) => new Date(clock.now() + aheadMs + ms).toISOString();
  const read = async () => JSON.stringify({ action: 'terminate', time: at(2 * MINUTE), noticeTime: at(0) });
  const deadline = clock.now() + 2 * MINUTE;
  run({ metadata: { read }, watch: { spot: true, rebalance: true } });
  await clock.advance(5 * MINUTE);
  expect(delivered).toMatchObject([{ kind: 'spot', deadline }, { kind: 'rebalance' }]);
  aheadMs = 2 * MINUTE;
  await clock.advance(MINUTE);
  expect(delivered.filter(({ cancelled }) => !cancelled)).toHaveLength(4);
});
