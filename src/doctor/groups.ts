import type { AgentSettings } from '../agent/settings.ts';
import type { Machine } from '../core/cloud.ts';
import type { Hook } from '../clouds/aws/hold/auto-scaling.ts';
import { heartbeatIntervalMs } from '../clouds/aws/hold/timing.ts';
import { ownHooks } from '../clouds/aws/hold/hooks.ts';
import { formatDuration } from '../lib/time/duration.ts';
import { listSome, shellWord, type Finding } from './finding.ts';

/** The groups behind EKS managed node groups, whose nodes EKS drains itself. */
export function isEksManaged(group: string): boolean {
  return /^eks-.*[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/.test(group);
}

/** `group` is empty for machines that are in none, which something else may drain. */
export function tagFindings(group: string, machines: Machine[], tag = ''): Finding[] {
  const untagged = machines.filter(({ managed }) => !managed).map(({ instanceId }) => instanceId);
  if (untagged.length === 0) return [];
  const onGroup = shellWord(
    `ResourceId=${group},ResourceType=auto-scaling-group,Key=${tag},Value=,PropagateAtLaunch=true`,
  );
  const commands = [
    group && `aws autoscaling create-or-update-tags --tags ${onGroup}`,
    `aws ec2 create-tags --tags ${shellWord(`Key=${tag},Value=`)} --resources ${untagged.join(' ')}`,
  ];
  return [
    {
      rule: 'managed-tag',
      severity: group === '' || isEksManaged(group) ? 'warning' : 'error',
      object: group ? `group ${group}` : 'instances in no group',
      message: `the tag ${tag} is missing from ${listSome(untagged)}, so their notices are ignored`,
      fix: commands.filter(Boolean).join(' && '),
    },
  ];
}

/** The termination hooks that the agent would hold. One that sends to a topic is assumed to lead to the queue. */
export function heldHooks(hooks: Hook[], { policy }: AgentSettings): Hook[] {
  return ownHooks(hooks, 'terminate', policy.hookNames, new Set(hooks.map(({ name }) => name)));
}

export function hookFindings(group: string, hooks: Hook[], settings: AgentSettings): Finding[] {
  const { hookNames, heartbeatIntervalMs: intervalMs } = settings.policy;
  const findings: Finding[] = [];
  const add = (rule: string, severity: Finding['severity'], message: string, fix: string) =>
    findings.push({ rule, severity, object: `group ${group}`, message, fix });
  const terminating = hooks.filter(({ transition }) => transition === 'terminate');
  const names = terminating.filter(({ target }) => target !== 'eks').map(({ name }) => name);
  const held = heldHooks(hooks, settings);
  const certain = ownHooks(hooks, 'terminate', hookNames);

  if (names.length === 0 && held.length === 0) {
    const settings =
      '--lifecycle-transition autoscaling:EC2_INSTANCE_TERMINATING --heartbeat-timeout 1800 --default-result CONTINUE';
    const fix = `${putHook(group, hookNames[0] ?? 'lastcall')} ${settings}`;
    const message =
      terminating.length === 0
        ? 'it has no termination hook, so nothing holds a machine while it drains'
        : "its only termination hook is EKS's own, so lastcall cannot hold a machine while it drains";
    add('no-hook', 'error', message, fix);
  } else if (held.length === 0) {
    const listed = `its termination hooks (${names.join(', ')})`;
    const cause =
      hookNames.length > 0
        ? `none of ${listed} is named ${hookNames.join(' or ')}`
        : `lastcall cannot tell which of ${listed} is meant for it`;
    const message = `${cause}, so none is held or completed`;
    add('hook-not-ours', 'error', message, 'pass --hook-name with the one that is for lastcall');
  }
  for (const { name, target, timeoutMs } of held) {
    if (target === 'eks') {
      const message = `the hook ${name} is EKS's own, and completing it would cut EKS's drain short`;
      add('hook-of-eks', 'error', message, 'give the group a hook named lastcall, and leave --hook-name out');
    }
    if (target === 'topic' && !certain.some((hook) => hook.name === name)) {
      const message = `the hook ${name} sends to an SNS topic, and is held only if that leads to the queue`;
      add('hook-unproven', 'warning', message, `if it is for lastcall, pass --hook-name ${shellWord(name)}`);
    }
    const usedMs = heartbeatIntervalMs(settings.policy, timeoutMs);
    if (intervalMs !== undefined && usedMs !== intervalMs) {
      const [asked, timeout, used] = [intervalMs, timeoutMs, usedMs].map(formatDuration);
      const message = `--heartbeat-interval ${asked} would let the hook ${name} time out (${timeout}), so ${used} is used`;
      add('heartbeat-interval', 'warning', message, 'leave --heartbeat-interval out');
    }
  }
  return findings;
}

export function putHook(group: string, hook: string): string {
  return `aws autoscaling put-lifecycle-hook --auto-scaling-group-name ${shellWord(group)} --lifecycle-hook-name ${shellWord(hook)}`;
}
