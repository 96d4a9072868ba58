import { batched, type Batched } from '../api/batch.ts';
import { LOAD_BALANCERS } from '../../../budget/figures.ts';
import { chunks } from '../../../lib/collections/chunks.ts';
import { HOUR, MINUTE, SECOND } from '../../../lib/time/duration.ts';
import { withTimeout } from '../../../lib/time/wait.ts';
import { apiOf, ifGone, isGone, type Balancer, type Target, type Registration } from './instance-apis.ts';
import { BalancerCache, type BalancerOptions } from './instance-cache.ts';

const READS_AT_ONCE = 8;
/** The more balancers there are, the longer each read is cached, so that there are five calls a second at most. */
const MS_PER_READ = 200;
const MOST_DEREGISTRATIONS = 100;
/** Time to read, at that pace, the 3,000 target groups that a region allows by default. */
const FIND_LIMIT_MS = 10 * MINUTE;
/** How the AWS Load Balancer Controller and the cloud controller manager name what they create. */
const CONTROLLER_NAME = /^k8s-|^a[0-9a-f]{31}$/;
/** The full pattern of those names. Nobody would choose one for a balancer that is attached to a group. */
const GENERATED_NAME = /^(k8s-\w{1,8}-\w{1,8}-[0-9a-f]{10}|a[0-9a-f]{31})$/;

/** An instance's registration in one target group or classic load balancer. */
export interface InstanceTarget extends Balancer {
  port?: number;
  /** An `unhealthy` target is still registered, and gets traffic if no target is healthy. */
  state: Registration['state'];
  /**
   * `auto-scaling` deregisters it on a scale-in only, and may replace an instance that someone else deregisters.
   * `controller` deregisters a node that has the exclusion label, and is recognised by the balancer's name.
   */
  deregisteredBy: 'auto-scaling' | 'controller' | 'nobody';
  /** How long new connections can still arrive after deregistration. */
  propagationMs: number;
  /** The deregistration delay. */
  drainMs: number;
}

interface TrackedInstance {
  /** The balancers that it was registered in at the latest read, by id. */
  registeredIn: Map<string, { balancer: Balancer; registrations: Registration[] }>;
  seenAt: number;
}

/** A group replaces an instance that leaves an attached balancer, so one that may be attached counts as such. */
function whoDeregisters(
  { id, name }: Balancer,
  attached: string[] | 'unknown',
): InstanceTarget['deregisteredBy'] {
  if (attached === 'unknown') return GENERATED_NAME.test(name) ? 'controller' : 'auto-scaling';
  if (attached.includes(id)) return 'auto-scaling';
  return CONTROLLER_NAME.test(name) ? 'controller' : 'nobody';
}

/** The load balancers whose targets are instances. All drains share one, so that they share its calls. */
export class InstanceBalancers {
  readonly #options: BalancerOptions;
  readonly #cache: BalancerCache;
  readonly #tracked = new Map<string, TrackedInstance>();
  readonly #leaving = new Set<string>();
  readonly #removals = new Map<string, Batched<never>>();

  constructor(options: BalancerOptions) {
    this.#options = options;
    this.#cache = new BalancerCache(options);
  }

  /** Where the instance is registered or draining. Reads are cached, so it is cheap to repeat. */
  find(instanceId: string, signal: AbortSignal): Promise<InstanceTarget[]> {
    return withTimeout(this.#options.clock, FIND_LIMIT_MS, signal, async (bound) => {
      const registeredIn = await this.#findRegistrations(instanceId, bound);
      this.#track(instanceId, registeredIn);
      const attached = registeredIn.size > 0 ? await this.#cache.attachedTo(instanceId) : [];
      const targets: InstanceTarget[] = [];
      for (const { balancer, registrations } of registeredIn.values()) {
        const facts = {
          deregisteredBy: whoDeregisters(balancer, attached),
          propagationMs: LOAD_BALANCERS[balancer.kind].propagation.ms,
          drainMs: await this.#cache.drainMs(balancer),
        } as const;
        for (const { instanceId: id, port, state } of registrations) {
          if (id === instanceId) targets.push({ ...balancer, port, state, ...facts });
        }
      }
      return targets;
    });
  }

  /**
   * The names of the balancers that it would leave with no healthy target, as of the latest `find`.
   * Call `leave` with no `await` in between, so that two instances cannot each count on the other.
   */
  lastHealthyIn(instanceId: string): string[] {
    const names: string[] = [];
    for (const { balancer, registrations } of this.#tracked.get(instanceId)?.registeredIn.values() ?? []) {
      const healthy = registrations.filter(({ state }) => state === 'healthy').map((each) => each.instanceId);
      const anotherStays = healthy.some((id) => id !== instanceId && !this.#leaving.has(id));
      if (healthy.includes(instanceId) && !anotherStays) names.push(balancer.name);
    }
    return names;
  }

  /** From now on, other instances do not count on this one. */
  leave(instanceId: string): void {
    this.#leaving.add(instanceId);
  }

  /** Takes back `leave`. */
  stay(instanceId: string): void {
    this.#leaving.delete(instanceId);
  }

  /** One bounded try, safe to repeat. Calls made together share one request for each balancer. */
  async deregister(
    target: Balancer & Pick<Target, 'port'>,
    instanceId: string,
    signal: AbortSignal,
  ): Promise<void> {
    const remove = this.#removals.get(target.id) ?? this.#removerFor(target);
    this.#removals.set(target.id, remove);
    await remove(JSON.stringify({ instanceId, port: target.port }), signal);
  }

  /** One bounded try, safe to repeat. */
  async register(
    target: Balancer & Pick<Target, 'port'>,
    instanceId: string,
    signal: AbortSignal,
  ): Promise<void> {
    const targets = [{ instanceId, port: target.port }];
    await apiOf(target).register(this.#options.aws, target.id, targets, signal).catch(ifGone(undefined));
  }

  async #findRegistrations(
    instanceId: string,
    signal: AbortSignal,
  ): Promise<TrackedInstance['registeredIn']> {
    const known = this.#tracked.get(instanceId)?.registeredIn;
    const all = await this.#cache.balancers(known ? MINUTE : 5 * SECOND);
    // The first call needs fresh reads of every balancer. Later ones need them only where the instance is registered.
    const othersMaxAgeMs = Math.max(5 * SECOND, all.length * MS_PER_READ) * (known ? 12 : 1);
    const ownMaxAgeMs = Math.max(SECOND, (known?.size ?? 0) * MS_PER_READ);
    const read = async (balancer: Balancer) => {
      const maxAgeMs = known?.has(balancer.id) ? ownMaxAgeMs : othersMaxAgeMs;
      const registrations = await this.#cache.registrations(balancer, maxAgeMs, () =>
        this.#instancesIn(balancer),
      );
      return { balancer, registrations };
    };
    const registeredIn: TrackedInstance['registeredIn'] = new Map();
    for (const some of chunks(all, READS_AT_ONCE)) {
      signal.throwIfAborted();
      const replies = await Promise.all(some.map(read));
      for (const reply of replies) {
        if (reply.registrations.some((each) => each.instanceId === instanceId))
          registeredIn.set(reply.balancer.id, reply);
      }
    }
    return registeredIn;
  }

  #track(instanceId: string, registeredIn: TrackedInstance['registeredIn']): void {
    const seenAt = this.#options.clock.monotonic();
    // Inserted afresh, so that the map runs from the least recently seen.
    this.#tracked.delete(instanceId);
    this.#tracked.set(instanceId, { registeredIn, seenAt });
    for (const [id, tracked] of this.#tracked) {
      if (seenAt - tracked.seenAt < HOUR) break;
      this.#tracked.delete(id);
      this.#leaving.delete(id);
    }
  }

  #instancesIn({ id }: Balancer): string[] {
    return [...this.#tracked]
      .filter(([, { registeredIn }]) => registeredIn.has(id))
      .map(([instanceId]) => instanceId);
  }

  #removerFor(balancer: Balancer): Batched<never> {
    return batched(MOST_DEREGISTRATIONS, async (keys, signal) => {
      const remove = (targets: Target[]) =>
        apiOf(balancer).deregister(this.#options.aws, balancer.id, targets, signal);
      const targets = keys.map((key) => JSON.parse(key) as Target);
      try {
        await remove(targets);
      } catch (error) {
        if (!isGone(error)) throw error;
        // One instance that has gone fails the whole request.
        if (targets.length > 1) for (const target of targets) await remove([target]).catch(ifGone(undefined));
      }
      return new Map<string, never>();
    });
  }
}
