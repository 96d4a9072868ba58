// The shutdown delay that `guard` gives a new pod. `check` calls the same code to know what will be added.
import { wholeSeconds } from '../../budget/figure.ts';
import { FIGURES, LOAD_BALANCERS } from '../../budget/figures.ts';
import { SECOND, tryParseDuration } from '../../lib/time/duration.ts';
import { spotNoticeOn } from '../../budget/limits.ts';
import { liveField } from '../field.ts';
import { SHUTDOWN_DELAY } from './annotations.ts';
import type { Workload } from './model.ts';
import { demandedSpot, mayRunOn, spotOfPool, type Spot } from './placement.ts';
import { workloadOf } from './read/workload.ts';
import { stopOf, type PodStop } from './stop.ts';
import { missingDelays } from './traffic/delay.ts';
import type { Service, TrafficObject } from './traffic/model.ts';
import { clusterPathTo, pathsTo } from './traffic/paths.ts';
import type { TrafficKind } from './traffic/read.ts';
import type { TrafficIndex } from './traffic/traffic-index.ts';

export interface GuardDelay {
  /** The length of the preStop sleep. It is zero if the pod gets none. */
  seconds: number;
  /** The ordinary containers that have no hook, and so get the sleep. */
  containers: string[];
  /** The pod's grace period with the sleep added. */
  graceSeconds: number;
  /** Why it gets this delay, or none. */
  reason: string;
  /** Something that the pod's owner should put right. */
  warning?: string;
}

/** What a `TrafficIndex` needs of a live object. It suits a watch cache's `project`. */
export function trafficObjectOf(
  { apiVersion, kind, read }: TrafficKind,
  object: object,
): TrafficObject | undefined {
  return read(liveField({ ...object, apiVersion, kind }));
}

/** The delay for a pod that is about to be created. Its own metadata may not name its namespace yet. */
export function guardDelayForPod(pod: object, namespace: string, index: TrafficIndex): GuardDelay {
  const field = liveField({ ...pod, kind: 'Pod' });
  const workload = workloadOf(field, field);
  workload.namespace = namespace;
  const stop = stopOf(workload, ({ env }) => env);
  return guardDelay(workload, stop, index.servicesSelecting(namespace, workload.labels), index);
}

export function guardDelay(
  workload: Workload,
  stop: PodStop,
  services: Service[],
  index: TrafficIndex,
): GuardDelay {
  const graceSeconds = workload.graceMs.value / SECOND;
  const none = (reason: string) => ({ seconds: 0, containers: [], graceSeconds, reason });
  if (workload.runsToEnd) return none('it runs to an end');
  if (graceSeconds === 0) return none('its grace period is 0');
  if (services.length === 0) return none('no Service selects it');

  const { ms, reason, warning } = wantedDelay(workload, stop, services, index);
  const seconds = wholeSeconds(ms);
  if (seconds === 0) return { ...none(reason), warning };
  const hookless = workload.containers.filter(({ hook, nativeSidecar }) => !hook && !nativeSidecar);
  if (hookless.length === 0) return { ...none('each of its containers has a preStop hook'), warning };
  const containers = hookless.map(({ name }) => name);
  return { seconds, containers, graceSeconds: graceSeconds + seconds, reason, warning };
}

function wantedDelay(
  workload: Workload,
  stop: PodStop,
  services: Service[],
  index: TrafficIndex,
): { ms: number; reason: string; warning?: string } {
  const written =
    workload.annotations[SHUTDOWN_DELAY] ?? index.namespaceOf(workload)?.annotations[SHUTDOWN_DELAY];
  const annotatedMs = tryParseDuration(written);
  if (annotatedMs !== undefined) return { ms: annotatedMs, reason: `${SHUTDOWN_DELAY} is ${written}` };
  let warning =
    written === undefined ? undefined : `${SHUTDOWN_DELAY} is not a duration such as 20s, and was ignored`;

  const paths = services.flatMap((service) => [...pathsTo(service, index), clusterPathTo(service)]);
  // A hook of unknown length is trusted to wait long enough. A container with no hook is not.
  const missing = missingDelays(paths, stop).find(
    ({ uncertain, server }) => !(uncertain && server.container.hook),
  );
  if (!missing) return { ms: 0, reason: 'it waits long enough by itself', warning };
  const { path, server, sleepMs } = missing;
  const reason = `requests from ${path.sender} keep coming through ${path.description}`;
  if (server.container.hook) {
    warning = `the preStop hook of ${server.container.name} should sleep ${wholeSeconds(sleepMs)}s: ${reason}`;
  }

  const spareMs = spareUnderSpotNotice(workload, index);
  if (sleepMs <= spareMs) return { ms: sleepMs, reason, warning };
  return { ms: Math.max(spareMs, 0), reason: `${reason}, and its spot notice leaves no more time`, warning };
}

/** A sleep that used up the spot notice would leave the application no time to stop. */
function spareUnderSpotNotice({ placement, graceMs }: Workload, index: TrafficIndex): number {
  const spareMs = ({ platform = index.platform }: Spot) =>
    (platform === 'gcp' ? FIGURES.gkeSpotGrace : spotNoticeOn(platform)).ms - graceMs.value;
  const demanded = demandedSpot(placement);
  if (demanded) return spareMs(demanded);
  for (const node of index.spotNodes.values()) {
    const spot = mayRunOn(placement, node) ? spotOfPool(node) : undefined;
    // It may as well land elsewhere, so it keeps the short delay that the cluster's own proxies need.
    if (spot) return Math.max(spareMs(spot), LOAD_BALANCERS.kubernetes.propagation.ms);
  }
  return Infinity;
}
