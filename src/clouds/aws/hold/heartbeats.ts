import { DeniedError } from '../../../lib/errors/remote.ts';
import type { Clock } from '../../../lib/time/clock.ts';
import { backoffMs } from '../../../lib/time/retry.ts';
import { withTimeout } from '../../../lib/time/wait.ts';
import { Wakeup } from '../../../lib/time/wakeup.ts';

export interface HeartbeatTarget {
  /** How often to beat, or `undefined` while no heartbeat is called for. */
  intervalMs(): number | undefined;
  /** Resolves to whether Auto Scaling accepted it. */
  beat(signal: AbortSignal): Promise<boolean>;
  onResult(error?: unknown): void;
}

const TRANSIENT_FAULT_MS = 30_000;

/** Sends one heartbeat at once and then one each interval, in a loop that waits for nothing else. */
export class Heartbeats {
  /** When the last accepted heartbeat was sent. */
  lastAt: number | undefined;
  /** IAM has denied two in a row. One is not enough, since a policy that is being changed can deny once. */
  denied = false;
  /** They have failed for a whole interval, and for longer than a transient fault lasts. */
  failing = false;
  readonly wakeup: Wakeup;
  readonly #clock: Clock;
  readonly #target: HeartbeatTarget;
  #failingSince: number | undefined;
  #lastError: unknown;

  constructor(clock: Clock, target: HeartbeatTarget) {
    this.#clock = clock;
    this.#target = target;
    this.wakeup = new Wakeup(clock);
  }

  async run(signal: AbortSignal): Promise<void> {
    let triedAt = -Infinity;
    let failures = 0;
    while (!signal.aborted) {
      const intervalMs = this.#target.intervalMs();
      if (intervalMs === undefined) {
        await this.wakeup.wait(Infinity, signal);
        continue;
      }
      const backoff = { firstMs: 500, longestMs: Math.min(intervalMs / 4, 5000) };
      const pauseMs = failures === 0 || this.denied ? intervalMs : backoffMs(failures, backoff);
      const dueInMs = triedAt + pauseMs - this.#clock.monotonic();
      if (dueInMs > 0) {
        await this.wakeup.wait(dueInMs, signal);
        continue;
      }
      triedAt = this.#clock.monotonic();
      failures = (await this.#try(intervalMs, signal)) ? 0 : failures + 1;
    }
  }

  async #try(intervalMs: number, signal: AbortSignal): Promise<boolean> {
    const sentAt = this.#clock.now();
    // A call that hangs must leave time for another before the hook runs out.
    const limitMs = Math.min(Math.max(intervalMs / 2, 2000), 10_000);
    try {
      if (!(await withTimeout(this.#clock, limitMs, signal, (bounded) => this.#target.beat(bounded))))
        return false;
      this.lastAt = sentAt;
      this.denied = this.failing = false;
      this.#failingSince = this.#lastError = undefined;
      this.#target.onResult();
      return true;
    } catch (error) {
      if (signal.aborted) return false;
      this.#failingSince ??= sentAt;
      this.failing = this.#clock.now() - this.#failingSince >= Math.max(intervalMs, TRANSIENT_FAULT_MS);
      this.denied ||= error instanceof DeniedError && this.#lastError instanceof DeniedError;
      this.#lastError = error;
      this.#target.onResult(error);
      return false;
    }
  }
}
