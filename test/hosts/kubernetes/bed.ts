import { afterAll, beforeAll } from 'vitest';
import { isReady } from '../../../src/lib/kubernetes/pods.ts';
import { startControlPlane } from '../../beds/control-plane.ts';
import { daemonSet, deployment, job, pdb, pod } from '../../beds/kubelet-workloads.ts';
import { startKubelet } from '../../beds/kubelet.ts';
import { startLastcall, until } from '../../support/processes.ts';

/** One real control plane for the suite. Each scene has its own namespace, user and nodes on it. */
export function useDrainBed() {
  const bed = { plane: undefined, kubelet: undefined, scene: (options) => openScene(bed, options) };
  beforeAll(async () => {
    bed.plane = await startControlPlane();
    bed.kubelet = await startKubelet(bed.plane);
  });
  afterAll(() => bed.plane?.stop());
  return bed;
}

/** Pods land on `scene.node` until `addSpare` brings a second node. */
async function openScene({ plane, kubelet }, { rules, ...nodeOptions } = {}) {
  const namespace = await plane.namespace();
  const labels = { scene: namespace };
  const node = `${namespace}-old`;
  const [user] = await Promise.all([
    plane.addUser(namespace, rules),
    kubelet.addNode({ name: node, labels, ...nodeOptions }),
  ]);
  const placed = (options) => ({
    namespace,
    ...options,
    podSpec: { nodeSelector: labels, ...options.podSpec },
  });
  const pods = (app) => plane.list('Pod', { namespace, labelSelector: app && `app=${app}` });
  const running = (app, count, { neverReady } = {}) =>
    until(async () => {
      const up = (await pods(app)).filter((each) =>
        neverReady ? each.status.phase === 'Running' : isReady(each),
      );
      return up.length === count && up;
    });
  const start = (args, kubeconfig = user.kubeconfig) =>
    startLastcall(['drain', '--kubeconfig', kubeconfig, ...args]);

  return {
    namespace,
    node,
    user,
    pods,
    running,
    create: (kind, name, rest) =>
      plane.create({ kind, ...rest, metadata: { name, namespace, ...rest?.metadata } }),
    addSpare: (name = 'new', options = {}) =>
      kubelet.addNode({ name: `${namespace}-${name}`, labels, ...options }),
    /** Each of these resolves to the workload's pods once they run. */
    ...Object.fromEntries(
      Object.entries({ pod, deployment, daemonSet, job }).map(([kind, build]) => [
        kind,
        async (name, options = {}) => {
          await plane.create(build(placed({ name, ...options })));
          return running(options.labels?.app ?? name, options.count ?? options.replicas ?? 1, options);
        },
      ]),
    ),
    /** Resolves once its controller has counted that many healthy pods. */
    async pdb(name, healthy, spec) {
      await plane.create(pdb({ name, namespace, ...spec }));
      await until(async () => {
        const { status } = await plane.get('PodDisruptionBudget', name, namespace);
        return status.observedGeneration === 1 && status.currentHealthy === healthy;
      });
    },
    start,
    /** Starts a drain of the scene's node. */
    drain: (...args) => start([node, ...args]),
    /** Runs one with `-o json`. `result` is that of the node. */
    async drained(...args) {
      const exit = await start([node, '-o', 'json', ...args]).exited;
      return { ...exit, result: exit.stdout ? JSON.parse(exit.stdout).nodes[0] : undefined };
    },
    records: (app) =>
      kubelet.records.filter((each) => each.namespace === namespace && each.labels.app === app),
    nodeObject: () => plane.get('Node', node),
    writes: () => user.requests().filter(({ verb }) => !['get', 'list', 'watch'].includes(verb)),
    evictions: () => user.requests().filter(({ resource }) => resource === 'pods/eviction'),
  };
}

/** The fewest of the pods that were Ready and not yet signalled at any moment after a signal. */
export function fewestServing(records) {
  const signals = records.flatMap(({ sigtermAt }) => sigtermAt ?? []);
  const servingAt = (at) =>
    records.filter(({ readyAt, sigtermAt = Infinity }) => readyAt <= at && at < sigtermAt);
  return Math.min(...signals.map((at) => servingAt(at).length));
}

export const whatsOf = ({ timeline }) => timeline.spans.map(({ what }) => what);

/** For scenes with no spare node, whose lone pods would otherwise wait for a replacement. */
export const GAP = { annotations: { 'lastcall/replace-first': 'false' } };

/** What a drain cannot do without. */
export const LEAST_RULES = [
  { apiGroups: [''], resources: ['nodes'], verbs: ['get', 'list', 'watch', 'patch'] },
  { apiGroups: [''], resources: ['pods'], verbs: ['list', 'watch', 'delete'] },
  { apiGroups: [''], resources: ['pods/eviction'], verbs: ['create'] },
  { apiGroups: ['policy'], resources: ['poddisruptionbudgets'], verbs: ['list', 'watch'] },
];
