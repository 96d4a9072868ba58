import { UsageError } from '../lib/errors/errors.ts';
import { given, inSeconds, totalMs, type Figure } from './figure.ts';
import {
  FIGURES,
  LOAD_BALANCER_KINDS,
  LOAD_BALANCERS,
  PLATFORM_DELAYS,
  REMOVALS,
  type HealthCheck,
  type LoadBalancerKind,
  type Removal,
} from './figures.ts';
import { parsePlatform, parseTopology } from './platform.ts';

/** What is known about a server's surroundings. A load balancer counts before the topology, and that before the platform. */
export interface BudgetOptions {
  /** `aws`, `gcp`, `azure`, `none`, or any of OpenShift's platform types. */
  platform?: string;
  /** `HighlyAvailable` (the default) or `SingleReplica`. */
  topology?: string;
  loadBalancer?: LoadBalancerKind;
  /** Settings that differ from the balancer's defaults. Giving any makes `health-check` the default removal. */
  healthCheck?: Partial<HealthCheck>;
  removal?: Removal;
  /** The longest request. */
  inFlightMs?: number;
  marginMs?: number;
}

/** One part of the sum. Detection and propagation make up the delay. */
export interface Term extends Figure {
  name: 'detection' | 'propagation' | 'in-flight' | 'margin';
}

/** Delay + in-flight + margin = grace. */
export interface Budget {
  /** How long to keep serving after withdrawing. */
  delayMs: number;
  /** How long requests then have to finish. */
  inFlightMs: number;
  marginMs: number;
  /** How long whoever sends the kill must wait. */
  graceMs: number;
  terms: Term[];
}

/**
 * How long a server should wait when it is told to stop, and where each figure came from.
 *
 * @example
 * const { delayMs, graceMs } = budgetFor({ platform: 'aws' }); // 129000, 194000
 */
export function budgetFor(options: BudgetOptions = {}): Budget {
  validate(options);
  const { loadBalancer, platform = 'none', topology, inFlightMs, marginMs } = options;
  const platformDelay = PLATFORM_DELAYS[parsePlatform(platform)];
  const alone = topology !== undefined && parseTopology(topology) === 'single-replica' && !loadBalancer;
  const delay: Term[] = loadBalancer
    ? balancerTerms(loadBalancer, options)
    : [{ name: 'propagation', ...(alone ? FIGURES.singleReplicaDelay : platformDelay) }];
  const inFlight = chosen(inFlightMs, alone ? FIGURES.singleReplicaInFlight : FIGURES.inFlight);
  const usualMargin = alone && inFlightMs === undefined ? FIGURES.singleReplicaMargin : FIGURES.margin;
  const margin = chosen(marginMs, usualMargin);
  const terms: Term[] = [...delay, { name: 'in-flight', ...inFlight }, { name: 'margin', ...margin }];
  return {
    delayMs: totalMs(delay),
    inFlightMs: inFlight.ms,
    marginMs: margin.ms,
    graceMs: totalMs(terms),
    terms,
  };
}

/**
 * The delay for a service whose balancer cannot confirm that it has let go: that of its kind of balancer,
 * else the platform's, else a short one. A readiness endpoint with no settings does not say what polls it.
 */
export function autoDelay(options: BudgetOptions): Figure {
  const vague = options.loadBalancer === 'readiness' && !hasSettings(options.healthCheck);
  const loadBalancer = vague ? undefined : options.loadBalancer;
  if (!loadBalancer && options.platform === undefined) {
    return vague ? FIGURES.unknownPollerDelay : FIGURES.unknownBalancerDelay;
  }
  const { delayMs, terms } = budgetFor({ ...options, loadBalancer });
  const parts = terms.filter(({ name }) => name === 'detection' || name === 'propagation');
  const source = parts.map((part) => part.source).join('; ');
  return { ms: delayMs, basis: parts.at(-1)?.basis ?? 'estimated', source };
}

function balancerTerms(kind: LoadBalancerKind, { healthCheck = {}, removal }: BudgetOptions): Term[] {
  const balancer = LOAD_BALANCERS[kind];
  const propagation: Term = { name: 'propagation', ...balancer.propagation };
  const tuned = hasSettings(healthCheck);
  if ((removal ?? (tuned ? 'health-check' : balancer.removal)) === 'deregistration') return [propagation];
  const {
    intervalMs = balancer.healthCheck.intervalMs,
    threshold = balancer.healthCheck.threshold,
    timeoutMs = balancer.healthCheck.timeoutMs,
  } = healthCheck;
  const formula = `interval ${inSeconds(intervalMs)} × threshold ${threshold} + timeout ${inSeconds(timeoutMs)}`;
  const detection: Term = {
    name: 'detection',
    ms: intervalMs * threshold + timeoutMs,
    basis: tuned ? 'given' : 'estimated',
    source: `${tuned ? '' : 'default '}health check: ${formula}`,
  };
  return [detection, propagation];
}

const hasSettings = (healthCheck: Partial<HealthCheck> = {}) =>
  Object.values(healthCheck).some((setting) => setting !== undefined);
const chosen = (ms: number | undefined, usual: Figure) =>
  ms === undefined ? usual : given(ms, 'your own figure');

/** The library's users call this from plain JavaScript too. */
function validate({ loadBalancer, removal, inFlightMs, marginMs, healthCheck }: BudgetOptions): void {
  for (const [name, value] of Object.entries({ inFlightMs, marginMs, ...healthCheck })) {
    if (value !== undefined && !(Number.isFinite(value) && value >= 0)) {
      throw new UsageError(`${name} must be a number, zero or more, not ${JSON.stringify(String(value))}`);
    }
  }
  requireOneOf('loadBalancer', loadBalancer, LOAD_BALANCER_KINDS);
  requireOneOf('removal', removal, REMOVALS);
}

function requireOneOf(name: string, value: string | undefined, choices: readonly string[]): void {
  if (value === undefined || choices.includes(value)) return;
  throw new UsageError(`${name} cannot be ${JSON.stringify(value)}: choose from ${choices.join(', ')}`);
}
