import { BackgroundTask } from '../../lib/time/background-task.ts';
import { MINUTE } from '../../lib/time/duration.ts';
import { SteadyClock } from '../../lib/time/steady-clock.ts';
import { childScope } from '../../lib/time/wait.ts';
import { Wakeup } from '../../lib/time/wakeup.ts';
import type { Machine } from '../cloud.ts';
import type { Context } from '../context.ts';
import { cannotBeDrained, type Observation } from '../decide/decision.ts';
import { initialState, nextState, type TerminationState } from '../decide/state.ts';
import { changesClaim, type Claim } from '../drain-limiter.ts';
import type { EndedNotices } from '../ended-notices.ts';
import type { TerminationView } from '../events.ts';
import { diesRegardless, type Disposition, type Notice } from '../notice.ts';
import { recordIn } from '../record.ts';
import { DrainRunner } from './drain-runner.ts';
import { Observer } from './observer.ts';
import { desiredOn, RecordWriter } from './record-writer.ts';
import { Reporter } from './reporter.ts';

/** What all terminations of one agent share. */
export interface Shared {
  ended: EndedNotices;
  /** The machines that are going, and are not yet drained and released. */
  pending: Set<string>;
  /** Present while this agent leads. Without it, a termination only keeps its hold alive. */
  leadership: () => AbortSignal | undefined;
  onSettled: () => void;
  onClaimChange: () => void;
  onCrash: (error: unknown) => void;
}

/** A node that cannot be cordoned is still better drained than cut off. */
const CORDON_TRIES = 4;

/** The termination of one machine. On every change it observes, works out its next state, and acts on that. */
export class Termination {
  #state: TerminationState;
  readonly #instanceId: string;
  readonly #context: Context;
  readonly #shared: Shared;
  readonly #scope: AbortController;
  /** Follows the time of day only until there is a deadline. */
  readonly #clock: SteadyClock;
  readonly #wakeup: Wakeup;
  readonly #reporter: Reporter;
  readonly #observer: Observer;
  readonly #record: RecordWriter;
  readonly #drain: DrainRunner;
  readonly #tasks: Record<'find' | 'write' | 'release' | 'undo', BackgroundTask>;
  /** The deliveries that wait to hear whether their messages may be deleted. */
  readonly #acks: ((disposition: Disposition) => void)[] = [];
  #undone = false;

  constructor(agent: Context, shared: Shared, machine: Machine, parent: AbortSignal) {
    const node = agent.host.node(machine.instanceId);
    const clock = (this.#clock = new SteadyClock(agent.clock));
    const log = agent.log.child({ instance: machine.instanceId, node: node?.name });
    const context = (this.#context = { ...agent, clock, log });
    this.#instanceId = machine.instanceId;
    this.#state = initialState(recordIn(node?.record));
    this.#shared = shared;
    const { signal } = (this.#scope = childScope(parent));
    this.#wakeup = new Wakeup(clock);
    this.#reporter = new Reporter(context, machine.instanceId, this.#state, () => this.view());
    const owner = { emit: this.#reporter.emit, onChange: this.#wakeup.ring, onCrash: shared.onCrash, signal };
    const task = (work: (stop: AbortSignal) => Promise<void>) => new BackgroundTask(work, owner);
    const onNewHold = () => this.#amend({ stalled: undefined });
    this.#observer = new Observer(context, machine, shared.ended, owner, onNewHold);
    const { target, hold } = this.#observer;
    this.#record = new RecordWriter(context, shared.ended, owner);
    this.#drain = new DrainRunner(agent, clock, {
      timeline: this.#reporter.timeline,
      onProgress: owner.onChange,
    });
    this.#tasks = {
      find: task((stop) => target.findNode(stop)),
      write: task((stop) => this.#record.run(stop)),
      release: task((stop) => hold.release(this.#state.decision.release ?? 'drained', stop)),
      undo: task((stop) => this.#restoreNode(stop)),
    };
    this.#observer.takeStoredNotices();
  }

  /** Runs until there is nothing more to do, or on abort. `onEnd` is called before any notice can be added. */
  async run(onEnd: () => void): Promise<void> {
    const { signal } = this.#scope;
    this.#observer.target.run(signal).catch(this.#shared.onCrash);
    do {
      const wakeAt = Math.min(this.#state.decision.reviewAt, this.#reporter.blockersDueAt);
      const waitMs = Math.min(wakeAt - this.#clock.now(), MINUTE);
      // With no wait, the caller still gets to add its notice first.
      await (waitMs > 0 ? this.#wakeup.wait(waitMs, signal) : Promise.resolve());
    } while (!signal.aborted && !this.#reconcile());
    this.#setPending(false);
    this.#acknowledge(signal.aborted ? 'deferred' : 'recorded');
    for (const task of Object.values(this.#tasks)) task.runWhile(false);
    this.#drain.stop();
    this.#scope.abort();
    onEnd();
  }

  /** Says whether the termination is over. */
  #reconcile(): boolean {
    if (this.#state.decision.deadline === undefined) this.#clock.set();
    const now = this.#clock.now();
    const leading = this.#shared.leadership();
    const before = this.#state;
    const outside = this.#observer.observe(before.milestones, this.#record.hasCordoned, now);
    const { notices } = outside;
    this.#tasks.undo.runWhile(notices.length === 0 && !this.#undone && leading);
    if (notices.length === 0) return this.#callOff();

    const { pending } = this.#shared;
    const seen = {
      ...outside,
      leading: leading !== undefined,
      progress: this.#drain.progress(notices.some(diesRegardless)),
      drainsEarly: this.#context.host.drainsEarly,
      othersPending: pending.size > Number(pending.has(this.#instanceId)),
    };
    this.#state = nextState(before, seen, this.#context.policy, now);

    this.#withdraw(seen, leading);
    this.#delay(seen);
    this.#stopAndLinger(leading);
    this.#release(leading);

    const { milestones, settled, dying } = this.#state;
    if (changesClaim(before.milestones, milestones)) this.#shared.onClaimChange();
    this.#reporter.follow(this.#state, seen, this.#record.written?.withdrawal, this.#drain.running);
    // A node can still join between a spot notice and its deadline.
    const mayJoin = notices.some(({ deadline = now }) => deadline > now);
    return seen.node === 'none' && (settled || !dying) && !mayJoin;
  }

  /** Withdraw: the record and the cordon go on the node together, and only then may the message be deleted. */
  #withdraw(seen: Observation, leading: AbortSignal | undefined): void {
    const { node, provenAbsent } = this.#observer.target;
    this.#record.want(node && desiredOn(node, this.#state, seen, this.#observer.hold.toStored()));
    this.#tasks.find.runWhile(!node && !provenAbsent && leading);
    this.#tasks.write.runWhile(leading);
    if (this.#record.durable ? this.#record.isCurrent : this.#state.settled) this.#acknowledge('recorded');
  }

  /** Delay: the hold keeps the machine alive, whether or not this agent leads. */
  #delay(seen: Observation): void {
    this.#observer.hold.current?.extend?.(!cannotBeDrained(seen));
  }

  /** Stop and linger: the host evicts what runs on the node, and then waits for traffic, volumes and daemons. */
  #stopAndLinger(leading: AbortSignal | undefined): void {
    const { node } = this.#observer.target;
    const { terms } = this.#state.decision;
    const withdrawn = this.#record.hasCordoned || this.#record.failures >= CORDON_TRIES;
    if (node && terms && withdrawn && leading) this.#drain.run(node, terms, leading);
    else this.#drain.stop();
  }

  /** Release: the cloud may take the machine. */
  #release(leading: AbortSignal | undefined): void {
    const { decision, dying, settled } = this.#state;
    this.#tasks.release.runWhile(decision.release && leading);
    this.#setPending(dying && !settled);
  }

  /** No notice is in force any more. Says whether the node is back in service. */
  #callOff(): boolean {
    for (const name of ['find', 'write', 'release'] as const) this.#tasks[name].runWhile(false);
    this.#drain.stop();
    this.#setPending(false);
    this.#reporter.blockersDueAt = Infinity;
    this.#state = { ...this.#state, decision: { withdrawal: 'none', reviewAt: Infinity } };
    return this.#undone;
  }

  async #restoreNode(signal: AbortSignal): Promise<void> {
    const stored = this.#observer.target.node?.record;
    if (recordIn(stored)?.unknownNotices) {
      this.#context.log.warn(
        'the node is left as it is: its record has a notice that only a newer version of lastcall understands',
      );
    } else if (stored !== undefined || this.#record.hasTried) {
      await this.#observer.target.restoreNode(this.#observer.notices.endedByReboot, signal);
      signal.throwIfAborted();
      this.#reporter.emit({ type: 'undone', notices: this.#observer.notices.latest });
    }
    this.#undone = true;
  }

  /** Resolves once the notice is stored or its termination is settled. */
  async add(notice: Notice, machine: Machine): Promise<Disposition> {
    this.#observer.target.see(machine);
    const news = this.#observer.take(notice);
    if (news === 'new') {
      this.#undone = false;
      this.#reporter.emit({ type: 'noticed', notice });
    }
    this.#wakeup.ring();
    // Even a duplicate waits, because its first copy may not be stored yet.
    const disposition = await new Promise<Disposition>((resolve) => this.#acks.push(resolve));
    return disposition === 'recorded' && news === 'nothing' ? 'duplicate' : disposition;
  }

  /** The node, or this agent's leadership, has changed. */
  review(): void {
    const { target } = this.#observer;
    const before = target.node?.record;
    target.refreshNode();
    const stored = target.node?.record;
    const isAnothers = stored !== before && stored !== this.#record.ownText;
    if (isAnothers && this.#observer.takeStoredNotices()) this.#undone = false;
    this.#wakeup.ring();
  }

  /** The machine is not this agent's after all. Its node is left as it is. */
  abandon(): void {
    this.#scope.abort();
  }

  get claim(): Claim {
    return { instanceId: this.#instanceId, notices: this.#observer.notices.all, ...this.#state.milestones };
  }

  takeTurn(): void {
    const { turn } = this.#state.milestones;
    this.#amend({ turn: turn && { ...turn, taken: true } });
    this.#wakeup.ring();
  }

  view(): TerminationView {
    const { machine, node } = this.#observer.target;
    const { phase, blockers, decision, milestones } = this.#state;
    const hold = this.#observer.hold.current?.state();
    return {
      instanceId: machine.instanceId,
      machine,
      node,
      phase,
      blockers,
      notices: this.#observer.notices.latest,
      deadline: decision.deadline,
      heldSince: hold?.phase === 'held' ? hold.since : undefined,
      outcome: milestones.outcome,
    };
  }

  #amend(milestones: TerminationState['milestones']): void {
    this.#state = { ...this.#state, milestones: { ...this.#state.milestones, ...milestones } };
  }

  #acknowledge(disposition: Disposition): void {
    for (const resolve of this.#acks.splice(0)) resolve(disposition);
  }

  #setPending(isPending: boolean): void {
    const { pending, onSettled } = this.#shared;
    if (isPending) pending.add(this.#instanceId);
    else if (pending.delete(this.#instanceId)) onSettled();
  }
}
