import { messageOf } from '../../lib/errors/errors.ts';
import { MINUTE, SECOND } from '../../lib/time/duration.ts';
import { TimelineRecorder, type EndSpan, type Outcome, type Phase } from '../../lib/timeline/timeline.ts';
import type { Context } from '../context.ts';
import type { Observation } from '../decide/decision.ts';
import type { TerminationState } from '../decide/state.ts';
import { listBlockers, type Event, type TerminationView } from '../events.ts';
import type { Blocker, NodeUpdate } from '../host.ts';

/** Shorter waits are not worth a line in the log. */
const BRIEF_WAIT_MS = 10 * SECOND;
const REPEAT_WAIT_MS = 5 * MINUTE;

/** Reports each change of a termination's state once: in the log, in its timeline and as an event. */
export class Reporter {
  readonly timeline: TimelineRecorder;
  /** When `follow` should be called again, to log a wait that lasts. */
  blockersDueAt = Infinity;
  readonly #context: Context;
  readonly #instanceId: string;
  readonly #view: () => TerminationView;
  readonly #spans = new Map<string, EndSpan>();
  #state: TerminationState;
  #withdrawal: NodeUpdate['withdrawal'];
  #drainStarted: boolean;
  #forced = 0;
  #logged = { blockers: '', at: -Infinity };

  /** What the initial state shows to have happened is not reported again. */
  constructor(context: Context, instanceId: string, initial: TerminationState, view: () => TerminationView) {
    this.#context = context;
    this.#instanceId = instanceId;
    this.#view = view;
    this.#state = initial;
    this.#drainStarted = initial.milestones.cordoned !== undefined;
    this.#withdrawal = this.#drainStarted ? 'cordon' : 'none';
    this.timeline = new TimelineRecorder(context.clock, context.host.node(instanceId)?.name ?? instanceId);
  }

  readonly emit = (event: Event): void => {
    const termination = this.#view();
    this.#log(event, termination);
    this.#context.onEvent({ ...event, termination });
  };

  /** `written` is the withdrawal that this agent has stored on the node. */
  follow(
    state: TerminationState,
    seen: Observation,
    written: NodeUpdate['withdrawal'] | undefined,
    draining: boolean,
  ): void {
    const { decision, milestones, released } = state;
    const { hold, progress, leading } = seen;
    this.#logBlockers(leading ? state.blockers : []);
    if (!leading) return;
    const before = this.#state;
    this.#state = state;
    this.timeline.deadline = decision.deadline ?? this.timeline.deadline;
    this.#logMilestones(before, state);

    if (written && written !== this.#withdrawal) this.#followWithdrawal(written);
    if (draining && !this.#drainStarted) this.emit({ type: 'drain-started' });
    this.#drainStarted ||= draining;
    const forced = progress?.forced ?? 0;
    if (forced > this.#forced) this.emit({ type: 'last-resort', count: forced - this.#forced });
    this.#forced = forced;
    const { outcome } = milestones;
    const isNewDrain = !before.milestones.outcome || state.dying !== before.dying;
    if (outcome && isNewDrain) this.emit({ type: 'drain-ended', outcome });

    this.#span(hold?.blocker !== undefined, 'withdraw', 'leaves its load balancers');
    this.#span(hold?.phase === 'held', 'delay', 'is held', hold?.phase === 'released' ? 'done' : 'cut');
    this.#span(decision.release !== undefined, 'release', 'is released');
    if (released && !before.released)
      this.emit({ type: 'released', result: hold?.result, timeline: this.timeline.snapshot() });
  }

  #followWithdrawal(withdrawal: NodeUpdate['withdrawal']): void {
    if (this.#withdrawal === 'cordon') {
      this.#drainStarted = false;
      this.emit({ type: 'undone', notices: this.#view().notices });
    }
    this.#withdrawal = withdrawal;
    if (withdrawal !== 'none') this.emit({ type: 'withdrawn', withdrawal });
  }

  #logMilestones({ milestones: before }: TerminationState, { milestones, decision }: TerminationState): void {
    const { log } = this.#context;
    if (milestones.postponed && !before.postponed)
      log.warn(
        'some workloads can run on no other node, so the drain waits until shortly before the maintenance',
      );
    if (!milestones.stalled || before.stalled) return;
    const next =
      decision.terms?.lastResort === 'stalled'
        ? 'blocked workloads will now be stopped by force'
        : 'nothing will be forced';
    log.warn(`the drain has made no progress for the whole of --stall-timeout: ${next}`);
  }

  /** Says what the drain is waiting for: soon after a wait begins or changes, and then now and again. */
  #logBlockers(blockers: Blocker[]): void {
    const { clock, log } = this.#context;
    const now = clock.now();
    const [first] = blockers;
    const key = `${blockers.length} ${first?.subject} ${first?.kind}`;
    if (!first) this.blockersDueAt = Infinity;
    else if (key === this.#logged.blockers) this.blockersDueAt = this.#logged.at + REPEAT_WAIT_MS;
    else this.blockersDueAt = Math.min(this.blockersDueAt, now + BRIEF_WAIT_MS);
    if (now < this.blockersDueAt) return;
    log[blockers.some(({ cure }) => cure) ? 'warn' : 'info'](`waiting for ${listBlockers(blockers)}`);
    this.#logged = { blockers: key, at: now };
    this.blockersDueAt = now + REPEAT_WAIT_MS;
  }

  /** Keeps a span of the timeline open for as long as the wait goes on. */
  #span(waiting: boolean, phase: Phase, what: string, outcome?: Outcome): void {
    const end = this.#spans.get(what);
    if (waiting && !end) this.#spans.set(what, this.timeline.begin(phase, this.#instanceId, what));
    if (waiting || !end) return;
    end(outcome);
    this.#spans.delete(what);
  }

  #log(event: Event, view: TerminationView): void {
    const { log, host } = this.#context;
    const deadline = view.deadline === undefined ? undefined : new Date(view.deadline).toISOString();
    switch (event.type) {
      case 'noticed': {
        const { kind, source, description } = event.notice;
        this.timeline.mark('withdraw', view.instanceId, `${kind} notice (${source})`);
        return log.info({ kind, source }, `notice: ${description}`);
      }
      case 'withdrawn': {
        // A plain VM has no scheduler to be withdrawn from.
        if (!host.drainsEarly) return;
        const what =
          event.withdrawal === 'cordon'
            ? 'takes no new work'
            : 'gets new work only if no other node has room';
        this.timeline.mark('withdraw', view.node?.name ?? view.instanceId, what);
        return log.info(`withdrawn: the node ${what}`);
      }
      case 'drain-started':
        return log.info({ deadline }, 'drain started');
      case 'last-resort':
        return log.warn(
          { deadline },
          `last resort: stopped ${event.count} of the pods or allocations that were blocking the drain`,
        );
      case 'drain-ended':
        if (event.outcome === 'drained') return log.info('drained');
        return log.error({ deadline }, `drain unfinished. ${listBlockers(view.blockers)}`);
      case 'heartbeat':
        return event.error === undefined ? log.debug({ deadline }, 'heartbeat') : undefined;
      case 'released':
        return log.info({ result: event.result }, 'released');
      case 'undone':
        return log.info('undone: the node is back in service');
      case 'failed':
        return log.warn(`${event.step} failed and will be tried again: ${messageOf(event.error)}`);
    }
  }
}
