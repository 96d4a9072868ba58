import { describe, expect, test } from 'vitest';
import { Refusal } from '../fakes/aws/world.ts';
import { hostNodeOf } from '../../src/hosts/kubernetes/node.ts';
import { statusOfNodes } from '../../src/core/status.ts';
import { HOUR, MINUTE, SECOND } from '../../src/lib/time/duration.ts';
import { FakeClock } from '../support/fake-clock.ts';
import { expectAbout, heldMachine } from './held-machine.ts';

const HEARTBEAT = 'autoscaling:RecordLifecycleActionHeartbeat';
const JOB = { kind: 'Job', runMs: 30 * MINUTE };
const SLOW_BALANCERS = { terminatingMs: 300 * SECOND };

/** Answers some calls in the stand-in's place. */
function intercept(cloud, answer) {
  const { handle } = cloud;
  cloud.handle = async (call, input, signal) => answer(call) ?? handle(call, input, signal);
}

describe('a Job runs to its end although', () => {
  test.for([
    [
      'the first heartbeat after a restart is denied',
      ({ cloud, restart }) => [cloud.fail(HEARTBEAT, 'denied', 1), restart()],
    ],
    [
      'EC2 is down when the agent restarts',
      ({ cloud, restart }) => [cloud.fail('ec2:', 'throttled'), restart()],
    ],
    [
      'heartbeats fail for a minute',
      ({ cloud, clock }) => clock.after(MINUTE, cloud.fail(HEARTBEAT, 'error')),
    ],
    [
      'the instance is missing from one poll',
      ({ cloud, clock }) => {
        const until = clock.now() + 5 * SECOND;
        intercept(cloud, (call) =>
          call.includes(':DescribeAutoScaling') && clock.now() < until ? {} : undefined,
        );
      },
    ],
  ])('%s', async ([, fault]) => {
    const world = await heldMachine({ app: JOB });
    await world.clock.advance(1000 * SECOND);
    fault(world);
    expect([(await world.ended()).outcome, world.pod.sigtermAt]).toEqual(['CONTINUE', undefined]);
  });

  test('the instance is missing from the first replies after a restart', async () => {
    const { clock, cloud, restart, ended, pod } = await heldMachine({ app: JOB, group: SLOW_BALANCERS });
    await clock.advance(MINUTE);
    const until = clock.now() + 10 * SECOND;
    intercept(cloud, (call) =>
      call.includes(':DescribeAutoScaling') && clock.now() < until ? {} : undefined,
    );
    restart();
    expect([(await ended()).outcome, pod.sigtermAt]).toEqual(['CONTINUE', undefined]);
  });

  test('its group cannot be described, and its hook comes through EventBridge', async () => {
    const begin = (cloud, id) => [
      cloud.fail('autoscaling:DescribeAutoScalingGroups', 'throttled'),
      cloud.groups.scaleIn(id),
    ];
    const { ended, pod } = await heldMachine({ app: JOB, hook: { target: 'none' }, begin });
    expect([(await ended()).outcome, pod.sigtermAt]).toEqual(['CONTINUE', undefined]);
  });
});

describe('an agent that is down while the action begins waits for its message', () => {
  async function downAcrossTheStart(options) {
    const world = await heldMachine({ app: JOB, group: SLOW_BALANCERS, ...options });
    await world.clock.advance(290 * SECOND);
    world.agent.kill();
    await world.clock.advance(20 * SECOND);
    world.cloud.fail('sqs:ReceiveMessage', 'error', 4);
    world.restart();
    return world.ended();
  }

  test('before it counts from the scaling activity', async () => {
    expectAbout((await downAcrossTheStart({ policy: { heartbeat: false } })).sigtermMs, 260 * SECOND);
  });

  test('before it gives up on a hook that sends through SNS', async () => {
    expect(await downAcrossTheStart({ hook: { target: 'topic' } })).toMatchObject({
      outcome: 'CONTINUE',
      sigtermMs: Number.NaN,
    });
  });
});

describe('a scale-in that begins while the API server is down', () => {
  async function inOutage(target) {
    const world = await heldMachine({ app: JOB, hook: { target }, begin: () => {} });
    const { clock, cloud, agent, machine } = world;
    agent.connections.kubernetes.fail('refused');
    await clock.advance(MINUTE);
    const callsBefore = cloud.calls.length;
    cloud.groups.scaleIn(machine.id);
    await clock.advance(10 * MINUTE);
    agent.connections.kubernetes.fault = undefined;
    return { ...world, calls: new Set(cloud.calls.slice(callsBefore).map(({ call }) => call)) };
  }

  test.for([
    ['queue', false],
    ['topic', true],
  ])('is held by a hook that sends to a %s; the queue is read: %s', async ([target, reads]) => {
    const { calls, ended, pod } = await inOutage(target);
    expect([calls.has('sqs:ReceiveMessage'), calls.has('sqs:DeleteMessageBatch')]).toEqual([reads, false]);
    expect([(await ended()).outcome, pod.sigtermAt]).toEqual(['CONTINUE', undefined]);
  });

  test('is held although the agent knows no node of its machine, and released once it can look', async () => {
    const world = await heldMachine({ begin: () => {} });
    const { clock, cloud, agent, actionOf } = world;
    agent.connections.kubernetes.fail('silent');
    const machine = world.addMachine({ joins: false });
    cloud.groups.scaleIn(machine.id);
    await clock.advance(10 * MINUTE);
    expect(actionOf(machine).outcome).toBeUndefined();
    agent.connections.kubernetes.fault = undefined;
    await clock.advance(MINUTE);
    expect(actionOf(machine).outcome).toBe('CONTINUE');
  });

  test('is not held by a hook whose topic leads elsewhere', async () => {
    const { calls } = await inOutage('other-topic');
    expect([calls.has('sqs:ReceiveMessage'), calls.has(HEARTBEAT)]).toEqual([true, false]);
  });
});

describe('an agent that starts while the API server is down', () => {
  test.for([
    ['that sends to its queue', {}, 'CONTINUE'],
    ['that is named for it', { name: 'lastcall', target: 'none' }, 'CONTINUE'],
    ["that could be another cluster's", { target: 'none' }, 'expired'],
  ])('and a hook %s', async ([, hook, outcome]) => {
    const { clock, agent, startAgent, actionOf, machine } = await heldMachine({ app: JOB, hook });
    await clock.advance(MINUTE);
    agent.kill();
    const { connections } = startAgent('a');
    connections.kubernetes.fail('refused');
    await clock.advance(15 * MINUTE);
    connections.kubernetes.fault = undefined;
    await clock.advance(16 * MINUTE);
    expect(actionOf(machine, hook.name).outcome).toBe(outcome);
  });
});

test("a released machine with no node is not released again while another's hook keeps it", async () => {
  const hooks = [
    { name: 'drain', target: 'queue' },
    { name: 'backup', target: 'other-queue' },
  ];
  const world = await heldMachine({ group: { hooks }, begin: () => {} });
  const { clock, cloud } = world;
  cloud.groups.scaleIn(world.addMachine({ joins: false }).id);
  await clock.advance(2 * MINUTE);
  expect(cloud.calls.filter(({ call }) => call.includes('Complete'))).toHaveLength(1);
});

test('a deadline that is only estimated never releases a pod inside its grace period', async () => {
  const begin = (cloud) => (cloud.queue.copies = 0);
  const world = await heldMachine({ app: JOB, group: SLOW_BALANCERS, policy: { heartbeat: false }, begin });
  world.agent.kill();
  world.cloud.groups.scaleIn(world.machine.id);
  await world.clock.advance(310 * SECOND);
  world.restart();
  expect([(await world.ended()).outcome, world.pod.cutOff]).toEqual(['CONTINUE', undefined]);
});

test('a start that is known only from two polls releases no pod that is still stopping', async () => {
  const { clock, cloud, machine, ended, pod } = await heldMachine({
    hook: { timeoutMs: 30 * SECOND },
    group: { terminatingMs: Infinity },
    app: { kind: 'Job', graceMs: 10 * SECOND, exitMs: 5 * SECOND },
    policy: { heartbeat: false, pollIntervalMs: 30 * SECOND },
    begin: (aws, id) => [(aws.queue.copies = 0), aws.groups.scaleIn(id)],
  });
  await clock.advance(MINUTE + 15 * SECOND);
  cloud.groups.endTerminating(machine.id);
  expect([(await ended()).outcome, pod.cutOff]).toEqual(['CONTINUE', undefined]);
});

test('when heartbeats keep failing, pods get their grace period before the hook runs out', async () => {
  const { clock, cloud, pod, ended } = await heldMachine({ app: JOB });
  await clock.advance(150 * SECOND);
  cloud.fail(HEARTBEAT, 'throttled');
  const { outcome, sigtermMs } = await ended();
  expect([outcome, pod.cutOff]).toEqual(['CONTINUE', undefined]);
  expectAbout(sigtermMs, (100 + 300 - 10 - 30) * SECOND);
});

test('an action that lags behind its message is still completed', async () => {
  const { clock, cloud, machine, actionOf, ended } = await heldMachine({ group: SLOW_BALANCERS });
  intercept(cloud, (call) => {
    if (!/Heartbeat|Complete/.test(call) || clock.now() > actionOf(machine).startedAt + 10 * SECOND) return;
    throw new Refusal('ValidationError', 'No active Lifecycle Action found with instance ID');
  });
  expect((await ended()).outcome).toBe('CONTINUE');
});

test('outages of the API server do not put off a stall', async () => {
  const { clock, agent, ended } = await heldMachine({ budget: 0 });
  await clock.advance(50 * MINUTE);
  agent.connections.kubernetes.fail('refused');
  clock.after(30 * SECOND, () => (agent.connections.kubernetes.fault = undefined));
  expectAbout((await ended(2 * HOUR)).sigtermMs, HOUR);
});

test('errors that Auto Scaling itself sends do not make a leader step down', async () => {
  const { clock, cloud, agent } = await heldMachine({ begin: () => {} });
  cloud.fail('autoscaling:', 'error');
  for (let second = 0; second < 60; second++) {
    await clock.advance(SECOND);
    expect(agent.coordinator.role).toBe('leader');
  }
});

describe('a machine that a scale-in has put into a warm pool', () => {
  async function parked() {
    const world = await heldMachine({ group: { reuseOnScaleIn: true } });
    const setReady = (status) =>
      world.cluster.api.merge('nodes', world.machine.node, {
        status: { conditions: [{ type: 'Ready', status }] },
      });
    world.cluster.killNode = () => setReady('Unknown');
    await world.ended();
    await world.clock.advance(5 * MINUTE);
    return { ...world, setReady };
  }

  test('has its hook completed again when the pool terminates it', async () => {
    const { cloud, machine, ended } = await parked();
    cloud.groups.members.get(machine.id).state = 'Warmed:Terminating:Wait';
    cloud.hooks.hold(machine.id, cloud.hooks.all, { Origin: 'WarmPool', Destination: 'EC2' }, () => {});
    expect([(await ended()).outcome, cloud.hooks.actions.length]).toEqual(['CONTINUE', 2]);
  });

  test('is undone and has its launch hook completed when it wakes, with every message lost', async () => {
    const { clock, cloud, machine, actionOf, cordoned, setReady } = await parked();
    cloud.hooks.add('workers', { name: 'join', transition: 'launch', target: 'queue' });
    cloud.queue.copies = 0;
    cloud.groups.wake(machine.id);
    clock.after(40 * SECOND, () => setReady('True'));
    await clock.advance(MINUTE);
    expect([actionOf(machine, 'join').outcome, cordoned()]).toEqual(['CONTINUE', false]);
  });
});

describe('maintenance', () => {
  const scheduled = (inMs, lastsMs) => (cloud, id) => {
    const start = new FakeClock().now() + inMs;
    cloud.ec2.scheduleMaintenance([id], { start, end: start + lastsMs });
  };

  test('that ends when it starts, as a retirement can, keeps the node cordoned', async () => {
    const { clock, cordoned } = await heldMachine({ begin: scheduled(MINUTE, 0) });
    await clock.advance(10 * MINUTE);
    expect(cordoned()).toBe(true);
  });

  test('is undone by a reboot, and drains once more if its window is still to come', async () => {
    const { clock, cluster, machine, cordoned } = await heldMachine({ begin: scheduled(40 * MINUTE, HOUR) });
    const after = async (ms, bootID) => {
      if (bootID) cluster.api.merge('nodes', machine.node, { status: { nodeInfo: { bootID } } });
      await clock.advance(ms);
      return cordoned();
    };
    const states = [
      await after(MINUTE),
      await after(MINUTE, 'second'),
      await after(40 * MINUTE),
      await after(MINUTE, 'third'),
    ];
    expect(states).toEqual([true, false, true, false]);
  });
});

test('a standby that took care of a hook through a long outage does not take a running Job for a stall', async () => {
  const policy = { stallTimeoutMs: 5 * MINUTE };
  const { clock, agent, startAgent, pod, ended } = await heldMachine({ app: JOB, policy });
  const standby = startAgent('b', policy);
  await clock.advance(MINUTE);
  agent.kill();
  standby.connections.kubernetes.fail('refused');
  await clock.advance(7 * MINUTE);
  standby.connections.kubernetes.fault = undefined;
  expect([(await ended()).outcome, pod.sigtermAt]).toEqual(['CONTINUE', undefined]);
});

describe('lastcall status says that a machine is released', () => {
  /** What it says, second by second and without repeats, for as long as the node is there. */
  async function said({ clock, cluster, machine, pod }) {
    const sayings = [];
    for (let node; (node = cluster.api.get('nodes', machine.node)); await clock.advance(SECOND)) {
      const [status] = statusOfNodes([hostNodeOf(node, machine.id)]);
      expect(status?.released === true && pod.endedAt === undefined).toBe(false);
      if (status && status.released !== sayings.at(-1)) sayings.push(status.released);
    }
    return sayings;
  }

  test('once its hook is completed', async () => {
    expect(await said(await heldMachine({}))).toEqual([false, true]);
  });

  test('once it is drained, if no hook of ours holds it', async () => {
    expect(await said(await heldMachine({ policy: { hookNames: ['another'] } }))).toEqual([false, true]);
  });

  test('although the reply to the completion is lost', async () => {
    const world = await heldMachine({});
    const { handle } = world.cloud;
    world.cloud.handle = async (call, input, signal) => {
      const reply = await handle(call, input, signal);
      if (call.includes('Complete')) throw new Error('read ECONNRESET');
      return reply;
    };
    expect(await said(world)).toEqual([false, true]);
  });
});

describe("under somebody else's hook", () => {
  const policy = { hookNames: ['another'] };

  test('a Job is left alone if the group will retain its instance', async () => {
    const { ended, pod } = await heldMachine({ app: JOB, policy, group: { retainsAbandoned: true } });
    expect([(await ended()).outcome, pod.sigtermAt]).toEqual(['expired', undefined]);
  });

  test('pods are stopped before the hook runs out, although a spot notice names a later time', async () => {
    const { cloud, machine, ended, pod } = await heldMachine({
      budget: 0,
      policy,
      hook: { timeoutMs: MINUTE },
    });
    cloud.ec2.interrupt(machine.id);
    await ended();
    expect([pod.how, pod.cutOff]).toEqual(['delete', undefined]);
  });
});
