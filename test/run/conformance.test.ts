import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { planStop, worstCaseMs } from '../../src/run/plan.ts';
import { worstCaseTimeline } from '../../src/run/worst-case.ts';
import { FURTHER_CASES, CASES } from './nomad-cases.ts';
import { simulate } from './simulation.ts';

describe("Nomad's order and timing", () => {
  test.each([...CASES, ...FURTHER_CASES].map((row) => [row.name, row]))('%s', async (_, row) => {
    const scene = simulate(row);
    if (row.trigger === undefined) scene.stopAt(0);
    else if (row.trigger !== 'none') scene.signalAt(0, row.trigger);
    if (row.secondSignal !== undefined) scene.stopAt(row.secondSignal);
    const { times, status } = await scene.play();
    expect(times).toEqual({ ...row.nomad, ...row.ours });
    expect(status).toBe('complete' in row.nomad ? (row.status ?? 0) : undefined);
  });
});

describe('the prediction', () => {
  const seconds = fc.integer({ min: 1, max: 60 });
  const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined });
  const silent = { calls: () => ({ withdraw: () => new Promise(() => {}) }) };
  const service = fc.constantFrom(undefined, silent);
  const timing = {
    shutdown_delay: maybe(seconds),
    kill_timeout: maybe(seconds),
    service,
    ignores: fc.constant(true),
  };
  const sidecar = fc.constant({ hook: 'poststart', sidecar: true });
  const groups = fc.record({
    group: fc.record({
      shutdown_delay: maybe(seconds),
      deadline: maybe(fc.integer({ min: 1, max: 300 })),
      service,
    }),
    tasks: fc.record(
      {
        app: fc.record({ ...timing, leader: fc.boolean() }),
        worker: fc.record(timing),
        proxy: fc.record({ ...timing, lifecycle: sidecar }),
        logs: fc.record({ ...timing, lifecycle: sidecar }),
        last: fc.record({ kill_timeout: seconds, lifecycle: fc.constant({ hook: 'poststop' }) }),
      },
      { requiredKeys: ['app'] },
    ),
  });

  test('is what happens when every task and balancer does its worst', async () => {
    const property = fc.asyncProperty(groups, async (row) => {
      const scene = simulate(row);
      scene.stopAt(0);
      const { timeline, times } = await scene.play();
      const plan = planStop(scene.group);
      const predicted = worstCaseTimeline('', plan, scene.group.deadlineMs);
      const kills = ({ spans }) =>
        Object.fromEntries(
          spans.filter(({ outcome }) => outcome === 'forced').map((span) => [span.subject, span.endMs]),
        );
      expect(kills(timeline)).toEqual(kills(predicted));
      expect(times.complete).toBeLessThanOrEqual(
        Math.min(worstCaseMs(plan) / 1000, row.group.deadline ?? Infinity),
      );
    });
    await fc.assert(property, { numRuns: 120 });
  });
});
