import { dirname } from 'node:path';
import type { Platform } from '../../budget/platform.ts';
import { append, groupBy, highest } from '../collections.ts';
import { frontsOf, type Front } from './fronts.ts';
import { LabelIndex } from './label-index.ts';
import type { Autoscaler, DisruptionBudget, Manifests, Named, Route, Workload } from './model.ts';
import { stopOf, type PodStop } from './stop.ts';

/** A workload with everything around it. */
export interface Linked {
  workload: Workload;
  stop: PodStop;
  /** A Service selects it. */
  served: boolean;
  fronts: Front[];
  budgets: DisruptionBudget[];
  autoscaler?: Autoscaler;
  /** Another file patches it, so what is written here may not be what runs. */
  patched: boolean;
  /** Something that the input does not show sets its replicas. */
  rescaled: boolean;
}

export interface Links {
  workloads: Linked[];
  selections: { budget: DisruptionBudget; selected: Linked[]; patched: boolean }[];
}

const identity = ({ namespace, kind, name }: Named) => `${namespace}/${kind}/${name}`;

/** Follows each workload outward: to its Services, what is in front of those, its budgets and its autoscaler. */
export function link(manifests: Manifests, platform: Platform | undefined): Links {
  const { services, routes, autoscalers, configMaps, fragments } = manifests;
  const all = [...manifests.workloads, ...manifests.podsByOwner.values()];
  settleNamespaces([...all, ...services, ...routes, ...manifests.budgets, ...autoscalers, ...configMaps]);
  const patched = new Set(fragments.map(({ kind, name }) => `${kind}/${name}`));
  const scalers = groupBy(autoscalers, ({ namespace, target }) => `${namespace}/${target}`);
  const settings = groupBy(configMaps, ({ namespace, name }) => `${namespace}/${name}`);
  const linked = new Map<Workload, Linked>();
  for (const workload of withoutOwned(manifests)) {
    const dataOf = (name: string) =>
      nearest(workload, settings.get(`${workload.namespace}/${name}`))?.data ?? {};
    linked.set(workload, {
      workload,
      stop: stopOf(workload, ({ configMaps: names, env }) =>
        names.length === 0
          ? env
          : { ...Object.fromEntries(names.flatMap((it) => Object.entries(dataOf(it)))), ...env },
      ),
      served: false,
      fronts: [],
      budgets: [],
      autoscaler: nearest(workload, scalers.get(identity(workload))),
      patched: patched.has(`${workload.kind}/${workload.name}`),
      rescaled: manifests.rescaled.has(workload.name),
    });
  }

  const index = new LabelIndex([...linked.keys()]);
  const select = (owner: Named & Pick<DisruptionBudget, 'selector'>) =>
    onePerName(owner, index.select(owner.namespace, owner.selector)).flatMap((it) => linked.get(it) ?? []);
  const routesTo = new Map<string, Route[]>();
  for (const route of routes) {
    for (const name of new Set(route.services)) append(routesTo, `${route.namespace}/${name}`, route);
  }
  for (const service of services) {
    const inFront = onePerName(service, routesTo.get(`${service.namespace}/${service.name}`) ?? []);
    const fronts = frontsOf(service, inFront, platform);
    for (const target of select(service)) {
      target.served = true;
      target.fronts.push(...fronts);
    }
  }
  const versions = groupBy(manifests.budgets, ({ name }) => name);
  const selections = manifests.budgets.map((budget) => {
    const selected = select(budget);
    for (const target of selected) target.budgets.push(budget);
    const restated = (versions.get(budget.name)?.length ?? 0) > 1;
    return { budget, selected, patched: restated && patched.has(`${budget.kind}/${budget.name}`) };
  });
  return { workloads: [...linked.values()], selections };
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
function settleNamespaces(objects: Named[]): void {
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

/** A repository holds an object once for each environment. The copy that counts is the one kept closest. */
function onePerName<Item extends Named>(from: Named, items: Item[]): Item[] {
  if (items.length < 2) return items;
  return [...groupBy(items, identity).values()].flatMap((copies) => nearest(from, copies) ?? []);
}

function nearest<Item extends Named>({ file }: Named, copies: Item[] = []): Item | undefined {
  if (copies.length < 2) return copies[0];
  return highest(copies, (copy) => {
    const [here, there] = [file.split('/'), copy.file.split('/')];
    const differing = here.findIndex((part, index) => part !== there[index]);
    return differing < 0 ? Infinity : differing - there.length / 1000;
  });
}
