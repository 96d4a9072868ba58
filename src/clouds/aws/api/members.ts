import { batched, type Batched } from './batch.ts';
import { pages, type Aws } from './calls.ts';

const MOST_INSTANCES = 50;

export interface Member {
  instanceId: string;
  group: string;
  /** Auto Scaling's `LifecycleState`. The list grows, so any text can appear. */
  state: string;
  zone?: string;
}

/** Finds an instance's Auto Scaling group and its state there. Calls made together share one request. */
export function memberFinder(aws: Aws): Batched<Member> {
  return batched(MOST_INSTANCES, async (InstanceIds, signal) => {
    const members = new Map<string, Member>();
    for await (const page of pages(
      aws,
      'autoscaling:DescribeAutoScalingInstances',
      { InstanceIds },
      signal,
    )) {
      for (const instance of page.AutoScalingInstances ?? []) {
        const instanceId = instance.InstanceId ?? '';
        members.set(instanceId, {
          instanceId,
          group: instance.AutoScalingGroupName ?? '',
          state: instance.LifecycleState ?? '',
          zone: instance.AvailabilityZone,
        });
      }
    }
    return members;
  });
}
