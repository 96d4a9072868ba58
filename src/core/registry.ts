import { messageOf } from '../lib/errors/errors.ts';
import { MINUTE, SECOND } from '../lib/time/duration.ts';
import { retry } from '../lib/time/retry.ts';
import { sleep, withTimeout } from '../lib/time/wait.ts';
import type { Machine } from './cloud.ts';
import type { Context } from './context.ts';
import { DrainLimiter } from './drain-limiter.ts';
import { EndedNotices, withEnded } from './ended-notices.ts';
import type { TerminationView } from './events.ts';
import { hasExpired } from './expiry.ts';
import type { HostNode } from './host.ts';
import type { Disposition, Notice } from './notice.ts';
import { parseRecord } from './record.ts';
import { Termination, type Shared } from './termination/termination.ts';

/** Under a queue's visibility timeout, after which the message comes back by itself. */
const ADMISSION_LIMIT_MS = 15 * SECOND;
const ADMISSION_TRIES = 6;
const RESUME_LIMIT_MS = 4 * SECOND;
const RESUME_BACKOFF = { firstMs: 200, longestMs: MINUTE };

/** Keeps one termination for each machine that has a notice, or a record on its node. */
export class TerminationRegistry {
  readonly #context: Context;
  readonly #shared: Shared;
  readonly #signal: AbortSignal;
  readonly #terminations = new Map<string, Termination>();
  readonly #limiter: DrainLimiter;
  /** The record that was last examined on each node, so that each is acted on once. */
  readonly #examined = new Map<string, string | undefined>();

  constructor(context: Context, agent: Pick<Shared, 'leadership' | 'onCrash'>, signal: AbortSignal) {
    this.#context = context;
    this.#signal = signal;
    this.#limiter = new DrainLimiter(context, this.#terminations);
    const pending = new Set<string>();
    this.#shared = {
      ...agent,
      pending,
      ended: new EndedNotices(),
      onClaimChange: this.#limiter.wakeup.ring,
      // The one machine that is left may be the last agent's own, and waiting for the others.
      onSettled: () => pending.size === 1 && pending.forEach((instanceId) => this.review(instanceId)),
    };
    this.#limiter.run(signal).catch(this.#crash);
  }

  views(): TerminationView[] {
    return [...this.#terminations.values()].map((termination) => termination.view());
  }

  /** Resolves once the notice is stored, or has been turned away. */
  async deliver(notice: Notice): Promise<Disposition> {
    const { clock, log } = this.#context;
    const onFailure = (_: unknown, failures: number) => failures < ADMISSION_TRIES;
    try {
      if (this.#shared.ended.has(notice)) return 'stale';
      const machine = await withTimeout(clock, ADMISSION_LIMIT_MS, this.#signal, (signal) =>
        retry(clock, { signal, onFailure }, () => this.#admit(notice, signal)),
      );
      if (typeof machine === 'string') return machine;
      return await this.#terminationOf(machine).add(notice, machine);
    } catch (error) {
      const fields = { instance: notice.instanceId, kind: notice.kind };
      if (!this.#signal.aborted)
        log.warn(
          fields,
          `cannot handle the notice yet, and will try again when it is redelivered: ${messageOf(error)}`,
        );
      return 'deferred';
    }
  }

  reviewAll(): void {
    for (const { instanceId } of this.#context.host.nodes()) this.review(instanceId);
    for (const termination of this.#terminations.values()) termination.review();
  }

  /** A node has been added, changed or removed. */
  review(instanceId: string): void {
    const node = this.#context.host.node(instanceId);
    const termination = this.#terminations.get(instanceId);
    this.#shared.ended.load(instanceId, node?.ended);
    termination?.review();
    // How many drains may run depends on the number of nodes.
    if (!node || !this.#examined.has(instanceId)) this.#limiter.wakeup.ring();
    if (!node) return void this.#examined.delete(instanceId);
    const isNew = node.record !== this.#examined.get(instanceId);
    this.#examined.set(instanceId, node.record);
    if (isNew && !termination && node.record !== undefined)
      this.#resume(node, node.record).catch(this.#crash);
  }

  async #admit(notice: Notice, signal: AbortSignal): Promise<Machine | Disposition> {
    const { clock, cloud, host } = this.#context;
    const { instanceId, id, kind, source, sentAt, cancelled } = notice;
    const machine = await (cloud.admit?.(notice, signal) ?? cloud.findMachine(instanceId, signal));
    if (typeof machine !== 'object') return machine ?? 'stale';
    // A message may be a replay, but a scale-in that was just read from the cloud is under way now.
    const isCurrent = kind === 'scale-in' && source !== 'queue';
    if (!isCurrent && !cancelled && hasExpired(notice, { machine }, clock.now())) return 'stale';

    const node = host.node(instanceId);
    // A queue may deliver the cancelled notice again, to an agent that never saw the cancellation.
    if (node && cancelled && source === 'queue')
      await host.rememberEnded?.(node, withEnded(node.ended, id, sentAt), signal);
    // These two matter with no node as well, and no hold should wait for the host's answer.
    if (node || kind === 'scale-in' || kind === 'spot') return machine;
    return kind !== 'state-change' && (await host.lookUp(instanceId, signal)) ? machine : 'stale';
  }

  async #resume({ instanceId, name }: HostNode, stored: string): Promise<void> {
    const { clock, cloud, host } = this.#context;
    const log = this.#context.log.child({ instance: instanceId, node: name });
    const parsed = parseRecord(stored);
    if (!parsed.record) return log.error(`the node's termination record is ignored: ${parsed.problem}`);
    const hasRecord = () => host.node(instanceId)?.record !== undefined;
    const resume = (machine: Machine) => {
      if (this.#terminations.has(instanceId) || !hasRecord()) return undefined;
      log.info('resuming the termination from its record');
      return this.#terminationOf(machine);
    };
    // No hold waits for a look-up that fails: the record is trusted until one succeeds.
    let presumed: Termination | undefined;
    const cancel = clock.after(RESUME_LIMIT_MS, () => {
      if (!this.#signal.aborted)
        presumed = resume({ instanceId, state: 'running', startedAt: 0, managed: true, checkedAt: 0 });
    });
    const machine = await retry(clock, { signal: this.#signal, backoff: RESUME_BACKOFF }, async () =>
      hasRecord() ? cloud.findMachine(instanceId, this.#signal) : null,
    ).finally(cancel);
    if (machine === null) return;
    if (machine?.managed) return void resume(machine);
    presumed?.abandon();
    if (machine)
      return log.warn("the node's termination record is left alone: its instance lacks the managed tag");
    await sleep(clock, MINUTE, this.#signal);
    this.#examined.delete(instanceId);
    this.review(instanceId);
  }

  #terminationOf(machine: Machine): Termination {
    this.#signal.throwIfAborted();
    const { instanceId } = machine;
    const existing = this.#terminations.get(instanceId);
    if (existing) return existing;
    const termination = new Termination(this.#context, this.#shared, machine, this.#signal);
    this.#terminations.set(instanceId, termination);
    const onEnd = () => {
      this.#terminations.delete(instanceId);
      this.#limiter.wakeup.ring();
    };
    termination.run(onEnd).catch(this.#crash);
    return termination;
  }

  readonly #crash = (error: unknown): void => {
    if (!this.#signal.aborted) this.#shared.onCrash(error);
  };
}
