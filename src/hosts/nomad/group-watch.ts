import type { DrainTerms } from '../../core/host.ts';
import type { Clock } from '../../lib/time/clock.ts';
import { SECOND } from '../../lib/time/duration.ts';
import { Wakeup } from '../../lib/time/wakeup.ts';
import type { Allocation } from './allocations.ts';
import type { NomadClient } from './client.ts';
import { stopAllocation, type JobReader } from './jobs.ts';
import { batchStopTime, stopOrder } from './last-resort.ts';
import { readNode, type NomadNode } from './node.ts';
import { ownershipOf } from './ownership.ts';

const FIRST_PAUSE_MS = SECOND / 2;
const LONGEST_PAUSE_MS = 10 * SECOND;
/** Nodes stall together. This long after its own stall is stored, a node can see those of the others. */
const SETTLE_MS = 2 * SECOND;

export interface GroupWatchOptions {
  clock: Clock;
  client: NomadClient;
  jobs: JobReader;
  nodeId: string;
  /** The terms that Nomad has been given, its deadline if the drain is the agent's, and the node's allocations. */
  view: () => { terms: DrainTerms; forceAt?: number; remaining: Allocation[]; unreplaced: Allocation[] };
  /** Called once Nomad has agreed to stop an allocation for lastcall. */
  onStopped: (allocation: Allocation) => void;
  /** Called after each look, with its error if it failed. */
  onLook: (what: string, error: unknown) => void;
}

/** Follows one node's task groups across the cluster, and stops the allocations that the last resort calls for. */
export class GroupWatch {
  /** The scheduler's reason for each group that it has no room for. */
  unplaced: ReadonlyMap<string, string> = new Map();
  readonly #options: GroupWatchOptions;
  readonly #wakeups: Record<'batch' | 'services', Wakeup>;
  readonly #migrated = new Set<string>();
  #pauseMs = FIRST_PAUSE_MS;
  #stalledAt: number | undefined;

  constructor(options: GroupWatchOptions) {
    this.#options = options;
    this.#wakeups = { batch: new Wakeup(options.clock), services: new Wakeup(options.clock) };
  }

  /** How many allocations of these groups have begun to move, from any node. */
  get advances(): number {
    return this.#migrated.size;
  }

  /** The terms or the allocations have changed. */
  review(): void {
    this.#pauseMs = FIRST_PAUSE_MS;
    for (const wakeup of Object.values(this.#wakeups)) wakeup.ring();
  }

  /** In two loops, so that no slow read of a job can make a stop of batch work late. */
  async run(signal: AbortSignal): Promise<void> {
    await Promise.all([this.#keepStoppingBatchWork(signal), this.#keepFollowingServices(signal)]);
  }

  async #keepStoppingBatchWork(signal: AbortSignal): Promise<void> {
    const { clock, view } = this.#options;
    while (!signal.aborted) {
      const { terms, forceAt, remaining } = view();
      const batch = running(remaining, 'batch');
      const stopAt = (allocation: Allocation) => batchStopTime(allocation, terms, forceAt);
      const now = clock.now();
      const due = batch.filter((each) => now >= stopAt(each));
      await this.#look('batch', Promise.all(due.map((each) => this.#stop(each, signal))), signal);
      const nextAt = Math.min(
        ...batch.map((each) => (due.includes(each) ? clock.now() + FIRST_PAUSE_MS : stopAt(each))),
      );
      await this.#wakeups.batch.wait(Math.max(nextAt - clock.now(), 0), signal);
    }
  }

  async #keepFollowingServices(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const before = this.advances;
      await this.#look('services', this.#followServices(signal), signal);
      const pauseMs = this.advances > before ? FIRST_PAUSE_MS : this.#pauseMs;
      this.#pauseMs = Math.min(pauseMs * 2, LONGEST_PAUSE_MS);
      await this.#wakeups.services.wait(pauseMs, signal);
    }
  }

  async #look(what: string, look: Promise<unknown>, signal: AbortSignal): Promise<void> {
    const error = await look.then(
      () => undefined,
      (failure: unknown) => failure,
    );
    if (!signal.aborted) this.#options.onLook(what, error);
  }

  async #followServices(signal: AbortSignal): Promise<void> {
    const { clock, jobs, view } = this.#options;
    const { terms, remaining, unreplaced } = view();
    const waiting = running(remaining, 'service');
    const unplaced = new Map<string, string>();
    for (const allocation of oneOfEachGroup([...waiting, ...unreplaced])) {
      const group = await jobs.group(allocation, this.#pauseMs / 2, signal);
      if (group.unplaced !== undefined) unplaced.set(allocation.group, group.unplaced);
      for (const { ID, DesiredTransition } of group.allocations)
        if (DesiredTransition?.Migrate) this.#migrated.add(ID);
    }
    this.unplaced = unplaced;
    this.#stalledAt = terms.lastResort === 'stalled' ? (this.#stalledAt ?? clock.monotonic()) : undefined;
    if (this.#stalledAt === undefined || clock.monotonic() < this.#stalledAt + SETTLE_MS) return;
    // Nomad itself moves any other group as soon as it is whole, and both at once would take two.
    for (const allocation of oneOfEachGroup(waiting.filter(({ maxParallel }) => maxParallel === 0))) {
      const nextId = await this.#nextToStop(allocation, signal);
      const next = waiting.find(({ id }) => id === nextId);
      if (next) await this.#stop(next, signal);
    }
  }

  /** The first of the group that is on a stalled node, which need not be this one. */
  async #nextToStop(allocation: Allocation, signal: AbortSignal): Promise<string | undefined> {
    const { client, jobs, nodeId } = this.#options;
    for (const { ID, NodeID } of stopOrder(
      await jobs.liveAllocations(allocation, signal),
      allocation.count,
    )) {
      if (NodeID === nodeId) return ID;
      const node = await client.call<NomadNode>(readNode(NodeID), signal);
      if (node && ownershipOf(node)?.stalled) return ID;
    }
    return undefined;
  }

  async #stop(allocation: Allocation, signal: AbortSignal): Promise<void> {
    await this.#options.client.call(stopAllocation(allocation), signal);
    this.#options.onStopped(allocation);
  }
}

function running(allocations: readonly Allocation[], wanted: Allocation['kind']): Allocation[] {
  return allocations.filter(({ kind, state }) => kind === wanted && state === 'running');
}

function oneOfEachGroup(allocations: readonly Allocation[]): Iterable<Allocation> {
  return new Map(allocations.map((allocation) => [allocation.group, allocation])).values();
}
