import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'vitest';
import { BIN, freePort, ROOT, scratchFolder, start } from '../support/processes.ts';
import { resultIn, sh, startCommand, startGroup, waiting } from './support.ts';

const PARENT = [process.execPath, join(ROOT, 'test/run/fixtures/parent.mjs')];
const wrapped = (shell, command) => [shell, '-c', '"$@"; exit', '-', ...command];

async function stopped(run, signal = 'SIGTERM') {
  await run.said('up\n');
  return run.stop(signal);
}

describe.concurrent('the stop signal', () => {
  test('leaves the work of a child alone', async ({ expect }) => {
    const command = sh('trap : TERM; (echo up; sleep 1; echo done) & wait; wait');
    expect(await stopped(startCommand([], command))).toMatchObject({ code: 0, stdout: 'up\ndone\n' });
  });

  test.for([
    ['alone', PARENT, 'SIGTERM'],
    ['under sh', wrapped('sh', PARENT), 'SIGTERM'],
    ['under two shells', wrapped('sh', wrapped('bash', PARENT)), 'SIGTERM'],
    ['that is piped into a logger', ['sh', '-c', '"$@" | cat | cat', '-', ...PARENT], 'SIGTERM'],
    ['piped, with SIGINT', ['sh', '-c', '"$@" | cat', '-', ...PARENT], 'SIGINT'],
    ['under sh, which sits on SIGINT', wrapped('sh', PARENT), 'SIGINT'],
    ['under bash, which ignores SIGQUIT', wrapped('bash', PARENT), 'SIGQUIT'],
  ])('reaches a server %s once, and not its worker', async ([, command, signal], { expect }) => {
    const { stdout } = await stopped(startCommand(['--kill-signal', signal], command));
    expect(stdout).toBe(`up\nparent got ${String(signal)}\nparent finished\n`);
  });

  test('reaches a server under npm start', async ({ expect }) => {
    const cwd = scratchFolder();
    writeFileSync(
      join(cwd, 'package.json'),
      JSON.stringify({ scripts: { start: `${PARENT.join(' ')}; exit` } }),
    );
    const env = { npm_config_update_notifier: 'false' };
    const { stdout } = await stopped(startCommand([], ['npm', '--silent', 'start'], { cwd, env }));
    expect(stdout).toBe('up\nparent got SIGTERM\nparent finished\n');
  });

  test('reaches every process at once with --kill-mode group, as SIGHUP does', async ({ expect }) => {
    const run = startCommand(['--kill-mode', 'group'], PARENT);
    await run.said('up\n');
    run.child.kill('SIGHUP');
    await run.said('child got SIGHUP');
    expect((await run.stop('SIGTERM')).stdout).toContain('child got SIGTERM');
  });

  test('gives a server under a wrapper its whole timeout, and its kill is no success', async ({ expect }) => {
    const command = wrapped('sh', waiting(`trap 'echo ignored' TERM`));
    const flags = ['--shutdown-delay', '0', '--kill-timeout', '6s', '-o', 'json'];
    const { code, stdout } = await stopped(startCommand(flags, command));
    const [{ startMs, endMs, outcome }] = resultIn(stdout).timeline.spans;
    expect([code, outcome, stdout]).toEqual([137, 'forced', expect.stringContaining('ignored')]);
    expect(endMs - startMs).toBeGreaterThanOrEqual(5999);
  });
});

describe.concurrent('a signal to lastcall', () => {
  test("is passed on to the task's own process alone, also if its command is a string", async ({
    expect,
  }) => {
    const run = startGroup({ prefix: false, tasks: { app: { command: PARENT.join(' ') } } });
    await run.said('up\n');
    run.child.kill('SIGHUP');
    await run.said('parent got SIGHUP');
    const stdout = 'up\nparent got SIGHUP\nparent got SIGTERM\nparent finished\n';
    expect(await run.stop('SIGTERM')).toMatchObject({ code: 0, stdout });
  });

  test.for([true, false])(
    "begins the stop if it is the task's own (leader: %s)",
    async (leader, { expect }) => {
      const app = { command: PARENT, leader, kill_signal: 'SIGQUIT' };
      const { code, stderr } = await stopped(
        startGroup({ shutdown_delay: '100ms', tasks: { app } }),
        'SIGQUIT',
      );
      expect([code, stderr]).toEqual([
        0,
        expect.stringMatching(/got SIGQUIT[^]*delay: 100ms[^]*SIGQUIT to app/),
      ]);
    },
  );

  test.for([
    ['SIGINT', [], 130],
    ['SIGINT', ['--shutdown-delay', '10ms'], 130],
    ['SIGTERM', [], 143],
  ])('%s with %j does not make an unfinished job a success', async ([signal, flags, status], { expect }) => {
    const job = [process.execPath, BIN, 'run'].concat(flags, '--', sh('echo pid=$PPID; exec sleep 600'));
    const script = start('sh', ['-c', '"$@" && echo next', '-', ...job]);
    process.kill(Number((await script.said(/pid=(\d+)\n/))[1]), signal);
    const { code, stdout } = await script.exited;
    expect([code, stdout]).toEqual([status, expect.not.stringContaining('next')]);
  });
});

test.concurrent('an application starts once its sidecar listens', async ({ expect }) => {
  const port = await freePort();
  const node = (script) => [process.execPath, '-e', script];
  const tasks = {
    app: { command: node(`net.connect(${port}, '127.0.0.1', () => process.exit(0))`) },
    proxy: {
      command: node(`setTimeout(() => net.createServer().listen(${port}, '127.0.0.1'), 1000)`),
      lifecycle: { hook: 'prestart', sidecar: true },
      port,
    },
  };
  expect((await startGroup({ tasks }).exited).code).toBe(0);
});
