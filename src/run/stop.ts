import { formatDuration } from '../lib/time/duration.ts';
import { childScope } from '../lib/time/wait.ts';
import type { TimelineRecorder } from '../lib/timeline/timeline.ts';
import { firstOf } from './first-of.ts';
import { NO_PAUSE, planStop, worstCaseMs, type Pause, type Stage, type Step } from './plan.ts';
import type { Deps } from './deps.ts';
import type { Registration } from './registration.ts';
import type { TaskRunner } from './runner.ts';
import { fitToDeadline, stagesWithin } from './fit-to-deadline.ts';
import { GROUP, WAITS } from './wording.ts';

export interface StopRequest {
  shutdownDelayMs?: number;
  /** The group's own. */
  services: readonly Registration[];
  /** The tasks to stop, and the poststop tasks to run afterwards. */
  runners: readonly TaskRunner[];
  deadlineMs?: number;
  timeline: TimelineRecorder;
  /** Cuts every delay, and skips those to come. */
  skipDelays: AbortSignal;
  /** Ends the stop where it is: nothing more is signalled or started. */
  abandon: AbortSignal;
}

/** Carries out the stop plan, for a stop and for a restart alike. */
export class Stop {
  readonly #request: StopRequest;
  readonly #deps: Deps;
  readonly #endAt: number;
  readonly #runners: Map<string, TaskRunner>;
  /** Ends the waits for balancers and the delays. */
  readonly #cut: AbortController;

  constructor(request: StopRequest, deps: Deps) {
    this.#request = request;
    this.#deps = deps;
    this.#endAt = deps.clock.monotonic() + (request.deadlineMs ?? Infinity);
    this.#cut = childScope(request.abandon);
    const involved = request.runners.filter(
      ({ hasProcesses, task }) => hasProcesses || task.role === 'poststop',
    );
    this.#runners = new Map(involved.map((runner) => [runner.task.name, runner]));
  }

  get leftMs(): number {
    return this.#endAt - this.#deps.clock.monotonic();
  }

  async run(): Promise<void> {
    const { skipDelays } = this.#request;
    const cut = () => this.#cut.abort();
    if (skipDelays.aborted) cut();
    skipDelays.addEventListener('abort', cut);
    await this.#followPlan();
    skipDelays.removeEventListener('abort', cut);
    cut();
  }

  async #followPlan(): Promise<void> {
    const { shutdownDelayMs, services, abandon } = this.#request;
    const runners = [...this.#runners.values()];
    // A task that has just crashed may be behind a proxy that still runs, so its services count too.
    const orphaned = this.#request.runners.filter(
      ({ hasProcesses, task }) => !hasProcesses && task.role !== 'sidecar',
    );
    const own = [...services, ...orphaned.flatMap((runner) => runner.services)];
    const plan = planStop({
      shutdownDelayMs,
      services: own.map(({ service }) => service),
      // During start-up a prestart task may still be running.
      tasks: runners.map(({ task }) => (task.role === 'prestart' ? { ...task, role: 'main' } : task)),
    });
    const all = [...own, ...runners.flatMap((runner) => runner.services)];
    const running = runners.filter(({ task }) => task.role !== 'poststop');
    for (const runner of running) if (runner.task.role !== 'sidecar') runner.library?.withdraw();
    await this.#pause(fitToDeadline(plan, this.leftMs).pause, GROUP, all, running);
    const stagesMs = worstCaseMs({ ...plan, pause: NO_PAUSE });
    for (const stage of stagesWithin(plan, () => this.leftMs)) {
      if (abandon.aborted) return;
      const spareMs = this.leftMs - stagesMs;
      await Promise.all(stage.steps.map((step) => this.#step(stage, step, spareMs)));
    }
  }

  async #step({ role, phase }: Stage, step: Step, spareMs: number): Promise<void> {
    const { task, pause, killSignal, killTimeoutMs } = step;
    const { timeline, abandon } = this.#request;
    const runner = this.#runners.get(task);
    if (!runner) return;
    if (role === 'poststop') {
      const end = timeline.begin(phase, task, WAITS.poststop);
      runner.start();
      return end(await runner.finishWithin(killTimeoutMs));
    }
    runner.library?.withdraw();
    await this.#pause(pause, task, runner.services, [runner]);
    // The library's delay began with ours. If the deadline leaves no time for the rest, it follows the signal.
    const delayMs = Math.min(runner.library?.delayLeftMs ?? 0, spareMs);
    if (delayMs > 0) await this.#pause({ ...NO_PAUSE, delayMs }, task, [], [runner]);
    if (abandon.aborted) return;
    if (!runner.hasProcesses) {
      return timeline.mark(phase, task, WAITS.ended, runner.status === 0 ? 'done' : 'failed');
    }
    const { serving } = runner;
    const end = timeline.begin(phase, task, WAITS.signal(killSignal));
    const gone = runner.terminate(killTimeoutMs);
    if (serving) this.#deps.log.info(`${phase}: ${killSignal} to ${task}`);
    const outcome = await firstOf(this.#deps.clock, Infinity, abandon, gone);
    end(outcome === 'aborted' || outcome === 'elapsed' ? 'cut' : outcome);
  }

  /** Withdraws the services, and waits for the delay that keeps those tasks serving. */
  async #pause(
    pause: Pause,
    subject: string,
    candidates: readonly Registration[],
    tasks: TaskRunner[],
  ): Promise<void> {
    const { clock, log } = this.#deps;
    const services = candidates.filter(({ service }) => pause.services.includes(service));
    let { delayMs } = pause;
    if (services.length > 0) {
      const dueAt = clock.monotonic() + pause.withdrawMs;
      await Promise.all(services.map((it) => this.#withdraw(it, pause.withdrawMs)));
      delayMs += Math.min(Math.max(Math.floor(dueAt - clock.monotonic()), 0), pause.delayCutMs ?? 0);
    }
    const serving = tasks.filter((runner) => runner.serving);
    if (delayMs === 0 || serving.length === 0 || this.#cut.signal.aborted) return;

    const end = this.#request.timeline.begin('delay', subject, WAITS.delay(pause));
    // A delay protects the tasks that still serve, so it ends with the last of them.
    const allExited = Promise.all(serving.map((runner) => runner.exited)).then(() => 'aborted');
    const cleared = pause.auto ? [Promise.all(services.map((it) => it.withdraw().cleared))] : [];
    const sooner = Promise.race([allExited, ...cleared]);
    const over = firstOf(clock, delayMs, this.#cut.signal, sooner);
    const length = `${pause.auto ? 'up to ' : ''}${formatDuration(delayMs)}`;
    log.info(`delay: ${length}${subject === GROUP ? '' : ` for ${subject}`}`);
    end((await over) === 'aborted' ? 'cut' : 'done');
  }

  async #withdraw(registration: Registration, limitMs: number): Promise<void> {
    const { name } = registration.service;
    const end = this.#request.timeline.begin('withdraw', name, WAITS.withdraw);
    const { answered } = registration.withdraw();
    this.#deps.log.info(`withdraw: ${name}`);
    const worked = await firstOf(this.#deps.clock, limitMs, this.#cut.signal, answered);
    end(worked === true ? 'done' : worked === false ? 'failed' : 'cut');
  }
}
