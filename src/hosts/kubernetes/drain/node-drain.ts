import type { Drain, DrainProgress, DrainRequest, DrainTerms } from '../../../core/host.ts';
import { SteadyClock } from '../../../lib/time/steady-clock.ts';
import type { Outcome } from '../../../lib/timeline/timeline.ts';
import type { DrainPod } from './cluster/pod.ts';
import type { ClusterView } from './cluster/view.ts';
import { handlesTraffic, type Engine } from './engine.ts';
import { Reporter } from './reporter.ts';
import type { PacedWorkload } from './pacing/paced-workload.ts';
import { leavingPods } from './plan/departures.ts';
import { planDrain } from './plan/plan.ts';
import type { DrainState, Milestones, PodAction, Wait } from './plan/state.ts';
import { strandedAt } from './plan/stranded.ts';
import { PodLog } from './pod-log.ts';
import { send } from './pod-requests.ts';
import { progressOf, STARTING } from './progress.ts';
import { NodeTraffic } from './traffic/node-traffic.ts';
import { WaitSpans } from './wait-spans.ts';

/** Later than any real one. */
const NO_DEADLINE = 8e15;

/** A drain's place among the others of its process. */
interface Line {
  /** How many were running when it started. */
  ahead: number;
  schedule: (drain: NodeDrain) => void;
}

/** Carries out the plans for one node, and plans again whenever something changes. */
export class NodeDrain implements Drain {
  /** Has `observe` and `advance` called soon. */
  readonly wake: () => void;
  terms: DrainTerms;
  readonly #nodeName: string;
  readonly #engine: Engine;
  readonly #request: DrainRequest;
  readonly #ahead: number;
  readonly #clock: SteadyClock;
  readonly #startedAt: number;
  readonly #view: ClusterView;
  readonly #pods = new PodLog();
  readonly #traffic: NodeTraffic | undefined;
  readonly #spans: WaitSpans;
  readonly #reporter: Reporter;
  #milestones: Milestones = {};
  #unreachableSince: number | undefined;
  #cordonedSince: number | undefined;
  #progress = STARTING;
  #cancelTimer: (() => void) | undefined;

  constructor(engine: Engine, nodeName: string, request: DrainRequest, { ahead, schedule }: Line) {
    const { timeline, signal } = request;
    const log = engine.log.child({ node: nodeName });
    this.wake = () => schedule(this);
    this.terms = request.terms;
    this.#nodeName = nodeName;
    this.#engine = engine;
    this.#request = request;
    this.#ahead = ahead;
    this.#clock = new SteadyClock(engine.clock);
    this.#startedAt = this.#clock.now();
    this.#spans = new WaitSpans(timeline);
    this.#reporter = new Reporter(log);
    const reader = { wake: this.wake, deadline: () => this.#queueDeadline };
    this.#view = engine.cluster.view(reader, signal);
    const owner = { ...reader, nodeName, timeline, signal, log, clock: this.#clock };
    this.#traffic = handlesTraffic(engine) ? new NodeTraffic(engine, owner) : undefined;
    signal.addEventListener('abort', () => this.#end(), { once: true });
  }

  revise(terms: DrainTerms): void {
    this.terms = terms;
    this.wake();
  }

  progress(): DrainProgress {
    return { ...this.#progress, advances: this.#advances() };
  }

  /** Reads the node, and hands its leaving pods to the pacer. */
  observe(): DrainState | undefined {
    if (this.#request.signal.aborted) return undefined;
    const state = this.#read();
    const { pacer } = this.#engine;
    const pods = this.#view.podsOn(this.#nodeName);
    const isListing = pods.state === 'loading' && pods.problem === undefined;
    if (isListing) pacer.unlisted.add(this.#nodeName, this.terms.deadline ?? Infinity);
    else pacer.unlisted.delete(this.#nodeName);
    pacer.submit(this, this.#view, leavingPods(state));
    return state;
  }

  /** Acts on what was observed, once the pacer has planned. */
  advance(observed: DrainState): void {
    if (this.#request.signal.aborted) return;
    const { pacer } = this.#engine;
    // Looked at last, since the drain that acted just before may have left the same load balancer.
    const state = { ...observed, verdicts: pacer.verdictsFor(this), loadBalancers: this.#loadBalancers() };
    const plan = planDrain(state);
    this.#milestones = plan.milestones;
    this.#reporter.planned(state, plan);
    for (const { pod } of plan.waits) if (pod) this.#pods.awaits(pod);
    for (const action of plan.actions) void this.#perform(action);
    // The pacer has to hear of these requests before it plans again.
    if (plan.actions.some(({ pod }) => state.verdicts.has(pod.uid))) this.wake();
    for (const action of plan.trafficActions) this.#traffic?.perform(action);
    this.#spans.update(plan.waits, (ended) => this.#outcomeOf(ended, state.now));

    this.#cancelTimer?.();
    const noRoomAt = strandedAt(state, this.#startedAt);
    const wakeAt = Math.min(plan.wakeAt, noRoomAt > state.now ? noRoomAt : Infinity);
    if (wakeAt < Infinity) this.#cancelTimer = this.#clock.after(wakeAt - state.now, this.wake);
    const { stopped, forced } = this.#pods;
    const stranded = state.now >= noRoomAt || pacer.workloadsOf(this).some((workload) => workload.stranded);
    const progress = progressOf(plan, this.terms, { stopped, forced, stranded, advances: this.#advances() });
    if (JSON.stringify(progress) === JSON.stringify(this.#progress)) return;
    this.#progress = progress;
    this.#request.onProgress();
  }

  /**
   * Orders its requests. Drains that share a deadline are set a millisecond apart, so that one node's evictions do
   * not queue behind the first lists of all the others.
   */
  get #queueDeadline(): number {
    return (this.terms.deadline ?? NO_DEADLINE) + this.#ahead;
  }

  #loadBalancers(): DrainState['loadBalancers'] {
    return this.#traffic?.loadBalancers(this.#view.node(this.#nodeName).items[0]);
  }

  #advances(): number {
    return this.#engine.pacer.workloadsOf(this).reduce((sum, { history }) => sum + history.advances, 0);
  }

  #read(): DrainState {
    const [nodeName, cluster, now] = [this.#nodeName, this.#view, this.#clock.now()];
    const pods = cluster.podsOn(nodeName);
    if (pods.state === 'known') this.#pods.update(pods.items, now);
    const node = this.terms.machineGoing ? cluster.node(nodeName).items[0] : undefined;
    this.#unreachableSince = node?.unreachable ? (this.#unreachableSince ?? now) : undefined;
    if (this.#pods.hasComebacks)
      this.#cordonedSince = cluster.node(nodeName).items[0]?.cordoned
        ? (this.#cordonedSince ?? now)
        : undefined;
    return {
      now,
      nodeName,
      cluster,
      terms: this.terms,
      policy: this.#engine.policy,
      history: this.#pods.history,
      verdicts: new Map(),
      unreachableSince: this.#unreachableSince,
      cordonedSince: this.#cordonedSince,
      loadBalancers: this.#loadBalancers(),
      milestones: this.#milestones,
    };
  }

  async #perform(action: PodAction): Promise<void> {
    const { client, cluster, pacer, policy, seeThrough } = this.#engine;
    const { signal } = this.#request;
    const paced = pacer.workloadOf(this, action.pod.uid);
    const spentPdb = action.do === 'evict' && action.spends ? action.pdb : undefined;
    const endTurn = spentPdb && cluster.takeTurn(spentPdb);
    const write = (within: AbortSignal) =>
      send(client, action, policy.graceMs, { signal: within, deadline: this.#queueDeadline });
    this.#pods.sending(action, this.#clock.now());
    await (action.do === 'detach' ? seeThrough(this.#nodeName, write) : write(signal)).then(
      () => this.#succeeded(action, paced),
      (error: unknown) => signal.aborted || this.#failed(action, error),
    );
    endTurn?.();
    this.wake();
  }

  #succeeded(action: PodAction, paced: PacedWorkload | undefined): void {
    this.#pods.succeeded(action, this.#clock.now());
    this.#reporter.succeeded(action);
    if ('detachment' in action) return;
    const { namespace, name, uid, labels, detachment } = action.pod;
    paced?.stopped(uid);
    const workload = paced?.workload;
    this.#engine.onPodStopped?.({
      nodeName: this.#nodeName,
      pod: { namespace, name, uid, labels },
      how: action.do === 'evict' ? 'evicted' : 'deleted',
      forced: action.forced ?? false,
      replacedFirst: detachment !== undefined,
      workload: workload && { name: workload.name, replicas: workload.replicas, ready: paced.history.ready },
    });
  }

  #failed(action: PodAction, error: unknown): void {
    const refusal = this.#pods.failed(action, error, this.#clock.now());
    if (refusal) this.#reporter.refused(action, refusal);
  }

  #outcomeOf({ pod, kind, givesUp, until = Infinity }: Wait, now: number): Outcome {
    if (pod && this.#pods.wasForced(pod))
      return kind === 'stopping' || kind === 'evicting' ? 'forced' : 'cut';
    if (pod && kind === 'stopping' && now < until && this.#overran(pod, now)) {
      this.#reporter.overran(pod);
      return 'cut';
    }
    return givesUp && now >= until ? 'cut' : 'done';
  }

  /** The kubelet kills a pod at the end of its grace period, and the API keeps no word of that. */
  #overran(pod: DrainPod, now: number): boolean {
    const graceMs = this.#engine.policy.graceMs ?? pod.graceMs;
    return graceMs > 0 && now >= this.#pods.stopSentAt(pod) + graceMs;
  }

  #end(): void {
    this.#engine.pacer.unlisted.delete(this.#nodeName);
    this.#engine.pacer.leave(this);
    this.#cancelTimer?.();
    this.#spans.update([], () => 'cut');
  }
}
