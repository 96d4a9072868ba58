import { keyOf } from '../kubernetes/objects.ts';
import type { Logger } from '../telemetry/logger.ts';
import type { Drain, DrainProgress, DrainRequest, DrainTerms } from '../termination/host.ts';
import type { Outcome } from '../timeline/timeline.ts';
import type { DrainPod } from './cluster/pod.ts';
import type { ClusterView } from './cluster/view.ts';
import { handlesTraffic, type Engine } from './engine.ts';
import { planDrain } from './plan/plan.ts';
import { obstacleTo } from './plan/replacement.ts';
import type { DrainState, Milestones, Plan, PodAction, Wait } from './plan/state.ts';
import { PodLog } from './pod-log.ts';
import { send } from './pod-requests.ts';
import { progressOf } from './progress.ts';
import { NodeTraffic } from './traffic/node-traffic.ts';
import { WaitSpans } from './wait-spans.ts';

/** Carries out the plans for one node, and plans again whenever something changes. */
export class NodeDrain implements Drain {
  readonly nodeName: string;
  /** Has `advance` called soon. */
  readonly wake: () => void;
  terms: DrainTerms;
  readonly #engine: Engine;
  readonly #request: DrainRequest;
  readonly #log: Logger;
  readonly #view: ClusterView;
  readonly #pods = new PodLog();
  readonly #spans: WaitSpans;
  readonly #traffic: NodeTraffic | undefined;
  readonly #told = new Set<string>();
  /** From the monotonic clock to the time of day, fixed so that no step of the latter moves a wait. */
  readonly #epochMs: number;
  #milestones: Milestones = {};
  #progress: DrainProgress = {
    state: 'draining',
    phase: 'stop',
    blockers: [],
    moving: true,
    stopped: 0,
    forced: 0,
  };
  #cancelTimer: (() => void) | undefined;

  constructor(engine: Engine, nodeName: string, request: DrainRequest, schedule: (drain: NodeDrain) => void) {
    const { timeline, signal } = request;
    const deadline = () => this.terms.deadline;
    this.nodeName = nodeName;
    this.wake = () => schedule(this);
    this.terms = request.terms;
    this.#engine = engine;
    this.#request = request;
    this.#log = engine.log.child({ node: nodeName });
    this.#epochMs = engine.clock.now() - engine.clock.monotonic();
    this.#spans = new WaitSpans(timeline);
    this.#view = engine.cluster.view({ wake: this.wake, deadline }, signal);
    const owner = {
      nodeName,
      timeline,
      signal,
      deadline,
      log: this.#log,
      wake: this.wake,
      now: () => this.#now(),
    };
    this.#traffic = handlesTraffic(engine) ? new NodeTraffic(engine, owner) : undefined;
    signal.addEventListener('abort', () => this.#end(), { once: true });
  }

  revise(terms: DrainTerms): void {
    this.terms = terms;
    this.wake();
  }

  progress(): DrainProgress {
    return this.#progress;
  }

  advance(): void {
    if (this.#request.signal.aborted) return;
    const { nodeName, terms } = this;
    const { clock, policy } = this.#engine;
    const now = this.#now();
    const { history } = this.#pods;

    const pods = this.#view.podsOn(nodeName);
    if (pods.state === 'known') this.#pods.update(pods.items, now);

    const sighting = this.#traffic?.sighting(this.#view.node(nodeName).items[0]);
    const state = {
      now,
      nodeName,
      terms,
      policy,
      history,
      sighting,
      cluster: this.#view,
      milestones: this.#milestones,
    };
    const plan = planDrain(state);
    this.#milestones = plan.milestones;
    this.#tell(state, plan);
    for (const { pod } of plan.waits) if (pod) this.#pods.awaits(pod);

    for (const action of plan.actions) void this.#perform(action);
    for (const action of plan.trafficActions) this.#traffic?.perform(action);
    this.#spans.update(plan.waits, (ended) => outcomeOf(ended, now, this.#pods));

    this.#cancelTimer?.();
    this.#cancelTimer = plan.wakeAt === Infinity ? undefined : clock.after(plan.wakeAt - now, this.wake);
    const progress = progressOf(plan, terms, this.#pods);
    if (JSON.stringify(progress) === JSON.stringify(this.#progress)) return;
    this.#progress = progress;
    this.#request.onProgress();
  }

  async #perform(action: PodAction): Promise<void> {
    const { client, cluster, policy, seeThrough } = this.#engine;
    const settle =
      action.do === 'evict' && action.spends && action.budget ? cluster.spend(action.budget) : undefined;
    const write = (signal: AbortSignal) =>
      send(client, action, policy.graceMs, { signal, deadline: this.terms.deadline });
    this.#pods.sending(action, this.#now());
    try {
      await (action.do === 'detach' ? seeThrough(this.nodeName, write) : write(this.#request.signal));
    } catch (error) {
      settle?.(false);
      if (!this.#request.signal.aborted) this.#failed(action, error);
      return this.wake();
    }
    settle?.(true);
    this.#succeeded(action);
    this.wake();
  }

  #succeeded(action: PodAction): void {
    const { pod } = action;
    const fields = { pod: keyOf(pod) };
    this.#pods.succeeded(action, this.#now());
    if (action.do === 'detach') return this.#log.info(fields, 'Starting a replacement before the eviction');
    if (action.do === 'reattach')
      return this.#log.warn(fields, 'No replacement was Ready in time: evicting as usual');
    const forced = action.do === 'delete' && action.forced;
    if (forced) this.#log.warn(fields, 'Deleted the pod as the last resort');
    else this.#log.debug(fields, action.do === 'evict' ? 'Evicted the pod' : 'Deleted the pod');
    const { namespace, name, uid, labels } = pod;
    const how = action.do === 'evict' ? 'evicted' : 'deleted';
    this.#engine.onPodStopped?.({
      nodeName: this.nodeName,
      pod: { namespace, name, uid, labels },
      how,
      forced,
    });
  }

  #failed(action: PodAction, error: unknown): void {
    const refusal = this.#pods.failed(action, error, this.#now());
    if (refusal === undefined) return;
    const level = refusal.kind === 'disruption-budget' ? 'debug' : 'warn';
    this.#log[level]({ pod: keyOf(action.pod) }, `Could not ${VERBS[action.do]}: ${refusal.message}`);
  }

  /** Says once what the plan will not do, though somebody may expect it. */
  #tell(state: DrainState, { left, actions }: Plan): void {
    const once = (pod: DrainPod, text: string) => {
      if (this.#told.has(pod.uid)) return;
      this.#told.add(pod.uid);
      this.#log.warn({ pod: keyOf(pod) }, text);
    };
    for (const { pod, reason, notable } of left) if (notable) once(pod, `Leaving the pod: ${reason}`);
    for (const action of actions) {
      const obstacle = action.do === 'evict' && obstacleTo(state, action.pod);
      if (obstacle) once(action.pod, `Not replacing the pod first: ${obstacle}`);
    }
  }

  #end(): void {
    this.#cancelTimer?.();
    this.#spans.update([], () => 'cut');
  }

  #now(): number {
    return this.#epochMs + this.#engine.clock.monotonic();
  }
}

const VERBS = {
  evict: 'evict the pod',
  delete: 'delete the pod',
  detach: "start the pod's replacement first",
  reattach: 'give the pod back to its ReplicaSet',
};

function outcomeOf({ pod, kind, until = Infinity }: Wait, now: number, pods: PodLog): Outcome {
  if (pod && pods.wasForced(pod)) return kind === 'stopping' || kind === 'evicting' ? 'forced' : 'cut';
  const bounded =
    kind === 'volume' || kind === 'replacement' || kind === 'stopping' || kind === 'load-balancer';
  return bounded && now >= until ? 'cut' : 'done';
}
