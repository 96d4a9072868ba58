import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe, test } from 'vitest';
import { runExample } from '../docs/examples.ts';
import { isRunning } from '../run/support.ts';
import { freePort, lastcall, scratchFolder, startLastcall } from '../support/processes.ts';
import { server, verify } from './support.ts';

const LATE = ['--late', '1s'];
/** Sends requests for 5 s after the signal, so that a short pause of a busy machine cannot hide a fault. */
const verifyAtLength = (command, args = [], env) =>
  verify(command, ['--late', '5s', ...args], { env: { DELAY: '5000', ...env } });
const READINESS = ['--readiness-url', 'http://localhost:PORT/ready'];
const underShell = (script) => (port) => ['sh', '-c', script, '-', ...server('good')(port)];

function survivors(output) {
  const pids = [...output.matchAll(/pid=(\d+)/g)].map((match) => match[1]);
  if (pids.length === 0) throw new Error(`no process started:\n${output}`);
  return pids.filter(isRunning);
}

describe.concurrent('a server that', () => {
  test.for([
    [
      'has no handler',
      server('no-handler'),
      'exits on SIGTERM with requests in flight: it has no handler',
      { TAKES: '2000' },
    ],
    ['exits after its delay', server('exits'), 'exits on SIGTERM with requests in flight', { TAKES: '4000' }],
    ['closes its port', server('closes-port'), /closes its port .* while requests keep coming for 5s/],
    ['resets reused connections', server('resets-keep-alive'), 'resets kept-alive connections'],
    ['closes idle connections', server('closes-idle'), 'resets kept-alive connections', { TAKES: '0' }],
    [
      'drops every connection',
      server('drops'),
      'drops connections with requests in flight',
      { TAKES: '4000' },
    ],
    ['answers 503', server('answers-503'), 'answers 503 after SIGTERM'],
    ['leaves a child', server('leaves'), 'leaves 1 process running (sleep)'],
    ['leaves a child in its own session', server('leaves-session'), 'leaves 1 process running (sleep)'],
    ['is under a shell that dies', underShell('"$@"; exit'), /sh does not pass SIGTERM on .* keeps running/],
  ])('%s fails', async ([, command, cause, env], { expect }) => {
    const { code, passed, problems, stderr } = await verifyAtLength(command, [], env);
    expect([code, passed, survivors(stderr)]).toEqual([1, false, []]);
    expect(problems[0].cause).toMatch(cause);
  });

  test.for([
    ['never exits', server('never-exits'), 'never-exits'],
    ['is under a shell that traps the signal', underShell('trap : TERM; "$@"; exit'), 'signal-not-passed-on'],
  ])('%s is killed, and gets no suggestion', async ([, command, kind], { expect }) => {
    const result = await verify(command, ['--grace', '1s']);
    expect(result).toMatchObject({ code: 1, killed: true, kinds: [kind], exitStatus: 137 });
    expect([result.suggestion, survivors(result.stderr)]).toEqual([undefined, []]);
  });

  test('stays ready fails, though no request does', async ({ expect }) => {
    const result = await verifyAtLength(server('stays-ready'), READINESS);
    expect(result).toMatchObject({ code: 1, failed: 0, kinds: ['stays-ready'] });
  });

  test('fails its readiness check at the signal passes', async ({ expect }) => {
    expect(await verifyAtLength(server('good'), READINESS)).toMatchObject({ code: 0, problems: [] });
  });

  test('closes its port behind requests that outlast --late is still found out', async ({ expect }) => {
    const { kinds } = await verifyAtLength(server('closes-port'), [], { TAKES: '6000' });
    expect(kinds).toEqual(['closes-port']);
  });

  test('never finishes a slow request under load is still told to allow for one', async ({ expect }) => {
    const { suggestion } = await verify(server('no-handler'), ['--late', '0'], { env: { TAKES: '3000' } });
    expect(suggestion.inFlightMs).toBeGreaterThanOrEqual(3000);
  });

  test('has no handler fails even if nothing comes late', async ({ expect }) => {
    const { kinds } = await verify(server('no-handler'), ['--late', '0'], { env: { TAKES: '2000' } });
    expect(kinds).toEqual(['exits-with-requests']);
  });

  test('closes its port at once passes if nothing comes late', async ({ expect }) => {
    expect(await verify(server('closes-port'), ['--late', '0'])).toMatchObject({ code: 0, failed: 0 });
  });

  test.for(Array.from({ length: 20 }, (_, index) => index + 1))(
    'waits exactly as long as requests come passes (%i of 20)',
    async (round, { expect }) => {
      const env = { TAKES: `${(round - 1) * 15}` };
      const result = await verify(server('good'), LATE, { env });
      expect(result).toMatchObject({ code: 0, passed: true, failed: 0, problems: [] });
      // At most 25 a second, for the warm-up and the late period.
      expect(result.requests).toBeGreaterThan(4);
      expect(result.requests).toBeLessThan(60);
    },
  );

  test('speaks TLS is judged too', async ({ expect }) => {
    const pem = join(scratchFolder(), 'tls.pem');
    const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1', '-nodes', '-subj', '/CN=test'];
    execFileSync('openssl', ['req', '-x509', ...key, '-keyout', pem, '-out', pem], { stdio: 'ignore' });
    const script = `const pem = fs.readFileSync('${pem}');
      https.createServer({ key: pem, cert: pem }, (_, reply) => reply.end()).listen(+process.argv[1], '127.0.0.1')`;
    const args = [...LATE, '--url', 'https://localhost:PORT/'];
    const { kinds } = await verify((port) => [process.execPath, '-e', script, `${port}`], args);
    expect(kinds).toContain('no-handler');
  });
});

test.concurrent('the summary gives settings that budget agrees with, and a report', async ({ expect }) => {
  const [port, report] = [await freePort(), join(scratchFolder(), 'stop.html')];
  const flags = ['--url', `http://127.0.0.1:${port}/`, '--load-balancer', 'kubernetes', '--report', report];
  const { code, stdout } = await lastcall(['verify', ...flags, '--', ...server('closes-port')(port)]);
  expect([code, stdout]).toEqual([1, expect.stringMatching(/SIGTERM until exit[^]*Failed: \d+ of \d+/)]);
  const [, grace] = /terminationGracePeriodSeconds: (\d+)/.exec(stdout);
  const budget = await lastcall(/lastcall (budget .*)/.exec(stdout)[1].split(' '));
  expect(budget.stdout).toMatch(new RegExp(`delay 5s .* = grace ${grace}s`));
  expect(readFileSync(report, 'utf8')).toContain('closes its port');
});

test.concurrent('the examples of the docs fail alone, and pass under run', async ({ expect }) => {
  const example = async (words) => {
    const port = await freePort();
    const fill = { 8080: `${port}`, 'node server.js': server('closes-port')(port).join(' ') };
    return (await runExample('docs/verify.md', words, { fill })).code;
  };
  expect(await Promise.all([example('-- node'), example('lastcall run')])).toEqual([1, 0]);
});

test.concurrent('requests that a server cuts under run are blamed on that server', async ({ expect }) => {
  const port = await freePort();
  const fill = { 8080: `${port}`, 'node server.js': server('no-handler')(port).join(' ') };
  const { stdout } = await runExample('docs/verify.md', 'lastcall run', { fill, env: { TAKES: '5000' } });
  expect(stdout).toContain('node (under lastcall run) exits on SIGTERM with requests in flight');
  expect(stdout).not.toContain('lastcall exits');
});

describe.concurrent('there is no verdict, and nothing is left running, when', () => {
  const silent = () => ['sh', '-c', 'sleep 600 & echo pid=$$ pid=$!; wait'];
  test.for([
    ['the port never opens', silent, 'did not answer within 3s: its port is closed', '3s'],
    ['no reply comes', server('mute'), 'it accepts connections, but sends no reply', '8s'],
    ['the command exits', () => ['sh', '-c', 'sleep 600 & echo pid=$!; exit 4'], 'status 4 before'],
    ['requests fail anyway', server('broken'), 'fails requests before any signal (status 500)'],
  ])('%s', async ([, command, message, timeout = '60s'], { expect }) => {
    const { code, stdout, stderr } = await verify(command, ['--start-timeout', timeout]);
    expect([code, stdout, survivors(stderr)]).toEqual([2, '', []]);
    expect(stderr).toContain(message);
  });

  test('the port is taken, and its owner gets no request', async ({ expect, onTestFinished }) => {
    let requests = 0;
    const other = createServer(() => requests++).listen(0, '127.0.0.1');
    onTestFinished(() => void other.close());
    await once(other, 'listening');
    const started = join(scratchFolder(), 'started');
    const url = `http://127.0.0.1:${other.address().port}/`;
    const { code, stderr } = await lastcall(['verify', '--url', url, '--', 'touch', started]);
    expect([code, requests, existsSync(started)]).toEqual([2, 0, false]);
    expect(stderr).toContain('is already in use');
  });

  test('verify itself is stopped', async ({ expect }) => {
    const port = await freePort();
    const run = startLastcall([
      'verify',
      '--url',
      `http://127.0.0.1:${port}`,
      '--',
      ...server('never-exits')(port),
    ]);
    await run.said('sending SIGTERM');
    const { code, stderr } = await run.stop('SIGINT');
    expect([code, survivors(stderr)]).toEqual([1, []]);
    expect(stderr).toContain('stopped by SIGINT');
  });
});
