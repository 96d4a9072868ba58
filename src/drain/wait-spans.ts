import type { EndSpan, Outcome, TimelineRecorder } from '../timeline/timeline.ts';
import { phaseOf, WAITS, type Wait } from './plan/state.ts';

interface OpenSpan {
  wait: Wait;
  end: EndSpan;
}

/** Turns the waits of one plan after another into the spans of a timeline. */
export class WaitSpans {
  readonly #timeline: TimelineRecorder;
  readonly #open = new Map<string, OpenSpan>();

  constructor(timeline: TimelineRecorder) {
    this.#timeline = timeline;
  }

  update(waits: readonly Wait[], outcomeOf: (ended: Wait) => Outcome): void {
    const current = new Map(waits.map((wait) => [wait.pod?.uid ?? `${wait.subject} ${wait.kind}`, wait]));
    for (const [key, open] of this.#open) {
      const wait = current.get(key);
      if (wait?.kind === open.wait.kind) open.wait = wait;
      // A request that is under way belongs to the wait that it may end.
      else if (wait?.kind !== 'evicting') {
        open.end(outcomeOf(open.wait));
        this.#open.delete(key);
      }
    }
    for (const [key, wait] of current) {
      const what = WAITS[wait.kind][1];
      if (this.#open.has(key) || what === undefined) continue;
      this.#open.set(key, { wait, end: this.#timeline.begin(phaseOf(wait), wait.subject, what) });
    }
  }
}
