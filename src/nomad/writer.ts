import type { DrainTerms, NodeUpdate } from '../termination/host.ts';
import { lastMoment } from '../termination/last-moment.ts';
import type { Clock } from '../time/clock.ts';
import { HOUR } from '../time/duration.ts';
import { SteadyClock } from '../time/steady-clock.ts';
import { remainingOf, type Allocation, type NomadAllocation } from './allocations.ts';
import { claimOf, drainOrder, isDrainInForce, undoOrder, type Spec, type Wish } from './claim.ts';
import type { NomadClient } from './client.ts';
import { isEligible, readNode, writeDrain, writeEligibility, type NomadNode } from './node.ts';

/** Nomad looks at a drain again only if it has changed, which one with a deadline does at every write. */
const FAR_OFF_MS = 100 * 24 * HOUR;

/** Nomad's deadline only begins the stop of what is left, so it leaves time for the slowest stop to end. */
export function forceTimeOf(
  terms: DrainTerms,
  allocations: readonly Allocation[],
  now: number,
): number | undefined {
  if (terms.lastResort === 'now') return now;
  if (terms.lastResort === 'never' || terms.deadline === undefined) return undefined;
  const slowestMs = allocations.reduce((most, { stopMs }) => Math.max(most, stopMs), 0);
  return lastMoment(terms, slowestMs);
}

/** A drain as Nomad has it after a write. */
export interface Posted {
  node: NomadNode;
  spec: Spec;
}

/** Makes every write to one node, one at a time and from a fresh read, as Nomad has no conditional write. */
export class NodeWriter {
  readonly id: string;
  readonly keepsSystemJobs: boolean;
  /** The latest record, which is all there is of it until a drain is due. */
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
    const durable = await this.#inTurn(signal, async (node) => {
      const held = claimOf(node);
      this.record = merge(held?.record ?? this.record);
      if (withdrawal !== 'cordon') await this.#undo(node, signal);
      else if (terms) return this.#post(node, await this.#wish(node, terms, signal), false, signal);
      else if (held) return this.#post(node, { ...held.ours, deadline: held.deadline }, false, signal);
      else if (isEligible(node)) {
        // Noted first, as the write may land though its answer is lost.
        this.#cordonedByUs = true;
        await this.#client.call(writeEligibility(this.id, 'ineligible'), signal);
      }
      return undefined;
    });
    return durable !== undefined;
  }

  /** Has Nomad drain on these terms, writing only if need be or to `remind` it. `undefined`: the node has gone. */
  drain(terms: DrainTerms, remind: boolean, signal: AbortSignal): Promise<Posted | undefined> {
    return this.#inTurn(signal, async (node) => {
      this.record = this.record && (claimOf(node)?.record ?? this.record);
      const wish = await this.#wish(node, terms, signal);
      if (remind) wish.forceAt ??= this.#clock.now() + FAR_OFF_MS;
      return this.#post(node, wish, remind, signal);
    });
  }

  async restore(signal: AbortSignal): Promise<void> {
    await this.#inTurn(signal, (node) => this.#undo(node, signal));
    this.record = undefined;
    this.#hasDeadline = false;
  }

  #inTurn<T>(signal: AbortSignal, work: (node: NomadNode) => Promise<T>): Promise<T | undefined> {
    const turn = this.#queue.then(async () => {
      if (!this.#hasDeadline) this.#clock.set();
      const node = await this.#read(signal);
      return node && work(node);
    });
    this.#queue = turn.catch(() => {});
    return turn;
  }

  #read(signal: AbortSignal): Promise<NomadNode | undefined> {
    return this.#client.call<NomadNode>(readNode(this.id), signal);
  }

  async #wish(node: NomadNode, terms: DrainTerms, signal: AbortSignal): Promise<Wish> {
    const { keepsSystemJobs } = this;
    this.#hasDeadline = terms.deadline !== undefined;
    const held = claimOf(node);
    const settled = held?.deadline === terms.deadline && held?.ours.forceAt !== undefined;
    const listed =
      settled || terms.lastResort !== 'by-deadline'
        ? []
        : await this.#client.call<NomadAllocation[]>(readNode(this.id, '/allocations'), signal);
    const forceAt = forceTimeOf(terms, remainingOf(listed, keepsSystemJobs), this.#clock.now());
    return { forceAt, keepsSystemJobs, deadline: terms.deadline };
  }

  async #post(
    node: NomadNode,
    wish: Wish,
    anyway: boolean,
    signal: AbortSignal,
  ): Promise<Posted | undefined> {
    const mine = { record: this.record, cordonedByUs: this.#cordonedByUs };
    const { spec, write, isMet } = drainOrder(node, { ...wish, ...mine }, this.#clock.now());
    if (isMet && !anyway) return { node, spec };
    await this.#client.call(writeDrain(this.id, write), signal);
    const after = await this.#read(signal);
    return after && { node: after, spec };
  }

  async #undo(node: NomadNode, signal: AbortSignal): Promise<void> {
    const write = undoOrder(node, this.#clock.now());
    if (write) {
      await this.#client.call(writeDrain(this.id, write), signal);
      // A drain that completed just before its cancellation keeps its meta, and needs one more write.
      const after = await this.#read(signal);
      const again = after && undoOrder(after, this.#clock.now());
      if (again) await this.#client.call(writeDrain(this.id, again), signal);
    } else if (this.#cordonedByUs && !isDrainInForce(node) && !isEligible(node)) {
      await this.#client.call(writeEligibility(this.id, 'eligible'), signal);
    }
    this.#cordonedByUs = false;
  }
}
