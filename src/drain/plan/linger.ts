import { formatDuration, MINUTE, SECOND } from '../../time/duration.ts';
import { tolerates, type DrainPod } from '../cluster/pod.ts';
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
export const RELEASE_MS: number = 2 * SECOND;

/** The pods that are still on a node whose workloads have gone. */
export interface Remaining {
  daemons: readonly DrainPod[];
  others: readonly DrainPod[];
  /** This process is among them, and needs the node's network and DNS to release it. */
  runsHere: boolean;
}

/** Sees out volumes, logs and daemons, in that order. Each stage ends in time for the next. */
export function planLinger(
  state: DrainState,
  remaining: Remaining,
): { steps: Step[]; milestones: Milestones } {
  const { now, policy } = state;
  const milestones = { ...state.milestones };
  const closingAt = (state.terms.deadline ?? Infinity) - RELEASE_MS;
  const leaving = leavingDaemons(state, remaining);
  const lingerMs = remaining.daemons.length > 0 ? policy.lingerMs : 0;
  const tier = (critical: boolean) => leaving.filter((pod) => pod.critical === critical);
  const longestGrace = (pods: DrainPod[]) => Math.max(0, ...pods.map((pod) => graceOf(state, pod)));
  /** Leaves the later stages what they need, up to half of the time. */
  const reserving = (from: number, laterMs: number) =>
    closingAt - Math.min(laterMs, Math.max(closingAt - from, 0) / 2);
  const daemonStage = (critical: boolean, laterMs: number) => ({
    endOf: (from: number) =>
      Math.min(from + longestGrace(tier(critical)) + 2 * REPORT_MS, reserving(from, laterMs)),
    steps: () => daemonSteps(state, tier(critical)),
  });

  const stages: [keyof Milestones, { endOf: (from: number) => number; steps: () => Step[] }][] = [
    [
      'volumes',
      {
        endOf: (from) =>
          Math.min(from + LONGEST_DETACH_MS, reserving(from, lingerMs + longestGrace(leaving))),
        steps: () => volumeWaits(state, remaining).map((wait) => ({ wait })),
      },
    ],
    [
      'logs',
      { endOf: (from) => Math.min(from + lingerMs, closingAt), steps: () => [{ wait: logsWait(state) }] },
    ],
    ['daemons', daemonStage(false, longestGrace(tier(true)))],
    ['critical-daemons', daemonStage(true, 0)],
  ];
  for (const [index, [name, stage]] of stages.entries()) {
    const next = stages[index + 1]?.[0];
    if (next !== undefined && milestones[next] !== undefined) continue;
    const endAt = stage.endOf((milestones[name] ??= now));
    const steps = now < endAt ? stage.steps() : [];
    if (steps.length === 0) continue;
    const bounded = ({ action, wait }: Step): Step => ({
      action,
      wait: {
        ...wait,
        phase: 'linger',
        moving: true,
        forever: false,
        until: Math.min(wait.until ?? endAt, endAt),
      },
    });
    return { steps: steps.map(bounded), milestones };
  }
  return { steps: [], milestones };
}

/** Those that a taint on the node keeps from coming straight back. */
export function leavingDaemons(state: DrainState, { daemons, runsHere }: Remaining): DrainPod[] {
  if (daemons.length === 0) return [];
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
  const reason = `its daemons have ${formatDuration(policy.lingerMs)} to ship the last logs`;
  return { subject: `node ${nodeName}`, kind: 'logs', reason };
}
