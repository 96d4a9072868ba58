import { randomUUID } from 'node:crypto';
import { GUARDED, service } from '../../test/guard/bed.ts';
import { copyInEtcd } from '../support/copies.ts';
import { podName } from '../support/finished-pods.ts';

export const appName = (index) => `app-${String(index).padStart(5, '0')}`;
/** Each copy of an owner gets a UID that its pods can work out. */
const uidOf = (uid, index) => (index === 0 ? uid : uid.slice(0, -6) + String(index).padStart(6, '0'));

/** A pod of the usual size, with a sidecar, probes and a dozen variables. */
export function podManifest(namespace, app, name) {
  const container = (role) => ({
    name: role,
    image: `example.invalid/shop/${role}:1.2.3`,
    ports: [{ containerPort: role === 'main' ? 8080 : 9090 }],
    env: Array.from({ length: 6 }, (_, index) => ({
      name: `SETTING_${index}`,
      value: `https://example.invalid/${index}`,
    })),
    resources: { requests: { cpu: '100m', memory: '128Mi' } },
    readinessProbe: { httpGet: { path: '/readyz', port: 8080 } },
  });
  const labels = {
    app,
    'pod-template-hash': '5d8f7c9b6d',
    'app.kubernetes.io/part-of': 'shop',
    team: 'payments',
  };
  return {
    kind: 'Pod',
    metadata: { name, namespace, labels },
    spec: { containers: [container('main'), container('proxy')] },
  };
}

/** A namespace of Deployments, each with its ReplicaSet, its Service and an equal share of Ready pods. */
export async function populate(plane, namespace, { apps, pods }, guarded) {
  await plane.namespace(namespace);
  if (guarded) await plane.patch('Namespace', { name: namespace }, { metadata: { labels: GUARDED } });
  const app = appName(0);
  const manifest = podManifest(namespace, app, podName(0));
  const { labels } = manifest.metadata;
  const spec = {
    replicas: pods / apps,
    selector: { matchLabels: { app } },
    template: { metadata: { labels }, spec: manifest.spec },
  };
  const ownedBy = (kind, { metadata: { name, uid } }) => [
    { apiVersion: 'apps/v1', kind, name, uid, controller: true },
  ];
  const deployment = await plane.create({ kind: 'Deployment', metadata: { name: app, namespace }, spec });
  const set = await plane.create({
    kind: 'ReplicaSet',
    metadata: { name: app, namespace, ownerReferences: ownedBy('Deployment', deployment) },
    spec,
  });
  const front = await plane.create(service(app, namespace, { clusterIP: 'None' }));
  const pod = await plane.create({
    ...manifest,
    metadata: { ...manifest.metadata, ownerReferences: ownedBy('ReplicaSet', set) },
  });
  const conditions = ['Ready', 'ContainersReady', 'PodScheduled', 'Initialized'].map((type) => ({
    type,
    status: 'True',
  }));
  await plane.patch(
    'Pod',
    { ...pod.metadata, subresource: 'status' },
    { status: { phase: 'Running', conditions } },
  );

  const ofApp = (text, index) =>
    [deployment, set, front].reduce(
      (changed, { metadata: { uid } }) => changed.replaceAll(uid, uidOf(uid, index)),
      text.replaceAll(app, appName(index)),
    );
  for (const folder of ['deployments', 'replicasets', 'services/specs']) {
    await copyInEtcd(plane, `/registry/${folder}/${namespace}/${app}`, apps, ofApp);
  }
  await copyInEtcd(plane, `/registry/pods/${namespace}/${podName(0)}`, pods, (text, index) =>
    ofApp(text, index % apps)
      .replaceAll(podName(0), podName(index))
      .replace(pod.metadata.uid, randomUUID()),
  );
}
