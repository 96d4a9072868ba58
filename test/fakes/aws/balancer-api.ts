import type { TargetHealthDescription } from '@aws-sdk/client-elastic-load-balancing-v2';
import { SECOND } from '../../../src/lib/time/duration.ts';
import type { Balancer } from './balancer.ts';
import { arnOf, atMost, page, Refusal, type Api } from './world.ts';

const LARGEST_PAGE = 400;

export function targetGroupApi(balancers: Balancer[]): Api<'elbv2'> {
  const all = () => balancers.filter(({ settings }) => settings.kind !== 'classic');
  const find = (key: string | undefined) => {
    const group = all().find(({ arn, settings }) => key === arn || key === settings.name);
    if (!group) throw new Refusal('TargetGroupNotFoundException', 'One or more target groups not found');
    return group;
  };
  return {
    'elbv2:DescribeTargetGroups': ({ TargetGroupArns, Names, Marker, PageSize = LARGEST_PAGE }) => {
      const wanted = (TargetGroupArns ?? Names)?.map(find) ?? all();
      const [groups, NextMarker] = page(wanted, atMost(LARGEST_PAGE, PageSize, 'results'), Marker);
      const TargetGroups = groups.map(({ arn, settings: { name, kind, port, targetType, healthCheck } }) => ({
        TargetGroupArn: arn,
        TargetGroupName: name,
        TargetType: targetType,
        Protocol: kind === 'network' ? ('TCP' as const) : ('HTTP' as const),
        Port: port,
        HealthCheckEnabled: true,
        HealthCheckIntervalSeconds: healthCheck.intervalSeconds,
        HealthCheckTimeoutSeconds: healthCheck.timeoutSeconds,
        UnhealthyThresholdCount: healthCheck.unhealthyThreshold,
        LoadBalancerArns: [arnOf('elasticloadbalancing', `loadbalancer/${kind.slice(0, 3)}/${name}/1`)],
      }));
      return { TargetGroups, NextMarker };
    },
    'elbv2:DescribeTargetGroupAttributes': ({ TargetGroupArn }) => {
      const { deregistrationMs, attributes } = find(TargetGroupArn).settings;
      const stated = {
        'deregistration_delay.timeout_seconds': String(deregistrationMs / SECOND),
        ...attributes,
      };
      return { Attributes: Object.entries(stated).map(([Key, Value]) => ({ Key, Value })) };
    },
    'elbv2:DescribeTargetHealth': ({ TargetGroupArn, Targets }) => {
      const { targets, settings } = find(TargetGroupArn);
      const wanted = Targets ?? targets.map(({ id, port }) => ({ Id: id, Port: port }));
      const TargetHealthDescriptions = wanted.map(({ Id, Port = settings.port }): TargetHealthDescription => {
        const State = targets.find(({ id, port }) => id === Id && port === Port)?.state;
        const Reason = State === 'draining' ? 'Target.DeregistrationInProgress' : undefined;
        const TargetHealth = State
          ? { State, Reason }
          : ({ State: 'unused', Reason: 'Target.NotRegistered' } as const);
        return {
          Target: { Id, Port },
          TargetHealth: TargetHealth as TargetHealthDescription['TargetHealth'],
        };
      });
      return { TargetHealthDescriptions };
    },
    'elbv2:RegisterTargets': ({ TargetGroupArn, Targets = [] }) => {
      for (const { Id = '', Port } of Targets) find(TargetGroupArn).register(Id, Port);
      return {};
    },
    'elbv2:DeregisterTargets': ({ TargetGroupArn, Targets = [] }) => {
      const group = find(TargetGroupArn);
      for (const { Id = '', Port = group.settings.port } of Targets) group.deregister(Id, Port);
      return {};
    },
  };
}

export function classicApi(balancers: Balancer[]): Api<'elb'> {
  const all = () => balancers.filter(({ settings }) => settings.kind === 'classic');
  const find = (name: string | undefined) => {
    const balancer = all().find(({ settings }) => settings.name === name);
    if (!balancer)
      throw new Refusal('AccessPointNotFoundException', `There is no ACTIVE Load Balancer named '${name}'`);
    return balancer;
  };
  return {
    'elb:DescribeLoadBalancers': ({ Marker, PageSize = LARGEST_PAGE }) => {
      const [listed, NextMarker] = page(all(), atMost(LARGEST_PAGE, PageSize, 'results'), Marker);
      const LoadBalancerDescriptions = listed.map(({ settings, targets }) => ({
        LoadBalancerName: settings.name,
        Instances: targets.filter(({ state }) => state !== 'draining').map(({ id }) => ({ InstanceId: id })),
      }));
      return { LoadBalancerDescriptions, NextMarker };
    },
    'elb:DescribeLoadBalancerAttributes': ({ LoadBalancerName }) => {
      const Timeout = find(LoadBalancerName).settings.deregistrationMs / SECOND;
      return {
        LoadBalancerAttributes: { ConnectionDraining: { Enabled: Timeout > 0, Timeout: Timeout || 300 } },
      };
    },
    'elb:DescribeInstanceHealth': ({ LoadBalancerName, Instances }) => {
      const { targets } = find(LoadBalancerName);
      const registered = targets.filter(({ state }) => state !== 'draining').map(({ id }) => id);
      const InstanceStates = (Instances?.map(({ InstanceId }) => InstanceId) ?? registered).map(
        (InstanceId) => {
          const state = targets.find(({ id }) => id === InstanceId)?.state;
          const State = state === 'healthy' || state === 'draining' ? 'InService' : 'OutOfService';
          return {
            InstanceId,
            State,
            Description: state === 'draining' ? 'Instance deregistration currently in progress.' : 'N/A',
          };
        },
      );
      return { InstanceStates };
    },
    'elb:RegisterInstancesWithLoadBalancer': ({ LoadBalancerName, Instances = [] }) => {
      for (const { InstanceId = '' } of Instances) find(LoadBalancerName).register(InstanceId);
      return {};
    },
    'elb:DeregisterInstancesFromLoadBalancer': ({ LoadBalancerName, Instances = [] }) => {
      for (const { InstanceId = '' } of Instances) find(LoadBalancerName).deregister(InstanceId);
      return {};
    },
  };
}
