import type { TargetGroup, TargetHealthStateEnum } from '@aws-sdk/client-elastic-load-balancing-v2';
import type { Aws } from '../api/calls.ts';
import { FIGURES, LOAD_BALANCERS, type HealthCheck } from '../../../budget/figures.ts';
import { UsageError } from '../../../lib/errors/errors.ts';
import { SECOND } from '../../../lib/time/duration.ts';

/** One target of an ELBv2 target group. Each call here is one bounded try. */
export interface GroupTarget {
  arn: string;
  /** An instance id or an IP address. */
  id: string;
  /** By default, the group's. */
  port?: number;
}

export interface TargetGroupFacts {
  arn: string;
  name: string;
  kind: 'alb' | 'nlb';
  targetType: string;
  /** Absent if checks are off. */
  healthCheck?: HealthCheck;
}

export function regionOfTargetGroup(arn: string): string {
  const [, region] = /^arn:[\w-]+:elasticloadbalancing:([\w-]+):\d+:targetgroup\/[^/]+\/\w+$/.exec(arn) ?? [];
  if (region) return region;
  const form = 'arn:aws:elasticloadbalancing:REGION:ACCOUNT:targetgroup/NAME/ID';
  throw new UsageError(`${JSON.stringify(arn)} is not a target group's ARN: write it like ${form}`);
}

export async function registerTarget(aws: Aws, target: GroupTarget, signal: AbortSignal): Promise<void> {
  await aws.call('elbv2:RegisterTargets', addressOf(target), signal);
}

export async function deregisterTarget(aws: Aws, target: GroupTarget, signal: AbortSignal): Promise<void> {
  await aws.call('elbv2:DeregisterTargets', addressOf(target), signal);
}

/** `unused` once deregistration is over. `draining` does not prove that new connections have stopped. */
export async function targetState(
  aws: Aws,
  target: GroupTarget,
  signal: AbortSignal,
): Promise<TargetHealthStateEnum> {
  const { TargetHealthDescriptions } = await aws.call(
    'elbv2:DescribeTargetHealth',
    addressOf(target),
    signal,
  );
  return TargetHealthDescriptions?.[0]?.TargetHealth?.State ?? 'unused';
}

export async function describeTargetGroup(
  aws: Aws,
  arnOrName: string,
  signal: AbortSignal,
): Promise<TargetGroupFacts> {
  const input = arnOrName.startsWith('arn:') ? { TargetGroupArns: [arnOrName] } : { Names: [arnOrName] };
  const { TargetGroups: [group] = [] } = await aws.call('elbv2:DescribeTargetGroups', input, signal);
  if (!group) throw new Error(`there is no target group ${arnOrName} in ${aws.region}`);
  return factsOf(group);
}

/** How long a target shows `draining`, and its open connections have to finish. */
export async function deregistrationDelayMs(aws: Aws, arn: string, signal: AbortSignal): Promise<number> {
  const { Attributes } = await aws.call(
    'elbv2:DescribeTargetGroupAttributes',
    { TargetGroupArn: arn },
    signal,
  );
  const seconds = Attributes?.find(({ Key }) => Key === 'deregistration_delay.timeout_seconds')?.Value;
  return seconds === undefined ? FIGURES.deregistrationDelay.ms : Number(seconds) * SECOND;
}

export function factsOf(group: TargetGroup): TargetGroupFacts {
  // Only an Application Load Balancer speaks HTTP to its targets, or calls a function, which has no protocol.
  const kind = (group.Protocol ?? 'HTTP').startsWith('HTTP') ? 'alb' : 'nlb';
  const usual = LOAD_BALANCERS[kind].healthCheck;
  const healthCheck = {
    intervalMs: (group.HealthCheckIntervalSeconds ?? 0) * SECOND || usual.intervalMs,
    timeoutMs: (group.HealthCheckTimeoutSeconds ?? 0) * SECOND || usual.timeoutMs,
    threshold: group.UnhealthyThresholdCount ?? usual.threshold,
  };
  return {
    arn: group.TargetGroupArn ?? '',
    name: group.TargetGroupName ?? '',
    kind,
    targetType: group.TargetType ?? 'instance',
    ...(group.HealthCheckEnabled !== false && { healthCheck }),
  };
}

function addressOf({ arn, id, port }: GroupTarget) {
  return { TargetGroupArn: arn, Targets: [{ Id: id, Port: port }] };
}
