import { expect, test } from 'vitest';
import { FakeClock } from '../../../test/support/fake-clock.ts';
import { childScope, sleep } from '../time/wait.ts';
import { RequestQueue } from './request-queue.ts';

function queueWith(limits) {
  const clock = new FakeClock();
  const queue = new RequestQueue(clock, limits);
  const { signal } = childScope(new AbortController().signal);
  const began = [];
  const send = (name, options) =>
    queue.run({ signal, ...options }, () => {
      began.push(`${name}@${clock.monotonic()}`);
      return sleep(clock, 10, signal);
    });
  return { clock, began, send };
}

test('the nearest deadline goes first, and an urgent request does not wait', async () => {
  const { clock, began, send } = queueWith({ concurrency: 1 });
  const all = [
    send('first'),
    send('none'),
    send('far', { deadline: 900 }),
    send('near', { deadline: 100 }),
    send('lease', { urgent: true }),
  ];
  await clock.advance(100);
  await Promise.all(all);
  expect(new Set(began)).toEqual(new Set(['first@0', 'lease@0', 'near@10', 'far@20', 'none@30']));
});

test('a rate lets its burst through and spaces the rest', async () => {
  const { clock, began, send } = queueWith({ rate: { perSecond: 5, burst: 2 } });
  const all = ['a', 'b', 'c', 'd'].map((name) => send(name));
  await clock.advance(1000);
  await Promise.all(all);
  expect(began).toEqual(['a@0', 'b@0', 'c@200', 'd@400']);
});

test('a request aborted in the queue is never sent, and leaves no timer', async () => {
  const { clock, began, send } = queueWith({ rate: { perSecond: 1, burst: 1 } });
  const scope = new AbortController();
  const [first, second] = [send('a'), send('b', { signal: scope.signal })];
  scope.abort('enough');
  await expect(second).rejects.toBe('enough');
  await clock.advance(10);
  await first;
  expect([began, clock.pendingTimers]).toEqual([['a@0'], 0]);
});
