import type { AgentSettings } from '../agent/settings.ts';
import { instanceIdOf } from '../hosts/kubernetes/node.ts';
import { REPLACE_FIRST } from '../hosts/kubernetes/workload/limits.ts';
import { refusedWith } from '../lib/kubernetes/api-error.ts';
import type { Node, Pod } from '../lib/kubernetes/objects.ts';
import { NODES, PODS } from '../lib/kubernetes/resources.ts';
import type { Examination } from './examination.ts';
import { listSome, type Finding } from './finding.ts';
import { graceFinding, type GroupHold } from './pods.ts';
import type { Cluster } from './setup.ts';

/** The instance of each node that the agent would look after, by the node's name. */
export async function readNodes(exam: Examination, { client }: Cluster): Promise<Map<string, string>> {
  const instances = new Map<string, string>();
  const unmatched: string[] = [];
  for await (const { items } of client.pages(NODES, {}, { signal: exam.signal })) {
    for (const node of items ?? []) {
      const { name, labels } = node.metadata;
      const instanceId = instanceIdOf(node);
      if (instanceId) instances.set(name, instanceId);
      else if (labels?.['eks.amazonaws.com/compute-type'] !== 'fargate') unmatched.push(name);
    }
  }
  if (unmatched.length === 0) return instances;
  exam.add({
    rule: 'provider-id',
    severity: instances.size === 0 ? 'error' : 'warning',
    object: 'nodes',
    message: `spec.providerID names no EC2 instance on ${listSome(unmatched)}, which will never be drained`,
    fix: 'run the AWS cloud controller manager, or start the kubelet with --provider-id aws:///ZONE/INSTANCE',
  });
  return instances;
}

export async function requireNode({ client }: Cluster, name: string, signal: AbortSignal): Promise<Node> {
  const node = await client.get(NODES, { name }, { signal });
  if (!node) throw new Error(`there is no Node ${name}: check --node-name`);
  return node;
}

/** False if RBAC denies listing pods, which is a finding of its own. */
export async function anyPodAsksForReplacement({ client }: Cluster, signal: AbortSignal): Promise<boolean> {
  const asks = ({ metadata }: Pod) => !/^false$/i.test(metadata.annotations?.[REPLACE_FIRST] ?? 'false');
  try {
    for await (const { items } of client.pages(PODS, { pageSize: 100 }, { signal }))
      if (items?.some(asks)) return true;
  } catch (error) {
    if (!refusedWith(error, 403)) throw error;
  }
  return false;
}

/** One finding for each workload and group, however many pods it has. */
export async function podFindings(
  settings: AgentSettings,
  { client }: Cluster,
  holdOf: (node: string) => GroupHold | undefined,
  signal: AbortSignal,
): Promise<Finding[]> {
  const { mode } = settings;
  const scope = 'nodeName' in mode ? { fieldSelector: `spec.nodeName=${mode.nodeName}` } : {};
  const findings = new Map<string, Finding>();
  for await (const { items } of client.pages(PODS, scope, { signal })) {
    for (const pod of items ?? []) {
      const hold = holdOf(pod.spec?.nodeName ?? '');
      const finding = hold && graceFinding(pod, hold, settings);
      if (finding) findings.set(`${finding.object} ${hold.group}`, finding);
    }
  }
  return [...findings.values()];
}
