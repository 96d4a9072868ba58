import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Clock } from '../../src/lib/time/clock.ts';
import { DueQueue } from '../../src/lib/time/due-queue.ts';

interface Timer {
  callback: () => void;
}

/** A clock that moves only when told to, for simulations and tests. */
export class FakeClock implements Clock {
  #elapsed = 0;
  #epoch: number;
  readonly #queue = new DueQueue<Timer>();
  /** Those in the queue that have not been cancelled. */
  readonly #pending = new Set<Timer>();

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
    const timer = { callback };
    this.#pending.add(timer);
    this.#queue.add(this.#elapsed + Math.max(delayMs, 0), timer);
    return () => void this.#pending.delete(timer);
  }

  get pendingTimers(): number {
    return this.#pending.size;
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
    while (this.#queue.nextDueAt - this.#elapsed <= withinMs) {
      const dueAt = this.#queue.nextDueAt;
      const timer = this.#queue.take();
      if (timer === undefined) break;
      if (!this.#pending.delete(timer)) continue;
      this.#elapsed = dueAt;
      timer.callback();
      return true;
    }
    return false;
  }

  /** Steps the time of day alone, as NTP or a resumed machine does. */
  step(ms: number): void {
    this.#epoch += ms;
  }
}
