import type { Activity, AutoScalingGroup, LifecycleHook } from '@aws-sdk/client-auto-scaling';
import { batched } from '../api/batch.ts';
import { pages, type Aws } from '../api/calls.ts';
import { AwsError } from '../api/errors.ts';
import { memberFinder } from '../api/members.ts';
import { isArnOf, type QueueAddress } from '../api/queue-url.ts';
import { FIGURES, TIMEOUTS_PER_HOLD } from '../../../budget/figures.ts';
import type { Action, ActionReply, AutoScaling, Group, Hook } from './auto-scaling.ts';
import { chunks } from '../../../lib/collections/chunks.ts';
import { SECOND } from '../../../lib/time/duration.ts';

const MOST_GROUPS = 100;
const MOST_ACTIVITIES = 100;
const EKS_TOPIC = 'eks-asg-lifecycle-hook-topic';

/** Auto Scaling on AWS. `queue` is the one that the agent reads, if any. */
export function awsAutoScaling(aws: Aws, queue?: QueueAddress): AutoScaling {
  const activityStarts = batched(1, async ([group = ''], signal) => {
    return new Map([[group, await readActivityStarts(aws, group, signal)]]);
  });
  return {
    groups: (names, signal) => readGroups(aws, names, signal),
    member: memberFinder(aws),
    async hooks(group, signal) {
      const reply = await aws.call(
        'autoscaling:DescribeLifecycleHooks',
        { AutoScalingGroupName: group },
        signal,
      );
      return (reply.LifecycleHooks ?? []).map((hook) => hookOf(hook, queue));
    },
    activityStart: async ({ group, instanceId }, signal) =>
      (await activityStarts(group, signal))?.get(instanceId),
    heartbeat: (action, signal) =>
      replyTo(aws.call('autoscaling:RecordLifecycleActionHeartbeat', addressOf(action), signal)),
    complete(action, result, signal) {
      const input = { ...addressOf(action), LifecycleActionResult: result };
      return replyTo(aws.call('autoscaling:CompleteLifecycleAction', input, signal));
    },
  };
}

async function readGroups(aws: Aws, names: readonly string[] | 'all', signal: AbortSignal): Promise<Group[]> {
  const groups: Group[] = [];
  const batches = names === 'all' ? [undefined] : chunks([...new Set(names)], MOST_GROUPS);
  // One after another, keeping only what is needed: a page can describe thousands of instances.
  for (const AutoScalingGroupNames of batches) {
    const input = { AutoScalingGroupNames, MaxRecords: MOST_GROUPS };
    for await (const page of pages(aws, 'autoscaling:DescribeAutoScalingGroups', input, signal)) {
      groups.push(...(page.AutoScalingGroups ?? []).map(groupOf));
    }
  }
  return groups;
}

function groupOf({ AutoScalingGroupName: name = '', Instances = [], ...group }: AutoScalingGroup): Group {
  return {
    name,
    retainsAbandoned: group.InstanceLifecyclePolicy?.RetentionTriggers?.TerminateHookAbandon === 'retain',
    members: Instances.map(({ InstanceId = '', LifecycleState }) => ({
      instanceId: InstanceId,
      group: name,
      state: LifecycleState ?? '',
    })),
  };
}

/** When each instance's unfinished activity began. An activity names its instance only in its description. */
async function readActivityStarts(
  aws: Aws,
  group: string,
  signal: AbortSignal,
): Promise<Map<string, number>> {
  const input = { AutoScalingGroupName: group, MaxRecords: MOST_ACTIVITIES };
  const starts = new Map<string, number>();
  for await (const { Activities = [] } of pages(
    aws,
    'autoscaling:DescribeScalingActivities',
    input,
    signal,
  )) {
    for (const { Description = '', StartTime } of Activities.filter((activity) => !isFinished(activity))) {
      const [id] = /\bi-[0-9a-z]+/.exec(Description) ?? [];
      if (id && StartTime) starts.set(id, Math.max(StartTime.getTime(), starts.get(id) ?? 0));
    }
    // Unfinished activities come first, and six weeks of finished ones follow.
    if (Activities.some(isFinished)) break;
  }
  return starts;
}

function isFinished({ StatusCode }: Activity): boolean {
  return StatusCode === 'Successful' || StatusCode === 'Failed' || StatusCode === 'Cancelled';
}

function hookOf(hook: LifecycleHook, queue: QueueAddress | undefined): Hook {
  // An emulator may leave the timeouts out, and zero would end the hold as it began.
  const timeoutMs = (hook.HeartbeatTimeout ?? 0) * SECOND || FIGURES.defaultHookTimeout.ms;
  const longestMs = Math.min(timeoutMs * TIMEOUTS_PER_HOLD, FIGURES.longestHold.ms);
  return {
    name: hook.LifecycleHookName ?? '',
    transition: hook.LifecycleTransition === 'autoscaling:EC2_INSTANCE_LAUNCHING' ? 'launch' : 'terminate',
    timeoutMs,
    globalTimeoutMs: (hook.GlobalTimeout ?? 0) * SECOND || longestMs,
    abandonsOnTimeout: hook.DefaultResult !== 'CONTINUE',
    target: targetOf(hook.NotificationTargetARN, queue),
  };
}

function targetOf(arn: string | undefined, queue: QueueAddress | undefined): Hook['target'] {
  if (!arn) return 'none';
  if (queue && isArnOf(queue, arn)) return 'our-queue';
  if (arn.endsWith(`:${EKS_TOPIC}`)) return 'eks';
  return arn.split(':')[2] === 'sns' ? 'topic' : 'other';
}

function addressOf({ group, hook, instanceId }: Action) {
  return { AutoScalingGroupName: group, LifecycleHookName: hook, InstanceId: instanceId };
}

async function replyTo(call: Promise<unknown>): Promise<ActionReply> {
  try {
    await call;
    return 'accepted';
  } catch (error) {
    if (error instanceof AwsError && error.message.includes('No active Lifecycle Action found'))
      return 'no-action';
    throw error;
  }
}
