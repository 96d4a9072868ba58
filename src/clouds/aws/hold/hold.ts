import * as z from 'zod/mini';
import type { DrainOutcome } from '../../../core/events.ts';
import type { Hold, HoldState } from '../../../core/hold.ts';
import type { Blocker } from '../../../core/host.ts';
import type { Notice } from '../../../core/notice.ts';
import { storedTime } from '../../../core/record.ts';
import { messageOf } from '../../../lib/errors/errors.ts';
import { DeniedError } from '../../../lib/errors/remote.ts';
import { retry } from '../../../lib/time/retry.ts';
import type { Member } from '../api/members.ts';
import type { Action, ActionReply, Result } from './auto-scaling.ts';
import { HoldLookUps, type HoldContext } from './look-ups.ts';
import { Heartbeats } from './heartbeats.ts';
import { actionOf, READ_LAG_MS, type Stage } from './lifecycle.ts';
import { heartbeatIntervalMs, heartbeatsEndAt, holdDeadline, unattendedMs } from './timing.ts';

/** The hooks of one scale-in all send their messages within this time. */
const SAME_SCALE_IN_MS = 5000;
const RELEASE_BACKOFF = { firstMs: 200, longestMs: 2000 };

const StoredHold = z.object({
  since: z.optional(storedTime),
  lastHeartbeatAt: z.optional(storedTime),
  result: z.optional(z.enum(['CONTINUE', 'ABANDON'])),
});

const MACHINE_BY_STAGE: Record<Stage, HoldState['machine']> = {
  serving: 'in-service',
  leaving: 'going',
  waiting: 'going',
  retained: 'kept',
  over: undefined,
};

const DEREGISTRATION: Blocker = {
  subject: 'Auto Scaling',
  kind: 'scale-in',
  reason: 'is taking the instance out of its load balancers',
};

/** Keeps one instance alive through our lifecycle hooks, and completes them when told to. */
export class LifecycleHold implements Hold {
  readonly #context: HoldContext;
  readonly #onEnd: () => void;
  readonly #lookUps: HoldLookUps;
  readonly #heartbeats: Heartbeats;
  /** By hook: the state of its lifecycle action, as Auto Scaling's replies have shown it. */
  readonly #actions = new Map<string, 'open' | 'completed' | 'over'>();
  /** By hook: when Auto Scaling first said "no active action", if it has accepted no call for it yet. */
  readonly #missingSince = new Map<string, number>();
  /** When this agent took over, if the earlier one sent heartbeats and did not store the time of the last. */
  readonly #takenOverAt: number | undefined;
  #result: Result | undefined;
  #extends = true;

  constructor(context: HoldContext, onEnd: () => void) {
    const { clock, policy, autoScaling } = context;
    const { since, lastHeartbeatAt, result } = StoredHold.safeParse(context.stored).data ?? {};
    this.#context = context;
    this.#onEnd = onEnd;
    this.#result = result;
    if (since !== undefined && lastHeartbeatAt === undefined && policy.heartbeat)
      this.#takenOverAt = clock.now();
    this.#heartbeats = new Heartbeats(clock, {
      intervalMs: () => this.#heartbeatIntervalMs(),
      beat: (signal) => this.#callOpenHooks((action) => autoScaling.heartbeat(action, signal)),
      onResult: (error) => this.#reportHeartbeat(error),
    });
    this.#heartbeats.lastAt = lastHeartbeatAt;
    const onChange = () => {
      this.#heartbeats.wakeup.ring();
      context.onChange();
    };
    this.#lookUps = new HoldLookUps({ ...context, onChange }, since, result !== undefined);
  }

  state(): HoldState {
    const { scaleIn, retainsAbandoned, timeouts, unreachable, isLookingUp } = this.#lookUps;
    const { stage, since, goingSince } = scaleIn;
    const phase = this.#phase();
    const deadlineIsUnknown = stage === 'waiting' && !this.#result && isLookingUp;
    const tooEarly = stage === undefined ? !unreachable : stage === 'leaving' || deadlineIsUnknown;
    return {
      phase,
      since,
      ...(phase === 'held' ? this.#deadline() : { othersDeadline: this.#othersDeadline() }),
      timeoutMs: timeouts?.timeoutMs,
      keepsUnfinished: retainsAbandoned || this.#result === 'ABANDON',
      machine: stage && MACHINE_BY_STAGE[stage],
      stoppingSince: goingSince,
      tooEarly,
      blocker: stage === 'leaving' ? DEREGISTRATION : undefined,
      result: this.#result,
    };
  }

  async run(signal: AbortSignal): Promise<void> {
    signal.addEventListener('abort', this.#onEnd, { once: true });
    await Promise.all([this.#heartbeats.run(signal), this.#lookUps.run(signal)]);
  }

  extend(wanted: boolean): void {
    if (wanted !== this.#extends) this.#heartbeats.wakeup.ring();
    this.#extends = wanted;
  }

  update(notice: Notice): void {
    const hook = actionOf(notice)?.hook;
    if (hook !== undefined && this.#actions.get(hook) === 'over') this.#actions.delete(hook);
    this.#lookUps.update(notice);
  }

  /** A scale-in can put an instance into a warm pool. Its termination from there is a new action of the same hook. */
  isFollowedBy(notice: Notice): boolean {
    const { since = notice.sentAt, goingSince } = this.#lookUps.scaleIn;
    const isOver = this.#result !== undefined || goingSince !== undefined;
    return isOver && actionOf(notice) !== undefined && notice.sentAt > since + SAME_SCALE_IN_MS;
  }

  async release(outcome: DrainOutcome, signal: AbortSignal): Promise<void> {
    const { clock, autoScaling, emit } = this.#context;
    const result = outcome === 'unfinished' && this.#lookUps.retainsAbandoned ? 'ABANDON' : 'CONTINUE';
    const onFailure = (error: unknown) => emit({ type: 'failed', step: 'release', error });
    const complete = async (action: Action) => {
      const reply = await autoScaling.complete(action, result, signal);
      if (reply !== 'accepted') return reply;
      this.#actions.set(action.hook, 'completed');
      if (this.#unfinishedHooks().length === 0) this.#result = result;
      return reply;
    };
    await retry(clock, { signal, onFailure, backoff: RELEASE_BACKOFF }, async () => {
      await this.#callOpenHooks(complete);
      if (this.#openHooks().length > 0) throw new Error('Auto Scaling reports no active lifecycle action');
    });
  }

  toStored(): Record<string, unknown> {
    // The last heartbeat sets the deadline only if heartbeats are going to stop. Otherwise storing it is a wasted write.
    const stopping = this.#context.policy.heartbeatUntilMs !== undefined || this.#heartbeats.denied;
    const iso = (time?: number) => (time === undefined ? undefined : new Date(time).toISOString());
    const lastHeartbeatAt = iso(stopping ? this.#heartbeats.lastAt : undefined);
    return { since: iso(this.#lookUps.scaleIn.since), lastHeartbeatAt, result: this.#result };
  }

  /** Its lifecycle state may still change, as when it comes back from a warm pool. */
  get needsPolling(): boolean {
    const phase = this.#phase();
    return phase === 'pending' || phase === 'held' || this.#context.machine().state !== 'terminated';
  }

  /** A lifecycle action has begun, and only a message from SNS can show whether its hook is ours. */
  get awaitsMessage(): boolean {
    const { hooksLookedUp, scaleIn, expectsSnsMessage } = this.#lookUps;
    return hooksLookedUp && scaleIn.stage === 'waiting' && expectsSnsMessage;
  }

  observe(member: Member | undefined, askedAt: number): void {
    this.#lookUps.observe(member, askedAt);
  }

  #phase(): HoldState['phase'] {
    if (this.#result) return 'released';
    if (this.#openHooks().length > 0) return 'held';
    const { scaleIn, unreachable, expectsSnsMessage } = this.#lookUps;
    const isGoing = scaleIn.stage === undefined ? !unreachable : MACHINE_BY_STAGE[scaleIn.stage] === 'going';
    const mayBeOurs = this.#unfinishedHooks().length > 0 || expectsSnsMessage;
    return isGoing && mayBeOurs ? 'pending' : 'none';
  }

  #deadline(): Pick<HoldState, 'deadline' | 'estimated'> {
    const { clock, policy } = this.#context;
    const { scaleIn, timeouts, retainsAbandoned, hooks } = this.#lookUps;
    const { since, uncertaintyMs } = scaleIn;
    if (!timeouts || since === undefined || retainsAbandoned === undefined) return {};
    const { lastAt, denied, failing } = this.#heartbeats;
    // The earlier agent's last heartbeat was at most one interval before this one took over.
    const presumedAt =
      this.#takenOverAt && this.#takenOverAt - heartbeatIntervalMs(policy, timeouts.timeoutMs);
    const history = { since, lastHeartbeatAt: lastAt ?? presumedAt, heartbeatsLost: denied || failing };
    const startIsGuessed = uncertaintyMs > 0;
    const heartbeatIsGuessed = (failing && !denied) || (lastAt === undefined && presumedAt !== undefined);
    return {
      deadline: holdDeadline(policy, timeouts, history, clock.now()),
      estimated: startIsGuessed || heartbeatIsGuessed || hooks === undefined,
    };
  }

  /** When the hooks of others time out, if none is ours. */
  #othersDeadline(): number | undefined {
    const { scaleIn, hooks, ownHooks, expectsSnsMessage, retainsAbandoned } = this.#lookUps;
    if (scaleIn.stage !== 'waiting' || ownHooks.length > 0 || expectsSnsMessage) return undefined;
    const others = hooks?.filter(({ transition }) => transition === 'terminate') ?? [];
    // An instance that is abandoned and then retained keeps running.
    if (retainsAbandoned !== false && others.some((hook) => hook.abandonsOnTimeout)) return undefined;
    if (others.length === 0 || scaleIn.since === undefined) return undefined;
    return scaleIn.since + unattendedMs(others);
  }

  #openHooks(): string[] {
    return this.#lookUps.scaleIn.stage === 'waiting' ? this.#unfinishedHooks() : [];
  }

  #unfinishedHooks(): string[] {
    if (this.#result) return [];
    return this.#lookUps.ownHooks.filter((hook) => (this.#actions.get(hook) ?? 'open') === 'open');
  }

  #heartbeatIntervalMs(): number | undefined {
    const { clock, policy } = this.#context;
    const { scaleIn, hooks, timeouts } = this.#lookUps;
    const now = clock.now();
    const isWanted = this.#extends && now < heartbeatsEndAt(policy, scaleIn.since ?? now);
    if (!isWanted || this.#openHooks().length === 0) return undefined;
    // An assumed timeout may be too long, so hooks that could not be read get the default pace.
    return heartbeatIntervalMs(policy, hooks === undefined ? undefined : timeouts?.timeoutMs);
  }

  /** Resolves to whether any hook accepted the call. */
  async #callOpenHooks(call: (action: Action) => Promise<ActionReply>): Promise<boolean> {
    const { group = '' } = this.#lookUps.scaleIn;
    const { instanceId } = this.#context.machine();
    const replies = await Promise.all(
      this.#openHooks().map(async (hook) => {
        const reply = await call({ group, hook, instanceId });
        this.#noteReply(hook, reply);
        return reply;
      }),
    );
    if (replies.includes('no-action')) this.#lookUps.recheck();
    return replies.includes('accepted');
  }

  /** Auto Scaling can announce an action before it accepts calls for it, so an early "no action" is not final. */
  #noteReply(hook: string, reply: ActionReply): void {
    const known = this.#actions.get(hook);
    if (known === 'completed') return;
    const now = this.#context.clock.monotonic();
    const missingSince = this.#missingSince.get(hook) ?? now;
    const mayLag = known === undefined && now - missingSince < READ_LAG_MS && !this.#lookUps.scaleIn.missing;
    if (reply === 'no-action' && mayLag) {
      this.#missingSince.set(hook, missingSince);
      return;
    }
    this.#missingSince.delete(hook);
    this.#actions.set(hook, reply === 'accepted' ? 'open' : 'over');
  }

  #reportHeartbeat(error: unknown): void {
    const { log, emit, onChange } = this.#context;
    if (error instanceof DeniedError) {
      log.error(
        `IAM denies ${error.permission}: without heartbeats this drain has only the hook's own timeout`,
      );
    } else if (error !== undefined) log.warn(`heartbeat failed: ${messageOf(error)}`);
    emit({ type: 'heartbeat', error });
    onChange();
  }
}
