import type { DrainPod } from '../../hosts/kubernetes/drain/cluster/pod.ts';
import { WorkloadHistory } from '../../hosts/kubernetes/drain/pacing/workload-history.ts';
import { availableAt } from '../../hosts/kubernetes/workload/allowance.ts';
import { isUnread } from '../../hosts/kubernetes/workload/read.ts';
import { MINUTE, SECOND } from '../../lib/time/duration.ts';
import { Wakeup } from '../../lib/time/wakeup.ts';
import type { GuardView } from '../cluster.ts';
import { IN_FLIGHT_MS } from './in-flight.ts';
import { workloadOf } from './plan.ts';
import { PodMove } from './pod-move.ts';
import type { Deps } from './deps.ts';
import { planSteps, type MovingPod } from './steps.ts';

/** The loop for the held and detached pods of one workload. It ends when there are none. */
export class WorkloadMoves {
  readonly #deps: Deps;
  readonly #wakeup: Wakeup;
  readonly #moves = new Map<string, PodMove>();
  readonly #history = new WorkloadHistory();

  constructor(deps: Deps) {
    this.#deps = deps;
    this.#wakeup = new Wakeup(deps.clock);
  }

  get pods(): DrainPod[] {
    return [...this.#moves.values()].map(({ pod }) => pod);
  }

  has({ uid }: DrainPod): boolean {
    return this.#moves.has(uid);
  }

  add(pod: DrainPod): void {
    this.#moves.set(pod.uid, new PodMove(this.#deps, pod));
    this.wake();
  }

  wake(): void {
    this.#wakeup.ring();
  }

  /** `onEnd` is called as soon as there is no pod, so that none is added to a loop that has ended. */
  async run(onEnd: () => void, signal: AbortSignal): Promise<void> {
    const { clock, cluster } = this.#deps;
    const view = cluster.view(this.#wakeup.ring);
    try {
      for (let dueAt = 0; ;) {
        await this.#wakeup.wait(Math.min(dueAt - clock.now(), MINUTE), signal);
        if (signal.aborted) return;
        const moves = this.#current(view);
        if (moves.length === 0) return;
        dueAt = await this.#round(view, moves, signal);
      }
    } finally {
      view.close();
      onEnd();
    }
  }

  /** Drops the pods that have gone, or are neither held nor detached. */
  #current(view: GuardView): MovingPod[] {
    const { cluster, holds } = this.#deps;
    const current: MovingPod[] = [];
    for (const [uid, move] of this.#moves) {
      const pod = cluster.pod(move.pod);
      const node = view.node(pod?.nodeName);
      const hold = pod && holds.of(pod, node);
      if (pod?.uid !== uid || pod.terminating || !(hold ?? pod.detachment)) {
        this.#moves.delete(uid);
        holds.forget(uid);
        continue;
      }
      move.pod = pod;
      current.push({
        pod,
        hold,
        end: holds.endOf(pod, node),
        askedAt: holds.askedAt(pod) ?? move.firstSeenAt,
      });
    }
    return current.sort((a, b) => (a.hold?.since ?? 0) - (b.hold?.since ?? 0));
  }

  /** Resolves to when the next round is due, if nothing changes. */
  async #round(view: GuardView, moves: MovingPod[], signal: AbortSignal): Promise<number> {
    const { clock, cluster, inFlight, holds, role } = this.#deps;
    const now = clock.now();
    const read = moves[0] && workloadOf(view, moves[0].pod, (uid) => inFlight.isAhead(uid));
    if (read === undefined || isUnread(read) || cluster.problem !== undefined) return now + SECOND;
    const unseenUntil = Math.max(...[...this.#moves.values()].map((move) => move.unseenUntil));
    if (now < unseenUntil) return unseenUntil;

    const workload = this.#history.observe(read, (node) => view.node(node)?.going === true, now);
    const steps = planSteps({
      now,
      view,
      workload,
      moves: moves.filter(({ pod }) => inFlight.leftMs(pod.uid) === 0),
      maxDelayMs: holds.maxDelayMs,
      overQuota: this.#history.overQuota,
      backingOut: role() === 'backing-out',
    });
    const inFlightEnds = workload.pods.map(({ uid }) => now + Math.min(inFlight.leftMs(uid), IN_FLIGHT_MS));
    const minReadyEnds = workload.pods.map((pod) => availableAt(workload, pod));
    const taken = steps.flatMap(
      (step) => this.#moves.get(step.pod.uid)?.take(step, workload.name, signal) ?? [],
    );
    const later = [...inFlightEnds, ...minReadyEnds, this.#history.resizeAt].filter((time) => time > now);
    return Math.min(...later, ...(await Promise.all(taken)));
  }
}
