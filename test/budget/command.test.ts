import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'vitest';
import { inSeconds } from '../../src/budget/figure.ts';
import { LOAD_BALANCERS } from '../../src/budget/figures.ts';
import { serveAws } from '../fakes/aws/server.ts';
import { AwsStandIn } from '../fakes/aws/stand-in.ts';
import { systemClock } from '../../src/lib/time/clock.ts';
import { checked } from '../check/inputs.ts';
import { runExample } from '../docs/examples.ts';
import { lastcall, ROOT, scratchFolder } from '../support/processes.ts';

const budget = (...args) => lastcall(['budget', ...args]);
const delay = (value) => ({ apiServerArguments: { 'shutdown-delay-duration': [value] } });
const grace = (value) => ({ gracefulTerminationDuration: value });

function saved(content) {
  const file = join(scratchFolder(), 'file');
  writeFileSync(file, typeof content === 'string' ? content : JSON.stringify(content));
  return file;
}

const infrastructure = (type, controlPlaneTopology) =>
  saved({
    kind: 'Infrastructure',
    metadata: { name: 'cluster' },
    spec: { platformSpec: { type } },
    status: { controlPlaneTopology },
  });

describe.concurrent('lastcall budget', () => {
  test('shows the sum, the source of each term, and what spot machines cannot do', async ({ expect }) => {
    const { code, stdout } = await budget('--platform', 'AWS');
    expect(code).toBe(0);
    expect(stdout).toContain('delay 129s + in-flight 60s + margin 5s = grace 194s');
    expect(stdout).toMatch(
      /propagation +129s +reported +AWS's figure[^]*On spot machines no setting can work/,
    );
  });

  test('says what it assumed, in every format, unless a load balancer is named', async ({ expect }) => {
    const assumed = /assumes a Network Load Balancer.*--load-balancer: alb gives 25s/;
    expect((await budget('--platform', 'aws')).stdout).toMatch(assumed);
    expect(JSON.parse((await budget('--platform', 'aws', '-o', 'json')).stdout).assumption).toMatch(assumed);
    expect((await budget('--platform', 'aws', '-o', 'env')).stderr).toMatch(assumed);
    expect((await budget('--platform', 'gcp')).stdout).toContain('assumes a passthrough load balancer');
    expect((await budget('--load-balancer', 'nlb')).stdout).not.toContain('assumes');
  });

  test('prints what its page shows', async ({ expect }) => {
    const { stdout, output } = await runExample('docs/budget.md', '--in-flight 30s');
    expect(stdout).toBe(output);
  });

  test("derives a delay from a balancer's health checks", async ({ expect }) => {
    const checks = [
      '--health-check-interval',
      '10',
      '--health-check-threshold',
      '2',
      '--health-check-timeout',
      '10s',
    ];
    const { stdout } = await budget(
      '--load-balancer',
      'haproxy',
      ...checks,
      '--in-flight',
      '1m30s',
      '-o',
      'env',
    );
    expect(stdout).toBe(
      'LASTCALL_SHUTDOWN_DELAY=30s\nLASTCALL_SHUTDOWN_TIMEOUT=90s\nLASTCALL_GRACE_PERIOD=125s\n',
    );
  });

  test('reads a live target group', async ({ expect }) => {
    const cloud = new AwsStandIn(systemClock);
    const server = await serveAws(cloud);
    const healthCheck = { intervalSeconds: 5, timeoutSeconds: 2, unhealthyThreshold: 3 };
    const { arn } = cloud.addBalancer({ name: 'web', kind: 'alb', healthCheck });
    const ask = (...args) =>
      lastcall(['budget', '--target-group', ...args, '-o', 'json'], { env: server.env });
    try {
      expect(JSON.parse((await ask(arn)).stdout)).toMatchObject({ loadBalancer: 'alb', delayMs: 42_000 });
      expect(JSON.parse((await ask('web', '--removal', 'deregistration')).stdout)).toMatchObject({
        delayMs: 25_000,
      });
      expect(await ask('absent')).toMatchObject({ code: 1, stdout: '' });
    } finally {
      await server.close();
    }
  });

  test('proposes nothing where no setting can work', async ({ expect }) => {
    const impossible = await budget('--load-balancer', 'nlb', '--spot', '-o', 'patch');
    expect(impossible).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringContaining('No setting can work'),
    });
    const tight = await budget('--load-balancer', 'alb', '--in-flight', '100', '--spot');
    expect(tight).toMatchObject({ code: 1, stderr: expect.stringContaining('pass --in-flight 90s') });
    expect((await budget('--load-balancer', 'alb', '--in-flight', '90s', '--spot')).code).toBe(0);
  });

  test('prints a Nomad fragment that check accepts', async ({ expect }) => {
    const { stdout } = await budget('--load-balancer', 'consul', '--in-flight', '20s', '-o', 'nomad');
    const job = `job "a" {\n group "g" {\n count = 2\n task "t" {\n service {}\n${stdout}}\n}\n}`;
    expect(await checked({ 'a.nomad': job }, { nodeDeadlineMs: 30_000 })).toMatchObject({
      verdicts: [],
      problems: [],
    });
    expect((await checked({ 'a.nomad': job }, { nodeDeadlineMs: 29_000 })).verdicts).toHaveLength(1);
  });

  test.for([
    [['--platform', 'aws', '--health-check-interval', '5s'], 'need --load-balancer'],
    [['--load-balancer', 'nlb', '-o', 'observed-config'], 'platform and topology alone'],
    [['--platform', 'aws', '--watch'], '--watch needs --configmap'],
    [['--configmap', 'budget'], 'NAMESPACE/NAME'],
    [['--kubeconfig', 'absent'], 'pass --platform'],
    [['--infrastructure', saved('')], 'there is nothing in it'],
    [['--infrastructure', saved('kind: Pod')], 'this is not an Infrastructure object'],
  ])('refuses bad usage (%#)', async ([args, words], { expect }) => {
    expect(await lastcall(['budget', args].flat())).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining(words),
    });
  });

  test('has the figure of each balancer in its docs', ({ expect }) => {
    const page = readFileSync(join(ROOT, 'docs/budget.md'), 'utf8');
    for (const [kind, { propagation }] of Object.entries(LOAD_BALANCERS)) {
      expect(page).toMatch(
        new RegExp(`\\| \`${kind}\` +\\| ${inSeconds(propagation.ms)} +\\| ${propagation.basis} `),
      );
    }
  });
});

describe.concurrent('-o observed-config', () => {
  const observe = (existing, ...args) =>
    budget('-o', 'observed-config', '--existing', saved(existing), ...args);
  const AWS = { ...delay('129s'), ...grace('194') };
  const GCP = { ...delay('95s'), ...grace('160') };
  const SINGLE = { ...delay('0s'), ...grace('15') };

  // The cases of OpenShift's operator: six for the grace period, then six for the delay.
  test.for([
    [{}, '', '', {}],
    [grace('135'), '', '', {}],
    [grace('135'), 'AWS', '', AWS],
    [{}, '', 'SingleReplica', SINGLE],
    [{}, 'AWS', 'SingleReplica', SINGLE],
    [grace('70'), 'GCP', '', GCP],
    [delay('70s'), '', '', {}],
    [delay('70s'), 'AWS', '', AWS],
    ['', '', '', {}],
    ['', '', 'SingleReplica', SINGLE],
    ['', 'AWS', 'SingleReplica', SINGLE],
    [delay('70s'), 'GCP', '', GCP],
  ])('%j on %j, %j', async ([existing, platform, topology, expected], { expect }) => {
    const { code, stdout, stderr } = await observe(
      existing,
      '--infrastructure',
      infrastructure(platform, topology),
    );
    expect({ code, stderr, config: JSON.parse(stdout) }).toEqual({ code: 0, stderr: '', config: expected });
  });

  test('reports a malformed value, overwrites it, and prints nothing else', async ({ expect }) => {
    const existing =
      'servingInfo: {}\ngracefulTerminationDuration: 135\napiServerArguments:\n  shutdown-delay-duration: 70s\n';
    const { code, stdout, stderr } = await observe(existing, '--platform', 'aws');
    expect({ code, config: JSON.parse(stdout) }).toEqual({ code: 0, config: AWS });
    expect(stderr).toMatch(/file:4: .*must be a list of strings.*\n.*file:2: .*must be a string/);
  });

  test('is empty for no such object', async ({ expect }) => {
    const { stdout } = await observe(
      AWS,
      '--infrastructure',
      saved('apiVersion: v1\nitems: []\nkind: List\n'),
    );
    expect(stdout).toBe('{}\n');
  });
});
