import { HOUR } from '../../../src/lib/time/duration.ts';
import type { Queue } from './queue.ts';
import { ACCOUNT, arnOf, Refusal, type World } from './world.ts';

export type Result = 'CONTINUE' | 'ABANDON';

export interface HookOptions {
  name: string;
  transition?: 'launch' | 'terminate';
  /** Any length, where AWS wants 30 s to 2 h. */
  timeoutMs?: number;
  /** By default as on AWS: 100 timeouts, and at most 48 h. */
  globalTimeoutMs?: number;
  defaultResult?: Result;
  /** Where it sends its own notification. `topic` leads to the queue, and the last three do not. */
  target?: 'none' | 'queue' | 'topic' | 'other-queue' | 'other-topic' | 'eks-asg-lifecycle-hook-topic';
  /** A rule passes its event to the queue. By default, only if it has no target. */
  eventBridge?: boolean;
}

export interface Hook extends Required<HookOptions> {
  group: string;
  targetArn?: string;
}

export interface LifecycleAction {
  instanceId: string;
  group: string;
  hook: string;
  token: string;
  startedAt: number;
  heartbeats: number[];
  /** The result that completed it; or it `expired`; or another hook's `ABANDON` or the instance's death `cut` it. */
  outcome?: Result | 'expired' | 'cut';
  endedAt?: number;
}

interface OpenAction {
  action: LifecycleAction;
  restartTimer(): void;
  end(outcome: LifecycleAction['outcome'], result?: Result): void;
}

export const TRANSITIONS = {
  launch: 'autoscaling:EC2_INSTANCE_LAUNCHING',
  terminate: 'autoscaling:EC2_INSTANCE_TERMINATING',
} as const;

/** Lifecycle hooks and their actions. */
export class Hooks {
  readonly all: Hook[] = [];
  readonly actions: LifecycleAction[] = [];
  readonly #open = new Set<OpenAction>();
  readonly #world: World;
  readonly #queue: Queue;

  constructor(world: World, queue: Queue) {
    this.#world = world;
    this.#queue = queue;
  }

  add(group: string, options: HookOptions): void {
    const { timeoutMs = HOUR, target = 'none' } = options;
    const globalTimeoutMs = Math.min(100 * timeoutMs, 48 * HOUR);
    const elsewhere = arnOf(target === 'other-queue' ? 'sqs' : 'sns', target);
    const targetArn = target === 'none' ? undefined : target === 'queue' ? this.#queue.arn : elsewhere;
    const usual = {
      transition: 'terminate',
      defaultResult: 'ABANDON',
      eventBridge: target === 'none',
    } as const;
    const hook = { ...usual, timeoutMs, globalTimeoutMs, target, ...options, group, targetArn };
    this.all.push(hook);
    this.#sendToTarget(hook, { Event: 'autoscaling:TEST_NOTIFICATION', AutoScalingGroupName: group });
  }

  /** Opens an action for each hook, side by side, and calls back once all have ended or one abandons. */
  hold(instanceId: string, hooks: Hook[], route: object, done: (result: Result) => void): void {
    let left = hooks.length;
    for (const hook of hooks) {
      this.#begin(instanceId, hook, route, (result) => {
        if (result === 'ABANDON') this.cut(instanceId);
        if (result === 'ABANDON' || --left === 0) done(result);
      });
    }
  }

  cut(instanceId: string): void {
    for (const open of this.#open) if (open.action.instanceId === instanceId) open.end('cut');
  }

  /** Takes a heartbeat, or with a result a completion. */
  answer(group?: string, hook?: string, instanceId?: string, result?: Result): void {
    const open = [...this.#open].find(
      ({ action }) => action.instanceId === instanceId && action.group === group && action.hook === hook,
    );
    if (!open)
      throw new Refusal('ValidationError', `No active Lifecycle Action found with instance ID ${instanceId}`);
    if (result) return open.end(result, result);
    open.action.heartbeats.push(this.#world.clock.now());
    open.restartTimer();
  }

  #begin(instanceId: string, hook: Hook, route: object, done: (result: Result) => void): void {
    const world = this.#world;
    const { group, name, transition } = hook;
    const action: LifecycleAction = {
      instanceId,
      group,
      hook: name,
      token: world.uuid(),
      startedAt: world.clock.now(),
      heartbeats: [],
    };
    const expire = () => open.end('expired', hook.defaultResult);
    const stopGlobalTimer = world.after(hook.globalTimeoutMs, expire);
    let stopTimer = world.after(hook.timeoutMs, expire);
    const open: OpenAction = {
      action,
      restartTimer() {
        stopTimer();
        stopTimer = world.after(hook.timeoutMs, expire);
      },
      end: (outcome, result) => {
        stopTimer();
        stopGlobalTimer();
        this.#open.delete(open);
        Object.assign(action, { outcome, endedAt: world.clock.now() });
        if (result) done(result);
      },
    };
    this.#open.add(open);
    this.actions.push(action);
    const detail = {
      LifecycleActionToken: action.token,
      AutoScalingGroupName: group,
      LifecycleHookName: name,
      EC2InstanceId: instanceId,
      LifecycleTransition: TRANSITIONS[transition],
      ...route,
    };
    this.#sendToTarget(hook, detail);
    if (!hook.eventBridge) return;
    this.#queue.publish('aws.autoscaling', `EC2 Instance-${transition} Lifecycle Action`, [], detail);
  }

  #sendToTarget({ target, targetArn }: Hook, detail: object): void {
    const [Time, id] = [new Date(this.#world.clock.now()).toISOString(), this.#world.uuid()];
    const body = { Service: 'AWS Auto Scaling', Time, AccountId: ACCOUNT, RequestId: id, ...detail };
    if (target === 'queue') this.#queue.notify(body);
    if (target !== 'topic') return;
    const Message = JSON.stringify(body);
    this.#queue.notify({
      Type: 'Notification',
      MessageId: id,
      TopicArn: targetArn,
      Timestamp: Time,
      Message,
    });
  }
}
