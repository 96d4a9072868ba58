import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'vitest';
import { lastcall, ROOT, scratchFolder } from '../support/processes.ts';
import { groupFile, startGroup, waiting } from './support.ts';

const ARN = 'arn:aws:elasticloadbalancing:eu-west-1:111122223333:targetgroup/web/abc';
const spansIn = (stdout) =>
  JSON.parse(stdout).timeline.spans.map((it) => [it.phase, it.subject, it.startMs, it.endMs]);

describe.concurrent('a mistake', () => {
  test.for([
    [
      'a wrong key',
      'command: [sleep, 1]\n    kill_timout: 5s',
      /:7: tasks.app: unknown key "kill_timout": did you mean kill_timeout\?/,
    ],
    [
      'a bad duration',
      'command: [sleep, 1]\n    shutdown_delay: 5 sec',
      /:7: tasks.app.shutdown_delay: .*write it like 90s/,
    ],
    [
      'a missing program',
      'command: [no-such-program]',
      /:6: tasks.app.command: .*"no-such-program" on PATH: install it/,
    ],
    ['a missing program in a string', 'command: no-such-program -v', /:6: .*"no-such-program" on PATH/],
    ['an unset variable', 'command: [echo, $NOT_SET]', /:6: tasks.app.command\[1\]: NOT_SET is not set/],
    ['a file that is not executable', `command: [${ROOT}package.json]`, /:6: .*chmod \+x/],
    ['a missing folder', 'command: [sleep, 1]\n    cwd: /no/such', /:7: tasks.app.cwd: there is no folder/],
  ])('such as %s gets its line and cure before any task starts', async ([, app, message], { expect }) => {
    const marker = join(scratchFolder(), 'started');
    const text = `tasks:\n  first:\n    command: [touch, ${marker}]\n    lifecycle: { hook: prestart }\n  app:\n    ${app}\n`;
    const { code, stderr } = await startGroup(text).exited;
    expect(stderr).toMatch(new RegExp(`^error: .*group.yaml${message.source}.*\n$`));
    expect([code, existsSync(marker)]).toEqual([2, false]);
  });

  test.for([
    [[], 'either a command or a file'],
    [['-f', 'group.yaml', '--', 'true'], 'either a command or a file'],
    [['-f', 'group.yaml', '--kill-timeout', '1s'], 'cannot be used with'],
    [['--shutdown-delay', '-1s', 'true'], 'cannot be negative'],
    [['--haproxy-socket', '/run/x', 'true'], 'needs --haproxy-server'],
    [['--haproxy-socket', '/run/x', '--haproxy-server', 'a/b;help', 'true'], 'write BACKEND/NAME'],
    [['--port', '80', 'true'], '--port needs a service'],
    [['--target-group', ARN, 'true'], 'give the target group a target'],
    [['node server.js'], 'give each argument separately'],
  ])('in %j is a usage error', async ([args, message], { expect }) => {
    expect(await lastcall(['run'].concat(args))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(message),
    });
  });
});

describe.concurrent('--dry-run', () => {
  test('gives the worst case, and starts and contacts nothing', async ({ expect }) => {
    const marker = join(scratchFolder(), 'started');
    const group = {
      shutdown_delay: '5s',
      services: [{ provider: 'exec', register: ['touch', marker], withdraw: ['touch', marker], timeout: 1 }],
      tasks: {
        app: { command: ['touch', marker], leader: true, shutdown_delay: '2s' },
        logs: {
          command: ['no-such-program'],
          kill_timeout: 10,
          lifecycle: { hook: 'prestart', sidecar: true },
        },
      },
    };
    const { code, stdout, stderr } = await startGroup(group, ['--dry-run', '-o', 'json']).exited;
    expect(spansIn(stdout)).toEqual([
      ['withdraw', 'exec touch', 0, 1000],
      ['delay', 'group', 1000, 6000],
      ['delay', 'app', 6000, 8000],
      ['stop', 'app', 8000, 38_000],
      ['linger', 'logs', 38_000, 48_000],
      ['release', 'group', 48_000, 49_000],
      ['release', 'group', 49_000, 49_000],
    ]);
    expect(stderr).toMatch(/^warning: .*no-such-program/);
    expect([code, existsSync(marker)]).toEqual([0, false]);
  });

  test('takes a flag before the file, and the file before the environment', async ({ expect }) => {
    const env = { LASTCALL_SHUTDOWN_DELAY: '9s', LASTCALL_SHUTDOWN_TIMEOUT: '4s' };
    const stopOf = async (group, ...args) => {
      const tasks = { app: { command: ['true'] } };
      const { stdout } = await startGroup({ ...group, tasks }, ['--dry-run', '-o', 'json', ...args], { env })
        .exited;
      return spansIn(stdout)
        .find(([phase]) => phase === 'stop')
        .slice(2);
    };
    expect(await stopOf({})).toEqual([9000, 13_000]);
    expect(await stopOf({ shutdown_delay: 2 })).toEqual([2000, 6000]);
    expect(await stopOf({ shutdown_delay: 2 }, '--shutdown-delay', '0')).toEqual([0, 4000]);
  });

  test('says what a deadline takes away', async ({ expect }) => {
    const { stderr } = await lastcall([
      'run',
      '--dry-run',
      '--shutdown-delay',
      '10s',
      '--deadline',
      '34s',
      '--kill-timeout',
      '30s',
      'true',
    ]);
    expect(stderr).toContain(
      'a stop can take up to 40s, but the deadline is 34s, so lastcall shortens the shutdown delay from 10s to 4s. ' +
        'Raise the deadline to 40s, or lower a kill timeout',
    );
  });

  test('warns of a bare number that was meant as milliseconds', async ({ expect }) => {
    const env = { LASTCALL_SHUTDOWN_TIMEOUT: '30000' };
    const { stderr } = await lastcall(['run', '--dry-run', '--shutdown-delay', '5000', 'true'], { env });
    expect(stderr).toContain('--shutdown-delay is 5000, which means 1h23m20s: write 5000ms');
    expect(stderr).toContain('LASTCALL_SHUTDOWN_TIMEOUT is 30000');
  });

  test('warns in a pod of a delay that its grace period may not hold', async ({ expect }) => {
    const env = { KUBERNETES_SERVICE_HOST: '127.0.0.1' };
    const warningFor = async (...args) =>
      (await lastcall(['run', '--dry-run', ...args, 'true'], { env })).stderr;
    expect(await warningFor('--platform', 'aws')).toContain('a delay of 2m9s uses up');
    expect(await warningFor('--platform', 'aws', '--deadline', '3m')).toBe('');
  });

  test('draws the picture that the docs show', async ({ expect }) => {
    const page = readFileSync(join(ROOT, 'docs/shutdown-delays.md'), 'utf8');
    const [, yaml] = page.match(/```yaml\n([^]+?)```/);
    const path = groupFile(yaml);
    const { stdout } = await lastcall(['run', '--dry-run', '-f', 'group.yaml'], { cwd: join(path, '..') });
    expect(stdout).toContain('shutdown_delay');
    expect(page).toContain(stdout);
  });
});

test.concurrent('--report writes the stop that took place', async ({ expect }) => {
  const report = join(scratchFolder(), 'stop.html');
  const run = startGroup({ shutdown_delay: '50ms', tasks: { checkout: { command: waiting() } } }, [
    '--report',
    report,
  ]);
  await run.said('up\n');
  expect((await run.stop('SIGTERM')).code).toBe(0);
  expect(readFileSync(report, 'utf8')).toMatch(/shutdown_delay[^]*checkout[^]*SIGTERM until exit/);
});
