import type { Agent, Cloud, Machine } from '../../core/cloud.ts';
import type { Hold, HoldOptions } from '../../core/hold.ts';
import {
  diesRegardless,
  type Deliver,
  type Disposition,
  type Notice,
  type NoticeSource,
} from '../../core/notice.ts';
import { BackgroundTask } from '../../lib/time/background-task.ts';
import { Wakeup } from '../../lib/time/wakeup.ts';
import { admit } from './admission.ts';
import type { AwsContext } from './context.ts';
import { GroupPoll } from './hold/group-poll.ts';
import { LifecycleHold } from './hold/hold.ts';
import { HookDirectory } from './hold/hooks.ts';
import { keepAliveWithoutNodes } from './hold/keep-alive.ts';
import { Launches } from './hold/launch.ts';
import { Inventory } from './inventory.ts';

/** How often an agent that is not the leader asks whether a hold needs a message. */
const PEEK_INTERVAL_MS = 1000;

/** EC2 with Auto Scaling. Its holds are lifecycle hooks. */
export class AwsCloud implements Cloud {
  readonly name = 'AWS';
  readonly sources: readonly NoticeSource[];
  readonly #context: AwsContext;
  readonly #peekSources: readonly NoticeSource[];
  readonly #inventory: Inventory;
  readonly #directory: HookDirectory;
  readonly #launches: Launches;
  readonly #holds = new Map<string, LifecycleHold>();
  readonly #wakeup: Wakeup;
  #poll: GroupPoll | undefined;

  constructor(context: AwsContext, sources: readonly NoticeSource[], signal: AbortSignal) {
    this.#context = context;
    this.#wakeup = new Wakeup(context.clock);
    this.#inventory = new Inventory(context, () => this.#poll?.wakeup.ring());
    this.#directory = new HookDirectory(context, signal);
    this.#launches = new Launches(context, this.#directory, this.#inventory);
    this.sources = sources.map((source) => (deliver, leading) => {
      const routed = this.#route(deliver, () => leading);
      return source(routed, leading);
    });
    this.#peekSources = sources;
  }

  findMachine(instanceId: string, signal: AbortSignal): Promise<Machine | undefined> {
    return this.#inventory.find(instanceId, signal);
  }

  async admit(notice: Notice, signal: AbortSignal): Promise<Machine | Disposition> {
    const verdict = await admit(notice, this.#context, this.#inventory, signal);
    if (typeof verdict === 'object') this.#directory.learnFrom(notice);
    return verdict;
  }

  hold(notice: Notice, options: HoldOptions): Hold | undefined {
    if (notice.kind !== 'scale-in') return undefined;
    const { instanceId } = notice;
    const onEnd = () => {
      if (this.#holds.get(instanceId) === hold) this.#holds.delete(instanceId);
      // Other hooks may keep the instance in `Terminating:Wait`, and the poll must not take that for a new scale-in.
      if (hold.state().phase === 'released') this.#poll?.markHandled(instanceId, 'waiting');
    };
    const hold = new LifecycleHold({ ...this.#context, ...options, directory: this.#directory }, onEnd);
    this.#holds.set(instanceId, hold);
    hold.update(notice);
    return hold;
  }

  async run(agent: Agent, signal: AbortSignal): Promise<void> {
    const failures: unknown[] = [];
    const onCrash = (error: unknown) => {
      failures.push(error);
      this.#wakeup.ring();
    };
    const task = (work: (stop: AbortSignal) => Promise<void>) =>
      new BackgroundTask(work, { onCrash, onChange: () => {} });
    const keepingAlive = task((stop) => keepAliveWithoutNodes(this.#context, this.#directory, stop));
    const inventory = task((stop) => this.#inventory.run(stop));
    const polling = task((stop) => this.#pollGroups(agent, stop));
    const peeking = task((stop) => this.#peekQueue(agent, stop));
    while (!signal.aborted) {
      if (failures.length > 0) throw failures[0];
      const { ready, role } = agent;
      const isHolding = ready && role === 'holding';
      keepingAlive.runWhile(!ready && signal);
      inventory.runWhile(ready && signal);
      polling.runWhile(ready && role !== 'standby' && signal);
      const needsMessage = isHolding && [...this.#holds.values()].some((hold) => hold.awaitsMessage);
      peeking.runWhile(needsMessage && signal);
      await this.#wakeup.wait(isHolding ? PEEK_INTERVAL_MS : Infinity, signal);
    }
  }

  review(instanceId?: string): void {
    if (instanceId === undefined) return this.#wakeup.ring();
    this.#inventory.review(instanceId);
    this.#launches.review(instanceId);
  }

  get managedNodes(): number {
    return this.#inventory.managedNodes;
  }

  get groups(): string[] {
    return this.#inventory.groups;
  }

  get silentMs(): number {
    const now = this.#context.clock.monotonic();
    return now - (this.#poll?.silentSince ?? this.#inventory.silentSince ?? now);
  }

  #pollGroups(agent: Agent, signal: AbortSignal): Promise<void> {
    this.#poll = new GroupPoll(this.#context, {
      groups: () => (this.#context.ownInstanceId === undefined ? this.#inventory.groups : []),
      holds: this.#holds,
      deliver: this.#route(agent.deliver, () => agent.leadership),
    });
    return this.#poll.run(signal);
  }

  /**
   * Only its message shows that a hook which sends through SNS is ours. Reading a message hides it from the
   * leader, so the queue is read only while a hold needs that, and every message is left on it.
   */
  async #peekQueue(agent: Agent, signal: AbortSignal): Promise<void> {
    const deliver: Deliver = async (notice) => {
      if (diesRegardless(notice)) void agent.deliver(notice);
      return 'deferred';
    };
    await Promise.all(this.#peekSources.map((source) => source(deliver, signal)));
  }

  /** A launch is not a termination, so it never reaches the core. */
  #route(deliver: Deliver, leadership: () => AbortSignal | undefined): Deliver {
    return async (notice) => {
      if (notice.kind !== 'launch') return deliver(notice);
      const leading = leadership();
      return leading ? this.#launches.complete(notice, leading) : 'deferred';
    };
  }
}
