import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parseAgentSettings } from '../support/agent-settings.ts';
import { rbacNeeds } from '../../src/doctor/permissions.ts';
import { startControlPlane } from '../beds/control-plane.ts';
import { node, pod } from '../beds/kubelet-workloads.ts';
import { missing } from '../beds/programs.ts';
import { scratchFolder, startLastcall, until } from '../support/processes.ts';
import { CHART, environmentOf, helm, renderChart } from './chart.ts';

const queueURL = 'http://127.0.0.1:1/123456789012/lastcall';

describe.skipIf(missing('kubernetes', 'helm')).concurrent('installed by Helm, the chart', () => {
  let plane;
  beforeAll(async () => {
    plane = await startControlPlane({ controllers: false, scheduler: false });
  });
  afterAll(() => plane?.stop());

  async function release(name) {
    const namespace = await plane.namespace(name);
    const where = ['--kubeconfig', plane.kubeconfig, '--namespace', namespace];
    return { namespace, apply: (values) => helm(['upgrade', '--install', name, CHART, ...where], values) };
  }

  /** Runs a Deployment's arguments as a process, under its service account. */
  async function runAsItsPod(name, namespace) {
    const { containers, serviceAccountName } = (await plane.get('Deployment', name, namespace)).spec.template
      .spec;
    const token = await plane.tokenFor({ name: serviceAccountName, namespace });
    return startLastcall(containers[0].args, { env: { KUBECONFIG: plane.writeKubeconfig(name, { token }) } });
  }

  test('changes from one mode to the other, and warns of what will not work', async () => {
    const { namespace, apply } = await release('modes');
    const workloads = async () =>
      (await Promise.all(['DaemonSet', 'Deployment'].map((kind) => plane.list(kind, { namespace })))).map(
        ({ length }) => length,
      );
    expect(await apply({ resources: { limits: { memory: '64Mi' } } })).toMatch(
      /image.repository is not set[^]*raised to 128Mi/,
    );
    expect(await workloads()).toEqual([1, 0]);
    const extraEnv = [{ name: 'LOG_LEVEL', value: 'debug' }];
    const values = {
      queueURL,
      image: { repository: 'mine.invalid/lastcall' },
      webhookURL: queueURL,
      enablePrometheusServer: true,
      extraEnv,
    };
    expect(await apply(values)).not.toContain('WARNING');
    expect(await workloads()).toEqual([0, 1]);
  });

  test("takes over another chart's release, and says what to do in place of --reuse-values", async () => {
    const { namespace, apply } = await release('takeover');
    const where = ['--kubeconfig', plane.kubeconfig, '--namespace', namespace];
    const other = scratchFolder();
    writeFileSync(join(other, 'Chart.yaml'), '{ apiVersion: v2, name: other, version: 1.0.0 }');
    await helm(['install', 'takeover', other, ...where], { queueURL });
    await expect(helm(['upgrade', 'takeover', CHART, '--reuse-values', ...where])).rejects.toThrow(
      'helm get values takeover -n takeover -o yaml',
    );
    const values = JSON.parse(await helm(['get', 'values', 'takeover', '-o', 'json', ...where]));
    expect(await apply(values)).toContain('reads the queue');
  });

  test('says what the values of an earlier release hold back', async () => {
    const { namespace } = await release('earlier');
    const where = ['--kubeconfig', plane.kubeconfig, '--namespace', namespace];
    const earlier = scratchFolder();
    const defaults = load(readFileSync(join(CHART, 'values.yaml'), 'utf8'));
    const older = { ...defaults, guard: undefined, dashboard: undefined, replaceFirst: false };
    writeFileSync(join(earlier, 'Chart.yaml'), '{ apiVersion: v2, name: lastcall, version: 0.1.0 }');
    writeFileSync(join(earlier, 'values.yaml'), JSON.stringify(older));
    const image = { repository: 'mine.invalid/lastcall', tag: '0.1.0' };
    await helm(['install', 'earlier', earlier, ...where], { queueURL, image });
    const upgrade = (values) => helm(['upgrade', 'earlier', CHART, '--reuse-values', ...where], values);

    for (const added of [{ guard: { enabled: true } }, { dashboard: { create: true } }]) {
      await expect(upgrade(added)).rejects.toThrow('helm get values earlier');
    }
    expect(await upgrade()).toMatch(/image.tag is 0.1.0[^]*replaceFirst is false/);
  });

  test('makes Deployments whose pods meet the restricted Pod Security Standard', async () => {
    const { namespace, apply } = await release('restricted');
    await plane.patch(
      'Namespace',
      { name: namespace },
      { metadata: { labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } } },
    );
    await apply({ queueURL, guard: { enabled: true }, gc: { enabled: true }, budget: { enabled: true } });
    const deployments = await plane.list('Deployment', { namespace });
    const pods = deployments.map(({ metadata: { name }, spec }) => ({
      kind: 'Pod',
      metadata: { name, namespace },
      spec: spec.template.spec,
    }));
    expect(await plane.createAll(pods)).toHaveLength(4);
  });

  test('runs gc and budget under accounts that suffice', async () => {
    const { namespace, apply } = await release('helpers');
    await plane.createAll([node({ name: 'n1', instanceId: 'i-1' }), pod({ name: 'done', namespace })]);
    await plane.patch(
      'Pod',
      { name: 'done', namespace, subresource: 'status' },
      { status: { phase: 'Succeeded' } },
    );
    await apply({
      agent: { enabled: false },
      gc: { enabled: true, namespace, selector: 'app=done', deleteDelay: 0 },
      budget: { enabled: true, inFlight: '42s' },
    });
    const processes = await Promise.all(
      ['gc', 'budget'].map((name) => runAsItsPod(`helpers-lastcall-${name}`, namespace)),
    );
    const what = () => processes.map(({ stderr }) => stderr).join('\n');
    await until(async () => !(await plane.get('Pod', 'done', namespace)), { what });
    const { data } = await until(() => plane.get('ConfigMap', 'shutdown-budget', namespace), { what });
    expect(data.LASTCALL_SHUTDOWN_TIMEOUT).toBe('42s');
    await Promise.all(processes.map((each) => each.stop()));
    expect(what()).not.toMatch(/forbidden|RBAC/);
  });

  test.each([
    [{}],
    [{ queueURL, replaceFirst: true }],
    [{ queueURL, noLastResort: true, emitKubernetesEvents: false, rbac: { replaceFirst: false } }],
  ])('grants exactly what the agent says it needs with %j', async (values) => {
    const objects = await renderChart(values);
    const workload = objects.find(({ spec }) => spec?.template);
    const settings = parseAgentSettings([], environmentOf(workload, objects, { 'spec.nodeName': 'n1' }));
    const needed = rbacNeeds(settings).flatMap(({ grants }) =>
      grants.map(({ group, resource, verb }) => `${verb} ${resource}.${group}`),
    );
    const granted = objects
      .flatMap(({ rules = [] }) => rules)
      .flatMap(({ apiGroups, resources, verbs }) =>
        resources.flatMap((name) => verbs.map((verb) => `${verb} ${name}.${apiGroups[0]}`)),
      );
    expect(new Set(granted)).toEqual(new Set(needed));
  });
});
