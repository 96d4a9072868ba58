import { FIGURES } from '../../budget/figures.ts';
import { spotNoticeOn } from '../../budget/limits.ts';
import { highest } from '../collections.ts';
import { limitsFromFlags, spotLimit, type Limit, type Settings } from '../settings.ts';
import { SAFE_TO_EVICT } from './annotations.ts';
import type { Manifests, Placement, Pool, Workload } from './model.ts';
import { demandedSpot, KARPENTER_POOL, mayRunOn, refusesSpot, spotOfPool, type Spot } from './placement.ts';

/** Says which limits of the nodes apply to a workload, from the flags and from what was read. */
export class NodeLimits {
  readonly #settings: Settings;
  readonly #manifests: Manifests;
  readonly #holds: Limit[];
  readonly #pools: Pool[];
  readonly #byPlacement = new Map<string, Limit[]>();

  constructor(settings: Settings, manifests: Manifests, holds: Limit[]) {
    this.#settings = settings;
    this.#manifests = manifests;
    this.#holds = holds;
    // A Node whose NodePool is in the input adds nothing to it.
    const { pools } = manifests;
    const describedPools = new Set(
      pools.flatMap((pool) => (pool.open ? (pool.labels.get(KARPENTER_POOL) ?? []) : [])),
    );
    this.#pools = pools.filter(
      ({ open, labels }) => open || !describedPools.has(labels.get(KARPENTER_POOL)?.[0] ?? ''),
    );
  }

  /** Whether anything says what the nodes are like. */
  get known(): boolean {
    const { nodeDeadlineMs, spot } = this.#settings;
    return nodeDeadlineMs !== undefined || spot !== undefined || this.#pools.length + this.#holds.length > 0;
  }

  /** The shortest first. */
  of({ labels, annotations, placement }: Workload): Limit[] {
    const spotLabels = refusesSpot(placement) ? undefined : { ...placement.nodeSelector, ...labels };
    const pinned = annotations[SAFE_TO_EVICT] === 'false';
    return [
      ...limitsFromFlags(this.#settings, spotLabels),
      ...this.#holds,
      ...this.#manifests.graceCaps.filter(({ byAutoscaler }) => !(byAutoscaler && pinned)),
      ...this.#placed(placement),
    ].toSorted((a, b) => a.ms - b.ms);
  }

  #placed(placement: Placement): Limit[] {
    const key = JSON.stringify(placement);
    const limits = this.#byPlacement.get(key) ?? this.#limitsAt(placement);
    this.#byPlacement.set(key, limits);
    return limits;
  }

  /** The limits of every pool that can run the pod may apply. The longest is certain, since no pool allows more. */
  #limitsAt(placement: Placement): Limit[] {
    const { platform } = this.#settings;
    // Only GKE's labels name that platform, and its kubelet keeps half of the notice for itself.
    const noticeOf = (spot: Spot) =>
      spot.platform === 'gcp' ? FIGURES.gkeSpotGrace : spotNoticeOn(spot.platform ?? platform);
    const demand = demandedSpot(placement);
    const asked = demand ? [spotLimit(noticeOf(demand), true, 'since it asks for spot nodes')] : [];
    const pools = this.#pools.filter((pool) => mayRunOn(placement, pool));
    const limitsByPool = pools.map((pool) => {
      const spot = refusesSpot(placement) ? undefined : spotOfPool(pool);
      const notice = spot ? [spotLimit(noticeOf(spot), spot.only, 'since it can land on spot nodes')] : [];
      return [...pool.limits, ...notice];
    });
    const possible = new Map(
      limitsByPool.flat().map((limit) => [limit.source, { ...limit, certain: false }]),
    );
    const certainByPool = limitsByPool.map((limits) => limits.filter(({ certain }) => certain));
    const shortestByPool = certainByPool.map((limits) => highest(limits, ({ ms }) => -ms));
    const loosest = highest(shortestByPool, (limit) => limit?.ms ?? Infinity);
    return [...asked, ...(loosest ? [loosest] : []), ...possible.values()];
  }
}
