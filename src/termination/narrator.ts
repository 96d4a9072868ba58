import { messageOf } from '../errors/errors.ts';
import type { Logger } from '../telemetry/logger.ts';
import type { EndSpan, Outcome, Phase, TimelineRecorder } from '../timeline/timeline.ts';
import type { Happening, TerminationView } from './events.ts';

/** Puts what happens to one termination into the log and its timeline. */
export class Narrator {
  readonly #log: Logger;
  readonly #timeline: TimelineRecorder;
  readonly #open = new Map<string, EndSpan>();

  constructor(log: Logger, timeline: TimelineRecorder) {
    this.#log = log;
    this.#timeline = timeline;
  }

  /** Keeps a span open for as long as the wait goes on. */
  during(waiting: boolean, phase: Phase, subject: string, what: string, outcome?: Outcome): void {
    const end = this.#open.get(what);
    if (waiting && !end) this.#open.set(what, this.#timeline.begin(phase, subject, what));
    if (waiting || !end) return;
    end(outcome);
    this.#open.delete(what);
  }

  tell(happening: Happening, view: TerminationView): void {
    const log = this.#log;
    const deadline = view.deadline === undefined ? undefined : new Date(view.deadline).toISOString();
    switch (happening.type) {
      case 'noticed': {
        const { kind, source, description } = happening.notice;
        this.#timeline.mark('withdraw', view.instanceId, `${kind} notice`);
        return log.info({ kind, source }, `notice: ${description}`);
      }
      case 'withdrawn':
        return log.info(
          happening.withdrawal === 'cordon'
            ? 'withdrawn: takes no new work'
            : 'new work will avoid this node',
        );
      case 'drain-started':
        return log.info({ deadline }, 'drain started');
      case 'last-resort':
        return log.warn({ deadline }, `last resort: stopped ${happening.count} that would not go otherwise`);
      case 'drain-ended': {
        if (happening.outcome === 'drained') return log.info('drained');
        const left = view.blockers.slice(0, 10).map(({ subject, reason }) => `${subject}: ${reason}`);
        return log.error({ deadline }, `drain unfinished. ${left.join('; ')}`);
      }
      case 'heartbeat':
        return happening.error === undefined ? log.debug({ deadline }, 'heartbeat') : undefined;
      case 'released':
        return log.info({ result: happening.result }, 'released');
      case 'undone':
        return log.info('undone: no notice is in force any more');
      case 'failed':
        return log.warn(`${happening.step} failed and will be tried again: ${messageOf(happening.error)}`);
    }
  }
}
