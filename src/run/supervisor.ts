import { setMaxListeners } from 'node:events';
import { NEVER_ABORTED } from '../lib/time/wait.ts';
import type { Balancer } from './balancers/balancer.ts';
import { SECOND } from '../lib/time/duration.ts';
import { Wakeup } from '../lib/time/wakeup.ts';
import { TimelineRecorder, type Timeline } from '../lib/timeline/timeline.ts';
import { firstOf } from './first-of.ts';
import type { Group, Task } from './group.ts';
import { dueToStart, exitStatus, isServing, reasonToStop, wasInterrupted } from './group-state.ts';
import { planStop } from './plan.ts';
import type { Deps } from './deps.ts';
import { statusAfter } from './process-group.ts';
import { Registration } from './registration.ts';
import { TaskRunner } from './runner.ts';
import type { Service } from './service.ts';
import { signalledTasks, tasksRestartedBy } from './signals.ts';
import { Stop } from './stop.ts';
import { GROUP, WAITS } from './wording.ts';

export interface GroupResult {
  status: number;
  /** The signal that cut the work short. `status` is then 128 plus its number. */
  interruptedBy?: NodeJS.Signals;
  timeline: Timeline;
  /** What the deadline still allows: nothing after a third signal, and `Infinity` if there is none. */
  leftMs: number;
}

/** Even a group that was killed gets this long to leave its balancers. */
const RELEASE_AFTER_KILL_MS = SECOND;

/** Runs a group from its first start to its release. */
export class Supervisor {
  readonly #group: Group;
  readonly #deps: Deps;
  readonly #services: Registration[];
  readonly #runners: TaskRunner[];
  readonly #changed: Wakeup;
  readonly #stopping = new AbortController();
  readonly #skippingDelays = new AbortController();
  readonly #killing = new AbortController();
  readonly #toRestart = new Set<TaskRunner>();
  #stopRequests = 0;
  #reason = '';
  /** The signal that began the stop, if one did. */
  #trigger: { signal: NodeJS.Signals; ctrlC: boolean } | undefined;
  #cause: TaskRunner | undefined;

  constructor(group: Group, balancers: ReadonlyMap<Service, Balancer>, deps: Deps) {
    const registrations = (services: Service[]) =>
      [...balancers]
        .filter(([service]) => services.includes(service))
        .map(([service, balancer]) => new Registration(service, balancer, deps));
    this.#group = group;
    this.#deps = deps;
    this.#changed = new Wakeup(deps.clock);
    this.#services = registrations(group.services);
    this.#runners = group.tasks.map(
      (task) => new TaskRunner(task, registrations(task.services), deps, () => this.#onTaskChange()),
    );
    setMaxListeners(0, this.#stopping.signal, this.#skippingDelays.signal, this.#killing.signal);
  }

  async run(title: string): Promise<GroupResult> {
    const { signal } = this.#stopping;
    while (!signal.aborted) {
      const due = dueToStart(this.#runners);
      if (due.length > 0) for (const runner of due) runner.start();
      else if (this.#toRestart.size > 0) await this.#restart();
      else {
        if (isServing(this.#runners)) for (const service of this.#services) service.register();
        await this.#changed.wait(Infinity, signal);
      }
    }
    return this.#stop(title);
  }

  /** The first request stops the group, the second skips the delays, and the third kills. */
  requestStop(signal: NodeJS.Signals, { ctrlC = false }: { ctrlC?: boolean } = {}): void {
    const { log } = this.#deps;
    this.#stopRequests++;
    if (!this.#stopping.signal.aborted) this.#trigger = { signal, ctrlC };
    if (ctrlC || this.#stopRequests > 1) for (const runner of this.#runners) runner.library?.skipDelay();
    if (this.#stopRequests === 1) return this.#beginStop(`got ${signal}`);
    if (this.#stopRequests === 2) {
      log.info('second signal: skipping the delays. A third signal kills every task');
      return this.#skippingDelays.abort();
    }
    this.#killing.abort();
    for (const runner of this.#runners) runner.kill('third signal');
  }

  /** Restarts the tasks that asked for this signal. If none did, the leader gets it, or else every main task. */
  pass(signal: NodeJS.Signals): void {
    const runnersOf = (tasks: Task[]) => this.#runners.filter(({ task }) => tasks.includes(task));
    const toRestart = runnersOf(tasksRestartedBy(signal, this.#group));
    if (toRestart.length === 0) {
      for (const runner of runnersOf(signalledTasks(this.#group))) runner.forward(signal);
      return;
    }
    for (const runner of toRestart) this.#toRestart.add(runner);
    this.#changed.ring();
  }

  #onTaskChange(): void {
    const end = this.#stopping.signal.aborted ? undefined : reasonToStop(this.#runners);
    if (end) this.#beginStop(end.reason, end.failed);
    else if (!isServing(this.#runners) && this.#runners.some(isFinishedMain)) {
      for (const service of this.#services) service.withdraw();
    }
    this.#changed.ring();
  }

  #beginStop(reason: string, cause?: TaskRunner): void {
    if (this.#stopping.signal.aborted) return;
    this.#reason = reason;
    this.#cause = cause;
    for (const runner of this.#runners) runner.expectStop();
    this.#stopping.abort();
  }

  async #restart(): Promise<void> {
    const runners = [...this.#toRestart].filter(({ state }) => state !== 'pending');
    this.#toRestart.clear();
    if (runners.length === 0) return;
    this.#deps.log.info(`restarting ${runners.map(({ task }) => task.name).join(', ')}`);
    for (const runner of runners) runner.expectStop();
    // A stop that comes meanwhile takes over.
    const abandon = this.#stopping.signal;
    await this.#stopOf(runners, new TimelineRecorder(this.#deps.clock, 'restart'), abandon).run();
    if (!abandon.aborted) for (const runner of runners) runner.reset();
  }

  async #stop(title: string): Promise<GroupResult> {
    const { clock, log } = this.#deps;
    const { deadlineMs } = this.#group;
    const timeline = new TimelineRecorder(clock, title);
    if (deadlineMs !== undefined) timeline.deadline = clock.now() + deadlineMs;
    log.info(`stopping: ${this.#reason}`);
    const stop = this.#stopOf(this.#runners, timeline, this.#killing.signal);
    await stop.run();
    // Only after a third signal is anything left.
    await Promise.all(this.#runners.map((runner) => runner.finishWithin(0)));
    await this.#release(timeline, stop.leftMs);
    const ownStatus = exitStatus(this.#runners, this.#cause);
    const interruptedBy = ownStatus === 0 ? this.#interruption() : undefined;
    const status = interruptedBy ? statusAfter(interruptedBy) : ownStatus;
    timeline.mark('release', GROUP, WAITS.exit, interruptedBy ? 'cut' : status === 0 ? 'done' : 'failed');
    const leftMs = this.#killing.signal.aborted ? 0 : stop.leftMs;
    return { status, interruptedBy, timeline: timeline.snapshot(), leftMs };
  }

  #interruption(): NodeJS.Signals | undefined {
    if (!this.#trigger) return undefined;
    const { signal, ctrlC } = this.#trigger;
    // Ctrl-C must stop the calling script too, even if the task then exits with status 0.
    return ctrlC || wasInterrupted(this.#group, this.#runners, signal) ? signal : undefined;
  }

  #stopOf(runners: TaskRunner[], timeline: TimelineRecorder, abandon: AbortSignal): Stop {
    const { shutdownDelayMs, deadlineMs } = this.#group;
    const request = { shutdownDelayMs, deadlineMs, services: this.#services, runners, timeline, abandon };
    return new Stop({ ...request, skipDelays: this.#skippingDelays.signal }, this.#deps);
  }

  async #release(timeline: TimelineRecorder, leftMs: number): Promise<void> {
    const { clock } = this.#deps;
    const services = [...this.#services, ...this.#runners.flatMap((runner) => runner.services)];
    const { releaseMs } = planStop(this.#group);
    if (releaseMs > 0) {
      const end = timeline.begin('release', GROUP, WAITS.deregister);
      const done = Promise.all(services.map((service) => service.deregister()));
      const limitMs = Math.min(releaseMs, leftMs);
      let results = await firstOf(clock, limitMs, this.#killing.signal, done);
      if (results === 'aborted') results = await firstOf(clock, RELEASE_AFTER_KILL_MS, NEVER_ABORTED, done);
      end(!Array.isArray(results) ? 'cut' : results.includes(false) ? 'failed' : 'done');
    }
    await Promise.all(services.map((service) => service.close()));
  }
}

function isFinishedMain({ task, state }: TaskRunner): boolean {
  return task.start === 'main' && state === 'done';
}
