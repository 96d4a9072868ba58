import { constants } from 'node:os';
import { messageOf, UsageError } from '../lib/errors/errors.ts';
import { parseDuration } from '../lib/time/duration.ts';
import type { ShutdownResult } from './sequence.ts';

/** Text with a unit, such as `'5s'` or `'1m30s'`, or a number of milliseconds. */
export type Duration = string | number;

export interface ShutdownOptions {
  /**
   * How long to keep serving after readiness fails, while the load balancer notices.
   * The default is `LASTCALL_SHUTDOWN_DELAY`, else the figure for `platform`, else 5 s (13 s with `readinessPath`).
   */
  delay?: Duration;
  /**
   * How long requests and hooks have after the delay. The deadline is the sum of the two.
   * The default is `LASTCALL_SHUTDOWN_TIMEOUT`, else what `LASTCALL_GRACE_PERIOD` leaves, else 60 s.
   */
  timeout?: Duration;
  /** `aws`, `gcp`, `azure` or `none`: takes the default delay from that platform's load balancers. */
  platform?: string;
  /** A path that is answered with 200, and with 503 once the shutdown has begun. The application never sees it. */
  readinessPath?: string;
  /** How long an idle connection stays open after the delay, for a request that is on its way. 500 ms by default. */
  idleGrace?: Duration;
  /** Called as the shutdown begins. Stop taking jobs, and return a promise for those that are still running. */
  onWithdraw?: (deadline: AbortSignal) => unknown;
  /** Called when the delay ends. Close what would never end by itself: WebSockets, event streams, long polls. */
  closeStreams?: (deadline: AbortSignal) => unknown;
  /** Called after the last request. Close pools and flush logs. The signal aborts if its time runs out. */
  onStop?: (deadline: AbortSignal) => unknown;
  /** Called last, with the outcome and the timeline. It is not awaited. */
  onRelease?: (result: ShutdownResult) => void;
  /** The signals that start the shutdown and then end the process. SIGTERM and SIGINT by default. */
  signals?: readonly NodeJS.Signals[];
}

/** No wait of a shutdown is this short, so a smaller number was meant as seconds. */
const LEAST_NUMBER = 100;

type Rule = [isValid: (value: unknown) => boolean, expected: string];

const HOOK: Rule = [(value) => typeof value === 'function', 'a function'];
const DURATION: Rule = [
  (value) => typeof value === 'string' || (typeof value === 'number' && value >= 0 && value < Infinity),
  "a duration such as '5s', or a number of milliseconds",
];
const canBeCaught = (name: unknown) =>
  typeof name === 'string' && name in constants.signals && name !== 'SIGKILL' && name !== 'SIGSTOP';

const RULES: Record<keyof ShutdownOptions, Rule> = {
  delay: DURATION,
  timeout: DURATION,
  platform: [(value) => typeof value === 'string', "a name such as 'aws'"],
  readinessPath: [
    (value) => typeof value === 'string' && /^\/[^?#\s]*$/.test(value),
    "a path such as '/ready'",
  ],
  idleGrace: DURATION,
  onWithdraw: HOOK,
  closeStreams: HOOK,
  onStop: HOOK,
  onRelease: HOOK,
  signals: [(value) => Array.isArray(value) && value.every(canBeCaught), "a list such as ['SIGTERM']"],
};

export function isOptionName(name: string): name is keyof ShutdownOptions {
  return Object.hasOwn(RULES, name);
}

export function validateOptions(options: ShutdownOptions): void {
  if (typeof options !== 'object' || options === null) {
    throw new UsageError("the options must be an object, such as { delay: '5s' }");
  }
  for (const [name, value] of Object.entries(options)) {
    if (!isOptionName(name))
      throw new UsageError(`there is no option ${name}: choose from ${Object.keys(RULES).join(', ')}`);
    const [isValid, expected] = RULES[name];
    if (value !== undefined && !isValid(value)) throw new UsageError(`${name} must be ${expected}`);
  }
}

/** Node counts in milliseconds and lastcall's commands in seconds, so what could be either is refused. */
export function toMilliseconds(name: string, value: Duration | undefined): number | undefined {
  const bare = Number(value);
  if (bare > 0 && (typeof value === 'string' || bare < LEAST_NUMBER)) {
    throw new UsageError(`${name} needs a unit: write '${bare}s' for seconds, or '${bare}ms'`);
  }
  try {
    return typeof value === 'string' ? parseDuration(value) : value;
  } catch (error) {
    throw new UsageError(`${name}: ${messageOf(error)}`, { cause: error });
  }
}
