import { describe, expect, test } from 'vitest';
import { AwsError } from '../../../src/clouds/aws/api/errors.ts';
import { InstanceBalancers } from '../../../src/clouds/aws/balancers/instance.ts';
import {
  deregisterTarget,
  deregistrationDelayMs,
  describeTargetGroup,
  regionOfTargetGroup,
  registerTarget,
  targetState,
} from '../../../src/clouds/aws/balancers/target-group.ts';
import { AwsStandIn } from '../../fakes/aws/stand-in.ts';
import { DeniedError } from '../../../src/lib/errors/remote.ts';
import { FakeClock } from '../../support/fake-clock.ts';
import { childScope } from '../../../src/lib/time/wait.ts';
import { recordingLogger } from '../../support/logger.ts';
import { servedCloud } from './support.ts';

async function setUp(context) {
  const clock = new FakeClock();
  const served = await servedCloud(context, clock);
  const log = recordingLogger(clock);
  return { ...served, clock, log, balancers: new InstanceBalancers({ ...served, clock, log }) };
}

describe('one target', () => {
  test('is registered, drains for the delay while late connections come, and is let go', async (context) => {
    const { clock, cloud, aws, signal } = await setUp(context);
    const group = cloud.addBalancer({ name: 'web', deregistrationMs: 30_000, lateConnectionsMs: 10_000 });
    const target = { arn: group.arn, id: 'i-1', port: 8080 };
    const seen = async () => [await targetState(aws, target, signal), group.routed.length];
    await registerTarget(aws, target, signal);
    expect(await seen()).toEqual(['healthy', 1]);
    await deregisterTarget(aws, target, signal);
    expect(await seen()).toEqual(['draining', 1]);
    await clock.advance(10_000);
    expect(await seen()).toEqual(['draining', 0]);
    await clock.advance(20_000);
    expect(await seen()).toEqual(['unused', 0]);
  });

  test("its group's settings are read by name or ARN", async (context) => {
    const { cloud, aws, signal } = await setUp(context);
    const healthCheck = { intervalSeconds: 10, timeoutSeconds: 4, unhealthyThreshold: 3 };
    const { arn } = cloud.addBalancer({ name: 'web', kind: 'application', healthCheck, deregistrationMs: 0 });
    for (const key of ['web', arn]) {
      expect(await describeTargetGroup(aws, key, signal)).toEqual({
        arn,
        name: 'web',
        kind: 'alb',
        targetType: 'instance',
        healthCheck: { intervalMs: 10_000, timeoutMs: 4000, threshold: 3 },
      });
    }
    expect(await deregistrationDelayMs(aws, arn, signal)).toBe(0);
    await expect(describeTargetGroup(aws, 'nope', signal)).rejects.toThrow('not found');
    expect(regionOfTargetGroup(arn)).toBe('eu-west-1');
    expect(() => regionOfTargetGroup('web')).toThrow("is not a target group's ARN");
  });
});

describe('an instance', () => {
  test('is found in every kind of balancer, with who will deregister it', async (context) => {
    const { cloud, balancers, signal } = await setUp(context);
    const attached = cloud.addBalancer({ name: 'attached', kind: 'application', deregistrationMs: 60_000 });
    cloud.groups.add({ name: 'workers', balancers: [attached] });
    const id = cloud.groups.addInstance('workers');
    cloud.addBalancer({ name: 'k8s-shop-web-1' }).register(id, 30_080);
    cloud.addBalancer({ name: 'old', kind: 'classic', targets: [id], deregistrationMs: 0 });
    cloud.addBalancer({ name: 'others', targets: ['i-2'] });
    cloud.addBalancer({ name: 'pods', targetType: 'ip' });
    expect(await balancers.find(id, signal)).toMatchObject([
      {
        id: attached.arn,
        kind: 'alb',
        port: 80,
        state: 'healthy',
        deregisteredBy: 'auto-scaling',
        drainMs: 60_000,
      },
      {
        name: 'k8s-shop-web-1',
        kind: 'nlb',
        port: 30_080,
        deregisteredBy: 'controller',
        propagationMs: 129_000,
      },
      { id: 'old', kind: 'classic', deregisteredBy: 'nobody', drainMs: 0 },
    ]);
  });

  test.for(['network', 'classic'])(
    'drains from a %s balancer, is let go, and comes back',
    async (kind, context) => {
      const { clock, cloud, balancers, signal } = await setUp(context);
      cloud.addBalancer({ name: 'web', kind, targets: ['i-1', 'i-2'], deregistrationMs: 30_000 });
      const statesAfter = async (ms) => {
        await clock.advance(ms);
        return (await balancers.find('i-1', signal)).map(({ state }) => state);
      };
      const [target] = await balancers.find('i-1', signal);
      await balancers.deregister(target, 'i-1', signal);
      expect(await statesAfter(29_000)).toEqual(['draining']);
      expect(await statesAfter(1000)).toEqual([]);
      await balancers.register(target, 'i-1', signal);
      expect(await statesAfter(60_000)).toEqual(['healthy']);
    },
  );

  test('cannot count on a target that is unhealthy or leaving', async (context) => {
    const { cloud, balancers, signal } = await setUp(context);
    const ids = ['i-1', 'i-2', 'i-3'];
    cloud.addBalancer({ name: 'web', targets: ids }).setHealth('i-3', 'unhealthy');
    await Promise.all(ids.map((id) => balancers.find(id, signal)));
    expect(ids.map((id) => balancers.lastHealthyIn(id))).toEqual([[], [], []]);
    balancers.leave('i-1');
    expect(ids.map((id) => balancers.lastHealthyIn(id))).toEqual([[], ['web'], []]);
    balancers.stay('i-1');
    expect(balancers.lastHealthyIn('i-2')).toEqual([]);
  });

  test('calls grow with balancers, not with instances', async (context) => {
    const { clock, cloud, balancers, callsOf, signal } = await setUp(context);
    const ids = Array.from({ length: 100 }, (_, index) => `i-${index}`);
    for (let index = 0; index < 20; index++)
      cloud.addBalancer({ name: `tg-${index}`, targets: index < 3 ? ids : [] });
    const findAll = () => Promise.all(ids.map((id) => balancers.find(id, signal)));
    const found = await findAll();
    await Promise.all(
      ids.flatMap((id, at) => found[at].map((target) => balancers.deregister(target, id, signal))),
    );
    await clock.advance(2000);
    expect((await findAll()).flat().map(({ state }) => state)).toEqual(Array(300).fill('draining'));
    const counts = [
      'DescribeTargetGroups',
      'DescribeTargetHealth',
      'DescribeTargetGroupAttributes',
      'DeregisterTargets',
    ];
    expect(counts.map((name) => callsOf(name).length)).toEqual([1, 20 + 3, 3, 3]);
  });

  test("is found among 200 target groups within the account's rate, even while others use it up", async () => {
    const clock = new FakeClock();
    const cloud = new AwsStandIn(clock);
    const { signal } = childScope(new AbortController().signal);
    for (let index = 0; index < 200; index++)
      cloud.addBalancer({ name: `tg-${index}`, targets: index === 199 ? ['i-1'] : [] });
    cloud.limit('elasticloadbalancing', { perSecond: 10, burst: 40 });
    cloud.fail('elasticloadbalancing:DescribeTargetHealth', 'throttled', 5);
    const balancers = new InstanceBalancers({ aws: cloud.aws, clock, log: recordingLogger(clock), signal });
    const found = balancers.find('i-1', signal).catch((error) => error);
    await clock.advance(30_000);
    expect(await found).toMatchObject([{ name: 'tg-199' }]);
    expect(cloud.calls.filter(({ error }) => error)).toHaveLength(5);
  });

  test.for(['DescribeAutoScalingGroups', 'DescribeAutoScalingInstances'])(
    "without %s, any balancer that may be its group's is left to Auto Scaling",
    async (action, context) => {
      const { cloud, balancers, signal } = await setUp(context);
      const attached = ['web', 'k8s-ingress'].map((name) => cloud.addBalancer({ name }));
      cloud.groups.add({ name: 'workers', balancers: attached });
      const id = cloud.groups.addInstance('workers');
      cloud.addBalancer({ name: 'k8s-shop-web-0123456789', targets: [id] });
      cloud.fail(`autoscaling:${action}`, 'denied');
      const found = await balancers.find(id, signal);
      expect(found.map(({ deregisteredBy }) => deregisteredBy)).toEqual([
        'auto-scaling',
        'auto-scaling',
        'controller',
      ]);
    },
  );

  test('one that has gone does not keep the others registered', async (context) => {
    const { clock, cloud, log, signal } = await setUp(context);
    const group = cloud.addBalancer({ name: 'web', targets: ['i-1', 'i-2'] });
    const call = async (name, input) => {
      if (input.Targets.some(({ Id }) => Id === 'i-gone'))
        throw new AwsError('InvalidTargetException', 'gone');
      return cloud.aws.call(name, input, signal);
    };
    const balancers = new InstanceBalancers({ aws: { call }, clock, log, signal });
    await Promise.all(
      ['i-1', 'i-gone', 'i-2'].map((id) => balancers.deregister({ id: group.arn }, id, signal)),
    );
    expect(group.targets.map(({ state }) => state)).toEqual(['draining', 'draining']);
  });

  test('a partial denial is said once and worked around; a full one is an error', async (context) => {
    const { clock, cloud, balancers, log, signal } = await setUp(context);
    cloud.addBalancer({ name: 'web', targets: ['i-1'], deregistrationMs: 1000 });
    const denied = [
      'elasticloadbalancing:DescribeLoadBalancers',
      'autoscaling:DescribeAutoScalingInstances',
      'elasticloadbalancing:DescribeTargetGroupAttributes',
    ];
    for (const permission of denied) cloud.fail(permission, 'denied');
    for (let look = 0; look < 2; look++) {
      expect(await balancers.find('i-1', signal)).toMatchObject([{ name: 'web', drainMs: 300_000 }]);
      await clock.advance(600_000);
    }
    expect(log.entries.map(({ msg }) => /denies (\S+),/.exec(msg)[1])).toEqual(denied);
    cloud.fail('elasticloadbalancing', 'denied');
    await expect(balancers.find('i-1', signal)).rejects.toBeInstanceOf(DeniedError);
  });
});
