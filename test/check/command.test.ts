import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { dump } from 'js-yaml';
import { describe, test } from 'vitest';
import { RULES } from '../../src/check/rules.ts';
import { missing } from '../beds/programs.ts';
import { renderChart } from '../deploy/chart.ts';
import { blocksOf, runExample } from '../docs/examples.ts';
import { lastcall, ROOT, scratchFolder, startLastcall, until } from '../support/processes.ts';
import { deployment, ingress, pdb, PROBED, service, sleeps, takes, yamlOf } from './inputs.ts';

const FAULTY = yamlOf([deployment({ app: sleeps(40) })]);
const LONELY = yamlOf([deployment({ replicas: 1 }), service()]);

function folderOf(files) {
  const cwd = scratchFolder();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), text);
  }
  const check = (args, input?) => lastcall(['check', ...args], { cwd, input });
  const findings = async (args, input?) =>
    JSON.parse((await check([...args, '-o', 'json'], input)).stdout).findings.filter(
      ({ severity }) => severity !== 'info',
    );
  return { cwd, check, findings };
}

describe.concurrent('lastcall check', () => {
  test('fails on errors, and on less where asked', async ({ expect }) => {
    const { check } = folderOf({ 'faulty.yaml': FAULTY, 'lonely.yaml': LONELY });
    const { code, stdout } = await check(['faulty.yaml']);
    expect(code).toBe(1);
    expect(stdout).toMatch(
      /^faulty\.yaml:\d+: error grace-too-short: Deployment\/web\n {2}Stopping takes 40s.*\n {2}fix: Set /,
    );
    expect(stdout).toMatch(/may still be wrong[^]*1 error and 0 warnings in 1 object\n$/);
    expect((await check(['lonely.yaml'])).code).toBe(0);
    expect((await check(['lonely.yaml', '--fail-on', 'warning'])).code).toBe(1);
    expect((await check(['faulty.yaml', '--fail-on', 'never'])).code).toBe(0);
  });

  test('gives the same answer for a file however it was saved', async ({ expect }) => {
    const web = JSON.parse(JSON.stringify(deployment({ app: sleeps(40) })));
    const files = {
      'plain.yaml': FAULTY,
      'windows.YML': `\uFEFF---\n# nothing\n---\n${FAULTY}---\n`.replaceAll('\n', '\r\n'),
      'quoted.yaml': FAULTY.replace('seconds: 40', 'seconds: "40"'),
      'anchors.yaml': `x-hook: &hook { sleep: { seconds: 40 } }\n${FAULTY.replace(/sleep:\s+seconds: 40/, '<<: *hook')}`,
      'list.yaml': dump({ apiVersion: 'v1', kind: 'List', items: [web] }),
      'list.json': `\uFEFF${JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [web] }, undefined, '\t')}`,
    };
    const found = await folderOf(files).findings(['.']);
    expect(found.map(({ file }) => file)).toEqual(Object.keys(files).toSorted());
    expect(new Set(found.map(({ message }) => message)).size).toBe(1);
    for (const { file, line } of found) expect(files[file].split('\n')[line - 1]).toContain('preStop');
  });

  test("walks folders once, past other tools' files", async ({ expect }) => {
    const { cwd, check } = folderOf({
      'a/web.yaml': FAULTY,
      'a/values.yaml': 'replicas: 1',
      'Taskfile.yml': 'version: 3\ntasks: { build: { cmds: [make] } }',
      'tsconfig.json': '{ // comment\n}',
      'packer.hcl': 'not even { HCL',
      '.git/broken.yaml': '{',
      'node_modules/broken.yaml': '{',
    });
    symlinkSync(cwd, join(cwd, 'a/loop'));
    symlinkSync('nowhere', join(cwd, 'dangling.yaml'));
    expect(await check(['.', 'a/web.yaml'])).toMatchObject({
      code: 1,
      stderr: '',
      stdout: expect.stringContaining('1 error and 0 warnings in 1 object'),
    });
  });

  test('names each input that it cannot read, checks the others, and exits 2', async ({ expect }) => {
    const bomb = Array.from({ length: 20 }, (_, n) => `k${n + 1}: &k${n + 1} [${`*k${n},`.repeat(10)}]`);
    const { check } = folderOf({
      'bomb.yaml': ['k0: &k0 x', ...bomb].join('\n'),
      'broken.yaml': 'a: 1\n b: 2',
      'chart.yaml': 'kind: Deployment\nmetadata:\n  name: {{ .Release.Name }}\n',
      'envsubst.yaml': FAULTY.replace('replicas: 3', 'replicas: ${COUNT}'),
      'web.yaml': FAULTY,
    });
    const { code, stdout, stderr } = await check(['.', 'absent.yaml']);
    expect(code).toBe(2);
    expect(stderr.trimEnd().split('\n')).toEqual([
      expect.stringMatching(/^error: bomb\.yaml:7: the alias/),
      expect.stringMatching(/^error: broken\.yaml:2: bad indentation/),
      expect.stringMatching(/^error: chart\.yaml:3: this is a template/),
      expect.stringMatching(/^error: envsubst\.yaml:6: spec\.replicas must be .* render it first$/),
      'error: absent.yaml: there is no such file or folder',
    ]);
    expect(stdout).toMatch(/web\.yaml:\d+: error[^]*5 inputs could not be read/);
  });

  test.for([
    [['-'], 'nothing to check in standard input'],
    [[], 'name files or folders'],
    [['web.yaml', '--report', 'out.html'], 'name it with --explain'],
    [['web.yaml', '--explain', 'wep'], 'did you mean web?'],
    [['web.yaml', '--platform', 'amazon'], 'choose from aws'],
    [['web.yaml', '--baseline', 'none.json'], 'write it with --update-baseline'],
    [['web.yaml', '--baseline', 'web.yaml', '--update-baseline'], 'web.yaml:1: findings: is missing'],
    [
      ['web.yaml', '--baseline', 'future.json'],
      'future.json:1: version: is not one that this lastcall reads',
    ],
  ])('refuses %j', async ([args, words], { expect }) => {
    const { check } = folderOf({ 'web.yaml': FAULTY, 'future.json': '{"version": 2, "findings": []}' });
    expect(await check(args, '# nothing\n---\n')).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining(words),
    });
  });

  test('does not take a file for the selector of --spot', async ({ expect }) => {
    const { findings } = folderOf({ 'web.yaml': yamlOf([deployment({ grace: 300 })]) });
    expect(await findings(['--spot', 'web.yaml'])).toMatchObject([{ rule: 'grace-outlasts-node' }]);
    expect(await findings(['--spot', 'app=batch', 'web.yaml'])).toEqual([]);
  });

  test("points at Helm's templates", async ({ expect }) => {
    const rendered = `---\n# Source: shop/templates/service.yaml\n${yamlOf([service()])}---\n# Source: shop/templates/web.yaml\n${FAULTY}`;
    const lineIn = (text) => text.split('\n').findIndex((line) => line.includes('preStop')) + 1;
    const source = 'shop/templates/web.yaml';
    const { findings } = folderOf({ 'all.yaml': rendered });
    expect(await findings(['-'], rendered)).toMatchObject([{ file: source, line: lineIn(FAULTY) }]);
    expect(await findings(['all.yaml'])).toMatchObject([
      { file: 'all.yaml', line: lineIn(rendered), source },
    ]);
  });

  test('reads a Nomad job from standard input', async ({ expect }) => {
    const job = 'job "a" {\r\n  task "t" {\r\n    kill_timeout = "1m"\r\n  }\r\n}\r\n';
    expect(await folderOf({}).findings(['-'], job)).toMatchObject([{ rule: 'kill-timeout-capped', line: 3 }]);
  });

  test('with a baseline, reports only what is new or worse', async ({ expect }) => {
    const { cwd, check, findings } = folderOf({ 'web.yaml': yamlOf([deployment({ app: sleeps(28) })]) });
    const withBaseline = ['./web.yaml', '--baseline', 'known.json', '--fail-on', 'warning'];
    expect((await check(['.', '--baseline', 'known.json', '--update-baseline'])).code).toBe(0);
    expect(JSON.parse(readFileSync(join(cwd, 'known.json'), 'utf8'))).toEqual({
      version: 1,
      findings: [
        { rule: 'grace-too-short', severity: 'warning', file: 'web.yaml', object: 'Deployment/web' },
      ],
    });
    writeFileSync(join(cwd, 'web.yaml'), `# moved down\n${yamlOf([deployment({ app: sleeps(29) })])}`);
    expect(await check(withBaseline)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('1 in the baseline'),
    });
    writeFileSync(join(cwd, 'web.yaml'), FAULTY);
    expect(await findings(withBaseline)).toMatchObject([{ severity: 'error' }]);
    writeFileSync(join(cwd, 'known.json'), (await check(['web.yaml', '-o', 'json'])).stdout);
    expect(await findings(withBaseline)).toEqual([]);
  });

  test('writes SARIF', async ({ expect }) => {
    const { check } = folderOf({ 'my app/web.yaml': FAULTY, 'broken.yaml': 'a: b: c' });
    const { version, runs } = JSON.parse((await check(['.', '-o', 'sarif'])).stdout);
    expect(version).toBe('2.1.0');
    expect(runs[0].tool.driver.rules.map(({ id }) => id)).toEqual(Object.keys(RULES));
    expect(runs[0].invocations).toMatchObject([{ executionSuccessful: false }]);
    expect(runs[0].results).toMatchObject([
      {
        ruleId: 'grace-too-short',
        level: 'error',
        locations: [{ physicalLocation: { artifactLocation: { uri: 'my%20app/web.yaml' } } }],
      },
      { ruleId: 'unknown', level: 'note' },
    ]);
  });

  test('explains one workload, in the terminal and on a page', async ({ expect }) => {
    const web = deployment({ namespace: 'shop', app: sleeps(10), annotations: takes('25s') });
    const objects = [
      web,
      service(),
      ingress('alb', { 'alb.ingress.kubernetes.io/target-type': 'ip' }),
      pdb({ minAvailable: 3 }),
      deployment({ name: 'other', app: sleeps(99) }),
    ];
    const { cwd, check } = folderOf({ 'all.yaml': yamlOf(objects) });
    const { stdout } = await check(['all.yaml', '--explain', 'shop/web', '--report', 'web.html']);
    expect(stdout).toMatch(
      /would take 35s; deadline at 30s, 5s over[^]*withdraw[^]*delay[^]*preStop[^]*stop[^]*forced[^]*pdb-blocks-eviction/,
    );
    expect(stdout).not.toContain('other');
    expect(readFileSync(join(cwd, 'web.html'), 'utf8')).toContain('Deployment/shop/web');
  });

  test("keeps a name from moving the terminal's cursor", async ({ expect }) => {
    const { stdout } = await folderOf({}).check(
      ['-'],
      yamlOf([deployment({ name: 'a\u001b[2J\n::error::b', app: sleeps(40) })]),
    );
    expect(stdout).not.toContain('\u001b');
    expect(stdout).not.toMatch(/^\s*::error/m);
  });

  test('predicts the stop that run then carries out', async ({ expect }) => {
    const stubborn = (name) => `[sh, -c, 'trap "" TERM; touch ${name}; exec sleep 60']`;
    const group = `shutdown_delay: 300ms
tasks:
  app: { command: ${stubborn('app')}, leader: true, shutdown_delay: 200ms, kill_timeout: 400ms }
  worker: { command: ${stubborn('worker')}, kill_timeout: 300ms }
  logs: { command: ${stubborn('logs')}, lifecycle: { hook: prestart, sidecar: true }, shutdown_delay: 100ms, kill_timeout: 200ms }
`;
    const { cwd, check } = folderOf({ 'group.yaml': group });
    const { findings, timelines } = JSON.parse(
      (await check(['group.yaml', '--explain', 'group.yaml', '--node-deadline', '1s', '-o', 'json'])).stdout,
    );
    expect(findings[0].message).toContain('= 1.5s, but it gets only 1s');

    const run = startLastcall(['run', '-f', 'group.yaml', '-o', 'json'], { cwd });
    await until(() => ['app', 'worker', 'logs'].every((name) => existsSync(join(cwd, name))));
    const { timeline } = JSON.parse((await run.stop('SIGTERM')).stdout.trimEnd().split('\n').at(-1));
    const [predicted, measured] = [timelines[0].spans, timeline.spans].map((spans) =>
      spans.filter(({ phase }) => phase !== 'release'),
    );
    const story = (spans) =>
      spans.map(({ phase, subject, what, outcome }) => [phase, subject, what, outcome]);
    expect(story(measured)).toEqual(story(predicted));
    // A busy machine can only make a wait longer.
    const late = measured.map(
      ({ startMs, endMs }, index) => endMs - startMs - (predicted[index].endMs - predicted[index].startMs),
    );
    expect(Math.min(...late)).toBeGreaterThanOrEqual(-1);
    expect(timeline.durationMs).toBeGreaterThanOrEqual(timelines[0].durationMs);
    expect(timeline.durationMs).toBeLessThan(timelines[0].durationMs + 20_000);
  });

  test.skipIf(missing('helm'))(
    "finds nothing in lastcall's own chart, and reads the agent's limits from it",
    async ({ expect }) => {
      const values = {
        enableSqsTerminationDraining: true,
        queueURL: 'https://queue.example/1/q',
        heartbeatUntil: 600,
        budget: { enabled: true },
      };
      const input = yamlOf([...(await renderChart(values)), deployment({ grace: 3600 })]);
      expect(await folderOf({}).findings(['-', '--hook-timeout', '300'], input)).toMatchObject([
        { object: 'Deployment/web', message: expect.stringContaining('only 900s (heartbeats until 600s') },
      ]);
    },
  );

  test('leads with what hangs a drain, and says once what repeats', async ({ expect }) => {
    const lone = (name) => [deployment({ name, replicas: 1, app: PROBED }), service({ name })];
    const objects = [...lone('a'), ...lone('b'), deployment({ app: sleeps(40) }), pdb({ minAvailable: 3 })];
    const { stdout } = await folderOf({}).check(['-'], yamlOf(objects));
    expect(stdout.match(/(?:error|warning|info) [a-z]+(?:-[a-z]+)*(?=:)/g)).toEqual([
      'error pdb-blocks-eviction',
      'error grace-too-short',
      'warning single-replica',
      'info unknown',
    ]);
    expect(stdout).toMatch(
      /: 2 findings\n.*Deployment\/a\n.*Deployment\/b\n {4}It has 1 replica.*\n {4}fix: .*\n\n/,
    );
  });

  test('prints what its page shows', async ({ expect }) => {
    const { text } = blocksOf('docs/check.md').find(({ language }) => language === 'yaml');
    const { cwd } = folderOf({ 'web.yaml': text });
    for (const words of ['web.yaml --spot', 'web.yaml -o patch', '--explain web']) {
      const { stdout, output } = await runExample('docs/check.md', words, { cwd });
      expect(stdout).toBe(output);
    }
  });

  test("runs its page's examples on folders and baselines", async ({ expect }) => {
    const { cwd } = folderOf({
      'deploy/web.yaml': FAULTY,
      'jobs/web.nomad.hcl': 'job "web" {\n  task "app" {\n    kill_timeout = "1m"\n  }\n}\n',
      'group.yaml': 'tasks:\n  app: { command: [sleep, "1"] }\n',
    });
    const run = (words) => runExample('docs/check.md', words, { cwd });
    expect(await run('check deploy/ jobs')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('in 3 objects'),
    });
    expect(await run('--update-baseline')).toMatchObject({ code: 0 });
    expect(await run('--fail-on warning')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('1 in the baseline'),
    });
  });

  test.skipIf(missing('helm'))(
    "runs its page's example on a chart, and names the template",
    async ({ expect }) => {
      const { cwd } = folderOf({
        'chart/Chart.yaml': 'apiVersion: v2\nname: shop\nversion: 1.0.0\n',
        'chart/templates/web.yaml': `${yamlOf([service()])}---\n${FAULTY}`,
      });
      const { stdout } = await runExample('docs/check.md', 'helm template', {
        cwd,
        programs: ['helm'],
        env: { HOME: cwd },
      });
      expect(stdout).toMatch(/^shop\/templates\/web\.yaml:\d+: error grace-too-short/);
    },
  );

  test('has a section in the docs for each rule', ({ expect }) => {
    const headings = readFileSync(join(ROOT, 'docs/rules.md'), 'utf8').match(/(?<=^## ).*/gm);
    expect(headings).toEqual(Object.keys(RULES));
  });
});
