import { expect, test } from 'vitest';
import { AwsStandIn } from '../../../test/fakes/aws/stand-in.ts';
import { FakeClock } from '../../../test/support/fake-clock.ts';
import { childScope } from '../../lib/time/wait.ts';
import { ec2Machines } from './machines.ts';

const { signal } = childScope(new AbortController().signal);

function setUp() {
  const cloud = new AwsStandIn(new FakeClock());
  const find = ec2Machines(cloud.aws, undefined);
  const zonesOf = (ids) =>
    Promise.all(
      ids.map((id) =>
        find(id, signal).then(
          (machine) => machine?.zone,
          () => 'failed',
        ),
      ),
    );
  return { cloud, zonesOf, ec2Calls: () => cloud.calls.filter(({ call }) => call.startsWith('ec2')).length };
}

test('an instance that a service manages is found although the account hides it', async () => {
  const { cloud, zonesOf } = setUp();
  expect(await zonesOf([cloud.ec2.add({ zone: 'a', hidden: true })])).toEqual(['a']);
});

test('while a zone is down the others are read, one call each, and its own instances are not taken for gone', async () => {
  const { cloud, zonesOf, ec2Calls } = setUp();
  cloud.groups.add({ name: 'workers' });
  const zones = Array.from({ length: 90 }, (_, index) => 'abc'[index % 3]);
  const ids = zones.map((zone) => cloud.groups.addInstance('workers', { zone }));
  cloud.ec2.zoneDown = 'c';
  const found = await zonesOf([...ids, cloud.ec2.add({ zone: 'a' })]);
  expect(found).toEqual([...zones.map((zone) => (zone === 'c' ? 'failed' : zone)), 'a']);
  expect(ec2Calls()).toBe(1 + 3 + 1);
});

test.for([
  ['error', 11],
  ['throttled', 1],
])('when EC2 answers every call with %s, 200 look-ups take %i calls', async ([fault, calls]) => {
  const { cloud, zonesOf, ec2Calls } = setUp();
  cloud.fail('ec2:', fault);
  const found = await zonesOf(Array.from({ length: 200 }, () => cloud.ec2.add()));
  expect([new Set(found), ec2Calls()]).toEqual([new Set(['failed']), calls]);
});
