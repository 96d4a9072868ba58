import type { LifecycleState } from '@aws-sdk/client-auto-scaling';
import type { Balancer } from './balancer.ts';
import { MANAGED_TAG, type Ec2, type InstanceOptions } from './ec2.ts';
import type { HookOptions, Hooks, Result } from './hooks.ts';
import { known, ZONE, type World } from './world.ts';

export interface GroupOptions {
  name: string;
  hooks?: HookOptions[];
  /** Passed on to its instances. By default, the managed tag. */
  tags?: Record<string, string>;
  /** Attached to the group, which takes an instance out of them during `Terminating`. */
  balancers?: Balancer[];
  /** How long `Terminating` lasts; by default, the balancers' longest delay. `Infinity` waits for `endTerminating`. */
  terminatingMs?: number;
  retainsAbandoned?: boolean;
  /** A scale-in stops the instance and keeps it in the warm pool. */
  reuseOnScaleIn?: boolean;
}

export interface Member {
  id: string;
  group: GroupOptions;
  zone: string;
  state: LifecycleState;
  /** The steady state that it is heading for. */
  goal: string;
}

export interface Activity {
  member: Member;
  description: string;
  startedAt: number;
  endedAt?: number;
}

type Place = 'EC2' | 'AutoScalingGroup' | 'WarmPool';

/** Auto Scaling groups, and the life cycle of their instances. */
export class Groups {
  readonly all: Map<string, GroupOptions> = new Map();
  readonly members: Map<string, Member> = new Map();
  readonly activities: Activity[] = [];
  readonly #world: World;
  readonly #ec2: Ec2;
  readonly #hooks: Hooks;

  constructor(world: World, ec2: Ec2, hooks: Hooks) {
    this.#world = world;
    this.#ec2 = ec2;
    this.#hooks = hooks;
    world.listeners.push(({ instanceId, of, state }) => {
      const member = this.members.get(instanceId);
      if (member && of === 'instance' && state === 'terminated') this.#remove(member);
    });
  }

  add(group: GroupOptions): void {
    this.all.set(group.name, group);
    for (const hook of group.hooks ?? []) this.#hooks.add(group.name, hook);
  }

  /** Adds an instance that is already in service. */
  addInstance(name: string, options: InstanceOptions = {}): string {
    const member = this.#join(name, options);
    this.#serve(member);
    return member.id;
  }

  /** Launches an instance through the launch hooks, into service or the warm pool. */
  launch(name: string, { warm = false, ...options }: InstanceOptions & { warm?: boolean } = {}): string {
    const member = this.#join(name, { launchedAt: this.#world.clock.now(), ...options });
    this.#bringUp(member, 'EC2', warm ? 'WarmPool' : 'AutoScalingGroup');
    return member.id;
  }

  /** Brings an instance back from the warm pool. */
  wake(id: string): void {
    this.#ec2.start(id);
    this.#bringUp(known(this.members, id), 'WarmPool', 'AutoScalingGroup');
  }

  scaleIn(id: string): void {
    const member = known(this.members, id);
    const { balancers = [], reuseOnScaleIn, terminatingMs } = member.group;
    member.goal = reuseOnScaleIn ? 'Warmed:Stopped' : 'Terminated';
    this.#begin(member, `${reuseOnScaleIn ? 'Returning to the warm pool' : 'Terminating'} EC2 instance`);
    this.#enter(member, reuseOnScaleIn ? 'Warmed:Pending' : 'Terminating');
    for (const balancer of balancers) balancer.deregister(id);
    const delayMs =
      terminatingMs ?? Math.max(0, ...balancers.map(({ settings }) => settings.deregistrationMs));
    if (delayMs === 0) this.endTerminating(id);
    else this.#world.after(delayMs, () => this.endTerminating(id));
  }

  /** An instance refresh that keeps the instance: the termination hooks, a reboot, and then the launch hooks. */
  replaceRootVolume(id: string, replacingMs: number): void {
    const member = known(this.members, id);
    this.#begin(member, 'Replacing the root volume of EC2 instance');
    this.#enter(member, 'ReplacingRootVolume');
    this.#pass(member, 'terminate', 'AutoScalingGroup', 'AutoScalingGroup', () => {
      this.#enter(member, 'ReplacingRootVolume:Proceed');
      this.#world.after(replacingMs, () => {
        this.#enter(member, 'RootVolumeReplaced');
        this.#bringUp(member, 'AutoScalingGroup', 'AutoScalingGroup');
      });
    });
  }

  /** Moves on to the termination hooks, now. */
  endTerminating(id: string): void {
    const member = this.members.get(id);
    if (member?.state !== 'Terminating' && member?.state !== 'Warmed:Pending') return;
    const { state, group } = member;
    this.#pass(
      member,
      'terminate',
      'AutoScalingGroup',
      group.reuseOnScaleIn ? 'WarmPool' : 'EC2',
      (result) => {
        if (result === 'ABANDON' && group.retainsAbandoned) return this.#rest(member, `${state}:Retained`);
        this.#enter(member, `${state}:Proceed`);
        if (group.reuseOnScaleIn) this.#park(member);
        else this.#ec2.terminate(id);
      },
    );
  }

  #join(name: string, options: InstanceOptions): Member {
    const group = known(this.all, name);
    const tags = {
      ...(options.tags ?? group.tags ?? { [MANAGED_TAG]: '' }),
      'aws:autoscaling:groupName': name,
    };
    const member: Member = {
      id: this.#ec2.add({ ...options, tags }),
      group,
      zone: options.zone ?? ZONE,
      state: 'Pending',
      goal: 'InService',
    };
    this.members.set(member.id, member);
    return member;
  }

  #bringUp(member: Member, from: Place, to: Place): void {
    const state = to === 'WarmPool' ? 'Warmed:Pending' : 'Pending';
    member.goal = to === 'WarmPool' ? 'Warmed:Stopped' : 'InService';
    this.#begin(member, 'Launching a new EC2 instance');
    this.#enter(member, state);
    this.#pass(member, 'launch', from, to, (result) => {
      if (result === 'ABANDON') return this.#ec2.terminate(member.id);
      this.#enter(member, `${state}:Proceed`);
      if (to === 'WarmPool') this.#park(member);
      else this.#serve(member);
    });
  }

  #pass(
    member: Member,
    transition: string,
    Origin: Place,
    Destination: Place,
    done: (result: Result) => void,
  ): void {
    const hooks = this.#hooks.all.filter(
      (hook) => hook.group === member.group.name && hook.transition === transition,
    );
    if (hooks.length === 0) return done('CONTINUE');
    this.#enter(member, `${member.state}:Wait` as LifecycleState);
    this.#hooks.hold(member.id, hooks, { Origin, Destination }, done);
  }

  #serve(member: Member): void {
    for (const balancer of member.group.balancers ?? []) balancer.register(member.id);
    this.#rest(member, 'InService');
  }

  #park(member: Member): void {
    this.#ec2.stop(member.id);
    this.#rest(member, 'Warmed:Stopped');
  }

  #remove(member: Member): void {
    this.#hooks.cut(member.id);
    this.members.delete(member.id);
    this.#rest(member, 'Terminated');
  }

  #begin(member: Member, what: string): void {
    this.activities.unshift({
      member,
      description: `${what}: ${member.id}`,
      startedAt: this.#world.clock.now(),
    });
  }

  #rest(member: Member, state: LifecycleState): void {
    for (const activity of this.activities)
      if (activity.member === member) activity.endedAt ??= this.#world.clock.now();
    this.#enter(member, state);
  }

  #enter(member: Member, state: LifecycleState): void {
    member.state = state;
    this.#world.record(member.id, 'lifecycle', state);
  }
}
