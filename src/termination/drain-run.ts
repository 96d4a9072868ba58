import type { TimelineRecorder } from '../timeline/timeline.ts';
import { childScope } from '../time/wait.ts';
import type { Drain, DrainProgress, DrainTerms, Host, HostNode } from './host.ts';

interface Running {
  drain: Drain;
  scope: AbortController;
  terms: DrainTerms;
  nodeName: string;
}

/** Keeps one drain running on the terms last decided. */
export class DrainRun {
  readonly #host: Host;
  readonly #timeline: TimelineRecorder;
  readonly #onProgress: () => void;
  #running: Running | undefined;

  constructor(host: Host, timeline: TimelineRecorder, onProgress: () => void) {
    this.#host = host;
    this.#timeline = timeline;
    this.#onProgress = onProgress;
  }

  get running(): boolean {
    return this.#current() !== undefined;
  }

  /** A node that was empty enough for maintenance is not yet empty enough to lose its machine. */
  progress(machineGoing: boolean): DrainProgress | undefined {
    const running = this.#current();
    return running?.terms.machineGoing === machineGoing ? running.drain.progress() : undefined;
  }

  /** Starts, revises or (given nothing) stops the drain. */
  keep(wanted: { node: HostNode; terms: DrainTerms; under: AbortSignal } | undefined): void {
    const running = this.#current();
    if (
      wanted &&
      running?.nodeName === wanted.node.name &&
      running.terms.machineGoing === wanted.terms.machineGoing
    ) {
      if (JSON.stringify(running.terms) !== JSON.stringify(wanted.terms)) running.drain.revise(wanted.terms);
      running.terms = wanted.terms;
      return;
    }
    running?.scope.abort();
    this.#running = undefined;
    if (!wanted) return;
    const { node, terms, under } = wanted;
    const scope = childScope(under);
    const request = { terms, timeline: this.#timeline, onProgress: this.#onProgress, signal: scope.signal };
    this.#running = { drain: this.#host.drain(node, request), scope, terms, nodeName: node.name };
    this.#onProgress();
  }

  #current(): Running | undefined {
    return this.#running?.scope.signal.aborted ? undefined : this.#running;
  }
}
