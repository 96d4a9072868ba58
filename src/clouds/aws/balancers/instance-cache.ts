import type { Batched } from '../api/batch.ts';
import type { Aws } from '../api/calls.ts';
import { memberFinder } from '../api/members.ts';
import { FIGURES } from '../../../budget/figures.ts';
import { DeniedError } from '../../../lib/errors/remote.ts';
import type { Logger } from '../../../lib/telemetry/logger.ts';
import type { Clock } from '../../../lib/time/clock.ts';
import { MINUTE } from '../../../lib/time/duration.ts';
import { apiOf, CLASSIC, ifGone, TARGET_GROUPS, type Balancer, type Registration } from './instance-apis.ts';
import { pacedForBalancers } from './pace.ts';
import { Readings } from '../../../lib/time/readings.ts';

const SETTINGS_MAX_AGE_MS = 5 * MINUTE;

export interface BalancerOptions {
  aws: Aws;
  clock: Clock;
  log: Logger;
  /** Aborts the reads. They are shared, so no caller's own signal does. */
  signal: AbortSignal;
}

/** Reads a region's load balancers. Callers share each read, so more drains do not mean more calls. */
export class BalancerCache {
  readonly #options: BalancerOptions;
  readonly #listing: Readings<Balancer[] | DeniedError>;
  readonly #registrations: Readings<Registration[]>;
  readonly #delays: Readings<number>;
  readonly #groups: Readings<{ group: string } | 'unknown' | undefined>;
  readonly #attachments: Readings<string[] | 'unknown'>;
  readonly #member: Batched<{ group: string }>;
  readonly #warned = new Set<string>();

  constructor(options: BalancerOptions) {
    this.#options = { ...options, aws: pacedForBalancers(options.aws, options.clock) };
    this.#listing = new Readings(options.clock);
    this.#registrations = new Readings(options.clock);
    this.#delays = new Readings(options.clock);
    this.#groups = new Readings(options.clock);
    this.#attachments = new Readings(options.clock);
    this.#member = memberFinder(options.aws);
  }

  /** Rejects with a `DeniedError` only if neither kind can be listed. */
  async balancers(maxAgeMs: number): Promise<Balancer[]> {
    const { aws, signal } = this.#options;
    const listings = await Promise.all(
      [TARGET_GROUPS, CLASSIC].map((api, index) =>
        this.#listing.get(String(index), maxAgeMs, () => api.list(aws, signal).catch(denialOf)),
      ),
    );
    const [denied, alsoDenied] = listings.filter((listing) => listing instanceof DeniedError);
    if (denied && alsoDenied) throw denied;
    if (denied) this.#warn(denied, 'load balancers of that kind are not waited for');
    return listings.flatMap((listing) => (listing instanceof DeniedError ? [] : listing));
  }

  registrations(balancer: Balancer, maxAgeMs: number, lastSeen: () => string[]): Promise<Registration[]> {
    const { aws, signal } = this.#options;
    return this.#registrations.get(balancer.id, maxAgeMs, () =>
      apiOf(balancer).registrations(aws, balancer.id, lastSeen(), signal).catch(ifGone([])),
    );
  }

  drainMs(balancer: Balancer): Promise<number> {
    const { aws, signal } = this.#options;
    const orDefault = this.#ifDenied(
      FIGURES.deregistrationDelay.ms,
      'the default deregistration delay is assumed',
    );
    return this.#delays.get(balancer.id, SETTINGS_MAX_AGE_MS, () =>
      apiOf(balancer).drainMs(aws, balancer.id, signal).catch(ifGone(0)).catch(orDefault),
    );
  }

  /** The ids of the balancers that are attached to the instance's Auto Scaling group. */
  async attachedTo(instanceId: string): Promise<string[] | 'unknown'> {
    const { aws, signal } = this.#options;
    const unknown = this.#ifDenied(
      'unknown' as const,
      "lastcall cannot see which load balancers belong to a node's Auto Scaling group. To be safe, it takes the node out of them only when it is being terminated",
    );
    const member = await this.#groups.get(instanceId, SETTINGS_MAX_AGE_MS, () =>
      this.#member(instanceId, signal).catch(unknown),
    );
    if (member === undefined) return [];
    if (member === 'unknown') return member;
    return this.#attachments.get(member.group, SETTINGS_MAX_AGE_MS, () =>
      readAttachments(aws, member.group, signal).catch(unknown),
    );
  }

  #ifDenied<Value>(value: Value, consequence: string): (error: unknown) => Value {
    return (error) => {
      this.#warn(denialOf(error), consequence);
      return value;
    };
  }

  #warn({ permission }: DeniedError, consequence: string): void {
    if (!this.#warned.has(permission)) this.#options.log.warn(`IAM denies ${permission}, so ${consequence}`);
    this.#warned.add(permission);
  }
}

async function readAttachments(aws: Aws, name: string, signal: AbortSignal): Promise<string[] | 'unknown'> {
  const input = { AutoScalingGroupNames: [name], IncludeInstances: false };
  const reply = await aws.call('autoscaling:DescribeAutoScalingGroups', input, signal);
  const [group] = reply.AutoScalingGroups ?? [];
  if (!group) return 'unknown';
  const { TargetGroupARNs = [], LoadBalancerNames = [], TrafficSources = [] } = group;
  return [
    ...TargetGroupARNs,
    ...LoadBalancerNames,
    ...TrafficSources.map(({ Identifier = '' }) => Identifier),
  ];
}

function denialOf(error: unknown): DeniedError {
  if (error instanceof DeniedError) return error;
  throw error;
}
