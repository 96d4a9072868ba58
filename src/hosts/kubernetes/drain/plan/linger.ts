import { tolerates } from '../../../../lib/kubernetes/pods.ts';
import { formatDuration, MINUTE, SECOND } from '../../../../lib/time/duration.ts';
import type { DrainPod } from '../cluster/pod.ts';
import { firstUnknown } from '../cluster/view.ts';
import { evictionStep, type Spending } from './eviction.ts';
import {
  graceOf,
  historyOf,
  readingWait,
  type DrainState,
  type Milestones,
  type Step,
  type Wait,
} from './state.ts';
import { REPORT_MS, stoppingWait } from './workloads.ts';

/** Kubernetes gives up on an unmount and forces the detach after six minutes. */
const LONGEST_DETACH_MS = 6 * MINUTE;
/** Kept before the deadline for the release itself. */
const RELEASE_MS = 2 * SECOND;

/** The pods that are still on a node whose workloads have gone. */
export interface Remaining {
  daemons: readonly DrainPod[];
  others: readonly DrainPod[];
  /** This process is among them, and needs the node's network and DNS to release it. */
  runsHere: boolean;
}

interface Stage {
  name: keyof Milestones;
  endOf: (from: number) => number;
  /** With none, the stage is over. */
  steps: () => Step[];
}

/** Sees out volumes, logs and daemons, in that order. Each stage ends in time for the next. */
export function planLinger(
  state: DrainState,
  remaining: Remaining,
  hasTraffic: boolean,
): { steps: Step[]; milestones: Milestones } {
  const milestones = { ...state.milestones };
  const stages = stagesOf(state, remaining);
  const reached = stages.findLastIndex(({ name }) => name in milestones);
  for (const stage of stages.slice(Math.max(reached, 0))) {
    // Daemons carry the node's traffic and log it, so their turn comes after the balancers have let go.
    if (hasTraffic && stage.name !== 'volumes') break;
    const endAt = stage.endOf((milestones[stage.name] ??= state.now));
    const steps = state.now < endAt ? stage.steps() : [];
    const bounded = ({ action, wait }: Step): Step => {
      const until = Math.min(wait.until ?? endAt, endAt);
      return {
        action,
        wait: {
          ...wait,
          phase: 'linger',
          moving: true,
          forever: false,
          until,
          givesUp: stage.name !== 'logs',
        },
      };
    };
    if (steps.length > 0) return { steps: steps.map(bounded), milestones };
  }
  return { steps: [], milestones };
}

function stagesOf(state: DrainState, remaining: Remaining): Stage[] {
  const closingAt = (state.terms.deadline ?? Infinity) - RELEASE_MS;
  const lingerMs = remaining.daemons.length > 0 ? state.policy.lingerMs : 0;
  const leaving = leavingDaemons(state, remaining);
  const critical = leaving.filter((pod) => pod.critical);
  const ordinary = leaving.filter((pod) => !pod.critical);
  const graceOfAll = (pods: DrainPod[]) => Math.max(0, ...pods.map((pod) => graceOf(state, pod)));
  /** Leaves the later stages what they need, up to half of the time. */
  const within = (longestMs: number, laterMs: number) => (from: number) =>
    Math.min(from + longestMs, closingAt - Math.min(laterMs, Math.max(closingAt - from, 0) / 2));
  const daemons = (name: Stage['name'], pods: DrainPod[], laterMs: number): Stage => ({
    name,
    endOf: within(graceOfAll(pods) + 2 * REPORT_MS, laterMs),
    steps: () => daemonSteps(state, pods),
  });
  return [
    {
      name: 'volumes',
      endOf: within(LONGEST_DETACH_MS, lingerMs + graceOfAll(leaving)),
      steps: () => volumeWaits(state, remaining).map((wait) => ({ wait })),
    },
    { name: 'logs', endOf: within(lingerMs, graceOfAll(leaving)), steps: () => [{ wait: logsWait(state) }] },
    daemons('daemons', ordinary, graceOfAll(critical)),
    daemons('critical-daemons', critical, 0),
  ];
}

/** Those that a taint on the node keeps from coming straight back. */
export function leavingDaemons(state: DrainState, { daemons, runsHere }: Remaining): DrainPod[] {
  if (daemons.length === 0 || !state.terms.machineGoing) return [];
  const taints = state.cluster.node(state.nodeName).items[0]?.taints ?? [];
  const barred = (pod: DrainPod) =>
    taints.some((taint) => taint.effect !== 'PreferNoSchedule' && !tolerates(pod, taint));
  return daemons.filter((pod) => barred(pod) && !(runsHere && pod.critical));
}

function daemonSteps(state: DrainState, pods: readonly DrainPod[]): Step[] {
  const spending: Spending = new Map();
  return pods
    .filter((pod) => historyOf(state, pod).comeback === undefined)
    .map((pod) => {
      const wait = stoppingWait(state, pod);
      return wait ? { wait } : evictionStep(state, pod, spending);
    });
}

/** A volume of a pod that stays will never detach. */
export function volumeWaits({ cluster, nodeName }: DrainState, { daemons, others }: Remaining): Wait[] {
  const attachments = cluster.attachments(nodeName);
  const staying = attachments.items.length === 0 ? [] : [...daemons, ...others];
  const claims = staying.flatMap((pod) => pod.claims.map((name) => cluster.claim(pod.namespace, name)));
  const unknown = firstUnknown(attachments, ...(daemons.length > 0 ? [cluster.node(nodeName)] : []));
  if (unknown?.state === 'loading') return [readingWait(`node ${nodeName}`, 'its volumes', unknown)];
  const kept = new Set(claims.flatMap(({ items }) => items.map(({ volume }) => volume)));
  return attachments.items
    .filter(({ volume }) => !kept.has(volume))
    .map(({ volume, detachError }) => ({
      subject: `volume ${volume}`,
      kind: 'volume',
      reason: detachError ? `cannot be detached: ${detachError}` : 'still attached to the node',
    }));
}

export function logsWait({ nodeName, policy }: DrainState): Wait {
  const reason = `its DaemonSet pods have ${formatDuration(policy.lingerMs)} to ship the last logs`;
  return { subject: `node ${nodeName}`, kind: 'logs', reason };
}
