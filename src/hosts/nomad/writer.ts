import type { DrainTerms, NodeUpdate } from '../../core/host.ts';
import { lastMoment } from '../../core/last-moment.ts';
import type { Clock } from '../../lib/time/clock.ts';
import { HOUR } from '../../lib/time/duration.ts';
import { SteadyClock } from '../../lib/time/steady-clock.ts';
import { remainingOf, type Allocation, type NomadAllocation } from './allocations.ts';
import {
  ownershipOf,
  drainUpdate,
  isDrainInForce,
  undoWrite,
  type DrainSettings,
  type DesiredDrain,
} from './ownership.ts';
import type { NomadClient } from './client.ts';
import { BATCH_LEAD_MS } from './last-resort.ts';
import { isEligible, readNode, writeDrain, writeEligibility, type NomadNode } from './node.ts';
import { nodeMetaOf, readWithMeta, withLiveMeta, writeNodeMeta } from './node-meta.ts';
import { wouldStrand } from './stranding.ts';

/** Nomad looks at a drain again only if it has changed, which one with a deadline does at every write. */
const FAR_OFF_MS = 100 * 24 * HOUR;

/** Nomad's deadline only begins the stop of what is left, so it leaves time for the slowest stop to end. */
export function forceTimeOf(terms: DrainTerms, allocations: readonly Allocation[]): number | undefined {
  if (terms.lastResort === 'never' || terms.deadline === undefined) return undefined;
  const slowestMs = allocations.reduce((most, { stopMs }) => Math.max(most, stopMs), 0);
  return lastMoment(terms, slowestMs);
}

/** A drain as Nomad has it after a write. */
export interface WrittenDrain {
  node: NomadNode;
  spec: DrainSettings;
}

/** Makes every write to one node, one at a time and from a fresh read, as Nomad has no conditional write. */
export class NodeWriter {
  readonly id: string;
  readonly keepsSystemJobs: boolean;
  /** The latest record. A drain by hand has none. */
  record: string | undefined;
  /** It stays steady from the first deadline on, so that no step in the time of day moves that. */
  readonly #clock: SteadyClock;
  #hasDeadline = false;
  readonly #client: NomadClient;
  #cordonedByUs = false;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(clock: Clock, client: NomadClient, id: string, keepsSystemJobs = false) {
    this.id = id;
    this.keepsSystemJobs = keepsSystemJobs;
    this.#clock = new SteadyClock(clock);
    this.#client = client;
  }

  /** Resolves to whether Nomad now holds the record. */
  async store({ merge, withdrawal, terms }: NodeUpdate, signal: AbortSignal): Promise<boolean> {
    const durable = await this.#serially(signal, async (node) => {
      const owned = ownershipOf(node);
      this.record = merge(owned?.record ?? this.record ?? nodeMetaOf(node).record);
      if (withdrawal !== 'cordon') return this.#undo(node, this.record, signal);
      if (terms?.postponable && (await wouldStrand(this.#client, node, signal)))
        return this.#cordon(node, signal);
      const desired = terms
        ? await this.#desiredDrain(node, terms, signal)
        : owned && { ...owned.ours, deadline: owned.deadline, stalled: owned.stalled };
      return desired
        ? (await this.#post(node, desired, false, signal)) !== undefined
        : this.#cordon(node, signal);
    });
    return durable ?? false;
  }

  /**
   * Has Nomad drain on these terms, writing only if need be or to `remind` it. `undefined`: the node has gone.
   * `stranded`: the drain can wait and would take a service down, so it has not been started.
   */
  drain(
    terms: DrainTerms,
    remind: boolean,
    signal: AbortSignal,
  ): Promise<WrittenDrain | 'stranded' | undefined> {
    return this.#serially(signal, async (node) => {
      if (terms.postponable && (await wouldStrand(this.#client, node, signal))) return 'stranded';
      this.record = this.record && (ownershipOf(node)?.record ?? this.record);
      const desired = await this.#desiredDrain(node, terms, signal);
      if (remind) desired.forceAt ??= this.#clock.now() + FAR_OFF_MS;
      return this.#post(node, desired, remind, signal);
    });
  }

  async restore(signal: AbortSignal): Promise<void> {
    await this.#serially(signal, (node) => this.#undo(node, undefined, signal));
    this.record = undefined;
    this.#hasDeadline = false;
  }

  #serially<T>(signal: AbortSignal, work: (node: NomadNode) => Promise<T>): Promise<T | undefined> {
    const turn = this.#queue.then(async () => {
      if (!this.#hasDeadline) this.#clock.set();
      const node = await this.#read(signal);
      if (!node) return undefined;
      // Remembered, since Nomad keeps only ten events, and the drain is known to be ours by one of them.
      const owned = ownershipOf(node);
      this.#cordonedByUs ||= owned ? owned.wasEligible && !owned.theirs : nodeMetaOf(node).cordoned === true;
      return work(node);
    });
    this.#queue = turn.catch(() => {});
    return turn;
  }

  #read(signal: AbortSignal): Promise<NomadNode | undefined> {
    return readWithMeta(this.#client, this.id, signal);
  }

  async #desiredDrain(node: NomadNode, terms: DrainTerms, signal: AbortSignal): Promise<DesiredDrain> {
    const { keepsSystemJobs } = this;
    this.#hasDeadline = terms.deadline !== undefined;
    const owned = ownershipOf(node);
    const settled = owned?.deadline === terms.deadline && owned?.ours.forceAt !== undefined;
    const listed =
      settled || terms.lastResort === 'never'
        ? []
        : await this.#client.call<NomadAllocation[]>(readNode(this.id, '/allocations'), signal);
    const remaining = remainingOf(listed, keepsSystemJobs);
    let forceAt = forceTimeOf(terms, remaining);
    // However late the notice, batch work is stopped first. A deadline that is set already stays as it is.
    const hasBatch = remaining.some(({ isRerunIfLost, state }) => isRerunIfLost && state === 'running');
    if (forceAt !== undefined && this.record !== undefined && (settled || hasBatch))
      forceAt = Math.max(forceAt, this.#clock.now() + BATCH_LEAD_MS);
    const stalled = terms.lastResort === 'stalled' || undefined;
    return { forceAt, keepsSystemJobs, stalled, deadline: terms.deadline };
  }

  async #post(
    node: NomadNode,
    desired: DesiredDrain,
    anyway: boolean,
    signal: AbortSignal,
  ): Promise<WrittenDrain | undefined> {
    const mine = { record: this.record, cordonedByUs: this.#cordonedByUs };
    const { spec, write, isApplied } = drainUpdate(node, { ...desired, ...mine }, this.#clock.now());
    if (isApplied && !anyway) return { node, spec };
    await this.#client.call(writeDrain(this.id, write), signal);
    const after = await this.#read(signal);
    return after && { node: after, spec };
  }

  /** Resolves to whether the client stored the record. */
  async #cordon(node: NomadNode, signal: AbortSignal): Promise<boolean> {
    // Recorded first, as the write may land though its answer is lost.
    this.#cordonedByUs ||= isEligible(node);
    const meta = { record: this.record, cordoned: this.#cordonedByUs || undefined };
    const stored = await writeNodeMeta(this.#client, node, meta, signal);
    if (isEligible(node)) await this.#client.call(writeEligibility(this.id, 'ineligible'), signal);
    return stored;
  }

  /** Leaves only that record, if any. Whichever of the drain and the node's meta tells what to undo goes last. */
  async #undo(node: NomadNode, record: string | undefined, signal: AbortSignal): Promise<boolean> {
    const write = undoWrite(node, this.#clock.now());
    if (!write && !isDrainInForce(node) && !isEligible(node)) {
      const isOurs =
        this.#cordonedByUs || nodeMetaOf(await withLiveMeta(this.#client, node, signal)).cordoned;
      if (isOurs) await this.#client.call(writeEligibility(this.id, 'eligible'), signal);
    }
    const stored = await writeNodeMeta(this.#client, node, { record, cordoned: false }, signal);
    if (write) {
      await this.#client.call(writeDrain(this.id, write), signal);
      // A drain that completed just before its cancellation keeps its meta, and needs one more write.
      const after = await this.#read(signal);
      const again = after && undoWrite(after, this.#clock.now());
      if (again) await this.#client.call(writeDrain(this.id, again), signal);
    }
    this.#cordonedByUs = false;
    return stored;
  }
}
