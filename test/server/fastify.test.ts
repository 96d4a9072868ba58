import dns from 'node:dns';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import Fastify from 'fastify';
import { expect, onTestFinished, test, vi } from 'vitest';
import { gracefulShutdown } from '../../src/server/index.ts';
import { post } from '../support/load.ts';
import { until } from '../support/processes.ts';

/** Where `localhost` has two addresses, as on most machines with IPv6, Fastify opens a server for each. */
async function onLocalhost(options) {
  const { lookup } = dns;
  const both = ['127.0.0.1', '127.0.0.2'].map((address) => ({ address, family: 4 }));
  const spy = vi.spyOn(dns, 'lookup').mockImplementation((host, how, done) => {
    if (host !== 'localhost') lookup(host, how, done);
    else if (how?.all) process.nextTick(done, null, both);
    else lookup(both[0].address, how, done);
  });
  onTestFinished(() => spy.mockRestore());
  const app = Fastify();
  const held = [];
  app.get('/', async () => 'hello');
  app.get('/slow', () => new Promise((resolve) => held.push(resolve)));
  const shutdown = gracefulShutdown(app.server, {
    delay: 0,
    readinessPath: '/ready',
    signals: [],
    onStop: () => app.close(),
    ...options,
  });
  await app.listen({ port: 0 });
  const { port } = app.server.address();
  const [first, second] = both.map(({ address }) => client.bind(null, port, address));
  return { app, held, shutdown, first, second };
}

function client(port, host) {
  const socket = connect(port, host);
  let received = '';
  socket.on('data', (data) => (received += data));
  return {
    closed: once(socket, 'close').then(() => received),
    send: (path) => socket.write(`GET ${path} HTTP/1.1\r\nHost: test\r\n\r\n`),
    shows: (pattern) => until(() => pattern.test(received)),
  };
}

// Only Linux answers on the whole of 127.0.0.0/8.
const ONE_ADDRESS = process.platform !== 'linux';

test.skipIf(ONE_ADDRESS)('Fastify’s second server is shut down like the first', async () => {
  const { app, held, shutdown, second } = await onLocalhost({ idleGrace: '1h' });
  const onClose = vi.fn();
  app.server.on('close', onClose);
  const [idle, busy] = [second(), second()];
  idle.send('/ready');
  busy.send('/slow');
  await idle.shows(/200 OK.*ready\n$/s);
  await until(() => held.length === 1);
  const result = shutdown.stop();
  await until(() => !app.server.listening);
  held[0]('done');
  expect(await busy.closed).toMatch(/Connection: close.*done$/s);
  expect(onClose).not.toHaveBeenCalled();
  idle.send('/ready');
  expect(await idle.closed).toMatch(/503.*shutting down\n$/s);
  expect((await result).clean).toBe(true);
  expect(onClose).toHaveBeenCalled();
});

test.skipIf(ONE_ADDRESS)('a second server whose first client comes late joins the shutdown', async () => {
  const { app, held, shutdown, first, second } = await onLocalhost();
  first().send('/slow');
  await until(() => held.length === 1);
  const result = shutdown.stop();
  await until(() => !app.server.listening);
  const late = second();
  late.send('/slow');
  await until(() => held.length === 2);
  for (const answer of held) answer('done');
  expect(await late.closed).toMatch(/Connection: close.*done$/s);
  expect((await result).clean).toBe(true);
});

test('a server with the same handler on another port is left alone', async () => {
  const handler = (_, response) => response.end('hello');
  const [ours, other] = [createServer(handler), createServer(handler)];
  await Promise.all([ours, other].map((server) => once(server.listen(0, '127.0.0.1'), 'listening')));
  onTestFinished(() => void other.close());
  const shutdown = gracefulShutdown(ours, { delay: 0, signals: [] });
  expect((await post(`http://127.0.0.1:${other.address().port}`)).status).toBe(200);
  await shutdown.stop();
  expect([ours.listening, other.listening]).toEqual([false, true]);
});
