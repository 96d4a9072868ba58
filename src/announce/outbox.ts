import type { Clock } from '../lib/time/clock.ts';
import { MINUTE, SECOND } from '../lib/time/duration.ts';
import { backoffMs } from '../lib/time/retry.ts';
import { sleep } from '../lib/time/wait.ts';

const BACKOFF = { firstMs: SECOND, longestMs: 30 * SECOND };
const LONGEST_PAUSE_MS = 2 * MINUTE;
const MOST_TRIES = 8;
const MOST_WAITING = 5000;
const MOST_IN_FLIGHT = 4;

export interface Sender<Message> {
  /** One bounded try. */
  send: (message: Message, signal: AbortSignal) => Promise<unknown>;
  /** The least time to wait before trying again, or nothing if that would not help. */
  pauseAfter: (error: unknown) => number | undefined;
  /** Called once for each message, with the last error if it was not delivered. */
  onSettled: (message: Message, error?: unknown) => void;
}

/** Sends in the background, a few at a time, so that no receiver can slow a drain or exhaust memory. */
export class Outbox<Message> {
  readonly #clock: Clock;
  readonly #sender: Sender<Message>;
  readonly #waiting: Message[] = [];
  readonly #inFlight = new Set<Promise<void>>();
  readonly #life = new AbortController();

  constructor(clock: Clock, sender: Sender<Message>) {
    this.#clock = clock;
    this.#sender = sender;
  }

  add(message: Message): void {
    if (this.#waiting.length >= MOST_WAITING) {
      return this.#sender.onSettled(
        message,
        new Error(`${MOST_WAITING} other messages are already waiting to be sent`),
      );
    }
    this.#waiting.push(message);
    return this.#startNext();
  }

  /** Resolves once all is sent, or drops the rest at the limit. */
  async close(limitMs: number): Promise<void> {
    const cancel = this.#clock.after(limitMs, () => this.#life.abort(new Error('the agent is stopping')));
    while (this.#inFlight.size > 0) await Promise.all(this.#inFlight);
    cancel();
  }

  #startNext(): void {
    const message = this.#inFlight.size < MOST_IN_FLIGHT ? this.#waiting.shift() : undefined;
    if (message === undefined) return;
    const sending = this.#deliver(message).then((error) => {
      this.#inFlight.delete(sending);
      this.#sender.onSettled(message, error);
      this.#startNext();
    });
    this.#inFlight.add(sending);
  }

  /** Resolves to the last error, if there was no success. */
  async #deliver(message: Message): Promise<unknown> {
    const { signal } = this.#life;
    for (let tries = 1; ; tries++) {
      try {
        signal.throwIfAborted();
        await this.#sender.send(message, signal);
        return undefined;
      } catch (error) {
        const askedMs = this.#sender.pauseAfter(error);
        if (askedMs === undefined || tries === MOST_TRIES || signal.aborted) return error;
        const pauseMs = Math.max(Math.min(askedMs, LONGEST_PAUSE_MS), backoffMs(tries, BACKOFF));
        // An abort ends the next try.
        await sleep(this.#clock, pauseMs, signal).catch(() => {});
      }
    }
  }
}
