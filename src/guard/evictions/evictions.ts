import type { DrainPod } from '../../hosts/kubernetes/drain/cluster/pod.ts';
import { workloadKey } from '../../hosts/kubernetes/workload/read.ts';
import { messageOf } from '../../lib/errors/errors.ts';
import { keyOf } from '../../lib/kubernetes/objects.ts';
import { sleep } from '../../lib/time/wait.ts';
import type { Verdict } from '../review.ts';
import type { Deps } from './deps.ts';
import { holdOn } from './hold.ts';
import { Holds } from './holds.ts';
import { InFlight } from './in-flight.ts';
import { judgeEviction, type Eviction } from './judge.ts';
import { NodeRefresh } from './node-refresh.ts';
import { WorkloadMoves } from './workload-moves.ts';

const CHECK_EVERY_MS = 100;

export type EvictionsOptions = Omit<Deps, 'holds' | 'inFlight'> & { maxDelayMs: number };

/** Judges evictions, and sees each held or detached pod through to its end, whether or not a drainer asks again. */
export class Evictions {
  readonly #deps: Deps;
  readonly #signal: AbortSignal;
  readonly #nodeRefresh: NodeRefresh;
  readonly #workloads = new Map<string, WorkloadMoves>();

  constructor(options: EvictionsOptions, signal: AbortSignal) {
    const { clock, cluster, maxDelayMs } = options;
    this.#deps = { ...options, inFlight: new InFlight(clock), holds: new Holds(clock, cluster, maxDelayMs) };
    this.#signal = signal;
    this.#nodeRefresh = new NodeRefresh(this.#deps, signal);
  }

  /** To be awaited before `judge`. */
  catchUp(eviction: Eviction): Promise<void> {
    return this.#nodeRefresh.catchUp(eviction);
  }

  judge(eviction: Eviction): Verdict {
    return judgeEviction(this.#deps, eviction, (pod) => this.#follow(pod));
  }

  /** Takes on the moves that the cluster shows, now and as its pods and namespaces change. */
  resume(): void {
    const { cluster, inFlight } = this.#deps;
    const adoptAll = () => {
      for (const pod of cluster.pods) this.#adopt(pod);
    };
    adoptAll();
    cluster.on('guarded', adoptAll).on('pod', (after, before) => {
      if (after && !after.terminating) this.#adopt(after);
      else if (before) inFlight.forget(before.uid);
    });
  }

  /** For when this process's role has changed. */
  wake(): void {
    for (const moves of this.#workloads.values()) moves.wake();
  }

  get counts(): { held: number; detachedSince: number[] } {
    const now = this.#deps.clock.now();
    return {
      held: this.#pods.filter((pod) => now < (holdOn(pod)?.until ?? 0)).length,
      detachedSince: this.#pods.flatMap(({ detachment }) => detachment?.at ?? []),
    };
  }

  /** The pods that have a hold of the guard's, as `namespace/name`. */
  get open(): string[] {
    return this.#pods.filter((pod) => holdOn(pod) !== undefined).map(keyOf);
  }

  /** In the role `backing-out`: resolves once no pod has a hold, or at the limit. */
  async backOut(limitMs: number): Promise<void> {
    const { clock } = this.#deps;
    const end = clock.monotonic() + limitMs;
    this.wake();
    while (this.open.length > 0 && clock.monotonic() < end) await sleep(clock, CHECK_EVERY_MS, this.#signal);
  }

  get #pods(): DrainPod[] {
    return [...this.#workloads.values()].flatMap((moves) => moves.pods);
  }

  /** Takes the pod on if an earlier guard has held it, or anyone has detached it in a guarded namespace. */
  #adopt(pod: DrainPod): void {
    const { cluster, ownNamespace } = this.#deps;
    if (pod.terminating || pod.namespace === ownNamespace) return;
    if (holdOn(pod) || (pod.detachment && cluster.namespaces.has(pod.namespace))) this.#follow(pod);
  }

  #follow(pod: DrainPod): void {
    // Its workload has another key once its Deployment has gone.
    for (const moves of this.#workloads.values()) if (moves.has(pod)) return moves.wake();
    const key = this.#deps.cluster.read((view) => workloadKey(view, pod));
    if (typeof key !== 'string') return;
    const known = this.#workloads.get(key);
    if (known) return known.add(pod);
    const moves = new WorkloadMoves(this.#deps);
    this.#workloads.set(key, moves);
    moves.add(pod);
    moves
      .run(() => this.#workloads.delete(key), this.#signal)
      .catch((error: unknown) => this.#deps.log.error(`stopped moving ${pod.name}: ${messageOf(error)}`));
  }
}
