import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import http2 from 'node:http2';
import https from 'node:https';
import net from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import tls from 'node:tls';
import { onTestFinished } from 'vitest';
import { Sequence } from '../../src/server/sequence.ts';
import { ManagedHttpServer } from '../../src/server/http-server.ts';
import { FakeClock } from '../support/fake-clock.ts';
import { scratchFolder, until } from '../support/processes.ts';

export const PLAN = { delayMs: 5000, timeoutMs: 30_000, idleGraceMs: 500 };
/** Enough for the idle grace and its last look. */
export const PAST_GRACE_MS = 600;

const pem = (() => {
  const file = join(scratchFolder(), 'server.pem');
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test';
  const args = [...request.split(' '), '-addext', 'subjectAltName=IP:127.0.0.1', '-keyout', '-'];
  const key = execFileSync('openssl', [...args, '-out', file], { stdio: 'pipe' });
  return { key, cert: readFileSync(file) };
})();

export const KINDS = {
  http: () => http.createServer({ keepAliveTimeout: 0 }),
  https: () => https.createServer({ ...pem, keepAliveTimeout: 0 }),
  'http2 with allowHTTP1': () => http2.createSecureServer({ ...pem, allowHTTP1: true }),
  'cleartext http2': () => http2.createServer(),
};

/** Answers `/` at once, and leaves every other request in `held` for the test to answer. */
function holding(held) {
  return (request, response) => (request.url === '/' ? response.end('hello') : held.push(response));
}

/** A real server on real sockets, whose shutdown runs on a clock that the test moves. */
export async function serve(kind, hooks = {}, { server = KINDS[kind](), handle = true } = {}) {
  const held = [];
  if (handle) server.on('request', holding(held));
  const clock = new FakeClock();
  const managed = new ManagedHttpServer(server, '/ready');
  const said = [];
  const waits = { ...PLAN, limits: { delayMs: Infinity, deadlineMs: Infinity } };
  const sequence = new Sequence(clock, { ...PLAN, waits, hooks, say: (line) => said.push(line) }, [managed]);
  if (!server.listening) await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => (managed.destroy(), server.close()));
  const { port } = server.address();
  const secure = server instanceof tls.Server;
  return {
    server,
    clock,
    port,
    held,
    said,
    sequence,
    holds: (count) => until(() => held.length >= count),
    shutDown: () => sequence.run('test'),
    http1: () => http1Client(server, port, secure),
    http2: () => http2Client(port, secure),
  };
}

/** One connection that shows exactly what came over the wire. */
export async function http1Client(server, port, secure = false) {
  const accepted = once(server, secure ? 'secureConnection' : 'connection');
  const address = { port, host: '127.0.0.1' };
  const socket = secure
    ? tls.connect({ ...address, ca: pem.cert, ALPNProtocols: ['http/1.1'] })
    : net.connect(address);
  onTestFinished(() => void socket.destroy());
  let received = '';
  socket.setEncoding('latin1').on('data', (data) => (received += data));
  const closed = new Promise((resolve) => socket.on('error', () => {}).on('close', () => resolve(received)));
  const [peer] = await accepted;
  const send = (path, more = '') => socket.write(`GET ${path} HTTP/1.1\r\nHost: test\r\n${more}\r\n`);
  const shows = (pattern) => until(() => pattern.test(received) && received);
  return {
    socket,
    /** The server's end. */
    peer,
    closed,
    send,
    shows,
    ask(path, ending = /hello$/) {
      received = '';
      send(path);
      return shows(ending);
    },
  };
}

async function http2Client(port, secure) {
  const session = http2.connect(`${secure ? 'https' : 'http'}://127.0.0.1:${port}`, { ca: pem.cert });
  onTestFinished(() => session.destroy());
  const goaway = new Promise((resolve) => session.on('error', () => {}).once('goaway', resolve));
  await once(session, 'remoteSettings');
  return {
    session,
    goaway,
    async ask(path, method = 'GET') {
      const stream = session.request({ ':path': path, ':method': method }).end();
      const [headers] = await once(stream, 'response');
      return { status: headers[':status'], body: await text(stream) };
    },
  };
}
