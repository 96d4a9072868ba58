import { getEventListeners } from 'node:events';
import { expect, test, vi } from 'vitest';
import { systemClock } from './clock.ts';
import { FakeClock } from '../../../test/support/fake-clock.ts';
import { retry } from './retry.ts';
import { sleep, TimeoutError, withTimeout } from './wait.ts';
import { Wakeup } from './wakeup.ts';

const open = () => new AbortController().signal;

test('a wait of a month does not fire at once', async () => {
  const fired = vi.fn();
  const cancel = systemClock.after(30 * 24 * 3_600_000, fired);
  await sleep(systemClock, 20, open());
  cancel();
  expect(fired).not.toHaveBeenCalled();
});

test('a step of the time of day moves no wait', async () => {
  const clock = new FakeClock();
  const fired = vi.fn();
  clock.after(1000, fired);
  clock.step(60_000);
  await clock.advance(999);
  expect(fired).not.toHaveBeenCalled();
  await clock.advance(1);
  expect(fired).toHaveBeenCalledOnce();
});

test('a timeout ends work that ignores its signal, and leaves nothing behind', async () => {
  const clock = new FakeClock();
  const parent = open();
  const outcome = withTimeout(clock, 500, parent, () => new Promise(() => {})).catch((error) => error);
  await clock.advance(500);
  expect(await outcome).toBeInstanceOf(TimeoutError);
  expect(await withTimeout(clock, 500, parent, async () => 'done')).toBe('done');
  expect([clock.pendingTimers, getEventListeners(parent, 'abort').length]).toEqual([0, 0]);
});

test('a ring before the wait is not lost', async () => {
  const wakeup = new Wakeup(new FakeClock());
  wakeup.ring();
  await expect(wakeup.wait(Infinity, open())).resolves.toBeUndefined();
});

test('retries until told to give up', async () => {
  const clock = new FakeClock();
  const attempt = vi.fn().mockRejectedValue(new Error('down'));
  const options = { signal: open(), onFailure: (_, failures) => failures < 4 };
  const outcome = retry(clock, options, attempt).catch((error) => error.message);
  await clock.advance(60_000);
  expect([await outcome, attempt.mock.calls.length]).toEqual(['down', 4]);
});
