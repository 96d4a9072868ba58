import type { Balancer } from './balancers/balancer.ts';
import { messageOf } from '../lib/errors/errors.ts';
import { retry } from '../lib/time/retry.ts';
import { childScope, sleep, withTimeout } from '../lib/time/wait.ts';
import { waitForConfirmation } from './confirmation.ts';
import type { Deps } from './deps.ts';
import type { Service } from './service.ts';
import { waitForPort } from './wait-for-port.ts';

export interface Withdrawal {
  /** The first try is over. It tells whether that try worked: if not, more follow. */
  answered: Promise<boolean>;
  /** The service needs no more delay. */
  cleared: Promise<void>;
}

/** Keeps one service in its balancer, or out of it. */
export class Registration {
  readonly service: Service;
  readonly #balancer: Balancer;
  readonly #deps: Deps;
  readonly #life = new AbortController();
  /** Ends the tries of a registration when a withdrawal comes, and the other way round. */
  #intent = new AbortController();
  #lastCall: Promise<unknown> = Promise.resolve();
  #wanted = false;
  #withdrawal: Withdrawal | undefined;
  #withdrawn = false;
  /** Traffic may have found it. */
  #reachable = false;

  constructor(service: Service, balancer: Balancer, deps: Deps) {
    this.service = service;
    this.#balancer = balancer;
    this.#deps = deps;
  }

  /** Registers the service once its port accepts connections. Safe to repeat. */
  register(): void {
    if (this.#wanted) return;
    this.#wanted = true;
    this.#withdrawal = undefined;
    this.#withdrawn = false;
    this.#reachable ||= this.service.othersRegister;
    // Only a withdrawal makes this give up.
    this.#registerWhenOpen(this.#changeIntent()).catch(() => {});
  }

  /** Safe to repeat: until the next registration it gives the same withdrawal. */
  withdraw(): Withdrawal {
    this.#wanted = false;
    this.#withdrawal ??= this.#beginWithdrawal(this.#changeIntent());
    return this.#withdrawal;
  }

  /** The last try at leaving nothing behind. Tells whether it worked. */
  async deregister(): Promise<boolean> {
    this.#changeIntent();
    const balancer = this.#balancer;
    try {
      await this.#call(async (signal) => {
        if (balancer.deregister) await balancer.deregister(signal);
        else if (!this.#withdrawn) await balancer.withdraw(signal);
      });
      return true;
    } catch (error) {
      this.#deps.log.warn(`${this.service.name} may still be registered: ${messageOf(error)}`);
      return false;
    }
  }

  async close(): Promise<void> {
    this.#life.abort(new Error('there was no time left'));
    await this.#balancer.close?.();
  }

  async #registerWhenOpen(signal: AbortSignal): Promise<void> {
    const { name, entry } = this.service;
    const { host, port } = entry;
    if (port !== undefined)
      await waitForPort(this.#deps, { host, port }, `${name} is not registered`, signal);
    this.#reachable = true;
    await this.#retryCall('registered', signal, async (limit) => {
      // A withdrawal may have come while this call waited for its turn.
      if (!signal.aborted) await this.#balancer.register(limit);
    });
    if (!signal.aborted) this.#deps.log.info(`${name} is registered`);
  }

  #beginWithdrawal(signal: AbortSignal): Withdrawal {
    let answer: (worked: boolean) => void = () => {};
    const answered = new Promise<boolean>((resolve) => (answer = resolve));
    const withdraw = async (limit: AbortSignal) => {
      await this.#balancer.withdraw(limit);
      this.#withdrawn = true;
    };
    const done = this.#retryCall('withdrawn', signal, withdraw, () => answer(false));
    done.then(
      () => answer(true),
      () => answer(false),
    );
    // Only a new registration, or the end, makes this give up, and then nobody needs the delay.
    return { answered, cleared: answered.then(() => this.#clear(done, signal)).catch(() => {}) };
  }

  /** Waits until the balancer confirms the withdrawal, or for its usual time if it cannot confirm. */
  #clear(withdrawn: Promise<void>, signal: AbortSignal): Promise<void> {
    const { clock } = this.#deps;
    const figureMs = this.#reachable ? this.service.propagationMs : 0;
    const isOut = this.#balancer.isOut?.bind(this.#balancer);
    if (!isOut) return sleep(clock, figureMs, signal);
    return waitForConfirmation(clock, () => withdrawn.then(() => this.#call(isOut)), figureMs, signal);
  }

  #retryCall(
    goal: string,
    signal: AbortSignal,
    call: (limit: AbortSignal) => Promise<void>,
    onFailure?: () => void,
  ) {
    const { clock, log } = this.#deps;
    let lastReason: string | undefined;
    const onError = (error: unknown) => {
      const reason = messageOf(error);
      if (reason !== lastReason) log.warn(`${this.service.name} is not ${goal} yet, retrying: ${reason}`);
      lastReason = reason;
      onFailure?.();
    };
    return retry(clock, { signal, onFailure: onError }, () => this.#call(call));
  }

  /** One call at a time, and none dropped half-way: a late registration would undo a withdrawal. */
  #call<T>(call: (limit: AbortSignal) => Promise<T>): Promise<T> {
    const result = this.#lastCall.then(() =>
      withTimeout(this.#deps.clock, this.service.callMs, this.#life.signal, call),
    );
    this.#lastCall = result.catch(() => {});
    return result;
  }

  #changeIntent(): AbortSignal {
    this.#intent.abort();
    this.#intent = childScope(this.#life.signal);
    return this.#intent.signal;
  }
}
