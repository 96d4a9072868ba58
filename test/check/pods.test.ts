import { describe, expect, test } from 'vitest';
import {
  awsService,
  checked,
  deployment,
  ingress,
  IP_TARGETS,
  PROBED,
  runs,
  service,
  sleeps,
  takes,
  yamlOf,
} from './inputs.ts';

const sidecar = (name, more) => ({ name, image: `example/${name}:1`, restartPolicy: 'Always', ...more });

describe('the grace period', () => {
  const ERROR = ['error grace-too-short'];
  const WARNING = ['warning grace-too-short'];

  test.each([
    ['a sleep as long as the default', { app: runs('sh', '-c', 'sleep 30') }, ERROR],
    ['the same sleep with room after it', { app: runs('sleep', '30'), grace: 45 }, []],
    ['a sleep that leaves two seconds', { app: sleeps(28) }, WARNING],
    ['a sleep and a timeout that just fit', { app: sleeps(10), annotations: takes('20s') }, []],
    ['one second more', { app: sleeps(11), annotations: takes('20s') }, ERROR],
    ['quoted numbers', { app: sleeps('50'), grace: '45' }, ERROR],
    ['no grace at all, and no wait', { grace: 0 }, WARNING],
    ['no grace at all, and a sleep', { grace: 0, app: sleeps(1) }, ERROR],
    ['a sleep for ever', { app: runs('sleep', 'infinity') }, ERROR],
    [
      'containers that sleep side by side',
      { app: sleeps(20), beside: [{ name: 'b', image: 'b', ...sleeps(20) }] },
      [],
    ],
    [
      'a sleep after the application is stopped',
      { app: runs('sh', '-c', 'nginx -s quit; sleep 60') },
      WARNING,
    ],
    [
      'a shipper that sleeps only to go last',
      { beside: [{ name: 'logs', image: 'fluent/fluent-bit:4', ...sleeps(60) }] },
      WARNING,
    ],
    [
      "a sidecar's sleep, which starts with the others",
      { app: sleeps(20), pod: { initContainers: [sidecar('s', sleeps(20))] } },
      [],
    ],
    [
      'the default timeout of ingress-nginx',
      { app: { image: 'ingress-nginx/controller:v1@sha256:0' }, grace: 60 },
      WARNING,
    ],
    [
      'lastcall run with too long a stop',
      {
        app: {
          command: [
            'tini',
            '--',
            'lastcall',
            'run',
            '--shutdown-delay',
            '9s',
            '--kill-timeout=25s',
            '--',
            'node',
          ],
        },
      },
      ERROR,
    ],
    [
      'lastcall run under a deadline',
      { app: { command: ['lastcall', 'run', '--shutdown-delay=9s', '--deadline', '28s', '--', 'node'] } },
      [],
    ],
  ])('%s', async (_, options, expected) => {
    expect((await checked([deployment(options)])).verdicts).toEqual(expected);
  });

  test('shows the sum, the default, the line and the fix', async () => {
    const annotations = {
      ...takes('15s'),
      'lastcall/app-shutdown-timeout.a': '4',
      'lastcall/app-shutdown-timeout.b': '3s',
    };
    const objects = [
      deployment({ app: sleeps(10), annotations, pod: { initContainers: [sidecar('a'), sidecar('b')] } }),
    ];
    const { findings } = await checked(objects);
    expect(findings).toEqual([
      {
        rule: 'grace-too-short',
        severity: 'error',
        file: 'app.yaml',
        line:
          yamlOf(objects)
            .split('\n')
            .findIndex((line) => line.includes('preStop')) + 1,
        object: 'Deployment/web',
        message:
          'Stopping takes 10s (preStop of app) + 15s (lastcall/app-shutdown-timeout of app) + 3s (lastcall/app-shutdown-timeout.b of b) + ' +
          '4s (lastcall/app-shutdown-timeout.a of a) = 32s but the grace period is 30s (the default).',
        fix: 'Set terminationGracePeriodSeconds: 37, or take 7s off those waits.',
      },
    ]);
  });

  test('takes a budget from the ConfigMap that a container names', async () => {
    const data = { LASTCALL_SHUTDOWN_DELAY: '129s', LASTCALL_SHUTDOWN_TIMEOUT: '60s' };
    const { said } = await checked([
      deployment({ app: { envFrom: [{ configMapRef: { name: 'budget' } }] } }),
      { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'budget' }, data },
    ]);
    expect(said).toContain('terminationGracePeriodSeconds: 194');
  });

  const run = 'lastcall run --shutdown-delay 20s --kill-timeout 30s -- node server.js';
  const variable = (name, value) => ({ env: [{ name, value }] });
  test.each([
    ['in a shell', { command: ['sh', '-c', `exec ${run}`] }],
    ['by npx', { command: ['npx'], args: run.split(' ') }],
    ["as its image's entry point", { image: 'shop/lastcall:1', args: run.split(' ').slice(1) }],
    [
      'with a flag from a variable',
      { command: run.replace('20s', '$(WAIT)').split(' '), ...variable('WAIT', '20s') },
    ],
    ['as the time that the library is told it has', variable('LASTCALL_GRACE_PERIOD', '50s')],
    [
      "from a ConfigMap's key",
      {
        env: [
          {
            name: 'LASTCALL_SHUTDOWN_TIMEOUT',
            valueFrom: { configMapKeyRef: { name: 'app', key: 'stop-timeout' } },
          },
        ],
      },
    ],
  ])("counts lastcall's own waits %s", async (_, app) => {
    const settings = {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: 'app' },
      data: { 'stop-timeout': '50s' },
    };
    const { verdicts, said } = await checked([deployment({ app }), settings]);
    expect(verdicts).toEqual(ERROR);
    expect(said).toContain('terminationGracePeriodSeconds: 55');
  });

  test('counts the group file that lastcall run is given', async () => {
    const group = 'shutdown_delay: 20s\ntasks:\n  app: { command: [node], kill_timeout: 30s }\n';
    const app = { command: ['lastcall', 'run', '-f', '/etc/lastcall/group.yaml'] };
    const web = deployment({ app, pod: { volumes: [{ name: 'group', configMap: { name: 'group' } }] } });
    const configMap = {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: 'group' },
      data: { 'group.yaml': group },
    };
    for (const input of [[web, configMap], { 'web.yaml': [web], 'image/group.yaml': group }]) {
      expect((await checked(input)).said).toMatch(/= 50s but.*terminationGracePeriodSeconds: 55/);
    }
    const passed = deployment({ app: { ...app, ...variable('LASTCALL_SHUTDOWN_DELAY', '40s') } });
    const silent = group.replace('shutdown_delay: 20s\n', '');
    expect((await checked({ 'web.yaml': [passed], 'group.yaml': silent })).said).toContain('= 70s but');
    expect(await checked([web])).toMatchObject({
      verdicts: [],
      unknown: expect.stringContaining('after SIGTERM'),
    });
  });

  test('a hook that cannot be measured is unknown, not a pass', async () => {
    const { verdicts, unknown } = await checked([
      deployment({ kind: 'DaemonSet', app: { lifecycle: { preStop: { httpGet: { port: 80 } } } } }),
    ]);
    expect(verdicts).toEqual([]);
    expect(unknown).toMatch(/preStop hook takes.*DaemonSet\/web[^]*most drains skip/);
  });

  test('a hook that cannot run is an error', async () => {
    expect((await checked([deployment({ app: runs('sh', '-c', 'sleep', '10') })])).verdicts).toEqual([
      'error broken-prestop',
    ]);
  });

  const { template } = deployment({ app: sleeps(40) }).spec;
  test.each([
    ['v1', 'Pod', template],
    ['v1', 'PodTemplate', { template }],
    ['v1', 'ReplicationController', { spec: { template } }],
    ['apps/v1', 'ReplicaSet', { spec: { template } }],
    ['apps/v1', 'StatefulSet', { spec: { template } }],
    ['apps/v1', 'DaemonSet', { spec: { template } }],
    ['batch/v1', 'Job', { spec: { template } }],
    ['batch/v1', 'CronJob', { spec: { jobTemplate: { spec: { template } } } }],
    ['argoproj.io/v1alpha1', 'Rollout', { spec: { template } }],
    ['apps.openshift.io/v1', 'DeploymentConfig', { spec: { template } }],
  ])('is checked in a %s %s', async (apiVersion, kind, rest) => {
    expect((await checked([{ apiVersion, kind, ...rest, metadata: { name: 'x' } }])).verdicts).toEqual(ERROR);
  });
});

describe('a kind that is not known', () => {
  test.each([
    ['deployment', 'kind must be Deployment, not "deployment"'],
    ['Deploymnt', 'kind must be one of Deployment, ReplicaSet, DaemonSet, StatefulSet, not "Deploymnt"'],
  ])('is refused if it is a slip: %s', async (kind, problem) => {
    expect((await checked([deployment({ kind })])).problems).toEqual([`app.yaml:2: ${problem}`]);
  });

  test('is unknown if it is a custom one', async () => {
    const knative = {
      ...deployment({ kind: 'Service', app: sleeps(40) }),
      apiVersion: 'serving.knative.dev/v1',
    };
    expect(await checked([knative])).toMatchObject({
      verdicts: [],
      unknown: expect.stringContaining('custom kind'),
    });
  });
});

describe('the delay', () => {
  const SHORT = ['warning delay-too-short'];
  const behindAlb = (options) => [deployment(options), service(), ingress('alb', IP_TARGETS)];

  test('a readiness gate does not make up for it behind an ALB', async () => {
    const { verdicts, said } = await checked(
      behindAlb({ pod: { readinessGates: [{ conditionType: 'target-health' }] } }),
    );
    expect(verdicts).toEqual(SHORT);
    expect(said).toMatch(/Ingress\/web → Service\/web for about 25s.*no visible delay.*seconds: 25/);
  });

  test('is sized together with the grace period', async () => {
    const { verdicts, said } = await checked(
      behindAlb({ app: sleeps(5), annotations: takes('30s'), grace: 40 }),
    );
    expect(verdicts).toEqual(SHORT);
    expect(said).toContain('seconds: 25 } } and set terminationGracePeriodSeconds: 60');
    expect(
      (await checked(behindAlb({ app: sleeps(25), annotations: takes('30s'), grace: 60 }))).verdicts,
    ).toEqual([]);
  });

  test('has a floor behind an NLB, whatever its deregistration delay', async () => {
    const front = awsService({
      type: 'external',
      'nlb-target-type': 'ip',
      'target-group-attributes': 'deregistration_delay.timeout_seconds=5',
    });
    const objects = [deployment({ app: sleeps(30), grace: 60 }), front];
    expect((await checked(objects)).said).toMatch(/about 129s.*only 30s/);
    expect((await checked(objects, { spot: [] })).said).toContain(
      'No setting can work: its node lasts only 120s',
    );
  });

  test.each([
    ['a Service inside the cluster', [service()], {}, undefined],
    ['an ingress controller', [service(), ingress('nginx')], {}, 5],
    ['an ALB to nodes', [service({ type: 'NodePort' }), ingress('alb')], {}, 5],
    ['an ALB chosen by the Service', [service({ annotations: IP_TARGETS }), ingress('alb')], {}, 25],
    ['an NLB to nodes', [awsService({ type: 'nlb' })], {}, 5],
    [
      'an NLB to the nodes that have the pod',
      [awsService({ type: 'nlb' }, { externalTrafficPolicy: 'Local' })],
      {},
      26,
    ],
    [
      'the same with slower checks',
      [awsService({ type: 'external', 'healthcheck-interval': '30' }, { externalTrafficPolicy: 'Local' })],
      {},
      66,
    ],
    [
      "the platform's own balancer",
      [service({ type: 'LoadBalancer', externalTrafficPolicy: 'Local' })],
      { platform: 'gcp' },
      7,
    ],
    ["GKE's Ingress", [service(), ingress('gce')], {}, 60],
    [
      'a Service in another namespace',
      [service({ namespace: 'other', type: 'LoadBalancer' })],
      {},
      undefined,
    ],
  ])('behind %s', async (_, fronts, settings, seconds) => {
    const placed = fronts.map((it) => ({
      ...it,
      metadata: { ...it.metadata, namespace: it.metadata.namespace ?? 'shop' },
    }));
    const { said } = await checked([deployment({ namespace: 'shop' }), ...placed], settings);
    expect(/about (\d+)s/.exec(said)?.[1]).toBe(seconds?.toString());
  });

  test('must be in the container that has the port', async () => {
    const options = {
      app: PROBED,
      beside: [{ name: 'other', image: 'o', ...sleeps(25) }],
    };
    expect((await checked(behindAlb(options))).verdicts).toEqual(SHORT);
  });

  test("can be the application's own, or unknown", async () => {
    expect(
      (await checked(behindAlb({ annotations: { 'lastcall/app-shutdown-delay': '25s' } }))).verdicts,
    ).toEqual([]);
    const { verdicts, unknown } = await checked(behindAlb({ app: runs('/drain.sh') }));
    expect(verdicts).toEqual([]);
    expect(unknown).toContain('until its load balancer stops sending');
  });

  test('a deregistration delay must cover the requests', async () => {
    const attributes = {
      ...IP_TARGETS,
      'alb.ingress.kubernetes.io/target-group-attributes': 'deregistration_delay.timeout_seconds=10',
    };
    const objects = [
      deployment({ app: sleeps(25), annotations: takes('30s'), grace: 60 }),
      service(),
      ingress('alb', attributes),
    ];
    expect((await checked(objects)).verdicts).toEqual(['warning deregistration-too-short']);
  });
});

describe('a sidecar', () => {
  const shipper = { name: 'logs', image: 'fluent/fluent-bit:4' };
  const istio = { name: 'istio-proxy', image: 'istio/proxyv2:1' };
  const drain = (value) => ({ ...takes('20s'), 'proxy.istio.io/config': value });
  const injected = { app: 'web', 'sidecar.istio.io/inject': 'true' };

  test.each([
    ['that ships logs and stops at once', { beside: [shipper] }, 'warning'],
    ['that sleeps as long as the application', { beside: [{ ...shipper, ...sleeps(20) }] }, undefined],
    ['that is native', { pod: { initContainers: [{ ...shipper, restartPolicy: 'Always' }] } }, undefined],
    ['that is no proxy or shipper', { beside: [{ name: 'metrics', image: 'exporter' }] }, undefined],
    ["with Istio's default drain", { beside: [istio] }, 'warning'],
    [
      'with a drain that is set too short',
      { beside: [istio], annotations: drain('terminationDrainDuration: 5s') },
      'error',
    ],
    [
      'with a drain that is long enough',
      { beside: [istio], annotations: drain('{"terminationDrainDuration": "25s"}') },
      undefined,
    ],
    [
      'that waits for its connections',
      { beside: [istio], annotations: drain("proxyMetadata: { EXIT_ON_ZERO_ACTIVE_CONNECTIONS: 'true' }") },
      undefined,
    ],
    ['that will be injected', { labels: injected }, 'warning'],
    [
      'that will be injected as a native one',
      { labels: injected, annotations: { ...takes('20s'), 'sidecar.istio.io/nativeSidecar': 'true' } },
      undefined,
    ],
  ])('%s', async (_, options, severity) => {
    const { verdicts } = await checked([deployment({ annotations: takes('20s'), ...options })]);
    expect(verdicts).toEqual(severity ? [`${severity} sidecar-stops-first`] : []);
  });
});

describe('housekeeping', () => {
  const { template } = deployment().spec;
  const job = (ttl) => ({
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { name: 'j' },
    spec: { ttlSecondsAfterFinished: ttl, template },
  });
  const workflow = (podGC) => ({
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'Workflow',
    metadata: { generateName: 'w-' },
    spec: { podGC },
  });

  test('pods that are deleted before their logs are found', async () => {
    const early = [job(0), workflow({ strategy: 'OnPodCompletion' })];
    const late = [job(60), job(undefined), workflow({ strategy: 'OnPodSuccess', deleteDelayDuration: '2m' })];
    expect((await checked(early)).verdicts).toEqual([
      'warning deleted-before-logs',
      'warning deleted-before-logs',
    ]);
    expect((await checked(late)).verdicts).toEqual([]);
    const metadata = { name: 'j', annotations: { 'helm.sh/hook-delete-policy': 'hook-succeeded' } };
    expect((await checked([{ ...job(0), metadata }])).verdicts).toEqual([]);
  });

  test('lastcall/ignore silences the rules that it names, on the pod or its owner', async () => {
    const annotations = { 'lastcall/ignore': 'single-replica, grace-too-short' };
    const faulty = deployment({ app: sleeps(40) });
    expect((await checked([deployment({ app: sleeps(40), annotations })])).verdicts).toEqual([]);
    expect((await checked([{ ...faulty, metadata: { name: 'web', annotations } }])).verdicts).toEqual([]);
  });

  test.each([
    [{ 'lastcall/ignore': 'grace-to-short' }, 'Write grace-too-short.'],
    [takes('soon'), 'not a duration'],
    [{ 'lastcall/app-shutdown-timout': '5s' }, 'Write lastcall/app-shutdown-timeout.'],
  ])('a slip in %j is pointed out', async (annotations, words) => {
    const { verdicts, said } = await checked([deployment({ annotations })]);
    expect(verdicts).toEqual(['warning bad-annotation']);
    expect(said).toContain(words);
  });
});
