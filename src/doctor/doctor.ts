import type { AgentSettings } from '../agent/settings.ts';
import type { Aws } from '../clouds/aws/api/calls.ts';
import { nomadAttributeOf, type Identity } from '../clouds/aws/api/identity.ts';
import type { QueueAddress } from '../clouds/aws/api/queue-url.ts';
import type { MetadataCloud } from '../clouds/metadata/cloud.ts';
import type { OwnMachine } from '../clouds/metadata/own-machine.ts';
import { startProblemsOf } from '../run/preflight.ts';
import type { Client } from '../lib/kubernetes/client.ts';
import type { Clock } from '../lib/time/clock.ts';
import { examineCloud } from './cloud.ts';
import { anyPodAsksForReplacement, podFindings, readNodes, requireNode } from './cluster.ts';
import { detachedFindings } from './detached.ts';
import { Examination } from './examination.ts';
import type { Finding } from './finding.ts';
import { examineGuard } from './guard.ts';
import { examineOwnMachine } from './own-machine.ts';
import { rbacFindings } from './rbac.ts';
import { usesAws, type Cluster } from './setup.ts';

/** How to reach what the agent would use. */
export interface DoctorDeps {
  clock: Clock;
  env: NodeJS.ProcessEnv;
  queue?: QueueAddress;
  /** Given the machine's own region, where there is no queue. */
  aws(region?: string): Aws;
  cluster(): Promise<Cluster>;
  identity(): Promise<Identity>;
  /** Azure or Compute Engine. */
  metadataCloud(): Promise<MetadataCloud>;
  /** The instances of the nodes. Given a machine, it rejects unless that has a node. */
  nomadInstances(own?: Pick<OwnMachine, 'instanceId' | 'nomadAttribute'>): Promise<string[]>;
}

export interface Diagnosis {
  findings: Finding[];
  /** What was examined, with or without findings. */
  checked: string[];
}

const SEVERITIES = ['error', 'warning', 'info'];
const NO_HOLD: Finding = {
  rule: 'no-hold',
  severity: 'info',
  object: 'hooks',
  message:
    "no hook is held. A drain must finish within the hook's own timeout, and the machine always waits that long",
  fix: 'pass --hook-name, with AWS credentials',
};

/** Finds what would fail at the next scale-in, and changes nothing. */
export async function diagnose(
  settings: AgentSettings,
  deps: DoctorDeps,
  signal: AbortSignal,
): Promise<Diagnosis> {
  const exam = new Examination(deps.clock, signal);
  if (settings.mode.host === 'command') await examineCommand(exam, settings.mode.command, deps.env);
  const cluster = settings.mode.host === 'kubernetes' ? await examineAccess(exam, settings, deps) : undefined;
  if ((settings.cloud ?? 'aws') === 'aws') await examineAws(exam, settings, deps, cluster);
  else await examineMetadataCloud(exam, settings, deps, cluster);
  if (cluster) {
    await exam.collect('pods', () => detachedFindings(cluster, deps.clock.now(), signal));
    await examineGuard(exam, cluster.client, false);
  }
  return diagnosisOf(exam);
}

/** For a guard that runs with no agent. */
export async function diagnoseGuard(client: Client, clock: Clock, signal: AbortSignal): Promise<Diagnosis> {
  const exam = new Examination(clock, signal);
  await examineGuard(exam, client, true);
  return diagnosisOf(exam);
}

function diagnosisOf(exam: Examination): Diagnosis {
  const rank = ({ severity }: Finding) => SEVERITIES.indexOf(severity);
  return { findings: exam.findings.toSorted((a, b) => rank(a) - rank(b)), checked: exam.checked };
}

async function examineAws(
  exam: Examination,
  settings: AgentSettings,
  deps: DoctorDeps,
  cluster: Cluster | undefined,
): Promise<void> {
  const { nodes, region } = await findMachines(exam, settings, deps, cluster);
  if (!usesAws(settings)) return exam.add(NO_HOLD);
  if (!deps.queue && nodes.size === 0) return;
  const cloud = { aws: deps.aws(region), queue: deps.queue };
  const holds = await examineCloud(exam, settings, cloud, [...new Set(nodes.values())]);
  if (!cluster || holds.size === 0 || settings.policy.cordonOnly) return;
  const holdOf = (node: string) => holds.get(nodes.get(node) ?? '');
  await exam.collect('pods', () => podFindings(settings, cluster, holdOf, exam.signal));
}

async function examineMetadataCloud(
  exam: Examination,
  settings: AgentSettings,
  deps: DoctorDeps,
  cluster: Cluster | undefined,
): Promise<void> {
  const cloud = await exam.read('instance metadata', () => deps.metadataCloud());
  if (!cloud) return;
  await examineOwnMachine(exam, settings, cloud, cluster);
  if (settings.mode.host === 'nomad') await exam.read('nodes', () => deps.nomadInstances(cloud.machine));
}

async function examineCommand(
  exam: Examination,
  command: [string, ...string[]],
  env: NodeJS.ProcessEnv,
): Promise<void> {
  await exam.read('command', async () => {
    for (const [, fix] of startProblemsOf({ tasks: { command: { command } } }, env)) {
      const message = 'the agent could not start it';
      exam.add({ rule: 'command', severity: 'error', object: 'command', message, fix });
    }
  });
}

function examineAccess(
  exam: Examination,
  settings: AgentSettings,
  deps: DoctorDeps,
): Promise<Cluster | undefined> {
  return exam.read('RBAC', async () => {
    const cluster = await deps.cluster();
    const replaceFirst =
      settings.drain.replaceFirst || (await anyPodAsksForReplacement(cluster, exam.signal));
    exam.add(
      await rbacFindings({ ...settings, drain: { ...settings.drain, replaceFirst } }, cluster, exam.signal),
    );
    return cluster;
  });
}

async function findMachines(
  exam: Examination,
  { mode }: AgentSettings,
  deps: DoctorDeps,
  cluster: Cluster | undefined,
): Promise<{ nodes: Map<string, string>; region?: string }> {
  if (mode.source === 'metadata') {
    const nodeName = mode.host === 'kubernetes' ? mode.nodeName : '';
    if (cluster) await exam.read(`node ${nodeName}`, () => requireNode(cluster, nodeName, exam.signal));
    const identity = await exam.read('instance metadata', () => deps.identity());
    if (identity && mode.host === 'nomad') {
      const own = { ...identity, nomadAttribute: nomadAttributeOf(identity.instanceId) };
      await exam.read('nodes', () => deps.nomadInstances(own));
    }
    return { nodes: new Map(identity && [[nodeName, identity.instanceId]]), region: identity?.region };
  }
  if (mode.host === 'kubernetes' && !cluster) return { nodes: new Map() };
  const nodes = await exam.read('nodes', async () =>
    cluster ? readNodes(exam, cluster) : new Map((await deps.nomadInstances()).map((id) => [id, id])),
  );
  if (nodes?.size === 0 && !exam.findings.some(({ object }) => object === 'nodes')) {
    exam.add({
      rule: 'no-nodes',
      severity: 'error',
      object: 'nodes',
      message: 'no node is an EC2 instance, so no group or hook was checked',
      fix: 'check that this is the right cluster',
    });
  }
  return { nodes: nodes ?? new Map<string, string>() };
}
