import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { blocksOf } from '../docs/examples.ts';
import { lastcall, scratchFolder } from '../support/processes.ts';
import { checked, deployment } from './inputs.ts';

const RUN = 'lastcall run --shutdown-delay 20s --kill-timeout 30s -- node server.js';
const TOO_SHORT = ['error kill-time-too-short'];

async function checkFolder(files) {
  const cwd = scratchFolder();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), text.replaceAll('FOLDER', cwd));
  }
  const { findings } = JSON.parse((await lastcall(['check', '.', '-o', 'json'], { cwd })).stdout);
  return findings.filter(({ rule }) => rule !== 'unknown');
}

describe('a Compose service', () => {
  const compose = (web) => ({
    'compose.yaml': [{ services: { db: { image: 'db' }, web: { image: 'web', ...web } } }],
  });

  test.for([
    ['a command', { command: RUN }, TOO_SHORT],
    [
      'an entry point',
      { entrypoint: ['lastcall', 'run'], command: '--kill-timeout ${T:-11s} web' },
      TOO_SHORT,
    ],
    ['a script', { command: `sh -c "exec ${RUN}"`, stop_grace_period: '49s' }, TOO_SHORT],
    ['a list of variables', { environment: ['A', 'LASTCALL_SHUTDOWN_TIMEOUT=11s'] }, TOO_SHORT],
    ['a mapping of variables', { environment: { LASTCALL_SHUTDOWN_DELAY: 10 } }, TOO_SHORT],
    ["only run's default", { command: 'lastcall run -- web' }, ['warning kill-time-too-short']],
    ['a base that is not shown', { command: RUN, extends: 'db' }, ['warning kill-time-too-short']],
    ['enough time', { command: RUN, stop_grace_period: '${GRACE:-1m}' }, []],
    ['a deadline that fits', { command: RUN, environment: { LASTCALL_GRACE_PERIOD: '10s' } }, []],
    ['a label that accepts it', { command: RUN, labels: ['lastcall/ignore=kill-time-too-short'] }, []],
    ['no lastcall', { command: 'npm run start' }, []],
  ])('with %s', async ([, web, verdicts]) => {
    expect(await checked(compose(web))).toMatchObject({ verdicts, problems: [] });
  });

  test('is cured by its fix', async () => {
    const [, grace] = /Set stop_grace_period: (\w+)/.exec((await checked(compose({ command: RUN }))).said);
    expect([grace, (await checked(compose({ command: RUN, stop_grace_period: grace }))).said]).toEqual([
      '55s',
      '',
    ]);
  });

  test('says what it cannot know', async () => {
    const web = { command: 'lastcall run -f /etc/web.yaml', stop_grace_period: '$GRACE', env_file: 'absent' };
    expect((await checked(compose(web))).unknown).toMatch(/stop_grace_period that is a variable[^]*env_file/);
    expect((await checked(compose({ command: web.command }))).unknown).toContain('the group file');
  });

  test("is held against its group file, its env_file and its machine's limit", async () => {
    const findings = await checkFolder({
      'compose.yaml': `services:\n  a:\n    command: lastcall run -f /etc/group.yaml\n  b:\n    image: b\n    env_file: [{ path: b.env }]\n    stop_grace_period: 15s\n`,
      'group.yaml': 'shutdown_delay: 10s\ntasks:\n  app: { command: [node] }\n',
      'b.env': '\uFEFFLASTCALL_GRACE_PERIOD="90s"\r\n',
    });
    expect(findings.map(({ object, line, message }) => `${object}:${line} ${message}`).toSorted()).toEqual([
      expect.stringMatching(/^service\/a:2 .* 10s \(the group file's shutdown_delay\) \+ 30s .* = 40s/),
      expect.stringMatching(/^service\/b:7 .* 90s \(LASTCALL_GRACE_PERIOD\)/),
    ]);
    const patient = compose({ command: RUN, stop_grace_period: '1m' });
    expect((await checked(patient, { nodeDeadlineMs: 30_000 })).verdicts).toEqual([
      'error stop-outlasts-deadline',
    ]);
  });
});

describe('the waits of a group file are those that run would use', () => {
  const TASKS = 'tasks:\n  app: { command: [node] }\n';
  const CASES = [
    ['a delay flag', '--shutdown-delay 40s', {}, 'shutdown_delay: 1s', 70],
    ['a platform flag', '--platform gcp', {}, '', 125],
    ['a delay variable', '', { LASTCALL_SHUTDOWN_DELAY: '40s' }, '', 70],
    ['a timeout variable', '', { LASTCALL_SHUTDOWN_TIMEOUT: '90s' }, '', 90],
    ['a deadline in the file and a variable', '', { LASTCALL_GRACE_PERIOD: '5s' }, 'deadline: 25s', 25],
    ['a deadline in the file and a flag', '--deadline 20s', {}, 'deadline: 25s', 20],
  ] as const;

  test.for(CASES)('with %s', async ([, flags, env, setting, seconds]) => {
    const cwd = scratchFolder();
    const group = `${setting}\n${TASKS}`;
    const args = `run -f group.yaml ${flags}`.trim().split(' ');
    writeFileSync(join(cwd, 'group.yaml'), group);
    const { stdout } = await lastcall([...args, '--dry-run', '-o', 'json'], { cwd, env });
    expect(JSON.parse(stdout).timeline.durationMs).toBe(seconds * 1000);

    const command = ['lastcall', ...args];
    const variables = Object.entries(env).map(([name, value]) => ({ name, value }));
    const compose = JSON.stringify({ services: { web: { command, environment: env } } });
    for (const input of [compose, [deployment({ grace: 10, app: { command, env: variables } })]]) {
      const { findings } = await checked({ 'app.yaml': input, 'group.yaml': group });
      const tooShort = findings.find(({ rule }) => rule.endsWith('too-short'));
      expect(tooShort?.message).toMatch(new RegExp(`(?:takes?|=) ${seconds}s(?: \\([^)]*\\))?,? but`));
    }
  });
});

describe('a systemd unit', () => {
  const unit = (...settings) => `[Unit]\nDescription=web\n\n[Service]\n${settings.join('\n')}\n`;
  const START = `ExecStart=/usr/bin/${RUN}`;
  const mixed = (...settings) => unit('KillMode=mixed', ...settings);

  test.for([
    ['enough time by default', mixed(START), []],
    ['too little', mixed(START, 'TimeoutStopSec=30'), TOO_SHORT],
    ['too little for both start and stop', mixed(START, 'TimeoutSec = 45s 500ms'), TOO_SHORT],
    ['enough', mixed(START, 'TimeoutStopSec=5', 'TimeoutStopSec=1min'), []],
    ['no limit', mixed(START, 'TimeoutStopSec=infinity'), []],
    ['a limit of zero, which is none', mixed(START, 'TimeoutStopSec=0'), []],
    [
      'more than the usual default',
      unit('Environment=A=b "LASTCALL_GRACE_PERIOD=194s"'),
      ['warning kill-time-too-short'],
    ],
    [
      'continued lines and variables',
      mixed(
        'Environment="OPTS=--kill-timeout 9s"',
        'ExecStart=-lastcall run \\',
        '# why',
        ' $OPTS -- web',
        'TimeoutStopSec=8',
      ),
      TOO_SHORT,
    ],
    ['the default KillMode', unit(START), ['error signal-bypasses-run']],
    ['run inside a container', unit(`ExecStart=/usr/bin/docker run web ${RUN}`), []],
    ['a setting that accepts it', unit(START, 'X-Lastcall-Ignore=signal-bypasses-run'), []],
    ['no lastcall', unit('ExecStart=/usr/bin/web', 'TimeoutStopSec=1'), []],
  ])('with %s', async ([, text, verdicts]) => {
    for (const name of ['web.service', '-']) {
      expect(await checked({ [name]: text })).toMatchObject({ verdicts, problems: [] });
    }
  });

  test('is cured by its fixes', async () => {
    const settings = [START, 'TimeoutStopSec=30'];
    const { findings } = await checked({ 'web.service': unit(...settings) });
    const fixes = findings.map(({ fix }) => /^Set (\w+=\w+)/.exec(fix)[1]);
    expect(fixes.toSorted()).toEqual(['KillMode=mixed', 'TimeoutStopSec=55']);
    expect((await checked({ 'web.service': unit(...settings, ...fixes) })).said).toBe('');
  });

  test('names a time span that it cannot read', async () => {
    const { problems } = await checked({ 'web.service': unit(START, 'TimeoutStopSec=30 secs') });
    expect(problems).toEqual(['web.service:6: TimeoutStopSec is not a time span: write it like 90s or 2min']);
  });

  test('is found in a folder, with its drop-ins and its EnvironmentFile', async () => {
    const findings = await checkFolder({
      'web.service': unit('EnvironmentFile=-FOLDER/web.env', 'ExecStart=/usr/bin/lastcall run -- web'),
      'web.service.d/stop.conf': '[Service]\nKillMode=mixed\nTimeoutStopSec=20\n',
      'web.env': 'LASTCALL_SHUTDOWN_DELAY=25s\n',
    });
    expect(findings).toMatchObject([
      { object: 'unit/web.service', line: 6, fix: expect.stringContaining('=60 in web.service.d/stop.conf') },
    ]);
  });

  test.for(['docs/plain-vm.md', 'docs/shutdown-delays.md'])('of %s passes', async (page) => {
    const units = blocksOf(page).filter(({ text }) => text.includes('[Service]'));
    expect(units).not.toEqual([]);
    for (const { text } of units) {
      expect(await checked({ 'web.service': text })).toMatchObject({ verdicts: [], problems: [] });
    }
  });
});
