// Examples that no other test runs as they are written. What their commands do is tested with each command.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startControlPlane } from '../beds/control-plane.ts';
import { node } from '../beds/kubelet-workloads.ts';
import { startNomad } from '../beds/nomad.ts';
import { missing } from '../beds/programs.ts';
import { ROOT, scratchFolder } from '../support/processes.ts';
import { runExample } from './examples.ts';

describe.skipIf(missing('kubernetes', 'helm')).concurrent('on a real control plane', () => {
  let plane;
  beforeAll(async () => {
    plane = await startControlPlane({ controllers: false, scheduler: false });
  });
  afterAll(() => plane?.stop());

  async function succeeds(page, words, options) {
    const home = scratchFolder();
    const env = { KUBECONFIG: plane.kubeconfig, KUBECACHEDIR: home, HELM_CACHE_HOME: home };
    const result = await runExample(page, words, { programs: ['kubectl', 'helm'], env, ...options });
    expect(result).toMatchObject({ code: 0 });
  }
  const isCordoned = async (name) => (await plane.get('Node', name)).spec.unschedulable ?? false;

  test('drain.md: each drain cordons its node, and the dry run and the undo leave it in service', async () => {
    await plane.create(node({ name: 'node-a', labels: { pool: 'old' } }));
    await succeeds('docs/drain.md', 'node-a --dry-run');
    expect(await isCordoned('node-a')).toBe(false);
    for (const words of ['--timeout', '-l pool=old', '--deadline']) {
      await succeeds('docs/drain.md', words);
      expect(await isCordoned('node-a')).toBe(true);
      await succeeds('docs/drain.md', '--undo');
      expect(await isCordoned('node-a')).toBe(false);
    }
  });

  test('timeline.md: the report is written', async () => {
    const cwd = scratchFolder();
    await plane.create(node({ name: 'ip-10-0-1-7' }));
    await succeeds('docs/timeline.md', '--report', { cwd });
    expect(existsSync(join(cwd, 'drain.html'))).toBe(true);
  });

  test("agent.md: the agent's marks come off by hand", async () => {
    const taints = [{ key: 'lastcall/terminating', effect: 'NoSchedule' }];
    await plane.create(node({ name: 'marked', annotations: { 'lastcall/marks': '{}' }, taints }));
    await plane.patch('Node', { name: 'marked' }, { spec: { unschedulable: true } });
    for (const words of ['kubectl annotate', 'kubectl taint', '--undo', 'lastcall status']) {
      await succeeds('docs/agent.md', words, { fill: { NODE: 'marked' } });
    }
    const { metadata, spec } = await plane.get('Node', 'marked');
    expect(JSON.stringify([metadata.annotations, spec])).not.toMatch(/lastcall|unschedulable/);
  });

  test('kubernetes.md: the chart installs', async () => {
    const fill = { REPOSITORY: 'registry.example/lastcall', REGION: 'us-east-1', ACCOUNT: '111122223333' };
    await succeeds('docs/kubernetes.md', 'helm install', { cwd: ROOT, fill });
    expect(await plane.get('Deployment', 'lastcall', 'kube-system')).toMatchObject({ kind: 'Deployment' });
  });
});

test.skipIf(missing('nomad'))('nomad.md: status and a dry run', async () => {
  const nomad = await startNomad();
  try {
    const fill = { URL: nomad.address, NODE: nomad.nodes[0].name };
    expect(await runExample('docs/nomad.md', 'lastcall status', { fill })).toMatchObject({ code: 0 });
    expect(await runExample('docs/nomad.md', '--dry-run', { fill })).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(fill.NODE),
    });
  } finally {
    await nomad.stop();
  }
});
