import { expect, test } from 'vitest';
import { recordingLogger } from '../../../../test/support/logger.ts';
import { parseQueueUrl } from '../api/queue-url.ts';
import { AwsStandIn } from '../../../../test/fakes/aws/stand-in.ts';
import { HOUR, MINUTE } from '../../../lib/time/duration.ts';
import { FakeClock } from '../../../../test/support/fake-clock.ts';
import { Inbox } from './inbox.ts';
import { queueSource } from './queue.ts';

/** `answer` gives each notice's disposition. Without it, a notice waits for its `settle`. */
function setUp(answer) {
  const clock = new FakeClock();
  const cloud = new AwsStandIn(clock);
  const log = recordingLogger(clock);
  const [delivered, outcomes, stop] = [[], [], new AbortController()];
  const options = { aws: cloud.aws, queue: parseQueueUrl(cloud.queue.url), clock, log };
  const source = queueSource({ ...options, count: (outcome) => outcomes.push(outcome) });
  const deliver = (notice) =>
    new Promise((settle) => {
      delivered.push({ ...notice, settle });
      if (answer) settle(answer(notice));
    });
  const rebalance = (id = cloud.ec2.add()) => cloud.ec2.recommendRebalance(id);
  return { clock, cloud, log, delivered, outcomes, stop, rebalance, run: () => source(deliver, stop.signal) };
}

test.for([
  ['recorded', 0],
  ['duplicate', 0],
  ['stale', 0],
  ['unmanaged', 0],
  ['foreign', 1],
  ['deferred', 1],
])('a %s notice leaves %i messages', async ([disposition, left]) => {
  const { clock, cloud, outcomes, rebalance, run } = setUp(() => disposition);
  void run();
  rebalance();
  await clock.advance(30_000);
  expect(cloud.queue.messages).toHaveLength(left);
  expect(outcomes).toEqual(Array(1 + left).fill(disposition));
});

test('a notice in hand delays no other, is not delivered again, and is deleted by its newest receipt', async () => {
  const { clock, cloud, delivered, rebalance, run } = setUp();
  void run();
  for (let count = 0; count < 30; count++) rebalance();
  await clock.advance(0);
  expect(delivered).toHaveLength(30);
  await clock.advance(HOUR + 1000);
  expect(delivered).toHaveLength(30);
  expect(cloud.queue.messages[0].receives).toBeGreaterThan(100);
  for (const { settle } of delivered) settle('recorded');
  await clock.advance(0);
  expect(cloud.queue.messages).toEqual([]);
  expect(new Set(cloud.calls.map(({ permission }) => permission))).toEqual(
    new Set(['sqs:ReceiveMessage', 'sqs:DeleteMessage']),
  );
});

test('a message of many instances stays until all are settled, and only the deferred come again', async () => {
  const { clock, cloud, delivered, run } = setUp();
  void run();
  cloud.ec2.scheduleMaintenance(['i-1', 'i-2', 'i-3'].map((id) => cloud.ec2.add({ id })));
  await clock.advance(0);
  delivered[0].settle('recorded');
  delivered[1].settle('deferred');
  await clock.advance(21_000);
  expect(delivered.map(({ instanceId }) => instanceId)).toEqual(['i-1', 'i-2', 'i-3', 'i-2']);
  delivered[3].settle('recorded');
  await clock.advance(MINUTE);
  expect(cloud.queue.messages).toHaveLength(1);
  delivered[2].settle('recorded');
  await clock.advance(0);
  expect(cloud.queue.messages).toEqual([]);
});

test("what is not understood or is another region's stays, told of once; what is irrelevant goes", async () => {
  const { clock, cloud, log, outcomes, rebalance, run } = setUp(() => 'recorded');
  cloud.queue.send('{"password": ');
  rebalance();
  cloud.queue.send({ ...JSON.parse(cloud.queue.sent[1]), region: 'us-east-1' });
  cloud.groups.add({ name: 'workers', hooks: [{ name: 'drain', target: 'queue' }] });
  void run();
  await clock.advance(10 * MINUTE);
  expect(outcomes).toEqual(['malformed', 'foreign', 'irrelevant', 'recorded']);
  expect(cloud.queue.messages.map(({ body }) => body)).toEqual([cloud.queue.sent[0], cloud.queue.sent[2]]);
  expect(log.entries).toHaveLength(2);
  expect(JSON.stringify(log.entries)).not.toContain('password');
});

test("another account's machine that cannot be found is not taken to be gone, unless we can see that account", async () => {
  const { clock, cloud, log, outcomes, run } = setUp(({ instanceId }) =>
    instanceId === 'i-1' ? 'recorded' : 'stale',
  );
  const send = (id) =>
    cloud.queue.send({
      id,
      source: 'aws.ec2',
      'detail-type': 'EC2 Instance Rebalance Recommendation',
      time: '2027-01-01T00:00:00Z',
      account: '999988887777',
      detail: { 'instance-id': id },
    });
  void run();
  send('i-2');
  await clock.advance(1000);
  send('i-1');
  await clock.advance(MINUTE);
  expect(outcomes).toEqual(['foreign', 'recorded', 'stale']);
  expect(JSON.stringify(log.entries)).toContain('account 999988887777');
});

test("another cluster's notice is told of once, however often it comes", async () => {
  const { clock, log, delivered, rebalance, run } = setUp(() => 'foreign');
  void run();
  rebalance();
  await clock.advance(10 * MINUTE);
  expect(delivered.length).toBeGreaterThan(5);
  expect(log.entries).toMatchObject([{ level: 'info' }]);
});

test("another cluster's notice is looked up less and less often, and still taken if it becomes ours", async () => {
  let disposition = 'foreign';
  const { clock, cloud, delivered, rebalance, run } = setUp(() => disposition);
  void run();
  rebalance();
  await clock.advance(6 * HOUR);
  expect(delivered.length).toBeLessThan(40);
  disposition = 'recorded';
  await clock.advance(16 * MINUTE);
  expect(cloud.queue.messages).toEqual([]);
});

test('each of more junk messages than are remembered is logged once', () => {
  const { clock, cloud, log } = setUp();
  const inbox = new Inbox({ aws: cloud.aws, queue: parseQueueUrl(cloud.queue.url), clock, log });
  for (const ApproximateReceiveCount of ['1', '2', '3']) {
    for (let id = 0; id < 10_500; id++)
      inbox.take({ MessageId: String(id), Body: '{', Attributes: { ApproximateReceiveCount } });
  }
  expect(log.entries.length).toBe(10_500);
});

test('polls multiply for a wave, and fall back to one', async () => {
  const { clock, cloud, rebalance, run } = setUp(() => 'recorded');
  const receivesIn = async (ms) => {
    const before = cloud.calls.length;
    await clock.advance(ms);
    return cloud.calls.slice(before).filter(({ call }) => call === 'sqs:ReceiveMessage').length;
  };
  void run();
  await clock.advance(0);
  for (let count = 0; count < 10; count++) rebalance();
  expect(await receivesIn(0)).toBe(11);
  await clock.advance(30_000);
  expect(await receivesIn(MINUTE)).toBe(3);
});

test('a denial stops it at first', async () => {
  const { cloud, run } = setUp();
  cloud.fail('sqs:ReceiveMessage', 'denied');
  await expect(run()).rejects.toThrow('AWS denied sqs:ReceiveMessage: allow it in the IAM policy');
});

test.for(['denied', 'throttled', 'error', 'silence'])(
  'later, it outlasts ten minutes of %s',
  async (fault) => {
    const { clock, cloud, log, rebalance, run } = setUp(() => 'recorded');
    void run();
    await clock.advance(1000);
    const mend = cloud.fail('sqs', fault);
    rebalance();
    await clock.advance(10 * MINUTE);
    expect(cloud.queue.messages).toHaveLength(1);
    mend();
    await clock.advance(MINUTE);
    expect(cloud.queue.messages).toEqual([]);
    expect(log.entries.length).toSatisfy((lines) => lines >= 2 && lines < 20);
  },
);

test('ends at once when aborted, and leaves nothing running', async () => {
  const { clock, rebalance, run, stop } = setUp();
  const ended = run();
  rebalance();
  await clock.advance(1000);
  stop.abort();
  await ended;
  await clock.advance(0);
  expect(clock.pendingTimers).toBe(0);
});
