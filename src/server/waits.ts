import { autoDelay } from '../budget/budget.ts';
import { BUDGET_VARIABLES, budgetFromEnvironment } from '../budget/environment.ts';
import { FIGURES } from '../budget/figures.ts';
import { formatDuration, SECOND } from '../lib/time/duration.ts';
import { toMilliseconds, type ShutdownOptions } from './options.ts';
import type { HostingPlatform } from './platform.ts';
import type { RunLink } from './run-link.ts';
import { lessMargin, longestDelay, type Waits } from './schedule.ts';

export interface Context {
  environment: NodeJS.ProcessEnv;
  hasServer: boolean;
  platform?: HostingPlatform;
  /** Set under `lastcall run`. */
  run?: RunLink;
}

export interface ChosenWaits extends Waits {
  /** To show at start-up. */
  warnings: string[];
  likelyKill?: LikelyKill;
}

/** The platform's default kill time. The user may have raised it, so it limits the default delay but no request. */
export interface LikelyKill {
  afterMs: number;
  /** To show if work is still unfinished as that time nears. */
  advice: string;
}

/** The delay and the timeout: from the options, else the environment, else defaults that end before the kill. */
export function chooseWaits(options: ShutdownOptions, context: Context): ChosenWaits {
  const { run } = context;
  const passed = budgetFromEnvironment(context.environment);
  const platformDelayMs =
    options.platform === undefined ? undefined : autoDelay({ platform: options.platform }).ms;
  const chosenDelayMs =
    toMilliseconds('delay', options.delay) ?? passed.delayMs ?? run?.delayMs ?? platformDelayMs;
  const optionTimeoutMs = toMilliseconds('timeout', options.timeout);
  const chosenTimeoutMs = optionTimeoutMs ?? passed.inFlightMs;

  // Under `run`, LASTCALL_GRACE_PERIOD starts after the delay, and it is run's deadline that covers both.
  const knownGraceMs = run ? run.deadlineMs : passed.graceMs;
  const defaultKillMs = context.platform?.grace.ms ?? run?.platformKillMs ?? Infinity;
  // A timeout as long as the platform's default kill time shows that the user has raised that time.
  const isGuessing = knownGraceMs === undefined && (chosenTimeoutMs ?? 0) < defaultKillMs;
  const killMs = isGuessing ? defaultKillMs : (knownGraceMs ?? Infinity);
  const usualDelayMs = context.hasServer ? usualDelay(options) : 0;
  const delayMs = chosenDelayMs ?? fitDelay(usualDelayMs, killMs, chosenTimeoutMs);

  const graceMs = passed.graceMs ?? Infinity;
  const delayAfterSignalMs = run ? 0 : delayMs;
  const timeoutMs = optionTimeoutMs ?? fitTimeout(passed.inFlightMs, graceMs - delayAfterSignalMs);
  const neededMs = delayAfterSignalMs + timeoutMs;
  const waits: ChosenWaits = {
    delayMs,
    delayIsChosen: chosenDelayMs !== undefined,
    timeoutMs,
    timeoutIsChosen: chosenTimeoutMs !== undefined,
    limits: {
      delayMs: run ? longestDelay(lessMargin(graceMs)) : Infinity,
      deadlineMs: Math.max(lessMargin(graceMs), neededMs),
    },
    warnings: unitWarnings(options),
  };
  if (neededMs > graceMs) {
    waits.warnings.push(
      `delay ${formatDuration(delayAfterSignalMs)} + timeout ${formatDuration(timeoutMs)} is longer than ` +
        `${BUDGET_VARIABLES.graceMs} (${formatDuration(graceMs)}): the process may be killed first`,
    );
  }
  const needsAdvice = isGuessing && !run && chosenTimeoutMs === undefined;
  return needsAdvice && context.platform ? withAdvice(waits, context.platform) : waits;
}

/** A readiness endpoint is polled, so its balancer first has to notice. */
function usualDelay({ readinessPath }: ShutdownOptions): number {
  return autoDelay(readinessPath === undefined ? {} : { loadBalancer: 'readiness' }).ms;
}

function fitDelay(delayMs: number, graceMs: number, timeoutMs: number | undefined): number {
  if (timeoutMs === undefined) return Math.min(delayMs, longestDelay(graceMs));
  const leastMs = Math.min(FIGURES.unknownBalancerDelay.ms, graceMs / 2);
  return Math.min(delayMs, Math.max(graceMs - timeoutMs, leastMs));
}

/** Unless the user has set a timeout, requests get all the time that is known to be left before the kill. */
function fitTimeout(passedMs: number | undefined, roomMs: number): number {
  // With no room at all, a shorter timeout would save nothing.
  if (roomMs <= 0 || roomMs === Infinity) return passedMs ?? FIGURES.inFlight.ms;
  return Math.min(passedMs ?? Infinity, lessMargin(roomMs));
}

function withAdvice(waits: ChosenWaits, { name, grace, setting }: HostingPlatform): ChosenWaits {
  const kill = `${name} kills a process ${formatDuration(grace.ms)} after its signal`;
  const fact = setting ? `${kill} by default` : kill;
  const fix = setting ? `. For more time, raise ${setting} and set ${BUDGET_VARIABLES.graceMs} to match` : '';
  const warnings = [...waits.warnings];
  if (waits.delayIsChosen && waits.delayMs > grace.ms / 2) {
    warnings.push(
      `a delay of ${formatDuration(waits.delayMs)} leaves requests too little time: ${fact}${fix}`,
    );
  }
  return { ...waits, warnings, likelyKill: { afterMs: grace.ms, advice: fact + fix } };
}

function unitWarnings(options: ShutdownOptions): string[] {
  return (['delay', 'timeout'] as const).flatMap((name) => {
    const value = options[name];
    return typeof value === 'number' && value > 0 && value < SECOND
      ? [`${name} is ${value} milliseconds: write '${value}s' for seconds, or '${value}ms'`]
      : [];
  });
}
