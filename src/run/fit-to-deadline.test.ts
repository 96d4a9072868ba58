import fc from 'fast-check';
import { expect, test } from 'vitest';
import { planStop, worstCaseMs } from './plan.ts';
import { LEAST_DEFAULT_TIMEOUT_MS, fitToDeadline } from './fit-to-deadline.ts';

const ms = fc.oneof(fc.nat(100_000), fc.nat(2 ** 31 - 1));
const role = fc.constantFrom('leader', 'main', 'sidecar', 'poststop');
const task = fc.record({
  name: fc.string(),
  role,
  shutdownDelayMs: ms,
  killSignal: fc.constant(''),
  killTimeoutMs: ms,
  timeoutIsDefault: fc.boolean(),
});
const plans = fc.record({ shutdownDelayMs: ms, tasks: fc.array(task, { minLength: 1 }) }).map(planStop);

const stepsOf = (plan) => plan.stages.flatMap(({ steps }) => steps);
/** The part of each kill timeout that comes before the delays. */
const timeoutsOf = (plan) =>
  stepsOf(plan).map(({ killTimeoutMs, timeoutIsDefault }) =>
    Math.min(killTimeoutMs, timeoutIsDefault ? LEAST_DEFAULT_TIMEOUT_MS : Infinity),
  );
const delaysOf = (plan) => [plan, ...stepsOf(plan)].map(({ pause }) => pause.delayMs);

test('a squeezed plan fits, and wastes none of the time', () => {
  const property = fc.property(plans, ms, (plan, deadlineMs) => {
    const unusedMs = Math.min(deadlineMs, worstCaseMs(plan)) - worstCaseMs(fitToDeadline(plan, deadlineMs));
    expect(unusedMs).toBeGreaterThanOrEqual(0);
    expect(unusedMs).toBeLessThanOrEqual(plan.stages.length + 1);
  });
  fc.assert(property, { numRuns: 150 });
});

test('no chosen kill timeout is touched, nor the least of a default one, while any delay is left', () => {
  const property = fc.property(plans, ms, (plan, deadlineMs) => {
    const squeezed = fitToDeadline(plan, deadlineMs);
    const touched = String(timeoutsOf(squeezed)) !== String(timeoutsOf(plan));
    expect(touched && delaysOf(squeezed).some((delay) => delay > 0)).toBe(false);
  });
  fc.assert(property, { numRuns: 150 });
});

test('no delay is touched while a default kill timeout has more than its least', () => {
  const property = fc.property(plans, ms, (plan, deadlineMs) => {
    const squeezed = fitToDeadline(plan, deadlineMs);
    const touched = String(delaysOf(squeezed)) !== String(delaysOf(plan));
    const defaults = stepsOf(squeezed).filter(({ timeoutIsDefault }) => timeoutIsDefault);
    expect(touched && defaults.some(({ killTimeoutMs }) => killTimeoutMs > LEAST_DEFAULT_TIMEOUT_MS)).toBe(
      false,
    );
  });
  fc.assert(property, { numRuns: 150 });
});
