import { afterAll, beforeAll, describe, test } from 'vitest';
import { startControlPlane } from '../beds/control-plane.ts';
import { missing } from '../beds/programs.ts';
import { lastcall, until } from '../support/processes.ts';
import { deployment, ingress, pdb, runs, service, sleeps } from './inputs.ts';

describe.skipIf(missing('kubernetes')).concurrent('lastcall check against a real control plane', () => {
  let plane;
  beforeAll(async () => void (plane = await startControlPlane({ scheduler: false })));
  afterAll(() => plane?.stop());

  const placed = (namespace, objects) =>
    plane.createAll(objects.map((it) => ({ ...it, metadata: { ...it.metadata, namespace } })));
  const check = (kubeconfig, ...args) =>
    lastcall(['check', '--cluster', '--kubeconfig', kubeconfig, '-o', 'json', ...args]);
  const verdictsIn = ({ stdout }) =>
    JSON.parse(stdout).findings.flatMap(({ severity, rule, object }) =>
      severity === 'info' ? [] : `${severity} ${rule} ${object}`,
    );

  test('finds in the cluster what it finds in a dump of it, and only lists', async ({ expect }) => {
    const namespace = await plane.namespace('shop');
    const front = ingress('alb', { 'alb.ingress.kubernetes.io/target-type': 'ip' });
    await placed(namespace, [
      deployment({ app: runs('sleep', '20'), grace: 20 }),
      service(),
      front,
      pdb({ minAvailable: 3 }),
    ]);
    await until(async () => (await plane.list('Pod', { namespace })).length === 3);
    const user = await plane.addUser('lister', [{ apiGroups: ['*'], resources: ['*'], verbs: ['list'] }]);
    const live = await check(user.kubeconfig, '-n', namespace);
    const expected = [
      'error grace-too-short Deployment/shop/web',
      'error pdb-blocks-eviction PodDisruptionBudget/shop/web',
      'warning delay-too-short Deployment/shop/web',
    ];
    expect(live).toMatchObject({ code: 1, stderr: '' });
    expect(verdictsIn(live).toSorted()).toEqual(expected);
    const objects = verdictsIn(live).map((verdict) => verdict.split(' ')[2]);
    expect(objects).toEqual(objects.toSorted());
    for (const format of ['yaml', 'json']) {
      const dump = await plane.kubectl([
        'get',
        'all,pdb,ingress',
        '-n',
        namespace,
        '-o',
        format,
        '--show-managed-fields',
      ]).exited;
      expect(
        verdictsIn(await lastcall(['check', '-', '-o', 'json'], { input: dump.stdout })).toSorted(),
      ).toEqual(expected);
    }
  });

  test('agrees with the disruption controller on which budgets can never open', async ({ expect }) => {
    const namespace = await plane.namespace();
    const specs = [
      { minAvailable: 2 },
      { minAvailable: 3 },
      { minAvailable: '66%' },
      { minAvailable: '67%' },
      { maxUnavailable: '1%' },
      { maxUnavailable: '0%' },
      {},
    ];
    await placed(namespace, [
      deployment(),
      ...specs.map((spec, index) => pdb({ name: `b${index}`, ...spec })),
    ]);
    await until(async () => (await plane.list('Pod', { namespace })).length === 3);
    const status = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
    for (const { metadata } of await plane.list('Pod', { namespace })) {
      await plane.patch('Pod', { name: metadata.name, namespace, subresource: 'status' }, { status });
    }
    const budgets = await until(async () => {
      const all = await plane.list('PodDisruptionBudget', { namespace });
      return all.every((budget) => budget.status.currentHealthy === 3) && all;
    });
    const closed = budgets
      .filter((budget) => budget.status.disruptionsAllowed === 0)
      .map(({ metadata }) => metadata.name);
    expect(closed).toEqual(['b1', 'b3', 'b5', 'b6']);
    expect(verdictsIn(await check(plane.kubeconfig, '-n', namespace)).toSorted()).toEqual([
      ...closed.map((name) => `error pdb-blocks-eviction PodDisruptionBudget/${namespace}/${name}`),
      `error pdb-overlap Deployment/${namespace}/web`,
    ]);
  });

  test('takes the spot notice from the nodes', async ({ expect }) => {
    const namespace = await plane.namespace();
    const labels = { pool: 'cheap', 'karpenter.sh/capacity-type': 'spot' };
    await plane.create({
      kind: 'Node',
      metadata: { name: 'n1', labels },
      spec: { providerID: 'aws:///a/i-1' },
    });
    const tolerations = [{ operator: 'Exists' }];
    await placed(namespace, [
      deployment({ grace: 300, pod: { nodeSelector: { pool: 'cheap' }, tolerations } }),
    ]);
    expect(verdictsIn(await check(plane.kubeconfig, '-n', namespace))).toEqual([
      `error grace-outlasts-node Deployment/${namespace}/web`,
    ]);
  });

  test('says what it was not allowed to see', async ({ expect }) => {
    const namespace = await plane.namespace();
    await placed(namespace, [deployment({ replicas: 0 })]);
    const user = await plane.addUser('tenant', [{ apiGroups: ['*'], resources: ['*'], verbs: ['list'] }], {
      namespace,
    });
    expect(await check(user.kubeconfig, '-n', namespace)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('would not list'),
    });
    expect(await check(user.kubeconfig)).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringContaining('Grant it the RBAC rule'),
    });
    expect(await check(plane.kubeconfig, '-n', 'absent')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('in the namespace absent'),
    });
  });

  test("passes a Deployment once kubectl has applied budget's patch", async ({ expect }) => {
    const namespace = await plane.namespace();
    const front = ingress('alb', { 'alb.ingress.kubernetes.io/target-type': 'ip' });
    await placed(namespace, [deployment({ replicas: 0, app: runs('sleep', '5') }), service(), front]);
    expect(verdictsIn(await check(plane.kubeconfig, '-n', namespace))).toHaveLength(1);
    const { stdout: patch } = await lastcall(['budget', '--load-balancer', 'alb', '-o', 'patch']);
    expect(
      await plane.kubectl(['patch', 'deployment/web', '-n', namespace, '-p', patch]).exited,
    ).toMatchObject({ code: 0 });
    const { spec } = (await plane.get('Deployment', 'web', namespace)).spec.template;
    expect(spec).toMatchObject({
      terminationGracePeriodSeconds: 90,
      containers: [{ image: 'shop/web:1', ...sleeps(25) }],
    });
    expect(verdictsIn(await check(plane.kubeconfig, '-n', namespace))).toEqual([]);
  });
});
