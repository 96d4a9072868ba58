import { messageOf } from '../errors/errors.ts';
import { DeniedError } from '../errors/remote.ts';
import type { Logger } from '../telemetry/logger.ts';
import { formatDuration, HOUR, MINUTE } from '../time/duration.ts';
import { retry } from '../time/retry.ts';
import { Wakeup } from '../time/wakeup.ts';
import type { Action, ActionReply, AutoScaling, Machine, Member } from './cloud.ts';
import type { Context } from './context.ts';
import type { Happening } from './events.ts';
import { Heartbeats } from './heartbeats.ts';
import { heartbeatIntervalMs, heartbeatsEndAt, holdDeadline, type Timeouts } from './hold-timing.ts';
import type { GroupSettings, HookDirectory } from './hooks.ts';
import { READ_LAG_MS, type Stage } from './lifecycle.ts';
import type { Notice } from './notice.ts';
import type { StoredHold } from './record.ts';
import { ScaleIn } from './scale-in.ts';

export type Result = 'CONTINUE' | 'ABANDON';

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

export interface HoldOptions {
  context: Context;
  autoScaling: AutoScaling;
  directory: HookDirectory;
  machine: Machine;
  stored: StoredHold | undefined;
  log: Logger;
  tell: (happening: Happening) => void;
  onChange: () => void;
}

/** For hooks that we may not read: those of aws-node-termination-handler's instructions. */
const ASSUMED_TIMEOUTS: Timeouts = { timeoutMs: 5 * MINUTE, globalTimeoutMs: 8 * HOUR + 20 * MINUTE };

/** An action can be a moment behind the state or message that announces it. */
const REFUSALS_THAT_MEAN_OVER = 4;
/** About five seconds of retries. */
const FAILURES_THAT_MEAN_UNREACHABLE = 6;

/** Keeps one machine alive through our lifecycle hooks, and completes them when told to. */
export class Hold {
  readonly #options: HoldOptions;
  readonly #scaleIn: ScaleIn;
  readonly #heartbeats: Heartbeats;
  readonly #lookUps: Wakeup;
  /** How often in a row each hook has said that it has no action. Infinite once we have completed it. */
  readonly #refusals = new Map<string, number>();
  #settings: GroupSettings | undefined;
  #settingsFailed = false;
  #memberWanted = true;
  #memberFailures = 0;
  #result: Result | undefined;

  constructor(options: HoldOptions) {
    const { context, machine, stored } = options;
    this.#options = options;
    this.#scaleIn = new ScaleIn(machine.group, stored?.since);
    this.#lookUps = new Wakeup(context.clock);
    this.#result = stored?.result;
    this.#heartbeats = new Heartbeats(context.clock, {
      intervalMs: () => this.#heartbeatIntervalMs(),
      beat: (signal) => this.#callOpenHooks((action) => options.autoScaling.heartbeat(action, signal), 0),
      onResult: (error) => this.#reportHeartbeat(error),
    });
    this.#heartbeats.lastAt = stored?.lastHeartbeatAt;
  }

  get group(): string | undefined {
    return this.#scaleIn.group;
  }

  async run(signal: AbortSignal): Promise<void> {
    await Promise.all([this.#heartbeats.run(signal), this.#keepInformed(signal)]);
  }

  hear(notice: Notice): void {
    this.#options.directory.hear(notice);
    this.#scaleIn.hear(notice);
    if (notice.action && this.#refusals.get(notice.action.hook) !== Infinity)
      this.#refusals.delete(notice.action.hook);
    this.#changed();
  }

  observe(member: Member | undefined, askedAt: number): void {
    const before = this.#scaleIn.stage;
    this.#scaleIn.observe(member, askedAt);
    if (this.#scaleIn.stage !== before) this.#changed();
  }

  status(): HoldStatus {
    const { stage, since, goingSince } = this.#scaleIn;
    const { clock, policy } = this.#options.context;
    const open = this.#openHooks().length > 0;
    const timeouts = this.#timeouts();
    const history = { lastHeartbeatAt: this.#heartbeats.lastAt, heartbeatsDenied: this.#heartbeats.denied };
    const known = open && timeouts && since !== undefined;
    return {
      stage,
      since,
      goingSince,
      open,
      unreachable: stage === undefined && this.#memberFailures >= FAILURES_THAT_MEAN_UNREACHABLE,
      holds: open || this.#mayHoldLater(),
      retains: this.#settings?.retainsAbandoned ?? false,
      deadline: known ? holdDeadline(policy, timeouts, { ...history, since }, clock.now()) : undefined,
      timeoutMs: timeouts?.timeoutMs,
      result: this.#result,
    };
  }

  toStored(): StoredHold {
    // Only when heartbeats stop does the last one set the deadline, and need a write of its own.
    const stopping = this.#options.context.policy.heartbeatUntilMs !== undefined || this.#heartbeats.denied;
    return {
      since: this.#scaleIn.since,
      lastHeartbeatAt: stopping ? this.#heartbeats.lastAt : undefined,
      result: this.#result,
    };
  }

  /** Completes our open actions, trying until that takes or they turn out to be over. */
  async settle(result: Result, signal: AbortSignal): Promise<void> {
    const { context, autoScaling, tell } = this.#options;
    const onFailure = (error: unknown) => tell({ type: 'failed', step: 'release', error });
    let accepted = false;
    await retry(
      context.clock,
      { signal, onFailure, backoff: { firstMs: 200, longestMs: 2000 } },
      async () => {
        const complete = (action: Action) => autoScaling.complete(action, result, signal);
        if (await this.#callOpenHooks(complete, Infinity)) accepted = true;
        if (this.#openHooks().length > 0) throw new Error('Auto Scaling knows of no such lifecycle action');
      },
    );
    if (accepted) this.#result = result;
    this.#changed();
  }

  #ownHooks(): string[] {
    const { group, notices } = this.#scaleIn;
    if (group === undefined || !(this.#settings || this.#settingsFailed)) return [];
    return this.#options.directory.own(group, 'terminate', this.#settings?.hooks, notices);
  }

  #openHooks(): string[] {
    return this.#scaleIn.stage === 'waiting' ? this.#unfinishedHooks() : [];
  }

  #unfinishedHooks(): string[] {
    if (this.#result) return [];
    return this.#ownHooks().filter((hook) => (this.#refusals.get(hook) ?? 0) < REFUSALS_THAT_MEAN_OVER);
  }

  #mayHoldLater(): boolean {
    const { stage = 'leaving', since = Infinity } = this.#scaleIn;
    if (this.#result || (stage !== 'leaving' && stage !== 'waiting')) return false;
    if (!this.#settings || this.#unfinishedHooks().length > 0) return true;
    // A hook that sends through SNS shows that it is ours only when its message arrives.
    const { clock, policy } = this.#options.context;
    const unproven = this.#settings.hooks?.some(
      (hook) => hook.transition === 'terminate' && hook.target === 'topic',
    );
    const messageMayCome = policy.hookNames.length === 0 && clock.now() - since < READ_LAG_MS;
    return (unproven ?? true) && messageMayCome && this.#ownHooks().length === 0;
  }

  #timeouts(): Timeouts | undefined {
    if (!this.#settings) return undefined;
    const own = this.#ownHooks();
    const hooks = this.#settings.hooks?.filter(({ name }) => own.includes(name)) ?? [ASSUMED_TIMEOUTS];
    if (hooks.length === 0) return undefined;
    return {
      timeoutMs: Math.min(...hooks.map((hook) => hook.timeoutMs)),
      globalTimeoutMs: Math.min(...hooks.map((hook) => hook.globalTimeoutMs)),
    };
  }

  #heartbeatIntervalMs(): number | undefined {
    const { clock, policy } = this.#options.context;
    const now = clock.now();
    if (this.#openHooks().length === 0 || now >= heartbeatsEndAt(policy, this.#scaleIn.since ?? now))
      return undefined;
    return heartbeatIntervalMs(policy, this.#settings?.hooks && this.#timeouts()?.timeoutMs);
  }

  /** Resolves to whether any hook accepted the call. */
  async #callOpenHooks(
    call: (action: Action) => Promise<ActionReply>,
    refusalsOnceAccepted: number,
  ): Promise<boolean> {
    const { group = '' } = this.#scaleIn;
    const { instanceId } = this.#options.machine;
    const replies = await Promise.all(
      this.#openHooks().map(async (hook) => {
        const reply = await call({ group, hook, instanceId });
        const refusals = this.#refusals.get(hook) ?? 0;
        // A heartbeat's reply can overtake the completion's.
        if (refusals !== Infinity)
          this.#refusals.set(hook, reply === 'accepted' ? refusalsOnceAccepted : refusals + 1);
        return reply;
      }),
    );
    if (replies.includes('no-action')) {
      this.#memberWanted = true;
      this.#changed();
    }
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

  async #keepInformed(signal: AbortSignal): Promise<void> {
    const { context, tell } = this.#options;
    const onFailure = (error: unknown) => tell({ type: 'failed', step: 'look-up', error });
    while (!signal.aborted) {
      await retry(context.clock, { signal, onFailure }, async () => {
        const results = await Promise.allSettled([
          this.#learnMember(signal),
          this.#learnSettings(),
          this.#learnSince(signal),
        ]);
        for (const result of results) if (result.status === 'rejected') throw result.reason;
      });
      await this.#lookUps.wait(Infinity, signal);
    }
  }

  async #learnMember(signal: AbortSignal): Promise<void> {
    if (!this.#memberWanted) return;
    const { autoScaling, context, machine, onChange } = this.#options;
    const askedAt = context.clock.now();
    try {
      this.observe(await autoScaling.member(machine.instanceId, signal), askedAt);
      this.#memberWanted = false;
      this.#lookUps.ring();
    } catch (error) {
      this.#memberWanted = !(error instanceof DeniedError);
      this.#memberFailures += this.#memberWanted ? 1 : Infinity;
      onChange();
      throw error;
    }
  }

  async #learnSettings(): Promise<void> {
    const { group } = this.#scaleIn;
    if (this.#settings || group === undefined || this.#result) return;
    try {
      this.#settings = await this.#options.directory.settings(group);
      this.#reportSettings(group);
    } catch (error) {
      this.#settingsFailed = true;
      throw error;
    } finally {
      this.#changed();
    }
  }

  async #learnSince(signal: AbortSignal): Promise<void> {
    const { group, stage, since } = this.#scaleIn;
    if (stage !== 'waiting' || since !== undefined || group === undefined) return;
    const { autoScaling, context, machine } = this.#options;
    const askedAt = context.clock.now();
    const start = await autoScaling
      .activityStart({ group, instanceId: machine.instanceId }, signal)
      .catch((error: unknown) => {
        if (error instanceof DeniedError) return undefined;
        throw error;
      });
    this.#scaleIn.estimateSince(start ?? askedAt);
    this.#changed();
  }

  #reportSettings(group: string): void {
    const { log, context } = this.#options;
    const timeouts = this.#timeouts();
    const others = this.#settings?.hooks
      ?.filter((hook) => hook.transition === 'terminate')
      .map(({ name }) => name);
    if (this.#ownHooks().length > 0 && timeouts) {
      const fields = { hooks: this.#ownHooks().join(), timeout: formatDuration(timeouts.timeoutMs) };
      log.info(
        fields,
        `Auto Scaling can hold this machine for ${formatDuration(timeouts.globalTimeoutMs)} at most`,
      );
      const wanted = context.policy.heartbeatIntervalMs;
      if (
        wanted !== undefined &&
        wanted !== this.#heartbeatIntervalMs() &&
        wanted > timeouts.timeoutMs * 0.9
      ) {
        log.warn(fields, '--heartbeat-interval is too long for the hook, so a third of its timeout is used');
      }
    } else if (others?.length === 0) {
      log.warn(`group ${group} has no termination hook, so nothing holds this machine while it drains`);
    } else {
      const names = others ? ` (${others.join(', ')})` : '';
      log.warn(
        `no hook of group ${group}${names} is known to be ours: pass --hook-name to have one held and completed`,
      );
    }
  }

  #changed(): void {
    this.#heartbeats.wakeup.ring();
    this.#lookUps.ring();
    this.#options.onChange();
  }
}
