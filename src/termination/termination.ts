import type { Logger } from '../telemetry/logger.ts';
import { MINUTE } from '../time/duration.ts';
import { retry } from '../time/retry.ts';
import { Wakeup } from '../time/wakeup.ts';
import { TimelineRecorder } from '../timeline/timeline.ts';
import { Activity } from './activity.ts';
import type { Context } from './context.ts';
import { decide, type Decision } from './decide.ts';
import { DrainRun } from './drain-run.ts';
import type { Happening, Step, TerminationView } from './events.ts';
import type { EndedNotices } from './expiry.ts';
import { Hold, type HoldStatus } from './hold.ts';
import type { HookDirectory } from './hooks.ts';
import type { DrainProgress, HostNode } from './host.ts';
import { MachineWatch, type Sighting } from './machine-watch.ts';
import { Narrator } from './narrator.ts';
import { NoticeBook } from './notice-book.ts';
import { diesRegardless, type Disposition, type Notice } from './notice.ts';
import { RecordKeeper, type Wanted } from './record-keeper.ts';
import { parseRecord, type TerminationRecord } from './record.ts';
import { standingOf } from './standing.ts';
import { Stopwatch } from './stopwatch.ts';
import type { Claim } from './turns.ts';

/** What all terminations of one agent share. */
export interface Surroundings {
  context: Context;
  directory?: HookDirectory;
  ended: EndedNotices;
  /** Aborts when this agent stops leading. Without it, a termination only sends heartbeats. */
  leadership(): AbortSignal | undefined;
  onClaimChange: () => void;
  onCrash: (error: unknown) => void;
}

const LISTED_BLOCKERS = 10;
/** A node that cannot be cordoned is still better drained than cut off. */
const CORDON_TRIES = 4;

/** Sees one machine out: gathers what is known, asks `decide`, and keeps the work going that it calls for. */
export class Termination {
  readonly instanceId: string;
  hold: Hold | undefined;
  readonly #around: Surroundings;
  readonly #signal: AbortSignal;
  readonly #log: Logger;
  readonly #wakeup: Wakeup;
  readonly #notices: NoticeBook;
  readonly #machine: MachineWatch;
  readonly #timeline: TimelineRecorder;
  readonly #narrator: Narrator;
  readonly #keeper: RecordKeeper;
  readonly #drain: DrainRun;
  readonly #activities: Record<'hold' | 'keeper' | 'release' | 'lookUp' | 'undo', Activity>;
  readonly #stopwatches: Record<'idle' | 'empty' | 'age', Stopwatch>;
  /** What the record remembers beside the notices. */
  #memory: Pick<TerminationRecord, 'hold' | 'turn' | 'cordoned' | 'stalled' | 'outcome'> = {};
  #node: HostNode | undefined;
  #provenWithoutNode: boolean;
  #decision: Decision = { withdrawal: 'none', reviewInMs: 0 };
  #progress: DrainProgress | undefined;
  #lastNotices: Notice[] = [];
  #told = { drainStarted: false, forced: 0, released: '' };
  #awaitingRecord: ((disposition: Disposition) => void)[] = [];
  #undone = false;

  constructor(around: Surroundings, sighting: Sighting, provenWithoutNode: boolean, signal: AbortSignal) {
    const { context, ended, onCrash } = around;
    const { clock, host } = context;
    this.#around = around;
    this.#signal = signal;
    this.instanceId = sighting.machine.instanceId;
    this.#node = host.node(this.instanceId);
    this.#provenWithoutNode = provenWithoutNode;
    this.#log = context.log.child({ instance: this.instanceId, node: this.#node?.name });
    this.#wakeup = new Wakeup(clock);
    const { ring } = this.#wakeup;
    this.#notices = new NoticeBook(ended);
    this.#machine = new MachineWatch(context, sighting, ring);
    this.#timeline = new TimelineRecorder(clock, this.#node?.name ?? this.instanceId);
    this.#narrator = new Narrator(this.#log, this.#timeline);
    this.#drain = new DrainRun(host, this.#timeline, ring);
    this.#keeper = new RecordKeeper({
      context,
      wanted: (stored) => this.#wanted(stored),
      onStored: (stored, before) => this.#onStored(stored, before),
      onFailure: (error, { withdrawal }) => {
        const step = withdrawal === this.#keeper.stored?.withdrawal ? 'record' : 'withdraw';
        this.#tell({ type: 'failed', step, error });
        ring();
      },
    });
    const activity = (work: (signal: AbortSignal) => Promise<void>) => new Activity(work, ring, onCrash);
    this.#activities = {
      hold: activity(async (signal) => this.hold?.run(signal)),
      keeper: activity((signal) => this.#keeper.run(signal)),
      release: activity(async (signal) => this.hold?.settle(this.#decision.release ?? 'CONTINUE', signal)),
      lookUp: activity((signal) => this.#confirmNode(signal)),
      undo: activity((signal) => this.#undo(signal)),
    };
    this.#stopwatches = {
      idle: new Stopwatch(clock),
      empty: new Stopwatch(clock),
      age: new Stopwatch(clock),
    };
    this.#resume();
  }

  /** Resolves once the notice is stored or its termination is settled. */
  add(notice: Notice, sighting: Sighting): Promise<Disposition> {
    this.#machine.see(sighting);
    const news = this.#take(notice);
    if (news === 'new') this.#tell({ type: 'noticed', notice });
    this.#wakeup.ring();
    return new Promise((resolve) => {
      this.#awaitingRecord.push((fate) =>
        resolve(fate === 'recorded' && news === 'nothing' ? 'duplicate' : fate),
      );
    });
  }

  /** The node, or this agent's leadership, has changed. */
  review(): void {
    const node = this.#around.context.host.node(this.instanceId);
    if (node?.ready !== this.#node?.ready || node?.bootId !== this.#node?.bootId) this.#machine.wakeup.ring();
    if (node?.record !== this.#node?.record) this.#absorb(node?.record);
    if (node) this.#provenWithoutNode = false;
    this.#node = node;
    this.#wakeup.ring();
  }

  get claim(): Claim {
    return { instanceId: this.instanceId, ...this.#memory };
  }

  takeTurn(): void {
    if (this.#memory.turn) this.#memory.turn = { ...this.#memory.turn, taken: true };
    this.#wakeup.ring();
  }

  view(): TerminationView {
    const hold = this.hold?.status();
    const { outcome } = this.#memory;
    return {
      instanceId: this.instanceId,
      machine: this.#machine.sighting.machine,
      node: this.#node,
      notices: this.#lastNotices,
      deadline: this.#decision.deadline,
      heldSince: hold?.open ? hold.since : undefined,
      outcome,
      ...standingOf(this.#decision, this.#progress, hold, outcome),
    };
  }

  /** Resolves when there is nothing more to do, or on abort. `onEnd` is called in the same turn. */
  async run(onEnd: () => void): Promise<void> {
    const signal = this.#signal;
    this.#machine.run(signal).catch(this.#around.onCrash);
    while (!signal.aborted && !this.#reconcile()) {
      // The time of day can step, so a far deadline is looked at again on the way.
      await this.#wakeup.wait(Math.min(this.#decision.reviewInMs, MINUTE), signal);
    }
    for (const activity of Object.values(this.#activities)) activity.keep(false);
    this.#drain.keep();
    this.#answer(signal.aborted ? 'deferred' : 'recorded');
    onEnd();
  }

  /** Says whether the termination is over. */
  #reconcile(): boolean {
    const leading = this.#around.leadership();
    const notices = this.#noticesInForce();
    const claimBefore = JSON.stringify(this.#memory);
    const hold = this.hold?.status();
    if (notices.length > 0) this.#decide(notices, hold, leading !== undefined);
    const node = this.#node;
    const { terms, release } = this.#decision;
    const acting = notices.length > 0 ? leading : undefined;

    this.#activities.hold.keep(this.hold && this.#signal);
    this.#activities.lookUp.keep(!node && !this.#provenWithoutNode && leading);
    this.#activities.keeper.keep(acting);
    this.#activities.release.keep(release && acting);
    this.#activities.undo.keep(notices.length === 0 && !this.#undone && leading);
    const withdrawn = this.#keeper.stored?.withdrawal === 'cordon' || this.#keeper.failures >= CORDON_TRIES;
    const started = this.#drain.keep(
      node && terms && acting && withdrawn ? { node, terms, under: acting } : undefined,
    );
    this.#keeper.wakeup.ring();
    if (claimBefore !== JSON.stringify(this.#memory)) this.#around.onClaimChange();
    if (notices.length === 0) return this.#undone;

    if (acting) this.#report(started, hold);
    const settled = this.#isSettled(hold);
    if (settled || (this.#keeper.durable && this.#keeper.isCurrent)) this.#answer('recorded');
    // A node can still join between a spot notice and its deadline.
    const now = this.#around.context.clock.now();
    return this.#provenWithoutNode && settled && !notices.some(({ deadline = now }) => deadline > now);
  }

  #noticesInForce(): Notice[] {
    const node = this.#node;
    const cordonedBoot = this.#memory.cordoned?.bootId;
    const rebooted = node?.ready === true && cordonedBoot !== undefined && node.bootId !== cordonedBoot;
    const evidence = { ...this.#machine.sighting, rebooted, stage: this.hold?.status().stage };
    this.#notices.dropExpired(evidence, this.#around.context.clock.now());
    const notices = this.#notices.all;
    if (this.hold && !notices.some(({ kind }) => kind === 'scale-in')) {
      this.#activities.hold.keep(false);
      this.hold = this.#memory.hold = undefined;
    }
    if (notices.length > 0) this.#lastNotices = notices;
    return notices;
  }

  #decide(notices: Notice[], hold: HoldStatus | undefined, leading: boolean): void {
    const { clock, host, policy } = this.#around.context;
    const memory = this.#memory;
    const { idle, empty, age } = this.#stopwatches;
    const progress = this.#drain.progress(notices.some(diesRegardless));
    // Whatever leaves counts as movement, however briefly it was seen to move.
    if (progress?.stopped !== this.#progress?.stopped) idle.while(false);
    this.#progress = progress;
    const cordoned = this.#keeper.stored?.withdrawal === 'cordon';
    const decision = decide(
      {
        notices,
        hold,
        progress,
        drainsEarly: host.drainsEarly,
        downSince: this.#machine.downSince,
        node: this.#node
          ? cordoned
            ? 'cordoned'
            : 'schedulable'
          : this.#provenWithoutNode
            ? 'none'
            : 'unknown',
        hasTurn: memory.turn?.taken === true,
        idleMs: idle.while(
          leading && hold?.open === true && !progress?.moving && progress?.state !== 'drained',
        ),
        emptyMs: empty.while(progress?.state === 'drained' || (policy.cordonOnly && cordoned)),
        ageMs: age.while(leading),
        stalled: memory.stalled === true,
        outcome: memory.outcome,
      },
      policy,
      clock.now(),
    );
    this.#decision = decision;
    this.#timeline.deadline = decision.deadline;
    memory.turn = decision.wantsTurn ? (memory.turn ?? { since: clock.now(), taken: false }) : undefined;
    memory.cordoned =
      decision.withdrawal === 'cordon' ? (memory.cordoned ?? { bootId: this.#node?.bootId }) : undefined;
    if (decision.withdrawal !== 'cordon') memory.outcome = undefined;
    if (decision.stalled && !memory.stalled) {
      this.#log.warn('nothing has moved for the whole of --stall-timeout, so the hold is being ended');
      memory.stalled = true;
      idle.while(false);
      this.#wakeup.ring();
    }
    if (leading && decision.finish && !memory.outcome) {
      memory.outcome = decision.finish;
      this.#tell({ type: 'drain-ended', outcome: decision.finish });
      this.#wakeup.ring();
    }
  }

  #isSettled(hold: HoldStatus | undefined): boolean {
    return this.#memory.outcome !== undefined && (!hold?.holds || hold.unreachable);
  }

  #report(drainStarted: boolean, hold: HoldStatus | undefined): void {
    const told = this.#told;
    if (drainStarted && !told.drainStarted && !this.#memory.outcome) this.#tell({ type: 'drain-started' });
    told.drainStarted ||= drainStarted;
    const forced = this.#progress?.forced ?? 0;
    if (forced > told.forced) this.#tell({ type: 'last-resort', count: forced - told.forced });
    told.forced = forced;

    const [narrator, id] = [this.#narrator, this.instanceId];
    narrator.during(hold?.stage === 'leaving', 'withdraw', id, 'leaving its load balancers');
    narrator.during(hold?.open === true, 'delay', id, 'held by its hook', hold?.result ? 'done' : 'cut');
    narrator.during(this.#decision.release !== undefined, 'release', id, 'completing the hook');

    const release =
      this.#isSettled(hold) && this.#lastNotices.some(diesRegardless) ? (hold?.result ?? 'free') : '';
    if (release === '' || release === told.released) return;
    told.released = release;
    this.#tell({ type: 'released', result: hold?.result, timeline: this.#timeline.snapshot() });
  }

  #take(notice: Notice): 'new' | 'update' | 'nothing' {
    const wasDying = this.#notices.all.some(diesRegardless);
    const news = this.#notices.add(notice);
    if (news !== 'new') return news;
    this.#lastNotices = this.#notices.all;
    this.#undone = false;
    // A machine that goes needs more of its drain than maintenance did.
    if (!wasDying && diesRegardless(notice)) this.#memory.outcome = undefined;
    const { context, directory } = this.#around;
    if (notice.kind !== 'scale-in' || !context.autoScaling || !directory) return news;
    this.hold ??= new Hold({
      context,
      directory,
      autoScaling: context.autoScaling,
      machine: this.#machine.sighting.machine,
      stored: this.#memory.hold,
      log: this.#log,
      tell: (happening) => this.#tell(happening),
      onChange: this.#wakeup.ring,
    });
    this.hold.hear(notice);
    return news;
  }

  #resume(): void {
    const record = this.#node?.record === undefined ? undefined : parseRecord(this.#node.record).record;
    if (!record) return;
    const { hold, turn, cordoned, stalled, outcome } = record;
    this.#memory = { hold };
    this.#absorb(this.#node?.record);
    this.#memory = { hold, turn, cordoned, stalled, outcome };
    this.#told = {
      drainStarted: cordoned !== undefined,
      forced: 0,
      released: hold?.result ?? (outcome && !hold ? 'free' : ''),
    };
  }

  /** Another agent may have stored a notice whose message is gone. */
  #absorb(stored: string | undefined): void {
    const notices = (stored === undefined ? undefined : parseRecord(stored).record?.notices) ?? [];
    for (const notice of notices) this.#take({ ...notice, instanceId: this.instanceId });
  }

  #wanted(stored?: string): Wanted | undefined {
    if (stored !== this.#node?.record) this.#absorb(stored);
    const notices = this.#notices.all;
    if (!this.#node || notices.length === 0) return undefined;
    const { phase, deadline, blockers } = this.view();
    const moreBlockers = blockers.length > LISTED_BLOCKERS ? blockers.length - LISTED_BLOCKERS : undefined;
    const status = { phase, deadline, blockers: blockers.slice(0, LISTED_BLOCKERS), moreBlockers };
    const record = { version: 1, notices, ...this.#memory, hold: this.hold?.toStored(), status } as const;
    const { withdrawal, terms } = this.#decision;
    const released = this.#told.released !== '' && this.#memory.outcome === 'drained';
    return { node: this.#node, record, withdrawal, terms, released };
  }

  #onStored({ withdrawal, node }: Wanted, before: Wanted | undefined): void {
    if (
      withdrawal !== 'none' &&
      withdrawal !== before?.withdrawal &&
      !(withdrawal === 'cordon' && this.#told.drainStarted)
    ) {
      this.#timeline.mark('withdraw', node.name, withdrawal === 'cordon' ? 'cordoned' : 'tainted');
      this.#tell({ type: 'withdrawn', withdrawal });
    }
    this.#wakeup.ring();
  }

  async #confirmNode(signal: AbortSignal): Promise<void> {
    const { host } = this.#around.context;
    const node = await this.#persist('look-up', signal, () => host.lookUp(this.instanceId, signal));
    this.#node ??= node;
    this.#provenWithoutNode = this.#node === undefined;
  }

  async #undo(signal: AbortSignal): Promise<void> {
    const node = this.#node;
    const touched =
      node && (node.record !== undefined || this.#keeper.stored !== undefined || this.#memory.cordoned);
    if (touched) await this.#persist('undo', signal, () => this.#around.context.host.restore(node, signal));
    signal.throwIfAborted();
    if (touched) this.#tell({ type: 'undone', notices: this.#lastNotices });
    this.#undone = true;
  }

  #persist<T>(step: Step, signal: AbortSignal, attempt: () => Promise<T>): Promise<T> {
    const onFailure = (error: unknown) => this.#tell({ type: 'failed', step, error });
    return retry(this.#around.context.clock, { signal, onFailure }, attempt);
  }

  #answer(disposition: Disposition): void {
    for (const resolve of this.#awaitingRecord.splice(0)) resolve(disposition);
  }

  #tell(happening: Happening): void {
    const termination = this.view();
    this.#narrator.tell(happening, termination);
    this.#around.context.onEvent({ ...happening, termination });
  }
}
