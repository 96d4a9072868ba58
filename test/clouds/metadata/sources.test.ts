import { describe, expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../../src/lib/time/duration.ts';
import { awsScene, azureScene, gcpScene } from './sources.ts';

describe.for([
  ['AWS', awsScene],
  ['Azure', azureScene],
  ['Compute Engine', gcpScene],
])('instance metadata on %s', ([, sceneOf]) => {
  const changes = (delivered) => delivered.map(({ kind, cancelled }) => (cancelled ? `no ${kind}` : kind));

  test('gives a spot notice within a second, once, with its deadline and an id that fits a taint', async () => {
    const { clock, vm, run, preempt, delivered } = sceneOf();
    await run();
    await clock.advance(5 * SECOND);
    const deadline = clock.now() + 30 * SECOND;
    preempt(vm);
    await clock.advance(SECOND);
    expect(delivered).toMatchObject([{ kind: 'spot', instanceId: vm, source: 'metadata', deadline }]);
    expect(delivered[0].eventId).toMatch(/^[a-z0-9][-a-z0-9]*$/);
    await clock.advance(25 * SECOND);
    expect(delivered).toHaveLength(1);
  });

  test("says nothing of a neighbour's notices", async () => {
    const { clock, neighbour, run, preempt, maintain, delivered, failures } = sceneOf();
    await run();
    maintain(neighbour);
    preempt(neighbour);
    await clock.advance(2 * MINUTE);
    expect([delivered, failures]).toEqual([[], []]);
  });

  test('repeats a deferred notice, unchanged', async () => {
    const { clock, vm, run, maintain, delivered, dispositions } = sceneOf();
    await run();
    dispositions.push('deferred');
    maintain(vm);
    await clock.advance(2 * MINUTE);
    expect(delivered).toEqual([delivered[0], delivered[0]]);
  });

  test('cancels maintenance that is called off, but not because it cannot be read', async () => {
    const { clock, vm, run, maintain, outage, delivered, failures, logged } = sceneOf();
    await run();
    const callOff = maintain(vm);
    await clock.advance(10 * SECOND);
    const recover = outage();
    await clock.advance(2 * MINUTE);
    expect([changes(delivered), failures.length > 0]).toEqual([['maintenance'], true]);
    const warnings = logged().filter((line) => line.includes('will keep trying'));
    expect(warnings).toEqual([...new Set(warnings)]);
    recover();
    callOff();
    await clock.advance(10 * SECOND);
    expect(changes(delivered)).toEqual(['maintenance', 'no maintenance']);
    expect(delivered[1].id).toBe(delivered[0].id);
  });

  test('after a restart, keeps the id and the times of a recorded notice, and cancels it if it is gone', async () => {
    const { clock, vm, run, maintain, delivered } = sceneOf();
    const stopFirst = await run();
    const callOff = maintain(vm);
    await clock.advance(MINUTE);
    await stopFirst();
    const [{ id, deadline, window }] = delivered;
    const recorded = () => [delivered[0]];
    await (
      await run({ recorded })
    )();
    expect(delivered.map((each) => [each.id, each.deadline, each.window])).toEqual(
      Array(2).fill([id, deadline, window]),
    );
    callOff();
    await run({ recorded });
    expect(delivered.slice(2)).toMatchObject([{ id, cancelled: true }]);
  });

  test('cancels a notice whose record turns up late', async () => {
    const { clock, vm, run, maintain, delivered } = sceneOf();
    const stopFirst = await run();
    const callOff = maintain(vm);
    await clock.advance(MINUTE);
    await stopFirst();
    callOff();
    const stored = [];
    await run({ recorded: () => stored });
    stored.push(delivered[0]);
    await clock.advance(2 * MINUTE);
    expect(changes(delivered)).toEqual(['maintenance', 'no maintenance']);
  });
});
