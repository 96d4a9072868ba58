import type { V1Toleration } from '@kubernetes/client-node';
import {
  controllerOf,
  keyOf,
  type Labels,
  type Pod,
  type Taint,
} from '../../../../lib/kubernetes/objects.ts';
import { graceMsOf, isFinished, isMirror, isReady } from '../../../../lib/kubernetes/pods.ts';
import { activityOf, type Activity } from './activity.ts';
import { detachmentOf, HASH_LABEL, type Detachment } from './detachment.ts';
import { isPinned } from './pinning.ts';

/** What is known of a pod that may stand in for one on a draining node. */
export interface Sibling {
  uid: string;
  name: string;
  nodeName?: string;
  /** Its controller's UID, which a detached pod keeps. */
  ownerUid?: string;
  /** Ready, and not on its way out. */
  serving: boolean;
  terminating?: boolean;
  createdAt?: number;
  readySince?: number;
  /** Why the scheduler finds no node for it. */
  unschedulable?: string;
  /** The label by which its ReplicaSet selects it. */
  hash?: string;
  detachment?: Detachment;
}

/** What is known of a pod on a draining node. */
export interface DrainPod extends Sibling {
  namespace: string;
  labels: Labels;
  /** Only those that a drain reads or writes. */
  annotations: Labels;
  ownerKind?: string;
  ownerName?: string;
  /** Its owner is a custom resource. */
  byOperator: boolean;
  /** Its own spec keeps it on this node. */
  pinned: boolean;
  pending: boolean;
  mirror: boolean;
  /** Its containers are not restarted after they succeed. */
  runsToEnd: boolean;
  /** Only for such a pod. */
  activity?: Activity;
  startedAt?: number;
  graceMs: number;
  /** When the grace period of a terminating pod ends. */
  dueGoneAt?: number;
  finalizers: readonly string[];
  hasEmptyDir: boolean;
  claims: readonly string[];
  /** The name of a cloud disk that it mounts with no claim. */
  disk?: string;
  critical: boolean;
  tolerations: readonly V1Toleration[];
}

const RELEVANT_ANNOTATION =
  /^(lastcall|karpenter\.sh|cluster-autoscaler\.kubernetes\.io|argocd\.argoproj\.io)\//;
/** That of `system-cluster-critical`. */
const CRITICAL_PRIORITY = 2_000_000_000;

export function siblingOf(pod: Pod): Sibling {
  const { uid, name, labels, creationTimestamp, deletionTimestamp } = pod.metadata;
  const scheduling = pod.status?.conditions?.find(({ type }) => type === 'PodScheduled');
  const readiness = pod.status?.conditions?.find(({ type }) => type === 'Ready');
  const unplaced = scheduling?.reason === 'Unschedulable' && !pod.spec?.nodeName;
  const detachment = detachmentOf(pod.metadata);
  return {
    uid,
    name,
    nodeName: pod.spec?.nodeName,
    ownerUid: detachment?.replicaSetUid ?? controllerOf(pod)?.uid,
    serving: isReady(pod) && !deletionTimestamp,
    terminating: deletionTimestamp !== undefined,
    createdAt: creationTimestamp ? Date.parse(creationTimestamp) : undefined,
    readySince: readiness?.lastTransitionTime ? Date.parse(readiness.lastTransitionTime) : undefined,
    unschedulable: unplaced ? (scheduling.message ?? 'no node has room for it') : undefined,
    hash: labels?.[HASH_LABEL],
    detachment,
  };
}

/** A finished pod counts as gone, and stays where its owner and its logs' readers can find it. */
export function drainPodOf(pod: Pod): DrainPod | undefined {
  if (isFinished(pod)) return undefined;
  const { metadata, spec } = pod;
  const volumes = spec?.volumes ?? [];
  const owner = controllerOf(pod);
  const runsToEnd = (spec?.restartPolicy ?? 'Always') !== 'Always';
  const annotations = Object.entries(metadata.annotations ?? {});
  return {
    ...siblingOf(pod),
    namespace: metadata.namespace ?? '',
    labels: metadata.labels ?? {},
    annotations: Object.fromEntries(annotations.filter(([key]) => RELEVANT_ANNOTATION.test(key))),
    ownerKind: owner?.kind,
    ownerName: owner?.name,
    byOperator: owner?.apiVersion?.includes('.') ?? false,
    pinned: isPinned(pod),
    pending: pod.status?.phase === 'Pending',
    mirror: isMirror(pod),
    runsToEnd,
    activity: runsToEnd ? activityOf(pod) : undefined,
    startedAt: pod.status?.startTime ? Date.parse(pod.status.startTime) : undefined,
    graceMs: graceMsOf(pod),
    dueGoneAt: metadata.deletionTimestamp ? Date.parse(metadata.deletionTimestamp) : undefined,
    finalizers: metadata.finalizers ?? [],
    hasEmptyDir: volumes.some((volume) => volume.emptyDir !== undefined),
    claims: volumes.flatMap(({ name, ephemeral, persistentVolumeClaim }) =>
      ephemeral ? [`${metadata.name}-${name}`] : (persistentVolumeClaim?.claimName ?? []),
    ),
    disk: volumes.find((each) => each.awsElasticBlockStore ?? each.gcePersistentDisk ?? each.azureDisk)?.name,
    critical: (spec?.priority ?? 0) >= CRITICAL_PRIORITY,
    tolerations: spec?.tolerations ?? [],
  };
}

/** The claims that its replacement would mount too. An ephemeral volume's claim is made for each pod. */
export function sharedClaimsOf({ name, claims }: DrainPod): string[] {
  return claims.filter((claim) => !claim.startsWith(`${name}-`));
}

export const subjectOf = (pod: DrainPod): string => `pod ${keyOf(pod)}`;

export const CORDON: Taint = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };
