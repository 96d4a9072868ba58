import type { Drain, DrainRequest, DrainTerms, Forecast } from '../../../core/host.ts';
import type { Connection } from './cluster/feed.ts';
import { WatchedCluster } from './cluster/watched.ts';
import { backOutOf, keepSettling, settleOnce, type SettlingScope } from './detached-pods.ts';
import { handlesTraffic, type Engine } from './engine.ts';
import { NodeDrain } from './node-drain.ts';
import { byUrgency } from './pacing/paced-workload.ts';
import { Pacer } from './pacing/pacer.ts';
import { firstVerdicts } from './pacing/verdicts.ts';
import { leavingPods } from './plan/departures.ts';
import { forecast } from './plan/forecast.ts';
import type { DrainState } from './plan/state.ts';
import { DEFAULT_POLICY, type DrainPolicy } from './policy.ts';
import { readLoadBalancers } from './traffic/read-once.ts';
import { undoTraffic } from './traffic/undo.ts';

export interface DrainerOptions extends Connection, Pick<Engine, 'balancers' | 'onPodStopped'> {
  /** What is left out is as in `DEFAULT_POLICY`. */
  policy?: Partial<DrainPolicy>;
}

/** Drains any number of nodes at once. One serves the whole process, and holds nothing while none is draining. */
export class Drainer {
  readonly #engine: Engine;
  readonly #drains = new Map<string, NodeDrain>();
  readonly #due = new Set<NodeDrain>();
  readonly #writes = new Map<Promise<void>, string>();
  #scheduled = false;
  #undoing: Promise<unknown> = Promise.resolve();

  constructor({ policy = {}, ...options }: DrainerOptions) {
    const given = Object.entries(policy).filter(([, value]) => value !== undefined);
    const cluster = new WatchedCluster(options, (nodeName) => this.#drains.has(nodeName));
    const shared = { ...options, cluster, policy: { ...DEFAULT_POLICY, ...Object.fromEntries(given) } };
    this.#engine = {
      ...shared,
      pacer: new Pacer(shared, () => this.#schedule()),
      seeThrough: (nodeName, write) => this.#seeThrough(nodeName, write),
    };
  }

  /** Empties a cordoned node and keeps it empty until aborted. It carries on from whatever an earlier run did. */
  start(nodeName: string, request: DrainRequest): Drain {
    const line = { ahead: this.#drains.size, schedule: (due: NodeDrain) => this.#schedule(due) };
    const drain = new NodeDrain(this.#engine, nodeName, request, line);
    if (request.signal.aborted) return drain;
    this.#drains.set(nodeName, drain);
    request.signal.addEventListener('abort', () => {
      if (this.#drains.get(nodeName) === drain) this.#drains.delete(nodeName);
    });
    drain.wake();
    return drain;
  }

  /** What drains of these nodes would do. It only reads. */
  async forecast(
    nodeNames: readonly string[],
    terms: DrainTerms,
    thorough: boolean,
    signal: AbortSignal,
  ): Promise<Forecast[]> {
    const { cluster, policy } = this.#engine;
    const names = new Set(nodeNames);
    const looks = thorough && handlesTraffic(this.#engine);
    const loadBalancers = looks
      ? await Promise.all(nodeNames.map((name) => readLoadBalancers(this.#engine, name, signal)))
      : [];
    return cluster.ask((view) => {
      const together = { ...view, isDraining: (name: string) => names.has(name) };
      const now = terms.noticeAt;
      const common = {
        now,
        terms,
        policy,
        cluster: together,
        history: new Map(),
        verdicts: new Map(),
        milestones: {},
      };
      const states = nodeNames.map((nodeName, index) => ({
        ...common,
        nodeName,
        loadBalancers: loadBalancers[index],
      }));
      const verdicts = firstVerdicts(together, states.flatMap(leavingPods), policy, now);
      return states.map((state) => forecast({ ...state, verdicts }));
    }, signal);
  }

  /** Takes back what drains of this node did, once they are aborted. One try, and safe to repeat. */
  async undo(nodeName: string, signal: AbortSignal): Promise<void> {
    await Promise.allSettled(
      [...this.#writes].filter(([, name]) => name === nodeName).map(([write]) => write),
    );
    await undoTraffic(this.#engine, nodeName, signal);
    // One at a time, because two nodes can hold detached pods of one Deployment.
    const turn = this.#undoing.then(() => backOutOf(this.#engine, nodeName, signal));
    this.#undoing = turn.catch(() => {});
    await turn;
  }

  /** Finishes or undoes the moves that were left on other nodes, by a drain that was killed or could not back out. */
  settleDetachedPods(signal: AbortSignal): Promise<void> {
    return settleOnce(this.#engine, signal);
  }

  /** Does so until aborted. */
  keepSettlingDetachedPods(scope: SettlingScope, signal: AbortSignal): Promise<void> {
    return keepSettling(this.#engine, scope, signal);
  }

  #schedule(drain?: NodeDrain): void {
    if (drain) this.#due.add(drain);
    if (this.#scheduled) return;
    this.#scheduled = true;
    queueMicrotask(() => this.#advance());
  }

  /** Every drain that is due is read before any workload is planned, and a new verdict makes its drain due. */
  #advance(): void {
    const observed = new Map<NodeDrain, DrainState | undefined>();
    do {
      for (const drain of this.#due) if (!observed.has(drain)) observed.set(drain, drain.observe());
      this.#due.clear();
      this.#engine.pacer.plan();
    } while (this.#due.size > 0);
    this.#scheduled = false;
    // Whoever acts first gets its turn at a PDB first.
    for (const [drain, state] of [...observed].sort(([a], [b]) => byUrgency(a, b)))
      if (state) drain.advance(state);
  }

  #seeThrough(nodeName: string, write: (signal: AbortSignal) => Promise<void>): Promise<void> {
    // The client's own timeout is the bound.
    const pending = write(new AbortController().signal).finally(() => this.#writes.delete(pending));
    this.#writes.set(pending, nodeName);
    return pending;
  }
}
