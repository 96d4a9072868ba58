import { ApiError } from '../../../lib/kubernetes/api-error.ts';
import { SECOND } from '../../../lib/time/duration.ts';
import { backoffMs } from '../../../lib/time/retry.ts';
import type { DrainPod } from './cluster/pod.ts';
import type { PodAction, PodHistory } from './plan/state.ts';
import { readRefusal } from './refusal.ts';

const RETRY = { firstMs: SECOND, longestMs: 10 * SECOND };
/** The last resort has no time to lose. */
const URGENT_RETRY = { firstMs: 200, longestMs: 2 * SECOND };
/** For a patch to show in the watch. */
const PATCH_LAG_MS = 30 * SECOND;

const GIVEN_BACK = 'it has been given back to its ReplicaSet';

/** What one drain has done about each pod, and what came of it. */
export class PodLog {
  readonly history = new Map<string, PodHistory>();
  /** Pods that were waited for and have left. */
  stopped = 0;
  forced = 0;
  /** By owner: the most comebacks in a row among its pods that were told to stop. */
  readonly #comebacks = new Map<string, number>();
  readonly #awaited = new Set<string>();
  readonly #forced = new Set<string>();
  /** Outlasts the pod, and so its history. */
  readonly #stopSentAt = new Map<string, number>();

  /** Takes note of pods that have arrived or left. */
  update(pods: readonly DrainPod[], now: number): void {
    for (const { uid, ownerUid } of pods) {
      if (this.history.has(uid)) continue;
      const earlier = ownerUid === undefined ? undefined : this.#comebacks.get(ownerUid);
      this.history.set(uid, earlier === undefined ? {} : { comeback: { nth: earlier + 1, at: now } });
    }
    for (const { uid, detachment } of pods) {
      const history = this.history.get(uid);
      if (history && detachment) Object.assign(history, { wasDetached: true, givenBackAt: undefined });
      else if (history?.wasDetached) history.givenBackAt ??= now;
      const isOverdue = now >= (history?.detachingUntil ?? Infinity);
      if (history?.detaching && (detachment || isOverdue)) {
        Object.assign(history, { detaching: undefined, detachingUntil: undefined });
      }
    }
    const present = new Set(pods.map(({ uid }) => uid));
    for (const [uid, { gone, sending, forced }] of this.history) {
      if ((gone || !present.has(uid)) && this.#awaited.delete(uid)) {
        this.stopped++;
        if (forced) this.forced++;
      }
      if (!present.has(uid) && !sending) this.history.delete(uid);
    }
  }

  get hasComebacks(): boolean {
    return [...this.history.values()].some(({ comeback }) => comeback);
  }

  awaits(pod: DrainPod): void {
    this.#awaited.add(pod.uid);
  }

  wasForced({ uid }: DrainPod): boolean {
    return this.#forced.has(uid);
  }

  stopSentAt({ uid }: DrainPod): number {
    return this.#stopSentAt.get(uid) ?? Infinity;
  }

  sending(action: PodAction, now: number): void {
    const { uid, ownerUid } = action.pod;
    const history = Object.assign(this.#of(action.pod), { sending: action.do, sentAt: now });
    if (action.do === 'delete' && action.forced) {
      // What refused the eviction does not hold back the deletion.
      if (!history.forced) Object.assign(history, { forced: true, refusal: undefined });
      this.#forced.add(uid);
    }
    if (action.do === 'detach') history.detaching = action.detachment;
    if (!('detachment' in action)) this.#stopSentAt.set(uid, now);
    // Noted now, because its successor can arrive before the answer does.
    if (ownerUid === undefined || action.do === 'reattach') return;
    this.#comebacks.set(ownerUid, Math.max(this.#comebacks.get(ownerUid) ?? 0, history.comeback?.nth ?? 0));
  }

  succeeded(action: PodAction, now: number): void {
    const history = this.#answered(action);
    Object.assign(history, { refusal: undefined, failures: 0 });
    if (action.do === 'detach') history.detachingUntil = history.detaching && now + PATCH_LAG_MS;
    else if (action.do === 'reattach')
      Object.assign(history, { reattached: true, detaching: undefined, patchRefused: GIVEN_BACK });
    else history.stoppedAt ??= now;
    if (action.do === 'evict' && action.forced) {
      history.forced = true;
      this.#forced.add(action.pod.uid);
    }
  }

  /** Returns what is worth telling of the failure: nothing, if the pod has gone or it repeats the last. */
  failed(action: PodAction, error: unknown, now: number): PodHistory['refusal'] {
    const history = this.#answered(action);
    const refusal = readRefusal(error);
    if (refusal === 'gone') {
      history.gone = true;
      return undefined;
    }
    const repeated = history.refusal?.kind === refusal.kind;
    history.failures = repeated ? (history.failures ?? 0) + 1 : 1;
    const askedMs = error instanceof ApiError ? (error.retryAfterMs ?? 0) : 0;
    const pauseMs = Math.max(backoffMs(history.failures, history.forced ? URGENT_RETRY : RETRY), askedMs);
    const pdbVersion = action.do === 'evict' ? action.pdb?.version : undefined;
    const recorded = { ...refusal, of: action.do, retryAt: Math.ceil(now + pauseMs), pdbVersion };
    history.refusal = recorded;
    if (action.do === 'evict') history.asked ||= refusal.kind !== 'api-server';
    if (action.do === 'detach') {
      history.detaching = undefined;
      // A webhook that cannot be reached, perhaps because it is being drained too, has not said no.
      const mayPass = refusal.kind === 'api-server' || refusal.message.includes('failed calling webhook');
      if (!mayPass) Object.assign(history, { patchRefused: refusal.message, refusal: undefined });
    }
    return repeated ? undefined : recorded;
  }

  #answered(action: PodAction): PodHistory {
    const history = this.#of(action.pod);
    // The last resort does not wait for an eviction that hangs, so two requests can overlap.
    if (history.sending === action.do) history.sending = undefined;
    return history;
  }

  #of({ uid }: DrainPod): PodHistory {
    const history = this.history.get(uid) ?? {};
    this.history.set(uid, history);
    return history;
  }
}
