import type { Phase, TimelineRecorder } from '../lib/timeline/timeline.ts';
import type { Notice } from './notice.ts';

/** What gets emptied: the nodes of a Kubernetes or Nomad cluster, or one plain VM. */
export interface Host {
  /** Work has somewhere else to go, so the drain need not wait until the machine is out of its balancers. */
  readonly drainsEarly: boolean;
  /** Resolves once the nodes are known, then reports each that is added, changed or removed until aborted. */
  watch(onChange: (instanceId: string) => void, signal: AbortSignal): Promise<void>;
  nodes(): Iterable<HostNode>;
  /** From the watch, which can lag. */
  node(instanceId: string): HostNode | undefined;
  /** From a live read that began after this call, so that `undefined` proves there is no such node. */
  lookUp(instanceId: string, signal: AbortSignal): Promise<HostNode | undefined>;
  /** The nodes of the last look-up that name no instance, and so could stand on any machine. */
  unidentified?(): readonly string[];
  /** For a host that watches one node of a cluster: a live list of them all, to limit concurrent drains. */
  peers?(signal: AbortSignal): Promise<HostNode[]>;
  /**
   * Stores the record and withdraws the node, in one write where the host can. Safe to repeat.
   * Resolves to whether the record would survive a restart of the agent.
   */
  store(node: HostNode, update: NodeUpdate, signal: AbortSignal): Promise<boolean>;
  /**
   * Empties a withdrawn node and keeps it empty until aborted. Safe to start again after a restart.
   * It reads the time of day once, and counts on from there on the monotonic clock.
   */
  drain(node: HostNode, request: DrainRequest): Drain;
  /** Undoes what lastcall itself did to the node, and clears the record last. Safe to repeat. */
  restore(node: HostNode, signal: AbortSignal): Promise<void>;
  /** Stores `ended`, which outlives the record. */
  rememberEnded?(node: HostNode, ended: string, signal: AbortSignal): Promise<void>;
}

/** A host with a scheduler, whose nodes a person can also drain by hand, with no notice and no record. */
export interface ClusterHost extends Host {
  /** Only reads. With `thorough` it may take longer, for a plan that a person will read. */
  forecast(
    nodes: readonly HostNode[],
    terms: DrainTerms,
    thorough: boolean,
    signal: AbortSignal,
  ): Promise<Forecast[]>;
  cordon(node: HostNode, signal: AbortSignal): Promise<void>;
  /** After a drain has been given up: leaves nothing half done. The node stays cordoned. */
  abandon(node: HostNode, signal: AbortSignal): Promise<void>;
  /** Puts the node back in service, whoever cordoned it. */
  uncordon(node: HostNode, signal: AbortSignal): Promise<void>;
  /** Finishes or undoes what earlier drains left half done on other nodes. */
  settleLeftovers?(signal: AbortSignal): Promise<void>;
}

export interface HostNode {
  name: string;
  /** From the node's own identity, never from its record. A node that is drained by hand needs none. */
  instanceId: string;
  ready: boolean;
  /** The scheduler has lost contact with it, so nothing on it will confirm a stop. */
  unreachable?: boolean;
  /** Whether it takes no new work, where the host can tell. A cordon that someone lifts is put back. */
  cordoned?: boolean;
  /** Changes with each boot, where the host can tell. */
  bootId?: string;
  labels: Readonly<Record<string, string>>;
  /** The termination record as it is stored. */
  record?: string;
  /** The notices that were called off, as they are stored. */
  ended?: string;
}

export interface NodeUpdate {
  /** Gives the record to store from the one now stored. Called again after a conflicting write. */
  merge: (stored: string | undefined) => string;
  /** `avoid`: new work should prefer other nodes. `cordon`: no new work. */
  withdrawal: 'none' | 'avoid' | 'cordon';
  /** The notices behind the withdrawal. */
  reasons: readonly Pick<Notice, 'kind' | 'eventId'>[];
  /** Present once a drain is due, for a host that stores its record with the drain. */
  terms?: DrainTerms;
  /** The node is empty or unreachable, and its machine is free to go. */
  released?: boolean;
}

/** What a drain may do, and by when. Times are milliseconds since the epoch. */
export interface DrainTerms {
  noticeAt: number;
  /** When the machine dies regardless. A drain with none is voluntary and forces nothing. */
  deadline?: number;
  /**
   * When PDBs give way. `by-deadline`: in time for each pod's grace period. `stalled`: besides, marks such as
   * do-not-disrupt stop counting now, and a blocked workload that is fully Ready loses one pod at a time.
   */
  lastResort: 'never' | 'by-deadline' | 'stalled';
  /** Jobs and pods that ask not to be disturbed run on until they end or the last resort. */
  letWorkFinish: boolean;
  /** The machine will stop once it is released, so the drain waits for volumes and daemons too. */
  machineGoing: boolean;
  /** Its maintenance starts as soon as it is empty, so the drain waits for volumes and logs too. */
  restartsOnceEmpty?: boolean;
  /** The drain is ahead of its time, so work that has nowhere to go stays, and is reported as `stranded`. */
  postponable?: boolean;
}

export interface DrainRequest {
  terms: DrainTerms;
  timeline: TimelineRecorder;
  /** Called when `progress()` may have changed. */
  onProgress: () => void;
  signal: AbortSignal;
}

/** A running drain. It outlasts API outages by itself, and reports them as blockers. */
export interface Drain {
  /** A later notice can tighten the terms. */
  revise(terms: DrainTerms): void;
  progress(): DrainProgress;
}

export interface DrainProgress {
  /** `drained` turns back into `draining` if work lands late. `failed` is final: trying on will not help. */
  state: 'draining' | 'drained' | 'failed';
  phase: Phase;
  blockers: Blocker[];
  /** Something is inside its grace period, a Job is running, or a wait with a known end is under way. */
  moving: boolean;
  /** How many pods or allocations have left. */
  stopped: number;
  /** How many of them the last resort stopped. */
  forced: number;
  /** Grows each time a workload on this node makes progress on any node. A change means that nothing has stalled. */
  advances?: number;
  /** Work that has not been told to stop is running, or may be, so releasing the machine would cut it off. */
  inUse?: boolean;
  /** Work from this node has nowhere else to run. */
  stranded?: boolean;
  /** This process runs on the node, and no standby could take over from it. */
  runsLastAgent?: boolean;
}

/** Something that the drain waits for. */
export interface Blocker {
  /** Such as `pod shop/web-0`. */
  subject: string;
  /** One of a small fixed set, for programs and metrics, such as `disruption-budget`. */
  kind: string;
  reason: string;
  /** What a person could do about it. */
  cure?: string;
}

/** What a drain of one node would do. */
export interface Forecast {
  node: string;
  steps: ForecastStep[];
  /** Reasons not to start at all. */
  refusals: Blocker[];
  /** What the drain would wait for until somebody steps in. */
  stuck: Blocker[];
  warnings: string[];
}

export interface ForecastStep {
  /** Absent for what is left alone. */
  phase?: Phase;
  subject: string;
  action: 'evict' | 'delete' | 'replace' | 'wait' | 'refuse' | 'leave';
  /** The name of the wait, if there is one. */
  kind?: string;
  reason?: string;
  /** When the last resort would stop it, counted from the start. */
  lastResortMs?: number;
}

/** What a drain has cost one workload. */
export interface WorkloadSummary {
  name: string;
  replicas: number;
  stopped: number;
  replacedFirst: number;
  forced: number;
  /** The fewest Ready pods that one of the drain's stops left it with. */
  fewestReady: number;
}
