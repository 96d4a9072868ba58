import { setMaxListeners } from 'node:events';
import type { Clock } from '../lib/time/clock.ts';
import { formatElapsed, SECOND } from '../lib/time/duration.ts';
import { TimeoutError } from '../lib/time/wait.ts';
import { Wakeup } from '../lib/time/wakeup.ts';
import { timelineJson, type TimelineJson } from '../lib/timeline/json.ts';
import { TimelineRecorder, type EndSpan } from '../lib/timeline/timeline.ts';
import { HookRunner, type Hooks } from './hooks.ts';
import type { ManagedServer } from './managed-server.ts';
import { MESSAGES } from './messages.ts';
import { planSchedule, type Schedule, type Waits } from './schedule.ts';
import type { LikelyKill } from './waits.ts';

export interface Plan {
  waits: Waits;
  likelyKill?: LikelyKill;
  idleGraceMs: number;
  hooks: Hooks;
  say(line: string): void;
}

export interface ShutdownResult {
  /** Nothing was cut, and there is no error. */
  clean: boolean;
  /** HTTP connections that were cut with a request or a WebSocket still open. */
  connectionsCut: number;
  /** Everything else that went wrong. For a hook that threw, what it threw is the `cause`. */
  errors: Error[];
  timeline: TimelineJson;
}

/** What exists from the withdrawal on. */
interface Withdrawal {
  at: number;
  timeline: TimelineRecorder;
  hooks: HookRunner;
  endDelay: EndSpan;
}

const FIRST_REPORT_MS = 3 * SECOND;
const NEXT_REPORT_MS = 15 * SECOND;
/** A request this close to the end of the delay shows that the balancer had not let go. */
const LAST_MOMENT_MS = 500;

/** Takes servers through the five phases, once: withdraw, delay, stop, linger and release. */
export class Sequence {
  readonly #clock: Clock;
  readonly #plan: Plan;
  readonly #servers: ManagedServer[];
  readonly #wakeup: Wakeup;
  readonly #withdrawn = new AbortController();
  /** Aborts when the time for requests and jobs is up. */
  readonly #cut = new AbortController();
  /** Aborts when the time for `onStop` is up. */
  readonly #deadline = new AbortController();
  /** What has been done to every server so far. */
  readonly #steps: ((server: ManagedServer) => void)[] = [];
  readonly #cancelTimers: (() => void)[] = [];
  readonly #failures: string[] = [];
  #waits: Waits;
  #withdrawal: Withdrawal | undefined;
  #signalledAt: number | undefined;
  #skippedAt = Infinity;
  #lastArrivalAt = -Infinity;
  #onStopBegan = false;

  constructor(clock: Clock, plan: Plan, servers: ManagedServer[]) {
    this.#clock = clock;
    this.#plan = plan;
    this.#servers = servers;
    this.#waits = plan.waits;
    this.#wakeup = new Wakeup(clock);
    setMaxListeners(0, this.#withdrawn.signal);
  }

  get withdrawn(): AbortSignal {
    return this.#withdrawn.signal;
  }

  get delaySkipped(): boolean {
    return this.#skippedAt < Infinity;
  }

  /** Work is unfinished, or the shutdown has begun and has not yet reached `onStop`. */
  get exitWouldCut(): boolean {
    return this.#unfinished().length > 0 || (this.withdrawn.aborted && !this.#onStopBegan);
  }

  /** Takes on one more server, in whichever phase the others are. */
  add(server: ManagedServer): void {
    this.#servers.push(server);
    for (const step of this.#steps) step(server);
  }

  skipDelay(): void {
    this.#skippedAt = Math.min(this.#skippedAt, this.#clock.monotonic());
    this.#reschedule();
  }

  /** Has effect until the delay ends. */
  changeWaits(waits: Waits): void {
    this.#waits = waits;
    this.#reschedule();
  }

  /** Gives up every wait. */
  abandon(reason: Error): void {
    this.#deadline.abort(reason);
    this.#cut.abort(reason);
  }

  /** Call it once, at the stop signal. */
  async run(reason: string): Promise<ShutdownResult> {
    this.#signalledAt = this.#clock.monotonic();
    const withdrawal = this.withdraw();
    const { timeline, hooks } = withdrawal;
    this.#reschedule();
    await this.#delay(withdrawal);
    const connectionsCut = await this.#stop(withdrawal);
    await this.#linger(hooks);

    for (const cancel of this.#cancelTimers) cancel();
    timeline.mark('release', 'server', 'closed');
    const failures = [...this.#failures, ...this.#servers.flatMap((server) => server.failures ?? [])];
    const errors = [...failures.map((message) => new Error(message)), ...hooks.errors];
    return {
      clean: connectionsCut === 0 && errors.length === 0,
      connectionsCut,
      errors,
      timeline: timelineJson({ ...timeline.snapshot(), title: `shutdown on ${reason}` }),
    };
  }

  /** Fails readiness and starts the delay. Safe to repeat, and `run` calls it too. */
  withdraw(): Withdrawal {
    if (this.#withdrawal) return this.#withdrawal;
    const timeline = new TimelineRecorder(this.#clock, 'shutdown');
    timeline.mark('withdraw', 'readiness', 'fails');
    const hooks = new HookRunner(this.#plan.hooks, timeline);
    const endDelay = timeline.begin('delay', 'server', 'keeps serving');
    this.#withdrawal = { at: this.#clock.monotonic(), timeline, hooks, endDelay };
    const onArrival = () => void (this.#lastArrivalAt = this.#clock.monotonic());
    this.#forEachServer((server) => server.withdraw({ onChange: this.#wakeup.ring, onArrival }));
    this.#withdrawn.abort();
    void hooks.call('onWithdraw', this.#cut.signal);
    return this.#withdrawal;
  }

  async #delay({ at, endDelay }: Withdrawal): Promise<void> {
    const plannedMs = this.#schedule().delayEndMs;
    const wantedMs = this.#delayLeftAtSignal();
    if (plannedMs < wantedMs) this.#plan.say(MESSAGES.delayShortened(wantedMs, plannedMs));
    const isPointless = () =>
      this.#servers.length > 0 && this.#servers.every((server) => server.closed || server.closedByOthers);
    do {
      await this.#wakeup.wait(this.#timeUntil('delayEndMs'), this.#cut.signal);
    } while (this.#timeUntil('delayEndMs') > 0 && !isPointless() && !this.#cut.signal.aborted);
    endDelay(this.delaySkipped ? 'cut' : 'done');

    const now = this.#clock.monotonic();
    const quietMs = now - this.#lastArrivalAt;
    if (plannedMs >= LAST_MOMENT_MS && this.#servers.some((server) => server.closedByOthers)) {
      this.#failures.push(MESSAGES.closedByOthers);
    } else if (!this.delaySkipped && quietMs < Math.min(LAST_MOMENT_MS, this.#waits.delayMs / 4)) {
      this.#plan.say(MESSAGES.stillArriving(now - at));
    }
  }

  /** Resolves to the number of connections that had to be cut. */
  async #stop({ timeline, hooks }: Withdrawal): Promise<number> {
    const cutInMs = this.#timeUntil('cutMs');
    this.#abortAfter(cutInMs, this.#cut);
    this.#reportAfter(Math.min(FIRST_REPORT_MS, Math.max(cutInMs / 2, SECOND)), hooks);
    this.#warnBeforeLikelyKill(hooks);
    const endStop = timeline.begin('stop', 'connections', 'finish and close');
    this.#forEachServer((server) => server.stop({ clock: this.#clock, graceMs: this.#plan.idleGraceMs }));
    const hooksEnded = Promise.all([
      hooks.call('onWithdraw', this.#cut.signal),
      hooks.call('closeStreams', this.#cut.signal),
    ]);

    // With no `closeStreams`, WebSockets are left open for `onStop` to close.
    if (!this.#plan.hooks.closeStreams) {
      await this.#until((server) => server.closed || server.onlyUpgradedLeft === true);
      const leftToOnStop = !this.#cut.signal.aborted && !this.#servers.every((server) => server.closed);
      if (leftToOnStop) void hooksEnded.then(() => this.#linger(hooks));
    }
    await this.#until((server) => server.closed);
    const connectionsCut = this.#servers.reduce((total, server) => total + (server.busyConnections ?? 0), 0);
    const forced = this.#unfinished().length > 0;
    this.#forEachServer((server) => server.destroy());
    endStop(forced ? 'forced' : 'done');
    await hooksEnded;
    return connectionsCut;
  }

  #linger(hooks: HookRunner): Promise<void> {
    if (!this.#onStopBegan) this.#abortAfter(this.#timeUntil('deadlineMs'), this.#deadline);
    this.#onStopBegan = this.#plan.hooks.onStop !== undefined;
    return hooks.call('onStop', this.#deadline.signal);
  }

  #unfinished(): string[] {
    return this.#servers.flatMap((server) => server.unfinished);
  }

  #forEachServer(step: (server: ManagedServer) => void): void {
    this.#steps.push(step);
    for (const server of this.#servers) step(server);
  }

  /** Waits until the condition holds for every server, or the time for requests is up. */
  async #until(holds: (server: ManagedServer) => boolean): Promise<void> {
    while (!this.#servers.every(holds) && !this.#cut.signal.aborted) {
      await this.#wakeup.wait(Infinity, this.#cut.signal);
    }
  }

  #delayLeftAtSignal(): number {
    const now = this.#clock.monotonic();
    const delayEndAt = Math.min((this.#withdrawal?.at ?? now) + this.#waits.delayMs, this.#skippedAt);
    return delayEndAt - (this.#signalledAt ?? now);
  }

  #schedule(): Schedule {
    return planSchedule(this.#waits, this.#delayLeftAtSignal(), this.#plan.hooks.onStop !== undefined);
  }

  #timeUntil(moment: keyof Schedule): number {
    const now = this.#clock.monotonic();
    return Math.max((this.#signalledAt ?? now) + this.#schedule()[moment] - now, 0);
  }

  #reschedule(): void {
    if (!this.#withdrawal || this.#signalledAt === undefined) return;
    this.#withdrawal.timeline.deadline = this.#clock.now() + Math.round(this.#timeUntil('deadlineMs'));
    for (const server of this.#servers) server.announce?.(this.#schedule(), this.#waits, this.delaySkipped);
    this.#wakeup.ring();
  }

  #abortAfter(ms: number, controller: AbortController): void {
    const abort = () => controller.abort(new TimeoutError(`it had not finished after ${formatElapsed(ms)}`));
    this.#cancelTimers.push(this.#clock.after(ms, abort));
  }

  /** A process that is killed cannot say why, so this is said a second earlier. */
  #warnBeforeLikelyKill(hooks: HookRunner): void {
    const { likelyKill } = this.#plan;
    if (!likelyKill || this.#signalledAt === undefined) return;
    const warnAfterMs = likelyKill.afterMs - SECOND;
    // A longer delay has had its warning at start-up.
    if (this.#schedule().delayEndMs >= warnAfterMs) return;
    const inMs = Math.max(this.#signalledAt + warnAfterMs - this.#clock.monotonic(), 0);
    const warn = () => {
      const things = [...this.#unfinished(), ...hooks.running];
      if (things.length > 0) this.#plan.say(MESSAGES.mayBeKilled(things, likelyKill.advice));
    };
    this.#cancelTimers.push(this.#clock.after(inMs, warn));
  }

  #reportAfter(ms: number, hooks: HookRunner): void {
    const report = () => {
      const unfinished = this.#unfinished();
      const things = [...unfinished, ...hooks.running];
      const line = MESSAGES.waiting(things, this.#timeUntil(unfinished.length > 0 ? 'cutMs' : 'deadlineMs'));
      const mayBeStreams = !this.#plan.hooks.closeStreams && this.#servers.some((it) => it.busyConnections);
      if (things.length > 0) this.#plan.say(mayBeStreams ? `${line}. ${MESSAGES.closeStreamsHint}` : line);
      this.#reportAfter(NEXT_REPORT_MS, hooks);
    };
    this.#cancelTimers.push(this.#clock.after(ms, report));
  }
}
