import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startControlPlane } from '../beds/control-plane.ts';
import { missing } from '../beds/programs.ts';
import { checked, yamlOf } from '../check/inputs.ts';
import { runExample } from '../docs/examples.ts';
import { lastcall, scratchFolder } from '../support/processes.ts';

const PAGE = 'docs/budget.md';
const sleep = (seconds) => ({ preStop: { sleep: { seconds } } });
const OWN_HOOK = { preStop: { exec: { command: ['/app/flush'] } } };
const POST_START = { postStart: { exec: { command: ['/app/warm'] } } };

function web(lifecycle, grace, namespace) {
  const labels = { app: 'web' };
  const readinessProbe = { httpGet: { port: 80 } };
  const containers = [
    { name: 'web', image: 'web:1', lifecycle, readinessProbe },
    { name: 'metrics', image: 'metrics:1' },
  ];
  const template = { metadata: { labels }, spec: { terminationGracePeriodSeconds: grace, containers } };
  const spec = { replicas: 3, selector: { matchLabels: labels }, template };
  return { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'web', namespace }, spec };
}

function waitsOf({ spec: { template } }) {
  const { containers, terminationGracePeriodSeconds } = template.spec;
  expect(containers.map(({ image }) => image)).toEqual(['web:1', 'metrics:1']);
  return [containers[0].lifecycle, terminationGracePeriodSeconds];
}

const CASES = [
  ['no hook', [undefined, undefined], [sleep(25), 90]],
  ['only a postStart hook', [POST_START, 30], [{ ...POST_START, ...sleep(25) }, 90]],
  ['a shorter sleep', [sleep(5), 30], [sleep(25), 90]],
  ['a longer sleep', [sleep(40), 45], [sleep(40), 105]],
  ['a long grace period', [undefined, 600], [sleep(25), 625]],
  ['a hook of its own', [OWN_HOOK, 30], [OWN_HOOK, 90]],
];

describe.skipIf(missing('kubernetes')).concurrent('budget -o patch, as its page applies it', () => {
  let plane;
  beforeAll(async () => {
    plane = await startControlPlane({ controllers: false, scheduler: false });
  });
  afterAll(() => plane?.stop());

  async function deployed(lifecycle, grace) {
    const namespace = await plane.namespace();
    await plane.create(web(lifecycle, grace, namespace));
    const env = { KUBECONFIG: plane.kubeconfig, KUBECACHEDIR: scratchFolder() };
    const options = {
      programs: ['kubectl'],
      env,
      fill: { 'deployment web': `deployment web -n ${namespace}` },
    };
    return {
      run: (words) => runExample(PAGE, words, options),
      read: () => plane.get('Deployment', 'web', namespace),
    };
  }

  test.for(CASES)('kubectl patch, on a container with %s', async ([, [lifecycle, grace], after]) => {
    const { run, read } = await deployed(lifecycle, grace);
    const { code, stderr } = await run('--workload -');
    expect([code, stderr.includes('keeps it')]).toEqual([0, lifecycle === OWN_HOOK]);
    expect(waitsOf(await read())).toEqual(after);
  });

  test.for(CASES)('kubectl kustomize, on a container with %s', async ([, [lifecycle, grace], after]) => {
    const cwd = scratchFolder();
    writeFileSync(join(cwd, 'web.yaml'), yamlOf([web(lifecycle, grace, 'shop')]));
    writeFileSync(
      join(cwd, 'kustomization.yaml'),
      'resources: [web.yaml]\npatches: [{ path: shutdown.yaml }]',
    );
    await runExample(PAGE, '> shutdown.yaml', { cwd });
    const { stdout, stderr } = await plane.kubectl(['kustomize', cwd]).exited;
    expect(stderr).toBe('');
    expect(waitsOf(load(stdout))).toEqual(after);
  });

  test('without the workload it adds the hook, and check finds the delay long enough', async () => {
    const { run, read } = await deployed();
    const annotations = { 'alb.ingress.kubernetes.io/target-type': 'ip' };
    const delayFindings = async () => {
      const deployment = await read();
      const metadata = { name: 'web', namespace: deployment.metadata.namespace };
      const defaultBackend = { service: { name: 'web', port: { number: 80 } } };
      const { verdicts } = await checked([
        deployment,
        {
          apiVersion: 'v1',
          kind: 'Service',
          metadata,
          spec: { selector: { app: 'web' }, ports: [{ port: 80 }] },
        },
        {
          apiVersion: 'networking.k8s.io/v1',
          kind: 'Ingress',
          metadata: { ...metadata, annotations },
          spec: { ingressClassName: 'alb', defaultBackend },
        },
      ]);
      return verdicts;
    };
    const before = await delayFindings();
    expect(before).toContainEqual(expect.stringContaining('delay-too-short'));
    expect(await run('-p "$(lastcall')).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/even if they are longer.*any other preStop hook.*--workload/),
    });
    expect(waitsOf(await read())).toEqual([sleep(25), 90]);
    expect(await delayFindings()).toEqual(before.filter((verdict) => !verdict.includes('delay-too-short')));
  });

  test("without the workload it is refused rather than replace a container's own hook", async () => {
    const { run, read } = await deployed(OWN_HOOK, 30);
    const { code, stderr } = await run('-p "$(lastcall');
    expect([code, stderr]).toEqual([1, expect.stringContaining('may not specify more than 1 handler type')]);
    expect(waitsOf(await read())).toEqual([OWN_HOOK, 30]);
  });
});

test.concurrent.for([
  [
    [web()],
    [],
    'its containers are web (Deployment web), metrics (Deployment web): name one with --container',
  ],
  [[web()], ['--container', 'wbe'], 'name one with --container'],
  [[web(), web()], ['--container', 'web'], 'give a file with one workload'],
  [[], [], 'there is no Deployment'],
])('--workload does not guess the container (%#)', async ([objects, args, complaint]) => {
  const command = ['budget', '--load-balancer', 'alb', '-o', 'patch', '--workload', '-', args].flat();
  expect(await lastcall(command, { input: yamlOf(objects) })).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining(complaint),
  });
});
