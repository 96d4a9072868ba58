export function append<Key, Value>(groups: Map<Key, Value[]>, key: Key, value: Value): void {
  const group = groups.get(key);
  if (group) group.push(value);
  else groups.set(key, [value]);
}

/** The first of the items with the highest score. */
export function highest<Item>(items: Iterable<Item>, scoreOf: (item: Item) => number): Item | undefined {
  let best: { item: Item; score: number } | undefined;
  for (const item of items) {
    const score = scoreOf(item);
    if (best === undefined || score > best.score) best = { item, score };
  }
  return best?.item;
}

/** Lists of items by key. An item can be under several keys. */
export class MultiMap<Item> {
  readonly #lists = new Map<string, Item[]>();

  get(key: string): Item[] {
    return this.#lists.get(key) ?? [];
  }

  add(keys: string[], item: Item): void {
    for (const key of keys) append(this.#lists, key, item);
  }

  remove(keys: string[], item: Item): void {
    for (const key of keys) {
      const rest = this.get(key).filter((other) => other !== item);
      if (rest.length > 0) this.#lists.set(key, rest);
      else this.#lists.delete(key);
    }
  }
}
