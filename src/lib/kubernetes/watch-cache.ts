import type { Clock } from '../time/clock.ts';
import { SECOND } from '../time/duration.ts';
import { backoffMs } from '../time/retry.ts';
import { sleep, withTimeout } from '../time/wait.ts';
import { ApiError } from './api-error.ts';
import type { WatchEvent } from './api.ts';
import type { Client, Scope } from './client.ts';
import { keyOf, type ObjectName, type StoredObject } from './objects.ts';
import type { Resource } from './resources.ts';

export interface WatchCacheOptions<T, Item> extends Scope {
  client: Client;
  clock: Clock;
  resource: Resource<T>;
  /** Keeps only what is needed of an object, or with `undefined` nothing: it then counts as absent. */
  project: (object: T) => Item | undefined;
  /**
   * An addition has no `before` and a removal no `after`. A new object under an old name is a removal and
   * then an addition. Called for the first list too, after the cache has changed.
   */
  onChange?: (after: Item | undefined, before: Item | undefined) => void;
  /** Sees each failure. Returning false stops the cache, and rejects `start` if it is still waiting. */
  onFailure?: (error: unknown, failures: number) => boolean | void;
  /** Called whenever `current` turns true. */
  onCurrent?: () => void;
  /** The place of its lists in the request queue. */
  deadline?: () => number | undefined;
  /** The server is asked to end each watch after this (30 s) and up to half more, so silence shows soon after. */
  watchMs?: number;
}

interface Entry<Item> {
  uid: string;
  resourceVersion: string;
  item: Item;
}

/** A watch that ends this soon is not reopened at once, or a proxy that closes each would be hammered. */
const BRIEF_WATCH_MS = SECOND / 2;

/** Lists, then watches, and outlasts closed and silent watches, expired history and outages. */
export class WatchCache<T extends StoredObject, Item> {
  readonly #options: WatchCacheOptions<T, Item>;
  readonly #watchMs: number;
  readonly #entries = new Map<string, Entry<Item>>();
  /** Where the next watch resumes. Absent when a list is needed. */
  #resourceVersion: string | undefined;
  #failure: unknown;
  #failures = 0;
  #currentUntil = -Infinity;

  constructor(options: WatchCacheOptions<T, Item>) {
    this.#options = options;
    this.#watchMs = options.watchMs ?? 30 * SECOND;
  }

  /** Resolves once the first list is in, and keeps the cache up to date until aborted. */
  start(signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#follow(resolve, signal).catch(reject);
    });
  }

  /** False before the first list, while failing, and when the watch has been silent for too long. */
  get current(): boolean {
    return this.#options.clock.monotonic() < this.#currentUntil;
  }

  /** The latest error, until the cache is current again. */
  get failure(): unknown {
    return this.#failure;
  }

  get size(): number {
    return this.#entries.size;
  }

  get(name: ObjectName): Item | undefined {
    return this.#entries.get(keyOf(name))?.item;
  }

  *values(): IterableIterator<Item> {
    for (const { item } of this.#entries.values()) yield item;
  }

  async #follow(onListed: () => void, signal: AbortSignal): Promise<never> {
    const { clock, onFailure } = this.#options;
    for (;;) {
      const listed = this.#resourceVersion === undefined;
      try {
        if (listed) await this.#list(signal);
        onListed();
        await this.#watch(signal);
      } catch (error) {
        this.#currentUntil = -Infinity;
        signal.throwIfAborted();
        if (historyIsGone(error)) {
          this.#resourceVersion = undefined;
          if (!listed) continue;
        }
        this.#failure = error;
        this.#failures++;
        if (onFailure?.(error, this.#failures) === false) throw error;
        await sleep(clock, backoffMs(this.#failures), signal);
      }
    }
  }

  async #list(signal: AbortSignal): Promise<void> {
    const { client, resource, deadline } = this.#options;
    const unseen = new Set(this.#entries.keys());
    let resourceVersion;
    for await (const page of client.pages(resource, this.#options, { signal, deadline: deadline?.() })) {
      signal.throwIfAborted();
      resourceVersion = page.metadata.resourceVersion;
      for (const object of page.items ?? []) {
        unseen.delete(keyOf(object.metadata));
        this.#put(object);
      }
    }
    for (const key of unseen) this.#remove(key);
    this.#resourceVersion = resourceVersion;
    this.#markCurrent(this.#watchMs);
  }

  async #watch(signal: AbortSignal): Promise<void> {
    const { client, clock, resource, namespace, labelSelector, fieldSelector } = this.#options;
    // Jittered, so that watches opened together do not all reopen together.
    const timeoutSeconds = Math.ceil((this.#watchMs * (1 + Math.random() / 2)) / SECOND);
    const limitMs = timeoutSeconds * SECOND + Math.max(this.#watchMs / 6, SECOND);
    const from = this.#resourceVersion;
    const query = { labelSelector, fieldSelector, timeoutSeconds, allowWatchBookmarks: true };
    const began = clock.monotonic();
    const listener = {
      onOpen: () => this.#markCurrent(limitMs),
      onEvent: (event: WatchEvent<T>) => this.#apply(event),
    };
    await withTimeout(clock, limitMs, signal, (bounded) =>
      client.watch(resource, { namespace, ...query, resourceVersion: from }, listener, bounded),
    );
    const idle = this.#resourceVersion === from && clock.monotonic() - began < BRIEF_WATCH_MS;
    if (idle) await sleep(clock, backoffMs(++this.#failures), signal);
    else this.#failures = 0;
  }

  #markCurrent(forMs: number): void {
    const wasCurrent = this.current;
    this.#currentUntil = this.#options.clock.monotonic() + forMs;
    this.#failure = undefined;
    if (!wasCurrent) this.#options.onCurrent?.();
  }

  #apply({ type, object }: WatchEvent<T>): void {
    if (type === 'DELETED') this.#remove(keyOf(object.metadata));
    else if (type !== 'BOOKMARK') this.#put(object);
    this.#resourceVersion = object.metadata.resourceVersion;
    this.#failures = 0;
  }

  #put(object: T): void {
    const { uid, resourceVersion } = object.metadata;
    const key = keyOf(object.metadata);
    const held = this.#entries.get(key);
    if (held?.uid === uid && held.resourceVersion === resourceVersion) return;
    const item = this.#options.project(object);
    if (item === undefined || held?.uid !== uid) this.#remove(key);
    if (item === undefined) return;
    this.#entries.set(key, { uid, resourceVersion, item });
    this.#options.onChange?.(item, held?.uid === uid ? held.item : undefined);
  }

  #remove(key: string): void {
    const held = this.#entries.get(key);
    if (held === undefined) return;
    this.#entries.delete(key);
    this.#options.onChange?.(undefined, held.item);
  }
}

/** The server no longer has the changes since our version or, restored from a backup, never had that version. */
function historyIsGone(error: unknown): boolean {
  return error instanceof ApiError && (error.status === 410 || error.hasCause('ResourceVersionTooLarge'));
}
