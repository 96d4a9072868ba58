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
import { usesAws, type Cluster, type Setup } from './setup.ts';

/** The ways to what the agent would use. */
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
export async function diagnose(setup: Setup, deps: DoctorDeps, signal: AbortSignal): Promise<Diagnosis> {
  const exam = new Examination(deps.clock, signal);
  if (setup.mode.command) await examineCommand(exam, setup.mode.command, deps.env);
  const cluster = setup.mode.host === 'kubernetes' ? await examineAccess(exam, setup, deps) : undefined;
  if ((setup.cloud ?? 'aws') === 'aws') await examineAws(exam, setup, deps, cluster);
  else await examineMetadataCloud(exam, setup, deps, cluster);
  if (cluster)
    exam.add((await exam.look('pods', () => detachedFindings(cluster, deps.clock.now(), signal))) ?? []);
  if (cluster) await examineGuard(exam, cluster.client, false);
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
  setup: Setup,
  deps: DoctorDeps,
  cluster: Cluster | undefined,
): Promise<void> {
  const { nodes, region } = await findMachines(exam, setup, deps, cluster);
  if (!usesAws(setup)) return exam.add([NO_HOLD]);
  if (!deps.queue && nodes.size === 0) return;
  const cloud = { aws: deps.aws(region), queue: deps.queue };
  const holds = await examineCloud(exam, setup, cloud, [...new Set(nodes.values())]);
  if (!cluster || holds.size === 0 || setup.policy.cordonOnly) return;
  const holdOn = (node: string) => holds.get(nodes.get(node) ?? '');
  exam.add((await exam.look('pods', () => podFindings(setup, cluster, holdOn, exam.signal))) ?? []);
}

async function examineMetadataCloud(
  exam: Examination,
  setup: Setup,
  deps: DoctorDeps,
  cluster: Cluster | undefined,
): Promise<void> {
  const cloud = await exam.look('instance metadata', () => deps.metadataCloud());
  if (!cloud) return;
  await examineOwnMachine(exam, setup, cloud, cluster);
  if (setup.mode.host === 'nomad') await exam.look('nodes', () => deps.nomadInstances(cloud.machine));
}

async function examineCommand(
  exam: Examination,
  command: [string, ...string[]],
  env: NodeJS.ProcessEnv,
): Promise<void> {
  await exam.look('command', async () => {
    for (const [, fix] of startProblemsOf({ tasks: { command: { command } } }, env)) {
      exam.add([
        {
          rule: 'command',
          severity: 'error',
          object: 'command',
          message: 'the agent could not start it',
          fix,
        },
      ]);
    }
  });
}

function examineAccess(exam: Examination, setup: Setup, deps: DoctorDeps): Promise<Cluster | undefined> {
  return exam.look('RBAC', async () => {
    const cluster = await deps.cluster();
    const replaceFirst = setup.drain.replaceFirst || (await anyPodAsksForReplacement(cluster, exam.signal));
    exam.add(await rbacFindings({ ...setup, drain: { ...setup.drain, replaceFirst } }, cluster, exam.signal));
    return cluster;
  });
}

async function findMachines(
  exam: Examination,
  { mode }: Setup,
  deps: DoctorDeps,
  cluster: Cluster | undefined,
): Promise<{ nodes: Map<string, string>; region?: string }> {
  if (mode.source === 'metadata') {
    const { nodeName = '' } = mode;
    if (cluster) await exam.look(`node ${nodeName}`, () => requireNode(cluster, nodeName, exam.signal));
    const identity = await exam.look('instance metadata', () => deps.identity());
    if (identity && mode.host === 'nomad') {
      const own = { ...identity, nomadAttribute: nomadAttributeOf(identity.instanceId) };
      await exam.look('nodes', () => deps.nomadInstances(own));
    }
    return { nodes: new Map(identity && [[nodeName, identity.instanceId]]), region: identity?.region };
  }
  if (mode.host === 'kubernetes' && !cluster) return { nodes: new Map() };
  const nodes = await exam.look('nodes', async () =>
    cluster ? readNodes(exam, cluster) : new Map((await deps.nomadInstances()).map((id) => [id, id])),
  );
  if (nodes?.size === 0 && !exam.findings.some(({ object }) => object === 'nodes')) {
    const message = 'no node is an EC2 instance, so no group or hook was checked';
    exam.add([
      {
        rule: 'no-nodes',
        severity: 'error',
        object: 'nodes',
        message,
        fix: 'check that this is the right cluster',
      },
    ]);
  }
  return { nodes: nodes ?? new Map<string, string>() };
}
