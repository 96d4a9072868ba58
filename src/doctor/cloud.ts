import type { AgentSettings } from '../agent/settings.ts';
import { groupBy } from '../lib/collections/group-by.ts';
import { awsAutoScaling } from '../clouds/aws/hold/auto-scaling-api.ts';
import { ec2Machines } from '../clouds/aws/machines.ts';
import { setUpError } from '../clouds/aws/notices/queue.ts';
import type { Examination } from './examination.ts';
import { listSome } from './finding.ts';
import { heldHooks, hookFindings, isEksManaged, tagFindings } from './groups.ts';
import { holdFindings, iamFindings, unprobed } from './iam.ts';
import type { GroupHold } from './pods.ts';
import { queueFindings } from './queue.ts';
import { needsAws, type Cloud } from './setup.ts';

/** Examines IAM, the instances' groups and the queue. Resolves to how each instance would be held. */
export async function examineCloud(
  exam: Examination,
  settings: AgentSettings,
  cloud: Cloud,
  instanceIds: string[],
): Promise<Map<string, GroupHold>> {
  const holds = new Map<string, GroupHold>();
  const denials = await exam.read(
    'IAM',
    () => iamFindings(settings, cloud, exam.signal),
    needsAws(settings) ? 'error' : 'warning',
  );
  if (!denials) return holds;
  exam.add(denials);
  const groups = await exam.read('instances', () => findGroups(exam, settings, cloud, instanceIds));
  for (const [group, members] of groups ?? []) {
    const hold = await examineGroup(exam, settings, cloud, group);
    if (hold) for (const instanceId of members) holds.set(instanceId, hold);
  }
  const hookTimeouts = new Set([...holds.values()].map(({ hook }) => hook.timeoutMs));
  await examineQueue(exam, cloud, Math.max(0, ...hookTimeouts));
  const untried = unprobed(settings);
  if (untried.length > 0) {
    const message = `these permissions cannot be tested without side effects: ${untried.join(', ')}`;
    const fix = 'compare the policy with deploy/cloudformation.yaml';
    exam.add({ rule: 'unchecked', severity: 'info', object: 'IAM', message, fix });
  }
  return holds;
}

/** The instances of each group whose hooks matter. */
async function findGroups(
  exam: Examination,
  settings: AgentSettings,
  { aws, queue }: Cloud,
  instanceIds: string[],
): Promise<[string, string[]][]> {
  if (!queue) {
    const [instanceId = ''] = instanceIds;
    const member = await awsAutoScaling(aws).member(instanceId, exam.signal);
    if (member) return [[member.group, instanceIds]];
    if (!needsAws(settings)) return [];
    exam.add({
      rule: 'no-group',
      severity: 'warning',
      object: `instance ${instanceId}`,
      message: 'it is in no Auto Scaling group, so there is no hook to hold',
      fix: 'leave --hook-name out',
    });
    return [];
  }
  const { managedTag } = settings.queue;
  const find = ec2Machines(aws, managedTag);
  const machines = await Promise.all(instanceIds.map((id) => find(id, exam.signal)));
  const unknown = instanceIds.filter((_, index) => !machines[index]);
  if (unknown.length > 0) {
    const severity = unknown.length === instanceIds.length ? 'error' : 'warning';
    const message = `EC2 in ${aws.region} does not know the nodes' instances ${listSome(unknown)}`;
    const fix = "check --aws-region and the credentials' account, or remove nodes that are dead";
    exam.add({ rule: 'unknown-instance', severity, object: 'instances', message, fix });
  }
  const known = machines.filter((machine) => machine !== undefined);
  const groups: [string, string[]][] = [];
  for (const [group, members] of groupBy(known, (machine) => machine.group ?? '')) {
    exam.add(tagFindings(group, members, managedTag));
    const isLeftToEks = isEksManaged(group) && !members.some(({ managed }) => managed);
    if (group !== '' && !isLeftToEks) groups.push([group, members.map(({ instanceId }) => instanceId)]);
  }
  return groups;
}

async function examineGroup(
  exam: Examination,
  settings: AgentSettings,
  cloud: Cloud,
  group: string,
): Promise<GroupHold | undefined> {
  const object = `group ${group}`;
  const hooks = await exam.read(object, () =>
    awsAutoScaling(cloud.aws, cloud.queue).hooks(group, exam.signal),
  );
  if (hooks) exam.add(hookFindings(group, hooks, settings));
  const denials = (await exam.read(object, () => holdFindings(settings, cloud, group, exam.signal))) ?? [];
  exam.add(denials);
  const [hook] = heldHooks(hooks ?? [], settings).toSorted((a, b) => a.timeoutMs - b.timeoutMs);
  const heartbeatsDenied = denials.some(({ message }) => message.includes('RecordLifecycleActionHeartbeat'));
  return hook && { group, hook, heartbeatsDenied };
}

async function examineQueue(exam: Examination, { aws, queue }: Cloud, holdMs: number): Promise<void> {
  if (!queue) return;
  await exam.collect(`queue ${queue.name}`, async () => {
    const { Attributes = {} } = await aws
      .call('sqs:GetQueueAttributes', { QueueUrl: queue.url, AttributeNames: ['All'] }, exam.signal)
      .catch((error: unknown) => Promise.reject(setUpError(error, aws, queue) ?? error));
    return queueFindings(queue, Attributes, holdMs);
  });
}
