import { SECOND } from '../../../src/lib/time/duration.ts';
import { MANAGED_TAG } from './ec2.ts';
import type { Activity, GroupOptions, Groups, Member } from './groups.ts';
import { TRANSITIONS, type Hooks } from './hooks.ts';
import { atMost, page, Refusal, ZONE, type Api } from './world.ts';

export function autoScalingApi(groups: Groups, hooks: Hooks): Api<'autoscaling'> {
  return {
    'autoscaling:DescribeAutoScalingGroups': ({
      AutoScalingGroupNames: names = [],
      MaxRecords = 50,
      ...input
    }) => {
      atMost(Math.max(atMost(100, MaxRecords, 'records'), 50), names.length, 'group names');
      const wanted = [...groups.all.values()].filter(
        ({ name }) => names.length === 0 || names.includes(name),
      );
      const [listed, NextToken] = page(wanted, MaxRecords, input.NextToken);
      const members = [...groups.members.values()].filter(({ state }) => !state.startsWith('Warmed:'));
      const AutoScalingGroups = listed.map((group) =>
        describeGroup(
          group,
          members.filter((member) => member.group === group),
        ),
      );
      return { AutoScalingGroups, NextToken };
    },
    'autoscaling:DescribeAutoScalingInstances': ({ InstanceIds: ids = [], MaxRecords = 50, ...input }) => {
      atMost(50, Math.max(ids.length, MaxRecords), 'instances');
      const wanted = [...groups.members.values()].filter(({ id }) => ids.length === 0 || ids.includes(id));
      const [listed, NextToken] = page(wanted, MaxRecords, input.NextToken);
      const AutoScalingInstances = listed.map((member) => ({
        ...describeMember(member),
        AutoScalingGroupName: member.group.name,
      }));
      return { AutoScalingInstances, NextToken };
    },
    'autoscaling:DescribeLifecycleHooks': ({ AutoScalingGroupName: group = '' }) => {
      if (!groups.all.has(group)) throw new Refusal('ValidationError', `Group ${group} not found`);
      const LifecycleHooks = hooks.all
        .filter((hook) => hook.group === group)
        .map((hook) => ({
          LifecycleHookName: hook.name,
          AutoScalingGroupName: group,
          LifecycleTransition: TRANSITIONS[hook.transition],
          NotificationTargetARN: hook.targetArn,
          HeartbeatTimeout: hook.timeoutMs / SECOND,
          GlobalTimeout: hook.globalTimeoutMs / SECOND,
          DefaultResult: hook.defaultResult,
        }));
      return { LifecycleHooks };
    },
    'autoscaling:DescribeScalingActivities': ({
      AutoScalingGroupName: group,
      MaxRecords = 100,
      ...input
    }) => {
      const wanted = groups.activities
        .filter(({ member }) => group === undefined || member.group.name === group)
        .toSorted((a, b) => Number('endedAt' in a) - Number('endedAt' in b));
      const [listed, NextToken] = page(wanted, atMost(100, MaxRecords, 'records'), input.NextToken);
      return { Activities: listed.map(describeActivity), NextToken };
    },
    'autoscaling:RecordLifecycleActionHeartbeat': ({
      AutoScalingGroupName,
      LifecycleHookName,
      InstanceId,
    }) => {
      hooks.answer(AutoScalingGroupName, LifecycleHookName, InstanceId);
      return {};
    },
    'autoscaling:CompleteLifecycleAction': ({ LifecycleActionResult: result, ...input }) => {
      if (result !== 'CONTINUE' && result !== 'ABANDON')
        throw new Refusal('ValidationError', 'Invalid result');
      hooks.answer(input.AutoScalingGroupName, input.LifecycleHookName, input.InstanceId, result);
      return {};
    },
  };
}

function describeGroup(group: GroupOptions, members: Member[]) {
  const { name, tags = { [MANAGED_TAG]: '' }, balancers = [] } = group;
  const classic = balancers.filter(({ settings }) => settings.kind === 'classic');
  const TerminateHookAbandon = group.retainsAbandoned ? ('retain' as const) : ('terminate' as const);
  return {
    AutoScalingGroupName: name,
    MinSize: 0,
    MaxSize: 1000,
    DesiredCapacity: members.filter(({ goal }) => goal === 'InService').length,
    DefaultCooldown: 300,
    AvailabilityZones: [ZONE],
    HealthCheckType: 'EC2',
    CreatedTime: new Date(0),
    LoadBalancerNames: classic.map(({ settings }) => settings.name),
    TargetGroupARNs: balancers.filter((balancer) => !classic.includes(balancer)).map(({ arn }) => arn),
    Tags: Object.entries(tags).map(([Key, Value]) => ({ Key, Value, PropagateAtLaunch: true })),
    InstanceLifecyclePolicy: { RetentionTriggers: { TerminateHookAbandon } },
    Instances: members.map(describeMember),
  };
}

/** With the fields that AWS sends and nobody here reads, so that replies have their real size. */
function describeMember({ id, group, state, zone }: Member) {
  return {
    InstanceId: id,
    InstanceType: 'm5.large',
    AvailabilityZone: zone,
    LifecycleState: state,
    HealthStatus: 'Healthy',
    LaunchTemplate: {
      LaunchTemplateId: 'lt-0123456789abcdef0',
      LaunchTemplateName: group.name,
      Version: '1',
    },
    ProtectedFromScaleIn: false,
  };
}

function describeActivity({ member, description, startedAt, endedAt }: Activity) {
  const underWay = member.state.endsWith(':Wait') ? 'MidLifecycleAction' : 'WaitingForELBConnectionDraining';
  return {
    ActivityId: `${member.id}-${startedAt}`,
    AutoScalingGroupName: member.group.name,
    Description: description,
    Cause: 'a change in desired capacity',
    StartTime: new Date(startedAt),
    EndTime: endedAt === undefined ? undefined : new Date(endedAt),
    StatusCode: endedAt === undefined ? underWay : 'Successful',
  } as const;
}
