import { once } from 'node:events';
import { createServer, get } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { WebSocket } from 'ws';
import { gracefulShutdown } from '../../src/server/index.ts';
import { startHaproxy } from '../beds/haproxy.ts';
import { missing } from '../beds/programs.ts';
import { post, startLoad } from '../support/load.ts';
import { freePort, signalAgain, until } from '../support/processes.ts';
import { launch, ROOMY, withOptions } from './programs.ts';

const plainText = { headers: { 'content-type': 'text/plain', connection: 'keep-alive' } };

describe.concurrent('a real process', () => {
  test.each(['http', 'express', 'fastify'])('the %s example loses no request', async (name) => {
    const app = await launch(`examples/${name}.mjs`, { LASTCALL_SHUTDOWN_DELAY: '1h', ...ROOMY });
    app.child.kill('SIGTERM');
    await until(async () => (await app.readiness()) === 503);
    const slow = get(`${app.url}/slow`, plainText);
    const answered = once(slow, 'response');
    await once(slow, 'finish');
    expect(await post(app.url, plainText)).toMatchObject({ status: 200, headers: { connection: 'close' } });
    await signalAgain(app.child.pid);
    expect((await answered)[0].resume().statusCode).toBe(200);
    expect(await app.exited).toMatchObject({
      code: 0,
      stderr: '',
      stdout: expect.stringMatching(/^cleaned up/),
    });
  });

  test('the http example closes its WebSockets properly and draws its timeline', async () => {
    const app = await launch('examples/http.mjs', { LASTCALL_SHUTDOWN_DELAY: '200ms' });
    const socket = new WebSocket(app.url);
    await once(socket, 'open');
    const [[code], { stdout }] = await Promise.all([once(socket, 'close'), app.stop('SIGINT')]);
    expect([code, app.child.exitCode]).toEqual([1001, 0]);
    expect(stdout).toMatch(
      /shutdown on SIGINT.*withdraw.*delay.*stop.*closeStreams.*linger.*onStop.*release/s,
    );
  });

  test('never stops before its delay, and exits with its last words written', async () => {
    const app = await withOptions({ delay: '700ms' }, { LAST_WORDS: 300_000 });
    const signalledAt = performance.now();
    const { code, stdout } = await app.stop('SIGTERM');
    expect(performance.now() - signalledAt).toBeGreaterThanOrEqual(700);
    expect([code, stdout.length]).toEqual([0, 'withdrawn\n'.length + 300_000 + 'cleaned up\n'.length]);
  });

  test('exits 1 and says why when the deadline cuts a request', async () => {
    const app = await withOptions({ delay: 0, timeout: '500ms' });
    await once(get(`${app.url}/endless`), 'response');
    expect(await app.stop('SIGTERM')).toMatchObject({
      code: 1,
      stdout: 'withdrawn\ncleaned up\n',
      stderr: expect.stringContaining('lastcall: cut 1 connection'),
    });
  });

  test('a signal that arrives twice at once does not skip the delay', async () => {
    const app = await withOptions({ delay: '700ms' }, { ECHO: '1' });
    const signalledAt = performance.now();
    expect((await app.stop('SIGTERM')).code).toBe(0);
    expect(performance.now() - signalledAt).toBeGreaterThanOrEqual(700);
  });

  test('further signals skip the delay, then give up', async () => {
    const app = await withOptions({ delay: '1h', timeout: '1h' });
    await once(get(`${app.url}/endless`), 'response');
    await until(() => !app.child.kill('SIGTERM'), { everyMs: 400 });
    expect(await app.exited).toMatchObject({ code: 1, stderr: expect.stringContaining('another signal') });
  });

  test('exits only when every shutdown in it has ended', async () => {
    const app = await withOptions({ delay: 0 }, { SECOND_PORT: await freePort() });
    expect(await app.stop('SIGTERM')).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/second cleaned/),
    });
  });

  test.skipIf(missing('haproxy'))('a rolling restart behind HAProxy fails no request', async () => {
    const launchAs = (name, port) => withOptions({ delay: '1h' }, { NAME: name, PORT: port });
    const servers = await Promise.all(
      ['a', 'b', 'c'].map(async (name) => ({ name, port: await freePort() })),
    );
    const apps = await Promise.all(servers.map(({ name, port }) => launchAs(name, port)));
    const haproxy = await startHaproxy({ servers, checkPath: '/ready', check: 'inter 200ms fall 2 rise 1' });
    const load = startLoad(haproxy.url);
    for (const [index, { name, port }] of servers.entries()) {
      await load.served(30);
      apps[index].child.kill('SIGTERM');
      // A busy machine can outlast any fixed delay, so a second signal ends it once HAProxy has noticed.
      await haproxy.reaches(name, 'DOWN');
      await Promise.all([load.served(30), sleep(300)]);
      expect((await apps[index].stop('SIGTERM')).code).toBe(0);
      await launchAs(`new ${name}`, port);
      await haproxy.reaches(name, 'UP');
    }
    await load.served(30);
    const { failures, answers } = await load.stop();
    expect(failures).toEqual([]);
    expect(Object.keys(answers).toSorted()).toEqual(['a', 'b', 'c', 'new a', 'new b', 'new c']);
  });
});

test('stop() shuts several servers down once, and leaves the process as it found it', async () => {
  const servers = [createServer(), createServer()];
  await Promise.all(servers.map((server) => once(server.listen(0, '127.0.0.1'), 'listening')));
  const listeners = process.listenerCount('SIGTERM');
  const events = [];
  for (const server of servers) server.on('close', () => events.push('close'));
  const shutdown = gracefulShutdown(servers, { delay: 0, onStop: () => events.push('onStop') });
  shutdown.withdrawn.addEventListener('abort', () => shutdown.stop());
  const results = [shutdown.stop(), shutdown.stop()];
  expect(shutdown.withdrawn.aborted).toBe(true);
  expect(await results[0]).toBe(await results[1]);
  expect(events).toEqual(['close', 'close', 'onStop']);
  expect(process.listenerCount('SIGTERM')).toBe(listeners);
});
