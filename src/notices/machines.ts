import type { Instance } from '@aws-sdk/client-ec2';
import { batched } from '../aws/batch.ts';
import { pages, type Aws } from '../aws/calls.ts';
import type { FindMachine, Machine } from '../termination/cloud.ts';

const MOST_FILTER_VALUES = 200;
const GROUP_TAG = 'aws:autoscaling:groupName';

const STATES: Record<string, Machine['state']> = {
  'shutting-down': 'stopping',
  stopping: 'stopping',
  stopped: 'stopped',
  terminated: 'terminated',
};

/** Finds machines in EC2. With no `managedTag`, every one counts as managed. */
export function ec2Machines(aws: Aws, managedTag: string | undefined): FindMachine {
  return batched(MOST_FILTER_VALUES, async (ids, signal) => {
    // Asked for by id, one unknown instance would fail the whole call. A filter leaves it out.
    const Filters = [{ Name: 'instance-id', Values: ids }];
    const found = new Map<string, Machine>();
    for await (const { Reservations = [] } of pages(
      (NextToken) => aws.call('ec2:DescribeInstances', { Filters, MaxResults: 1000, NextToken }, signal),
      (page) => page.NextToken,
    )) {
      for (const instance of Reservations.flatMap(({ Instances = [] }) => Instances)) {
        const machine = machineOf(instance, managedTag);
        found.set(machine.instanceId, machine);
      }
    }
    return found;
  });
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
  };
}
