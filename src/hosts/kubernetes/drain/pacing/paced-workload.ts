import { isDeepStrictEqual } from 'node:util';
import type { DrainTerms } from '../../../../core/host.ts';
import type { Clock } from '../../../../lib/time/clock.ts';
import { SteadyClock } from '../../../../lib/time/steady-clock.ts';
import { availableAt } from '../../workload/allowance.ts';
import { planWorkload } from '../../workload/plan.ts';
import { isUnread, readWorkload, type Unread } from '../../workload/read.ts';
import { stuckAt } from '../../workload/starting.ts';
import type { Verdict, Workload } from '../../workload/state.ts';
import { startingUntil } from '../../workload/waits.ts';
import type { DrainPod } from '../cluster/pod.ts';
import type { ClusterView } from '../cluster/view.ts';
import type { WatchedCluster } from '../cluster/watched.ts';
import type { Leaving } from '../plan/departures.ts';
import type { DrainPolicy } from '../policy.ts';
import type { UnlistedNodes } from './unlisted-nodes.ts';
import { departuresOf, unreadVerdict, withLeaving } from './verdicts.ts';
import { WorkloadHistory } from './workload-history.ts';

/** What a workload needs of each drain that has its pods. */
export interface PacedDrain {
  readonly terms: DrainTerms;
  readonly wake: () => void;
}

export interface PacingDeps {
  clock: Clock;
  cluster: WatchedCluster;
  policy: DrainPolicy;
  schedule: (workload: PacedWorkload) => void;
  /** By PDB: the workload that last lost a pod past it after a stall. */
  forcedUnder: Map<string, PacedWorkload>;
  /** By UID: pods that a drain stopped before their workload was known. */
  stoppedUnread: Map<string, PacedDrain>;
  unlisted: UnlistedNodes;
}

/** Reporting progress wakes every drain of the workload, so the pause between reports grows with their number. */
const REPORT_PAUSE_MS_PER_DRAIN = 20;

/** The nearest deadline first, then the oldest notice. */
export function byUrgency({ terms: a }: PacedDrain, { terms: b }: PacedDrain): number {
  return (a.deadline ?? Number.MAX_VALUE) - (b.deadline ?? Number.MAX_VALUE) || a.noticeAt - b.noticeAt;
}

/** Keeps one workload's plan current, for as long as a drain that had one of its pods is running. */
export class PacedWorkload {
  readonly key: string;
  readonly history = new WorkloadHistory();
  verdicts = new Map<string, Verdict>();
  /** As last read. */
  workload: Workload | undefined;
  stranded = false;
  readonly #deps: PacingDeps;
  readonly #clock: Clock;
  readonly #life = new AbortController();
  readonly #view: ClusterView;
  readonly #leaving = new Map<PacedDrain, readonly Leaving[]>();
  /** Pods whose eviction is on its way, or may have been accepted, which the watch may not show yet. */
  readonly #stopped = new Set<string>();
  /** Workloads that share a PDB with this one, and wait for it to be Ready again. */
  readonly #waiters = new Set<PacedWorkload>();
  /** Any one of its pods, by which the workload is looked up. */
  #sample: DrainPod;
  /** It has lost a pod past its PDB, and is not yet fully Ready again. */
  #recovering = false;
  #reported = { advances: 0, at: -Infinity };
  #cancelTimer: (() => void) | undefined;

  constructor(deps: PacingDeps, key: string, sample: DrainPod) {
    this.key = key;
    this.#deps = deps;
    this.#sample = sample;
    this.#clock = new SteadyClock(deps.clock);
    const deadline = () =>
      Math.min(...[...this.#leaving.keys()].map(({ terms }) => terms.deadline ?? Infinity));
    this.#view = deps.cluster.view({ wake: this.#wake, deadline }, this.#life.signal);
  }

  submit(drain: PacedDrain, pods: readonly Leaving[]): void {
    if (!isDeepStrictEqual(pods, this.#leaving.get(drain))) this.#wake();
    this.#leaving.set(drain, pods);
    for (const { pod, stopping, unanswered } of pods) {
      if (stopping || unanswered) this.#stopped.add(pod.uid);
      else this.#stopped.delete(pod.uid);
    }
  }

  stopped(uid: string): void {
    this.#stopped.add(uid);
  }

  /** Returns whether that was its last drain. */
  leave(drain: PacedDrain): boolean {
    // Those that it still had are as the watch shows them from now on.
    for (const { pod } of this.#leaving.get(drain) ?? []) this.#stopped.delete(pod.uid);
    this.#leaving.delete(drain);
    this.#wake();
    if (this.#leaving.size > 0) return false;
    this.#life.abort();
    this.#cancelTimer?.();
    this.#recovered();
    return true;
  }

  plan(): void {
    const now = this.#clock.now();
    const leaving = [...this.#leaving]
      .sort(([a], [b]) => byUrgency(a, b))
      .flatMap(([, pods]) => pods)
      .map((each) => this.#readyIfSeenSo(each));
    this.#sample = leaving[0]?.pod ?? this.#sample;
    const read = this.#read(leaving);
    const before = { verdicts: this.verdicts, stranded: this.stranded };
    if (isUnread(read))
      this.verdicts = new Map(leaving.map((each) => [each.pod.uid, unreadVerdict(each, read)]));
    else this.#decide(this.history.observe(read, this.#isGoing, now), leaving, now);

    const { advances } = this.history;
    const pauseMs = this.#leaving.size * REPORT_PAUSE_MS_PER_DRAIN;
    const hasNews = advances !== this.#reported.advances && now >= this.#reported.at + pauseMs;
    if (hasNews) this.#reported = { advances, at: now };
    const changed = ({ pod: { uid } }: Leaving) =>
      !sameVerdict(this.verdicts.get(uid), before.verdicts.get(uid));
    for (const [drain, pods] of this.#leaving) {
      if (hasNews || before.stranded !== this.stranded || pods.some(changed)) drain.wake();
    }
  }

  readonly #isGoing = (node: string): boolean =>
    this.#view.isDraining(node) || this.#view.cordoned(node).items.length > 0;

  readonly #wake = (): void => {
    if (!this.#life.signal.aborted) this.#deps.schedule(this);
  };

  /** An unready pod goes at once, so it has to be unready in the watch on its namespace too. */
  #readyIfSeenSo(leaving: Leaving): Leaving {
    const { pod, unready } = leaving;
    if (!unready || pod.ownerUid === undefined) return leaving;
    const siblings = this.#view.podsOf(pod.namespace, pod.ownerUid).items;
    const serving = siblings.some((sibling) => sibling.uid === pod.uid && sibling.serving);
    return { ...leaving, pod: { ...pod, serving } };
  }

  #read(leaving: readonly Leaving[]): Workload | Unread {
    // No node has this name: it is read only to learn whether the cordoned nodes have been listed.
    const cordons = this.#view.cordoned('');
    const read = readWorkload(this.#view, this.#sample);
    if (isUnread(read)) return read;
    if (cordons.state === 'loading' && cordons.problem === undefined) return cordons;
    const pods = read.pods.map((pod) =>
      this.#stopped.has(pod.uid) || this.#deps.stoppedUnread.has(pod.uid)
        ? { ...pod, serving: false, terminating: true }
        : pod,
    );
    return withLeaving({ ...read, pods }, leaving);
  }

  #decide(workload: Workload, leaving: readonly Leaving[], now: number): void {
    this.history.observeRollout(workload, leaving[0]?.pdb, now);
    const contest = this.history.contest(workload, this.#view, this.#sample.nodeName ?? '', now);
    const inTurn = leaving.map((each) =>
      each.stalled && this.#waitsForPeer(each) ? { ...each, stalled: false } : each,
    );
    const departures = departuresOf(this.#view, workload, inTurn, this.#deps.policy);
    const latest = leaving.at(-1)?.deadline ?? Infinity;
    const moreUrgent = this.#deps.unlisted.countAhead(workload.pods, latest, this.#wake);
    this.workload = workload;
    this.verdicts = planWorkload({
      now,
      workload,
      departures,
      overQuota: this.history.overQuota,
      contested: moreUrgent + (now < contest.until ? contest.pods : 0),
    });
    this.stranded = now >= this.history.strandedAt;
    this.#noteForced(workload, leaving);

    const times = [contest.until, startingUntil(workload), this.history.strandedAt, this.history.resizeAt];
    times.push(...workload.pods.filter(({ serving }) => !serving).map(stuckAt));
    if (workload.minReadyMs) times.push(...workload.pods.map((pod) => availableAt(workload, pod)));
    const wakeAt = Math.min(...times.filter((time) => time > now));
    this.#cancelTimer?.();
    if (wakeAt < Infinity) this.#cancelTimer = this.#clock.after(wakeAt - now, this.#wake);
  }

  #waitsForPeer({ pdb }: Leaving): boolean {
    const peer = pdb && this.#deps.forcedUnder.get(pdb.key);
    if (!peer || peer === this) return false;
    peer.#waiters.add(this);
    return true;
  }

  #noteForced({ replicas }: Workload, leaving: readonly Leaving[]): void {
    const forced = leaving.find(({ pod }) => {
      const verdict = this.verdicts.get(pod.uid);
      return verdict?.do === 'evict' && verdict.force;
    });
    if (forced?.pdb) {
      this.#recovering = true;
      this.#deps.forcedUnder.set(forced.pdb.key, this);
    } else if (this.#recovering && this.history.ready >= replicas) {
      this.#recovered();
    }
  }

  #recovered(): void {
    const { forcedUnder } = this.#deps;
    for (const [key, workload] of forcedUnder) if (workload === this) forcedUnder.delete(key);
    for (const waiter of this.#waiters) waiter.#wake();
    this.#waiters.clear();
    this.#recovering = false;
  }
}

/** Called for every pod of every plan, so it compares the flat fields and no more. */
function sameVerdict(a: Verdict | undefined, b: Verdict | undefined): boolean {
  if (a?.do === 'wait' && b?.do === 'wait') {
    const sameWords = a.kind === b.kind && a.reason === b.reason && a.cure === b.cure;
    return sameWords && a.moving === b.moving && a.mayAsk === b.mayAsk;
  }
  return a?.do === 'evict' && b?.do === 'evict' ? a.force === b.force : a?.do === b?.do;
}
