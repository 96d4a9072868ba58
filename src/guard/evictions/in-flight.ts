import type { Clock } from '../../lib/time/clock.ts';
import { MINUTE, SECOND } from '../../lib/time/duration.ts';

/** For the API server to delete a pod whose eviction was allowed, and for the watch to show it. */
export const IN_FLIGHT_MS: number = 3 * SECOND;
/** Longer than any drainer's pause between two tries. */
const RETRY_MS = 15 * SECOND;
const SUSPECT_MS = 5 * MINUTE;

interface Entry {
  /** When its eviction was last allowed, or `Infinity` while the guard's own request is unanswered. */
  allowedAt: number;
  refusedAt: number;
  /** An earlier eviction was allowed, but the pod stayed. */
  stayed: boolean;
}

/** The evictions that have been allowed but do not show in the cache yet. By pod UID. */
export class InFlight {
  readonly #clock: Clock;
  readonly #entries = new Map<string, Entry>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Asking again does not make it count for longer. */
  allowed(uid: string): void {
    if (this.leftMs(uid) > 0) return;
    this.#update(uid, { allowedAt: this.#clock.monotonic(), stayed: this.#hasStayed(uid) });
  }

  refused(uid: string): void {
    this.#update(uid, { refusedAt: this.#clock.monotonic() });
  }

  /** For an eviction that the guard sends. Returns the function to call when it has been answered. */
  sending(uid: string): (evicted: boolean) => void {
    this.#update(uid, { allowedAt: Infinity });
    return (evicted) => {
      if (this.#entries.has(uid))
        this.#update(uid, { allowedAt: evicted ? this.#clock.monotonic() : -Infinity });
    };
  }

  forget(uid: string): void {
    this.#entries.delete(uid);
  }

  leftMs(uid: string): number {
    const allowedAt = this.#entries.get(uid)?.allowedAt ?? -Infinity;
    return Math.max(allowedAt + IN_FLIGHT_MS - this.#clock.monotonic(), 0);
  }

  /**
   * Whether `other` counts as gone when the eviction of `asked` is judged. A pod that was allowed to go but stayed, as
   * after a forged review, goes behind those that were refused since. So no review can keep the allowance to itself.
   */
  isAhead(other: string, asked?: string): boolean {
    const entry = this.#entries.get(other);
    if (entry === undefined || other === asked) return false;
    if (this.leftMs(other) > 0) return true;
    const isWaiting = this.#clock.monotonic() - entry.refusedAt < RETRY_MS && !this.#hasStayed(other);
    return isWaiting && asked !== undefined && this.#hasStayed(asked);
  }

  #hasStayed(uid: string): boolean {
    const { allowedAt = -Infinity, stayed = false } = this.#entries.get(uid) ?? {};
    const agoMs = this.#clock.monotonic() - allowedAt;
    return agoMs < SUSPECT_MS && (stayed || agoMs >= IN_FLIGHT_MS);
  }

  #update(uid: string, change: Partial<Entry>): void {
    const entry = this.#entries.get(uid) ?? { allowedAt: -Infinity, refusedAt: -Infinity, stayed: false };
    this.#entries.set(uid, { ...entry, ...change });
  }
}
