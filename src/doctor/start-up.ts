import type { AgentSettings } from '../agent/settings.ts';
import { chunks } from '../lib/collections/chunks.ts';
import { AwsError, NO_CREDENTIALS } from '../clouds/aws/api/errors.ts';
import { messageOf } from '../lib/errors/errors.ts';
import { DeniedError } from '../lib/errors/remote.ts';
import { awsAutoScaling } from '../clouds/aws/hold/auto-scaling-api.ts';
import { ec2Machines } from '../clouds/aws/machines.ts';
import type { Logger } from '../lib/telemetry/logger.ts';
import { ownHooks } from '../clouds/aws/hold/hooks.ts';
import type { Finding } from './finding.ts';
import { hookFindings } from './groups.ts';
import { holdFindings, iamFindings } from './iam.ts';
import { rbacFindings } from './rbac.ts';
import { needsAws, type Cloud, type Cluster } from './setup.ts';

const MACHINES_AT_ONCE = 200;

export interface StartUp {
  settings: AgentSettings;
  cluster?: Cluster;
  cloud?: Cloud;
  /** The agent's machines. Their groups are where heartbeats and completions are tried. */
  instanceIds: string[];
  log: Logger;
}

/**
 * Rejects, with the rules to add, if a required permission is denied, and logs a line for each optional one.
 * An outage is no reason to stop, and nothing needs to wait for this.
 */
export async function checkPermissions(startUp: StartUp, signal: AbortSignal): Promise<void> {
  const { settings, cluster, cloud, log } = startUp;
  const checks = [
    cluster && rbacFindings(settings, cluster, signal),
    cloud && iamFindings(settings, cloud, signal),
    cloud && groupFindings(startUp, cloud, signal),
  ];
  const results = await Promise.allSettled(checks.filter((check) => check !== undefined));
  if (signal.aborted) return;
  const findings = results.flatMap((result) => (result.status === 'fulfilled' ? result.value : []));
  const failures = results.flatMap((result): unknown[] =>
    result.status === 'rejected' ? [result.reason] : [],
  );
  const noCredentials = failures.find((error) => error instanceof AwsError && error.code === NO_CREDENTIALS);
  if (noCredentials && needsAws(settings)) throw noCredentials;
  const outage = failures.find((error) => !(error instanceof DeniedError));
  if (outage) log.warn(`cannot check permissions: ${messageOf(outage)}`);
  const linesOf = (severity: Finding['severity']) =>
    findings
      .filter((finding) => finding.severity === severity)
      .map(({ message, fix }) => `${message}: ${fix}`);
  for (const line of linesOf('warning')) log.warn(line);
  if (linesOf('error').length > 0) throw new Error(linesOf('error').join('\n'));
}

/**
 * A policy may allow some groups and not others, so a denial stops the agent only if it can complete no group's
 * hook. A group with no hook of ours needs no permission.
 */
async function groupFindings(startUp: StartUp, cloud: Cloud, signal: AbortSignal): Promise<Finding[]> {
  const { settings } = startUp;
  const { hookNames } = settings.policy;
  const found: Finding[] = [];
  for await (const group of managedGroups(startUp, cloud, signal)) {
    const hooks = await awsAutoScaling(cloud.aws, cloud.queue).hooks(group, signal);
    const inGroup = (finding: Finding) => ({ ...finding, message: `in group ${group}, ${finding.message}` });
    if (ownHooks(hooks, 'terminate', hookNames).length === 0) {
      const mistyped = hookNames.length > 0 ? hookFindings(group, hooks, settings).map(inGroup) : [];
      // In a cluster that is no reason to stop, since other groups and spot notices are still served.
      found.push(...(settings.mode.host === 'command' ? mistyped : mistyped.map(asWarning)));
      continue;
    }
    const denials = (await holdFindings(settings, cloud, group, signal)).map(inGroup);
    found.push(...denials);
    if (denials.every(({ severity }) => severity !== 'error')) return found.map(asWarning);
  }
  return found;
}

function asWarning(finding: Finding): Finding {
  return { ...finding, severity: 'warning' };
}

/** Each group once. Machines are looked up only as far as the caller reads. */
async function* managedGroups(
  { settings, instanceIds }: StartUp,
  { aws, queue }: Cloud,
  signal: AbortSignal,
): AsyncGenerator<string> {
  const findMachine = ec2Machines(aws, settings.queue.managedTag);
  const autoScaling = awsAutoScaling(aws);
  const findGroup = async (id: string) => {
    if (!queue) return (await autoScaling.member(id, signal))?.group;
    const machine = await findMachine(id, signal);
    return machine?.managed ? machine.group : undefined;
  };
  const seen = new Set<string>();
  for (const ids of chunks(instanceIds, MACHINES_AT_ONCE)) {
    for (const group of await Promise.all(ids.map(findGroup))) {
      if (group === undefined || seen.has(group)) continue;
      seen.add(group);
      yield group;
    }
  }
}
