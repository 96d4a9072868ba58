import { retry } from '../../lib/time/retry.ts';
import { Wakeup } from '../../lib/time/wakeup.ts';
import type { Context } from '../context.ts';
import type { Observation } from '../decide/decision.ts';
import type { TerminationState } from '../decide/state.ts';
import type { EndedNotices } from '../ended-notices.ts';
import type { HostNode, NodeUpdate } from '../host.ts';
import { formatRecord, recordIn, storedStatus, type TerminationRecord } from '../record.ts';
import type { Owner } from './owner.ts';

/** What should be on the node. */
interface Desired extends Omit<NodeUpdate, 'merge' | 'reasons'> {
  node: HostNode;
  record: TerminationRecord;
}

export function desiredOn(
  node: HostNode,
  state: TerminationState,
  seen: Observation,
  hold: TerminationRecord['hold'],
): Desired {
  const { milestones, decision, dying, released } = state;
  const record = {
    version: 1 as const,
    notices: seen.notices,
    hold,
    ...milestones,
    released: released || undefined,
    status: storedStatus(state, decision.deadline),
  };
  // A machine that the cloud keeps goes on running, so it must not be marked as shut down.
  const isDead = seen.unreachable === true && !seen.hold?.keepsUnfinished;
  const isFreeToGo = released && dying && (milestones.outcome === 'drained' || isDead);
  return { node, record, withdrawal: decision.withdrawal, terms: decision.terms, released: isFreeToGo };
}

/** Blockers come and go quickly in a wave, and every write to a node reaches all who watch it. */
const STATUS_INTERVAL_MS = 2000;

/** Keeps one node's record and cordon up to date. What a restart needs is written at once, and the status later. */
export class RecordWriter {
  written: Desired | undefined;
  /** The text of the last write, if it held no notice of another agent's. */
  ownText: string | undefined;
  /** The last write would survive a restart. */
  durable = false;
  /** Even a write that failed may have arrived. */
  hasTried = false;
  failures = 0;
  readonly #context: Context;
  readonly #ended: EndedNotices;
  readonly #owner: Owner;
  readonly #wakeup: Wakeup;
  #desired: Desired | undefined;
  /** The record last found on the node. What this release does not know of it is written back. */
  #found: TerminationRecord | undefined;
  #writtenAt = -Infinity;

  constructor(context: Context, ended: EndedNotices, owner: Owner) {
    this.#context = context;
    this.#ended = ended;
    this.#owner = owner;
    this.#wakeup = new Wakeup(context.clock);
  }

  want(desired: Desired | undefined): void {
    this.#desired = desired;
    this.#wakeup.ring();
  }

  get hasCordoned(): boolean {
    return this.written?.withdrawal === 'cordon';
  }

  /** Nothing that a restart needs is waiting to be written. */
  get isCurrent(): boolean {
    const [desired, written] = [this.#desired, this.written];
    if (!desired || desired.record.notices !== written?.record.notices) return false;
    return essenceOf(desired) === essenceOf(written);
  }

  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const dueInMs = this.#dueInMs();
      if (dueInMs > 0) await this.#wakeup.wait(dueInMs, signal);
      else await retry(this.#context.clock, { signal }, () => this.#write(signal));
    }
  }

  #dueInMs(): number {
    if (!this.#desired) return Infinity;
    if (!this.isCurrent) return 0;
    const { node, withdrawal, record } = this.#desired;
    const cordonLifted = withdrawal === 'cordon' && node.cordoned === false;
    const statusChanged = JSON.stringify(record.status) !== JSON.stringify(this.written?.record.status);
    if (!cordonLifted && !statusChanged) return Infinity;
    return this.#writtenAt + STATUS_INTERVAL_MS - this.#context.clock.monotonic();
  }

  async #write(signal: AbortSignal): Promise<void> {
    const { clock, host } = this.#context;
    const desired = this.#desired;
    if (!desired) return;
    const { node, record, ...update } = desired;
    const merge = (stored: string | undefined) => this.#merge(desired, stored);
    this.hasTried = true;
    try {
      this.durable = await host.store(node, { ...update, merge, reasons: record.notices }, signal);
      this.written = desired;
      this.failures = 0;
      this.#writtenAt = clock.monotonic();
    } catch (error) {
      this.failures++;
      const step = update.withdrawal === this.written?.withdrawal ? 'record' : 'withdraw';
      if (!signal.aborted) this.#owner.emit({ type: 'failed', step, error });
      throw error;
    } finally {
      this.#owner.onChange();
    }
  }

  /** Keeps the notices that another agent has stored, whose messages may be gone. */
  #merge({ node: { instanceId }, record }: Desired, stored: string | undefined): string {
    const found = stored === this.ownText ? undefined : recordIn(stored);
    this.#found = found ?? this.#found;
    const others = (found?.notices ?? [])
      .filter(({ id }) => !record.notices.some((own) => own.id === id))
      .filter((notice) => !this.#ended.has({ ...notice, instanceId }));
    const hold = record.hold && { ...this.#found?.hold, ...record.hold };
    const text = formatRecord({ ...this.#found, ...record, hold, notices: [...record.notices, ...others] });
    this.ownText = others.length === 0 ? text : undefined;
    return text;
  }
}

function essenceOf({ node, record, withdrawal, terms, released }: Desired): string {
  const milestones = { ...record, notices: undefined, status: undefined };
  return JSON.stringify([node.name, milestones, withdrawal, terms !== undefined, released]);
}
