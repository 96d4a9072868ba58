// The same stop of a real program, bare and under lastcall. `--kill-mode group` shows that the scene can fail.
import { once } from 'node:events';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { nginxProxy } from '../beds/nginx.ts';
import { missing, program } from '../beds/programs.ts';
import { BIN, freePort, ROOT, scratchFolder, start, until } from '../support/processes.ts';
import { verify } from '../verify/support.ts';

const bare = (command) => command;
const underRun =
  (...flags) =>
  (command) => [process.execPath, BIN, 'run', ...flags, '--', ...command];
const underRunAndShell = (command) => underRun()(['sh', '-c', '"$@"; exit', '-', ...command]);

const env = { PYTHONPATH: join(ROOT, 'test/run/fixtures'), PYTHONDONTWRITEBYTECODE: '1' };

describe.skipIf(missing('python')).concurrent('gunicorn', () => {
  // With keep-alive, a connection that happens to be idle holds gunicorn 25 for its whole graceful timeout.
  const gunicorn = (port) => [
    program('gunicorn'),
    ...`--bind 127.0.0.1:${port} --threads 10 --keep-alive 0 --no-control-socket work:wsgi`.split(' '),
  ];

  test.for(
    [
      ['bare', bare, '0', true],
      ['under run', underRun(), '0', true],
      ['under run and a shell', underRunAndShell, '0', true],
      ['with --kill-mode group', underRun('--kill-mode', 'group'), '0', false],
      ['bare', bare, '5s', false],
      ['with --shutdown-delay', underRun('--shutdown-delay', '5s'), '1s', true],
    ].map(([way, wrap, late, passes]) => ({ way, wrap, late, passes })),
  )('$way, with requests $late late, passes: $passes', async ({ wrap, late, passes }, { expect }) => {
    const { failed, problems } = await verify((port) => wrap(gunicorn(port)), ['--late', late], { env });
    expect({ lost: failed > 0, problems }).toEqual({
      lost: !passes,
      problems: passes ? [] : expect.any(Array),
    });
  });

  test.for([
    ['bare', bare],
    ['under run', underRun()],
  ])('%s finishes a request through a reload', async ([, wrap], { expect, onTestFinished }) => {
    const port = await freePort();
    const [command, ...args] = wrap(gunicorn(port));
    const server = start(command, args, { env });
    onTestFinished(() => server.stop('SIGTERM'));
    await server.said('Listening at');
    const reply = fetch(`http://127.0.0.1:${port}/`, { headers: { connection: 'close' } });
    await server.said('request started');
    server.child.kill('SIGHUP');
    expect((await reply).status).toBe(200);
    await server.said('Handling signal: hup');
  });
});

describe.skipIf(missing('python')).concurrent('a Celery worker', () => {
  test.for([
    ['bare finishes', bare, true],
    ['under run finishes', underRun(), true],
    ['under run and a shell finishes', underRunAndShell, true],
    ['with --kill-mode group loses', underRun('--kill-mode', 'group', '--kill-timeout', '4s'), false],
  ])('%s its task', async ([, wrap, finishes], { expect }) => {
    const cwd = scratchFolder();
    mkdirSync(join(cwd, 'queue'));
    const celery = [program('celery'), '-A', 'work'];
    await start(celery[0], [...celery.slice(1), 'call', 'work.job'], { env, cwd }).exited;
    const [command, ...args] = wrap([...celery, 'worker', '--concurrency', '1']);
    const worker = start(command, args, { env, cwd });
    await until(() => existsSync(join(cwd, 'started')), { what: () => worker.stderr });
    worker.child.kill('SIGTERM');
    await worker.said('Warm shutdown');
    writeFileSync(join(cwd, 'signalled'), '');
    await worker.exited;
    expect(existsSync(join(cwd, 'finished'))).toBe(finishes);
  });
});

describe.skipIf(missing('nginx')).concurrent('nginx, stopped with SIGQUIT,', () => {
  const upstream = createServer((_, reply) => setTimeout(() => reply.end(), 400));
  beforeAll(() => once(upstream.listen(0, '127.0.0.1'), 'listening'));
  afterAll(() => void upstream.close());
  const nginx = (port) => nginxProxy({ port, upstreamPort: upstream.address().port });

  test.for([
    ['finishes its requests bare', bare, '0', true],
    ['finishes its requests under run', underRun(), '0', true],
    ['refuses late requests bare', bare, '5s', false],
    [
      'serves late requests under run',
      underRun('--kill-signal', 'QUIT', '--shutdown-delay', '5s'),
      '1s',
      true,
    ],
  ])('%s', async ([, wrap, late, passes], { expect }) => {
    const { kinds } = await verify((port) => wrap(nginx(port)), ['--signal', 'QUIT', '--late', late]);
    expect(kinds).toEqual(passes ? [] : expect.arrayContaining(['closes-port']));
  });
});
