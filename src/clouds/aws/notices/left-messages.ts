import type { Clock } from '../../../lib/time/clock.ts';
import { HOUR, MINUTE } from '../../../lib/time/duration.ts';

const MOST_REMEMBERED = 10_000;
/** A message that has not come again in this time is taken to have left the queue. */
const FORGOTTEN_AFTER_MS = HOUR;
const LONGEST_PAUSE_MS = 15 * MINUTE;

interface Left {
  firstAt: number;
  processedAt: number;
  deliveredAt: number;
}

/** Messages that stay on the queue and come again, so that each is logged once and processed less and less often. */
export class LeftMessages {
  readonly #clock: Clock;
  /** From the least recently delivered. */
  readonly #left = new Map<string, Left>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Notes a delivery, and says whether to process the message again. The pause between tries is half its age. */
  isDue(id: string): boolean {
    const left = this.#left.get(id);
    if (!left) return true;
    const now = this.#clock.monotonic();
    this.#left.delete(id);
    this.#left.set(id, { ...left, deliveredAt: now });
    return now - left.processedAt >= Math.min((left.processedAt - left.firstAt) / 2, LONGEST_PAUSE_MS);
  }

  /** Notes that the message stays on the queue, and says whether that is the first time. `receives` is the queue's count. */
  leave(id: string, receives: number): boolean {
    const now = this.#clock.monotonic();
    const left = this.#left.get(id);
    if (left) {
      left.processedAt = now;
      return false;
    }
    for (const [other, { deliveredAt }] of this.#left) {
      if (now - deliveredAt < FORGOTTEN_AFTER_MS) break;
      this.#left.delete(other);
    }
    // None is dropped to make room: messages come again in order, so the dropped one would be the next to come.
    if (this.#left.size >= MOST_REMEMBERED) return receives <= 1;
    this.#left.set(id, { firstAt: now, processedAt: now, deliveredAt: now });
    return true;
  }
}
