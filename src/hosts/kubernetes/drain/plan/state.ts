import type { Blocker, DrainTerms } from '../../../../core/host.ts';
import type { Phase } from '../../../../lib/timeline/timeline.ts';
import type { Relabelling, Verdict } from '../../workload/state.ts';
import type { Pdb } from '../cluster/pdb.ts';
import type { Detachment } from '../cluster/detachment.ts';
import { subjectOf, type DrainPod } from '../cluster/pod.ts';
import type { ClusterView, Seen } from '../cluster/view.ts';
import type { DrainPolicy } from '../policy.ts';
import type { LoadBalancerState, TrafficAction } from './load-balancer-state.ts';

/** All that a plan is made from. Times are milliseconds since the epoch. */
export interface DrainState {
  now: number;
  nodeName: string;
  terms: DrainTerms;
  policy: DrainPolicy;
  cluster: ClusterView;
  /** By pod UID. Losing it, or the milestones, costs a repeated request or wait and nothing else. */
  history: ReadonlyMap<string, PodHistory>;
  /** By pod UID: what its workload's plan says. */
  verdicts: ReadonlyMap<string, Verdict>;
  /** Absent where the drain leaves load balancers alone. */
  loadBalancers?: LoadBalancerState;
  /** When this drain first saw that the node is unreachable, if it still is. */
  unreachableSince?: number;
  /** When this drain first saw the cordon. It looks only once a pod has come back. */
  cordonedSince?: number;
  /** Those of the previous plan. */
  milestones: Milestones;
}

/** What this drain has done about a pod. */
export interface PodHistory {
  /** A request of this kind is under way. */
  sending?: PodAction['do'];
  sentAt?: number;
  /** The API has answered an eviction. */
  asked?: boolean;
  /** Of the latest request. */
  refusal?: Refusal;
  /** Requests that have failed in a row. */
  failures?: number;
  /** The API has accepted its eviction or deletion. */
  stoppedAt?: number;
  forced?: boolean;
  /** The API says that it is gone, though the watch has not shown that yet. */
  gone?: boolean;
  /** It has been detached, or is being, though the watch has not shown that yet. */
  detaching?: Detachment;
  /** After this, the patch is taken to have been undone by somebody else. */
  detachingUntil?: number;
  wasDetached?: boolean;
  /** When it was first seen to be detached no longer. */
  givenBackAt?: number;
  /** By this drain. */
  reattached?: boolean;
  /** Why it cannot be detached. */
  patchRefused?: string;
  /** It took the place of an evicted pod, on this same node, for the nth time in a row. */
  comeback?: { nth: number; at: number };
}

export interface Refusal {
  of: PodAction['do'];
  kind: 'disruption-budget' | 'admission' | 'forbidden' | 'namespace-terminating' | 'api-server';
  message: string;
  retryAt: number;
  /** The version of the pod's PDB when the request was sent. */
  pdbVersion?: string;
}

/** When each stage of the linger began. */
export type Milestones = Partial<Record<'volumes' | 'logs' | 'daemons' | 'critical-daemons', number>>;

export type PodAction =
  | { do: 'evict'; pod: DrainPod; pdb?: Pdb; spends?: boolean; forced?: boolean }
  | { do: 'delete'; pod: DrainPod; forced: boolean }
  | (Relabelling & { pod: DrainPod });

/** Each kind of wait, with its phase and its name in the timeline. Those that last one request have none. */
export const WAITS = {
  reading: ['stop', undefined],
  'api-server': ['stop', 'waiting for the API server'],
  'last-healthy-target': ['withdraw', 'waiting for another healthy target'],
  'local-traffic': ['delay', 'waiting for traffic to stop'],
  work: ['delay', 'finishing its work'],
  replacement: ['delay', 'waiting for its replacement'],
  rollout: ['delay', 'waiting for its rollout'],
  'no-room': ['delay', 'waiting for room elsewhere'],
  pinned: ['delay', 'waiting for the maintenance window'],
  pacing: ['stop', 'waiting for its turn'],
  ownerless: ['stop', 'refused: no controller'],
  'empty-dir': ['stop', 'refused: emptyDir data'],
  'daemon-set': ['stop', 'refused: DaemonSet pod'],
  'disruption-budget': ['stop', 'waiting for its disruption budget'],
  admission: ['stop', 'refused by admission'],
  forbidden: ['stop', 'refused by RBAC'],
  'namespace-terminating': ['stop', 'waiting for its namespace to go'],
  comeback: ['stop', 'keeps coming back'],
  'own-pod': ['stop', 'waiting for the other pods'],
  evicting: ['stop', undefined],
  stopping: ['stop', 'stopping'],
  overdue: ['stop', 'overdue'],
  'load-balancer': ['linger', 'waiting for traffic to end'],
  volume: ['linger', 'detaching'],
  logs: ['linger', 'letting daemons flush'],
} as const satisfies Record<string, readonly [Phase, string | undefined]>;

export interface Wait extends Blocker {
  kind: keyof typeof WAITS;
  /** In place of its kind's. */
  phase?: Phase;
  /** It comes to an end by itself. */
  moving?: boolean;
  /** It does not end until somebody changes something. */
  forever?: boolean;
  /** When to plan again, even if nothing has changed. */
  until?: number;
  /** If it lasts until then, it has been given up, not seen to its end. */
  givesUp?: boolean;
  pod?: DrainPod;
}

export const phaseOf = (wait: Wait): Phase => wait.phase ?? WAITS[wait.kind][0];

export function blockerOf({ subject, kind, reason, cure }: Wait): Blocker {
  return { subject, kind, reason, ...(cure !== undefined && { cure }) };
}

/** What to do about one pod now, and what it waits for. */
export interface Step {
  action?: PodAction;
  wait: Wait;
}

/** A pod that the drain neither stops nor waits for. */
export interface Left {
  pod: DrainPod;
  reason: string;
  /** Somebody should know. */
  notable?: boolean;
}

export interface Plan {
  actions: PodAction[];
  trafficActions: TrafficAction[];
  /** With none, the node is drained. */
  waits: Wait[];
  left: Left[];
  /** This process's own pod stays on the node. */
  runsHere: boolean;
  milestones: Milestones;
  /** When to plan again, even if nothing has changed. */
  wakeAt: number;
}

export function historyOf(state: DrainState, pod: DrainPod): PodHistory {
  return state.history.get(pod.uid) ?? {};
}

export function isStalled({ terms }: DrainState): boolean {
  return terms.lastResort === 'stalled' && terms.deadline !== undefined;
}

/** The machine is going and its kubelet is silent, so nothing on it will be seen to stop. */
export function isDead({ terms, unreachableSince }: DrainState): boolean {
  return terms.machineGoing && unreachableSince !== undefined;
}

export function graceOf({ policy }: DrainState, pod: DrainPod): number {
  return policy.graceMs ?? pod.graceMs;
}

/** For objects that have not been listed yet. */
export function readingWait(subject: string, what: string, { state, problem }: Seen<unknown>): Wait {
  if (problem === undefined) return { subject, kind: 'reading', reason: `looking up ${what}`, moving: true };
  return { subject, kind: state === 'denied' ? 'forbidden' : 'api-server', reason: problem };
}

export function podWait(pod: DrainPod, kind: Wait['kind'], reason: string, more?: Partial<Wait>): Wait {
  return { subject: subjectOf(pod), kind, reason, pod, ...more };
}
