import { matches, type Selector } from '../../kubernetes/selector.ts';
import { append, highest } from '../collections.ts';
import type { Workload } from './model.ts';

/** Finds the workloads that a selector picks without trying each, so that a cluster costs its size and not its square. */
export class LabelIndex {
  readonly #lists = new Map<string, Workload[]>();

  constructor(workloads: Workload[]) {
    for (const workload of workloads) {
      const { namespace, labels } = workload;
      append(this.#lists, namespace, workload);
      for (const [key, value] of Object.entries(labels))
        append(this.#lists, `${namespace} ${key}=${value}`, workload);
    }
  }

  select(namespace: string, selector: Selector): Workload[] {
    const listsFor = ({ key, values }: Selector[number]) =>
      [...new Set(values)].map((value) => this.#lists.get(`${namespace} ${key}=${value}`) ?? []);
    const choices = selector.filter(({ operator }) => operator === 'In').map(listsFor);
    const fewest = highest(choices, (lists) => -lists.reduce((count, list) => count + list.length, 0));
    const candidates = fewest?.flat() ?? this.#lists.get(namespace) ?? [];
    return candidates.filter(({ labels }) => matches(selector, labels));
  }
}
