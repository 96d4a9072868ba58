import { pod } from '../beds/kubelet-workloads.ts';
import { until } from '../support/processes.ts';

export const WORKFLOW = 'argoproj.io/v1alpha1/Workflow';
export const argo = (key) => `workflows.argoproj.io/${key}`;

/** What docs/gc.md says that the collector needs. */
export const GC_RULES = [
  { apiGroups: [''], resources: ['pods'], verbs: ['list', 'watch', 'delete'] },
  { apiGroups: [''], resources: ['namespaces'], verbs: ['get'] },
  { apiGroups: ['batch'], resources: ['jobs'], verbs: ['get', 'list', 'watch'] },
  { apiGroups: ['argoproj.io'], resources: ['workflows'], verbs: ['get', 'list', 'watch'] },
  {
    apiGroups: ['coordination.k8s.io'],
    resources: ['leases'],
    verbs: ['get', 'list', 'watch', 'create', 'update'],
  },
];

export const secondsAgo = (seconds) => new Date(Date.now() - seconds * 1000).toISOString();

/** Like Argo's: no schema and no status subresource. No controller runs, so tests write what Argo would. */
export async function installWorkflows(plane) {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  await plane.create({
    kind: 'CustomResourceDefinition',
    metadata: { name: 'workflows.argoproj.io' },
    spec: {
      group: 'argoproj.io',
      scope: 'Namespaced',
      names: { kind: 'Workflow', plural: 'workflows' },
      versions: [{ name: 'v1alpha1', served: true, storage: true, schema }],
    },
  });
  await until(() => plane.list(WORKFLOW));
}

/** What a workflow has in that phase. It ended `ago` seconds before now. */
export function workflowState(phase, ago = 600) {
  const ended = phase !== 'Running';
  return {
    metadata: { labels: { [argo('completed')]: String(ended), [argo('phase')]: phase } },
    status: { phase, finishedAt: ended ? secondsAgo(ago) : null },
  };
}

/** Makes pods and workflows in a new namespace. Its pods are on a node that has no kubelet. */
export async function openScene(plane) {
  const namespace = await plane.namespace();

  /** Writes the status that a kubelet would, for a pod that ended `ago` seconds before now; `null` records no time. */
  function finish(name, phase = 'Succeeded', ago = 0, more = {}) {
    const terminated = {
      exitCode: phase === 'Succeeded' ? 0 : 1,
      finishedAt: ago === null ? null : secondsAgo(ago),
    };
    const state = phase === 'Running' ? { running: {} } : { terminated };
    const status = { phase, containerStatuses: [{ name: 'main', state }], ...more };
    return plane.patch('Pod', { name, namespace, subresource: 'status' }, { status });
  }

  return {
    namespace,
    finish,
    /** `owner` is a workflow or any other stored object. A workflow has recorded the pod unless `recorded` is false. */
    async pod(
      name,
      { phase, ago = 600, owner, recorded = true, labels, finalizers, status, ...options } = {},
    ) {
      const { apiVersion, kind, metadata: { name: ownerName, uid } = {} } = owner ?? {};
      const ownerReferences = owner && [{ apiVersion, kind, name: ownerName, uid, controller: true }];
      const own = kind === 'Workflow' ? { [argo('completed')]: String(recorded) } : {};
      const metadata = { ownerReferences, finalizers };
      const podSpec = { restartPolicy: 'Never' };
      await plane.create(
        pod({
          name,
          namespace,
          node: 'unattended',
          labels: { batch: 'yes', ...own, ...labels },
          metadata,
          podSpec,
          ...options,
        }),
      );
      return finish(name, phase, ago, status);
    },
    workflow(name, phase, { ago, labels, annotations, spec = {} } = {}) {
      const { metadata, status } = workflowState(phase, ago);
      return plane.create({
        apiVersion: 'argoproj.io/v1alpha1',
        kind: 'Workflow',
        metadata: { name, namespace, annotations, labels: { ...metadata.labels, ...labels } },
        spec,
        status,
      });
    },
    annotate: (name, annotations) => plane.patch('Pod', { name, namespace }, { metadata: { annotations } }),
    names: async () => (await plane.list('Pod', { namespace })).map(({ metadata }) => metadata.name),
    gone: (...names) =>
      until(
        async () =>
          (await plane.list('Pod', { namespace })).every(({ metadata }) => !names.includes(metadata.name)),
        { everyMs: 100 },
      ),
  };
}

/** The deletes that the user has sent in that namespace, once there are at least that many in the audit log. */
export function deletesBy(user, namespace, atLeast = 0) {
  return until(() => {
    const deletes = user.requests().filter((each) => each.verb === 'delete' && each.namespace === namespace);
    return deletes.length >= atLeast && deletes;
  });
}

export function finishedAtOf({ status }) {
  return Date.parse(status.containerStatuses[0].state.terminated.finishedAt);
}
