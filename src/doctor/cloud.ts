import { groupBy } from '../lib/collections/group-by.ts';
import { awsAutoScaling } from '../clouds/aws/notices/auto-scaling.ts';
import { ec2Machines } from '../clouds/aws/notices/machines.ts';
import { setUpError } from '../clouds/aws/notices/queue.ts';
import type { Examination } from './examination.ts';
import { some } from './finding.ts';
import { heldHooks, hookFindings, isEksManaged, tagFindings } from './groups.ts';
import { holdFindings, iamFindings, unprobed } from './iam.ts';
import type { GroupHold } from './pods.ts';
import { queueFindings } from './queue.ts';
import { needsAws, type Cloud, type Setup } from './setup.ts';

/** Examines IAM, the instances' groups and the queue. Resolves to how each instance would be held. */
export async function examineCloud(
  exam: Examination,
  setup: Setup,
  cloud: Cloud,
  instanceIds: string[],
): Promise<Map<string, GroupHold>> {
  const holds = new Map<string, GroupHold>();
  const denials = await exam.look(
    'IAM',
    () => iamFindings(setup, cloud, exam.signal),
    needsAws(setup) ? 'error' : 'warning',
  );
  if (!denials) return holds;
  exam.add(denials);
  const groups = await exam.look('instances', () => findGroups(exam, setup, cloud, instanceIds));
  for (const [group, members] of groups ?? []) {
    const hold = await examineGroup(exam, setup, cloud, group);
    if (hold) for (const instanceId of members) holds.set(instanceId, hold);
  }
  await examineQueue(
    exam,
    cloud,
    Math.max(0, ...[...new Set(holds.values())].map(({ hook }) => hook.timeoutMs)),
  );
  if (unprobed(setup).length === 0) return holds;
  const message = `these permissions cannot be tested without side effects: ${unprobed(setup).join(', ')}`;
  exam.add([
    {
      rule: 'unchecked',
      severity: 'info',
      object: 'IAM',
      message,
      fix: 'compare the policy with deploy/cloudformation.yaml',
    },
  ]);
  return holds;
}

/** The instances of each group whose hooks matter. */
async function findGroups(
  exam: Examination,
  setup: Setup,
  { aws, queue }: Cloud,
  instanceIds: string[],
): Promise<[string, string[]][]> {
  if (!queue) {
    const [instanceId = ''] = instanceIds;
    const member = await awsAutoScaling(aws).member(instanceId, exam.signal);
    if (member) return [[member.group, instanceIds]];
    if (!needsAws(setup)) return [];
    const message = 'it is in no Auto Scaling group, so there is no hook to hold';
    exam.add([
      {
        rule: 'no-group',
        severity: 'warning',
        object: `instance ${instanceId}`,
        message,
        fix: 'leave --hook-name out',
      },
    ]);
    return [];
  }
  const { managedTag } = setup.queue;
  const find = ec2Machines(aws, managedTag);
  const machines = await Promise.all(instanceIds.map((id) => find(id, exam.signal)));
  const unknown = instanceIds.filter((_, index) => !machines[index]);
  if (unknown.length > 0) {
    const severity = unknown.length === instanceIds.length ? 'error' : 'warning';
    const message = `EC2 in ${aws.region} does not know the nodes' instances ${some(unknown)}`;
    const fix = "check --aws-region and the credentials' account, or remove nodes that are dead";
    exam.add([{ rule: 'unknown-instance', severity, object: 'instances', message, fix }]);
  }
  const groups = [
    ...groupBy(
      machines.filter((machine) => machine !== undefined),
      ({ group }) => group ?? '',
    ),
  ];
  for (const [group, members] of groups) exam.add(tagFindings(group, members, managedTag));
  return groups
    .filter(
      ([group, members]) => group !== '' && (!isEksManaged(group) || members.some(({ managed }) => managed)),
    )
    .map(([group, members]) => [group, members.map(({ instanceId }) => instanceId)]);
}

async function examineGroup(
  exam: Examination,
  setup: Setup,
  cloud: Cloud,
  group: string,
): Promise<GroupHold | undefined> {
  const object = `group ${group}`;
  const hooks = await exam.look(object, () =>
    awsAutoScaling(cloud.aws, cloud.queue).hooks(group, exam.signal),
  );
  if (hooks) exam.add(hookFindings(group, hooks, setup));
  const denials = (await exam.look(object, () => holdFindings(setup, cloud, group, exam.signal))) ?? [];
  exam.add(denials);
  const [hook] = heldHooks(hooks ?? [], setup).toSorted((a, b) => a.timeoutMs - b.timeoutMs);
  const heartbeatsDenied = denials.some(({ message }) => message.includes('RecordLifecycleActionHeartbeat'));
  return hook && { group, hook, heartbeatsDenied };
}

async function examineQueue(exam: Examination, { aws, queue }: Cloud, holdMs: number): Promise<void> {
  if (!queue) return;
  await exam.look(`queue ${queue.name}`, async () => {
    const { Attributes = {} } = await aws
      .call('sqs:GetQueueAttributes', { QueueUrl: queue.url, AttributeNames: ['All'] }, exam.signal)
      .catch((error: unknown) => Promise.reject(setUpError(error, aws, queue) ?? error));
    exam.add(queueFindings(queue, Attributes, holdMs));
  });
}
