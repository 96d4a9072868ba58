import type { Machine } from '../../core/cloud.ts';
import { messageOf } from '../../lib/errors/errors.ts';
import { MINUTE } from '../../lib/time/duration.ts';
import { backoffMs } from '../../lib/time/retry.ts';
import { sleep, withTimeout } from '../../lib/time/wait.ts';
import { Wakeup } from '../../lib/time/wakeup.ts';
import { reachedAws } from './api/errors.ts';
import type { AwsContext } from './context.ts';

/** Tags and groups rarely change, and a notice brings a fresh look-up of its own. */
const REFRESH_MS = 10 * MINUTE;
/** EC2 can be slow to describe a new instance. */
const MISSING_REFRESH_MS = MINUTE;
/** How long a notice waits for EC2 when the machine is already known. */
const LOOK_UP_LIMIT_MS = 2000;

interface Entry {
  machine?: Machine;
  refreshAt: number;
}

/** The machines behind the host's nodes, and so the groups that belong to this cluster. */
export class Inventory {
  /** On the monotonic clock: since when EC2 has not answered, while no group is known to poll. */
  silentSince: number | undefined;
  readonly #context: AwsContext;
  readonly #wakeup: Wakeup;
  readonly #onNewGroup: () => void;
  readonly #entries = new Map<string, Entry>();
  /** Kept after its last node has gone, because that node's hook may still be open. */
  readonly #groupsSeenAt = new Map<string, number>();

  constructor(context: AwsContext, onNewGroup: () => void) {
    this.#context = context;
    this.#onNewGroup = onNewGroup;
    this.#wakeup = new Wakeup(context.clock);
  }

  get groups(): string[] {
    return [...this.#groupsSeenAt.keys()];
  }

  get managedNodes(): number {
    return [...this.#context.host.nodes()].filter(({ instanceId }) => this.#known(instanceId)?.managed)
      .length;
  }

  /** A node has been added, changed or removed. */
  review(instanceId: string): void {
    if (!this.#entries.has(instanceId)) this.#wakeup.ring();
  }

  /** Clusters share the managed tag, so a machine with no node is ours only if its group has nodes here. */
  async hasGroup(group: string | undefined, signal: AbortSignal): Promise<boolean> {
    if (group === undefined) return false;
    if (!this.#groupsSeenAt.has(group)) await this.#refresh(signal);
    return this.#groupsSeenAt.has(group);
  }

  /** Looks an instance up afresh. While EC2 is failing, the last answer is used. */
  async find(instanceId: string, signal: AbortSignal): Promise<Machine | undefined> {
    const known = this.#known(instanceId);
    const found = this.#lookUp(instanceId, signal);
    return known ? found.catch(() => known) : found;
  }

  /** Like `find`, but it also uses the last answer if EC2 is slow. */
  async findSoon(instanceId: string, signal: AbortSignal): Promise<Machine | undefined> {
    const known = this.#known(instanceId);
    if (!known) return this.#lookUp(instanceId, signal);
    const lookUp = (bounded: AbortSignal) => this.#lookUp(instanceId, bounded);
    return withTimeout(this.#context.clock, LOOK_UP_LIMIT_MS, signal, lookUp).catch(() => known);
  }

  async run(signal: AbortSignal): Promise<void> {
    for (let failures = 0; !signal.aborted;) {
      const startedAt = this.#context.clock.monotonic();
      try {
        await this.#refresh(signal);
        failures = 0;
        this.silentSince = undefined;
      } catch (error) {
        if (!signal.aborted)
          this.#context.log.warn(`cannot look up the nodes' instances: ${messageOf(error)}`);
        failures++;
        this.silentSince =
          reachedAws(error) || this.groups.length > 0 ? undefined : (this.silentSince ?? startedAt);
      }
      if (failures === 0) await this.#wakeup.wait(MISSING_REFRESH_MS, signal);
      else
        await sleep(this.#context.clock, backoffMs(failures, { firstMs: 1000, longestMs: 30_000 }), signal);
    }
  }

  async #refresh(signal: AbortSignal): Promise<void> {
    const { clock, host } = this.#context;
    const now = clock.monotonic();
    const ids = [...host.nodes()].map(({ instanceId }) => instanceId);
    for (const id of this.#entries.keys()) if (!host.node(id)) this.#entries.delete(id);
    const due = ids.filter((id) => (this.#entries.get(id)?.refreshAt ?? now) <= now);
    await Promise.all(due.map((id) => this.#lookUp(id, signal)));
    for (const { machine } of this.#entries.values()) this.#noteGroup(machine);
    for (const [group, seenAt] of this.#groupsSeenAt)
      if (now - seenAt > REFRESH_MS) this.#groupsSeenAt.delete(group);
  }

  async #lookUp(instanceId: string, signal: AbortSignal): Promise<Machine | undefined> {
    const { clock, host, findMachine } = this.#context;
    const checkedAt = clock.now();
    const found = await findMachine(instanceId, signal);
    const machine = found && { ...found, checkedAt };
    if (host.node(instanceId)) {
      const refreshAt = clock.monotonic() + (machine ? REFRESH_MS : MISSING_REFRESH_MS);
      this.#entries.set(instanceId, { machine, refreshAt });
      this.#noteGroup(machine);
    }
    return machine;
  }

  #known(instanceId: string): Machine | undefined {
    return this.#entries.get(instanceId)?.machine;
  }

  #noteGroup(machine: Machine | undefined): void {
    const group = machine?.managed ? machine.group : undefined;
    if (group === undefined) return;
    const isNew = !this.#groupsSeenAt.has(group);
    this.#groupsSeenAt.set(group, this.#context.clock.monotonic());
    if (isNew) this.#onNewGroup();
  }
}
