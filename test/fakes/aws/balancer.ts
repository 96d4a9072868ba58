import { MINUTE } from '../../../src/lib/time/duration.ts';
import { arnOf, type World } from './world.ts';

export interface BalancerOptions {
  name: string;
  /** The first two are ELBv2 target groups. */
  kind?: 'application' | 'network' | 'classic';
  targetType?: 'instance' | 'ip';
  port?: number;
  /** How long a deregistered target shows `draining`. */
  deregistrationMs?: number;
  /** How long new connections still reach it. */
  lateConnectionsMs?: number;
  /** How long a new target shows `initial`. */
  registrationMs?: number;
  healthCheck?: { intervalSeconds: number; timeoutSeconds: number; unhealthyThreshold: number };
  /** Further attributes for a target group to report. */
  attributes?: Record<string, string>;
  /** Healthy from the start. */
  targets?: string[];
}

export interface Target {
  id: string;
  port: number;
  state: 'initial' | 'healthy' | 'unhealthy' | 'draining';
}

/** A target group or a classic load balancer. */
export class Balancer {
  readonly arn: string;
  readonly settings: Required<BalancerOptions>;
  readonly #world: World;
  readonly #targets = new Map<string, Target>();
  /** Outlives a target's entry where connections come later than its deregistration delay. */
  readonly #routed = new Map<string, Target>();

  constructor(world: World, options: BalancerOptions) {
    this.#world = world;
    this.arn = arnOf('elasticloadbalancing', `targetgroup/${options.name}/${world.hex(16)}`);
    this.settings = {
      kind: 'network',
      targetType: 'instance',
      port: 80,
      deregistrationMs: 5 * MINUTE,
      lateConnectionsMs: 0,
      registrationMs: 0,
      healthCheck: { intervalSeconds: 30, timeoutSeconds: 10, unhealthyThreshold: 2 },
      attributes: {},
      targets: [],
      ...options,
    };
    for (const id of this.settings.targets) this.#enter({ id, port: this.settings.port, state: 'healthy' });
  }

  get targets(): Target[] {
    return [...this.#targets.values()];
  }

  /** The targets that get new connections now. */
  get routed(): Target[] {
    return [...this.#routed.values()];
  }

  register(id: string, port: number = this.settings.port): void {
    const present = this.#targets.get(keyOf({ id, port }));
    if (present && present.state !== 'draining') return;
    const { registrationMs } = this.settings;
    const target: Target = { id, port, state: registrationMs > 0 ? 'initial' : 'healthy' };
    this.#enter(target);
    if (registrationMs === 0) return;
    this.#world.after(registrationMs, () => {
      if (target.state === 'initial') this.#enter(Object.assign(target, { state: 'healthy' }));
    });
  }

  /** With no port, on every port. */
  deregister(id: string, port?: number): void {
    for (const target of this.#inService(id)) {
      if (port !== undefined && target.port !== port) continue;
      target.state = 'draining';
      this.#world.record(id, this.settings.name, 'draining');
      this.#dropLater(this.#routed, target, this.settings.lateConnectionsMs, 'no-new-connections');
      this.#dropLater(this.#targets, target, this.settings.deregistrationMs, 'unused');
    }
  }

  setHealth(id: string, state: 'healthy' | 'unhealthy'): void {
    for (const target of this.#inService(id)) this.#enter(Object.assign(target, { state }));
  }

  #inService(id: string): Target[] {
    return this.targets.filter((target) => target.id === id && target.state !== 'draining');
  }

  #enter(target: Target): void {
    this.#targets.set(keyOf(target), target);
    if (target.state === 'healthy') this.#routed.set(keyOf(target), target);
    else this.#routed.delete(keyOf(target));
    this.#world.record(target.id, this.settings.name, target.state);
  }

  #dropLater(from: Map<string, Target>, target: Target, delayMs: number, change: string): void {
    this.#world.after(delayMs, () => {
      // It may have been registered again since.
      if (from.get(keyOf(target)) !== target) return;
      from.delete(keyOf(target));
      this.#world.record(target.id, this.settings.name, change);
    });
  }
}

function keyOf({ id, port }: Pick<Target, 'id' | 'port'>): string {
  return `${id}:${port}`;
}
