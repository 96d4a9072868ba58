// The one table of what the agent needs. The doctor, the start-up check and the tests of deploy/ all read it.
import type { AgentSettings } from '../agent/settings.ts';
import type { Verb } from '../lib/kubernetes/api.ts';
import type { Finding } from './finding.ts';
import { needsAws, usesAws } from './setup.ts';

export interface Need<Grant> {
  grants: Grant[];
  /** The agent does not start without it. */
  required: boolean;
  /** What happens without it. */
  without: string;
}

export interface RbacGrant {
  group: string;
  /** Such as `pods/eviction`. */
  resource: string;
  verb: Verb;
  /** It is needed only in the Lease's namespace and, except for `create`, only on that Lease. */
  lease?: true;
}

const required = <Grant>(without: string, ...grants: Grant[][]) => ({
  required: true,
  without,
  grants: grants.flat(),
});
const optional = <Grant>(without: string, ...grants: Grant[][]) => ({
  required: false,
  without,
  grants: grants.flat(),
});

/** `resource` is written as kubectl does, such as `deployments.apps`. */
function rbac(resource: string, ...verbs: Verb[]): RbacGrant[] {
  const [plural = '', ...group] = resource.split('.');
  return verbs.map((verb) => ({
    group: group.join('.'),
    resource: plural,
    verb,
    ...(plural === 'leases' && { lease: true }),
  }));
}

const watch = (resource: string) => rbac(resource, 'list', 'watch');
const iam = (service: string, ...operations: string[]) =>
  operations.map((operation) => `${service}:${operation}`);

export function rbacNeeds({ mode, policy, drain, events, dryRun }: AgentSettings): Need<RbacGrant>[] {
  if (mode.host !== 'kubernetes') return [];
  const [writes, drains] = [!dryRun, !dryRun && !policy.cordonOnly];
  const leases = rbac('leases.coordination.k8s.io', 'get', 'list', 'watch', 'create', 'update');
  return [
    required('nodes cannot be seen', rbac('nodes', 'get', 'list', 'watch')),
    writes && required('no node can be cordoned', rbac('nodes', 'patch')),
    writes && mode.source === 'queue' && required('no leader can be elected', leases),
    drains &&
      required(
        'no node can be drained',
        watch('pods'),
        rbac('pods/eviction', 'create'),
        watch('poddisruptionbudgets.policy'),
      ),
    drains && policy.lastResort && required('the last resort cannot stop pods', rbac('pods', 'delete')),
    drains &&
      optional(
        'a drain cannot tell how many pods each workload can spare, or which have nowhere else to go',
        ...['deployments.apps', 'replicasets.apps', 'statefulsets.apps', 'persistentvolumes'].map(watch),
      ),
    drains &&
      optional(
        'drains do not wait for volumes to detach',
        watch('volumeattachments.storage.k8s.io'),
        watch('persistentvolumeclaims'),
      ),
    drains &&
      optional(
        'pods behind externalTrafficPolicy: Local can be evicted while they still get traffic',
        watch('services'),
      ),
    drains &&
      drain.replaceFirst === true &&
      optional(
        'no replacement is started before its pod is evicted, whatever lastcall/replace-first asks',
        rbac('pods', 'patch'),
        watch('networkpolicies.networking.k8s.io'),
      ),
    writes && events !== undefined && optional('no Events are written', rbac('events', 'create')),
  ].filter((need) => need !== false);
}

export function iamNeeds(settings: AgentSettings): Need<string>[] {
  if (!usesAws(settings)) return [];
  const { mode, policy, dryRun } = settings;
  const [queued, writes] = [mode.source === 'queue', !dryRun];
  const balances = writes && mode.host === 'kubernetes' && !policy.cordonOnly;
  const basic = needsAws(settings) ? required : optional;
  const scaling = (operation: string) => iam('autoscaling', operation);
  const elb = (...operations: string[]) => iam('elasticloadbalancing', ...operations);
  return [
    writes &&
      queued &&
      required('notices cannot be taken from the queue', iam('sqs', 'ReceiveMessage', 'DeleteMessage')),
    queued && required('no notice can be matched to a machine', iam('ec2', 'DescribeInstances')),
    basic("an instance's lifecycle state cannot be read", scaling('DescribeAutoScalingInstances')),
    writes && basic('no hook can be completed', scaling('CompleteLifecycleAction')),
    writes &&
      policy.heartbeat &&
      optional("a drain has only the hook's own timeout", scaling('RecordLifecycleActionHeartbeat')),
    optional(
      'hooks are assumed to time out after 5m, and one that EventBridge delivers needs the name lastcall, or --hook-name',
      scaling('DescribeLifecycleHooks'),
    ),
    optional(
      `${queued ? 'each poll takes one call for every 50 nodes, and ' : ''}groups are assumed not to retain abandoned instances`,
      scaling('DescribeAutoScalingGroups'),
    ),
    optional(
      "if a hook's message is lost, its timeout is counted from when the agent first sees the scale-in",
      scaling('DescribeScalingActivities'),
    ),
    balances &&
      optional(
        'a drain cannot see when a target group has stopped sending to the node',
        elb('DescribeTargetGroups', 'DescribeTargetHealth', 'DescribeTargetGroupAttributes'),
      ),
    balances &&
      optional(
        'a drain cannot see when a classic load balancer has stopped sending to the node',
        elb('DescribeLoadBalancers', 'DescribeInstanceHealth', 'DescribeLoadBalancerAttributes'),
      ),
    balances &&
      optional(
        'a node leaves a load balancer only if a controller or Auto Scaling removes it',
        elb('DeregisterTargets', 'RegisterTargets'),
        elb('DeregisterInstancesFromLoadBalancer', 'RegisterInstancesWithLoadBalancer'),
      ),
  ].filter((need) => need !== false);
}

/** One finding for each need that lacks any of its grants. */
export function unmet<Grant>(
  needs: Need<Grant>[],
  denied: (grant: Grant) => boolean,
  describe: (missing: Grant[]) => { rule: string; object: string; denial: string; fix: string },
): Finding[] {
  return needs.flatMap((need) => {
    const missing = need.grants.filter(denied);
    if (missing.length === 0) return [];
    const { rule, object, denial, fix } = describe(missing);
    return {
      rule,
      severity: need.required ? 'error' : 'warning',
      object,
      message: `${denial}, so ${need.without}`,
      fix,
    };
  });
}
