import type { Clock } from '../lib/time/clock.ts';
import { SCRIPT } from './script.ts';

/** One instance's wait under a lifecycle hook. It ends when it is completed, or when no heartbeat comes in time. */
export class LifecycleAction {
  readonly startedAt: number;
  heartbeats = 0;
  /** The result that completed it, or `expired`. */
  outcome: string | undefined;
  endedAt: number | undefined;
  readonly #clock: Clock;
  #cancelTimeout: () => void;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.startedAt = clock.now();
    this.#cancelTimeout = this.#startTimeout();
  }

  heartbeat(): void {
    this.heartbeats++;
    this.#cancelTimeout();
    this.#cancelTimeout = this.#startTimeout();
  }

  end(outcome: string): void {
    this.#cancelTimeout();
    this.outcome ??= outcome;
    this.endedAt ??= this.#clock.now();
  }

  #startTimeout(): () => void {
    return this.#clock.after(SCRIPT.hookTimeoutMs, () => this.end('expired'));
  }
}
