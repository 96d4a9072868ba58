import type { Deliver, Notice } from '../../../core/notice.ts';
import { messageOf } from '../../../lib/errors/errors.ts';
import { DeniedError, ThrottledError } from '../../../lib/errors/remote.ts';
import { MINUTE } from '../../../lib/time/duration.ts';
import { backoffMs } from '../../../lib/time/retry.ts';
import { sleep } from '../../../lib/time/wait.ts';
import { Wakeup } from '../../../lib/time/wakeup.ts';
import { reachedAws } from '../api/errors.ts';
import type { AwsContext } from '../context.ts';
import type { Member } from '../api/members.ts';
import type { LifecycleHold } from './hold.ts';
import { stageOf, type Stage } from './lifecycle.ts';

export interface PollOptions {
  /** The groups to search for scale-ins and launches that no message has announced. */
  groups: () => string[];
  holds: ReadonlyMap<string, LifecycleHold>;
  deliver: Deliver;
}

/** Sees a scale-in at `Terminating`, long before any message, and follows those that are under way. */
export class GroupPoll {
  readonly wakeup: Wakeup;
  /** On the monotonic clock: since when Auto Scaling has not answered at all. */
  silentSince: number | undefined;
  readonly #context: AwsContext;
  readonly #options: PollOptions;
  /** Instances in a state that has been dealt with, so that each poll does not bring them up again. */
  #handled = new Set<string>();
  #groupsDenied = false;

  constructor(context: AwsContext, options: PollOptions) {
    this.#context = context;
    this.#options = options;
    this.wakeup = new Wakeup(context.clock);
  }

  markHandled(instanceId: string, stage: Stage): void {
    this.#handled.add(`${instanceId} ${stage}`);
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clock, log, policy } = this.#context;
    for (let throttles = 0; !signal.aborted;) {
      const startedAt = clock.monotonic();
      try {
        await this.#poll(signal);
        throttles = 0;
        this.silentSince = undefined;
      } catch (error) {
        if (signal.aborted) return;
        this.silentSince = reachedAws(error) ? undefined : (this.silentSince ?? startedAt);
        if (error instanceof ThrottledError || error instanceof DeniedError) throttles++;
        log.warn(`cannot poll Auto Scaling: ${messageOf(error)}`);
      }
      // Heartbeats share the account's rate limit and matter more, so a throttled poll slows down.
      const slower = {
        firstMs: policy.pollIntervalMs * 4,
        longestMs: Math.max(MINUTE, policy.pollIntervalMs * 4),
      };
      if (throttles > 0) await sleep(clock, backoffMs(throttles, slower), signal);
      else await this.wakeup.wait(startedAt + policy.pollIntervalMs - clock.monotonic(), signal);
    }
  }

  async #poll(signal: AbortSignal): Promise<void> {
    const { autoScaling, clock } = this.#context;
    const askedAt = clock.now();
    const members = await this.#members(signal);
    const held = new Map([...this.#options.holds].filter(([, hold]) => hold.needsPolling));
    const handled = this.#handled;
    this.#handled = new Set();
    for (const member of members) {
      const hold = held.get(member.instanceId);
      hold?.observe(member, askedAt);
      held.delete(member.instanceId);
      const notice = noticeOf(member, askedAt);
      if (!notice) continue;
      const key = `${member.instanceId} ${stageOf(member.state)}`;
      this.#handled.add(key);
      if ((hold && notice.kind === 'scale-in') || handled.has(key)) continue;
      void this.#options.deliver(notice).then((disposition) => {
        if (disposition === 'deferred') this.#handled.delete(key);
      });
    }
    // A group does not list its warm pool, so the remaining instances are asked for by id.
    await Promise.all(
      [...held].map(async ([instanceId, hold]) =>
        hold.observe(await autoScaling.member(instanceId, signal), askedAt),
      ),
    );
  }

  async #members(signal: AbortSignal): Promise<Member[]> {
    const { autoScaling, host, log } = this.#context;
    const groups = this.#options.groups();
    if (groups.length === 0) return [];
    if (this.#groupsDenied) {
      const nodes = [...host.nodes()];
      const members = await Promise.all(
        nodes.map(({ instanceId }) => autoScaling.member(instanceId, signal)),
      );
      return members.filter((member) => member !== undefined);
    }
    try {
      return (await autoScaling.groups(groups, signal)).flatMap((group) => group.members);
    } catch (error) {
      if (!(error instanceof DeniedError)) throw error;
      log.error(`IAM denies ${error.permission}, so each poll takes one call for every 50 nodes`);
      this.#groupsDenied = true;
      return this.#members(signal);
    }
  }
}

function noticeOf({ instanceId, group, state }: Member, sentAt: number): Notice | undefined {
  const stage = stageOf(state);
  const isScaleIn = stage === 'leaving' || stage === 'waiting';
  if (!isScaleIn && state !== 'Pending:Wait') return undefined;
  const kind = isScaleIn ? 'scale-in' : 'launch';
  const eventId = `asg-lifecycle-term-${instanceId}`;
  const description = `Auto Scaling group ${group} reports the instance as ${state}`;
  return { kind, id: `poll ${kind}`, eventId, instanceId, source: 'poll', description, sentAt };
}
