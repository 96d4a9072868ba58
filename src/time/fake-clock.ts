import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Clock } from './clock.ts';

interface Timer {
  dueAt: number;
  callback: () => void;
}

/** A clock that moves only when told to, for predictions, simulations and tests. */
export class FakeClock implements Clock {
  #elapsed = 0;
  #epoch: number;
  /** Latest first, so that the next one due is popped from the end. */
  readonly #timers: Timer[] = [];

  constructor(now: number = Date.UTC(2027, 0, 1)) {
    this.#epoch = now;
  }

  now(): number {
    return this.#epoch + this.#elapsed;
  }

  monotonic(): number {
    return this.#elapsed;
  }

  after(delayMs: number, callback: () => void): () => void {
    const timer = { dueAt: this.#elapsed + Math.max(delayMs, 0), callback };
    this.#timers.splice(this.#timers.findLastIndex(({ dueAt }) => dueAt > timer.dueAt) + 1, 0, timer);
    return () => {
      const index = this.#timers.lastIndexOf(timer);
      if (index >= 0) this.#timers.splice(index, 1);
    };
  }

  get pendingTimers(): number {
    return this.#timers.length;
  }

  /** Moves time on, letting promises settle after each timer. */
  async advance(ms: number): Promise<void> {
    const end = this.#elapsed + ms;
    while (await this.fireNext(end - this.#elapsed));
    this.#elapsed = end;
  }

  /** Lets promises settle, then jumps to the next timer and fires it, if one is due within the limit. */
  async fireNext(withinMs: number = Number.MAX_VALUE): Promise<boolean> {
    await nextTurn();
    const next = this.#timers.at(-1);
    if (next === undefined || next.dueAt - this.#elapsed > withinMs) return false;
    this.#timers.pop();
    this.#elapsed = next.dueAt;
    next.callback();
    return true;
  }

  /** Steps the time of day alone, as NTP or a resumed machine does. */
  step(ms: number): void {
    this.#epoch += ms;
  }
}
