import type { DescribeInstancesRequest, Instance } from '@aws-sdk/client-ec2';
import { batched } from './api/batch.ts';
import { pages, type Aws } from './api/calls.ts';
import { AwsError, NO_CREDENTIALS } from './api/errors.ts';
import { memberFinder } from './api/members.ts';
import type { FindMachine, Machine } from '../../core/cloud.ts';

const MOST_FILTER_VALUES = 200;
/** An instance's description takes several kilobytes, so pages are kept well under the 1,000 allowed. */
const PAGE_SIZE = 200;
/** Keeps an outage of all of EC2 from costing one call for each instance. */
const MOST_SINGLE_CALLS = 10;
const GROUP_TAG = 'aws:autoscaling:groupName';

const STATES: Record<string, Machine['state']> = {
  'shutting-down': 'stopping',
  stopping: 'stopping',
  stopped: 'stopped',
  terminated: 'terminated',
};

type Found = Map<string, Machine | Error>;

/** Finds machines in EC2. With no `managedTag`, every one counts as managed. */
export function ec2Machines(aws: Aws, managedTag: string | undefined): FindMachine {
  const find = batched(MOST_FILTER_VALUES, async (ids, signal): Promise<Found> => {
    try {
      // Asked for by id, one unknown instance would fail the whole call. A filter leaves it out.
      const machines = await readMachines(aws, filtered({ 'instance-id': ids }), managedTag, signal);
      return new Map(machines.map((machine) => [machine.instanceId, machine]));
    } catch (error) {
      if (!(error instanceof AwsError) || error.code === NO_CREDENTIALS) throw error;
      return readByZone(aws, { ids, managedTag, failure: error }, signal);
    }
  });
  return async (instanceId, signal) => {
    const found = await find(instanceId, signal);
    if (found instanceof Error) throw found;
    return found;
  };
}

/** Every running machine that carries the tag. */
export function taggedMachines(aws: Aws, tag: string, signal: AbortSignal): Promise<Machine[]> {
  return readMachines(aws, filtered({ 'tag-key': [tag], 'instance-state-name': ['running'] }), tag, signal);
}

/**
 * While one zone is down, EC2 answers only calls that name instances of the other zones by id. Auto Scaling tells
 * which zone each is in. Those that are still not found keep the `failure`.
 */
async function readByZone(
  aws: Aws,
  { ids, managedTag, failure }: { ids: string[]; managedTag: string | undefined; failure: Error },
  signal: AbortSignal,
): Promise<Found> {
  const findMember = memberFinder(aws);
  const zones = new Map<string, string[]>();
  const alone: string[][] = [];
  await Promise.all(
    ids.map(async (id) => {
      const member = ids.length > 1 ? await findMember(id, signal).catch(() => undefined) : undefined;
      if (member?.zone) zones.set(member.zone, [...(zones.get(member.zone) ?? []), id]);
      else alone.push([id]);
    }),
  );
  const found: Found = new Map(ids.map((id) => [id, failure]));
  await Promise.allSettled(
    [...zones.values(), ...alone.slice(0, MOST_SINGLE_CALLS)].map(async (InstanceIds) => {
      for (const machine of await readMachines(aws, { InstanceIds }, managedTag, signal))
        found.set(machine.instanceId, machine);
    }),
  );
  return found;
}

function filtered(filters: Record<string, string[]>): DescribeInstancesRequest {
  const Filters = Object.entries(filters).map(([Name, Values]) => ({ Name, Values }));
  return { Filters, MaxResults: PAGE_SIZE };
}

async function readMachines(
  aws: Aws,
  request: DescribeInstancesRequest,
  managedTag: string | undefined,
  signal: AbortSignal,
): Promise<Machine[]> {
  // An account can hide the instances that a service runs for it, such as those of EKS Auto Mode.
  const input = { ...request, IncludeManagedResources: true };
  const machines: Machine[] = [];
  for await (const { Reservations = [] } of pages(aws, 'ec2:DescribeInstances', input, signal)) {
    for (const { Instances = [] } of Reservations)
      machines.push(...Instances.map((each) => machineOf(each, managedTag)));
  }
  // Each parsed string is a slice that keeps its whole reply in memory, and machines are kept for minutes.
  return structuredClone(machines);
}

function machineOf(instance: Instance, managedTag: string | undefined): Machine {
  const tag = (key: string) => instance.Tags?.find(({ Key }) => Key === key);
  return {
    instanceId: instance.InstanceId ?? '',
    state: STATES[instance.State?.Name ?? ''] ?? 'running',
    startedAt: instance.LaunchTime?.getTime() ?? 0,
    managed: managedTag === undefined || tag(managedTag) !== undefined,
    group: tag(GROUP_TAG)?.Value,
    instanceType: instance.InstanceType,
    zone: instance.Placement?.AvailabilityZone,
    addresses: {
      localHostname: instance.PrivateDnsName,
      localIp: instance.PrivateIpAddress,
      publicHostname: instance.PublicDnsName,
      publicIp: instance.PublicIpAddress,
    },
  };
}
