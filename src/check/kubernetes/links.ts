import { dirname } from 'node:path';
import { groupBy } from '../../lib/collections/group-by.ts';
import type { Platform } from '../../budget/platform.ts';
import { fromLabelSelector, type Selector } from '../../lib/kubernetes/selector.ts';
import { highest } from '../collections.ts';
import { DO_NOT_DISRUPT, SAFE_TO_EVICT } from './annotations.ts';
import { identity, nearestCopies, nearestCopy } from './copies.ts';
import { LabelIndex } from './label-index.ts';
import type { Autoscaler, ConfigMap, Container, Pdb, Manifests, Named, TextMap, Workload } from './model.ts';
import { spotOfPool, spotPartOf } from './placement.ts';
import type { Namespace, Service, TrafficPath } from './traffic/model.ts';
import { pathsTo } from './traffic/paths.ts';
import { TrafficIndex } from './traffic/traffic-index.ts';

/** A workload with everything around it. */
export interface Linked {
  workload: Workload;
  namespace?: Namespace;
  services: Service[];
  /** From outside the cluster. */
  paths: TrafficPath[];
  trafficIndex: TrafficIndex;
  pdbs: Pdb[];
  /** What a budget with this workload's own selector would cover. */
  neighbours: () => Linked[];
  autoscaler?: Autoscaler;
  /** A container's variables, with those that come from ConfigMaps. */
  settingsOf: (container: Container) => TextMap;
  /** Karpenter or cluster-autoscaler, if the input shows that one of them evicts its pods. */
  nodeAutoscaler?: string;
  /** Its service account is bound to a role, as a controller's is. */
  usesApi: boolean;
  /** Another file patches it, so what is written here may not be what runs. */
  patched: boolean;
  /** Something that the input does not show sets its replicas. */
  rescaled: boolean;
}

export interface PdbSelection {
  pdb: Pdb;
  selected: Linked[];
  patched: boolean;
}

export interface Links {
  workloads: Linked[];
  selections: PdbSelection[];
}

/** Follows each workload outward: to its Services, what is in front of those, its budgets and its autoscaler. */
export function link(manifests: Manifests, platform: Platform | undefined): Links {
  const { traffic, autoscalers, configMaps, pdbs } = manifests;
  const all = [...manifests.workloads, ...manifests.podsByOwner.values()];
  fillInNamespaces([...all, ...traffic, ...pdbs, ...autoscalers, ...configMaps]);

  const trafficIndex = new TrafficIndex();
  trafficIndex.platform = platform;
  trafficIndex.controllerTargets = manifests.controllerTargets;
  for (const object of traffic) trafficIndex.update(object);
  for (const [index, pool] of manifests.pools.entries()) {
    if (spotOfPool(pool)) trafficIndex.spotNodes.set(String(index), spotPartOf(pool));
  }

  const patched = new Set(manifests.fragments.map(({ kind, name }) => `${kind}/${name}`));
  const scalers = groupBy(autoscalers, ({ namespace, target }) => `${namespace}/${target}`);
  const configMapsByName = groupBy(configMaps, ({ namespace, name }) => `${namespace}/${name}`);
  const linked = new Map<Workload, Linked>();
  for (const workload of withoutOwned(manifests)) {
    linked.set(workload, {
      workload,
      namespace: trafficIndex.namespaceOf(workload),
      services: [],
      paths: [],
      trafficIndex,
      pdbs: [],
      neighbours: () =>
        select({ ...workload, selector: fromLabelSelector({ matchLabels: workload.selectorLabels }) }),
      autoscaler: nearestCopy(workload, scalers.get(identity(workload))),
      settingsOf: (container) => settingsOf(container, workload, configMapsByName),
      nodeAutoscaler: nodeAutoscalerOf(workload, manifests),
      usesApi: manifests.boundAccounts.has(workload.serviceAccount),
      patched: patched.has(`${workload.kind}/${workload.name}`),
      rescaled: manifests.rescaled.has(workload.name),
    });
  }

  const index = new LabelIndex([...linked.keys()]);
  const select = (owner: Named & { selector: Selector }): Linked[] =>
    nearestCopies(owner, index.select(owner.namespace, owner.selector))
      .map((workload) => linked.get(workload))
      .filter((each) => each !== undefined);
  for (const service of traffic) {
    if (service.role !== 'service') continue;
    const paths = pathsTo(service, trafficIndex);
    for (const target of select(service)) {
      target.services.push(service);
      target.paths.push(...paths);
    }
  }
  const versions = groupBy(pdbs, ({ name }) => name);
  const selections = pdbs.map((pdb) => {
    const selected = select(pdb);
    for (const target of selected) target.pdbs.push(pdb);
    const restated = (versions.get(pdb.name)?.length ?? 0) > 1;
    return { pdb, selected, patched: restated && patched.has(`${pdb.kind}/${pdb.name}`) };
  });
  return { workloads: [...linked.values()], selections };
}

function settingsOf(container: Container, workload: Workload, configMaps: Map<string, ConfigMap[]>): TextMap {
  const { env, envReferences = [], configMaps: names } = container;
  if (names.length + envReferences.length === 0) return env;
  const dataOf = (name: string) =>
    nearestCopy(workload, configMaps.get(`${workload.namespace}/${name}`))?.data ?? {};
  const settings = Object.fromEntries(names.flatMap((name) => Object.entries(dataOf(name))));
  for (const { name, configMap, key } of envReferences) {
    const data = dataOf(configMap);
    if (Object.hasOwn(data, key)) settings[name] = data[key] ?? '';
  }
  return { ...settings, ...env };
}

function nodeAutoscalerOf({ annotations }: Workload, { nodeAutoscalers }: Manifests): string | undefined {
  if (nodeAutoscalers.has('Karpenter') && annotations[DO_NOT_DISRUPT] !== 'true') return 'Karpenter';
  const evicts = nodeAutoscalers.has('cluster-autoscaler') && annotations[SAFE_TO_EVICT] !== 'false';
  return evicts ? 'cluster-autoscaler' : undefined;
}

/** A ReplicaSet, Job or pod says nothing that its owner in the same input does not. */
function withoutOwned({ workloads, podsByOwner }: Manifests): Workload[] {
  const present = new Set(workloads.map(identity));
  const unowned = ({ namespace, owner }: Workload) =>
    owner === undefined || !present.has(`${namespace}/${owner}`);
  const retired = ({ kind, owner, replicas }: Workload) =>
    kind === 'ReplicaSet' && owner && replicas?.value === 0;
  return [
    ...workloads.filter((workload) => unowned(workload) && !retired(workload)),
    ...[...podsByOwner.values()].filter((pods) => unowned(pods) && !present.has(identity(pods))),
  ];
}

/** Charts often name the namespace on some objects only. The others go where most of their neighbours do. */
function fillInNamespaces(objects: Named[]): void {
  if (objects.every(({ namespace }) => namespace !== '')) return;
  for (const placeOf of [({ file }: Named) => file, ({ file }: Named) => dirname(file)]) {
    for (const neighbours of groupBy(objects, placeOf).values()) {
      const placed = groupBy(neighbours, ({ namespace }) => namespace);
      const [usual = ''] = highest(placed, ([name, members]) => (name === '' ? 0 : members.length)) ?? [];
      for (const object of placed.get('') ?? []) object.namespace = usual;
    }
  }
  for (const object of objects) object.namespace ||= 'default';
}
