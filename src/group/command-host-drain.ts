import { basename } from 'node:path';
import type { Blocker, Drain, DrainProgress, DrainRequest, DrainTerms } from '../termination/host.ts';
import type { Clock } from '../time/clock.ts';
import { SECOND } from '../time/duration.ts';
import { SteadyClock } from '../time/steady-clock.ts';
import { spawnGroup, type Exit, type Launch, type ProcessGroup } from './process-group.ts';

/** From SIGTERM to SIGKILL, and again from SIGKILL to the deadline. */
const STEP_MS = 5 * SECOND;

/**
 * When the last resort sends SIGTERM, and how long before SIGKILL follows. The command is itself the graceful
 * stop, so it keeps at least four fifths of the time.
 */
export function interruptionOf(
  terms: DrainTerms,
  now: number,
): { inMs: number; graceMs: number } | undefined {
  const { lastResort, deadline, noticeAt } = terms;
  if (lastResort === 'never') return undefined;
  if (deadline === undefined) return lastResort === 'now' ? { inMs: 0, graceMs: STEP_MS } : undefined;
  const graceMs = Math.min(STEP_MS, Math.max(deadline - noticeAt, 0) / 10);
  return { inMs: lastResort === 'now' ? 0 : Math.max(deadline - 2 * graceMs - now, 0), graceMs };
}

/** Runs the command once. Its exit status decides whether the machine is drained. */
export class CommandDrain implements Drain {
  readonly #clock: Clock;
  readonly #group: ProcessGroup;
  /** Without the arguments, which can hold secrets. */
  readonly #subject: string;
  #exit: Exit | undefined;
  #interrupted = false;
  #cancelLastResort: (() => void) | undefined;

  constructor(clock: Clock, launch: Launch, { terms, timeline, onProgress, signal }: DrainRequest) {
    this.#clock = new SteadyClock(clock);
    this.#subject = `command ${basename(launch.command[0] ?? '')}`;
    const endSpan = timeline.begin('stop', this.#subject, 'runs');
    this.#group = spawnGroup(clock, launch);
    // The next agent runs the command again, and two must not overlap.
    const abandon = () => {
      endSpan('cut');
      this.#interrupt(STEP_MS);
    };
    if (signal.aborted) abandon();
    else signal.addEventListener('abort', abandon, { once: true });
    this.revise(terms);
    void this.#group.exited.then((exit) => {
      this.#exit = exit;
      this.#cancelLastResort?.();
      signal.removeEventListener('abort', abandon);
      endSpan(this.#interrupted ? 'forced' : exit.status === 0 ? 'done' : 'failed');
      onProgress();
    });
  }

  revise(terms: DrainTerms): void {
    this.#cancelLastResort?.();
    const due = this.#exit ? undefined : interruptionOf(terms, this.#clock.now());
    if (due) this.#cancelLastResort = this.#clock.after(due.inMs, () => this.#interrupt(due.graceMs));
  }

  progress(): DrainProgress {
    const exit = this.#exit;
    if (!exit) {
      const blockers = [{ subject: this.#subject, kind: 'command', reason: 'is still running' }];
      return { state: 'draining', phase: 'stop', blockers, moving: true, stopped: 0, forced: 0 };
    }
    const blockers = exit.status === 0 ? [] : [this.#failure(exit)];
    const state = exit.status === 0 ? 'drained' : 'failed';
    return { state, phase: 'stop', blockers, moving: false, stopped: 1, forced: Number(this.#interrupted) };
  }

  #failure({ description }: Exit): Blocker {
    const cure = this.#interrupted
      ? 'it ran out of time: make it quicker, or give the hook longer'
      : "see its output in the agent's log";
    return { subject: this.#subject, kind: 'command-failed', reason: description, cure };
  }

  #interrupt(graceMs: number): void {
    if (this.#interrupted) return;
    this.#interrupted = true;
    this.#group.signal('SIGTERM');
    void this.#group.gone.then(this.#clock.after(graceMs, () => this.#group.signal('SIGKILL')));
  }
}
