import type { InstanceStateName } from '@aws-sdk/client-ec2';
import { HOUR, MINUTE } from '../../../src/lib/time/duration.ts';
import type { Queue } from './queue.ts';
import { arnOf, atMost, known, page, Refusal, REGION, ZONE, type Api, type World } from './world.ts';

export const MANAGED_TAG = 'aws-node-termination-handler/managed';

export interface InstanceOptions {
  id?: string;
  /** By default, the managed tag. */
  tags?: Record<string, string>;
  /** By default, an hour ago. */
  launchedAt?: number;
  zone?: string;
  /** A service runs it, and the account hides such instances from calls that do not ask for them. */
  hidden?: boolean;
}

export interface Maintenance {
  id: string;
  instanceIds: string[];
  code: string;
  start: number;
  end: number;
  /** A cancelled event stays in instance metadata's list as `canceled`, or has `vanished` from it. */
  state: 'active' | 'canceled' | 'completed' | 'vanished';
}

export interface Instance extends Required<InstanceOptions> {
  state: InstanceStateName;
  spot?: { action: string; time: number };
  rebalancedAt?: number;
  maintenance: Maintenance[];
}

/** Instances, and the notices that EC2 and AWS Health send about them. */
export class Ec2 {
  readonly instances: Map<string, Instance> = new Map();
  /** The most that one reply holds, whatever is asked for. */
  pageSize = 1000;
  /** While a zone is down, only calls that name instances of other zones work. */
  zoneDown: string | undefined;
  readonly #world: World;
  readonly #queue: Queue;

  constructor(world: World, queue: Queue) {
    this.#world = world;
    this.#queue = queue;
  }

  add(options: InstanceOptions = {}): string {
    const { id = `i-${this.#world.hex(17)}`, tags = { [MANAGED_TAG]: '' } } = options;
    const { launchedAt = this.#world.clock.now() - HOUR, zone = ZONE, hidden = false } = options;
    this.instances.set(id, {
      id,
      tags: { ...tags },
      launchedAt,
      zone,
      hidden,
      state: 'running',
      maintenance: [],
    });
    return id;
  }

  terminate(id: string): void {
    if (known(this.instances, id).state !== 'terminated') this.#pass(id, 'shutting-down', 'terminated');
  }

  stop(id: string): void {
    if (known(this.instances, id).state === 'running') this.#pass(id, 'stopping', 'stopped');
  }

  start(id: string): void {
    const fresh = { launchedAt: this.#world.clock.now(), spot: undefined, rebalancedAt: undefined };
    Object.assign(known(this.instances, id), fresh);
    this.#pass(id, 'pending', 'running');
  }

  /** Warns of a spot interruption, and takes the instance after `noticeMs`. */
  interrupt(
    id: string,
    { action = 'terminate', noticeMs = 2 * MINUTE }: { action?: string; noticeMs?: number } = {},
  ): void {
    known(this.instances, id).spot = { action, time: this.#world.clock.now() + noticeMs };
    this.#publish(id, 'EC2 Spot Instance Interruption Warning', { 'instance-action': action });
    this.#world.after(noticeMs, () => (action === 'terminate' ? this.terminate(id) : this.stop(id)));
  }

  recommendRebalance(id: string): void {
    known(this.instances, id).rebalancedAt = this.#world.clock.now();
    this.#publish(id, 'EC2 Instance Rebalance Recommendation');
  }

  scheduleMaintenance(
    instanceIds: string[],
    options: Partial<Pick<Maintenance, 'code' | 'start' | 'end'>> = {},
  ): Maintenance {
    const {
      code = 'system-reboot',
      start = this.#world.clock.now() + HOUR,
      end = start + 2 * HOUR,
    } = options;
    const id = `instance-event-${this.#world.hex(17)}`;
    const event: Maintenance = { id, instanceIds, code, start, end, state: 'active' };
    for (const instanceId of instanceIds) known(this.instances, instanceId).maintenance.push(event);
    this.#publishHealth(event);
    return event;
  }

  endMaintenance(event: Maintenance, state: Maintenance['state'] = 'canceled'): void {
    event.state = state;
    this.#publishHealth(event);
  }

  readonly api: Api<'ec2'> = {
    'ec2:DescribeInstances': ({ InstanceIds = [], Filters = [], MaxResults = Infinity, ...input }) => {
      if (InstanceIds.length > 0 && MaxResults !== Infinity)
        throw new Refusal('InvalidParameterCombination', 'Instance ids cannot be used with maxResults');
      const zones = InstanceIds.map((id) => this.instances.get(id)?.zone);
      if (this.zoneDown !== undefined && (zones.length === 0 || zones.includes(this.zoneDown)))
        throw new Refusal('InternalError', 'An internal error has occurred', 500);
      const unknown = InstanceIds.find((id) => !this.instances.has(id));
      if (unknown)
        throw new Refusal('InvalidInstanceID.NotFound', `The instance ID '${unknown}' does not exist`);
      atMost(200, Filters.flatMap(({ Values = [] }) => Values).length, 'filter values');
      const matching = [...this.instances.values()].filter(
        (instance) =>
          (!instance.hidden || input.IncludeManagedResources === true) &&
          (InstanceIds.length === 0 || InstanceIds.includes(instance.id)) &&
          Filters.every(({ Name = '', Values }) =>
            valuesOf(instance, Name).some((value) => Values?.includes(value)),
          ),
      );
      const [instances, next] = page(matching, Math.min(MaxResults, this.pageSize), input.NextToken);
      const Reservations = instances.map(({ id, state, launchedAt, tags, zone }) => ({
        Instances: [
          {
            InstanceId: id,
            InstanceType: 'm5.large' as const,
            State: { Name: state },
            LaunchTime: new Date(launchedAt),
            PrivateIpAddress: '192.0.2.10',
            Placement: { AvailabilityZone: zone },
            Tags: Object.entries(tags).map(([Key, Value]) => ({ Key, Value })),
          },
        ],
      }));
      return { Reservations, NextToken: next };
    },
  };

  #pass(id: string, ...states: InstanceStateName[]): void {
    for (const state of states) {
      known(this.instances, id).state = state;
      this.#world.record(id, 'instance', state);
      this.#publish(id, 'EC2 Instance State-change Notification', { state });
    }
  }

  #publish(id: string, type: string, detail: object = {}): void {
    this.#queue.publish('aws.ec2', type, [arnOf('ec2', `instance/${id}`)], { 'instance-id': id, ...detail });
  }

  #publishHealth({ id, instanceIds, code, start, end, state }: Maintenance): void {
    const eventTypeCode = `AWS_EC2_${code.toUpperCase().replaceAll('-', '_')}_SCHEDULED`;
    this.#queue.publish('aws.health', 'AWS Health Event', instanceIds, {
      eventArn: `arn:aws:health:${REGION}::event/EC2/${eventTypeCode}/${id}`,
      service: 'EC2',
      eventTypeCode,
      eventTypeCategory: 'scheduledChange',
      statusCode: state === 'active' ? 'upcoming' : 'closed',
      eventRegion: REGION,
      startTime: new Date(start).toUTCString(),
      endTime: new Date(end).toUTCString(),
      affectedEntities: instanceIds.map((entityValue) => ({ entityValue })),
    });
  }
}

function valuesOf({ id, state, tags }: Instance, filter: string): string[] {
  if (filter === 'instance-id') return [id];
  if (filter === 'instance-state-name') return [state];
  if (filter === 'tag-key') return Object.keys(tags);
  if (filter.startsWith('tag:')) return [tags[filter.slice('tag:'.length)] ?? []].flat();
  throw new Refusal('InvalidParameterValue', `The filter '${filter}' is invalid`);
}
