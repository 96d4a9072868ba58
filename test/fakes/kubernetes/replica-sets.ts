import { controllerOf } from '../../../src/lib/kubernetes/objects.ts';
import { isFinished, isReady } from '../../../src/lib/kubernetes/pods.ts';
import { byRanks, isActive, ownedBy, selects } from './objects.ts';

const DELETION_COST = 'controller.kubernetes.io/pod-deletion-cost';

/** A ReplicaSet lets go of the pods that its selector no longer matches, and adopts ownerless ones that it does. */
export const controlReplicaSets = (plane) => controlReplicas(plane, 'apps/v1', 'ReplicaSet');

/** A custom resource with a scale subresource, whose operator does the same. */
export const controlCloneSets = (plane) => controlReplicas(plane, 'example.com/v1', 'CloneSet');

function controlReplicas(plane, apiVersion, kind) {
  const { api } = plane;
  const plural = `${kind.toLowerCase()}s`;
  const failures = new Map();
  const enqueue = plane.control(plural, (set) => {
    if (!set.spec) return;
    const ownerReferences = ownedBy(apiVersion, kind, set);
    const owned = () => plane.podsOwnedBy(set.metadata.uid).filter(isActive);
    for (const pod of owned())
      if (!selects(set.spec.selector, pod)) api.amend('pods', pod, { metadata: { ownerReferences: null } });
    for (const pod of plane.podsSelectedBy(set))
      if (isActive(pod) && !controllerOf(pod)) api.amend('pods', pod, { metadata: { ownerReferences } });

    const pods = owned();
    const { namespace, name, uid, generation } = set.metadata;
    const prefix = controllerOf(set)?.name ?? name;
    const missing = set.spec.replicas - pods.length;
    const room = roomUnderQuota(api, namespace);
    for (let count = 0; count < Math.min(missing, room); count++)
      plane.createPod(set.spec.template, { name: plane.nextName(prefix), namespace, ownerReferences });
    if (missing < 0)
      for (const pod of inScaleDownOrder(plane, set, pods).slice(0, -missing))
        plane.deletePod(pod, 'scale-down');

    // Room under a quota wakes no controller. It tries again after a pause that doubles, up to 1,000 s.
    const refused = missing > room;
    const { count = 0, cancel } = failures.get(uid) ?? {};
    cancel?.();
    failures.delete(uid);
    if (refused) {
      const pauseMs = Math.min(5 * 2 ** count, 1_000_000);
      failures.set(uid, { count: count + 1, cancel: plane.clock.after(pauseMs, () => enqueue(set)) });
    }

    const ready = pods.filter(isReady).length;
    const counts = { replicas: pods.length, readyReplicas: ready, availableReplicas: ready };
    const conditions = refused
      ? [{ reason: 'FailedCreate', message: 'pods is forbidden: exceeded quota' }]
      : null;
    api.amend(plural, set, { status: { observedGeneration: generation, ...counts, conditions } });
  });
  api.onChange((after, before) => {
    if (before) enqueue(plane.ownerOf(before, plural));
    if (after && controllerOf(after)) enqueue(plane.ownerOf(after, plural));
    else if (after) plane.selecting(plural, after).forEach(enqueue);
  }, 'pods');
}

/** Only a limit on `pods` is known. Terminating pods count against it. */
function roomUnderQuota(api, namespace) {
  const within = (plural) => api.all(plural).filter(({ metadata }) => metadata.namespace === namespace);
  const [quota] = within('resourcequotas');
  return quota
    ? Math.max(quota.spec.hard.pods - within('pods').filter((pod) => !isFinished(pod)).length, 0)
    : Infinity;
}

/** Unscheduled, pending, unready, cheap, crowded together, lately Ready, new. */
function inScaleDownOrder(plane, set, pods) {
  const sets = controllerOf(set) ? plane.setsOwnedBy(controllerOf(set).uid) : [set];
  const related = sets.flatMap(({ metadata }) => plane.podsOwnedBy(metadata.uid)).filter(isActive);
  const ranksOf = (pod) => [
    Number(pod.spec.nodeName !== undefined),
    Number(pod.status.phase !== 'Pending'),
    Number(isReady(pod)),
    Number(pod.metadata.annotations?.[DELETION_COST] ?? 0),
    -related.filter(({ spec }) => spec.nodeName === pod.spec.nodeName).length,
    isReady(pod)
      ? -Date.parse(pod.status.conditions.find(({ type }) => type === 'Ready').lastTransitionTime)
      : 0,
    -Date.parse(pod.metadata.creationTimestamp),
  ];
  return pods.toReversed().sort(byRanks(ranksOf));
}
