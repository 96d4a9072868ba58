import { groupBy } from '../../../lib/collections/group-by.ts';
import type { Field } from '../../field.ts';
import type { Manifests } from '../model.ts';
import { TRAFFIC_KINDS, type TrafficKind } from '../traffic/read.ts';
import { readJobCleanup, readWorkflowCleanup } from './cleanups.ts';
import { readAutoscaler, readPdb } from './disruption.ts';
import { kindOf, type Kind } from './kind.ts';
import { withMetadata, namedOf, entriesWhere } from './named.ts';
import { readNode, readNodePool } from './pools.ts';
import { readPod, readWorkload } from './workload.ts';

type Reader = (object: Field, manifests: Manifests) => void;

const templated: Reader = (object, manifests) =>
  readWorkload(object, object.at('spec', 'template'), manifests);
const podTemplate: Reader = (object, manifests) => readWorkload(object, object.at('template'), manifests);

function keepingTraffic({ read, ...kind }: TrafficKind): Kind<Reader> {
  const keep: Reader = (object, { traffic }) => {
    const kept = read(object);
    if (kept) traffic.push(kept);
  };
  return { ...kind, read: keep };
}

/** The other ReplicaSets and pods belong to Deployments and Rollouts, and are most of a cluster's objects. */
const labelSelector = '!pod-template-hash,!rollouts-pod-template-hash';
const ARGO = 'argoproj.io/v1alpha1';
const RBAC = 'rbac.authorization.k8s.io/v1';

export const KINDS: readonly Kind<Reader>[] = [
  kindOf('v1', 'Pod', readPod, {
    labelSelector,
    fieldSelector: 'status.phase!=Succeeded,status.phase!=Failed',
  }),
  kindOf('v1', 'PodTemplate', podTemplate),
  kindOf('v1', 'ReplicationController', templated),
  kindOf('apps/v1', 'Deployment', templated, { formerGroup: 'extensions', required: true }),
  kindOf('apps/v1', 'ReplicaSet', templated, { formerGroup: 'extensions', labelSelector }),
  kindOf('apps/v1', 'DaemonSet', templated, { formerGroup: 'extensions', required: true }),
  kindOf('apps/v1', 'StatefulSet', templated, { required: true }),
  kindOf('batch/v1', 'Job', readJob),
  kindOf('batch/v1', 'CronJob', readJob),
  kindOf('apps.openshift.io/v1', 'DeploymentConfig', templated, { formerGroup: '' }),
  kindOf('policy/v1', 'PodDisruptionBudget', readPdb, { required: true }),
  kindOf('autoscaling/v1', 'HorizontalPodAutoscaler', readAutoscaler, { required: true }),
  kindOf('keda.sh/v1alpha1', 'ScaledObject', readAutoscaler),
  kindOf('v1', 'Node', readNode, { clusterWide: true }),
  kindOf('karpenter.sh/v1', 'NodePool', readNodePool, { clusterWide: true }),
  kindOf(RBAC, 'RoleBinding', readRoleBinding),
  kindOf(RBAC, 'ClusterRoleBinding', readRoleBinding, { clusterWide: true }),
  kindOf('v1', 'ConfigMap', readConfigMap, {
    labelSelector: 'app.kubernetes.io/name in (lastcall,ingress-nginx)',
  }),
  kindOf('kustomize.config.k8s.io/v1beta1', 'Kustomization', readKustomization, { filesOnly: true }),
  kindOf(ARGO, 'Rollout', readArgoRollout),
  kindOf(ARGO, 'Workflow', readWorkflowCleanup, { filesOnly: true }),
  kindOf(ARGO, 'WorkflowTemplate', readWorkflowCleanup),
  kindOf(ARGO, 'ClusterWorkflowTemplate', readWorkflowCleanup, { filesOnly: true }),
  kindOf(ARGO, 'CronWorkflow', readWorkflowCleanup),
  ...TRAFFIC_KINDS.map(keepingTraffic),
];
const KINDS_BY_NAME = groupBy(KINDS, ({ kind }) => kind);

/** A name alone does not tell: Knative has a `Service` too. */
function isInGroup({ apiVersion, formerGroup }: Kind<Reader>, group: string): boolean {
  return group === groupOf(apiVersion) || group === formerGroup;
}

function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(apiVersion.indexOf('/'), 0));
}

/** Keeps what the rules need of an object. Returns false if the document is not a Kubernetes object. */
export function readObject(object: Field, manifests: Manifests): boolean {
  const kind = object.at('kind').text() ?? '';
  const apiVersion = object.at('apiVersion').text();
  if (apiVersion === undefined && !(kind && object.at('metadata').present)) return false;
  const group = apiVersion === undefined ? undefined : groupOf(apiVersion);
  const known = KINDS_BY_NAME.get(kind)?.find((each) => group === undefined || isInGroup(each, group));
  if (known) known.read(object, manifests);
  else readOther(object, kind, group ?? '', manifests);
  return kind !== '' && !kind.endsWith('List');
}

/** A workload under a kind that is misspelt, or not known here, must not pass for a sound one. */
function readOther(object: Field, kind: string, group: string, manifests: Manifests): void {
  const kinds = KINDS.filter((each) => isInGroup(each, group)).map((each) => each.kind);
  const meant = kinds.find((name) => name.toLowerCase() === kind.toLowerCase());
  if (meant ?? ((group === 'apps' || group === 'batch') && object.at('spec').present)) {
    throw object.at('kind').wrong(meant ?? `one of ${kinds.join(', ')}`);
  }
  if (object.at('spec', 'template', 'spec', 'containers').present)
    manifests.customWorkloads.push(namedOf(object));
  if (group.includes('.') && !group.endsWith('.k8s.io'))
    manifests.otherNames.add(object.at('metadata', 'name').text() ?? '');
}

function readJob(object: Field, manifests: Manifests): void {
  const isCronJob = object.at('kind').text() === 'CronJob';
  const spec = isCronJob ? object.at('spec', 'jobTemplate', 'spec') : object.at('spec');
  readJobCleanup(object, spec, manifests);
  if (!object.at('status', 'completionTime').present) readWorkload(object, spec.at('template'), manifests);
}

function readArgoRollout(object: Field, manifests: Manifests): void {
  // It then scales the pods of a Deployment, whose own count says nothing.
  const borrowed = object.at('spec', 'workloadRef', 'name').text();
  if (borrowed === undefined) templated(object, manifests);
  else manifests.rescaled.add(borrowed);
}

function readRoleBinding(object: Field, { boundAccounts }: Manifests): void {
  for (const subject of object.at('subjects').items()) {
    const { kind, name = 'default' } = subject.textMap();
    // Every namespace has an account of that name, so it tells nothing about one workload.
    if (kind === 'ServiceAccount' && name !== 'default') boundAccounts.add(name);
  }
}

function readConfigMap(object: Field, { configMaps }: Manifests): void {
  const all = object.at('data');
  const isWait = (key: string) => /^LASTCALL_|shutdown|grace|delay|timeout/i.test(key);
  const isGroupFile = (key: string) => /\.ya?ml$/.test(key) && /^tasks:/m.test(all.at(key).text() ?? '');
  const data = entriesWhere(all, (key) => isWait(key) || isGroupFile(key));
  if (Object.keys(data).length > 0) configMaps.push(withMetadata(object, { data }));
}

function readKustomization(object: Field, { rescaled }: Manifests): void {
  for (const entry of object.at('replicas').items()) rescaled.add(entry.at('name').text() ?? '');
}
