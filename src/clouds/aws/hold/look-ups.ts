import type { HoldOptions } from '../../../core/hold.ts';
import type { Notice } from '../../../core/notice.ts';
import { DeniedError } from '../../../lib/errors/remote.ts';
import { HOUR, MINUTE } from '../../../lib/time/duration.ts';
import { retry } from '../../../lib/time/retry.ts';
import { Wakeup } from '../../../lib/time/wakeup.ts';
import type { AwsContext } from '../context.ts';
import type { Member } from '../api/members.ts';
import type { Hook } from './auto-scaling.ts';
import type { HookDirectory } from './hooks.ts';
import { logHooks } from './hooks-log.ts';
import { READ_LAG_MS } from './lifecycle.ts';
import { ScaleIn } from './scale-in.ts';
import type { Timeouts } from './timing.ts';

export type HoldContext = AwsContext & HoldOptions & { directory: HookDirectory };

/** If IAM denies reading the hooks, they are assumed to be as aws-node-termination-handler's instructions set them up. */
const ASSUMED_TIMEOUTS: Timeouts = { timeoutMs: 5 * MINUTE, globalTimeoutMs: 8 * HOUR + 20 * MINUTE };
/** How long after a poll shows `Terminating:Wait` the hook's message has usually arrived. */
const MESSAGE_LAG_MS = 2000;
/** About five seconds of retries. */
const FAILURES_THAT_MEAN_UNREACHABLE = 6;

/** Asks Auto Scaling what a hold needs to know: how far the scale-in is, when it began, and which hooks are ours. */
export class HoldLookUps {
  readonly scaleIn: ScaleIn;
  /** The look-up of the group's hooks has ended, with the hooks or with a denial. */
  hooksLookedUp = false;
  /** All of the group's hooks, if they could be read. */
  hooks: Hook[] | undefined;
  /** Absent until the first look-up has ended, and false for as long as look-ups fail. */
  retainsAbandoned: boolean | undefined;
  readonly #context: HoldContext;
  /** An earlier agent has completed the hooks, so there is no need to look them up. */
  readonly #completed: boolean;
  readonly #wakeup: Wakeup;
  #hooksFailed = false;
  #retentionKnown = false;
  #earliestStart: number | undefined;
  #startFailed = false;
  #needsMember = true;
  #memberFailures = 0;
  #memberDenied = false;
  #observedAt = 0;

  constructor(context: HoldContext, storedSince: number | undefined, completed: boolean) {
    this.#context = context;
    this.#completed = completed;
    this.scaleIn = new ScaleIn(context.machine().group, storedSince);
    this.#wakeup = new Wakeup(context.clock);
  }

  /** Auto Scaling has not answered once in several tries. */
  get unreachable(): boolean {
    const hasGivenUp = this.#memberDenied || this.#memberFailures >= FAILURES_THAT_MEAN_UNREACHABLE;
    return this.scaleIn.stage === undefined && hasGivenUp;
  }

  /** A look-up that the deadline needs has neither answered nor failed yet. */
  get isLookingUp(): boolean {
    const { group, since } = this.scaleIn;
    const awaitsHooks = !this.hooksLookedUp && !this.#hooksFailed;
    const awaitsStart = since === undefined && !this.#startFailed;
    return group !== undefined && (awaitsHooks || awaitsStart || this.retainsAbandoned === undefined);
  }

  get ownHooks(): string[] {
    const { group, actions } = this.scaleIn;
    if (group === undefined || !(this.hooksLookedUp || this.#hooksFailed)) return [];
    return this.#context.directory.own(group, 'terminate', this.hooks, actions);
  }

  /** No hook is ours so far, but one that sends through SNS will be if its message reaches our queue. */
  get expectsSnsMessage(): boolean {
    if (!this.hooksLookedUp) return true;
    const { clock, policy } = this.#context;
    if (policy.hookNames.length > 0 || this.ownHooks.length > 0) return false;
    const sendsToSns = ({ transition, target }: Hook) => transition === 'terminate' && target === 'topic';
    const mayHaveSnsHook = this.hooks === undefined || this.hooks.some(sendsToSns);
    const { seenWaitingAt } = this.scaleIn;
    const messageMayCome = seenWaitingAt === undefined || clock.now() - seenWaitingAt < READ_LAG_MS;
    return mayHaveSnsHook && messageMayCome;
  }

  /** The shortest among our hooks. */
  get timeouts(): Timeouts | undefined {
    const own = this.ownHooks;
    if (!this.hooksLookedUp || own.length === 0) return undefined;
    const hooks = this.hooks?.filter(({ name }) => own.includes(name)) ?? [ASSUMED_TIMEOUTS];
    return {
      timeoutMs: Math.min(...hooks.map((hook) => hook.timeoutMs)),
      globalTimeoutMs: Math.min(...hooks.map((hook) => hook.globalTimeoutMs)),
    };
  }

  update(notice: Notice): void {
    this.scaleIn.update(notice, this.#context.clock.now());
    this.#changed();
  }

  observe(member: Member | undefined, askedAt: number): void {
    const before = this.scaleIn.stage;
    this.#observedAt = this.#context.clock.monotonic();
    this.scaleIn.observe(member, askedAt);
    if (this.scaleIn.stage !== before) this.#changed();
  }

  /** Reads the lifecycle state again without waiting for the next poll. */
  recheck(): void {
    this.#needsMember = true;
    this.#changed();
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clock, emit } = this.#context;
    const onFailure = (error: unknown) => emit({ type: 'failed', step: 'look-up', error });
    while (!signal.aborted) {
      await retry(clock, { signal, onFailure }, async () => {
        const lookUps = [
          this.#readMember(signal),
          this.#readHooks(),
          this.#readRetention(),
          this.#estimateStart(signal),
        ];
        for (const result of await Promise.allSettled(lookUps))
          if (result.status === 'rejected') throw result.reason;
      });
      await this.#wakeup.wait(Math.min(this.#recheckDueInMs(), this.#estimateDueInMs()), signal);
      this.#needsMember ||= this.#recheckDueInMs() <= 0;
    }
  }

  /**
   * When to read the instance's state without waiting for the group poll. While that poll backs off, a lifecycle
   * action whose message is lost must still be seen before it times out.
   */
  #recheckDueInMs(): number {
    const { clock, policy } = this.#context;
    const timeoutMs = this.timeouts?.timeoutMs;
    if (this.scaleIn.stage !== 'leaving' || timeoutMs === undefined) return Infinity;
    return this.#observedAt + Math.max(timeoutMs / 3, policy.pollIntervalMs * 2) - clock.monotonic();
  }

  async #readMember(signal: AbortSignal): Promise<void> {
    if (!this.#needsMember) return;
    const { autoScaling, clock, machine, onChange } = this.#context;
    const askedAt = clock.now();
    try {
      this.observe(await autoScaling.member(machine().instanceId, signal), askedAt);
      this.#needsMember = false;
    } catch (error) {
      this.#observedAt = clock.monotonic();
      this.#memberDenied = error instanceof DeniedError;
      this.#needsMember = !this.#memberDenied;
      this.#memberFailures++;
      onChange();
      throw error;
    }
  }

  async #readHooks(): Promise<void> {
    const { group } = this.scaleIn;
    if (this.hooksLookedUp || group === undefined || this.#completed) return;
    try {
      this.hooks = await this.#context.directory.hooks(group);
      this.hooksLookedUp = true;
      logHooks(this.#context, group, this);
    } catch (error) {
      this.#hooksFailed = true;
      throw error;
    } finally {
      this.#changed();
    }
  }

  async #readRetention(): Promise<void> {
    const { group } = this.scaleIn;
    if (this.#retentionKnown || group === undefined || this.#completed) return;
    try {
      this.retainsAbandoned = await this.#context.directory.retainsAbandoned(group);
      this.#retentionKnown = true;
    } finally {
      this.retainsAbandoned ??= false;
      this.#changed();
    }
  }

  /**
   * When to settle for an estimate of the action's start. An estimate can be minutes early, so the hook's message,
   * which has the exact time, is waited for first.
   */
  #estimateDueInMs(): number {
    const { clock, policy } = this.#context;
    const { since, notices, seenWaitingAt } = this.scaleIn;
    if (since !== undefined || seenWaitingAt === undefined || this.#earliestStart === undefined)
      return Infinity;
    if (notices.some(({ source }) => source === 'metadata')) return 0;
    const isAccurate = seenWaitingAt - this.#earliestStart <= 2 * policy.pollIntervalMs;
    const wantedMs = isAccurate ? MESSAGE_LAG_MS : READ_LAG_MS;
    const waitMs = Math.min(wantedMs, (this.timeouts?.timeoutMs ?? Infinity) / 3);
    return seenWaitingAt + waitMs - clock.now();
  }

  async #estimateStart(signal: AbortSignal): Promise<void> {
    const { group, since, seenWaitingAt } = this.scaleIn;
    if (group === undefined || seenWaitingAt === undefined || since !== undefined) return;
    const { autoScaling, machine } = this.#context;
    try {
      this.#earliestStart ??=
        this.scaleIn.lastSeenLeavingAt ??
        (await autoScaling.activityStart({ group, instanceId: machine().instanceId }, signal)) ??
        seenWaitingAt;
    } catch (error) {
      this.#startFailed = true;
      this.#context.onChange();
      if (!(error instanceof DeniedError)) throw error;
      this.#earliestStart = seenWaitingAt;
    }
    if (this.#estimateDueInMs() > 0) return;
    this.scaleIn.estimateSince(this.#earliestStart);
    this.#changed();
  }

  #changed(): void {
    this.#wakeup.ring();
    this.#context.onChange();
  }
}
