import { expect, test } from 'vitest';
import { FakeClock } from '../../../test/support/fake-clock.ts';
import { aborted, withTimeout } from '../time/wait.ts';
import { ApiError } from './api-error.ts';
import { Client } from './client.ts';
import { PODS } from './resources.ts';
import { WatchCache } from './watch-cache.ts';

const object = (name, resourceVersion, more) => ({ metadata: { name, uid: name, resourceVersion }, ...more });

async function follow({ list = () => [], watch }, options) {
  const clock = new FakeClock();
  const calls = [];
  const api = {
    async request(request) {
      calls.push('list');
      return { metadata: { resourceVersion: '1' }, items: list(request) };
    },
    async watch(request, listener, signal) {
      calls.push(`watch from ${request.query.resourceVersion}`);
      listener.onOpen();
      await watch({ request, listener, signal, count: calls.length });
    },
  };
  const cache = new WatchCache({
    client: new Client(api),
    clock,
    resource: PODS,
    project: (each) => each,
    ...options,
  });
  await cache.start(new AbortController().signal);
  return { clock, calls, cache };
}

test('resumes from a bookmark', async () => {
  const watch = ({ listener, signal, count }) =>
    count === 2
      ? listener.onEvent({ type: 'BOOKMARK', object: { metadata: { resourceVersion: '7' } } })
      : aborted(signal);
  const { clock, calls, cache } = await follow({ list: () => null, watch });
  await clock.advance(1);
  expect([calls, cache.size]).toEqual([['list', 'watch from 1', 'watch from 7'], 0]);
});

test('an object that the projection drops is removed', async () => {
  const changes = [];
  const watch = ({ listener, signal }) => {
    listener.onEvent({ type: 'MODIFIED', object: object('a', '2', { dropped: true }) });
    return aborted(signal);
  };
  const project = (each) => (each.dropped ? undefined : each.metadata.name);
  await follow(
    { list: () => [object('a', '1')], watch },
    { project, onChange: (...change) => changes.push(change) },
  );
  expect(changes).toEqual([
    ['a', undefined],
    [undefined, 'a'],
  ]);
});

test.for([
  ['closes at once', () => {}],
  ['is always too old', ({ request }) => Promise.reject(new ApiError(request, { code: 410 }))],
  ['fails', () => Promise.reject(new Error('reset'))],
])('backs off from a watch that %s, and keeps trying', async ([, watch]) => {
  const { clock, calls } = await follow({ watch });
  await clock.advance(60_000);
  expect(calls.length).toBeGreaterThan(10);
  expect(calls.length).toBeLessThan(70);
});

test('lists again when the server has never had its version', async () => {
  const status = { code: 504, details: { causes: [{ reason: 'ResourceVersionTooLarge' }] } };
  const watch = ({ request, signal, count }) =>
    count === 2 ? Promise.reject(new ApiError(request, status)) : aborted(signal);
  const { clock, calls } = await follow({ watch });
  await clock.advance(1000);
  expect(calls).toEqual(['list', 'watch from 1', 'list', 'watch from 1']);
});

test('does not start if told to give up', async () => {
  const list = () => {
    throw new Error('denied');
  };
  await expect(follow({ list }, { onFailure: () => false })).rejects.toThrow('denied');
});

test('a request that gets no answer has the watches reopened that have been silent since it was sent', async () => {
  const clock = new FakeClock();
  const { signal } = new AbortController();
  const opened = [];
  const client = new Client({
    request: async ({ verb }, options) =>
      verb === 'list'
        ? { metadata: { resourceVersion: '1' } }
        : withTimeout(clock, 5000, options.signal, aborted),
    async watch({ namespace }, listener, open) {
      opened.push(namespace);
      listener.onOpen();
      if (namespace === 'heard')
        clock.after(3000, () => listener.onEvent({ type: 'ADDED', object: object('a', '2') }));
      await aborted(open);
      open.throwIfAborted();
    },
  });
  for (const namespace of ['silent', 'heard'])
    await new WatchCache({ client, clock, resource: PODS, namespace, project: (each) => each }).start(signal);
  const impatient = withTimeout(clock, 500, signal, (bounded) =>
    client.get(PODS, { name: 'a' }, { signal: bounded }),
  );
  impatient.catch(() => {});
  await clock.advance(1000);
  expect(opened, "a caller's own limit does not count").toEqual(['silent', 'heard']);
  const unanswered = client.get(PODS, { name: 'a' }, { signal }).catch(({ message }) => message);
  await clock.advance(6000);
  expect([await unanswered, opened]).toEqual(['no answer within 5s', ['silent', 'heard', 'silent']]);
});
