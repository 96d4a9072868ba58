import { messageOf } from '../lib/errors/errors.ts';
import { refusedWith } from '../lib/kubernetes/api-error.ts';
import { keyOf, type Pod } from '../lib/kubernetes/objects.ts';
import { PODS } from '../lib/kubernetes/resources.ts';
import { WatchCache } from '../lib/kubernetes/watch-cache.ts';
import { throttledLog, type ThrottledLog } from '../lib/telemetry/throttled-log.ts';
import { DueQueue } from '../lib/time/due-queue.ts';
import { HOUR, MINUTE, SECOND } from '../lib/time/duration.ts';
import { backoffMs } from '../lib/time/retry.ts';
import { Wakeup } from '../lib/time/wakeup.ts';
import { Deleter, type Result } from './deleter.ts';
import { noteSight } from './finish.ts';
import { OWNER_KINDS, type OwnerKindName } from './owner-facts.ts';
import { Owners } from './owners.ts';
import { ownerToRead, podFacts, type PodFacts } from './pod-facts.ts';
import { finishedPodsIn, type Deps } from './deps.ts';
import { checkScope } from './scope.ts';
import { stateAt, verdictOn, type State, type Verdict } from './verdict.ts';
import { argoWarning, backlogWarning } from './warnings.ts';

export interface CollectorEvents {
  onDeleted(latenessMs: number): void;
  onError(): void;
}

/** One version of a pod, and how far its deletion has come. */
interface Tracked {
  pod: PodFacts;
  state: Verdict['state'];
  dueAt: number | undefined;
  /** When it got that due time. Lateness counts from the later of the two, since a hold may have ended long after. */
  plannedAt: number;
  /** Its place in the queue. Any other entry for it there is out of date. */
  queuedFor: number | undefined;
  sent: boolean;
  failures: number;
}

const RETRY = { firstMs: SECOND / 2, longestMs: MINUTE / 2 };
/** Due times are times of day, which can step while a timer runs. */
const LONGEST_SLEEP_MS = MINUTE;
const SPARE_ENTRIES = 100;

/** Deletes each finished pod when it falls due, until its signal aborts. It stores nothing: the objects hold all that a restart needs. */
export class Collector {
  readonly #deps: Deps;
  readonly #events: CollectorEvents | undefined;
  readonly #signal: AbortSignal;
  readonly #pods: WatchCache<Pod, Tracked>;
  readonly #owners: Record<OwnerKindName, Owners>;
  readonly #byOwner = new Map<string, Set<Tracked>>();
  #queue = new DueQueue<Tracked>();
  readonly #wakeup: Wakeup;
  /** Each message may apply to thousands of pods. */
  readonly #warn: ThrottledLog;
  readonly #error: ThrottledLog;
  #listed = false;

  constructor(deps: Deps, events: CollectorEvents | undefined, signal: AbortSignal) {
    const { client, clock } = deps;
    this.#deps = deps;
    this.#events = events;
    this.#signal = signal;
    this.#wakeup = new Wakeup(clock);
    this.#warn = throttledLog(deps, 'warn', HOUR);
    this.#error = throttledLog(deps, 'error', MINUTE);
    this.#owners = { Job: this.#ownersOf('Job'), Workflow: this.#ownersOf('Workflow') };
    this.#pods = new WatchCache({
      client,
      clock,
      resource: PODS,
      ...finishedPodsIn(deps),
      project: (pod: Pod) => this.#track(pod),
      onChange: (after, before) => this.#onPod(after, before),
      onCurrent: () => {
        this.#listed = true;
        this.#wakeup.ring();
      },
      onFailure: (error) => {
        if (!this.#listed && refusedWith(error, 400, 401, 403)) return false;
        this.#fail('cannot watch pods', error);
        return true;
      },
    });
  }

  /** It knows the pods as they are. */
  get ready(): boolean {
    return this.#pods.current;
  }

  *states(): Iterable<State> {
    const now = this.#deps.clock.now();
    for (const tracked of this.#pods.values()) yield stateAt(now, tracked);
  }

  /** Rejects if the first list of pods is refused, or the namespace does not exist. After that it outlasts any outage. */
  async run(): Promise<void> {
    const { clock, log, policy } = this.#deps;
    const signal = this.#signal;
    await this.#pods.start(signal);
    if (this.#pods.size === 0) this.#warn(await checkScope(this.#deps, signal));
    log.info({ strategy: policy.strategy, finished: this.#pods.size }, 'collecting finished pods');
    const deleter = new Deleter(this.#deps);
    while (!signal.aborted) {
      await deleter.ready(signal);
      const waitMs = this.#pods.current ? this.#queue.nextDueAt - clock.now() : Infinity;
      if (waitMs > 0) await this.#wakeup.wait(Math.min(waitMs, LONGEST_SLEEP_MS), signal);
      else this.#deleteNext(deleter);
    }
  }

  #deleteNext(deleter: Deleter): void {
    const queuedFor = this.#queue.nextDueAt;
    const tracked = this.#queue.take();
    if (tracked?.queuedFor !== queuedFor) return;
    tracked.queuedFor = undefined;
    // Judged afresh, since the watch on its owner may have stopped without an event.
    const verdict = this.#judge(tracked);
    if (stateAt(this.#deps.clock.now(), verdict) !== 'due') return this.#enqueue(tracked, verdict.dueAt);
    tracked.sent = true;
    deleter.start(tracked.pod, this.#signal, (result) => this.#onResult(tracked, verdict, result));
  }

  #onResult(tracked: Tracked, { state, reason, dueAt = 0 }: Verdict, result: Result): void {
    const { clock, log } = this.#deps;
    if (result.outcome === 'deleted') {
      const pod = keyOf(tracked.pod);
      if (state === 'held') log.warn({ pod }, `deleted because --max-hold has passed, although ${reason}`);
      else log.info({ pod }, `deleted: ${reason}`);
      this.#events?.onDeleted(clock.now() - Math.max(dueAt, tracked.plannedAt));
      return;
    }
    if (result.outcome === 'failed') this.#fail('cannot delete pods', result.error);
    // A pod that has gone or changed is usually replaced by the watch before this try falls due.
    if (this.#pods.get(tracked.pod) !== tracked) return;
    tracked.sent = false;
    this.#enqueue(tracked, clock.now() + backoffMs(++tracked.failures, RETRY));
  }

  #track(object: Pod): Tracked | undefined {
    if (object.metadata.deletionTimestamp) return undefined;
    const now = this.#deps.clock.now();
    const pod = podFacts(object, this.#deps.policy, now);
    return {
      pod,
      state: 'waiting',
      dueAt: undefined,
      plannedAt: now,
      queuedFor: undefined,
      sent: false,
      failures: 0,
    };
  }

  #onPod(after: Tracked | undefined, before: Tracked | undefined): void {
    const owner = after && ownerToRead(after.pod);
    if (owner) this.#byOwner.set(owner.uid, (this.#byOwner.get(owner.uid) ?? new Set<Tracked>()).add(after));
    if (before) this.#forget(before);
    if (!after) return;
    noteSight(after.pod.finish, before?.pod.finish, this.#listed);
    this.#plan(after);
    this.#warn(backlogWarning(this.#pods.size));
  }

  #forget(tracked: Tracked): void {
    tracked.queuedFor = undefined;
    const owner = ownerToRead(tracked.pod);
    const siblings = owner && this.#byOwner.get(owner.uid);
    if (!siblings?.delete(tracked) || siblings.size > 0 || !owner) return;
    this.#byOwner.delete(owner.uid);
    this.#owners[owner.kind].forget(owner.uid);
  }

  #plan(tracked: Tracked): void {
    const { dueAt } = tracked;
    const verdict = this.#judge(tracked);
    if (tracked.sent || verdict.dueAt === dueAt) return;
    tracked.plannedAt = this.#deps.clock.now();
    this.#enqueue(tracked, verdict.dueAt);
  }

  #judge(tracked: Tracked): Verdict {
    const { pod } = tracked;
    const name = ownerToRead(pod);
    const owner = name && this.#owners[name.kind].get(name, pod.namespace);
    const verdict = verdictOn(pod, owner, this.#deps.policy);
    if (verdict.state === 'invalid' && tracked.state !== 'invalid') {
      this.#deps.log.warn({ pod: keyOf(pod) }, `the pod is kept because of ${verdict.reason}`);
    }
    if (owner && !('unknown' in owner)) this.#warn(argoWarning(pod, owner, verdict));
    tracked.state = verdict.state;
    tracked.dueAt = verdict.dueAt;
    return verdict;
  }

  #enqueue(tracked: Tracked, at: number | undefined): void {
    tracked.queuedFor = at;
    if (at === undefined) return;
    if (at < this.#queue.nextDueAt) this.#wakeup.ring();
    this.#queue.add(at, tracked);
    if (this.#queue.size > 2 * this.#pods.size + SPARE_ENTRIES) this.#rebuildQueue();
  }

  /** An entry that is out of date would keep its pod in memory until its time, which can be a day away. */
  #rebuildQueue(): void {
    this.#queue = new DueQueue();
    for (const tracked of this.#pods.values()) {
      if (tracked.queuedFor !== undefined) this.#queue.add(tracked.queuedFor, tracked);
    }
  }

  #ownersOf(kind: OwnerKindName): Owners {
    const onChange = (uid?: string) => {
      const affected = uid === undefined ? this.#pods.values() : (this.#byOwner.get(uid) ?? []);
      for (const tracked of affected) if (tracked.pod.owner?.kind === kind) this.#plan(tracked);
    };
    const onFailure = (error: unknown) => this.#fail(`cannot read ${kind}s, so their pods are kept`, error);
    return new Owners(this.#deps, OWNER_KINDS[kind], { onChange, onFailure }, this.#signal);
  }

  #fail(what: string, error: unknown): void {
    this.#events?.onError();
    this.#error(`${what}: ${messageOf(error)}`, what);
  }
}
