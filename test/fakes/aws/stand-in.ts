import { permissionFor, type Aws, type AwsCall } from '../../../src/clouds/aws/api/calls.ts';
import { awsOver, type Transport } from '../../../src/clouds/aws/api/client.ts';
import type { Clock } from '../../../src/lib/time/clock.ts';
import { TokenBucket, type Rate } from '../../../src/lib/time/token-bucket.ts';
import { aborted } from '../../../src/lib/time/wait.ts';
import { classicApi, targetGroupApi } from './balancer-api.ts';
import { Balancer, type BalancerOptions } from './balancer.ts';
import { Ec2 } from './ec2.ts';
import { autoScalingApi } from './groups-api.ts';
import { Groups } from './groups.ts';
import { Hooks } from './hooks.ts';
import { Metadata } from './metadata.ts';
import { Queue } from './queue.ts';
import { Refusal, REGION, World, type Change } from './world.ts';

export interface CallRecord {
  at: number;
  call: AwsCall;
  /** The IAM action that it needs. */
  permission: string;
  input: object;
  /** The code that it was refused with. */
  error?: string;
}

export type Fault = 'denied' | 'throttled' | 'error' | 'silence';

/** A stand-in for the parts of AWS that lastcall uses. It runs on the given clock and does no I/O. */
export class AwsStandIn {
  readonly queue: Queue;
  readonly ec2: Ec2;
  readonly hooks: Hooks;
  readonly groups: Groups;
  readonly metadata: Metadata;
  readonly calls: CallRecord[] = [];
  readonly changes: Change[];
  /** Calls the model directly, in place of the SDK. */
  readonly aws: Aws;
  readonly #world: World;
  readonly #balancers: Balancer[] = [];
  readonly #faults = new Set<{ permission: string; fault: Fault; times: number }>();
  readonly #limits = new Map<string, TokenBucket>();
  readonly #handlers: Partial<Record<string, (input: never, signal: AbortSignal) => unknown>>;

  constructor(clock: Clock) {
    const world = new World(clock);
    this.#world = world;
    this.changes = world.changes;
    this.queue = new Queue(world);
    this.ec2 = new Ec2(world, this.queue);
    this.hooks = new Hooks(world, this.queue);
    this.groups = new Groups(world, this.ec2, this.hooks);
    this.metadata = new Metadata(world, this.ec2, this.groups);
    this.aws = awsOver(clock, REGION, this.handle);
    this.#handlers = {
      ...this.queue.api,
      ...this.ec2.api,
      ...autoScalingApi(this.groups, this.hooks),
      ...targetGroupApi(this.#balancers),
      ...classicApi(this.#balancers),
    };
  }

  addBalancer(options: BalancerOptions): Balancer {
    const balancer = new Balancer(this.#world, options);
    this.#balancers.push(balancer);
    return balancer;
  }

  /** Fails the calls that need an IAM action, or any that starts with the text. Returns what ends the fault. */
  fail(permission: string, fault: Fault, times = Infinity): () => void {
    const entry = { permission, fault, times };
    this.#faults.add(entry);
    return () => void this.#faults.delete(entry);
  }

  /** Throttles the calls to a service, such as `ec2`, beyond this rate. */
  limit(service: string, rate: Rate): void {
    this.#limits.set(service, new TokenBucket(this.#world.clock, rate));
  }

  onChange(listener: (change: Change) => void): void {
    this.#world.listeners.push(listener);
  }

  /** Calls back when an instance loses its power, by termination or a stop. */
  onDeath(listener: (instanceId: string) => void): void {
    this.onChange(({ instanceId, of, state }) => {
      if (of === 'instance' && (state === 'terminated' || state === 'stopped')) listener(instanceId);
    });
  }

  /** Stops every timer. */
  close(): void {
    this.#world.close();
  }

  readonly handle: Transport = async (call, input, signal) => {
    const record: CallRecord = { at: this.#world.clock.now(), call, permission: permissionFor(call), input };
    this.calls.push(record);
    try {
      const fault = [...this.#faults].find(({ permission }) => record.permission.startsWith(permission));
      if (fault && --fault.times === 0) this.#faults.delete(fault);
      if (fault?.fault === 'silence') await aborted(signal);
      if (fault) throw refusalFor(record.permission, fault.fault);
      const bucket = this.#limits.get(record.permission.split(':')[0] ?? '');
      if (bucket && bucket.waitMs > 0) throw refusalFor(record.permission, 'throttled');
      bucket?.take();
      const handler = this.#handlers[call];
      if (!handler) throw new Refusal('InvalidAction', `The stand-in does not model ${call}`);
      return await handler(input as never, signal);
    } catch (error) {
      if (error instanceof Error) record.error = error.name;
      throw error;
    }
  };
}

function refusalFor(permission: string, fault: Fault): Refusal {
  const [service] = permission.split(':');
  if (fault === 'denied') {
    const code = service === 'ec2' ? 'UnauthorizedOperation' : 'AccessDenied';
    return new Refusal(code, `User: lastcall is not authorized to perform: ${permission}`, 403);
  }
  if (fault !== 'throttled') return new Refusal('InternalFailure', 'An internal error occurred', 500);
  if (service === 'ec2') return new Refusal('RequestLimitExceeded', 'Request limit exceeded.', 503);
  return new Refusal(service === 'sqs' ? 'RequestThrottled' : 'Throttling', 'Rate exceeded');
}
