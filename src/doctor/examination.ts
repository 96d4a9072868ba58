import { messageOf } from '../lib/errors/errors.ts';
import { DeniedError, ThrottledError } from '../lib/errors/remote.ts';
import { ApiError } from '../lib/kubernetes/api-error.ts';
import type { Clock } from '../lib/time/clock.ts';
import { retry } from '../lib/time/retry.ts';
import type { Finding } from './finding.ts';

const MOST_THROTTLES = 6;

/** What has been checked so far, and what was found. A read that fails is a finding, never a pass. */
export class Examination {
  readonly findings: Finding[] = [];
  readonly signal: AbortSignal;
  readonly #clock: Clock;
  readonly #tried = new Set<string>();
  readonly #failed = new Set<string>();

  constructor(clock: Clock, signal: AbortSignal) {
    this.#clock = clock;
    this.signal = signal;
  }

  /** The objects that were read without a failure. */
  get checked(): string[] {
    return [...this.#tried].filter((object) => !this.#failed.has(object));
  }

  add(found: Finding | Finding[]): void {
    this.findings.push(...[found].flat());
  }

  /** Adds what a check finds. */
  async collect(object: string, check: () => Promise<Finding[]>): Promise<void> {
    this.add((await this.read(object, check)) ?? []);
  }

  /** Resolves to `undefined` if the read failed. */
  async read<Result>(
    object: string,
    read: () => Promise<Result>,
    severity: Finding['severity'] = 'error',
  ): Promise<Result | undefined> {
    const onFailure = (error: unknown, failures: number) =>
      error instanceof ThrottledError && failures < MOST_THROTTLES;
    try {
      this.#tried.add(object);
      return await retry(this.#clock, { signal: this.signal, onFailure }, read);
    } catch (error) {
      this.signal.throwIfAborted();
      this.#failed.add(object);
      const failure = failureFinding(object, error, severity);
      if (!this.findings.some((each) => each.object === object && each.fix === failure.fix))
        this.add(failure);
      return undefined;
    }
  }
}

function failureFinding(object: string, error: unknown, severity: Finding['severity']): Finding {
  const permission = missingPermission(error);
  if (permission) {
    const message = 'not checked, because a permission is missing';
    return { rule: 'unchecked', severity: 'warning', object, message, fix: `allow ${permission}` };
  }
  const fix = 'check the address and the credentials, or run this where the agent runs';
  return { rule: 'unreachable', severity, object, message: messageOf(error), fix };
}

function missingPermission(error: unknown): string | undefined {
  if (error instanceof DeniedError) return error.permission;
  return error instanceof ApiError ? error.missingRule : undefined;
}
