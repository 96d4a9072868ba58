// ELBv2 and classic load balancers behind one interface.
import type { InstanceState } from '@aws-sdk/client-elastic-load-balancing';
import { pages, type Aws } from '../api/calls.ts';
import { AwsError } from '../api/errors.ts';
import { SECOND } from '../../../lib/time/duration.ts';
import { deregistrationDelayMs, factsOf } from './target-group.ts';

/** A target group or a classic load balancer. */
export interface Balancer {
  kind: 'alb' | 'nlb' | 'classic';
  /** A target group's ARN, or a classic balancer's name. */
  id: string;
  name: string;
}

export interface Target {
  instanceId: string;
  /** A classic balancer has none. */
  port?: number;
}

export interface Registration extends Target {
  state: 'healthy' | 'unhealthy' | 'draining';
}

interface BalancerApi {
  /** Those that can send traffic to instances. */
  list(aws: Aws, signal: AbortSignal): Promise<Balancer[]>;
  /** `lastSeen` are the instances that were registered at an earlier read, and may be draining now. */
  registrations(aws: Aws, id: string, lastSeen: string[], signal: AbortSignal): Promise<Registration[]>;
  drainMs(aws: Aws, id: string, signal: AbortSignal): Promise<number>;
  register(aws: Aws, id: string, targets: Target[], signal: AbortSignal): Promise<unknown>;
  deregister(aws: Aws, id: string, targets: Target[], signal: AbortSignal): Promise<unknown>;
}

/** `unavailable` means that checks are off. An `unused` target gets no traffic, and is left out. */
const TARGET_STATES: Partial<Record<string, Registration['state']>> = {
  healthy: 'healthy',
  unavailable: 'healthy',
  initial: 'unhealthy',
  unhealthy: 'unhealthy',
  'unhealthy.draining': 'unhealthy',
  draining: 'draining',
};

export const TARGET_GROUPS: BalancerApi = {
  async list(aws, signal) {
    const balancers: Balancer[] = [];
    for await (const { TargetGroups = [] } of pages(aws, 'elbv2:DescribeTargetGroups', {}, signal)) {
      const inUse = TargetGroups.filter(({ LoadBalancerArns }) => LoadBalancerArns?.length).map(factsOf);
      for (const { kind, arn, name, targetType } of inUse) {
        if (targetType === 'instance') balancers.push({ kind, id: arn, name });
      }
    }
    return balancers;
  },
  async registrations(aws, TargetGroupArn, _, signal) {
    const reply = await aws.call('elbv2:DescribeTargetHealth', { TargetGroupArn }, signal);
    return (reply.TargetHealthDescriptions ?? []).flatMap(({ Target, TargetHealth }) => {
      const state = TARGET_STATES[TargetHealth?.State ?? ''];
      return state && Target?.Id ? [{ instanceId: Target.Id, port: Target.Port, state }] : [];
    });
  },
  drainMs: deregistrationDelayMs,
  register: (aws, id, targets, signal) => aws.call('elbv2:RegisterTargets', targetsOf(id, targets), signal),
  deregister: (aws, id, targets, signal) =>
    aws.call('elbv2:DeregisterTargets', targetsOf(id, targets), signal),
};

export const CLASSIC: BalancerApi = {
  async list(aws, signal) {
    const balancers: Balancer[] = [];
    for await (const { LoadBalancerDescriptions = [] } of pages(
      aws,
      'elb:DescribeLoadBalancers',
      {},
      signal,
    )) {
      for (const { LoadBalancerName: name = '' } of LoadBalancerDescriptions) {
        balancers.push({ kind: 'classic', id: name, name });
      }
    }
    return balancers;
  },
  async registrations(aws, LoadBalancerName, lastSeen, signal) {
    const { InstanceStates: listed = [] } = await aws.call(
      'elb:DescribeInstanceHealth',
      { LoadBalancerName },
      signal,
    );
    const present = new Set(listed.map(({ InstanceId }) => InstanceId));
    const missing = lastSeen.filter((id) => !present.has(id)).map((instanceId) => ({ instanceId }));
    if (missing.length === 0) return listed.map(registrationOf);
    // One that is no longer registered may still be draining, and is described only when it is named.
    const named = await aws
      .call('elb:DescribeInstanceHealth', instancesOf(LoadBalancerName, missing), signal)
      .catch(ifGone({ InstanceStates: [] }));
    const draining =
      named.InstanceStates?.map(registrationOf).filter(({ state }) => state === 'draining') ?? [];
    return [...listed.map(registrationOf), ...draining];
  },
  async drainMs(aws, LoadBalancerName, signal) {
    const reply = await aws.call('elb:DescribeLoadBalancerAttributes', { LoadBalancerName }, signal);
    const draining = reply.LoadBalancerAttributes?.ConnectionDraining;
    return draining?.Enabled ? (draining.Timeout ?? 0) * SECOND : 0;
  },
  register: (aws, id, targets, signal) =>
    aws.call('elb:RegisterInstancesWithLoadBalancer', instancesOf(id, targets), signal),
  deregister: (aws, id, targets, signal) =>
    aws.call('elb:DeregisterInstancesFromLoadBalancer', instancesOf(id, targets), signal),
};

export function apiOf({ kind }: Balancer): BalancerApi {
  return kind === 'classic' ? CLASSIC : TARGET_GROUPS;
}

/** The balancer has been deleted, or the instance terminated. */
export function isGone(error: unknown): boolean {
  return error instanceof AwsError && /NotFound|^Invalid(Target|Instance|EndPoint)/.test(error.code);
}

export function ifGone<Value>(value: Value): (error: unknown) => Value {
  return (error) => {
    if (isGone(error)) return value;
    throw error;
  };
}

function registrationOf({ InstanceId = '', State, Description = '' }: InstanceState): Registration {
  if (Description.includes('deregistration currently in progress'))
    return { instanceId: InstanceId, state: 'draining' };
  return { instanceId: InstanceId, state: State === 'InService' ? 'healthy' : 'unhealthy' };
}

function targetsOf(TargetGroupArn: string, targets: Target[]) {
  return { TargetGroupArn, Targets: targets.map(({ instanceId, port }) => ({ Id: instanceId, Port: port })) };
}

function instancesOf(LoadBalancerName: string, targets: Target[]) {
  return { LoadBalancerName, Instances: targets.map(({ instanceId }) => ({ InstanceId: instanceId })) };
}
