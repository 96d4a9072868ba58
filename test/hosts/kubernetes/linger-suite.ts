import { test } from 'vitest';
import { serveAws } from '../../fakes/aws/server.ts';
import { AwsStandIn } from '../../fakes/aws/stand-in.ts';
import { systemClock as clock } from '../../../src/lib/time/clock.ts';
import { GAP, whatsOf } from './bed.ts';

export function lingerSuite(bed) {
  test('a machine that is going waits for its volumes, then stops the daemons that would not come back', async ({
    expect,
  }) => {
    const scene = await bed.scene();
    const { node: nodeName, namespace } = scene;
    const spec = { attacher: 'csi.example.invalid', nodeName, source: { persistentVolumeName: 'data' } };
    await Promise.all([
      scene.deployment('app', { ...GAP, exitMs: 300 }),
      scene.daemonSet('logs', { exitMs: 300 }),
      scene.daemonSet('csi', { podSpec: { priorityClassName: 'system-node-critical' } }),
      scene.daemonSet('proxy', { podSpec: { tolerations: [{ operator: 'Exists' }] } }),
      bed.plane.create({ kind: 'VolumeAttachment', metadata: { name: namespace }, spec }),
    ]);
    await bed.plane.patch(
      'Node',
      { name: nodeName },
      { spec: { taints: [{ key: 'going', effect: 'NoSchedule' }] } },
    );
    const drain = scene.drain('--deadline', '1h', '--linger', '500ms');
    await drain.said('volume data: still attached');
    const detachedAt = Date.now();
    await bed.plane.remove('VolumeAttachment', { name: namespace });
    expect((await drain.exited).code).toBe(0);
    const [logs, csi, proxy] = ['logs', 'csi', 'proxy'].map((app) => scene.records(app));
    expect(logs[0].sigtermAt).toBeGreaterThanOrEqual(detachedAt + 500);
    expect(csi[0].sigtermAt).toBeGreaterThanOrEqual(logs[0].endedAt);
    expect([logs.length, csi.length, proxy[0].sigtermAt]).toEqual([1, 1, undefined]);
  });

  test('by hand, a node leaves its target group before its ingress goes, and --undo puts it back', async ({
    expect,
    onTestFinished,
  }) => {
    const cloud = new AwsStandIn(clock);
    const aws = await serveAws(cloud);
    onTestFinished(() => aws.close());
    const targets = ['i-0a', 'i-0b'];
    const balancer = cloud.addBalancer({ name: 'web', kind: 'application', targets, deregistrationMs: 1500 });
    const scene = await bed.scene({ instanceId: 'i-0a' });
    await scene.deployment('ingress', GAP);
    const spec = {
      type: 'NodePort',
      externalTrafficPolicy: 'Local',
      selector: { app: 'ingress' },
      ports: [{ port: 80 }],
    };
    await scene.create('Service', 'ingress', { spec });
    const endpoint = ['--aws-endpoint', aws.url];

    const plan = await scene.drain('--dry-run', ...endpoint).exited;
    expect(plan.stdout).toMatch(/linger +wait +load balancer web:80/);
    expect(cloud.changes.filter(({ state }) => state === 'draining')).toEqual([]);
    const { result } = await scene.drained(...endpoint);
    expect(whatsOf(result)).toEqual(
      expect.arrayContaining(['waiting for traffic to stop', 'waiting for traffic to end']),
    );
    expect(scene.records('ingress')[0].sigtermAt).toBeGreaterThanOrEqual(
      cloud.changes.find(({ state }) => state === 'unused').at,
    );

    await scene.drain('--undo', ...endpoint).exited;
    expect(balancer.routed.map(({ id }) => id).sort()).toEqual(targets);
    expect(JSON.stringify((await scene.nodeObject()).metadata.labels)).not.toContain('exclude');
  });
}
