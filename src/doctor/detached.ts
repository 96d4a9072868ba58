import { detachmentOf } from '../hosts/kubernetes/drain/cluster/detachment.ts';
import { keyOf, type Pod } from '../lib/kubernetes/objects.ts';
import { PODS } from '../lib/kubernetes/resources.ts';
import { formatDuration, MINUTE } from '../lib/time/duration.ts';
import { shellWord, type Finding } from './finding.ts';
import type { Cluster } from './setup.ts';

/** A move that is younger than this is probably still under way. */
const USUAL_MOVE_MS = 10 * MINUTE;

/** Pods that replace-first took from their ReplicaSet. All pods are read, since release 0.1 gave these no label. */
export async function detachedFindings(
  { client }: Cluster,
  now: number,
  signal: AbortSignal,
): Promise<Finding[]> {
  const findings: Finding[] = [];
  for await (const { items } of client.pages(PODS, {}, { signal })) {
    findings.push(...(items ?? []).flatMap((pod) => detachedFinding(pod, now) ?? []));
  }
  return findings;
}

function detachedFinding({ metadata, spec }: Pod, now: number): Finding | undefined {
  const detachment = detachmentOf(metadata);
  if (!detachment || metadata.deletionTimestamp) return undefined;
  const minutes = Math.max(Math.round((now - detachment.at) / MINUTE), 1);
  const drain = `lastcall drain ${shellWord(spec?.nodeName ?? '')}`;
  return {
    rule: 'detached-pod',
    severity: now - detachment.at < USUAL_MOVE_MS ? 'info' : 'warning',
    object: `Pod ${keyOf(metadata)}`,
    message:
      `it was detached from ReplicaSet ${detachment.replicaSet} ${formatDuration(minutes * MINUTE)} ago, ` +
      'so that its replacement could start first. It still serves, but no rollout updates it',
    fix: `finish the move with ${drain}, or undo it with ${drain} --undo`,
  };
}
