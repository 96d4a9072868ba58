import type { DrainPod } from '../../hosts/kubernetes/drain/cluster/pod.ts';
import { availableAt } from '../../hosts/kubernetes/workload/allowance.ts';
import { isUnread } from '../../hosts/kubernetes/workload/read.ts';
import { isOverQuota } from '../../hosts/kubernetes/workload/waits.ts';
import { MINUTE, SECOND } from '../../lib/time/duration.ts';
import { Wakeup } from '../../lib/time/wakeup.ts';
import type { GuardView } from '../cluster.ts';
import { PASS_MS } from './passes.ts';
import { workloadOf } from './plan.ts';
import { PodMove } from './pod-move.ts';
import type { MovesSetting } from './setting.ts';
import { planSteps, type Mover } from './steps.ts';

/** The loop for the held and detached pods of one workload. It ends when there are none. */
export class WorkloadMoves {
  readonly #setting: MovesSetting;
  readonly #wakeup: Wakeup;
  readonly #moves = new Map<string, PodMove>();
  /** An owner whose size cannot be read would otherwise seem to shrink as its pods go. */
  #mostReplicas = 0;
  /** It stays set, or each pod that is given back would make way for another try. */
  #overQuota = false;

  constructor(setting: MovesSetting) {
    this.#setting = setting;
    this.#wakeup = new Wakeup(setting.clock);
  }

  get pods(): DrainPod[] {
    return [...this.#moves.values()].map(({ pod }) => pod);
  }

  has({ uid }: DrainPod): boolean {
    return this.#moves.has(uid);
  }

  add(pod: DrainPod): void {
    this.#moves.set(pod.uid, new PodMove(this.#setting, pod));
    this.wake();
  }

  wake(): void {
    this.#wakeup.ring();
  }

  /** `onEnd` is called as soon as there is no pod, so that none is added to a loop that has ended. */
  async run(onEnd: () => void, signal: AbortSignal): Promise<void> {
    const { clock, cluster } = this.#setting;
    const view = cluster.view(this.#wakeup.ring);
    try {
      for (let dueAt = 0; ;) {
        await this.#wakeup.wait(Math.min(dueAt - clock.now(), MINUTE), signal);
        if (signal.aborted) return;
        const movers = this.#movers(view);
        if (movers.length === 0) return;
        dueAt = await this.#round(view, movers, signal);
      }
    } finally {
      view.close();
      onEnd();
    }
  }

  /** Drops the pods that have gone, or are neither held nor detached. */
  #movers(view: GuardView): Mover[] {
    const { cluster, holds } = this.#setting;
    const movers: Mover[] = [];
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
      movers.push({
        pod,
        hold,
        end: holds.endOf(pod, node),
        askedAt: holds.askedAt(pod) ?? move.firstSeenAt,
      });
    }
    return movers.sort((a, b) => (a.hold?.since ?? 0) - (b.hold?.since ?? 0));
  }

  /** Resolves to when the next round is due, if nothing changes. */
  async #round(view: GuardView, movers: Mover[], signal: AbortSignal): Promise<number> {
    const { clock, cluster, passes, holds, role } = this.#setting;
    const now = clock.now();
    const read = movers[0] && workloadOf(view, movers[0].pod, (uid) => passes.isAhead(uid));
    if (read === undefined || isUnread(read) || cluster.problem !== undefined) return now + SECOND;
    const unseenUntil = Math.max(...[...this.#moves.values()].map((move) => move.unseenUntil));
    if (now < unseenUntil) return unseenUntil;

    this.#mostReplicas = Math.max(this.#mostReplicas, read.replicas);
    this.#overQuota ||= read.replicaSets.some(isOverQuota);
    const workload = read.counted ? { ...read, replicas: this.#mostReplicas } : read;
    const steps = planSteps({
      now,
      view,
      workload,
      movers: movers.filter(({ pod }) => passes.leftMs(pod.uid) === 0),
      maxDelayMs: holds.maxDelayMs,
      overQuota: this.#overQuota,
      backingOut: role() === 'backing-out',
    });
    const passEnds = workload.pods
      .map(({ uid }) => Math.min(passes.leftMs(uid), PASS_MS))
      .flatMap((leftMs) => (leftMs > 0 ? now + leftMs : []));
    const proofEnds = workload.pods.map((pod) => availableAt(workload, pod)).filter((time) => time > now);
    const taken = steps.flatMap(
      (step) => this.#moves.get(step.pod.uid)?.take(step, workload.name, signal) ?? [],
    );
    return Math.min(...passEnds, ...proofEnds, ...(await Promise.all(taken)));
  }
}
