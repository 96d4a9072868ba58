import { expect, test } from 'vitest';
import { MINUTE } from '../../src/lib/time/duration.ts';
import { heldMachine } from '../simulation/held-machine.ts';

test("a record that was trusted while EC2 was down is dropped once the instance proves to be another's", async () => {
  const world = await heldMachine({ app: { kind: 'Job', runMs: 10 * MINUTE } });
  const { clock, cloud, machine, pod } = world;
  await clock.advance(MINUTE);
  cloud.ec2.instances.get(machine.id).tags = {};
  clock.after(MINUTE / 2, cloud.fail('ec2:', 'throttled'));
  world.restart();
  const { outcome } = await world.ended();
  expect([outcome, pod.sigtermAt, world.cordoned()]).toEqual(['expired', undefined, true]);
});
