import { expect, test } from 'vitest';
import { awsAutoScaling } from '../../../src/clouds/aws/hold/auto-scaling-api.ts';
import { readMessage } from '../../../src/clouds/aws/notices/messages.ts';
import { HOUR, MINUTE } from '../../../src/lib/time/duration.ts';
import { FakeClock } from '../../support/fake-clock.ts';
import { AwsStandIn } from './stand-in.ts';

const { signal } = new AbortController();

function setUp(group) {
  const clock = new FakeClock();
  const cloud = new AwsStandIn(clock);
  cloud.groups.add({ name: 'workers', ...group(cloud) });
  const id = cloud.groups.addInstance('workers');
  const scaling = awsAutoScaling(cloud.aws);
  const action = (hook, instanceId = id) => ({ group: 'workers', hook, instanceId });
  return {
    clock,
    cloud,
    id,
    heartbeat: (hook) => scaling.heartbeat(action(hook), signal),
    complete: (hook, result, instanceId) => scaling.complete(action(hook, instanceId), result, signal),
    state: (instanceId = id) =>
      cloud.changes.findLast((change) => change.instanceId === instanceId && change.of === 'lifecycle').state,
    notices: () => cloud.queue.sent.flatMap((body) => readMessage(body, cloud.aws.region).notices ?? []),
  };
}

test('a scale-in leaves the balancer, only then notifies, and ends when the hook times out', async () => {
  const { clock, cloud, id, notices } = setUp((made) => ({
    hooks: [{ name: 'drain', timeoutMs: MINUTE }],
    balancers: [made.addBalancer({ name: 'web' })],
  }));
  const deaths = [];
  cloud.onDeath((dead) => deaths.push([dead, clock.monotonic()]));
  const [start, before] = [clock.now(), cloud.changes.length];
  cloud.groups.scaleIn(id);
  await clock.advance(HOUR);
  expect(cloud.changes.slice(before).map(({ at, state }) => `${(at - start) / MINUTE} ${state}`)).toEqual([
    '0 Terminating',
    '0 draining',
    '0 no-new-connections',
    '5 unused',
    '5 Terminating:Wait',
    '6 Terminating:Proceed',
    '6 shutting-down',
    '6 terminated',
    '6 Terminated',
  ]);
  expect(notices()[0]).toMatchObject({ kind: 'scale-in', sentAt: start + 5 * MINUTE });
  expect([deaths, cloud.hooks.actions[0].outcome]).toEqual([[[id, 6 * MINUTE]], 'expired']);
});

test.for([
  [MINUTE, 100 * MINUTE],
  [2 * HOUR, 48 * HOUR],
])('heartbeats hold a hook of %i ms for %i ms and no longer', async ([timeoutMs, heldMs]) => {
  const { clock, cloud, id, heartbeat } = setUp(() => ({ hooks: [{ name: 'drain', timeoutMs }] }));
  cloud.groups.scaleIn(id);
  while ((await heartbeat('drain')) === 'accepted') await clock.advance(timeoutMs * 0.7);
  const [{ startedAt, endedAt, outcome }] = cloud.hooks.actions;
  expect([endedAt - startedAt, outcome]).toEqual([heldMs, 'expired']);
});

test.for([
  ['CONTINUE', false, 'Terminating:Wait', undefined],
  ['ABANDON', false, 'Terminated', 'cut'],
  ['ABANDON', true, 'Terminating:Retained', 'cut'],
])(
  '%s on one of two hooks, with retention %s, leads to %s',
  async ([result, retainsAbandoned, expected, other]) => {
    const { cloud, id, complete, state } = setUp(() => ({
      hooks: [{ name: 'a' }, { name: 'b' }],
      retainsAbandoned,
    }));
    cloud.groups.scaleIn(id);
    await complete('a', result);
    expect([state(), cloud.hooks.actions[1].outcome]).toEqual([expected, other]);
  },
);

test('a hook does not delay a spot interruption', async () => {
  const { clock, cloud, id, state } = setUp(() => ({ hooks: [{ name: 'drain' }] }));
  cloud.groups.scaleIn(id);
  cloud.ec2.interrupt(id);
  await clock.advance(2 * MINUTE);
  expect([state(), cloud.hooks.actions[0].outcome]).toEqual(['Terminated', 'cut']);
});

test('an instance goes through the warm pool and back, with a hook at each step', async () => {
  const hooks = [{ name: 'up', transition: 'launch' }, { name: 'down' }];
  const { cloud, complete, state, notices } = setUp(() => ({ hooks, reuseOnScaleIn: true }));
  const id = cloud.groups.launch('workers', { warm: true });
  const states = [];
  const pass = async (hook) => {
    states.push(state(id));
    await complete(hook, 'CONTINUE', id);
    states.push(state(id));
  };
  await pass('up');
  cloud.groups.wake(id);
  await pass('up');
  cloud.groups.scaleIn(id);
  await pass('down');
  expect(states.join(' ')).toBe(
    'Warmed:Pending:Wait Warmed:Stopped Pending:Wait InService Warmed:Pending:Wait Warmed:Stopped',
  );
  expect(notices().flatMap(({ action }) => action?.intoWarmPool ?? [])).toEqual([true, false, true]);
});

test.for([0, 1, 2])('each route delivers %i copies of a notification', (copies) => {
  const hooks = ['none', 'queue', 'topic', 'other-queue', 'other-topic'].map((target) => ({
    name: target,
    target,
  }));
  const { cloud, id, notices } = setUp(() => ({ hooks }));
  cloud.queue.copies = copies;
  cloud.groups.scaleIn(id);
  const expected = ['none false', 'queue true', 'topic true'].flatMap((line) => Array(copies).fill(line));
  expect(notices().map(({ action }) => `${action.hook} ${action.addressedToUs}`)).toEqual(expected);
});

test('an old receipt deletes nothing, and a message expires', async () => {
  const { clock, cloud } = setUp(() => ({}));
  const QueueUrl = cloud.queue.url;
  const receive = () => cloud.aws.call('sqs:ReceiveMessage', { QueueUrl }, signal);
  cloud.queue.send('hello');
  const [{ ReceiptHandle }] = (await receive()).Messages;
  expect(await receive()).toEqual({});
  await clock.advance(30_000);
  await receive();
  await cloud.aws.call('sqs:DeleteMessageBatch', { QueueUrl, Entries: [{ Id: '0', ReceiptHandle }] }, signal);
  expect(cloud.queue.messages).toMatchObject([{ receives: 2 }]);
  await clock.advance(96 * HOUR);
  expect(cloud.queue.messages).toEqual([]);
});
