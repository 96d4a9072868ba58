import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'vitest';
import { memoryOf } from '../../bench/support/measure.ts';
import { BIN, scratchFolder, signalAgain, start, until } from '../support/processes.ts';
import { groupFile, isRunning, resultIn, sh, startCommand, startGroup, waiting } from './support.ts';

const sidecar = { hook: 'prestart', sidecar: true };
const deaf = waiting(`trap 'echo ignored' TERM`);
const pidsIn = (output) => [...output.matchAll(/pid=(\d+)/g)].map((match) => match[1]);

describe.concurrent('one command', () => {
  test('keeps its input, output, arguments and status', async ({ expect }) => {
    const command = ['sh', '-c', 'cat; printf "%s" "$1" >&2; exit 7', '-', '--quiet $HOME'];
    const { code, stdout, stderr } = await startCommand(['-q'], command, { input: 'a\0b' }).exited;
    expect([code, stdout]).toEqual([7, 'a\0b']);
    expect(stderr).toBe('--quiet $HOMElastcall: warning: sh exited with status 7\n');
  });

  test('loads little code: no validator, YAML reader, logger or SDK', ({ expect }) => {
    const dist = join(BIN, '..');
    const files = new Set(['lastcall.js', ...readdirSync(dist).filter((file) => file.startsWith('run-'))]);
    let bytes = 0;
    for (const file of files) {
      const code = readFileSync(join(dist, file), 'utf8');
      bytes += code.length;
      for (const [, imported] of code.matchAll(/(?:from|import)"\.\/([^"]+)"/g)) files.add(imported);
    }
    expect(files.size).toBeGreaterThan(2);
    expect(bytes).toBeLessThan(130_000);
  });

  test('is told what the library needs to know', async ({ expect }) => {
    const env = { LASTCALL_SHUTDOWN_DELAY: '9s', LASTCALL_SHUTDOWN_TIMEOUT: '12s' };
    const command = sh('echo $LASTCALL_RUN $LASTCALL_GRACE_PERIOD ${LASTCALL_SHUTDOWN_DELAY-unset}');
    expect((await startCommand([], command, { env }).exited).stdout).toBe('1 12s unset\n');
  });

  test('gets its own signal after the delay, and SIGHUP at once', async ({ expect }) => {
    const command = waiting(`trap 'echo reloaded' HUP; trap 'exit 138' USR1`);
    const run = startCommand(['--shutdown-delay', '400ms', '--kill-signal', 'usr1'], command);
    await run.said('up\n');
    run.child.kill('SIGHUP');
    await run.said('reloaded');
    const sentAt = performance.now();
    expect((await run.stop('SIGTERM')).code).toBe(0);
    expect(performance.now() - sentAt).toBeGreaterThanOrEqual(400);
  });

  test('is restarted up to the limit', async ({ expect }) => {
    const { code, stdout, stderr } = await startCommand(
      ['--restart', '2', '--restart-delay', '0'],
      sh('echo try; exit 3'),
    ).exited;
    expect([code, stdout]).toEqual([3, 'try\ntry\ntry\n']);
    expect(stderr).toContain('it has no restart left');
  });

  test('whose interpreter is missing fails as in a shell', async ({ expect }) => {
    const script = join(scratchFolder(), 'script');
    writeFileSync(script, '#!/no/such/interpreter\n', { mode: 0o755 });
    const { code, stderr } = await startCommand([], [script]).exited;
    expect([code, stderr]).toEqual([127, expect.stringContaining('script could not start')]);
  });

  // util-linux's `script` gives it a terminal.
  test.skipIf(!existsSync('/usr/bin/script'))(
    'reads a terminal, whose Ctrl-C reaches only lastcall',
    async ({ expect }) => {
      const task = `trap "echo interrupted" INT; [ -t 0 ] && echo up; read line; echo "got $line"; sleep 600`;
      const line = `exec '${process.execPath}' '${BIN}' run --shutdown-delay 200ms -- sh -c '${task}'`;
      const terminal = spawn('/usr/bin/script', ['-qec', line, '/dev/null'], {
        env: { ...process.env, SHELL: '/bin/sh' },
      });
      let screen = '';
      terminal.stdout.on('data', (chunk) => (screen += chunk));
      await until(() => screen.includes('up'));
      terminal.stdin.write('hello\n');
      await until(() => screen.includes('got hello'));
      terminal.stdin.write('\x03');
      expect(await once(terminal, 'close')).toEqual([130, null]);
      expect(screen).not.toContain('interrupted');
      expect(screen).toMatch(/Stop of sh[^]*shutdown_delay/);
    },
  );
});

describe.concurrent('a task that', () => {
  test('ignores its signal is killed at its timeout', async ({ expect }) => {
    const run = startCommand(['--kill-timeout', '300ms', '-o', 'json'], deaf);
    await run.said('up\n');
    const { code, stdout, stderr } = await run.stop('SIGTERM');
    expect(stderr).toContain('It is a shell that may not pass SIGTERM on');
    const [span] = resultIn(stdout).timeline.spans;
    expect([code, span.outcome]).toEqual([137, 'forced']);
    expect(span.endMs - span.startMs).toBeGreaterThanOrEqual(299);
  });

  test('ignores its signal gets it at the second, and is killed at the third', async ({ expect }) => {
    const run = startCommand(['--shutdown-delay', '1h', '--kill-timeout', '1h'], deaf);
    await run.said('up\n');
    run.child.kill('SIGTERM');
    await run.said('delay: 1h');
    await signalAgain(run.child.pid);
    await Promise.all([run.said('ignored'), run.said('SIGTERM to sh')]);
    await signalAgain(run.child.pid, 'SIGINT');
    expect((await run.exited).code).toBe(137);
  });

  test('runs under a shell that dies first is still waited for, and the sidecar with it', async ({
    expect,
  }) => {
    const inner = `trap "sleep 0.5; echo finished; exit" TERM; echo up; while :; do sleep 1 & wait; done`;
    const tasks = {
      app: { command: sh(`sh -c '${inner}'; exit $?`) },
      proxy: { command: waiting(`trap 'echo closing; exit' TERM`), lifecycle: sidecar },
    };
    const run = startGroup({ shutdown_delay: 0, tasks });
    await Promise.all([run.said('[app] up'), run.said('[proxy] up')]);
    const { code, stdout } = await run.stop('SIGTERM');
    expect([code, stdout]).toEqual([0, expect.stringContaining('[app] finished\n[proxy] closing\n')]);
  });

  test('exits and leaves grandchildren has them signalled, then killed', async ({ expect }) => {
    const command = sh(`sleep 600 & echo pid=$!; trap '' TERM; (sleep 600 & echo pid=$!)`);
    const { code, stdout, stderr } = await startCommand(['--kill-timeout', '300ms'], command).exited;
    expect([code, pidsIn(stdout).map(isRunning)]).toEqual([0, [false, false]]);
    expect(stderr).toContain('killed what sh left running');
  });

  test('starts a daemon that keeps its output open does not hold up the exit', async ({
    expect,
    onTestFinished,
  }) => {
    const daemon = `const { pid } = child_process.spawn('sleep', ['600'], { detached: true, stdio: 'inherit' });`;
    const command = [process.execPath, '-e', `${daemon} console.log('pid=' + pid); process.exit()`];
    const { code, stdout } = await startGroup({ tasks: { app: { command } } }).exited;
    onTestFinished(() => void process.kill(Number(pidsIn(stdout)[0])));
    expect(code).toBe(0);
  });

  test('crashes during the delay ends the delay, and gives its status', async ({ expect }) => {
    const app = { command: waiting(`trap 'exit 9' HUP`), restart: { attempts: 3 } };
    const run = startGroup({ shutdown_delay: '1h', tasks: { app } });
    await run.said('up\n');
    run.child.kill('SIGTERM');
    await run.said('delay: 1h');
    const { code, stdout } = await run.stop('SIGHUP');
    expect([code, stdout]).toEqual([9, '[app] up\n']);
  });

  test('is a prestart task is stopped, and no main task starts', async ({ expect }) => {
    const tasks = {
      migrate: { command: waiting(), lifecycle: { hook: 'prestart' } },
      app: { command: ['echo', 'started'] },
    };
    const run = startGroup({ tasks });
    await run.said('up\n');
    expect(await run.stop('SIGTERM')).toMatchObject({ signal: 'SIGTERM', stdout: '[migrate] up\n' });
  });
});

test.concurrent('a supervisor that is killed takes every process with it', async ({ expect }) => {
  const command = sh(`trap '' TERM; sleep 600 & echo pid=$$ pid=$!; wait`);
  // The task that finishes hands its place in the watchdog's table on.
  const first = { command: ['true'], lifecycle: { hook: 'prestart' } };
  const run = startGroup({ tasks: { first, a: { command }, b: { command } } });
  await until(() => pidsIn(run.stdout).length === 4);
  expect(pidsIn(run.stdout).every(isRunning)).toBe(true);
  await run.stop('SIGKILL');
  await until(() => !pidsIn(run.stdout).some(isRunning));
});

test.concurrent('a signal that is echoed while lastcall is busy skips no delay', async ({ expect }) => {
  // lastcall waits for `mkfifo` as it starts the command that withdraws. This one is slow, and sends the echo.
  const folder = scratchFolder();
  const slow = `#!/bin/sh\n[ -e ${folder}/armed ] || exit 1\nkill -TERM $PPID; sleep 0.1; exit 1\n`;
  writeFileSync(join(folder, 'mkfifo'), slow, { mode: 0o755 });
  const group = {
    shutdown_delay: '300ms',
    services: [{ provider: 'exec', withdraw: ['true'] }],
    tasks: { app: { command: waiting() } },
  };
  const run = startGroup(group, [], { env: { PATH: `${folder}:${process.env.PATH}` } });
  await run.said('up\n');
  writeFileSync(join(folder, 'armed'), '');
  const { code, stderr } = await run.stop('SIGTERM');
  expect(stderr).not.toContain('second signal');
  expect([code, stderr]).toEqual([0, expect.stringContaining('delay: 300ms')]);
});

const AS_INIT = ['--user', '--map-root-user', '--pid', '--fork', '--kill-child', '--mount-proc'];

test.skipIf(spawnSync('unshare', [...AS_INIT, 'true']).status !== 0)(
  'as process 1, it warns of zombies, and does not wait for them',
  async ({ expect }) => {
    const run = [process.execPath, BIN, 'run', '--kill-timeout', '1h', '--', ...sh('sleep 600 & exit 4')];
    const { code, stderr } = await start('unshare', [...AS_INIT, ...run]).exited;
    expect([code, stderr]).toEqual([4, expect.stringContaining('start it under an init')]);
  },
);

describe.concurrent('output', () => {
  /** Starts lastcall with a pipe that nobody reads yet. */
  function unread(args, stdio, { onTestFinished }) {
    const child = spawn(process.execPath, [BIN, 'run', ...args], { stdio });
    onTestFinished(() => void child.kill('SIGKILL'));
    return child;
  }
  const holds = (path) => until(() => existsSync(path));

  test.for([
    ['pipes', {}],
    ['sockets, where no pipe can be made', { TMPDIR: '/no/such/folder' }],
  ])('is prefixed by line and keeps its stream, over %s', async ([, env], { expect }) => {
    const command = sh(String.raw`printf 'a\n\nb'; sleep 0.1; printf 'é\nlast'; echo oops >&2`);
    const { stdout, stderr } = await startGroup({ tasks: { app: { command } } }, ['-q'], { env }).exited;
    expect([stdout, stderr]).toEqual(['[app] a\n[app] \n[app] bé\n[app] last\n', '[app] oops\n']);
  });

  test("has no escapes from a task's name", async ({ expect }) => {
    const { stdout, stderr } = await startGroup({ tasks: { '\x1b[2Japp': { command: 'echo hi' } } }).exited;
    expect([stdout, stderr.includes('\x1b')]).toEqual(['[\ufffd[2Japp] hi\n', false]);
  });

  test('can go without a prefix', async ({ expect }) => {
    const tasks = { app: { command: ['echo', '{"level":"info"}'] } };
    expect((await startGroup({ prefix: false, tasks }).exited).stdout).toBe('{"level":"info"}\n');
  });

  test('of floods on both streams arrives whole and in order through one slow pipe', async ({ expect }) => {
    const count = 200_000;
    const file = groupFile({
      tasks: { a: { command: ['seq', count] }, b: { command: sh(`seq ${count} >&2`) } },
    });
    const pipeline = '"$0" "$1" run -q -f "$2" 2>&1 | (sleep 1; cat)';
    const { stdout } = await start('sh', ['-c', pipeline, process.execPath, BIN, file]).exited;
    const next = { '[a]': 1, '[b]': 1 };
    const wrong = stdout
      .trimEnd()
      .split('\n')
      .filter((line) => line !== `${line.slice(0, 3)} ${next[line.slice(0, 3)]++}`);
    expect([wrong.slice(0, 5), next]).toEqual([[], { '[a]': count + 1, '[b]': count + 1 }]);
  });

  test.for([true, false])(
    'that nobody reads does not hold up the signals (prefix: %s)',
    async (prefix, context) => {
      const { expect } = context;
      const folder = scratchFolder();
      const script = `trap 'touch stopped; exit 0' TERM; (exec yes >&2) & sleep 0.5; touch flooding; wait`;
      const file = groupFile({
        prefix,
        shutdown_delay: '100ms',
        tasks: { app: { command: sh(script), cwd: folder } },
      });
      const child = unread(['-f', file], ['ignore', 'ignore', 'pipe'], context);
      const exit = once(child, 'exit');
      await holds(join(folder, 'flooding'));
      expect(memoryOf(child.pid).peak).toBeLessThan(200);
      child.kill('SIGTERM');
      await holds(join(folder, 'stopped'));
      child.stderr.resume();
      expect(await exit).toEqual([0, null]);
    },
  );

  test('that nobody reads is given up at the deadline', async (context) => {
    const { expect } = context;
    // More than a pipe holds, and less than lastcall does, so the task finishes.
    const file = groupFile({ deadline: 1, tasks: { app: { command: ['seq', 70_000] } } });
    const child = unread(['-f', file], ['ignore', 'pipe', 'ignore'], context);
    expect(await once(child, 'exit')).toEqual([null, 'SIGKILL']);
  });

  test('that has been closed harms no task', async (context) => {
    const { expect } = context;
    const file = groupFile({ tasks: { app: { command: sh('seq 500000 && seq 500000 >&2 && exit 5') } } });
    const child = unread(['-f', file], ['ignore', 'pipe', 'pipe'], context);
    child.stdout.destroy();
    child.stderr.destroy();
    expect(await once(child, 'exit')).toEqual([5, null]);
  });
});
