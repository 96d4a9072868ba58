import { describe, expect, test } from 'vitest';
import { createAws } from '../../../src/clouds/aws/api/client.ts';
import { parseQueueUrl } from '../../../src/clouds/aws/api/queue-url.ts';
import { MANAGED_TAG } from '../../fakes/aws/ec2.ts';
import { DeniedError, ThrottledError } from '../../../src/lib/errors/remote.ts';
import { awsAutoScaling } from '../../../src/clouds/aws/hold/auto-scaling-api.ts';
import { ec2Machines } from '../../../src/clouds/aws/machines.ts';
import { queueSource } from '../../../src/clouds/aws/notices/queue.ts';
import { systemClock } from '../../../src/lib/time/clock.ts';
import { HOUR } from '../../../src/lib/time/duration.ts';
import { FakeClock } from '../../support/fake-clock.ts';
import { recordingLogger } from '../../support/logger.ts';
import { until } from '../../support/processes.ts';
import { servedCloud } from './support.ts';

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

describe('machines', () => {
  test('look-ups made together share requests, and an unknown id fails no other', async (context) => {
    const { cloud, aws, callsOf, signal } = await servedCloud(context);
    cloud.groups.add({ name: 'a <b> & c' });
    const ids = times(250, () => cloud.groups.addInstance('a <b> & c', { launchedAt: 5000 }));
    cloud.ec2.pageSize = 150;
    const find = ec2Machines(aws, MANAGED_TAG);
    const [unknown, ...found] = await Promise.all(['i-0bad', ...ids].map((id) => find(id, signal)));
    expect(unknown).toBeUndefined();
    expect(found).toEqual(
      ids.map((instanceId) => ({
        instanceId,
        state: 'running',
        startedAt: 5000,
        managed: true,
        group: 'a <b> & c',
        instanceType: 'm5.large',
        zone: 'eu-west-1a',
        addresses: { localIp: '192.0.2.10' },
      })),
    );
    expect(callsOf('DescribeInstances')).toHaveLength(3);
  });

  test('tells a stop, a later start and a missing tag', async (context) => {
    const { cloud, aws, signal } = await servedCloud(context);
    const id = cloud.ec2.add({ tags: {}, launchedAt: 0 });
    cloud.ec2.stop(id);
    expect(await ec2Machines(aws, MANAGED_TAG)(id, signal)).toMatchObject({
      state: 'stopped',
      managed: false,
    });
    cloud.ec2.start(id);
    const machine = await ec2Machines(aws, undefined)(id, signal);
    expect(machine).toMatchObject({ state: 'running', managed: true });
    expect(machine.startedAt).toBeGreaterThan(0);
  });
});

describe('Auto Scaling', () => {
  test('reads 100 groups a call and 50 members a call', async (context) => {
    const { cloud, aws, callsOf, signal } = await servedCloud(context);
    const names = times(120, (index) => `group-${index}`);
    for (const name of names) cloud.groups.add({ name, retainsAbandoned: name === 'group-7' });
    const ids = names.map((name) => cloud.groups.addInstance(name));
    const warm = cloud.groups.launch('group-0', { warm: true });
    const scaling = awsAutoScaling(aws);
    expect(await scaling.groups([], signal)).toEqual([]);
    expect(await scaling.groups([...names, 'gone'], signal)).toEqual(
      names.map((name, index) => ({
        name,
        retainsAbandoned: index === 7,
        members: [{ instanceId: ids[index], group: name, state: 'InService' }],
      })),
    );
    expect(callsOf('DescribeAutoScalingGroups')).toHaveLength(2);
    const members = await Promise.all([warm, 'i-0bad', ...ids].map((id) => scaling.member(id, signal)));
    expect(members.map((member) => member?.state)).toEqual([
      'Warmed:Stopped',
      undefined,
      ...ids.map(() => 'InService'),
    ]);
    expect(callsOf('DescribeAutoScalingInstances')).toHaveLength(3);
  });

  test('tells where each hook sends', async (context) => {
    const { cloud, aws, signal } = await servedCloud(context);
    const hooks = ['none', 'queue', 'topic', 'other-queue'].map((target) => ({ name: target, target }));
    cloud.groups.add({
      name: 'workers',
      hooks: [...hooks, { name: 'up', transition: 'launch', timeoutMs: 500 }],
    });
    const read = await awsAutoScaling(aws, parseQueueUrl(cloud.queue.url)).hooks('workers', signal);
    expect(read.map(({ target }) => target)).toEqual(['none', 'our-queue', 'topic', 'other', 'none']);
    expect(read[0]).toMatchObject({ transition: 'terminate', timeoutMs: HOUR, globalTimeoutMs: 48 * HOUR });
    expect(read[4]).toMatchObject({ transition: 'launch', timeoutMs: 500, globalTimeoutMs: 50_000 });
  });

  test('an action takes heartbeats and a completion only while it is open', async (context) => {
    const { cloud, aws, signal } = await servedCloud(context);
    cloud.groups.add({ name: 'workers', hooks: [{ name: 'drain' }], terminatingMs: Infinity });
    const action = { group: 'workers', hook: 'drain', instanceId: cloud.groups.addInstance('workers') };
    const scaling = awsAutoScaling(aws);
    cloud.groups.scaleIn(action.instanceId);
    expect(await scaling.heartbeat(action, signal)).toBe('no-action');
    cloud.groups.endTerminating(action.instanceId);
    expect(await scaling.heartbeat(action, signal)).toBe('accepted');
    expect(await scaling.complete(action, 'CONTINUE', signal)).toBe('accepted');
    expect(await scaling.complete(action, 'CONTINUE', signal)).toBe('no-action');
    expect(cloud.hooks.actions).toMatchObject([{ outcome: 'CONTINUE', heartbeats: [expect.any(Number)] }]);
  });

  test('finds unfinished activities without reading the whole history', async (context) => {
    const clock = new FakeClock();
    const { cloud, aws, callsOf, signal } = await servedCloud(context, clock);
    cloud.groups.add({ name: 'workers', terminatingMs: Infinity });
    const ids = times(500, () => cloud.groups.launch('workers'));
    await clock.advance(HOUR);
    for (const id of ids.slice(0, 150)) cloud.groups.scaleIn(id);
    const scaling = awsAutoScaling(aws);
    const starts = ids.map((instanceId) => scaling.activityStart({ group: 'workers', instanceId }, signal));
    expect(await Promise.all(starts)).toEqual(ids.map((_, index) => (index < 150 ? clock.now() : undefined)));
    expect(callsOf('DescribeScalingActivities')).toHaveLength(2);
  });

  test('a heartbeat passes look-ups that hold every socket', async (context) => {
    const { cloud, aws, callsOf, signal } = await servedCloud(context);
    cloud.fail('autoscaling:Describe', 'silence');
    const scaling = awsAutoScaling(aws);
    let ended = 0;
    times(60, (index) => scaling.hooks(`group-${index}`, signal).catch(() => ended++));
    await until(() => callsOf('DescribeLifecycleHooks').length >= 50);
    await scaling.heartbeat({ group: 'workers', hook: 'drain', instanceId: 'i-1' }, signal);
    expect(ended).toBe(0);
  });
});

describe('failures', () => {
  const CALLS = [
    ['autoscaling:DescribeAutoScalingGroups', 'autoscaling:DescribeAutoScalingGroups'],
    ['ec2:DescribeInstances', 'ec2:DescribeInstances'],
    ['sqs:DeleteMessageBatch', 'sqs:DeleteMessage'],
    ['elbv2:DescribeTargetGroups', 'elasticloadbalancing:DescribeTargetGroups'],
    ['elb:DescribeLoadBalancers', 'elasticloadbalancing:DescribeLoadBalancers'],
  ];

  test.for(CALLS)(
    '%s is tried once, and its failures are told apart',
    async ([call, permission], context) => {
      const { cloud, aws, signal } = await servedCloud(context);
      const failureOn = (fault) => {
        cloud.fail(permission, fault, 1);
        return aws.call(call, {}, signal).catch((error) => error);
      };
      const denied = await failureOn('denied');
      expect(denied).toBeInstanceOf(DeniedError);
      expect(denied.permission).toBe(permission);
      expect(await failureOn('throttled')).toBeInstanceOf(ThrottledError);
      expect(await failureOn('error')).toMatchObject({ code: 'InternalFailure' });
      expect(cloud.calls).toHaveLength(3);
    },
  );

  test('a call that gets no answer ends at its limit', async (context) => {
    const { cloud, server, signal } = await servedCloud(context);
    const clock = new FakeClock();
    cloud.fail('ec2', 'silence');
    const aws = createAws({ clock, region: 'eu-west-1', endpoint: server.url });
    const failure = aws.call('ec2:DescribeInstances', {}, signal).catch((error) => error);
    await until(() => cloud.calls.length === 1);
    await clock.advance(10_000);
    expect((await failure).message).toBe('ec2:DescribeInstances failed: no answer within 10s');
  });
});

describe('the queue', () => {
  const read = (aws, url, deliver, signal) =>
    queueSource({ aws, queue: parseQueueUrl(url), clock: systemClock, log: recordingLogger(systemClock) })(
      deliver,
      signal,
    );

  test('takes a wave in full batches, and deletes in batches', async (context) => {
    const { cloud, aws, callsOf, signal } = await servedCloud(context);
    const ids = times(200, () => cloud.ec2.add());
    for (const id of ids) cloud.ec2.interrupt(id);
    const seen = new Set();
    void read(aws, cloud.queue.url, async ({ instanceId }) => seen.add(instanceId) && 'recorded', signal);
    await until(() => cloud.queue.messages.length === 0);
    expect(seen).toEqual(new Set(ids));
    expect(callsOf('DeleteMessageBatch')).toHaveLength(20);
  });

  test('a missing queue is a clear error, without the secrets of its URL', async (context) => {
    const { aws, signal } = await servedCloud(context);
    const url = 'https://user:hunter2@sqs.eu-west-1.amazonaws.com/111122223333/nope?token=hunter2';
    await expect(read(aws, url, () => {}, signal)).rejects.toThrow(
      'there is no queue https://sqs.eu-west-1.amazonaws.com/111122223333/nope in eu-west-1: check --queue-url',
    );
  });
});
