import { messageOf } from '../lib/errors/errors.ts';
import { DeniedError, ThrottledError } from '../lib/errors/remote.ts';
import { ApiError } from '../lib/kubernetes/api-error.ts';
import type { Clock } from '../lib/time/clock.ts';
import { retry } from '../lib/time/retry.ts';
import type { Finding } from './finding.ts';

const MOST_THROTTLES = 6;

/** What has been looked at so far, and what was found. A look that fails is a finding, never a pass. */
export class Examination {
  readonly findings: Finding[] = [];
  readonly signal: AbortSignal;
  readonly #clock: Clock;
  readonly #looked = new Set<string>();
  readonly #failed = new Set<string>();

  constructor(clock: Clock, signal: AbortSignal) {
    this.#clock = clock;
    this.signal = signal;
  }

  /** The objects of which no look failed. */
  get checked(): string[] {
    return [...this.#looked].filter((object) => !this.#failed.has(object));
  }

  add(findings: Finding[]): void {
    this.findings.push(...findings);
  }

  /** Resolves to `undefined` if the look failed. */
  async look<Result>(
    object: string,
    read: () => Promise<Result>,
    severity: Finding['severity'] = 'error',
  ): Promise<Result | undefined> {
    const onFailure = (error: unknown, failures: number) =>
      error instanceof ThrottledError && failures < MOST_THROTTLES;
    try {
      this.#looked.add(object);
      return await retry(this.#clock, { signal: this.signal, onFailure }, read);
    } catch (error) {
      this.signal.throwIfAborted();
      this.#failed.add(object);
      this.#fail(object, error, severity);
      return undefined;
    }
  }

  #fail(object: string, error: unknown, severity: Finding['severity']): void {
    const lacking =
      error instanceof DeniedError
        ? error.permission
        : error instanceof ApiError
          ? error.missingRule
          : undefined;
    const finding: Finding = lacking
      ? {
          rule: 'unchecked',
          severity: 'warning',
          object,
          message: 'not checked, because a permission is missing',
          fix: `allow ${lacking}`,
        }
      : {
          rule: 'unreachable',
          severity,
          object,
          message: messageOf(error),
          fix: 'check the address and the credentials, or run this where the agent runs',
        };
    if (!this.findings.some((each) => each.object === object && each.fix === finding.fix))
      this.add([finding]);
  }
}
