// Each kind of object that a drain may watch, and what is lost without the permission to.
import type * as Generated from '@kubernetes/client-node';
import type { DisruptionBudget, Node, Pod, Stored } from '../../../../lib/kubernetes/objects.ts';
import { isFinished } from '../../../../lib/kubernetes/pods.ts';
import { DISRUPTION_BUDGETS, NODES, PODS, resource } from '../../../../lib/kubernetes/resources.ts';
import { groupsOfPdb } from './pdb-index.ts';
import { pdbOf, type Pdb } from './pdb.ts';
import * as facts from './facts.ts';
import type { FeedKind } from './feed.ts';
import { drainPodOf, siblingOf, type DrainPod, type Sibling } from './pod.ts';

const NO_REPLACEMENTS = 'pods will not be replaced first';

export const NODE_PODS: FeedKind<Pod, DrainPod> = {
  resource: PODS,
  project: drainPodOf,
  ifDenied: 'the node cannot be drained',
};

export const SIBLINGS: FeedKind<Pod, Sibling> = {
  resource: PODS,
  project: (pod) => (isFinished(pod) ? undefined : siblingOf(pod)),
  // A pod that has been given back has no owner until its ReplicaSet adopts it, and is found by its hash till then.
  groupsOf: (pod) => [pod.ownerUid ?? pod.hash ?? ''],
  ifDenied: 'pods on other nodes will not count towards their workloads',
};

export const NODE: FeedKind<Node, facts.NodeFacts> = {
  resource: NODES,
  project: facts.nodeFactsOf,
  groupsOf: (node) => [node.name],
  ifDenied: 'the node will not leave its load balancers, and its DaemonSet pods will not be stopped',
};

export const CORDONED_NODES: FeedKind<Node, string> = {
  resource: NODES,
  project: ({ metadata, spec }) => (spec?.unschedulable ? metadata.name : undefined),
  groupsOf: (name) => [name],
  ifDenied: 'evictions will not take turns with those of other drains',
};

export const PDBS: FeedKind<DisruptionBudget, Pdb> = {
  resource: DISRUPTION_BUDGETS,
  project: pdbOf,
  groupsOf: groupsOfPdb,
  topicOf: (after, before) => (after.generation === before.generation ? after.key : undefined),
  ifDenied: 'refused evictions will be retried on a timer, not as soon as their disruption budget allows',
};

export const REPLICA_SETS: FeedKind<Stored<Generated.V1ReplicaSet>, facts.ReplicaSet> = {
  resource: resource('apps/v1', 'replicasets'),
  project: facts.replicaSetOf,
  groupsOf: ({ uid, deploymentUid }) => (deploymentUid === undefined ? [uid] : [uid, deploymentUid]),
  ifDenied: NO_REPLACEMENTS,
};

export const DEPLOYMENTS: FeedKind<Stored<Generated.V1Deployment>, facts.Deployment> = {
  resource: resource('apps/v1', 'deployments'),
  project: facts.deploymentOf,
  groupsOf: (deployment) => [deployment.uid],
  ifDenied: NO_REPLACEMENTS,
};

export const STATEFUL_SETS: FeedKind<Stored<Generated.V1StatefulSet>, facts.StatefulSet> = {
  resource: resource('apps/v1', 'statefulsets'),
  project: facts.statefulSetOf,
  groupsOf: (set) => [set.uid],
  ifDenied: 'the size of a StatefulSet will be taken from the pods that it has',
};

export const LOCAL_VOLUMES: FeedKind<Stored<Generated.V1PersistentVolume>, string> = {
  resource: resource('v1', 'persistentvolumes'),
  project: facts.localVolumeOf,
  groupsOf: (name) => [name],
  ifDenied: 'a pod with a local volume may be evicted long before its maintenance',
};

export const CLAIMS: FeedKind<Stored<Generated.V1PersistentVolumeClaim>, facts.Claim> = {
  resource: resource('v1', 'persistentvolumeclaims'),
  project: facts.claimOf,
  groupsOf: (claim) => [claim.name],
  ifDenied:
    'pods with volumes will not be replaced first, and the volumes of pods that stay will be waited for',
};

export const ATTACHMENTS: FeedKind<Stored<Generated.V1VolumeAttachment>, facts.Attachment> = {
  resource: resource('storage.k8s.io/v1', 'volumeattachments'),
  project: facts.attachmentOf,
  groupsOf: (attachment) => [attachment.nodeName],
  ifDenied: 'nodes will be released without waiting for their volumes to detach',
};

/** A group of Services that no namespace can be called. */
export const NODE_BALANCERS = '*';

export const SERVICES: FeedKind<Stored<Generated.V1Service>, facts.Service> = {
  resource: resource('v1', 'services'),
  project: facts.serviceOf,
  groupsOf: (service) => [service.namespace, ...(service.balancesNodes ? [NODE_BALANCERS] : [])],
  ifDenied: `${NO_REPLACEMENTS}, and none will wait for a load balancer`,
};

export const HASH_POLICIES: FeedKind<Stored<Generated.V1NetworkPolicy>, facts.HashPolicy> = {
  resource: resource('networking.k8s.io/v1', 'networkpolicies'),
  project: facts.hashPolicyOf,
  ifDenied: NO_REPLACEMENTS,
};
