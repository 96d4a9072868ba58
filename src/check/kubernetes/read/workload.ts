import { wholeSeconds } from '../../../budget/figure.ts';
import { FIGURES } from '../../../budget/figures.ts';
import { graceMsOf } from '../../../lib/kubernetes/pods.ts';
import { tryParseDuration } from '../../../lib/time/duration.ts';
import type { Field } from '../../field.ts';
import { affectsStop } from '../annotations.ts';
import type { Container, Manifests, NumberField, TextMap, Workload } from '../model.ts';
import { readContainer } from './container.ts';
import { readController } from './controllers.ts';
import { findMisplaced, GRACE_FIELD, preStopIn, type Misplaced } from './misplaced.ts';
import { isDeletedByHelm, namedOf, ownerOf, entriesWhere } from './named.ts';
import { readRollout } from './rollout.ts';
import { placementOf } from './selectors.ts';

const UNSCALED = new Set(['Pod', 'PodTemplate', 'DaemonSet', 'Job', 'CronJob']);
export const JOB_LABEL = 'batch.kubernetes.io/job-name';
export const DAEMON_LABEL = 'pod-template-generation';

/** Reads any object with a pod template. A pod is its own template. */
export function readWorkload(object: Field, template: Field, manifests: Manifests): void {
  const containers = template.at('spec', 'containers').items();
  // OpenShift's image triggers leave the image out of a whole workload, but never the selector too.
  const partial =
    containers.some((each) => !each.at('image').present) && !object.at('spec', 'selector').present;
  if (partial || containers.length === 0) {
    manifests.fragments.push(namedOf(object));
    return;
  }
  // Only `helm test` makes such an object, and only for a moment.
  if (object.at('metadata', 'annotations', 'helm.sh/hook').text()?.startsWith('test')) return;
  const workload = workloadOf(object, template);
  manifests.workloads.push(workload);
  readController(workload, manifests);
}

/** Pods with one owner become one workload, so that they cost little and are reported once. */
export function readPod(pod: Field, manifests: Manifests): void {
  const metadata = pod.at('metadata');
  const finished = ['Succeeded', 'Failed'].includes(pod.at('status', 'phase').text() ?? '');
  const mirror = metadata.at('annotations', 'kubernetes.io/config.mirror').present;
  if (finished || mirror || metadata.at('deletionTimestamp').present) return;
  const hash = metadata.at('labels', 'pod-template-hash').text();
  const controller = ownerOf(pod);
  if (controller === undefined) return readWorkload(pod, pod, manifests);
  const ofDeployment = controller.startsWith('ReplicaSet/') && controller.endsWith(`-${hash}`);
  const owner = ofDeployment
    ? controller.replace('ReplicaSet', 'Deployment').slice(0, -`-${hash}`.length)
    : controller;
  const key = `${metadata.at('namespace').text()}/${owner}`;
  const known = manifests.podsByOwner.get(key);
  if (!known) {
    const first = workloadOf(pod, pod);
    const [kind = '', name = ''] = owner.split('/');
    const object = [kind, first.namespace, name].filter(Boolean).join('/');
    manifests.podsByOwner.set(key, { ...first, kind, name, object, owner: controller, pods: 1 });
    return;
  }
  known.pods = (known.pods ?? 0) + 1;
  known.labels = entriesWhere(
    metadata.at('labels'),
    (label) => metadata.at('labels', label).text() === known.labels[label],
  );
}

/** A misplaced setting is read as if it had been moved, so that the other findings hold once it has. */
export function workloadOf(object: Field, template: Field): Workload {
  const spec = template.at('spec');
  const podAnnotations = entriesWhere(template.at('metadata', 'annotations'), affectsStop);
  const ownAnnotations = entriesWhere(object.at('metadata', 'annotations'), (key) =>
    key.startsWith('lastcall/app-'),
  );
  const misplaced = findMisplaced(object, template);
  const hostNetwork = spec.at('hostNetwork').text() === 'true';
  const volumes = spec.at('volumes').items();
  const gates = spec.at('readinessGates').items();
  const inits = spec.at('initContainers').items();
  const named = namedOf(object, podAnnotations);
  const { kind, name, namespace, line } = named;
  const workload = {
    labels: podLabels(template, kind, name),
    selectorLabels: object.at('spec', 'selector', 'matchLabels').textMap(),
    annotations: Object.assign(ownAnnotations, podAnnotations),
    graceMs: readGrace(spec.at(GRACE_FIELD), misplaced, line),
    replicas: UNSCALED.has(kind) ? undefined : readNumberField(object.at('spec', 'replicas'), 1, line),
    owner: ownerOf(object),
    containers: readContainers(spec, hostNetwork, misplaced),
    placement: placementOf(spec),
    rollout: readRollout(object.at('spec')),
    claimsVolume: volumes.some((volume) => volume.at('persistentVolumeClaim').present),
    mountedConfigMaps: volumes.flatMap((volume) => volume.at('configMap', 'name').text() ?? []),
    hostNetwork,
    onePerNode:
      hostNetwork ||
      spec.at('affinity', 'podAntiAffinity', 'requiredDuringSchedulingIgnoredDuringExecution').present,
    runsToEnd: ['Never', 'OnFailure'].includes(spec.at('restartPolicy').text() ?? ''),
    cleanedUp: isDeletedByHelm(object) || object.at('spec', 'ttlSecondsAfterFinished').present,
    hasTargetGate: gates.some((gate) => gate.at('conditionType').text()?.startsWith('target-health')),
    serviceAccount: spec.at('serviceAccountName').text() ?? 'default',
    misplaced: misplaced.map(({ setting, field }) => ({
      setting,
      path: field.path(),
      line: field.lazyLine(),
    })),
    written: {
      apiVersion: object.at('apiVersion').text(),
      namespace,
      stored: object.at('metadata', 'uid').present,
      templatePath: template.path(),
      initContainers: inits.map((container) => container.at('name').text() ?? ''),
      hasGrace: spec.at(GRACE_FIELD).present,
    },
  };
  return Object.assign(workload, named);
}

/** With the label that its controller adds, by which a selector can leave such pods out. */
function podLabels(template: Field, kind: string, name: string): TextMap {
  const labels = template.at('metadata', 'labels').textMap();
  if (kind === 'Job' || kind === 'CronJob') return { [JOB_LABEL]: name, 'job-name': name, ...labels };
  return kind === 'DaemonSet' ? { [DAEMON_LABEL]: '1', ...labels } : labels;
}

function readContainers(spec: Field, hostNetwork: boolean, misplaced: Misplaced[]): Container[] {
  const read = (container: Field, index: number, nativeSidecar: boolean) => {
    const isFirst = index === 0 && !nativeSidecar;
    const isMeant = (name?: string) => (name === undefined ? isFirst : name === container.at('name').text());
    const hook = misplaced.find((each) => each.setting === 'hook' && isMeant(each.container));
    return readContainer(container, {
      index,
      nativeSidecar,
      hostNetwork,
      misplacedHook: hook && preStopIn(hook.field),
    });
  };
  const containers = spec
    .at('containers')
    .items()
    .map((container, index) => read(container, index, false));
  for (const [index, container] of spec.at('initContainers').items().entries()) {
    if (container.at('restartPolicy').text() === 'Always') containers.push(read(container, index, true));
  }
  return containers;
}

function readNumberField(field: Field, fallback: number, fallbackLine: number): NumberField {
  const value = field.integer();
  return value === undefined
    ? { value: fallback, written: false, line: fallbackLine }
    : { value, written: true, line: field.lazyLine() };
}

function readGrace(field: Field, misplaced: Misplaced[], fallbackLine: number): NumberField {
  const stray = field.present ? undefined : misplaced.find(({ setting }) => setting === 'grace')?.field;
  const strayMs = tryParseDuration(stray?.text());
  if (stray && strayMs !== undefined) return { value: strayMs, written: true, line: stray.lazyLine() };
  const { value, written, line } = readNumberField(field, wholeSeconds(FIGURES.podGrace.ms), fallbackLine);
  return { value: graceMsOf({ spec: { terminationGracePeriodSeconds: value } }), written, line };
}
