// What doctor checks on Azure and Compute Engine, where the agent has only its machine's metadata.
import type { AgentSettings } from '../agent/settings.ts';
import type { MetadataCloud } from '../clouds/metadata/cloud.ts';
import type { Fact } from '../clouds/metadata/watch.ts';
import { readProviderId } from '../clouds/provider-ids.ts';
import { requireNode } from './cluster.ts';
import type { Examination } from './examination.ts';
import type { Finding } from './finding.ts';
import type { Cluster } from './setup.ts';

export async function examineOwnMachine(
  exam: Examination,
  settings: AgentSettings,
  cloud: MetadataCloud,
  cluster: Cluster | undefined,
): Promise<void> {
  const { instanceId } = cloud.machine;
  const object = `VM ${instanceId}`;
  for (const item of cloud.items) {
    const facts = (await exam.read(item.name, () => item.read([], exam.signal))) ?? [];
    exam.add(facts.map((fact) => scheduled(object, fact)));
  }
  const { mode } = settings;
  if (cluster && 'nodeName' in mode) {
    await exam.read(`node ${mode.nodeName}`, () =>
      requireNodeOf(instanceId, cluster, mode.nodeName, exam.signal),
    );
  }
  exam.add(limitsOf(settings, cloud).map((finding) => ({ ...finding, object })));
}

function scheduled(object: string, { description, deadline, window }: Fact): Finding {
  const at = deadline ?? window?.start;
  const when = at === undefined ? '' : `, at ${new Date(at).toISOString()}`;
  const message = `${description}${when}${when && deadline === undefined ? ' or later' : ''}`;
  return { rule: 'scheduled', severity: 'info', object, message, fix: 'check that the agent is running' };
}

async function requireNodeOf(
  instanceId: string,
  cluster: Cluster,
  name: string,
  signal: AbortSignal,
): Promise<void> {
  const node = await requireNode(cluster, name, signal);
  const named = readProviderId(node.spec?.providerID)?.instanceId;
  if (named !== undefined && named !== instanceId.toLowerCase())
    throw new Error(`Node ${name} is VM ${named}, but this machine is ${instanceId}: check --node-name`);
}

function limitsOf({ cloud, mode }: AgentSettings, { machine }: MetadataCloud): Omit<Finding, 'object'>[] {
  const { group, lifeCycle } = machine;
  const findings: (Omit<Finding, 'object'> | false)[] = [
    mode.host === 'command' &&
      mode.undoCommand === undefined && {
        rule: 'no-undo-command',
        severity: 'warning',
        message: 'if maintenance is called off or does not reboot the VM, nothing starts the service again',
        fix: 'pass --undo-command',
      },
    cloud === 'azure' &&
      group !== undefined &&
      lifeCycle !== 'spot' && {
        rule: 'unchecked',
        severity: 'info',
        message: `a VM cannot see whether scale set ${group} announces its deletes`,
        fix: 'turn on its terminate notification, with az vmss update --enable-terminate-notification true',
      },
    cloud === 'gcp' && {
      rule: 'no-hold',
      severity: 'info',
      message: "a managed group's scale-in gives no notice, and cannot be held",
      fix: "let the machine's shutdown stop the work, as docs/gcp.md shows",
    },
  ];
  return findings.filter((finding) => finding !== false);
}
