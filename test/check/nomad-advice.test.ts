import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startNomad } from '../beds/nomad.ts';
import { missing, program } from '../beds/programs.ts';
import { BIN, lastcall, scratchFolder, start } from '../support/processes.ts';
import { checked } from './inputs.ts';

const lines = (settings = {}) =>
  Object.entries(settings)
    .map(([name, value]) => `${name} = ${JSON.stringify(value)}\n`)
    .join('');
const block = (type, settings) => (settings ? `${type} {\n${lines(settings)}}\n` : '');
const SERVICE = block('service', { name: 'web', provider: 'nomad' });
const run = (...flags) => ({ command: 'lastcall', args: ['run', ...flags, '--', 'node', 'server.js'] });
const RUN = run('--shutdown-delay', '20s', '--kill-timeout', '30s');

/** `inGroup` and `inTask` are HCL. The rest are settings. */
function filesOf({ group, task, config = { command: 'web' }, env, update, scaling, client, ...more }) {
  const { inGroup = '', inTask = '' } = more;
  const taskText = `task "app" {\n${lines({ driver: 'raw_exec', ...task })}${block('config', config)}${block('env', env)}${inTask}}\n`;
  const groupText =
    lines({ count: 2, ...group }) + block('update', update) + block('scaling', scaling) + inGroup;
  return {
    'web.nomad': `job "web" {\ngroup "g" {\n${groupText}${taskText}}\n}\n`,
    ...(client && { 'client.hcl': block('client', client) }),
  };
}

/** Makes the changes that each fix names, as a reader would. */
function following(findings, job) {
  const fixed = structuredClone(job);
  for (const { fix: advice } of findings) {
    const onTask = advice.includes('on the task');
    const places = { kill_timeout: 'task', count: 'group', max: 'scaling', progress_deadline: 'update' };
    for (const [, name, value] of advice.matchAll(/(\w+) = ("\w+"|\d+)/g)) {
      const place = name === 'shutdown_delay' ? (onTask ? 'task' : 'group') : (places[name] ?? 'client');
      fixed[place] = { ...fixed[place], [name]: JSON.parse(value) };
    }
    const [, name, value] = /set (LASTCALL_\w+)=(\w+)/.exec(advice) ?? [];
    if (name) fixed.env = { ...fixed.env, [name]: value };
  }
  return fixed;
}

describe('a Nomad task', () => {
  test('gets the default kill_timeout for a zero, as in Nomad', async () => {
    const job = (seconds) =>
      filesOf({ task: { kill_timeout: '0s' }, config: run('--kill-timeout', seconds) });
    expect((await checked(job('4s'))).verdicts).toEqual([]);
    expect((await checked(job('6s'))).said).toContain('it is killed after 5s');
  });

  test.for([
    ['run and its flags', { config: RUN }, '20s (--shutdown-delay) + 30s (--kill-timeout) = 50s'],
    [
      'a script',
      { config: { command: '/bin/sh', args: ['-c', 'exec lastcall run --kill-timeout 9s -- web'] } },
      '9s (--kill-timeout)',
    ],
    [
      "Docker's entry point",
      { config: { entrypoint: ['lastcall', 'run'], args: ['--kill-timeout=${T}', 'web'] }, env: { T: '9s' } },
      '9s (--kill-timeout)',
    ],
    ["the library's variables", { env: { LASTCALL_SHUTDOWN_DELAY: '5s' } }, '5s (LASTCALL_SHUTDOWN_DELAY)'],
    [
      'variables in a template',
      {
        inTask: 'template {\nenv = true\ndata = <<EOF\nA={{ key "a" }}\nLASTCALL_GRACE_PERIOD=60s\nEOF\n}\n',
      },
      '60s (LASTCALL_GRACE_PERIOD)',
    ],
  ])("is killed inside lastcall's own waits: %s", async ([, job, sum]) => {
    const { verdicts, said } = await checked(filesOf(job));
    expect(verdicts).toEqual(['error kill-time-too-short']);
    expect(/can take (.*), but it is killed after 5s/.exec(said)[1]).toBe(sum);
  });

  test('that serves on under run needs no shutdown_delay as well', async () => {
    const job = { config: RUN, task: { kill_timeout: '55s' }, inTask: SERVICE, inGroup: SERVICE };
    expect((await checked(filesOf(job), { maxKillTimeoutMs: 60_000 })).verdicts).toEqual([]);
  });

  test("may take longer than a drain's deadline, which shortens no stop", async () => {
    const files = filesOf({ task: { kill_timeout: '2h' } });
    expect((await checked(files, { maxKillTimeoutMs: 3 * 3_600_000 })).verdicts).toEqual([]);
  });

  test.for([
    ['a volume', { inGroup: 'volume "data" {\ntype = "host"\nsource = "db"\n}\n' }],
    ['a sticky disk', { inGroup: block('ephemeral_disk', { sticky: true }) }],
    ['a Docker volume', { config: { image: 'wiki:1', volumes: ['/srv/wiki:/data'] } }],
    ['a Docker mount', { config: { image: 'wiki:1', mounts: [{ source: 'wiki', target: '/data' }] } }],
    ["a database's image", { config: { image: 'docker.io/library/postgres:16' } }],
  ])('with %s is never told to run twice', async ([, job]) => {
    const files = filesOf({ ...job, group: { count: 1 }, task: { shutdown_delay: '5s' }, inTask: SERVICE });
    const { stdout } = await lastcall(['check', '-', '-o', 'json'], { input: files['web.nomad'] });
    const found = JSON.parse(stdout).findings.filter(({ rule }) => rule !== 'unknown');
    expect(found).toMatchObject([{ rule: 'single-replica', severity: 'info' }]);
    expect(found[0].fix).not.toContain('count');
  });

  test('that only mounts its configuration is told to', async () => {
    const config = { image: 'web:1', volumes: ['local/web.conf:/etc/web.conf', '/etc/ssl:/etc/ssl:ro'] };
    const files = filesOf({ config, group: { count: 1 }, task: { shutdown_delay: '5s' }, inTask: SERVICE });
    expect((await checked(files)).said).toContain('set count = 2');
  });

  test('has nothing left to report once all its advice is followed', async () => {
    const seconds = fc.nat(700).map((amount) => `${amount}s`);
    const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined });
    const some = (model) => fc.record(model, { requiredKeys: [] });
    const jobs = fc.record({
      group: some({ count: fc.constant(1) }),
      task: some({ kill_timeout: fc.nat(100).map((amount) => `${amount + 1}s`) }),
      config: maybe(
        fc.oneof(
          fc.constant(run()),
          seconds.map((delay) => run('--shutdown-delay', delay)),
        ),
      ),
      env: maybe(
        some({
          LASTCALL_SHUTDOWN_DELAY: seconds,
          LASTCALL_SHUTDOWN_TIMEOUT: seconds,
          LASTCALL_GRACE_PERIOD: seconds,
        }),
      ),
      inGroup: fc.constantFrom('', SERVICE),
      inTask: fc.constantFrom('', SERVICE),
    });
    const property = fc.asyncProperty(jobs, async (job) => {
      const { findings } = await checked(filesOf(job));
      expect((await checked(filesOf(following(findings, job)))).said).toBe('');
    });
    await fc.assert(property, { numRuns: 300 });
  });

  test('is read under a limit on address space', async () => {
    const limited = ['-c', 'ulimit -v 8388608; exec "$@"', 'sh', process.execPath, BIN, 'check', '-'];
    const { code, stdout } = await start('sh', limited, { input: filesOf({ config: RUN })['web.nomad'] })
      .exited;
    expect([code, stdout]).toEqual([1, expect.stringContaining('kill-time-too-short')]);
  });
});

describe.skipIf(missing('nomad'))('real Nomad takes', () => {
  let nomad;
  beforeAll(async () => {
    nomad = await startNomad({ clients: 0 });
  });
  afterAll(() => nomad?.stop());
  const cli = (args, input) =>
    start(program('nomad'), args, { input, env: { NOMAD_ADDR: nomad.address } }).exited;

  /** Validates the files, and checks the job as Nomad itself has read it. */
  async function readBack({ 'web.nomad': text, ...others }, settings) {
    expect(await cli(['job', 'validate', '-'], text)).toMatchObject({ code: 0 });
    const { stdout } = await cli(['job', 'run', '-output', '-'], text);
    return { ...(await checked({ 'web.json': stdout, ...others }, settings)), job: JSON.parse(stdout).Job };
  }

  const delayed = { task: { shutdown_delay: '5s' }, inTask: SERVICE };
  test.for([
    ['unprotected-service', "a group's service", { inGroup: SERVICE }],
    ['unprotected-service', "a task's service", { inTask: SERVICE }],
    ['single-replica', 'a scaling policy', { ...delayed, group: { count: 1 }, scaling: { min: 1, max: 1 } }],
    ['kill-timeout-capped', 'a long timeout', { task: { kill_timeout: '2m' } }],
    ['kill-time-too-short', 'waits beyond the progress deadline', { config: run('--kill-timeout', '15m') }],
    ['kill-time-too-short', 'a machine that goes sooner', { config: RUN }, { nodeDeadlineMs: 30_000 }],
  ])('the fix for %s, with %s', async ([rule, , job, settings]) => {
    const { findings } = await checked(filesOf(job), settings);
    expect(findings).toMatchObject([{ rule }]);
    expect((await readBack(filesOf(job), settings)).findings).toMatchObject([{ rule, fix: findings[0].fix }]);
    expect(await readBack(filesOf(following(findings, job)), settings)).toMatchObject({
      said: '',
      problems: [],
    });
  });

  test("the fix for a client's cap", async () => {
    const job = { task: { kill_timeout: '2m' } };
    const folder = scratchFolder();
    const { client } = following((await checked(filesOf(job))).findings, job);
    const file = join(folder, 'client.hcl');
    writeFileSync(file, lines({ data_dir: folder }) + block('client', { enabled: true, ...client }));
    expect(await cli(['config', 'validate', file])).toMatchObject({ code: 0 });
  });

  test.for(['20s', '15m'])('budget -o nomad with --in-flight %s, and its comments', async (inFlight) => {
    const { stdout } = await lastcall([
      'budget',
      '--load-balancer',
      'consul',
      '--in-flight',
      inFlight,
      '-o',
      'nomad',
    ]);
    const comments = stdout.split('\n').filter((line) => line.startsWith('#'));
    const job = following(
      comments.map((fix) => ({ fix })),
      { inTask: SERVICE + stdout },
    );
    const { said, job: read } = await readBack(filesOf(job));
    const { ShutdownDelay, KillTimeout } = read.TaskGroups[0].Tasks[0];
    expect([said, ShutdownDelay / 1e9, KillTimeout / 1e9]).toEqual(['', 5, inFlight === '20s' ? 25 : 905]);
  });
});
