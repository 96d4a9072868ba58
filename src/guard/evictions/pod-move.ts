import type { DrainPod } from '../../hosts/kubernetes/drain/cluster/pod.ts';
import { send } from '../../hosts/kubernetes/drain/pod-requests.ts';
import { messageOf } from '../../lib/errors/errors.ts';
import { refusedWith } from '../../lib/kubernetes/api-error.ts';
import { keyOf } from '../../lib/kubernetes/objects.ts';
import { PODS } from '../../lib/kubernetes/resources.ts';
import { SECOND } from '../../lib/time/duration.ts';
import { backoffMs, isWorthLogging } from '../../lib/time/retry.ts';
import { holdOn, holdPatch } from './hold.ts';
import type { Deps } from './deps.ts';
import type { Step } from './steps.ts';

/** For the watch to show a patch. Planning before that could start a second replacement. */
const WATCH_LAG_MS = 5 * SECOND;
/** The drain that began a move gets this long to finish it, or each could evict a different pod for one replacement. */
const DRAIN_FIRST_MS = 5 * SECOND;

type Write = Exclude<Step, { do: 'wait' }>;

/** A pod that is given back counts as changed only once its ReplicaSet has adopted it. */
const marksOf = (pod: DrainPod) => `${!holdOn(pod)} ${!pod.detachment && !!pod.ownerUid}`;

/** Carries out the steps for one pod, and remembers what that needs. */
export class PodMove {
  /** As last seen. */
  pod: DrainPod;
  readonly firstSeenAt: number;
  readonly #deps: Deps;
  #patched: { marks: string; at: number } | undefined;
  #evictableSince: number | undefined;
  readonly #told = new Set<string>();
  #failures = 0;
  #retryAt = -Infinity;

  constructor(deps: Deps, pod: DrainPod) {
    this.#deps = deps;
    this.pod = pod;
    this.firstSeenAt = deps.clock.now();
  }

  /** Until when to wait for the watch to show the last patch. */
  get unseenUntil(): number {
    if (this.#patched?.marks !== marksOf(this.pod)) this.#patched = undefined;
    return this.#patched ? this.#patched.at + WATCH_LAG_MS : -Infinity;
  }

  /** Resolves to when the pod has to be looked at again, if nothing changes. */
  async take(step: Step, workloadName: string, signal: AbortSignal): Promise<number> {
    const { clock, holds, role, onStep } = this.#deps;
    const now = clock.now();
    const acts = role() === 'leader' || role() === 'backing-out';
    this.#evictableSince = step.do === 'evict' ? (this.#evictableSince ?? now) : undefined;
    if (step.do === 'wait') {
      if (acts && step.why && this.#isFirst(step.why.kind)) onStep(step, workloadName);
      return step.until;
    }
    const isOurs = holdOn(step.pod) !== undefined;
    if (step.do === 'forget') holds.forget(step.pod.uid);
    if (step.do === 'forget' && !isOurs) return now;
    if (!acts && !(step.do === 'record' && role() === 'standby')) return Infinity;

    const dueAt = Math.max(
      this.#retryAt,
      isOurs ? now : (this.#evictableSince ?? -Infinity) + DRAIN_FIRST_MS,
    );
    if (now < dueAt) return dueAt;
    try {
      await (step.do === 'evict' ? this.#evict(step.pod, signal) : this.#patch(step, signal));
    } catch (error) {
      return this.#afterFailure(step, error, signal);
    }
    this.#failures = 0;
    onStep(step, workloadName);
    return now;
  }

  /** Each kind of wait is told of once, since the scheduler's words change with every node. */
  #isFirst(kind: string): boolean {
    if (this.#told.has(kind)) return false;
    this.#told.add(kind);
    return true;
  }

  /** Through the Eviction API, so that a PDB has the last word. */
  async #evict({ name, namespace, uid }: DrainPod, signal: AbortSignal): Promise<void> {
    const answered = this.#deps.inFlight.sending(uid);
    try {
      await this.#deps.client.evict({ name, namespace, uid }, { signal });
      answered(true);
    } catch (error) {
      // With no answer, it may have happened.
      answered(!refusedWith(error, 400, 403, 422, 429, 500));
      throw error;
    }
  }

  async #patch(step: Exclude<Write, { do: 'evict' }>, signal: AbortSignal): Promise<void> {
    const { client, clock } = this.#deps;
    if ('detachment' in step) await send(client, step, undefined, { signal });
    else await client.patch(PODS, step.pod, holdPatch(step.pod, step.hold), { signal });
    this.#patched = { marks: marksOf(step.pod), at: clock.now() };
  }

  #afterFailure(step: Write, error: unknown, signal: AbortSignal): number {
    const { clock, log, holds } = this.#deps;
    signal.throwIfAborted();
    // Holding the eviction of a pod that cannot be moved would only delay the drain.
    const hopeless = (step.do === 'record' || step.do === 'detach') && refusedWith(error, 400, 403, 422);
    if (hopeless) holds.giveUp(step.pod.uid);
    this.#retryAt = clock.now() + backoffMs(++this.#failures);
    if (!refusedWith(error, 404, 409, 429) && isWorthLogging(this.#failures)) {
      const what = step.do === 'record' || step.do === 'forget' ? 'annotate' : step.do;
      const outcome = hopeless ? ', so its eviction is let through' : '';
      log.warn({ pod: keyOf(step.pod) }, `cannot ${what} it${outcome}: ${messageOf(error)}`);
    }
    return this.#retryAt;
  }
}
