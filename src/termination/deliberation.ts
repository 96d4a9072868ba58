import type { Context } from './context.ts';
import { decide, type Decision, type Situation } from './decide.ts';
import type { DrainOutcome } from './events.ts';
import type { DrainProgress } from './host.ts';
import type { TerminationRecord } from './record.ts';
import { Stopwatch } from './stopwatch.ts';

/** What earlier decisions have settled, and the record keeps. */
export type Memory = Pick<TerminationRecord, 'turn' | 'cordoned' | 'stalled' | 'outcome'>;

export interface Observed extends Pick<Situation, 'notices' | 'hold' | 'downSince' | 'node' | 'progress'> {
  leading: boolean;
  bootId: string | undefined;
}

/** Gives `decide` its past: how long things have stood still, and what has been settled. */
export class Deliberation {
  memory: Memory = {};
  decision: Decision = { withdrawal: 'none', reviewInMs: 0 };
  progress: DrainProgress | undefined;
  readonly #context: Context;
  readonly #idle: Stopwatch;
  readonly #empty: Stopwatch;
  readonly #age: Stopwatch;

  constructor(context: Context) {
    this.#context = context;
    this.#idle = new Stopwatch(context.clock);
    this.#empty = new Stopwatch(context.clock);
    this.#age = new Stopwatch(context.clock);
  }

  /** Decides anew, and says what that has settled for the first time. */
  review(observed: Observed): { stalled: boolean; outcome?: DrainOutcome } {
    const { clock, host, policy } = this.#context;
    const { leading, hold, progress, node, bootId } = observed;
    const before = this.memory;
    const drained = progress?.state === 'drained';
    // Whatever leaves counts as movement, however briefly it was seen to move.
    if (progress?.stopped !== this.progress?.stopped) this.#idle.while(false);
    const situation = {
      ...observed,
      drainsEarly: host.drainsEarly,
      hasTurn: before.turn?.taken === true,
      stalled: before.stalled === true,
      outcome: before.outcome,
      idleMs: this.#idle.while(leading && hold?.open === true && !progress?.moving && !drained),
      emptyMs: this.#empty.while(drained || (policy.cordonOnly && node === 'cordoned')),
      ageMs: this.#age.while(leading),
    };
    const decision = decide(situation, policy, clock.now());
    const cordons = decision.withdrawal === 'cordon';
    const stalled = decision.stalled === true && !before.stalled;
    const outcome = leading && !before.outcome ? decision.finish : undefined;
    if (stalled) this.#idle.while(false);
    this.progress = progress;
    this.decision = stalled || outcome ? { ...decision, reviewInMs: 0 } : decision;
    this.memory = {
      turn: decision.wantsTurn ? (before.turn ?? { since: clock.now(), taken: false }) : undefined,
      cordoned: cordons ? (before.cordoned ?? { bootId }) : undefined,
      stalled: decision.stalled || undefined,
      outcome: cordons ? (before.outcome ?? outcome) : undefined,
    };
    return { stalled, outcome };
  }
}
