import type { Clock } from '../time/clock.ts';

/** Every shutdown goes through these, in this order, under one deadline. */
export const PHASES = ['withdraw', 'delay', 'stop', 'linger', 'release'] as const;
export type Phase = (typeof PHASES)[number];

/** `forced`: ended by a kill or the last resort. `cut`: the wait was cut short or given up. */
export type Outcome = 'done' | 'forced' | 'cut' | 'failed';

/** One wait, or one instant if it starts where it ends. Times count from the timeline's start. */
export interface Span {
  phase: Phase;
  /** Who: a pod, task, service, node or hook. */
  subject: string;
  /** What it did or waited for. */
  what: string;
  startMs: number;
  endMs: number;
  /** Absent while the wait goes on. */
  outcome?: Outcome;
}

/** Who waited for what, and for how long, in one shutdown: measured, or predicted. */
export interface Timeline {
  title: string;
  /** ISO 8601. A prediction has none. */
  startedAt?: string;
  deadlineMs?: number;
  spans: Span[];
}

/** A span whose length is known, as in a prediction. */
export function span(
  phase: Phase,
  subject: string,
  what: string,
  startMs: number,
  ms: number,
  outcome: Outcome = 'done',
): Span {
  return { phase, subject, what, startMs, endMs: startMs + ms, outcome };
}

/** When the last span ends. */
export function endOf({ spans }: Pick<Timeline, 'spans'>): number {
  return spans.reduce((latestMs, { endMs }) => Math.max(latestMs, endMs), 0);
}

/** Ends a span. Only the first call counts. */
export type EndSpan = (outcome?: Outcome) => void;

export class TimelineRecorder {
  /** Time since the epoch. It can move while the shutdown runs. */
  deadline: number | undefined;
  readonly #clock: Clock;
  readonly #title: string;
  readonly #startedAt: number;
  readonly #origin: number;
  readonly #spans: Span[] = [];

  constructor(clock: Clock, title: string) {
    this.#clock = clock;
    this.#title = title;
    this.#startedAt = clock.now();
    this.#origin = clock.monotonic();
  }

  begin(phase: Phase, subject: string, what: string): EndSpan {
    const startMs = this.#elapsedMs();
    const span: Span = { phase, subject, what, startMs, endMs: startMs };
    this.#spans.push(span);
    return (outcome = 'done') => {
      if (span.outcome === undefined) Object.assign(span, { endMs: this.#elapsedMs(), outcome });
    };
  }

  mark(phase: Phase, subject: string, what: string, outcome: Outcome = 'done'): void {
    const atMs = this.#elapsedMs();
    this.#spans.push({ phase, subject, what, startMs: atMs, endMs: atMs, outcome });
  }

  snapshot(): Timeline {
    const nowMs = this.#elapsedMs();
    return {
      title: this.#title,
      startedAt: new Date(this.#startedAt).toISOString(),
      ...(this.deadline !== undefined && { deadlineMs: this.deadline - this.#startedAt }),
      spans: this.#spans.map((span) => ({ ...span, endMs: span.outcome ? span.endMs : nowMs })),
    };
  }

  #elapsedMs(): number {
    return Math.round(this.#clock.monotonic() - this.#origin);
  }
}
