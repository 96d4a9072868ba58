// What a drain keeps of the other objects that it watches.
import type * as Generated from '@kubernetes/client-node';
import type { Platform } from '../../../../budget/platform.ts';
import { loadBalancerTargets } from '../../../../lib/kubernetes/load-balancer-targets.ts';
import {
  controllerOf,
  type Labels,
  type Node,
  type Stored,
  type Taint,
} from '../../../../lib/kubernetes/objects.ts';
import { fromLabelSelector, type Selector } from '../../../../lib/kubernetes/selector.ts';
import { SECOND } from '../../../../lib/time/duration.ts';
import { instanceIdOf } from '../../node.ts';
import type { Strategy } from '../../workload/limits.ts';
import { HASH_LABEL } from './detachment.ts';
import { EXCLUSION_LABEL } from '../../../../lib/kubernetes/labels.ts';
import { exclusionOf, isAltered, type Exclusion } from './exclusion.ts';
import { namesOneNode } from './pinning.ts';

export interface NodeFacts {
  name: string;
  cordoned: boolean;
  /** Its kubelet has stopped reporting. */
  unreachable: boolean;
  taints: readonly Taint[];
  platform: Platform;
  instanceId?: string;
  /** It has the label that keeps it out of load balancers. */
  excluded: boolean;
  exclusion?: Exclusion;
  /** A record without the label: an undo is half done, or somebody has put the node back by hand. */
  lapsedExclusion?: Exclusion;
  exclusionAltered: boolean;
}

const PROVIDERS: Partial<Record<string, Platform>> = { aws: 'aws', gce: 'gcp', azure: 'azure' };

export function nodeFactsOf(node: Node): NodeFacts {
  const { metadata, spec } = node;
  const excluded = metadata.labels?.[EXCLUSION_LABEL] !== undefined;
  const record = exclusionOf(metadata);
  return {
    name: metadata.name,
    cordoned: spec?.unschedulable === true,
    unreachable: node.status?.conditions?.find(({ type }) => type === 'Ready')?.status === 'Unknown',
    taints: spec?.taints ?? [],
    platform: PROVIDERS[spec?.providerID?.split(':')[0] ?? ''] ?? 'none',
    instanceId: instanceIdOf(node),
    excluded,
    exclusion: excluded ? record : undefined,
    lapsedExclusion: excluded ? undefined : record,
    exclusionAltered: isAltered(metadata),
  };
}

export interface ReplicaSet {
  uid: string;
  name: string;
  deploymentUid?: string;
  /** The label by which it selects its pods. */
  hash?: string;
  replicas: number;
  /** Why it cannot create a pod, such as a quota. */
  failure?: string;
}

export function replicaSetOf(set: Stored<Generated.V1ReplicaSet>): ReplicaSet {
  const owner = controllerOf(set);
  const byDeployment = owner?.kind === 'Deployment' && owner.apiVersion.startsWith('apps/');
  return {
    uid: set.metadata.uid,
    name: set.metadata.name,
    deploymentUid: byDeployment ? owner.uid : undefined,
    hash: set.spec?.selector.matchLabels?.[HASH_LABEL],
    replicas: set.spec?.replicas ?? 1,
    failure: set.status?.conditions?.find(({ reason }) => reason === 'FailedCreate')?.message,
  };
}

export interface Deployment {
  uid: string;
  name: string;
  replicas: number;
  strategy?: Strategy;
  minReadyMs: number;
  /** It is replacing pods of an older template, or has yet to see its latest change. */
  rollingOut: boolean;
}

export function deploymentOf({ metadata, spec, status }: Stored<Generated.V1Deployment>): Deployment {
  const { observedGeneration, updatedReplicas = 0, replicas = 0 } = status ?? {};
  // A paused Deployment leaves its ReplicaSets as they are, however long that lasts.
  const replacesPods = updatedReplicas !== replicas && !spec?.paused;
  return {
    uid: metadata.uid,
    name: metadata.name,
    replicas: spec?.replicas ?? 1,
    strategy: spec?.strategy,
    minReadyMs: (spec?.minReadySeconds ?? 0) * SECOND,
    rollingOut: observedGeneration !== metadata.generation || replacesPods,
  };
}

export interface StatefulSet {
  uid: string;
  minReadyMs: number;
  replicas: number;
  rollingOut: boolean;
}

export function statefulSetOf({ metadata, spec, status }: Stored<Generated.V1StatefulSet>): StatefulSet {
  return {
    uid: metadata.uid,
    replicas: spec?.replicas ?? 1,
    minReadyMs: (spec?.minReadySeconds ?? 0) * SECOND,
    // Under `OnDelete` the two revisions differ for good after the first change.
    rollingOut:
      spec?.updateStrategy?.type !== 'OnDelete' && status?.updateRevision !== status?.currentRevision,
  };
}

/** Its name, if only one node can reach it. */
export function localVolumeOf({ metadata, spec }: Stored<Generated.V1PersistentVolume>): string | undefined {
  return namesOneNode(spec?.nodeAffinity?.required) ? metadata.name : undefined;
}

export interface Claim {
  name: string;
  volume?: string;
  /** Pods on several nodes can mount it at once. */
  shareable: boolean;
}

export function claimOf({ metadata, spec }: Stored<Generated.V1PersistentVolumeClaim>): Claim {
  const modes = spec?.accessModes ?? [];
  // A disk that offers both ReadWriteOnce and ReadOnlyMany may be mounted for writing.
  const shareable = modes.includes('ReadWriteMany') || modes.join() === 'ReadOnlyMany';
  return { name: metadata.name, volume: spec?.volumeName, shareable };
}

export interface Attachment {
  nodeName: string;
  /** The PersistentVolume or, for a disk that a pod names itself, the attachment. */
  volume: string;
  detachError?: string;
}

export function attachmentOf({ metadata, spec, status }: Stored<Generated.V1VolumeAttachment>): Attachment {
  const volume = spec.source.persistentVolumeName ?? metadata.name;
  return { nodeName: spec.nodeName, volume, detachError: status?.detachError?.message };
}

export interface Service {
  namespace: string;
  name: string;
  selector?: Labels;
  /** `externalTrafficPolicy: Local`. */
  local: boolean;
  /** It has a load balancer whose targets are nodes, not pods. */
  balancesNodes: boolean;
}

export function serviceOf({ metadata, spec }: Stored<Generated.V1Service>): Service {
  return {
    namespace: metadata.namespace ?? '',
    name: metadata.name,
    selector: spec?.selector,
    local: spec?.externalTrafficPolicy === 'Local',
    balancesNodes: spec?.type === 'LoadBalancer' && loadBalancerTargets({ metadata, spec }) === 'nodes',
  };
}

/** A NetworkPolicy that tells pods apart by their hash label. */
export interface HashPolicy {
  namespace: string;
  name: string;
  selectors: readonly Selector[];
  /** One of its peers may be in another namespace. */
  reachesOut: boolean;
}

/** The generated type calls `from` `_from`. */
type Rule = Partial<Record<'from' | 'to', Generated.V1NetworkPolicyPeer[]>>;

export function hashPolicyOf({ metadata, spec }: Stored<Generated.V1NetworkPolicy>): HashPolicy | undefined {
  const rules = [...(spec?.ingress ?? []), ...(spec?.egress ?? [])] as Rule[];
  const peers = rules.flatMap(({ from, to }) => from ?? to ?? []);
  const selectors = [spec?.podSelector, ...peers.map((peer) => peer.podSelector)]
    .map(fromLabelSelector)
    .filter((selector) => selector.some(({ key }) => key === HASH_LABEL));
  if (selectors.length === 0) return undefined;
  const reachesOut = peers.some((peer) => peer.namespaceSelector !== undefined);
  return { namespace: metadata.namespace ?? '', name: metadata.name, selectors, reachesOut };
}
