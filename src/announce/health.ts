import type { Clock } from '../lib/time/clock.ts';
import { MINUTE } from '../lib/time/duration.ts';
import type { AgentState } from './agent-state.ts';

/** Several times the longest that one read of the queue or the metadata may take. */
const NOT_READY_AFTER_MS = 2 * MINUTE;
const RESTART_AFTER_MS = 10 * MINUTE;

export type AgentView = Pick<AgentState, 'ready' | 'role' | 'views' | 'managedNodes' | 'groups'>;

/** Answers the probes from the results of the agent's attempts to read notices. */
export class Health {
  readonly #clock: Clock;
  readonly #agent: AgentView;
  #triedAt: number;
  #succeededAt: number;
  #everSucceeded = false;

  constructor(clock: Clock, agent: AgentView) {
    this.#clock = clock;
    this.#agent = agent;
    this.#triedAt = this.#succeededAt = clock.monotonic();
  }

  onPoll(succeeded: boolean): void {
    this.#triedAt = this.#clock.monotonic();
    if (!succeeded) return;
    this.#succeededAt = this.#triedAt;
    this.#everSucceeded = true;
  }

  /** Call this often: a standby reads nothing, and that time must not count against it once it leads. */
  tick(): void {
    if (this.#isStandby) this.#triedAt = this.#succeededAt = this.#clock.monotonic();
  }

  /** Time since notices were last read successfully. */
  get silenceMs(): number {
    this.tick();
    return this.#clock.monotonic() - this.#succeededAt;
  }

  get ready(): boolean {
    return (
      this.#agent.ready && this.silenceMs < NOT_READY_AFTER_MS && (this.#everSucceeded || this.#isStandby)
    );
  }

  /** False if a restart could help: reads hang, or they have long failed and no termination is under way. */
  get live(): boolean {
    if (this.silenceMs > RESTART_AFTER_MS && this.#agent.views().length === 0) return false;
    return !this.#agent.ready || this.#clock.monotonic() - this.#triedAt < NOT_READY_AFTER_MS;
  }

  get #isStandby(): boolean {
    return this.#agent.ready && this.#agent.role !== 'leader';
  }
}
