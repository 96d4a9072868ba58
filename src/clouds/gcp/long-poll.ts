import type { Clock } from '../../lib/time/clock.ts';
import { SECOND } from '../../lib/time/duration.ts';
import { valueOf, type GcpMetadata } from './metadata.ts';

/** Keeps a failing server, or one that answers at once, from being asked in a tight loop. */
const SHORTEST_TURN_MS = SECOND / 2;
/** How often a key that does not exist is asked for. */
const ABSENT_TURN_MS = 3 * SECOND;

/** Follows one key. Each read ends when the value differs from the last that was read, or after a while. */
export class LongPoll {
  readonly #metadata: GcpMetadata;
  readonly #clock: Clock;
  /** The ways to ask for it. The first that the server knows counts. */
  readonly #keys: string[];
  /** No value has this one, so the first read ends at once. */
  #etag = '0';
  #nextAt = 0;

  constructor(metadata: GcpMetadata, clock: Clock, keys: string[]) {
    this.#metadata = metadata;
    this.#clock = clock;
    this.#keys = keys;
  }

  get pauseMs(): number {
    return Math.max(this.#nextAt - this.#clock.monotonic(), 0);
  }

  /** `undefined` if there is no such key. */
  async next(signal: AbortSignal): Promise<string | undefined> {
    const [startedAt, lastEtag] = [this.#clock.monotonic(), this.#etag];
    this.#nextAt = startedAt + SHORTEST_TURN_MS;
    this.#etag = '0';
    for (const key of this.#keys) {
      const reply = await this.#metadata.get(key, signal, lastEtag);
      const value = valueOf(key, reply);
      if (value === undefined) continue;
      this.#etag = reply.etag ?? '0';
      if (lastEtag === '0' && this.#etag !== '0') this.#nextAt = 0;
      return value;
    }
    this.#nextAt = startedAt + ABSENT_TURN_MS;
    return undefined;
  }
}
