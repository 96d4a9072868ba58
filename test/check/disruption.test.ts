import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { LabelIndex } from '../../src/check/kubernetes/label-index.ts';
import { matches } from '../../src/lib/kubernetes/selector.ts';
import {
  checked,
  cronJob,
  deployment,
  GUARD_LABEL,
  hpa,
  ingress,
  namespaceOf,
  nodePool,
  pdb,
  PROBED,
  service,
  sleeps,
} from './inputs.ts';

const BLOCKS = ['error pdb-blocks-eviction'];
const MAY_BLOCK = ['warning pdb-blocks-eviction'];
const owned = (object, kind, name) => ({
  ...object,
  metadata: { ...object.metadata, ownerReferences: [{ kind, name, controller: true }] },
});

describe('a disruption budget', () => {
  test.each([
    [3, { minAvailable: 2 }, []],
    [3, { minAvailable: 3 }, BLOCKS],
    [3, { minAvailable: '3' }, BLOCKS],
    [3, { minAvailable: '66%' }, []],
    [3, { minAvailable: '67%' }, BLOCKS],
    [3, { maxUnavailable: '1%' }, []],
    [3, { maxUnavailable: 0 }, BLOCKS],
    [3, {}, BLOCKS],
    [0, { minAvailable: 1 }, []],
    [undefined, { minAvailable: 1 }, MAY_BLOCK],
    [undefined, { minAvailable: '100%' }, BLOCKS],
  ])('over %s replicas with %j', async (replicas, spec, expected) => {
    expect((await checked([deployment({ replicas }), pdb(spec)])).verdicts).toEqual(expected);
  });

  test('shows the rounding, and the count that would do', async () => {
    const { said } = await checked([deployment(), pdb({ minAvailable: '80%' })]);
    expect(said).toMatch(/80%, rounded up to 3, .*\(3 replicas\).*at least 5 replicas/);
  });

  test("counts an autoscaler's minimum, and every workload that it covers", async () => {
    const { verdicts, said } = await checked([deployment({ replicas: 9 }), hpa(2), pdb({ minAvailable: 2 })]);
    expect(verdicts).toEqual(BLOCKS);
    expect(said).toContain('the minimum of HorizontalPodAutoscaler/web');
    expect((await checked([deployment({ replicas: 1 }), hpa(3), pdb({ minAvailable: 2 })])).verdicts).toEqual(
      [],
    );
    const canary = deployment({ name: 'canary', labels: { app: 'web' }, replicas: 1 });
    expect((await checked([deployment(), canary, pdb({ minAvailable: 3 })])).verdicts).toEqual([]);
  });

  test.each([
    [{}, 1, true],
    [{ spec: { strategy: { type: 'Recreate' } } }, 1, false],
    [{ spec: { strategy: { rollingUpdate: { maxSurge: '0%' } } } }, 1, false],
    [{ pod: { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] } }, 1, false],
    [{ kind: 'StatefulSet' }, 1, false],
  ])('suggests guard only where it would help: %j, minAvailable %d', async (options, minAvailable, helps) => {
    const { verdicts, said } = await checked([
      deployment({ replicas: 1, ...options }),
      service(),
      pdb({ minAvailable }),
    ]);
    expect(verdicts).toEqual(BLOCKS);
    expect(said.includes('lastcall/guard')).toBe(helps);
  });

  test('is not opened by a Job that shares its labels', async () => {
    const migration = {
      ...deployment({ name: 'migrate', kind: 'Job', labels: { app: 'web' } }),
      apiVersion: 'batch/v1',
    };
    expect((await checked([deployment(), migration, pdb({ minAvailable: 3 })])).verdicts).toEqual(BLOCKS);
    expect((await checked([migration, pdb({ maxUnavailable: 0 })])).verdicts).toEqual(MAY_BLOCK);
  });

  const server = deployment({ labels: { app: 'web', part: 'server' } });
  const tidy = cronJob({ app: 'web' });
  const migration = {
    ...tidy,
    kind: 'Job',
    spec: { ...tidy.spec.jobTemplate.spec, ttlSecondsAfterFinished: 90 },
  };
  const agent = deployment({ name: 'agent', kind: 'DaemonSet', labels: { app: 'web' } });
  const { template } = server.spec;
  const bare = {
    apiVersion: 'v1',
    kind: 'Pod',
    ...template,
    metadata: { name: 'one', ...template.metadata },
  };
  const failed = { conditions: [{ reason: 'SyncFailed', message: 'found no controllers for pod "x"' }] };
  const leavingOut = (key) => ({
    matchLabels: { app: 'web' },
    matchExpressions: [{ key, operator: 'DoesNotExist' }],
  });

  test.each([
    ["a CronJob's pods", [server, tidy, pdb({ maxUnavailable: 1 })], BLOCKS],
    ['the same, with a percentage', [server, tidy, pdb({ minAvailable: '50%' })], BLOCKS],
    ['the same, with a whole minimum', [server, tidy, pdb({ minAvailable: 2 })], []],
    [
      'the same, left out',
      [server, tidy, pdb({ maxUnavailable: 1, selector: leavingOut('batch.kubernetes.io/job-name') })],
      [],
    ],
    ["a DaemonSet's pods", [server, agent, pdb({ maxUnavailable: 1 })], BLOCKS],
    [
      'the same, left out',
      [server, agent, pdb({ maxUnavailable: 1, selector: leavingOut('pod-template-generation') })],
      [],
    ],
    ['the pod of a Job that is soon deleted', [server, migration, pdb({ maxUnavailable: 1 })], []],
    ['only pods with no owner', [bare, pdb({ maxUnavailable: 1 })], MAY_BLOCK],
    ['what only its status shows', [server, { ...pdb({ maxUnavailable: 1 }), status: failed }], BLOCKS],
    ['both of its fields', [server, pdb({ maxUnavailable: 1, minAvailable: 1 })], BLOCKS],
  ])('cannot count %s', async (_, objects, expected) => {
    expect((await checked(objects)).verdicts).toEqual(expected);
  });

  test('is not told to take a form that cannot count its pods', async () => {
    expect((await checked([server, tidy, pdb({ minAvailable: 3 })])).said).toContain(
      'job-name, operator: DoesNotExist',
    );
    expect((await checked([bare, pdb({ minAvailable: 1 })])).said).not.toContain('maxUnavailable');
  });

  test('is not opened by more replicas of a StatefulSet', async () => {
    const { said } = await checked([
      deployment({ kind: 'StatefulSet', replicas: 1 }),
      pdb({ minAvailable: 1 }),
    ]);
    expect(said).not.toMatch(/replicas: 2|2 replicas/);
  });

  test('that guard gets past still keeps an autoscaler off its node', async () => {
    const objects = [
      namespaceOf('default', GUARD_LABEL),
      deployment({ replicas: 1 }),
      pdb({ minAvailable: 1 }),
    ];
    expect((await checked(objects)).verdicts).toEqual([]);
    expect((await checked([...objects, nodePool('a')])).said).toContain('Karpenter never picks its node');
  });

  test('is only a warning where somebody means to open it', async () => {
    const replaced = deployment({ replicas: 1, annotations: { 'lastcall/replace-first': 'true' } });
    expect((await checked([replaced, pdb({ minAvailable: 1 })])).verdicts).toEqual(MAY_BLOCK);
    expect((await checked([deployment(), owned(pdb({ maxUnavailable: 0 }), 'Kafka', 'k')])).verdicts).toEqual(
      MAY_BLOCK,
    );
    expect((await checked([deployment({ kind: 'DaemonSet' }), pdb({ maxUnavailable: 0 })])).verdicts).toEqual(
      [],
    );
  });

  test('must not share pods with another', async () => {
    const everything = pdb({ name: 'all', maxUnavailable: 1, selector: {} });
    const objects = [deployment(), pdb({ maxUnavailable: 1 })];
    expect((await checked([...objects, everything])).verdicts).toEqual(['error pdb-overlap']);
    expect((await checked([...objects, { ...everything, apiVersion: 'policy/v1beta1' }])).verdicts).toEqual([
      'warning pdb-selects-nothing',
    ]);
  });

  test('that selects nothing is a warning, unless its pods may come from elsewhere', async () => {
    const stray = pdb({ app: 'db', maxUnavailable: 1 });
    const operated = { apiVersion: 'example.com/v1', kind: 'Database', metadata: { name: 'db' } };
    expect((await checked([deployment(), stray])).verdicts).toEqual(['warning pdb-selects-nothing']);
    for (const objects of [
      [stray],
      [deployment(), stray, operated],
      [deployment(), { ...stray, status: { expectedPods: 2 } }],
    ]) {
      expect(await checked(objects)).toMatchObject({
        verdicts: [],
        unknown: expect.stringContaining('which pods'),
      });
    }
  });
});

describe('a single replica', () => {
  const lone = (options?) => deployment({ replicas: 1, app: { ...PROBED, ...sleeps(5) }, ...options });
  const replacedFirst = { annotations: { 'lastcall/replace-first': 'true' } };
  const guarded = namespaceOf('default', GUARD_LABEL);
  const autoscaler = deployment({ name: 'ca', app: { image: 'autoscaling/cluster-autoscaler:v1' } });
  const controller = lone({ pod: { serviceAccountName: 'web' } });
  const binding = {
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'ClusterRoleBinding',
    metadata: { name: 'web' },
    subjects: [{ kind: 'ServiceAccount', name: 'web' }],
  };
  const verdictOn = async (objects) => {
    const { findings, notes } = await checked(objects);
    return [...findings, ...notes].find(({ rule }) => rule === 'single-replica');
  };

  test.each([
    ['behind a Service', [lone(), service()], 'warning'],
    ['with a port', [lone({ replicas: undefined })], 'warning'],
    ['by its autoscaler', [deployment(), service(), hpa(undefined)], 'warning'],
    ['that serves nobody', [deployment({ replicas: 1 })], undefined],
    [
      'that serves only metrics',
      [lone(), service({ ports: [{ name: 'http-metrics', port: 80 }] })],
      undefined,
    ],
    ['that is a controller', [controller, service(), binding], 'info'],
    ['that is a controller with users', [controller, service(), binding, ingress('nginx')], 'warning'],
    ["that relies on lastcall's drain", [lone(replacedFirst), service()], 'info'],
    ['the same under Karpenter', [lone(replacedFirst), service(), nodePool('a')], 'warning'],
    ['the same under cluster-autoscaler', [lone(replacedFirst), service(), autoscaler], 'warning'],
    ['the same with guard', [lone(replacedFirst), service(), nodePool('a'), guarded], undefined],
    [
      'that opts out of guard',
      [lone({ annotations: { 'lastcall/replace-first': 'no' } }), service(), guarded],
      'warning',
    ],
  ])('%s', async (_, objects, severity) => {
    expect((await verdictOn(objects))?.severity).toBe(severity);
  });

  test.each([
    { kind: 'StatefulSet' },
    { app: { image: 'docker.io/library/postgres:18' } },
    { app: { image: 'valkey/valkey@sha256:0' } },
    { pod: { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] } },
    { spec: { strategy: { type: 'Recreate' } } },
    { spec: { strategy: { rollingUpdate: { maxSurge: 0 } } } },
  ])('is not told to run twice: %j', async (options) => {
    const { severity, fix } = await verdictOn([lone(options), service(), ingress('nginx')]);
    expect(severity).toBe('info');
    expect(fix).toMatch(/^Do not just add replicas/);
  });
});

test("several replicas with no budget are paced only by lastcall's drain and guard", async () => {
  const rulesOf = async (...more) =>
    (await checked([deployment({ app: PROBED }), service(), ...more])).notes.map(({ rule }) => rule);
  expect(await rulesOf()).toEqual([]);
  expect(await rulesOf(nodePool('a'))).toEqual(['no-disruption-budget']);
  expect(await rulesOf(nodePool('a'), pdb({ maxUnavailable: 1 }))).toEqual([]);
  expect(await rulesOf(nodePool('a'), namespaceOf('default', GUARD_LABEL))).toEqual([]);
});

describe('objects are linked', () => {
  test('when only some name their namespace', async () => {
    expect((await checked([deployment({ namespace: 'shop' }), pdb({ minAvailable: 3 })])).verdicts).toEqual(
      BLOCKS,
    );
  });

  test('within each environment of a repository', async () => {
    const { findings } = await checked({
      'prod/app.yaml': [deployment({ replicas: 3 })],
      'prod/pdb.yaml': [pdb({ minAvailable: 2 })],
      'test/app.yaml': [deployment({ replicas: 1 })],
      'test/pdb.yaml': [pdb({ minAvailable: 1 })],
    });
    expect(findings).toMatchObject([{ file: 'test/pdb.yaml', severity: 'error' }]);
  });

  test('with no error where a Kustomize patch may change the answer', async () => {
    const patch = {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { name: 'web' },
      spec: { template: { spec: { containers: [{ name: 'app', ...sleeps(99) }] } } },
    };
    const { verdicts, unknown } = await checked({
      'base/app.yaml': [deployment(), pdb({ minAvailable: 3 })],
      'prod/patch.yaml': [patch],
    });
    expect(verdicts).toEqual(MAY_BLOCK);
    expect(unknown).toContain('what a Kustomize patch changes');
  });

  test('to their owners, so that a dump reports each fault once', async () => {
    const web = deployment({ app: sleeps(40) });
    const pod = (name, kind, owner, labels) =>
      owned(
        { apiVersion: 'v1', kind: 'Pod', metadata: { name, labels }, spec: web.spec.template.spec },
        kind,
        owner,
      );
    const { findings } = await checked([
      web,
      owned(deployment({ name: 'web-5d', kind: 'ReplicaSet', app: sleeps(40) }), 'Deployment', 'web'),
      pod('web-5d-a', 'ReplicaSet', 'web-5d', { 'pod-template-hash': '5d' }),
      pod('db-1', 'Cluster', 'db', {}),
      pod('db-2', 'Cluster', 'db', {}),
    ]);
    expect(findings.map(({ object }) => object)).toEqual(['Deployment/web', 'Cluster/db']);
  });

  test('by an index that finds what trying every workload would', () => {
    const [key, value] = [fc.constantFrom('a', 'b', 'c'), fc.constantFrom('1', '2', '')];
    const workload = fc.record({ namespace: fc.constantFrom('x', 'y'), labels: fc.dictionary(key, value) });
    const requirement = fc.record({
      key,
      operator: fc.constantFrom('In', 'NotIn', 'Exists', 'DoesNotExist'),
      values: fc.array(value, { maxLength: 3 }),
    });
    fc.assert(
      fc.property(
        fc.array(workload, { maxLength: 60, size: 'max' }),
        fc.array(requirement, { maxLength: 3 }),
        (workloads, selector) => {
          const positions = (found) => found.map((it) => workloads.indexOf(it)).toSorted((a, b) => a - b);
          const expected = workloads.filter(
            ({ namespace, labels }) => namespace === 'x' && matches(selector, labels),
          );
          expect(positions(new LabelIndex(workloads).select('x', selector))).toEqual(positions(expected));
        },
      ),
    );
  });

  test('whatever else has been put in their fields', async () => {
    const sound = [
      deployment({ app: sleeps(5) }),
      service({ type: 'LoadBalancer' }),
      pdb({ minAvailable: 1 }),
      hpa(2),
    ];
    const pathsIn = (value, path = []) =>
      typeof value === 'object' && value
        ? Object.keys(value).flatMap((key) => [[...path, key], ...pathsIn(value[key], [...path, key])])
        : [];
    await fc.assert(
      fc.asyncProperty(
        fc.constantFrom(...pathsIn(sound)),
        fc.jsonValue({ maxDepth: 2 }),
        async (path, junk) => {
          const objects = structuredClone(sound);
          path.slice(0, -1).reduce((parent, key) => parent[key], objects)[path.at(-1)] = junk;
          const { findings, problems } = await checked(objects);
          expect(JSON.stringify(findings)).not.toMatch(/NaN|\[object/);
          for (const problem of problems) expect(problem).toMatch(/^app\.yaml:\d+: .* must be/);
        },
      ),
      { numRuns: 400 },
    );
  });
});
