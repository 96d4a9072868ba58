import { refusedWith } from './api-error.ts';
import type { Api, CallOptions, Query, WatchListener } from './api.ts';
import type { DeleteOptions, ObjectName, Page, StoredObject } from './objects.ts';
import { PODS, type Resource } from './resources.ts';
import { endingSuspectWatches } from './suspect-watches.ts';

/** Which objects to list or watch. With no namespace, those of all namespaces. */
export interface Scope {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  /** Objects in each reply to a list: 500 unless given. */
  pageSize?: number;
}

/** An object's `metadata` will do. */
export interface Target extends ObjectName {
  subresource?: string;
}

export type JsonPatch = readonly { op: string; path: string; value?: unknown }[];

/** On each Eviction that lastcall sends. It has been through the planner already, so `guard` lets it pass. */
export const PLANNED_EVICTION = 'lastcall/planned';

/** Typed calls on an `Api`. Each is one bounded try: callers decide what to retry. */
export class Client {
  readonly api: Api;

  constructor(api: Api) {
    this.api = endingSuspectWatches(api);
  }

  /** `undefined` if there is no such object. */
  async get<T>(resource: Resource<T>, target: Target, options: CallOptions): Promise<T | undefined> {
    try {
      return (await this.api.request({ verb: 'get', resource, ...addressOf(target) }, options)) as T;
    } catch (error) {
      if (refusedWith(error, 404)) return undefined;
      throw error;
    }
  }

  /** One consistent, live list, a page at a time. */
  async *pages<T>(resource: Resource<T>, scope: Scope, options: CallOptions): AsyncGenerator<Page<T>> {
    const { namespace, labelSelector, fieldSelector, pageSize = 500 } = scope;
    let next: string | undefined;
    do {
      const query = { labelSelector, fieldSelector, limit: pageSize, continue: next };
      const page = (await this.api.request({ verb: 'list', resource, namespace, query }, options)) as Page<T>;
      next = page.metadata.continue;
      yield page;
    } while (next);
  }

  async list<T>(resource: Resource<T>, scope: Scope, options: CallOptions): Promise<T[]> {
    const pages: T[][] = [];
    for await (const page of this.pages(resource, scope, options)) pages.push(page.items ?? []);
    return pages.flat();
  }

  /** One watch request. A `WatchCache` keeps one going. */
  watch<T extends StoredObject>(
    resource: Resource<T>,
    { namespace, ...query }: Pick<Scope, 'namespace'> & Query,
    listener: WatchListener<T>,
    signal: AbortSignal,
  ): Promise<void> {
    return this.api.watch({ verb: 'watch', resource, namespace, query }, listener, signal);
  }

  /** Creates the object in its `metadata.namespace`. */
  create<T>(resource: Resource<T>, body: Draft<Partial<ObjectName>>, options: CallOptions): Promise<T> {
    const { namespace } = body.metadata;
    return this.api.request({ verb: 'create', resource, namespace, body }, options) as Promise<T>;
  }

  /** Replaces the object. With a `metadata.resourceVersion`, a write in between makes this a 409. */
  update<T>(resource: Resource<T>, body: Draft<ObjectName>, options: CallOptions): Promise<T> {
    const address = addressOf(body.metadata);
    return this.api.request({ verb: 'update', resource, ...address, body }, options) as Promise<T>;
  }

  /** An array is a JSON patch. An object is a merge patch, in which `null` removes a key. */
  patch<T>(
    resource: Resource<T>,
    target: Target,
    body: JsonPatch | object,
    options: CallOptions & { strategic?: boolean },
  ): Promise<T> {
    const mergeType = options.strategic ? 'strategic-merge' : 'merge';
    const patchType = Array.isArray(body) ? 'json' : mergeType;
    const address = addressOf(target);
    return this.api.request({ verb: 'patch', resource, ...address, body, patchType }, options) as Promise<T>;
  }

  /** With a `uid`, a newer object of the same name is spared: the server answers 409. */
  async delete(resource: Resource<unknown>, target: Removal, options: CallOptions): Promise<void> {
    const body = deleteOptionsFor(target);
    await this.api.request({ verb: 'delete', resource, ...addressOf(target), body }, options);
  }

  /** As `delete`, but subject to the pod's disruption budget. */
  async evict(pod: Removal, options: CallOptions): Promise<void> {
    const { name, namespace } = pod;
    const deleteOptions = deleteOptionsFor(pod);
    const metadata = { name, namespace, annotations: { [PLANNED_EVICTION]: 'true' } };
    const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata, deleteOptions };
    await this.api.request(
      { verb: 'create', resource: PODS, namespace, name, subresource: 'eviction', body },
      options,
    );
  }
}

/** An object to be written. */
export interface Draft<M> {
  metadata: M & Partial<StoredObject['metadata']>;
  [field: string]: unknown;
}

export interface Removal extends ObjectName {
  uid?: string;
  /** Spares the object, with a 409, if it has changed since this `resourceVersion`. */
  unchangedSince?: string;
  /** In place of the pod's own. */
  gracePeriodSeconds?: number;
}

function deleteOptionsFor({ uid, unchangedSince, gracePeriodSeconds }: Removal): DeleteOptions {
  return { gracePeriodSeconds, preconditions: { uid, resourceVersion: unchangedSince } };
}

function addressOf({ name, namespace, subresource }: Target): Target {
  return { name, namespace, subresource };
}
