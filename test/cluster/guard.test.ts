import { afterAll, beforeAll, expect, test } from 'vitest';
import { NAME, WEBHOOKS } from '../guard/bed.ts';
import { until } from '../support/processes.ts';
import { PATIENCE, playScenes, startGuardedCluster } from './guard-scenes.ts';

let cluster;
beforeAll(async () => {
  cluster = await startGuardedCluster();
});
afterAll(() => cluster?.stop());

test('a rollout, a scale-down and a drain each lose requests without the guard, and none with it', async () => {
  const scenes = await playScenes(cluster);
  for (const [name, { plain, guarded }] of Object.entries(scenes)) {
    console.log(
      `${name}: ${plain.failures.length} of ${plain.sent} failed, and ${guarded.failures.length} of ${guarded.sent} with the guard`,
    );
  }
  const logs = await cluster.logs();
  for (const [name, { plain, guarded }] of Object.entries(scenes)) {
    expect({ name, logs, lost: plain.failures.length > 0, failures: guarded.failures }).toEqual({
      name,
      logs,
      lost: true,
      failures: [],
    });
    expect(Object.keys(guarded.answers).length).toBeGreaterThan(1);
  }
});

test('an upgrade leaves the certificate and the webhooks as they are', async () => {
  const read = () =>
    Promise.all([
      cluster.get('Secret', NAME, 'lastcall'),
      ...Object.values(WEBHOOKS).map((kind) => cluster.get(kind, NAME)),
    ]);
  const [{ data }, ...configurations] = await read();
  await cluster.apply(true);
  expect(data['tls.crt']).toBe(configurations[0].webhooks[0].clientConfig.caBundle);
  expect(await read()).toMatchObject([{ data }, ...configurations.map(({ webhooks }) => ({ webhooks }))]);
});

test('switching the guard off in the middle of a move leaves no ownerless pod', async () => {
  const namespace = 'guarded';
  await cluster.create({
    kind: 'ResourceQuota',
    metadata: { name: 'full', namespace },
    spec: { hard: { pods: '1' } },
  });
  await until(async () => (await cluster.get('ResourceQuota', 'full', namespace)).status.used, PATIENCE);
  const [{ metadata, spec }] = await cluster.list('Pod', { namespace });
  const owners = async () => (await cluster.get('Pod', metadata.name, namespace)).metadata.ownerReferences;
  await cluster.run(`cordon ${spec.nodeName}`);
  const drain = cluster.kubectl(['drain', spec.nodeName, '--pod-selector=app=web']);
  await drain.said('lastcall guard: ');
  await drain.stop();
  await until(async () => !(await owners()), PATIENCE);

  await cluster.apply(false);
  expect(await cluster.list('Deployment', { namespace: 'lastcall' })).toEqual([]);
  expect(await until(owners)).toEqual(metadata.ownerReferences);
});
