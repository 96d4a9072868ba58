// Turns the delay that `check` finds missing into a patch that cannot make a valid pod invalid.
import { guardDelayForPod, type GuardDelay } from '../../check/kubernetes/guard-delay.ts';
import type { TrafficIndex } from '../../check/kubernetes/traffic/traffic-index.ts';
import { InputError } from '../../lib/input/problem.ts';
import type { JsonPatch } from '../../lib/kubernetes/client.ts';
import type { Labels, Pod } from '../../lib/kubernetes/objects.ts';
import { graceMsOf, isMirror } from '../../lib/kubernetes/pods.ts';
import { SECOND } from '../../lib/time/duration.ts';
import { ALLOWED, type Verdict } from '../review.ts';

export const ADDED_DELAY = 'lastcall/added-delay';
export const ADDED_DELAY_REASON = 'lastcall/added-delay-reason';

/** The API server's limit on a pod's annotations is 256 KiB. This leaves room for ours. */
const FULL_ANNOTATIONS = 254 * 1024;
const LONGEST_REASON = 500;
/** The API server bounds a sleep only by the grace period, but nobody means one of days. */
const LONGEST_DELAY_SECONDS = 3600;

export interface Surroundings {
  namespace: string;
  traffic: TrafficIndex;
  /** Why the cluster can run no sleep, if it cannot. */
  noSleep?: string;
}

/** The delay that the pod needs and has not been given. */
export function lackedDelay(pod: Pod, namespace: string, traffic: TrafficIndex): GuardDelay | undefined {
  if (isMirror(pod) || addedSeconds(pod) !== undefined) return undefined;
  try {
    return guardDelayForPod(pod, namespace, traffic);
  } catch (error) {
    // Such as a grace period past 2^53. One odd pod must not stop a watch or a listing.
    if (!(error instanceof InputError)) throw error;
    return {
      seconds: 0,
      containers: [],
      graceSeconds: 0,
      reason: '',
      warning: `added no shutdown delay: ${error.reason}`,
    };
  }
}

export function addDelay(pod: Pod, { namespace, traffic, noSleep }: Surroundings): Verdict {
  // The API server asks again if a later webhook has changed the pod. The grace period has had its share already.
  if (hasBrokenSleep(pod)) {
    const warnings = ['added no shutdown delay: another webhook has made the preStop sleep invalid'];
    return { ...patched(removeDelay(pod)), warnings };
  }
  const added = addedSeconds(pod);
  if (added !== undefined) return noSleep ? ALLOWED : patched(sleepsFor(pod, added));

  const delay = lackedDelay(pod, namespace, traffic);
  const warnings = delay?.warning === undefined ? undefined : [delay.warning];
  if (!delay?.seconds) return { ...ALLOWED, warnings };
  const obstacle = noSleep ?? obstacleTo(delay, pod);
  if (obstacle !== undefined) return { ...ALLOWED, warnings: [`added no shutdown delay: ${obstacle}`] };

  const marks = {
    [ADDED_DELAY]: `${delay.seconds}s`,
    [ADDED_DELAY_REASON]: delay.reason.slice(0, LONGEST_REASON),
  };
  const patch = [
    ...sleepsFor(pod, delay.seconds),
    { op: 'add', path: '/spec/terminationGracePeriodSeconds', value: delay.graceSeconds },
    ...annotate(pod.metadata.annotations, marks),
  ];
  return { ...patched(patch), warnings };
}

const patched = (patch: JsonPatch): Verdict => (patch.length > 0 ? { outcome: 'patched', patch } : ALLOWED);

const markedSeconds = ({ metadata }: Pod) =>
  Number(/^([1-9]\d*)s$/.exec(metadata.annotations?.[ADDED_DELAY] ?? '')?.[1]);
const hooksOf = ({ spec }: Pod) => (spec?.containers ?? []).map(({ lifecycle }) => lifecycle?.preStop);

/** The mark alone proves nothing, since it can be copied into a template without the sleep. */
function addedSeconds(pod: Pod): number | undefined {
  const seconds = markedSeconds(pod);
  return hooksOf(pod).some((hook) => hook?.sleep?.seconds === seconds) ? seconds : undefined;
}

/** A webhook built before Kubernetes 1.29 drops the sleep. Others merge their own hook in, or cut the grace period. */
function hasBrokenSleep(pod: Pod): boolean {
  if (!markedSeconds(pod)) return false;
  const outlastsGrace = (addedSeconds(pod) ?? 0) * SECOND > graceMsOf(pod);
  return outlastsGrace || hooksOf(pod).some((hook) => hook && Object.keys(hook).length !== 1);
}

function removeDelay(pod: Pod): JsonPatch {
  const sleeps = hooksOf(pod).flatMap((hook, index) => {
    if (!hook) return [];
    const path = `/spec/containers/${index}/lifecycle/preStop`;
    const { sleep, ...others } = hook;
    const isOurs = sleep?.seconds === markedSeconds(pod);
    if (Object.keys(others).length > 0) return isOurs ? `${path}/sleep` : [];
    return isOurs || !sleep ? path : [];
  });
  const marks = [ADDED_DELAY, ADDED_DELAY_REASON].filter((key) => pod.metadata.annotations?.[key]);
  return [...sleeps, ...marks.map(pathOf)].map((path) => ({ op: 'remove', path }));
}

function obstacleTo({ seconds, graceSeconds }: GuardDelay, { metadata }: Pod): string | undefined {
  if (seconds > LONGEST_DELAY_SECONDS) return `${seconds}s is over the limit of an hour`;
  if (!Number.isSafeInteger(graceSeconds)) return 'its grace period is too long to add to';
  const size = Buffer.byteLength(
    Object.entries(metadata.annotations ?? {})
      .flat()
      .join(''),
  );
  return size > FULL_ANNOTATIONS ? 'its annotations are at their size limit' : undefined;
}

/** Every ordinary container gets it, since one that exits early makes the pod unready. */
function sleepsFor({ spec }: Pod, seconds: number): JsonPatch {
  const preStop = { sleep: { seconds } };
  return (spec?.containers ?? []).flatMap(({ lifecycle }, index) => {
    if (lifecycle?.preStop) return [];
    const path = `/spec/containers/${index}/lifecycle`;
    return lifecycle
      ? { op: 'add', path: `${path}/preStop`, value: preStop }
      : { op: 'add', path, value: { preStop } };
  });
}

function annotate(present: Labels | undefined, added: Labels): JsonPatch {
  if (!present) return [{ op: 'add', path: '/metadata/annotations', value: added }];
  return Object.entries(added).map(([key, value]) => ({ op: 'add', path: pathOf(key), value }));
}

const pathOf = (annotation: string) => `/metadata/annotations/${annotation.replace('/', '~1')}`;
