import { messageOf } from '../errors/errors.ts';
import type { Logger } from '../telemetry/logger.ts';
import type { Clock } from '../time/clock.ts';
import { SECOND } from '../time/duration.ts';
import { retry } from '../time/retry.ts';
import { childScope, NEVER_ABORTED, sleep, withTimeout } from '../time/wait.ts';
import { Wakeup } from '../time/wakeup.ts';
import { refusedWith } from './api-error.ts';
import type { CallOptions } from './api.ts';
import { Client } from './client.ts';
import { LeaseRecord } from './lease-record.ts';
import { keyOf, type Lease, type ObjectName } from './objects.ts';
import { LEASES } from './resources.ts';
import { WatchCache } from './watch-cache.ts';
import { guardWrites } from './write-guard.ts';

export interface ElectionOptions {
  client: Client;
  clock: Clock;
  log: Logger;
  lease: Required<ObjectName>;
  /** A process restarted under the same identity takes the Lease back at once. */
  identity: string;
  /** How long others wait after the last renewal that they saw. */
  durationMs: number;
  /** Called when `leading` or `rival` has changed. */
  onChange?: () => void;
}

/** Does the leader's work until `term` aborts. */
type Lead = (term: AbortSignal) => Promise<void>;

// Shares of the Lease's duration. With 15 s, a leader renews every 2 s and stands down 10 s after its last renewal.
const RENEW_EVERY = 2 / 15;
const STAND_DOWN_AFTER = 2 / 3;
const RESIGN_MS = 2 * SECOND;
const REQUEST_LIMIT = 1 / 3;

/** Chooses one leader among the processes that share a Lease. */
export class Election {
  readonly #options: ElectionOptions;
  readonly #record: LeaseRecord;
  readonly #wakeup: Wakeup;
  #renewed = { monotonic: -Infinity, now: -Infinity };
  #term: AbortController | undefined;
  #cancelStandDown: (() => void) | undefined;
  /** The work of the latest term, which follows that of the term before. */
  #work: Promise<void> = Promise.resolve();
  #announced = '';
  #failing = false;
  #joined = false;
  #steppingDown = false;
  #outUntil = -Infinity;

  constructor(options: ElectionOptions) {
    this.#options = options;
    this.#record = new LeaseRecord(options.clock, options.identity, options.durationMs);
    this.#wakeup = new Wakeup(options.clock);
  }

  /** Read from the clocks, so it is right the instant a frozen process or a suspended machine wakes. */
  get leading(): boolean {
    return this.#term !== undefined && this.#leadLeftMs() > 0;
  }

  /** The identity of another holder that is known to be alive. A process cut off from the API has none. */
  get rival(): string | undefined {
    return this.#record.rival;
  }

  /** Whether it leads, or has read the Lease and is ready to take over. */
  get joined(): boolean {
    return this.#joined;
  }

  /** A client whose writes are refused unless this process leads. */
  fence(client: Client): Client {
    return new Client(
      guardWrites(client.api, () => (this.leading ? undefined : 'this replica is not the leader')),
    );
  }

  /** Ends the term, releases the Lease and leaves it to others for a while. With no taker, it leads again. */
  stepDown(forMs: number): void {
    this.#outUntil = this.#options.clock.monotonic() + forMs;
    this.#steppingDown = true;
    this.#standDown();
    this.#wakeup.ring();
  }

  /**
   * Calls `lead` for each term until aborted, then waits for it and releases the Lease.
   * Rejects if `lead` does during its term, or if the Lease is refused from the start, as for want of a permission.
   */
  async run(lead: Lead, signal: AbortSignal): Promise<void> {
    const scope = childScope(signal);
    const guarded: Lead = (term) =>
      lead(term).catch((error: unknown) => (term.aborted ? undefined : scope.abort(error)));
    try {
      await this.#watch(scope.signal);
      this.#joined = true;
      await this.#campaign(guarded, scope.signal);
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      scope.abort();
      this.#joined = false;
      await this.#resign();
    }
  }

  #watch(signal: AbortSignal): Promise<void> {
    const { client, clock, lease } = this.#options;
    const onChange = (after: Lease | undefined) => {
      // The watch can lag behind a leader's own writes, so a leader takes bad news only as a reason to renew now.
      if (this.#term === undefined) this.#record.observe(after);
      else if (this.#record.namesUs(after)) return;
      this.#wakeup.ring();
    };
    return new WatchCache({
      client,
      clock,
      resource: LEASES,
      namespace: lease.namespace,
      fieldSelector: `metadata.name=${lease.name}`,
      project: (stored: Lease) => stored,
      onChange,
      onFailure: (error) => this.#tolerate(error, !this.#joined),
      onCurrent: () => (this.#failing = false),
      deadline: () => -Infinity,
    }).start(signal);
  }

  async #campaign(lead: Lead, signal: AbortSignal): Promise<never> {
    const { clock, durationMs } = this.#options;
    const intervalMs = durationMs * RENEW_EVERY;
    for (;;) {
      signal.throwIfAborted();
      if (!this.leading || this.rival !== undefined) this.#standDown();
      if (this.#steppingDown) await this.#resign();
      const waitMs = Math.max(this.#record.takenForMs, this.#outUntil - clock.monotonic());
      if (waitMs > 0) {
        await this.#wakeup.wait(waitMs, signal);
        continue;
      }
      try {
        if (!(await this.#claim(signal)) || this.#steppingDown) continue;
        this.#beginTerm(lead, signal);
        await this.#wakeup.wait(intervalMs, signal);
      } catch (error) {
        signal.throwIfAborted();
        if (!this.#tolerate(error, this.#announced === '')) throw error;
        await sleep(clock, intervalMs / 4, signal);
      }
    }
  }

  /** False if somebody else wrote first. */
  async #claim(signal: AbortSignal): Promise<boolean> {
    const { client, clock, lease } = this.#options;
    const options = this.#callOptions(signal);
    // From before the request, since a rival may see the write before we see the reply.
    const sent = { monotonic: clock.monotonic(), now: clock.now() };
    const claim = this.#record.claim(lease);
    const existed = this.#record.exists;
    try {
      const stored = existed ? client.update(LEASES, claim, options) : client.create(LEASES, claim, options);
      this.#record.confirm(await stored);
    } catch (error) {
      if (!refusedWith(error, 409) && !(existed && refusedWith(error, 404))) throw error;
      this.#record.observe(await client.get(LEASES, lease, options));
      return false;
    }
    // A term that lapsed while the request was out is over, even though nobody took the Lease.
    if (!this.leading) this.#standDown();
    this.#renewed = sent;
    this.#failing = false;
    return this.#leadLeftMs() > 0;
  }

  #beginTerm(lead: Lead, signal: AbortSignal): void {
    this.#cancelStandDown?.();
    this.#cancelStandDown = this.#options.clock.after(this.#leadLeftMs(), () => this.#standDown());
    if (this.#term !== undefined) return;
    const term = (this.#term = childScope(signal));
    this.#work = this.#work.then(() => (term.signal.aborted ? undefined : lead(term.signal)));
    this.#announce();
  }

  #standDown(): void {
    const term = this.#term;
    this.#term = undefined;
    this.#cancelStandDown?.();
    term?.abort(new Error('this replica is no longer the leader'));
    this.#announce();
  }

  #announce(): void {
    const { log, lease, onChange } = this.#options;
    const { rival } = this;
    const state = this.#term ? 'leading' : rival === undefined ? 'not leading' : `standing by for ${rival}`;
    if (state === (this.#announced || 'not leading')) return;
    this.#announced = state;
    log.info({ lease: keyOf(lease) }, state);
    onChange?.();
  }

  /** Lets a standby take over at once. If this fails, the Lease runs out by itself. */
  async #resign(): Promise<void> {
    const { client, clock, lease, log } = this.#options;
    this.#steppingDown = false;
    this.#standDown();
    await this.#work;
    if (!this.#record.isOurs) return;
    const release = async (signal: AbortSignal) => {
      const options = { ...this.#callOptions(signal), timeoutMs: RESIGN_MS };
      const stored = await client.get(LEASES, lease, options);
      if (stored === undefined || !this.#record.namesUs(stored)) return;
      await client.update(LEASES, { ...stored, spec: { ...stored.spec, holderIdentity: '' } }, options);
    };
    // A leader that cannot let go would take the Lease again, so a busy server is asked more than once.
    const onFailure = (error: unknown) => refusedWith(error, 409, 429, 500, 503);
    try {
      await withTimeout(clock, 2 * RESIGN_MS, NEVER_ABORTED, (signal) =>
        retry(clock, { signal, onFailure }, () => release(signal)),
      );
    } catch (error) {
      log.warn({ lease: keyOf(lease) }, `could not release the Lease: ${messageOf(error)}`);
    }
  }

  /** A refusal at the start is a fault of the set-up, which waiting will not mend. */
  #tolerate(error: unknown, starting: boolean): boolean {
    if (starting && refusedWith(error, 400, 401, 403, 404, 422)) return false;
    const { log, lease } = this.#options;
    if (!this.#failing) log.warn({ lease: keyOf(lease) }, `cannot reach the Lease: ${messageOf(error)}`);
    this.#failing = true;
    return true;
  }

  #leadLeftMs(): number {
    const { clock, durationMs } = this.#options;
    // The monotonic clock stands still while a machine is suspended.
    const sinceMs = Math.max(clock.monotonic() - this.#renewed.monotonic, clock.now() - this.#renewed.now);
    return durationMs * STAND_DOWN_AFTER - sinceMs;
  }

  #callOptions(signal: AbortSignal): CallOptions {
    return { signal, urgent: true, timeoutMs: this.#options.durationMs * REQUEST_LIMIT };
  }
}
