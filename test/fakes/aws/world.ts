import type { AwsCall, AwsInput, AwsOutput } from '../../../src/clouds/aws/api/calls.ts';
import type { Clock } from '../../../src/lib/time/clock.ts';

export const REGION = 'eu-west-1';
export const ZONE = `${REGION}a`;
export const ACCOUNT = '111122223333';

export interface Change {
  at: number;
  instanceId: string;
  /** `instance` for EC2's state, `lifecycle` for Auto Scaling's, or the name of a load balancer. */
  of: string;
  state: string;
}

/** The handlers of one service, with the SDK's own shapes. */
export type Api<Service extends string> = {
  [Call in Extract<AwsCall, `${Service}:${string}`>]: (
    input: AwsInput<Call>,
    signal: AbortSignal,
  ) => AwsOutput<Call> | Promise<AwsOutput<Call>>;
};

/** An error reply. Its name is AWS's code. */
export class Refusal extends Error {
  readonly status: number;

  constructor(code: string, message: string, status = 400) {
    super(message);
    this.name = code;
    this.status = status;
  }
}

/** What the services of one stand-in share: time, ids and the record of changes. */
export class World {
  readonly clock: Clock;
  readonly changes: Change[] = [];
  readonly listeners: ((change: Change) => void)[] = [];
  readonly #timers = new Set<() => void>();
  #serial = 0;

  constructor(clock: Clock) {
    this.clock = clock;
  }

  /** Calls back after the delay, unless the world has closed by then. `Infinity` means never. */
  after(delayMs: number, callback: () => void): () => void {
    if (delayMs === Infinity) return () => {};
    const stop = this.clock.after(delayMs, () => {
      this.#timers.delete(stop);
      callback();
    });
    this.#timers.add(stop);
    return () => {
      if (this.#timers.delete(stop)) stop();
    };
  }

  close(): void {
    for (const stop of this.#timers) stop();
    this.#timers.clear();
  }

  record(instanceId: string, of: string, state: string): void {
    const change = { at: this.clock.now(), instanceId, of, state };
    this.changes.push(change);
    for (const listener of this.listeners) listener(change);
  }

  hex(digits: number): string {
    return (++this.#serial).toString(16).padStart(digits, '0');
  }

  uuid(): string {
    return `00000000-0000-4000-8000-${this.hex(12)}`;
  }
}

export function arnOf(service: string, resource: string): string {
  return `arn:aws:${service}:${REGION}:${ACCOUNT}:${resource}`;
}

/** EventBridge and instance metadata write times to the second. */
export function isoSeconds(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+/, '');
}

/** One page of a listing, and the token for the next. */
export function page<Item>(items: Item[], size: number, token = '0'): [Item[], string | undefined] {
  const end = Number(token) + size;
  return [items.slice(Number(token), end), end < items.length ? String(end) : undefined];
}

export function atMost(limit: number, count: number, what: string): number {
  if (count > limit) throw new Refusal('ValidationError', `The number of ${what} may not exceed ${limit}`);
  return count;
}

export function known<Item>(items: ReadonlyMap<string, Item>, name: string): Item {
  const item = items.get(name);
  if (item === undefined) throw new Error(`the AWS stand-in has no ${name}`);
  return item;
}
