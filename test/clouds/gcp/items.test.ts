import { describe, expect, test } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../../src/lib/time/duration.ts';
import { NO_UPCOMING, UPCOMING } from '../../fakes/gcp.ts';
import { BAD_REPLIES } from '../../fakes/metadata.ts';
import { gcpScene } from '../metadata/sources.ts';

const { signal } = new AbortController();

test('the VM is known by its name, and to Nomad by an id that is too large for a number', async () => {
  const { cloud, metadata, vm } = gcpScene({ spot: true });
  const { providerId, nomadAttributes } = cloud.vms.get(vm);
  expect(await metadata.machine(signal)).toMatchObject({
    instanceId: vm,
    providerId,
    nomadAttribute: Object.entries(nomadAttributes)[0],
    region: 'europe-west1',
    instanceType: 'n2-standard-2',
    lifeCycle: 'spot',
  });
});

test("GKE's metadata server for pods, which shows no notice, is refused at the start", async () => {
  const { cloud, metadata, vm } = gcpScene();
  for (const key of ['preempted', 'maintenance-event']) cloud.set(vm, key);
  await expect(metadata.machine(signal)).rejects.toThrow("the host's network");
});

test.for(BAD_REPLIES)(
  'the reply %j cancels nothing, and a short run of them is not reported',
  async (reply) => {
    const { clock, cloud, vm, run, delivered, failures } = gcpScene({ graceful: true });
    cloud.announceMaintenance(vm, { start: clock.now() + HOUR });
    await run();
    cloud.preempt(vm, { noticeMs: HOUR });
    cloud.stopForMaintenance(vm);
    cloud.shutDown(vm);
    // The fault falls on the minute, when every key is asked for again.
    await clock.advance(MINUTE - SECOND);
    clock.after(3 * SECOND, cloud.fail(vm, reply));
    await clock.advance(2 * MINUTE);
    expect([delivered.map(({ cancelled }) => cancelled), failures]).toEqual([Array(4).fill(undefined), []]);
  },
);

describe('a preemption', () => {
  test.for([0, 100, 20 * SECOND, 50 * SECOND])('is seen at once, %i ms after the start', async (afterMs) => {
    const { clock, cloud, vm, run, delivered } = gcpScene();
    await run({ spotNoticeMs: 2 * MINUTE });
    await clock.advance(afterMs);
    cloud.preempt(vm);
    await clock.advance(0);
    expect(delivered).toMatchObject([{ kind: 'spot', deadline: clock.now() + 2 * MINUTE }]);
  });

  test('that falls between two polls, or among refusals, is not missed', async () => {
    const { clock, cloud, vm, run, delivered, failures } = gcpScene();
    await run({ wanted: new Set(['spot']) });
    cloud.fail(vm, { status: 503 }, 2);
    await clock.advance(20 * SECOND);
    cloud.preempt(vm);
    await clock.advance(SECOND);
    expect([delivered.length, failures]).toEqual([1, []]);
  });

  test('is seen within half a second where the server does not hold a poll', async () => {
    const { clock, cloud, vm, run, delivered } = gcpScene();
    const recover = cloud.fail(vm, { status: 200, body: 'FALSE', etag: 'same' });
    await run({ wanted: new Set(['spot']) });
    await clock.advance(10 * SECOND);
    expect(cloud.requests.length).toBeLessThan(25);
    recover();
    cloud.preempt(vm);
    await clock.advance(500);
    expect(delivered).toHaveLength(1);
  });
});

test('an idle agent makes a few requests a minute, and asks for maintenance-event by its own key', async () => {
  const { clock, cloud, run } = gcpScene({ graceful: true });
  await run();
  await clock.advance(10 * MINUTE);
  expect(cloud.requests.length).toBeLessThan(110);
  expect(cloud.requests.map(({ path }) => path.replace(/\?.*/, ''))).toContain(
    '/computeMetadata/v1/instance/maintenance-event',
  );
});

test('a live migration stops nothing, nor does its announcement', async () => {
  const { clock, cloud, vm, run, delivered, failures, logged } = gcpScene({ onHostMaintenance: 'MIGRATE' });
  cloud.announceMaintenance(vm, { start: clock.now() + HOUR });
  await run();
  cloud.migrate(vm);
  await clock.advance(5 * MINUTE);
  expect([delivered, failures, logged()]).toEqual([
    [],
    [],
    [expect.stringContaining('MIGRATE_ON_HOST_MAINTENANCE')],
  ]);
});

describe('host maintenance that stops the VM', () => {
  test('comes an hour after it is announced', async () => {
    const { clock, cloud, vm, run, delivered } = gcpScene();
    await run();
    cloud.stopForMaintenance(vm);
    await clock.advance(0);
    expect(delivered).toMatchObject([{ kind: 'maintenance', deadline: clock.now() + HOUR }]);
  });

  test("is known by its name in Google's older samples too", async () => {
    const { clock, cloud, vm, run, delivered } = gcpScene();
    await run();
    cloud.set(vm, 'maintenance-event', 'SHUTDOWN_ON_HOST_MAINTENANCE');
    await clock.advance(0);
    expect(delivered).toMatchObject([{ kind: 'maintenance', deadline: clock.now() + HOUR }]);
  });

  test('may come at any moment if the agent finds it at start-up', async () => {
    const { clock, cloud, vm, run, delivered } = gcpScene();
    cloud.stopForMaintenance(vm);
    await run();
    expect(delivered).toMatchObject([{ window: { start: clock.now(), end: clock.now() + HOUR } }]);
    expect(delivered[0].deadline).toBeUndefined();
  });

  test('stops nothing on a VM that has just come back from it', async () => {
    const { clock, cloud, vm, run, delivered } = gcpScene();
    const clear = cloud.stopForMaintenance(vm);
    await run({ bootedAt: clock.now() - MINUTE });
    await clock.advance(MINUTE);
    clear();
    await clock.advance(10 * MINUTE);
    expect(delivered).toEqual([]);
  });
});

describe('upcoming maintenance', () => {
  test.for(Object.keys(UPCOMING))('is read in the spelling %s', async (spelling) => {
    const { clock, cloud, vm, run, delivered } = gcpScene();
    const window = { start: clock.now() + 7 * 24 * HOUR, end: clock.now() + 8 * 24 * HOUR };
    cloud.announceMaintenance(vm, { ...window, spelling });
    await run();
    expect(delivered).toMatchObject([{ kind: 'maintenance', window }]);
  });

  test.for(Object.keys(NO_UPCOMING))('is over at the reply "%s", which is no failure', async (form) => {
    const { clock, cloud, vm, run, delivered, failures } = gcpScene();
    cloud.noUpcoming = NO_UPCOMING[form];
    cloud.announceMaintenance(vm, { start: clock.now() + HOUR });
    await run();
    cloud.set(vm, 'upcoming-maintenance');
    await clock.advance(3 * MINUTE);
    expect([delivered.map(({ cancelled }) => cancelled), failures]).toEqual([[undefined, true], []]);
  });

  test.for([
    [-MINUTE, 0],
    [-HOUR, 1],
  ])('in a window that is open, with a boot at %i ms, gives %i notices', async ([bootMs, count]) => {
    const { clock, cloud, vm, run, delivered } = gcpScene();
    cloud.announceMaintenance(vm, { start: clock.now() - 2 * MINUTE });
    await run({ bootedAt: clock.now() + bootMs });
    expect(delivered).toHaveLength(count);
  });

  test('that is moved gives the new notice before it cancels the old, and any other 503 changes nothing', async () => {
    const { clock, cloud, vm, run, delivered } = gcpScene();
    cloud.announceMaintenance(vm, { start: clock.now() + HOUR });
    await run();
    const recover = cloud.fail(vm, { status: 503 });
    await clock.advance(MINUTE);
    recover();
    cloud.announceMaintenance(vm, { start: clock.now() + 2 * HOUR });
    await clock.advance(MINUTE);
    expect(delivered.map(({ cancelled }) => cancelled)).toEqual([undefined, undefined, true]);
  });
});

describe('a graceful shutdown', () => {
  test.for([true, false])(
    'has the deadline of its period; the key exists beforehand: %s',
    async (graceful) => {
      const { clock, cloud, vm, run, delivered } = gcpScene({ graceful });
      await run();
      const deadline = clock.now() + 7 * MINUTE;
      cloud.shutDown(vm, { periodMs: 7 * MINUTE });
      await clock.advance(graceful ? 0 : 3 * SECOND);
      expect(delivered).toMatchObject([
        { kind: 'scale-in', deadline, description: 'Compute Engine is deleting the VM' },
      ]);
      await clock.advance(8 * MINUTE);
      expect(delivered).toHaveLength(1);
    },
  );

  test('is seen where its details are a single value', async () => {
    const { clock, cloud, vm, run, delivered, failures } = gcpScene();
    cloud.shutdownDetails = 'shutdown-details';
    await run();
    cloud.shutDown(vm);
    await clock.advance(3 * SECOND);
    expect([delivered, failures]).toMatchObject([[{ kind: 'scale-in' }], []]);
  });

  test('that is ended early is due at once', async () => {
    const { clock, cloud, vm, run, delivered } = gcpScene({ graceful: true });
    await run();
    const endEarly = cloud.shutDown(vm);
    await clock.advance(MINUTE);
    endEarly();
    await clock.advance(0);
    expect(delivered[1]).toMatchObject({ id: delivered[0].id, deadline: clock.now() });
  });
});
