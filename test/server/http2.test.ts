import { once } from 'node:events';
import { describe, expect, test } from 'vitest';
import { until } from '../support/processes.ts';
import { http1Client, PAST_GRACE_MS, PLAN, serve } from './servers.ts';

const NO_ERROR = 0;
const PREFACE_AND_SETTINGS = 'PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0';

describe.each(['cleartext http2', 'http2 with allowHTTP1'])('HTTP/2 on %s', (kind) => {
  test('fails readiness, serves through the delay, then sends GOAWAY and finishes its streams', async () => {
    const app = await serve(kind);
    const client = await app.http2();
    expect(await client.ask('/ready')).toEqual({ status: 200, body: 'ready\n' });
    const result = app.shutDown();
    expect(await client.ask('/ready', 'HEAD')).toEqual({ status: 503, body: '' });
    await app.clock.advance(PLAN.delayMs - 1);
    expect(await client.ask('/')).toEqual({ status: 200, body: 'hello' });
    const slow = client.ask('/slow');
    await app.holds(1);
    await app.clock.advance(1);
    expect(await client.goaway).toBe(NO_ERROR);
    await app.clock.advance(10_000);
    app.held[0].end('done');
    expect(await slow).toEqual({ status: 200, body: 'done' });
    expect((await result).clean).toBe(true);
  });

  test('an idle client is sent away with its next answer, or after the grace', async () => {
    const app = await serve(kind);
    const [talker, silent] = [await app.http2(), await app.http2()];
    const result = app.shutDown();
    await app.clock.advance(PLAN.delayMs + PLAN.idleGraceMs - 1);
    expect(await talker.ask('/')).toEqual({ status: 200, body: 'hello' });
    expect([await talker.goaway, silent.session.closed]).toEqual([NO_ERROR, false]);
    await app.clock.advance(1);
    expect(await silent.goaway).toBe(NO_ERROR);
    expect((await result).clean).toBe(true);
  });

  test('an endless stream is cut at the deadline', async () => {
    const app = await serve(kind);
    const client = await app.http2();
    const stream = client.session.request({ ':path': '/endless' }).on('error', () => {});
    const closed = new Promise((resolve) => stream.resume().on('close', resolve));
    await app.holds(1);
    const result = app.shutDown();
    await app.clock.advance(PLAN.delayMs + PLAN.timeoutMs);
    await closed;
    expect(await result).toMatchObject({ clean: false, connectionsCut: 1 });
  });

  test('serves an application that uses streams and not the compatibility API', async () => {
    const app = await serve(kind, {}, { handle: false });
    const client = await app.http2();
    expect((await client.ask('/ready')).status).toBe(200);
    const answer = client.ask('/work');
    const [stream] = await once(app.server, 'stream');
    const result = app.shutDown();
    await app.clock.advance(PLAN.delayMs + 10_000);
    stream.respond({ ':status': 200 });
    stream.end('done');
    expect([(await answer).body, (await result).clean]).toEqual(['done', true]);
  });
});

test('an idle client that ignores GOAWAY does not hold the exit', async () => {
  const app = await serve('cleartext http2');
  const client = await http1Client(app.server, app.port);
  client.socket.allowHalfOpen = true;
  client.socket.write(PREFACE_AND_SETTINGS, 'latin1');

  await until(() => client.peer.bytesRead === PREFACE_AND_SETTINGS.length);
  const result = app.shutDown();
  await app.clock.advance(PLAN.delayMs + 2 * PAST_GRACE_MS);
  expect((await result).clean).toBe(true);
});
