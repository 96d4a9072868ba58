import type { AgentSettings } from '../agent/settings.ts';
import { permissionFor, type AwsCall, type AwsInput } from '../clouds/aws/api/calls.ts';
import { AwsError } from '../clouds/aws/api/errors.ts';
import { DeniedError, ThrottledError } from '../lib/errors/remote.ts';
import type { Finding } from './finding.ts';
import { iamNeeds, unmet } from './permissions.ts';
import type { Cloud } from './setup.ts';

// To test a permission, a probe makes the call, about something that does not exist.
const NO_INSTANCE = 'i-00000000000000000';
const NO_NAME = 'lastcall-permission-probe';

type Probes = { [Call in AwsCall]?: AwsInput<Call> };

/** Tries the IAM actions that do not depend on a group. Rejects if AWS gives no verdict. */
export function iamFindings(settings: AgentSettings, cloud: Cloud, signal: AbortSignal): Promise<Finding[]> {
  const { aws, queue } = cloud;
  const account = queue?.account ?? '0'.repeat(12);
  const resource = `targetgroup/${NO_NAME}/${'0'.repeat(16)}`;
  const TargetGroupArn = `arn:${partitionOf(aws.region)}:elasticloadbalancing:${aws.region}:${account}:${resource}`;
  return probe(settings, cloud, 'IAM', signal, {
    'sqs:DeleteMessageBatch': { QueueUrl: queue?.url, Entries: [{ Id: '0', ReceiptHandle: NO_NAME }] },
    'ec2:DescribeInstances': { Filters: [{ Name: 'instance-id', Values: [NO_INSTANCE] }] },
    'autoscaling:DescribeAutoScalingInstances': { InstanceIds: [NO_INSTANCE] },
    'autoscaling:DescribeAutoScalingGroups': { AutoScalingGroupNames: [NO_NAME] },
    'autoscaling:DescribeLifecycleHooks': { AutoScalingGroupName: NO_NAME },
    'autoscaling:DescribeScalingActivities': { AutoScalingGroupName: NO_NAME },
    'elbv2:DescribeTargetGroups': { PageSize: 1 },
    'elbv2:DescribeTargetHealth': { TargetGroupArn },
    'elbv2:DescribeTargetGroupAttributes': { TargetGroupArn },
    'elb:DescribeLoadBalancers': { PageSize: 1 },
    'elb:DescribeInstanceHealth': { LoadBalancerName: NO_NAME },
    'elb:DescribeLoadBalancerAttributes': { LoadBalancerName: NO_NAME },
  });
}

/** Tries a heartbeat and a completion in a real group, since a policy may allow them group by group. */
export function holdFindings(
  settings: AgentSettings,
  cloud: Cloud,
  group: string,
  signal: AbortSignal,
): Promise<Finding[]> {
  const action = { AutoScalingGroupName: group, LifecycleHookName: NO_NAME, InstanceId: NO_INSTANCE };
  return probe(settings, cloud, `group ${group}`, signal, {
    'autoscaling:RecordLifecycleActionHeartbeat': action,
    'autoscaling:CompleteLifecycleAction': { ...action, LifecycleActionResult: 'CONTINUE' },
  });
}

/** The actions that cannot be tried without changing something. */
export function unprobed(settings: AgentSettings): string[] {
  return iamNeeds(settings).flatMap(({ grants }) =>
    grants.filter((action) => /:(Receive|Register|Deregister)/.test(action)),
  );
}

async function probe(
  settings: AgentSettings,
  { aws }: Cloud,
  object: string,
  signal: AbortSignal,
  probes: Probes,
): Promise<Finding[]> {
  const needs = iamNeeds(settings);
  const wanted = (Object.keys(probes) as AwsCall[]).filter((call) =>
    needs.some(({ grants }) => grants.includes(permissionFor(call))),
  );
  const outcomes = await Promise.all(
    wanted.map((call) => aws.call(call, probes[call] ?? {}, signal).catch((error: unknown) => error)),
  );
  const denied = outcomes
    .filter((outcome) => outcome instanceof DeniedError)
    .map(({ permission }) => permission);
  const failures = wanted.flatMap((call, index) => {
    const error = outcomes[index];
    return error instanceof Error && !isVerdict(error) ? { action: permissionFor(call), error } : [];
  });
  // A VPC may have no route to the load balancers' API, which is no reason to check nothing else.
  const decisive = failures.find(
    ({ action, error }) =>
      failures.length === wanted.length ||
      error instanceof ThrottledError ||
      needs.some(({ required, grants }) => required && grants.includes(action)),
  );
  if (decisive && denied.length === 0) throw decisive.error;
  const denials = unmet(
    needs,
    (action) => denied.includes(action),
    (missing) => ({
      rule: 'iam',
      object,
      denial: `IAM denies ${missing.join(', ')}`,
      fix: `add to the IAM policy: ${JSON.stringify({ Effect: 'Allow', Action: missing, Resource: '*' })}`,
    }),
  );
  return [...denials, ...unanswered(object, failures)];
}

function unanswered(object: string, failures: { action: string; error: Error }[]): Finding[] {
  const [first] = failures;
  if (!first) return [];
  const message = `no answer for ${failures.map(({ action }) => action).join(', ')}: ${first.error.message}`;
  const fix = 'see that the agent can reach that service';
  return [{ rule: 'unchecked', severity: 'warning', object, message, fix }];
}

function partitionOf(region: string): string {
  if (region.startsWith('cn-')) return 'aws-cn';
  return region.startsWith('us-gov-') ? 'aws-us-gov' : 'aws';
}

/** A denial, or an error about the thing that does not exist, which shows that IAM allowed the call. */
function isVerdict(error: Error): boolean {
  return (
    error instanceof DeniedError ||
    (error instanceof AwsError && /Validation|NotFound|Invalid|NotExist/.test(error.code))
  );
}
