import { SECOND } from '../../../../lib/time/duration.ts';
import { otherOwnerLimits } from '../../workload/limits.ts';
import type { Workload } from '../../workload/state.ts';
import { isOverQuota, lackOfRoom } from '../../workload/waits.ts';
import type { Pdb } from '../cluster/pdb.ts';
import type { ClusterView } from '../cluster/view.ts';
import { STRANDED_MS } from '../plan/stranded.ts';

/** An owner that has not made a new pod this long after the old one went is taken to want fewer. */
const RECREATION_MS = 30 * SECOND;
/** Long enough for another drain's eviction to show in the watch. */
const TURN_MS = SECOND;
/** A drain that had not yet seen this one's cordon may have an eviction on its way. */
const SETTLING_MS = TURN_MS / 2;
const MOST_TURNS = 10;
/** A rollout answers a change first, so that the two do not both spend the same allowance. */
const ROLLOUT_TURN_MS = 2 * SECOND;

/** How many pods others may stop before this process has its turn. */
interface Contest {
  pods: number;
  until: number;
}

/** What a workload's plan needs to know of its recent past. */
export class WorkloadHistory {
  /** Grows each time one of its pods leaves a node that is going. */
  advances = 0;
  ready = -1;
  /** It stays set, or each pod that is given back would make way for another try. */
  overQuota = false;
  #allowanceChangedAt = 0;
  #contestedNodes = new Set<string>();
  #settledAt = 0;
  #rolloutSeen = '';
  #rolloutMovedAt = -Infinity;
  #onGoingNodes = 0;
  #size: number | undefined;
  #shortSince: number | undefined;
  #noRoomSince: number | undefined;

  /** Takes note of the workload as it is now. Returns it with its size, where its owner does not state one. */
  observe(workload: Workload, isGoing: (node: string) => boolean, now: number): Workload {
    const ready = workload.pods.filter(({ serving }) => serving).length;
    if (ready !== this.ready) this.#allowanceChangedAt = now;
    this.ready = ready;
    const left = workload.pods.filter(
      ({ nodeName, terminating }) => !terminating && nodeName && isGoing(nodeName),
    );
    if (left.length < this.#onGoingNodes) this.advances++;
    this.#onGoingNodes = left.length;
    this.#noRoomSince = lackOfRoom(workload) === undefined ? undefined : (this.#noRoomSince ?? now);
    this.overQuota ||= workload.replicaSets.some(isOverQuota);
    return workload.counted ? this.#withSize(workload, now) : workload;
  }

  /** A step of a rollout, or its end, can show in the PDB or the Deployment before it shows in the pods. */
  observeRollout({ rollingOut }: Workload, pdb: Pdb | undefined, now: number): void {
    const seen = rollingOut ? `${this.ready} ${pdb?.healthy}` : '';
    if (seen !== this.#rolloutSeen) this.#rolloutMovedAt = now;
    this.#rolloutSeen = seen;
  }

  /** When its new pods will have been without a place for too long. */
  get strandedAt(): number {
    return (this.#noRoomSince ?? Infinity) + STRANDED_MS;
  }

  get resizeAt(): number {
    return (this.#shortSince ?? Infinity) + RECREATION_MS;
  }

  /**
   * Agents that each drain one node all see a pod turn Ready at the same instant. So they take turns in the order of
   * their nodes' names, and each counts the pods on earlier nodes as gone until its own turn has come.
   * The turns start again when another node joins in.
   */
  contest(workload: Workload, cluster: ClusterView, ownNode: string, now: number): Contest {
    const others = workload.pods
      .flatMap(({ serving, nodeName }) => (serving && nodeName ? nodeName : []))
      .filter((node) => !cluster.isDraining(node) && cluster.cordoned(node).items.length > 0);
    if (others.some((node) => !this.#contestedNodes.has(node))) this.#settledAt = now + SETTLING_MS;
    this.#contestedNodes = new Set(others);

    const earlier = others.filter((node) => node < ownNode);
    const turnsMs = Math.min(new Set(earlier).size, MOST_TURNS) * TURN_MS;
    const until = Math.max(this.#allowanceChangedAt, this.#settledAt) + turnsMs;
    const rolloutUntil = Math.max(this.#rolloutMovedAt, this.#settledAt) + ROLLOUT_TURN_MS + turnsMs;
    if (workload.rollingOut || now < this.#rolloutMovedAt + ROLLOUT_TURN_MS) {
      return { pods: Infinity, until: rolloutUntil };
    }
    if (now < this.#settledAt) return { pods: others.length, until: this.#settledAt };
    return { pods: earlier.length, until };
  }

  /** A pod that has gone still counts until its owner has had time to make the next. */
  #withSize(workload: Workload, now: number): Workload {
    const present = workload.pods.filter(({ terminating, detachment }) => !terminating && !detachment).length;
    const size = Math.max(this.#size ?? workload.replicas, present);
    const isShort = present < size && !workload.pods.some(({ terminating }) => terminating);
    this.#shortSince = isShort ? (this.#shortSince ?? now) : undefined;
    const replicas = now >= this.resizeAt ? present : size;
    if (replicas === present) this.#shortSince = undefined;
    // Every agent comes to the smaller size at about the same time, so their turns start again.
    if (replicas < size) this.#allowanceChangedAt = now;
    this.#size = replicas;

    const maxUnavailable = Math.min(workload.maxUnavailable, otherOwnerLimits(replicas).maxUnavailable);
    return { ...workload, replicas, maxUnavailable };
  }
}
