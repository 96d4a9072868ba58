import { messageOf } from '../errors/errors.ts';
import { DeniedError } from '../errors/remote.ts';
import { retry } from '../time/retry.ts';
import type { Action, ActionReply, Member, Result } from './cloud.ts';
import { Heartbeats } from './heartbeats.ts';
import { HoldFacts, type HoldOptions } from './hold-facts.ts';
import { heartbeatIntervalMs, heartbeatsEndAt, holdDeadline } from './hold-timing.ts';
import type { Stage } from './lifecycle.ts';
import type { Notice } from './notice.ts';
import type { StoredHold } from './record.ts';

export interface HoldStatus {
  /** Absent until Auto Scaling has answered. */
  stage?: Stage;
  /** Auto Scaling has not answered once in several tries. */
  unreachable: boolean;
  /** A hook of ours holds the machine, will, or may yet turn out to. */
  holds: boolean;
  /** An action of ours is open now. */
  open: boolean;
  retains: boolean;
  since?: number;
  deadline?: number;
  timeoutMs?: number;
  goingSince?: number;
  result?: Result;
}

/** An action can be a moment behind the state or message that announces it. */
const REFUSALS_THAT_MEAN_OVER = 4;

/** Keeps one machine alive through our lifecycle hooks, and completes them when told to. */
export class Hold {
  readonly #options: HoldOptions;
  readonly #facts: HoldFacts;
  readonly #heartbeats: Heartbeats;
  /** How often in a row each hook has said that it has no action. */
  readonly #refusals = new Map<string, number>();
  readonly #completed = new Set<string>();
  #result: Result | undefined;

  constructor(options: HoldOptions) {
    const { context, autoScaling, stored } = options;
    this.#options = options;
    this.#result = stored?.result;
    this.#heartbeats = new Heartbeats(context.clock, {
      intervalMs: () => this.#heartbeatIntervalMs(),
      beat: (signal) => this.#callOpenHooks((action) => autoScaling.heartbeat(action, signal)),
      onResult: (error) => this.#reportHeartbeat(error),
    });
    this.#heartbeats.lastAt = stored?.lastHeartbeatAt;
    const onChange = () => {
      this.#heartbeats.wakeup.ring();
      options.onChange();
    };
    this.#facts = new HoldFacts({ ...options, onChange });
  }

  async run(signal: AbortSignal): Promise<void> {
    await Promise.all([this.#heartbeats.run(signal), this.#facts.run(signal)]);
  }

  hear(notice: Notice): void {
    if (notice.action) this.#refusals.delete(notice.action.hook);
    this.#facts.hear(notice);
  }

  observe(member: Member | undefined, askedAt: number): void {
    this.#facts.observe(member, askedAt);
  }

  status(): HoldStatus {
    const { scaleIn, settings, timeouts, unreachable, hookMayProveOurs } = this.#facts;
    const { stage, since, goingSince } = scaleIn;
    const { clock, policy } = this.#options.context;
    const open = this.#openHooks().length > 0;
    const underWay = !this.#result && (stage === undefined || stage === 'leaving' || stage === 'waiting');
    const history = { lastHeartbeatAt: this.#heartbeats.lastAt, heartbeatsDenied: this.#heartbeats.denied };
    const timed = open && timeouts && since !== undefined;
    return {
      stage,
      since,
      goingSince,
      open,
      unreachable,
      holds: underWay && (this.#unfinishedHooks().length > 0 || hookMayProveOurs),
      retains: settings?.retainsAbandoned ?? false,
      deadline: timed ? holdDeadline(policy, timeouts, { ...history, since }, clock.now()) : undefined,
      timeoutMs: timeouts?.timeoutMs,
      result: this.#result,
    };
  }

  toStored(): StoredHold {
    // Only when heartbeats stop does the last one set the deadline, and need a write of its own.
    const stopping = this.#options.context.policy.heartbeatUntilMs !== undefined || this.#heartbeats.denied;
    return {
      since: this.#facts.scaleIn.since,
      lastHeartbeatAt: stopping ? this.#heartbeats.lastAt : undefined,
      result: this.#result,
    };
  }

  /** Completes our open actions, trying until that takes or they turn out to be over. */
  async settle(result: Result, signal: AbortSignal): Promise<void> {
    const { context, autoScaling, tell } = this.#options;
    const onFailure = (error: unknown) => tell({ type: 'failed', step: 'release', error });
    const complete = async (action: Action) => {
      const reply = await autoScaling.complete(action, result, signal);
      if (reply === 'accepted') this.#completed.add(action.hook);
      if (this.#completed.size > 0 && this.#unfinishedHooks().length === 0) this.#result = result;
      return reply;
    };
    await retry(
      context.clock,
      { signal, onFailure, backoff: { firstMs: 200, longestMs: 2000 } },
      async () => {
        await this.#callOpenHooks(complete);
        if (this.#openHooks().length > 0) throw new Error('Auto Scaling knows of no such lifecycle action');
      },
    );
  }

  #openHooks(): string[] {
    return this.#facts.scaleIn.stage === 'waiting' ? this.#unfinishedHooks() : [];
  }

  #unfinishedHooks(): string[] {
    const isOver = (hook: string) =>
      this.#completed.has(hook) || (this.#refusals.get(hook) ?? 0) >= REFUSALS_THAT_MEAN_OVER;
    return this.#result ? [] : this.#facts.ownHooks.filter((hook) => !isOver(hook));
  }

  #heartbeatIntervalMs(): number | undefined {
    const { clock, policy } = this.#options.context;
    const { scaleIn, settings, timeouts } = this.#facts;
    const now = clock.now();
    if (this.#openHooks().length === 0 || now >= heartbeatsEndAt(policy, scaleIn.since ?? now))
      return undefined;
    return heartbeatIntervalMs(policy, settings?.hooks && timeouts?.timeoutMs);
  }

  /** Resolves to whether any hook accepted the call. */
  async #callOpenHooks(call: (action: Action) => Promise<ActionReply>): Promise<boolean> {
    const { group = '' } = this.#facts.scaleIn;
    const { instanceId } = this.#options.machine;
    const replies = await Promise.all(
      this.#openHooks().map(async (hook) => {
        const reply = await call({ group, hook, instanceId });
        this.#refusals.set(hook, reply === 'accepted' ? 0 : (this.#refusals.get(hook) ?? 0) + 1);
        return reply;
      }),
    );
    if (replies.includes('no-action')) this.#facts.recheck();
    return replies.includes('accepted');
  }

  #reportHeartbeat(error: unknown): void {
    const { log, tell, onChange } = this.#options;
    if (error instanceof DeniedError) {
      log.error(
        `IAM denies ${error.permission}: without heartbeats this drain has only the hook's own timeout`,
      );
    } else if (error !== undefined) log.warn(`heartbeat failed: ${messageOf(error)}`);
    tell({ type: 'heartbeat', error });
    onChange();
  }
}
