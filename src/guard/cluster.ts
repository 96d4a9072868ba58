import type { V1PersistentVolumeClaim } from '@kubernetes/client-node';
import { EventEmitter } from 'node:events';
import { TrafficIndex } from '../check/kubernetes/traffic/traffic-index.ts';
import { readPdbs } from '../hosts/kubernetes/drain/cluster/pdb-index.ts';
import { claimOf, type Claim } from '../hosts/kubernetes/drain/cluster/facts.ts';
import { Feed, type Connection, type FeedKind, type Reader } from '../hosts/kubernetes/drain/cluster/feed.ts';
import * as kinds from '../hosts/kubernetes/drain/cluster/kinds.ts';
import type { Seen, WorkloadView } from '../hosts/kubernetes/drain/cluster/view.ts';
import type { Scope } from '../lib/kubernetes/client.ts';
import {
  keyOf,
  type ObjectName,
  type Node,
  type Pod,
  type Stored,
  type StoredObject,
} from '../lib/kubernetes/objects.ts';
import { NAMESPACES, NODES, PODS } from '../lib/kubernetes/resources.ts';
import { MINUTE } from '../lib/time/duration.ts';
import { Wakeup } from '../lib/time/wakeup.ts';
import { guardedNodeOf, type GuardedNode } from './node.ts';
import { guardedPodOf, type GuardedPod } from './pod.ts';
import { lackedDelay } from './pods/add-delay.ts';
import { noteNode } from './pods/traffic.ts';
import { GUARD_ENABLED, GUARD_LABEL, isGuarded, SYSTEM_NAMESPACE } from './scope.ts';

const LIVE_PODS = `metadata.namespace!=${SYSTEM_NAMESPACE},status.phase!=Succeeded,status.phase!=Failed`;
const ifDenied = 'evictions will pass unguarded';

const CLAIMS: FeedKind<Stored<V1PersistentVolumeClaim>, Claim & { key: string }> = {
  resource: kinds.CLAIMS.resource,
  project: (claim) => ({ ...claimOf(claim), key: keyOf(claim.metadata) }),
  groupsOf: ({ key }) => [key],
  ifDenied: 'pods with volumes will not be replaced first',
};

export interface GuardView extends WorkloadView {
  node(name: string | undefined): GuardedNode | undefined;
}

export interface ClusterOptions extends Connection {
  /** Never guarded. */
  ownNamespace?: string;
}

interface ClusterEvents {
  pod: [after: GuardedPod | undefined, before: GuardedPod | undefined];
  /** It has just been created, in a guarded namespace. */
  'new-pod': [pod: GuardedPod];
  /** A namespace has been labelled. */
  guarded: [];
}

/**
 * The whole cluster, in caches that are filled before the first review. Each kind has one watch for all namespaces,
 * so labelling a namespace takes effect at once, and a move outlives the label.
 */
export class Cluster extends EventEmitter<ClusterEvents> {
  readonly traffic: TrafficIndex = new TrafficIndex();
  /** Those that are guarded. */
  readonly namespaces: Set<string> = new Set();
  /** Those whose kubelet has no preStop sleep. */
  readonly oldNodes: Set<string> = new Set();
  readonly #options: ClusterOptions;
  readonly #changed: Wakeup;
  /** Keeps the feeds open. */
  readonly #keeper: Reader;
  readonly #pods = new Map<string, GuardedPod>();
  readonly #goingSince = new Map<string, number>();
  readonly #feeds;
  #listed = false;

  constructor(options: ClusterOptions, signal: AbortSignal) {
    super();
    this.#options = options;
    this.#changed = new Wakeup(options.clock);
    this.#keeper = { wake: this.#changed.ring, deadline: () => undefined };
    const open = <T extends StoredObject, Item>(kind: FeedKind<T, Item>, scope: Scope = {}) =>
      Feed.open(options, kind, scope, this.#keeper);
    this.#feeds = {
      namespaces: open(this.#namespaceKind(), { labelSelector: `${GUARD_LABEL}=${GUARD_ENABLED}` }),
      nodes: open(this.#nodeKind()),
      // Small pages, because the garbage of a large one would set the size of the process.
      pods: open(this.#podKind(), { fieldSelector: LIVE_PODS, pageSize: 200 }),
      pdbs: open(kinds.PDBS),
      replicaSets: open(kinds.REPLICA_SETS, { pageSize: 200 }),
      deployments: open(kinds.DEPLOYMENTS, { pageSize: 200 }),
      statefulSets: open(kinds.STATEFUL_SETS),
      claims: open(CLAIMS),
      services: open(kinds.SERVICES),
      hashPolicies: open(kinds.HASH_POLICIES),
    };
    signal.addEventListener('abort', () => this.#leave(this.#keeper), { once: true });
  }

  /** Resolves once every kind has been listed, or refused. */
  async listed(signal: AbortSignal): Promise<void> {
    while (Object.values(this.#feeds).some((feed) => this.#stateOf(feed).state === 'loading')) {
      await this.#changed.wait(Infinity, signal);
      signal.throwIfAborted();
    }
    this.#listed = true;
  }

  /** Why the caches cannot be trusted at the moment, if they cannot. */
  get problem(): string | undefined {
    if (!this.#listed) return 'it has not read the cluster yet';
    const { namespaces, nodes, pods, pdbs } = this.#feeds;
    return [namespaces, nodes, pods, pdbs].map((feed) => this.#stateOf(feed).problem).find(Boolean);
  }

  get pods(): Iterable<GuardedPod> {
    return this.#pods.values();
  }

  pod(name: ObjectName): GuardedPod | undefined {
    return this.#pods.get(keyOf(name));
  }

  /** When this process first saw that the node is going. */
  goingSince(nodeName: string): number | undefined {
    return this.#goingSince.get(nodeName);
  }

  /** Calls `wake` whenever something that was read through the view changes, until it is closed. */
  view(wake: () => void): GuardView & { close(): void } {
    const reader = { wake, deadline: () => undefined };
    const feeds = this.#feeds;
    return {
      node: (name) => (name === undefined ? undefined : feeds.nodes.read(name, reader).items[0]),
      podsOf(namespace, ownerUid) {
        // An ownerless pod is grouped by its hash, which the same template has in every namespace.
        const seen = feeds.pods.read(ownerUid, reader);
        return { ...seen, items: seen.items.filter((pod) => pod.namespace === namespace) };
      },
      replicaSets: (_namespace, uid) => feeds.replicaSets.read(uid, reader),
      deployment: (_namespace, uid) => feeds.deployments.read(uid, reader),
      statefulSet: (_namespace, uid) => feeds.statefulSets.read(uid, reader),
      claim: (namespace, name) => feeds.claims.read(keyOf({ namespace, name }), reader),
      services: (namespace) => feeds.services.read(namespace, reader),
      hashPolicies: () => feeds.hashPolicies.read('', reader),
      pdbsOf: (pod) => readPdbs(feeds.pdbs, pod, reader),
      close: () => this.#leave(reader),
    };
  }

  read<T>(use: (view: GuardView) => T): T {
    const view = this.view(() => {});
    try {
      return use(view);
    } finally {
      view.close();
    }
  }

  #stateOf(feed: Pick<Feed<unknown>, 'read'>): Seen<unknown> {
    return feed.read('no such group', this.#keeper);
  }

  #leave(reader: Reader): void {
    for (const feed of Object.values(this.#feeds)) feed.leave(reader);
  }

  #namespaceKind(): FeedKind<StoredObject, string> {
    return {
      resource: NAMESPACES,
      project: ({ metadata }) =>
        isGuarded(metadata, this.#options.ownNamespace) ? metadata.name : undefined,
      onChange: (after, before) => {
        if (after === undefined) this.namespaces.delete(before ?? '');
        else this.namespaces.add(after);
        if (before === undefined) this.emit('guarded');
      },
      ifDenied,
    };
  }

  #nodeKind(): FeedKind<Node, GuardedNode> {
    const onChange = (after: GuardedNode | undefined, before: GuardedNode | undefined) => {
      const name = (after ?? before)?.name ?? '';
      if (!after?.going) this.#goingSince.delete(name);
      else if (!before?.going) this.#goingSince.set(name, this.#options.clock.now());
      if (after?.predatesSleep) this.oldNodes.add(name);
      else this.oldNodes.delete(name);
      noteNode(this.traffic, name, after);
    };
    return { resource: NODES, project: guardedNodeOf, groupsOf: ({ name }) => [name], onChange, ifDenied };
  }

  #podKind(): FeedKind<Pod, GuardedPod> {
    const project = (pod: Pod) => {
      const lacked = () => lackedDelay(pod, pod.metadata.namespace ?? '', this.traffic)?.seconds ?? 0;
      return guardedPodOf(pod, this.#isNew(pod) ? lacked() : undefined);
    };
    const onChange = (after: GuardedPod | undefined, before: GuardedPod | undefined) => {
      if (after) this.#pods.set(keyOf(after), after);
      else if (before) this.#pods.delete(keyOf(before));
      this.emit('pod', after, before);
      if (after?.missedSeconds !== undefined) this.emit('new-pod', after);
    };
    return { resource: PODS, project, groupsOf: kinds.SIBLINGS.groupsOf, onChange, ifDenied };
  }

  /** A pod can also be seen for the first time in the list that follows a long outage. */
  #isNew({ metadata }: Pod): boolean {
    if (!this.#listed || !this.namespaces.has(metadata.namespace ?? '')) return false;
    const ageMs = this.#options.clock.now() - Date.parse(metadata.creationTimestamp ?? '');
    return ageMs < MINUTE && this.pod(metadata)?.uid !== metadata.uid;
  }
}
