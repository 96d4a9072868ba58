import { join } from 'node:path';
import { daemonSet, deployment, job } from '../beds/kubelet-workloads.ts';
import { BUSYBOX_IMAGE } from '../beds/real-nodes-images.ts';
import { ROOT } from '../support/processes.ts';

export const NODE_PORT = 30_080;
export const FIRST_LINE = 'the worker has started';
export const LAST_LINE = 'the worker has saved its state';

/** The spec of a pod with one container, which sees each of `folders` where its node has it. */
export function running(image, command, { folders = [], env = {}, ...container } = {}) {
  const nodeName = { name: 'NODE_NAME', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } };
  return {
    volumes: folders.map((path, index) => ({ name: `v${index}`, hostPath: { path } })),
    containers: [
      {
        name: 'main',
        image,
        imagePullPolicy: 'Never',
        command,
        env: [nodeName, ...Object.entries(env).map(([name, value]) => ({ name, value }))],
        volumeMounts: folders.map((mountPath, index) => ({ name: `v${index}`, mountPath, readOnly: true })),
        ...container,
      },
    ],
  };
}

export function fixture(image, name, { folders = [], ...more } = {}) {
  const command = ['node', join(ROOT, `test/cluster/fixtures/${name}.mjs`)];
  return running(image, command, { folders: [ROOT, ...folders], ...more });
}

export const readinessProbe = { tcpSocket: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 5 };

export function service(name, port, spec) {
  const ports = [{ port: 80, targetPort: 8080, ...port }];
  return {
    kind: 'Service',
    metadata: { name, namespace: 'default' },
    spec: { selector: { app: name }, ports, ...spec },
  };
}

export const SERVICES = [
  service('api'),
  service('ingress', { nodePort: NODE_PORT }, { type: 'NodePort', externalTrafficPolicy: 'Local' }),
];

/** One pod of each on either node. */
export function spreadWorkloads({ image, collector }) {
  const podAffinityTerm = {
    topologyKey: 'kubernetes.io/hostname',
    labelSelector: { matchLabels: { app: 'ingress' } },
  };
  const affinity = {
    podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, podAffinityTerm }] },
  };
  return [
    deployment({
      name: 'ingress',
      replicas: 2,
      podSpec: { ...fixture(image, 'ingress', { readinessProbe }), affinity },
    }),
    daemonSet({
      name: 'shipper',
      podSpec: fixture(image, 'shipper', { folders: ['/var/log/pods'], env: { COLLECTOR: collector } }),
    }),
  ];
}

/** One pod of each. The Job has 20 s of work left when the file `go` appears in `cues`. */
export function singleWorkloads({ image, cues }) {
  const work = `trap 'exit 143' TERM; until [ -e ${cues}/go ]; do sleep 0.2; done; sleep 20 & wait $!`;
  const slowStop = `trap 'sleep 15; echo ${LAST_LINE}; exit' TERM; echo ${FIRST_LINE}; sleep 3600 & wait`;
  return [
    deployment({
      name: 'api',
      podSpec: fixture(image, 'api', { readinessProbe }),
    }),
    job({
      name: 'report',
      spec: { backoffLimit: 0 },
      podSpec: running(BUSYBOX_IMAGE, ['sh', '-c', work], { folders: [cues] }),
    }),
    deployment({ name: 'worker', graceSeconds: 60, podSpec: running(BUSYBOX_IMAGE, ['sh', '-c', slowStop]) }),
  ];
}
