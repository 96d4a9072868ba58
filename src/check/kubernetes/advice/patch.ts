import { isRecord, type Path } from '../../../lib/input/document.ts';
import type { WorkloadPatch } from '../../inventory.ts';
import type { Linked } from '../links.ts';
import type { Workload } from '../model.ts';
import type { Advice } from './advice.ts';
import { setGrace } from './changes.ts';
import { fixesOf } from './text.ts';

/** Neither kubectl nor Kustomize can merge the containers of any other kind. */
const MERGEABLE = [
  'Deployment',
  'StatefulSet',
  'DaemonSet',
  'ReplicaSet',
  'ReplicationController',
  'CronJob',
  'Job',
  'Pod',
  'PodTemplate',
];

/** The advice as a strategic merge patch. It is all or nothing, since half of it could do harm. */
export function patchFor(linked: Linked, advice: Advice): WorkloadPatch {
  const { workload } = linked;
  const { kind, name, written, misplaced } = workload;
  const strayGraces = misplaced.filter(({ setting }) => setting === 'grace');
  // The advice comes later, and so wins over the value that was only moved.
  const changes = [...(strayGraces.length > 0 ? [setGrace(workload.graceMs.value)] : []), ...advice.changes];
  const byHand = obstacleTo(linked, advice) ?? changes.find(({ patch }) => !patch)?.text;
  if (byHand !== undefined) return { byHand };
  if (changes.length === 0) return { byHand: 'its fix is not a change of a delay or grace period' };

  const metadata = written.namespace ? { name, namespace: written.namespace } : { name };
  const document = { apiVersion: written.apiVersion, kind, metadata };
  for (const { path } of strayGraces) setAt(document, path, null, workload);
  for (const [path, value] of changes.flatMap(({ patch = [] }) => patch)) {
    setAt(document, [...written.templatePath, ...path], value, workload);
  }
  return { document };
}

function obstacleTo(
  { workload, patched }: Linked,
  { needsLongerNodes, outlasted }: Advice,
): string | undefined {
  const { kind, name, owner, written, misplaced } = workload;
  if (needsLongerNodes) return `first ${fixesOf(outlasted)}`;
  if (owner !== undefined) return `its pods belong to ${owner}, which would undo a patch`;
  if (patched) return 'another file patches it, so check the output of kustomize build';
  if (!MERGEABLE.includes(kind)) return `a ${kind} takes no strategic merge patch`;
  if (written.stored && (kind === 'Job' || kind === 'Pod'))
    return `a ${kind} cannot be changed once it exists`;
  if (!written.apiVersion || name.endsWith('-')) return 'it has no apiVersion or no fixed name';
  return misplaced.some(({ setting }) => setting === 'hook') ? 'first move its preStop hook' : undefined;
}

/** A list of containers names them all, in order, because Kustomize puts those that a patch names first. */
function setAt(document: object, path: Path, value: unknown, { containers, written }: Workload): void {
  const namesIn = (key: PropertyKey) =>
    key === 'containers'
      ? containers.filter((it) => !it.nativeSidecar).map((it) => it.name)
      : written.initContainers;
  let parent: unknown = document;
  for (const [depth, key] of path.entries()) {
    if (!isRecord(parent) && !Array.isArray(parent)) return;
    const next = path[depth + 1];
    if (next === undefined) Reflect.set(parent, key, value);
    else if (!Object.hasOwn(parent, key)) {
      Reflect.set(parent, key, typeof next === 'number' ? namesIn(key).map((name) => ({ name })) : {});
    }
    parent = Reflect.get(parent, key);
  }
}
