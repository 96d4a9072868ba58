import { describe, expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../../src/lib/time/duration.ts';
import { BAD_REPLIES } from '../../fakes/metadata.ts';
import { azureScene } from '../metadata/sources.ts';

const { signal } = new AbortController();

test('the VM is known by its name, with the provider id of its Node', async () => {
  const { cloud, metadata, vm } = azureScene();
  const machine = await metadata.machine(signal);
  expect(machine).toMatchObject({
    instanceId: vm,
    group: 'pool',
    zone: 'westeurope-1',
    lifeCycle: 'on-demand',
  });
  expect(machine.providerId).toBe(cloud.vms.get(vm).providerId);
  expect(Object.entries(cloud.vms.get(vm).nomadAttributes)).toContainEqual(machine.nomadAttribute);
});

test.for([
  ['Preempt', 'spot'],
  ['Terminate', 'scale-in'],
  ['Reboot', 'maintenance'],
  ['Redeploy', 'maintenance'],
])('%s is a %s notice, whose deadline stays once it has started', async ([type, kind]) => {
  const { clock, cloud, vm, run, delivered } = azureScene();
  await run();
  const { notBefore } = cloud.schedule(type, vm, { noticeMs: 8 * SECOND });
  await clock.advance(MINUTE);
  expect(delivered).toMatchObject([
    { kind, deadline: notBefore, description: expect.stringContaining(type) },
  ]);
});

test('a deadline follows NotBefore when that moves', async () => {
  const { clock, cloud, vm, run, delivered } = azureScene();
  await run();
  const event = cloud.schedule('Reboot', vm);
  await clock.advance(SECOND);
  cloud.move(event, event.notBefore + MINUTE);
  await clock.advance(SECOND);
  expect(delivered.map(({ deadline }) => event.notBefore - deadline)).toEqual([MINUTE, 0]);
});

describe('an event stops nothing, and is logged once, if', () => {
  test.for([
    ['it is a Freeze', 'Freeze', {}, 'only pauses'],
    ['its type is unknown', 'SpotRebalanceRecommendation', {}, 'not known'],
    ['it is the Reboot that the VM has come up from', 'Reboot', { started: true }, 'already happened'],
    [
      'it is the Preempt that the VM has been started after',
      'Preempt',
      { started: true },
      'already happened',
    ],
  ])('%s', async ([, type, options, why]) => {
    const { clock, cloud, vm, run, delivered, logged } = azureScene();
    cloud.schedule(type, vm, options);
    await run();
    await clock.advance(30 * MINUTE);
    expect([delivered, logged()]).toEqual([[], [expect.stringContaining(why)]]);
  });
});

test('a Preempt that starts with no warning is due at once', async () => {
  const { clock, cloud, vm, run, delivered } = azureScene();
  await run();
  cloud.schedule('Preempt', vm, { started: true });
  await clock.advance(SECOND);
  expect(delivered).toMatchObject([{ kind: 'spot', deadline: clock.now() }]);
});

test('the first answer may take two minutes, with one request at a time and then one a second', async () => {
  const { clock, cloud, vm, run, delivered, failures } = azureScene();
  cloud.firstAnswerMs = 2 * MINUTE;
  cloud.schedule('Reboot', vm);
  await run();
  await clock.advance(2 * MINUTE + 10 * SECOND);
  expect([cloud.requests.length, delivered.length, failures]).toEqual([11, 1, []]);
});

test.for([...BAD_REPLIES, { status: 200, body: '{}' }, { status: 200, body: '{"Events":[{"EventId":1}]}' }])(
  'the reply %j cancels nothing, and three of them are not reported',
  async (reply) => {
    const { clock, cloud, vm, run, delivered, failures } = azureScene();
    cloud.schedule('Reboot', vm);
    await run();
    cloud.fail(vm, reply, 3);
    await clock.advance(MINUTE);
    expect([delivered.length, failures]).toEqual([1, []]);
  },
);

test('NotBefore may be written in ISO 8601, and the name in another case', async () => {
  const { cloud, vm, run, delivered } = azureScene();
  const event = {
    EventId: 'a',
    EventType: 'Reboot',
    EventStatus: 'Scheduled',
    Resources: [vm.toUpperCase()],
  };
  cloud.fail(vm, {
    status: 200,
    body: JSON.stringify({ Events: [{ ...event, NotBefore: '2031-01-01T00:00:00Z' }] }),
  });
  await run();
  expect(delivered).toMatchObject([{ deadline: Date.UTC(2031, 0) }]);
});
