import type { Disposition, Notice } from '../../../core/notice.ts';
import { messageOf } from '../../../lib/errors/errors.ts';
import { retry } from '../../../lib/time/retry.ts';
import { sleep } from '../../../lib/time/wait.ts';
import { Wakeup } from '../../../lib/time/wakeup.ts';
import type { AwsContext } from '../context.ts';
import type { Inventory } from '../inventory.ts';
import type { HookDirectory } from './hooks.ts';
import { actionOf, awaitsLaunchAction, READ_LAG_MS } from './lifecycle.ts';

/** While a node is not ready, how often to check whether its launch is still waiting. */
const RECHECK_MS = 30_000;

/**
 * Completes our launch hook when the instance's node is ready. There are no heartbeats: a node that never
 * becomes ready is meant to run into the hook's timeout and be replaced.
 */
export class Launches {
  readonly #context: AwsContext;
  readonly #directory: HookDirectory;
  readonly #inventory: Inventory;
  readonly #pending = new Set<{ instanceId: string; wakeup: Wakeup }>();

  constructor(context: AwsContext, directory: HookDirectory, inventory: Inventory) {
    this.#context = context;
    this.#directory = directory;
    this.#inventory = inventory;
  }

  review(instanceId: string): void {
    for (const launch of this.#pending) if (launch.instanceId === instanceId) launch.wakeup.ring();
  }

  /** Never rejects: a launch that is cut short is deferred. */
  async complete(notice: Notice, signal: AbortSignal): Promise<Disposition> {
    const { clock } = this.#context;
    const log = this.#context.log.child({ instance: notice.instanceId });
    const launch = { instanceId: notice.instanceId, wakeup: new Wakeup(clock) };
    const onFailure = (error: unknown) =>
      log.warn(`cannot complete the launch hook, and will try again: ${messageOf(error)}`);
    this.#pending.add(launch);
    try {
      for (;;) {
        const disposition = await retry(clock, { signal, onFailure }, () => this.#attempt(notice, signal));
        if (disposition === 'recorded') log.info('launch hook completed');
        if (disposition) return disposition;
        await launch.wakeup.wait(RECHECK_MS, signal);
      }
    } catch {
      return 'deferred';
    } finally {
      this.#pending.delete(launch);
    }
  }

  /** Resolves to nothing while the node is not ready. */
  async #attempt(notice: Notice, signal: AbortSignal): Promise<Disposition | undefined> {
    const { autoScaling, clock, host, policy } = this.#context;
    const { instanceId } = notice;
    const action = actionOf(notice);
    const machine = await this.#inventory.findSoon(instanceId, signal);
    if (machine?.managed === false) return 'unmanaged';
    const member = await autoScaling.member(instanceId, signal);
    if (!machine || !member || !awaitsLaunchAction(member.state)) {
      const mayLag = clock.now() - notice.sentAt < READ_LAG_MS && member?.state !== 'InService';
      return mayLag ? 'deferred' : 'stale';
    }
    const { group } = member;
    this.#directory.learnFrom(notice);
    const own = this.#directory.own(
      group,
      'launch',
      await this.#directory.hooks(group),
      action ? [action] : [],
    );
    const hooks = action ? own.filter((hook) => hook === action.hook) : own;
    if (hooks.length === 0) return 'foreign';
    if (member.state.startsWith('Warmed:')) {
      if (action?.intoWarmPool !== true) return 'deferred';
      if (!policy.releaseWithoutNode && !(await this.#inventory.hasGroup(group, signal))) return 'foreign';
    } else if (host.node(instanceId)?.ready !== true) return undefined;
    await sleep(clock, policy.releaseDelayMs, signal);
    const replies = await Promise.all(
      hooks.map((hook) => autoScaling.complete({ group, hook, instanceId }, 'CONTINUE', signal)),
    );
    return replies.includes('accepted') ? 'recorded' : 'stale';
  }
}
