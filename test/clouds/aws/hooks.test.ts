import { describe, expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../../src/lib/time/duration.ts';
import { heldMachine } from '../../simulation/held-machine.ts';

const EKS_HOOK = { name: 'Terminate-LC-Hook', target: 'eks-asg-lifecycle-hook-topic', eventBridge: true };
const JOB = { kind: 'Job', runMs: 20 * MINUTE };

describe("beside EKS's own hook, one that is named lastcall is held and completed", () => {
  test.for([
    ['where hooks can be read', () => {}],
    ['where they cannot', (cloud) => cloud.fail('autoscaling:DescribeLifecycleHooks', 'denied')],
  ])('%s', async ([, prepare]) => {
    const hooks = [EKS_HOOK, { name: 'lastcall', timeoutMs: 5 * MINUTE }];
    const begin = (cloud, id) => [prepare(cloud), cloud.groups.scaleIn(id)];
    const { clock, actionOf, machine, pod } = await heldMachine({ app: JOB, group: { hooks }, begin });
    await clock.advance(21 * MINUTE);
    expect([actionOf(machine, 'lastcall').outcome, pod.sigtermAt]).toEqual(['CONTINUE', undefined]);
    expect(actionOf(machine, EKS_HOOK.name)).toMatchObject({ heartbeats: [] });
    expect(actionOf(machine, EKS_HOOK.name).outcome).toBeUndefined();
  });
});

test.for([
  [{ name: 'bootstrap' }, [], undefined],
  [{ name: 'bootstrap' }, ['bootstrap'], 'CONTINUE'],
  [{ name: 'bootstrap', target: 'queue' }, [], 'CONTINUE'],
  [{ name: 'lastcall-launch' }, [], 'CONTINUE'],
])('the launch hook %j, with the names %j, ends in %s', async ([hook, hookNames, outcome]) => {
  const { clock, cloud, cluster, actionOf } = await heldMachine({
    hook: Object.assign({ transition: 'launch', target: 'none' }, hook),
    policy: { hookNames },
    begin: () => {},
  });
  const id = cloud.groups.launch('workers');
  cluster.addNode('new', id);
  await clock.advance(MINUTE);
  expect(actionOf({ id }, hook.name).outcome).toBe(outcome);
});

test.for([1, 0])(
  'a root volume is replaced on an empty node, with %i copies of each message',
  async (copies) => {
    const begin = (cloud, id) => [
      (cloud.queue.copies = copies),
      cloud.groups.replaceRootVolume(id, 2 * MINUTE),
    ];
    const { clock, ended, pod, cordoned } = await heldMachine({ begin });
    const { outcome, endedAt } = await ended();
    expect([outcome, pod.endedAt <= endedAt, cordoned()]).toEqual(['CONTINUE', true, true]);
    await clock.advance(2 * MINUTE + 30 * SECOND);
    expect(cordoned()).toBe(false);
  },
);

test('an agent that starts while one zone is down drains the machines of the others', async () => {
  const world = await heldMachine({ begin: () => {} });
  const { clock, cloud, machine, restart, ended, pod } = world;
  world.addMachine({ zone: 'eu-west-1c' });
  Object.assign(cloud.ec2, { zoneDown: 'eu-west-1c' });
  cloud.queue.copies = 0;
  restart();
  await clock.advance(MINUTE);
  cloud.groups.scaleIn(machine.id);
  expect([(await ended()).outcome, pod.cutOff]).toEqual(['CONTINUE', undefined]);
});
