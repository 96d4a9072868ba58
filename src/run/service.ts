import { basename } from 'node:path';
import { autoDelay, type BudgetOptions } from '../budget/budget.ts';
import { FIGURES } from '../budget/figures.ts';
import { parseDuration, SECOND } from '../lib/time/duration.ts';
import { longestDelay } from '../server/schedule.ts';
import { DEFAULTS } from './defaults.ts';
import type { ServiceTiming } from './plan.ts';
import type { EntryOf, ServiceEntry } from './schema.ts';
import { programOf } from './shell.ts';

export interface Service extends ServiceTiming {
  entry: ServiceEntry;
  /** How long its balancer is taken to need, when it cannot say so itself. */
  propagationMs: number;
  /** It can be in rotation without lastcall having put it there, as Auto Scaling does with a target. */
  othersRegister: boolean;
}

const LOCAL_CALL_MS = 2 * SECOND;
const CLOUD_CALL_MS = 5 * SECOND;

export function serviceOf(entry: ServiceEntry, platform?: string, killTimeMs: number = Infinity): Service {
  const service = (what: string, callMs: number, balancer: BudgetOptions): Service => {
    const figure = autoDelay({ ...balancer, platform });
    // A delay that is only a guess must end before the platform's SIGKILL, or the task would get no signal.
    const ms =
      figure === FIGURES.unknownPollerDelay ? Math.min(figure.ms, longestDelay(killTimeMs)) : figure.ms;
    const othersRegister = entry.provider !== 'consul' && entry.provider !== 'readiness';
    return {
      entry,
      name: `${entry.provider} ${what}`,
      callMs,
      propagationMs: ms,
      autoDelayMs: ms,
      othersRegister,
    };
  };
  switch (entry.provider) {
    case 'consul':
      return service(consulId(entry), LOCAL_CALL_MS, { loadBalancer: 'consul' });
    case 'haproxy':
      return {
        ...service(entry.server, LOCAL_CALL_MS, { loadBalancer: 'haproxy' }),
        autoDelayMs: entry.drain_timeout ?? parseDuration(DEFAULTS.drainTimeout),
      };
    case 'aws-target-group': {
      const name = [entry.arn.split('/')[1], entry.port].filter(Boolean).join(':');
      // An ARN does not tell which kind of balancer it serves, so the slower is assumed.
      return service(name, CLOUD_CALL_MS, { loadBalancer: entry.load_balancer ?? 'nlb' });
    }
    case 'readiness': {
      const { interval: intervalMs, threshold, timeout: timeoutMs } = entry.health_check ?? {};
      return service(`:${entry.listen.port}`, 0, {
        loadBalancer: entry.load_balancer ?? 'readiness',
        removal: 'health-check',
        healthCheck: { intervalMs, threshold, timeoutMs },
      });
    }
    case 'exec': {
      const name = entry.name ?? basename(programOf(entry.withdraw));
      const timeoutMs = entry.timeout ?? parseDuration(DEFAULTS.execTimeout);
      return service(name, timeoutMs, { loadBalancer: entry.load_balancer });
    }
  }
}

/** The same from one run to the next, so that a registration left by a crash is taken over. */
export function consulId({ id, name, address, port }: EntryOf<'consul'>): string {
  return id ?? [name, address, port].filter(Boolean).join('-');
}
