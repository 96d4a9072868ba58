// The workloads of a scenario: first as data, then as the objects that stand for them.
import { MINUTE, SECOND } from '../../src/lib/time/duration.ts';
import { pdb, podTemplate } from '../beds/kubelet-workloads.ts';

export const AGENT_APP = 'lastcall';

const MARKS = [
  { 'karpenter.sh/do-not-disrupt': 'true' },
  { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' },
];
const STRATEGIES = [
  ...Array.from({ length: 5 }, () => undefined),
  { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
  { rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } },
  { rollingUpdate: { maxSurge: '100%', maxUnavailable: '50%' } },
  { type: 'Recreate' },
];

/** `on` has a machine for each pod. `room` is `ample`, `none` beyond where its pods are, or `pinned` by a volume. */
export function planWorkloads(rng, machines, agentsInPods) {
  const { pick, chance, random } = rng;
  const anywhere = (pods) => Array.from({ length: pods }, () => Math.floor(Math.sqrt(random()) * machines));
  const workloads = Array.from({ length: pick([1, 1, 2, 2, 3]) }, (_, index) =>
    planService(rng, index, anywhere),
  );
  if (chance(0.35)) workloads.push(planJob(rng, anywhere));
  if (!agentsInPods) return workloads;
  const timing = { graceSeconds: 10, exitMs: SECOND, startMs: 2 * SECOND };
  const budget = { maxUnavailable: 1, unhealthyPodEvictionPolicy: 'AlwaysAllow' };
  const room = pick(['ample', 'none', 'none']);
  return [...workloads, { name: AGENT_APP, kind: 'Deployment', on: anywhere(2), room, budget, ...timing }];
}

function planService({ pick, chance, between }, index, anywhere) {
  const kind = chance(0.55)
    ? 'Deployment'
    : pick(['StatefulSet', 'StatefulSet', 'StatefulSet', 'ReplicaSet', 'CloneSet']);
  const replicas = pick(kind === 'StatefulSet' ? [1, 2, 3, 3, 3] : [1, 1, 2, 2, 3, 4, 5]);
  const graceSeconds = pick([2, 5, 5, 10, 10, 30, 150]);
  const budgets = [
    { maxUnavailable: 1 },
    { maxUnavailable: 1 },
    { maxUnavailable: 0 },
    { maxUnavailable: 2 },
    { minAvailable: Math.floor(replicas / 2) + 1 },
    { minAvailable: '50%' },
  ];
  const canPin = kind === 'StatefulSet' || (kind === 'Deployment' && replicas === 1);
  const budget = chance(0.5) ? pick(budgets) : undefined;
  return {
    name: `app${index}`,
    kind,
    on: anywhere(replicas),
    room: pick(['ample', 'ample', 'ample', 'none', canPin ? 'pinned' : 'ample']),
    graceSeconds,
    exitMs: graceSeconds * SECOND * pick([0.01, 0.5, 2]),
    startMs: pick([1, 3, 3, 20, 45]) * SECOND,
    annotations: chance(0.12) ? pick(MARKS) : undefined,
    strategy: kind === 'Deployment' ? pick(STRATEGIES) : undefined,
    rolloutAtMs: kind === 'Deployment' && chance(0.2) ? between(0, MINUTE) : undefined,
    /** The pods of that rollout never turn Ready. */
    rolloutSticks: chance(0.25),
    budget,
    loosenedAtMs: budget?.maxUnavailable === 0 && chance(0.3) ? between(0, 2 * MINUTE) : undefined,
  };
}

function planJob({ chance, between }, anywhere) {
  const crashes = chance(0.25);
  const work = crashes ? { runMs: 2 * SECOND, exitCode: 1 } : { runMs: between(10 * SECOND, 4 * MINUTE) };
  return {
    name: 'job',
    kind: 'Job',
    on: anywhere(1),
    room: 'ample',
    graceSeconds: 5,
    exitMs: SECOND,
    crashes,
    ...work,
  };
}

/** Each pod of a workload with no room asks for one of these, so that no workload can take another's place. */
export const resourceOf = ({ name }) => `example.com/${name}`;

/** A second pod cannot be started beside the first. */
export function cannotBeDoubled({ kind, strategy, room }) {
  return (
    kind !== 'Deployment' ||
    room === 'pinned' ||
    strategy?.type === 'Recreate' ||
    strategy?.rollingUpdate.maxSurge === 0
  );
}

export function addWorkload({ cluster, clock }, workload, nodes) {
  const { name, kind, on, room, strategy, budget, crashes } = workload;
  const requests = room === 'none' ? { [resourceOf(workload)]: '1' } : undefined;
  const podSpec = { containers: [{ name: 'main', image: 'app:1', resources: { requests } }] };
  if (crashes) podSpec.restartPolicy = 'OnFailure';
  const spec = { replicas: on.length, selector: { matchLabels: { app: name } }, strategy };
  if (room === 'pinned')
    on.forEach((machine, ordinal) => addLocalVolume(cluster, `data-${name}-${ordinal}`, nodes[machine]));
  if (room === 'pinned' && kind === 'StatefulSet')
    spec.volumeClaimTemplates = [{ metadata: { name: 'data' } }];
  else if (room === 'pinned')
    podSpec.volumes = [{ name: 'data', persistentVolumeClaim: { claimName: `data-${name}-0` } }];
  spec.template = podTemplate({ ...workload, podSpec });
  cluster.establish(
    { kind, metadata: { name }, spec },
    on.map((machine) => nodes[machine]),
  );
  if (kind !== 'Job')
    cluster.create({ kind: 'Service', metadata: { name }, spec: { selector: { app: name } } });
  if (budget) cluster.establish(pdb({ name, ...budget }));

  const later = (delayMs, plural, patch) =>
    delayMs !== undefined && clock.after(delayMs, () => cluster.api.merge(plural, name, { spec: patch }));
  const annotations = { 'kubelet.test/neverReady': String(workload.rolloutSticks) };
  later(workload.rolloutAtMs, 'deployments', { template: { metadata: { annotations } } });
  later(workload.loosenedAtMs, 'poddisruptionbudgets', { maxUnavailable: 1 });
}

function addLocalVolume(cluster, name, node) {
  const accessModes = ['ReadWriteOnce'];
  const matchExpressions = [{ key: 'kubernetes.io/hostname', operator: 'In', values: [node] }];
  const nodeAffinity = { required: { nodeSelectorTerms: [{ matchExpressions }] } };
  const claimRef = { name, namespace: 'default' };
  const bound = { metadata: { name }, status: { phase: 'Bound' } };
  cluster.create({
    kind: 'PersistentVolume',
    ...bound,
    spec: { accessModes, local: { path: '/data' }, nodeAffinity, claimRef },
  });
  cluster.create({ kind: 'PersistentVolumeClaim', ...bound, spec: { accessModes, volumeName: name } });
}
