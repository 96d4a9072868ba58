interface Entry<T> {
  dueAt: number;
  order: number;
  value: T;
}

/** Gives up its values earliest first, and those due together in the order they came. A binary heap. */
export class DueQueue<T> {
  readonly #heap: Entry<T>[] = [];
  #added = 0;

  get size(): number {
    return this.#heap.length;
  }

  /** When the first value is due; `Infinity` if there is none. */
  get nextDueAt(): number {
    return this.#heap[0]?.dueAt ?? Infinity;
  }

  add(dueAt: number, value: T): void {
    const heap = this.#heap;
    const entry = { dueAt, order: this.#added++, value };
    let index = heap.length;
    while (index > 0) {
      const parentIndex = (index - 1) >> 1;
      const parent = heap[parentIndex];
      if (parent === undefined || precedes(parent, entry)) break;
      heap[index] = parent;
      index = parentIndex;
    }
    heap[index] = entry;
  }

  take(): T | undefined {
    const heap = this.#heap;
    const first = heap[0];
    const last = heap.pop();
    if (last === undefined || last === first) return first?.value;
    let index = 0;
    for (;;) {
      const left = 2 * index + 1;
      const childIndex = precedes(heap[left + 1], heap[left]) ? left + 1 : left;
      const child = heap[childIndex];
      if (child === undefined || precedes(last, child)) break;
      heap[index] = child;
      index = childIndex;
    }
    heap[index] = last;
    return first?.value;
  }
}

function precedes<T>(a: Entry<T> | undefined, b: Entry<T> | undefined): boolean {
  if (a === undefined || b === undefined) return false;
  return a.dueAt === b.dueAt ? a.order < b.order : a.dueAt < b.dueAt;
}
