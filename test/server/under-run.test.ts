import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { startHaproxy } from '../beds/haproxy.ts';
import { missing } from '../beds/programs.ts';
import { post, startLoad } from '../support/load.ts';
import { BIN, freePort, lastcall, scratchFolder, signalAgain, until } from '../support/processes.ts';
import { APP, launch, node, underRun, withOptions } from './programs.ts';

const quoted = node(APP)
  .map((word) => `'${word}'`)
  .join(' ');

function npmStart() {
  const folder = scratchFolder();
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ scripts: { start: quoted } }));
  return ['npm', '--prefix', folder, '--silent', '--no-update-notifier', 'start'];
}

/** The delays in the timeline that `run -o json` ends with. */
function delaysOf(stdout) {
  const { spans } = JSON.parse(stdout.trim().split('\n').at(-1)).timeline;
  return spans.filter(({ phase }) => phase === 'delay').map(({ subject }) => subject);
}

describe.concurrent('the library under run', () => {
  describe.skipIf(missing('haproxy'))("behind HAProxy's default checks, with default options", () => {
    test.each([
      ['readinessPath alone', () => node(APP)],
      ['readinessPath under run', () => underRun(node(APP))],
      ['readinessPath under run with a short delay', () => underRun(node(APP), '--shutdown-delay', '1s')],
      ['run --readiness', (port) => underRun(node(APP), '--readiness', `127.0.0.1:${port}`), { delay: 0 }],
    ])('%s fails no request', async (_, commandFor, options) => {
      const readinessPort = await freePort();
      const [staying, going] = await Promise.all([
        withOptions({}),
        withOptions({ ...options }, { NAME: 'going' }, commandFor(readinessPort)),
      ]);
      const servers = [
        { name: 'staying', port: staying.port },
        { name: 'going', port: going.port, checkPort: options ? readinessPort : going.port },
      ];
      const haproxy = await startHaproxy({ servers, checkPath: '/ready', check: '' });
      // A server that has just passed a check takes longest to be marked down.
      await until(async () => (await haproxy.stat('going')).check_status === 'L7OK');
      const load = startLoad(haproxy.url, { clients: 2, pauseMs: 30 });
      await until(() => load.result.answers.going);
      const { code } = await going.stop('SIGTERM');
      await load.served(10);
      expect([code, (await load.stop()).failures]).toEqual([0, []]);
      await Promise.all([haproxy.stop(), staying.stop()]);
    });
  });

  test.each([
    ['directly', () => node(APP)],
    ['under sh -c', () => ['sh', '-c', `${quoted}; true`]],
    ['under npm start', npmStart],
  ])(
    "started %s, it fails readiness during run's delay, and a second signal skips its own",
    async (_, command) => {
      const app = await withOptions({ delay: '1h' }, {}, underRun(command(), '--shutdown-delay', '1h'));
      app.child.kill('SIGTERM');
      await until(async () => (await app.readiness()) === 503);
      expect((await post(app.url)).status).toBe(200);
      await signalAgain(app.child.pid);
      expect(await app.exited).toMatchObject({ code: 0, stdout: 'withdrawn\ncleaned up\n' });
    },
  );

  test('its delay runs beside the delay of run, and not after it', async () => {
    // Waited again after the signal, 4 s would not fit the kill timeout, and the library would say so.
    const flags = ['--shutdown-delay', '5s', '--kill-timeout', '5s', '-o', 'json'];
    const app = await withOptions({ delay: '4s' }, {}, underRun(node(APP), ...flags));
    const { code, stdout, stderr } = await app.stop('SIGTERM');
    expect([code, delaysOf(stdout)]).toEqual([0, ['group']]);
    expect(stderr).not.toContain('of the delay is left');
  });

  test('run holds its signal for a delay that is longer than its kill timeout', async () => {
    const address = `127.0.0.1:${await freePort()}`;
    const flags = ['--shutdown-delay', '0', '--kill-timeout', '5s', '--readiness', address, '-o', 'json'];
    const app = await withOptions({ delay: '6s' }, {}, underRun(node(APP), ...flags));
    // An answer from run shows that it has also read the library's greeting, which was sent sooner.
    await post(`http://${address}`);
    const signalledAt = performance.now();
    const { code, stdout } = await app.stop('SIGTERM');
    expect(performance.now() - signalledAt).toBeGreaterThanOrEqual(6000);
    expect([code, delaysOf(stdout).length]).toEqual([0, 1]);
  });

  test("run's deadline wins over the library's delay, which says so and still cleans up", async () => {
    const app = await withOptions({ delay: '1h' }, {}, underRun(node(APP), '--deadline', '6s'));
    expect(await app.stop('SIGTERM')).toMatchObject({
      code: 0,
      stdout: 'withdrawn\ncleaned up\n',
      stderr: expect.stringContaining('raise the deadline of lastcall run'),
    });
  });

  test.each([
    [[], 2500],
    [['--deadline', '1m'], 13_000],
  ])(
    'on Nomad, run --readiness %j waits %d ms, so that it is not killed before its signal',
    async (flags, ms) => {
      const args = ['run', '--dry-run', '-o', 'json', '--readiness', '8081', ...flags, '--', 'true'];
      const { stdout } = await lastcall(args, { env: { NOMAD_ALLOC_ID: 'a' } });
      expect(JSON.parse(stdout).timeline.spans.find(({ phase }) => phase === 'delay').endMs).toBe(ms);
    },
  );

  test('a restart withdraws the old process and not the new one', async () => {
    const app = await withOptions({ delay: '300ms' }, {}, underRun(node(APP), '--restart-signal', 'SIGHUP'));
    app.child.kill('SIGHUP');
    await app.said('cleaned up');
    await until(async () => (await app.readiness()) === 200);
    expect(await app.stop('SIGTERM')).toMatchObject({ code: 0, stdout: 'withdrawn\ncleaned up\n'.repeat(2) });
  });

  test('a sidecar stays ready until its own turn', async () => {
    const [file, port] = [join(scratchFolder(), 'group.json'), await freePort()];
    const task = (env) => ({ command: node(APP), env: { OPTIONS: '{"delay":"1h"}', ...env } });
    const proxy = { ...task({ PORT: `${port}` }), lifecycle: { hook: 'prestart', sidecar: true } };
    writeFileSync(file, JSON.stringify({ tasks: { app: task(), proxy } }));
    const app = await launch([process.execPath, BIN, 'run', '-f', file]);
    await until(() => post(`http://127.0.0.1:${port}/ready`));
    app.child.kill('SIGTERM');
    await until(async () => (await app.readiness()) === 503);
    expect((await post(`http://127.0.0.1:${port}/ready`)).status).toBe(200);
    await app.stop();
  });

  test('if run cannot be reached, the whole delay is waited after the signal', async () => {
    const link = JSON.stringify({ socket: join(scratchFolder(), 'none'), token: 'a' });
    const app = await withOptions({ delay: '700ms' }, { LASTCALL_RUN_LINK: link });
    const signalledAt = performance.now();
    expect((await app.stop('SIGTERM')).code).toBe(0);
    expect(performance.now() - signalledAt).toBeGreaterThanOrEqual(700);
  });
});
