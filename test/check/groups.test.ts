import { execFileSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { missing, program } from '../beds/programs.ts';
import { groupFileOf } from '../run/nomad-cases.ts';
import { simulate } from '../run/simulation.ts';
import { checked } from './inputs.ts';

const job = (group, before = '') => ({
  'web.nomad': `${before}job "web" {\n  group "g" {\n    count = 2\n${group}\n  }\n}\n`,
});
const task = (name, body = '') => `task "${name}" {\n${body}\n}\n`;
const SERVICE = 'service {\n name = "api"\n}\n';

const EVERYTHING = `variable "delay" {
  default = "10s"
}
variable "seconds" {
  default = 20
}
locals {
  timeout = "\${var.seconds}s"
}
# task "app" { is mentioned here, and in the template
job "web" {
  group "g" {
    count          = 2
    shutdown_delay = var.delay
    service {
      name = "api"
      connect {
        sidecar_service {}
      }
    }
    task "helper" {
      shutdown_delay = "1s"
      template {
        destination = "x"
        data        = <<EOF
task "app" {
  kill_timeout = "1s"
EOF
      }
    }
    task "app" {
      leader         = true
      shutdown_delay = "2s"
      kill_timeout   = "1m"
    }
    task "logs" {
      kill_timeout = local.timeout
      lifecycle {
        hook    = "prestart"
        sidecar = true
      }
    }
  }
}
`;

describe('a Nomad job', () => {
  test('adds its delays and capped timeouts, stage by stage', async () => {
    const { findings } = await checked({ 'web.nomad.hcl': EVERYTHING }, { nodeDeadlineMs: 60_000 });
    expect(findings).toMatchObject([
      {
        rule: 'stop-outlasts-deadline',
        severity: 'error',
        line: 12,
        object: 'job/web/g',
        message:
          'Stopping can take 10s (shutdown_delay of the group) + 2s (shutdown_delay of app) + 30s (kill_timeout of app) + 1s (shutdown_delay of helper) + ' +
          '5s (kill_timeout of helper) + 20s (kill_timeout of logs) = 68s, but it gets only 60s (--node-deadline).',
      },
      { rule: 'kill-timeout-capped', severity: 'warning', line: 34 },
    ]);
  });

  test.skipIf(missing('nomad'))('gives the same verdicts as the JSON that Nomad makes of it', async () => {
    const env = { CHECKPOINT_DISABLE: '1', NOMAD_ADDR: 'http://127.0.0.1:1' };
    const json = execFileSync(program('nomad'), ['job', 'run', '-output', '-'], {
      input: EVERYTHING,
      env,
      encoding: 'utf8',
    });
    const settings = { nodeDeadlineMs: 60_000 };
    const { said } = await checked({ 'web.json': json }, settings);
    expect(said).toContain('= 68s');
    expect(said).toBe((await checked({ 'web.hcl': EVERYTHING }, settings)).said);
  });

  test("counts the proxy that Nomad adds for Consul's mesh", async () => {
    const group = `service {\n name = "api"\n connect {\n sidecar_service {}\n}\n}\n${task('app', 'shutdown_delay = "1s"')}`;
    expect((await checked(job(group), { nodeDeadlineMs: 10_000 })).said).toContain(
      '5s (shutdown_delay of connect-proxy-api)',
    );
  });

  test('is sure of the cap once the flag or a client says it', async () => {
    const long = job(task('app', 'kill_timeout = "60s"'));
    const client = (cap) => ({ ...long, 'client.hcl': `client {\n  max_kill_timeout = "${cap}"\n}` });
    expect((await checked(long, { maxKillTimeoutMs: 45_000 })).verdicts).toEqual([
      'error kill-timeout-capped',
    ]);
    expect((await checked(client('45s'))).verdicts).toEqual(['error kill-timeout-capped']);
    expect((await checked(client('1m'))).verdicts).toEqual([]);
  });

  test.each([
    ['a group service and no delay', SERVICE + task('app'), true],
    ['a group service and a group delay', `shutdown_delay = "5s"\n${SERVICE}${task('app')}`, false],
    ['a group service and a task delay', SERVICE + task('app', 'shutdown_delay = "5s"'), false],
    ['a task service and a task delay', task('app', `shutdown_delay = "5s"\n${SERVICE}`), false],
    ['a task service and only a group delay', `shutdown_delay = "5s"\n${task('app', SERVICE)}`, true],
    ['a delay of five nanoseconds', task('app', `shutdown_delay = 5\n${SERVICE}`), true],
    [
      'an annotation that accepts it',
      `meta {\n lastcall_ignore = "unprotected-service"\n}\n${SERVICE}${task('app')}`,
      false,
    ],
  ])('with %s', async (_, group, unprotected) => {
    expect((await checked(job(group))).verdicts).toEqual(unprotected ? ['warning unprotected-service'] : []);
  });

  test('with one allocation of a service is down while it moves', async () => {
    const text = `job "web" {\n${task('app', `shutdown_delay = "5s"\n${SERVICE}`)}}`;
    expect((await checked({ 'web.nomad': text })).verdicts).toEqual(['warning single-replica']);
  });

  test('with no count starts at the minimum of its scaling', async () => {
    const group = `scaling {\n min = 2\n max = 5\n}\n${task('app', `shutdown_delay = "5s"\n${SERVICE}`)}`;
    const text = `job "web" {\ngroup "g" {\n${group}}\n}`;
    expect(await checked({ 'web.nomad': text })).toMatchObject({ verdicts: [], problems: [] });
  });

  test.each([
    [
      'a variable with no default',
      job(task('app', `shutdown_delay = var.delay\n${SERVICE}`), 'variable "delay" {}\n'),
    ],
    ['a function', job(task('app', 'kill_timeout = format("%ds", 99)'))],
    [
      'locals in a circle',
      job(task('app', 'kill_timeout = local.a'), 'locals {\n a = "${local.a}${local.a}"\n}\n'),
    ],
    [
      'generated groups',
      { 'web.nomad': 'job "web" {\n dynamic "group" {\n for_each = []\n content {}\n }\n}' },
    ],
  ])('with %s is unknown', async (_, files) => {
    expect(await checked(files)).toMatchObject({
      verdicts: [],
      problems: [],
      unknown: expect.stringContaining('an expression'),
    });
  });

  test.each([
    ['job "a" {\n  x = \n}', 'web.nomad:2: a value is missing'],
    ['job "a" {\n  [[ if .x ]]\n}', 'web.nomad:2: this is a template'],
    [
      `job "a" {\n${task('t', 'kill_timeout = "30"')}}`,
      'web.nomad:3: Tasks[0].KillTimeout must be a duration with a unit',
    ],
    [`a = ${'['.repeat(50_000)}`, 'web.nomad:1: nesting is deeper than 100'],
  ])('that is broken names the line (%#)', async (text, problem) => {
    expect((await checked({ 'web.nomad': text })).problems).toEqual([expect.stringContaining(problem)]);
  });
});

describe('a group file', () => {
  const consul = 'services: [{ provider: consul, name: web }]\n';
  const app = (more = '') => `tasks:\n  app: { command: [node]${more} }\n`;

  test.each([
    ['that leaves its delay to lastcall', consul + app(), {}, []],
    ['with no delay', `shutdown_delay: 0\n${consul}${app()}`, {}, ['warning unprotected-service']],
    ['with a short one', `shutdown_delay: 2s\n${consul}${app()}`, {}, ['warning delay-too-short']],
    ['with two that add up', `shutdown_delay: 2s\n${consul}${app(', shutdown_delay: 3s')}`, {}, []],
    [
      'whose balancer lets go at once',
      `shutdown_delay: 0\nservices: [{ provider: haproxy, socket: /s, server: b/s }]\n${app()}`,
      {},
      [],
    ],
    [
      'that outlasts a spot notice',
      `shutdown_delay: 100s\n${app()}`,
      { spot: [] },
      ['error stop-outlasts-deadline'],
    ],
    [
      'that outlasts it only by an estimate',
      consul + app(', kill_timeout: 118s'),
      { spot: [] },
      ['warning stop-outlasts-deadline'],
    ],
    [
      'whose own deadline shortens its delay',
      `deadline: 40s\nshutdown_delay: 20s\n${app(', kill_timeout: 30s')}`,
      { spot: [] },
      ['warning stop-outlasts-deadline'],
    ],
    [
      'whose own deadline shortens its timeout',
      `deadline: 20s\n${app(', kill_timeout: 30s')}`,
      {},
      ['error stop-outlasts-deadline'],
    ],
    [
      'whose own deadline shortens a default timeout',
      `deadline: 20s\n${app()}`,
      {},
      ['warning stop-outlasts-deadline'],
    ],
  ])('%s', async (_, text, settings, expected) => {
    expect(await checked({ 'group.yaml': text }, settings)).toMatchObject({
      verdicts: expected,
      problems: [],
    });
  });

  test.each([
    [app(', kill_timout: 5s'), '2: tasks.app: unknown key "kill_timout": did you mean kill_timeout?'],
    [`${app()}  app: { command: [sh] }`, '3: duplicated mapping key'],
    ['{"tasks": {"app": {"command": ["a"],\n"command": ["b"]}}}', '2: duplicated mapping key'],
    [app(', kill_timeout: !Ref 5s'), '2: unknown scalar tag'],
    [`${app()}---\n${app()}`, '4: a second document'],
  ])('that run refuses is refused too (%#)', async (text, problem) => {
    const { problems } = await checked({ 'group.yaml': text });
    expect(problems).toEqual([expect.stringContaining(`group.yaml:${problem}`)]);
  });

  // These deadlines share out in whole milliseconds. Otherwise run hands the remainder to the next task.
  test.each([undefined, 70, 39, 18])(
    'stops exactly as predicted, with a deadline of %s',
    async (deadline) => {
      const sidecar = { hook: 'poststart', sidecar: true };
      const row = {
        group: { shutdown_delay: 10, deadline },
        tasks: {
          app: { leader: true, shutdown_delay: 2, kill_timeout: 20, ignores: true },
          worker: { ignores: true },
          logs: { lifecycle: sidecar, shutdown_delay: 3, kill_timeout: 7, ignores: true },
          last: { lifecycle: { hook: 'poststop' }, kill_timeout: 4 },
        },
      };
      const file = groupFileOf(row, { commandFor: (name) => [name] });
      const { drawings } = await checked({ 'group.yaml': [file] });
      const scene = simulate(row);
      scene.stopAt(0);
      const { timeline } = await scene.play();
      const waits = ({ spans }) =>
        spans
          .filter(({ startMs, endMs }) => endMs > startMs)
          .map(({ phase, subject, startMs, endMs, outcome }) => [phase, subject, startMs, endMs, outcome]);
      expect(waits(timeline).at(-1)[3]).toBe(Math.min(deadline ?? 76, 76) * 1000);
      expect(waits(drawings[0].draw())).toEqual(waits(timeline));
    },
  );
});
