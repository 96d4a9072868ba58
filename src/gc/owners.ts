import { messageOf } from '../errors/errors.ts';
import { refusedWith } from '../kubernetes/api-error.ts';
import type { StoredObject } from '../kubernetes/objects.ts';
import { WatchCache } from '../kubernetes/watch-cache.ts';
import { SECOND } from '../time/duration.ts';
import { sleep } from '../time/wait.ts';
import { keepFirstSight } from './finish.ts';
import { goneOwner, type Owner, type OwnerFacts, type OwnerKind } from './owner-facts.ts';
import type { OwnerName } from './pod-facts.ts';
import type { Setting } from './setting.ts';

/** The watch usually brings an owner that it lacks within this time, which saves a request. */
const WATCH_LAG_MS = SECOND / 2;

interface Listener {
  /** Something is newly known of this owner or, with none, of any. */
  onChange(uid?: string): void;
  onFailure(error: unknown): void;
}

/** The Jobs or the workflows. They are watched only once a pod needs one, so a cluster without Argo is never asked. */
export class Owners {
  readonly #setting: Setting;
  readonly #kind: OwnerKind;
  readonly #listener: Listener;
  readonly #signal: AbortSignal;
  /** Those asked for that the watch lacks: gone, or still being looked up. */
  readonly #missing = new Map<string, Owner>();
  #cache: WatchCache<StoredObject, OwnerFacts> | undefined;
  /** The server does not know the kind. */
  #unserved = false;

  constructor(setting: Setting, kind: OwnerKind, listener: Listener, signal: AbortSignal) {
    this.#setting = setting;
    this.#kind = kind;
    this.#listener = listener;
    this.#signal = signal;
  }

  get({ name, uid }: OwnerName, namespace: string): Owner {
    const cache = (this.#cache ??= this.#watch());
    if (!cache.current && !this.#unserved) return { unknown: messageOf(cache.failure ?? 'not listed yet') };
    const owner = cache.get({ name, namespace });
    if (owner?.uid === uid && cache.current) return owner;
    const known = this.#missing.get(uid);
    if (known) return known;
    const pending = { unknown: 'not found yet' };
    this.#missing.set(uid, pending);
    this.#lookUp(name, namespace, uid, pending).catch(() => {});
    return pending;
  }

  /** No pod needs this owner any more. */
  forget(uid: string): void {
    this.#missing.delete(uid);
  }

  #watch(): WatchCache<StoredObject, OwnerFacts> {
    const { client, clock, namespace } = this.#setting;
    const { resource, pageSize } = this.#kind;
    this.#unserved = false;
    const cache = new WatchCache<StoredObject, OwnerFacts>({
      client,
      clock,
      resource,
      namespace,
      pageSize,
      project: (object) => this.#kind.factsOf(object, clock.now()),
      onChange: (after, before) => {
        keepFirstSight(after?.finish, before?.finish);
        if (after) this.#missing.delete(after.uid);
        this.#listener.onChange((after ?? before)?.uid);
      },
      onCurrent: () => this.#listener.onChange(),
      onFailure: (error) => {
        this.#unserved = refusedWith(error, 404);
        if (this.#unserved) this.#listener.onChange();
        else this.#listener.onFailure(error);
        return !this.#unserved;
      },
    });
    cache.start(this.#signal).catch(() => {});
    return cache;
  }

  /** Only a live read can tell an owner that is gone from one that the watch has not brought yet. */
  async #lookUp(name: string, namespace: string, uid: string, pending: Owner): Promise<void> {
    const { client, clock } = this.#setting;
    const signal = this.#signal;
    for (let tries = 1; ; tries++) {
      await sleep(clock, Math.min(WATCH_LAG_MS * tries ** 2, 30 * SECOND), signal);
      if (this.#missing.get(uid) !== pending) return;
      try {
        const owner = await client.get(this.#kind.resource, { name, namespace }, { signal });
        if (owner && this.#unserved) this.#cache = this.#watch();
        if (owner?.metadata.uid === uid || this.#missing.get(uid) !== pending) continue;
        this.#missing.set(uid, goneOwner(uid, clock.now()));
        this.#listener.onChange(uid);
        return;
      } catch (error) {
        if (!signal.aborted) this.#listener.onFailure(error);
      }
    }
  }
}
