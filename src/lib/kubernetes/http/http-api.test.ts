import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { constants, createSecureServer } from 'node:http2';
import { createServer as createHttpsServer } from 'node:https';
import { connect, createServer as createTcpServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { scratchFolder, until } from '../../../../test/support/processes.ts';
import { systemClock } from '../../time/clock.ts';
import { FakeClock } from '../../../../test/support/fake-clock.ts';
import { childScope } from '../../time/wait.ts';
import { PODS } from '../resources.ts';
import { HttpApi } from './http-api.ts';

const folder = scratchFolder();
const makeCertificate =
  'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=a -addext subjectAltName=IP:127.0.0.1';
execFileSync('openssl', makeCertificate.split(' '), { cwd: folder, stdio: 'pipe' });
const tls = { key: readFileSync(join(folder, 'key')), cert: readFileSync(join(folder, 'cert'), 'utf8') };

const { signal } = childScope(new AbortController().signal);
const LIST = { verb: 'list', resource: PODS };
const WATCH = { verb: 'watch', resource: PODS };
const EVICT = {
  verb: 'create',
  resource: PODS,
  namespace: 'a',
  name: 'b',
  subresource: 'eviction',
  body: {},
};
const quiet = { onOpen() {}, onEvent() {} };

async function listen(server) {
  const sockets = [];
  server.on('connection', (socket) => sockets.push(socket.on('error', () => {})));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return { host: `127.0.0.1:${server.address().port}`, sockets };
}

async function serve(server, { scheme = 'https', prefix = '', clock = systemClock, proxy } = {}) {
  const { host, sockets } = await listen(server);
  const login = { credentials: async () => ({ headers: {} }), discard() {} };
  const cluster = { server: new URL(`${scheme}://${host}${prefix}`), ca: tls.cert, proxy, login };
  return { api: new HttpApi(clock, cluster), sockets };
}

describe.for([
  ['HTTP/2', (handler) => createSecureServer(tls, handler), 'https'],
  ['HTTP/1.1 over TLS', (handler) => createHttpsServer(tls, handler), 'https'],
  ['plain HTTP', createHttpServer, 'http'],
])('over %s', ([, create, scheme]) => {
  test('keeps its connection, and the path of a gateway', async () => {
    const server = create((request, response) => response.end(JSON.stringify(request.url)));
    const { api, sockets } = await serve(server, { scheme, prefix: '/k8s/c-1/' });
    for (let count = 0; count < 10; count++)
      expect(await api.request(LIST, { signal })).toBe('/k8s/c-1/api/v1/pods');
    expect(sockets.length).toBeLessThanOrEqual(2);
  });

  test('reads events however their bytes are split, and drops one that is cut short', async () => {
    const bytes = Buffer.from('{"type":"ADDED","object":"é😀"}\n{"type":"DELETED","object":2}\n{"type":"ADD');
    const trickle = (response, at) =>
      at < bytes.length
        ? response.write(bytes.subarray(at, at + 1), () => trickle(response, at + 1))
        : response.end();
    const server = create((_, response) => trickle(response, 0));
    const objects = [];
    const { api } = await serve(server, { scheme });
    await api.watch(WATCH, { ...quiet, onEvent: ({ object }) => objects.push(object) }, signal);
    expect(objects).toEqual(['é😀', 2]);
  });

  test('an abort ends a watch, and a reply that has begun, on both sides', async () => {
    let open = 0;
    const server = create((_, response) => {
      open++;
      response.on('close', () => open--).write('{');
    });
    const { api } = await serve(server, { scheme });
    const scope = new AbortController();
    const calls = Promise.allSettled([api.watch(WATCH, quiet, scope.signal), api.request(LIST, scope)]);
    await until(() => open === 2);
    scope.abort('enough');
    expect((await calls).map(({ reason }) => reason)).toEqual(['enough', 'enough']);
    await until(() => open === 0);
  });

  test('a connection lost in the middle of a write is an error, and the write is not sent again', async () => {
    let received = 0;
    const server = create(() => {
      received++;
      for (const socket of sockets) socket.destroy();
    });
    const { api, sockets } = await serve(server, { scheme });
    await expect(api.request(EVICT, { signal })).rejects.toThrow(/^Kubernetes API at http/);
    expect(received).toBe(1);
  });

  test("waits as an overloaded server asks, and quotes a gateway's error page", async () => {
    const replies = [
      [429, 'Too many requests'],
      [502, '<h1>Bad\n gateway</h1>'],
      [200, '<html>'],
    ];
    const server = create((_, response) => {
      const [status, text] = replies.shift();
      response.writeHead(status, { 'retry-after': '0' }).end(text);
    });
    const { api } = await serve(server, { scheme });
    await expect(api.request(EVICT, { signal })).rejects.toThrow('answered 502: <h1>Bad gateway</h1>');
    await expect(api.request(LIST, { signal })).rejects.toThrow('is not JSON');
  });
});

test("opens another connection at the server's limit of streams", async () => {
  const held = [];
  const server = createSecureServer({ ...tls, settings: { maxConcurrentStreams: 4 } }, (_, response) => {
    if (held.push(response) === 10) for (const each of held) each.end('1');
  });
  const { api, sockets } = await serve(server);
  await Promise.all(Array.from({ length: 10 }, () => api.request(LIST, { signal })));
  expect(sockets).toHaveLength(3);
});

test('after GOAWAY a watch goes on, and new or refused requests take a new connection', async () => {
  let watch;
  let writes = 0;
  const server = createSecureServer(tls).on('stream', (stream, headers) => {
    stream.on('error', () => {});
    if (headers[':method'] === 'GET') return (watch = stream).respond();
    if (++writes > 1) return (stream.respond(), stream.end('"done"'));
    stream.session.goaway(constants.NGHTTP2_NO_ERROR, watch.id);
    return undefined;
  });
  const { api, sockets } = await serve(server);
  const events = [];
  const watching = api.watch(WATCH, { ...quiet, onEvent: (event) => events.push(event) }, signal);
  await until(() => watch);
  expect(await api.request(EVICT, { signal })).toBe('done');
  watch.end('{"type":"ADDED"}\n');
  await watching;
  expect([events.length, sockets.length]).toEqual([1, 2]);
});

test('finds out by pings that a connection is dead', async () => {
  const clock = new FakeClock();
  const { host } = await listen(createSecureServer(tls, (_, response) => response.writeHead(200)));
  let sever;
  const relay = createTcpServer((near) => {
    const far = connect(host.split(':')[1], '127.0.0.1').on('error', () => {});
    near.pipe(far).pipe(near);
    sever = () => far.unpipe(near);
  });
  const { api } = await serve(relay, { clock });
  let opened = false;
  const ended = api.watch(WATCH, { ...quiet, onOpen: () => (opened = true) }, signal).catch((error) => error);
  await until(() => opened);
  sever();
  await clock.advance(25_000);
  expect((await ended).message).toContain('the connection went silent');
});

describe('through a proxy', () => {
  const origin = () => createSecureServer(tls, (_, response) => response.end('"reached"'));
  const splice = (near, port) => near.pipe(connect(port, '127.0.0.1').on('error', () => {})).pipe(near);

  test('by CONNECT, whose password stays out of errors', async () => {
    const { host } = await listen(
      createHttpServer().on('connect', ({ url, headers }, socket) => {
        if (headers['proxy-authorization'] !== `Basic ${btoa('jo:p@ss')}`)
          return socket.end('HTTP/1.1 407 No\r\n\r\n');
        socket.write('HTTP/1.1 200 OK\r\n\r\n');
        return splice(socket, url.split(':')[1]);
      }),
    );
    const via = async (login) =>
      (await serve(origin(), { proxy: new URL(`http://${login}@${host}`) })).api.request(LIST, { signal });
    expect(await via('jo:p%40ss')).toBe('reached');
    await expect(via('jo:wrong')).rejects.toThrow(new RegExp(`: the proxy ${host} answered 407 No$`));
  });

  test('by SOCKS5', async () => {
    async function negotiate(socket) {
      const next = async () => (await once(socket, 'data'))[0];
      await next();
      socket.write(Buffer.of(5, 2));
      if (!(await next()).equals(Buffer.from('\x01\x02jo\x04pass'))) return socket.end();
      socket.write(Buffer.of(1, 0));
      const request = await next();
      socket.write(Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0));
      return splice(socket, request.readUInt16BE(request.length - 2));
    }
    const { host } = await listen(createTcpServer((socket) => void negotiate(socket)));
    const via = async (login) =>
      (await serve(origin(), { proxy: new URL(`socks5://${login}@${host}`) })).api.request(LIST, { signal });
    expect(await via('jo:pass')).toBe('reached');
    await expect(via('jo:wrong')).rejects.toThrow(`the proxy ${host} refused`);
  });
});
