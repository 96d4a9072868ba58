import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { OPTIONS } from '../../src/agent/options.ts';
import { variableOf } from '../../src/compat/nth/read-options.ts';
import { parseAgentSettings } from '../support/agent-settings.ts';
import { NOTICE_KINDS } from '../../src/core/notice.ts';
import { applyMarks } from '../../src/hosts/kubernetes/marks.ts';
import { missing, program } from '../beds/programs.ts';
import { start } from '../support/processes.ts';
import { CHART, environmentOf, helm, renderChart } from './chart.ts';

const queueURL = 'http://127.0.0.1:1/123456789012/lastcall';
const FIELDS = { 'spec.nodeName': 'n1', 'metadata.name': 'p1', 'metadata.namespace': 'kube-system' };
const readYaml = (path) => load(readFileSync(join(CHART, path), 'utf8'));

async function agentOf(values, options) {
  const objects = await renderChart(values, options);
  const workload = objects.find(({ kind }) => kind === 'Deployment' || kind === 'DaemonSet');
  const pod = workload.spec.template.spec;
  const grants = objects
    .flatMap(({ rules = [] }) => rules)
    .flatMap(({ resources, verbs }) => resources.flatMap((name) => verbs.map((verb) => `${verb} ${name}`)));
  const settings = () => parseAgentSettings([], environmentOf(workload, objects, FIELDS));
  return { objects, workload, pod, container: pod.containers[0], grants, settings };
}

describe.skipIf(missing('helm')).concurrent('the chart', () => {
  test("passes Helm's lint, and has the package's version", async () => {
    const everything = {
      queueURL,
      guard: { enabled: true },
      gc: { enabled: true },
      budget: { enabled: true },
    };
    expect(await helm(['lint', '--strict', CHART], everything)).toContain('0 chart(s) failed');
    expect(readYaml('Chart.yaml').appVersion).toBe(manifest.version);
  });

  test('runs metadata mode by default, and two replicas with a queue', async () => {
    const [perNode, queued] = [await agentOf({}), await agentOf({ queueURL })];
    expect(perNode.workload.kind).toBe('DaemonSet');
    expect(perNode.pod).toMatchObject({ hostNetwork: true, tolerations: [{ operator: 'Exists' }] });
    expect(perNode.container.ports).toBeUndefined();
    expect(perNode.settings()).toMatchObject({ mode: { source: 'metadata', nodeName: 'n1' }, notes: [] });
    expect(queued.workload).toMatchObject({ kind: 'Deployment', spec: { replicas: 2 } });
    expect(queued.settings()).toMatchObject({
      mode: { source: 'queue', queueUrl: queueURL },
      self: { podName: 'p1', namespace: 'kube-system' },
      probes: { port: 8080 },
      notes: [],
    });
  });

  test("lets the DaemonSet's pod start on a node that it has tainted, whatever the user tolerates", async () => {
    const own = { key: 'dedicated', operator: 'Exists' };
    const reasons = NOTICE_KINDS.map((kind) => ({ kind, eventId: 'e' }));
    const { taints } = applyMarks(
      { unschedulable: false, taints: [], ours: [] },
      { withdrawal: 'cordon', reasons, released: true },
      { taintEffect: 'NoExecute', outOfService: true },
    );
    const expected = new Set([own, ...taints.map(({ key }) => ({ key, operator: 'Exists' }))]);
    for (const name of ['tolerations', 'linuxTolerations', 'daemonsetTolerations']) {
      expect(new Set((await agentOf({ [name]: [own] })).pod.tolerations)).toEqual(expected);
    }
  });

  test('keeps off nodes with no metadata, and leaves the user id to the image or to OpenShift', async () => {
    const { pod, container } = await agentOf({});
    const [term] = pod.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms;
    expect(term.matchExpressions).toMatchObject([
      { operator: 'NotIn', values: ['fargate', 'hybrid'] },
      { values: ['virtual-kubelet'] },
    ]);
    expect(container.securityContext.runAsNonRoot).toBe(true);
    expect(JSON.stringify(pod)).not.toMatch(/runAsUser|runAsGroup|fsGroup/);
    expect(readFileSync(join(CHART, '../Dockerfile'), 'utf8')).toMatch(/^USER [1-9]\d*:\d+$/m);
  });

  test('passes the cloud on to the DaemonSet, and refuses one that it does not know', async () => {
    const { settings } = await agentOf({ cloud: 'gcp', spotNotice: '120s', noApprove: true });
    expect(settings()).toMatchObject({
      cloud: 'gcp',
      metadata: { spotNoticeMs: 120_000, approves: false },
      notes: [],
    });
    await expect(agentOf({ cloud: 'gce' })).rejects.toThrow('cloud');
  });

  test('passes on only variables that the agent reads', () => {
    const known = Object.entries(OPTIONS).map(([flag, row]) => variableOf(flag, row));
    const passed = Object.values(readYaml('files/agent-variables.yaml')).flatMap(Object.values);
    expect(passed.filter((name) => !known.includes(name))).toEqual([
      'AWS_ACCESS_KEY_ID',
      'AWS_SECRET_ACCESS_KEY',
    ]);
  });

  test('carries values to the settings as they are, and secrets only through a Secret', async () => {
    const webhookTemplate = '{"text": "{{ .NodeName }}: $(HOME) #1"}\n';
    const { settings, workload } = await agentOf({
      queueURL,
      hookNames: ['a', 'b'],
      heartbeatInterval: -1,
      heartbeatUntil: 172_800,
      linger: 0,
      taintNode: 'true',
      checkTagBeforeDraining: false,
      emitKubernetesEvents: 'false',
      webhookURL: 'https://hooks.invalid/SECRET',
      webhookHeaders: '{"Authorization":"SECRET"}',
      webhookTemplate,
      extraEnv: [{ name: 'LOG_LEVEL', value: 'debug' }],
    });
    expect(settings()).toMatchObject({
      policy: { hookNames: ['a', 'b'], heartbeatIntervalMs: undefined, heartbeatUntilMs: 172_800_000 },
      drain: { lingerMs: 0 },
      marks: { taintEffect: 'NoSchedule' },
      queue: { managedTag: undefined },
      events: undefined,
      log: { level: 'debug' },
      webhook: {
        url: 'https://hooks.invalid/SECRET',
        headers: { Authorization: 'SECRET' },
        template: webhookTemplate,
      },
    });
    expect(JSON.stringify(workload)).not.toContain('SECRET');
    expect(JSON.stringify(workload).match(/LOG_LEVEL/g)).toHaveLength(1);
  });

  test('grants only what the chosen features need', async () => {
    const { grants: least } = await agentOf({ noLastResort: true, emitKubernetesEvents: false });
    expect(least.filter((grant) => !/^(get|list|watch) /.test(grant))).toEqual([
      'patch nodes',
      'create pods/eviction',
    ]);
    const { grants: most } = await agentOf({ queueURL });
    expect(most).toEqual(
      expect.arrayContaining(['delete pods', 'patch pods', 'create events', 'update leases']),
    );
    expect(most.join()).not.toMatch(/\*|secrets/);
  });

  test.each([
    [{ queueURL, rbac: { replaceFirst: false } }, false],
    [{ rbac: { replaceFirst: true } }, true],
    [{ replaceFirst: true }, true],
  ])('with %j, lets the agent patch pods: %s', async (values, expected) => {
    expect((await agentOf(values)).grants.includes('patch pods')).toBe(expected);
  });

  test("never runs aws-node-termination-handler's image or version", async () => {
    const imageOf = async (image) => (await agentOf({ image })).container.image;
    const { version } = manifest;
    expect(await imageOf({ repository: 'mirror.invalid/aws-node-termination-handler', tag: 'latest' })).toBe(
      `localhost/lastcall:${version}`,
    );
    expect(await imageOf({ repository: 'mine.invalid/lastcall', tag: 'v1.22.0' })).toBe(
      `mine.invalid/lastcall:${version}`,
    );
    expect(await imageOf({ repository: 'mine.invalid/lastcall', tag: 'v1.0.0' })).toBe(
      'mine.invalid/lastcall:v1.0.0',
    );
  });

  test.each([
    [{}, '64Mi', '128Mi'],
    [{}, '100M', '128Mi'],
    [{}, 67_108_864, '128Mi'],
    [{}, '0.5Gi', '0.5Gi'],
    [{ queueURL }, '128Mi', '256Mi'],
  ])('with %j, makes a memory limit of %s %s', async (values, memory, expected) => {
    const { container } = await agentOf({ ...values, resources: { limits: { memory, cpu: '100m' } } });
    expect(container.resources.limits).toEqual({ memory: expected, cpu: '100m' });
  });

  test("keeps the names of a release that was aws-node-termination-handler's", async () => {
    const release = 'aws-node-termination-handler';
    const { workload, pod } = await agentOf({ queueURL }, { release });
    expect([workload.metadata.name, pod.serviceAccountName]).toEqual([release, release]);
    expect(workload.spec.selector.matchLabels).toEqual({
      'app.kubernetes.io/name': release,
      'app.kubernetes.io/instance': release,
      'app.kubernetes.io/component': 'deployment',
    });
  });

  test('has a DaemonSet for each system in targetNodeOs', async () => {
    const objects = await renderChart({ targetNodeOs: 'linux windows', windowsNodeSelector: { a: 'b' } });
    const [linux, windows] = objects.filter(({ kind }) => kind === 'DaemonSet');
    expect(linux.spec.template.spec.nodeSelector).toEqual({ 'kubernetes.io/os': 'linux' });
    expect(windows.metadata.name).toBe(`${linux.metadata.name}-win`);
    expect(windows.spec.template.spec.nodeSelector).toEqual({ 'kubernetes.io/os': 'windows', a: 'b' });
    expect(windows.spec.template.spec.hostNetwork).toBeUndefined();
  });

  test('mounts a webhook template, and feeds the Prometheus Operator', async () => {
    const { objects, pod, settings } = await agentOf({
      webhookURL: 'https://hooks.invalid',
      webhookTemplateConfigMapName: 'templates',
      webhookTemplateConfigMapKey: 'slack',
      enablePrometheusServer: true,
      podMonitor: { create: true },
      prometheusRule: { create: true },
    });
    expect(settings().webhook.templateFile).toBe('/config/slack');
    expect(pod.volumes[0].configMap.name).toBe('templates');
    const specOf = (wanted) => objects.find(({ kind }) => kind === wanted).spec;
    expect(specOf('PodMonitor').podMetricsEndpoints[0].port).toBe(pod.containers[0].ports[0].name);
    expect(specOf('PrometheusRule')).toEqual(readYaml('files/alerts.yaml'));
  });

  test.each([
    [{ targetNodeOs: 'darwin' }, 'linux, windows or both'],
    [{ stallTimeout: '1 day' }, 'stallTimeout'],
    [{ dryRun: 'yes' }, 'dryRun'],
    [{ queueUrl: 'http://127.0.0.1:1/1/q' }, 'there is no value queueUrl: write queueURL'],
    [{ gc: { enable: true } }, 'enable'],
  ])('refuses %j', async (values, complaint) => {
    await expect(renderChart(values)).rejects.toThrow(complaint);
  });
});

describe.skipIf(missing('promtool'))('the alert rules', () => {
  test('fire when they should, and only then', async () => {
    const cases = ['alerts', 'guard-alerts'].map((name) =>
      join(import.meta.dirname, `fixtures/${name}.test.yaml`),
    );
    expect(await start(program('promtool'), ['test', 'rules', ...cases]).exited).toMatchObject({ code: 0 });
  });
});
