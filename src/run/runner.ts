import { formatDuration } from '../lib/time/duration.ts';
import type { Outcome } from '../lib/timeline/timeline.ts';
import type { Task } from './group.ts';
import type { TaskLibrary } from './library-link.ts';
import type { Deps, TaskProcesses } from './deps.ts';
import { statusAfter, type Exit } from './process-group.ts';
import type { Registration } from './registration.ts';
import { waitForPort } from './wait-for-port.ts';

/** `waiting`: for its restart. `stopped`: it has ended during a stop, and starts again only if told to. */
export type TaskState = 'pending' | 'running' | 'waiting' | 'stopped' | 'done' | 'failed';

/** One start of a task, until the last process of its group has ended. */
interface Attempt {
  processes: TaskProcesses;
  gone: Promise<void>;
  signalled: boolean;
  killed: boolean;
  killAt: number;
  cancelKill?: () => void;
  portWait: AbortController;
}

/** Runs one task: starts it, starts it again when it fails, and ends its process group. */
export class TaskRunner {
  readonly task: Task;
  readonly services: readonly Registration[];
  state: TaskState = 'pending';
  /** Of its latest exit, where ending on its stop signal counts as 0. */
  status = 0;
  endedAt = 0;
  /** It never started, or its stop signal ended it before it could exit by itself. */
  unfinished = true;
  /** It has a `port`, which has not yet accepted a connection. */
  waitingForPort: boolean;
  readonly #deps: Deps;
  readonly #onChange: () => void;
  #attempt: Attempt | undefined;
  #stopping = false;
  #restartedAt: number[] = [];
  #cancelRestart: (() => void) | undefined;

  constructor(task: Task, services: readonly Registration[], deps: Deps, onChange: () => void) {
    this.task = task;
    this.services = services;
    this.waitingForPort = task.port !== undefined;
    this.#deps = deps;
    this.#onChange = onChange;
  }

  /** Its process, or one that it has forked, still runs. */
  get hasProcesses(): boolean {
    return this.#attempt !== undefined;
  }

  /** It runs, and has not been asked to stop. */
  get serving(): boolean {
    return this.state === 'running' && this.#attempt?.signalled === false;
  }

  /** Settles when its first process has ended. */
  get exited(): Promise<unknown> {
    return this.#attempt?.processes.exited ?? Promise.resolve();
  }

  get library(): TaskLibrary | undefined {
    return this.#attempt?.processes.library;
  }

  start(): void {
    const { log, launch } = this.#deps;
    const processes = launch(this.task);
    const gone = processes.gone.then(() => {
      this.#attempt?.cancelKill?.();
      this.#attempt = undefined;
      if (this.state === 'waiting') this.#scheduleRestart();
    });
    const portWait = new AbortController();
    this.#attempt = { processes, gone, portWait, signalled: false, killed: false, killAt: Infinity };
    this.state = 'running';
    this.status = 0;
    void processes.exited.then((exit) => this.#exited(exit));
    if (processes.pid === undefined) return;
    log.info(`${this.task.name} started as process ${processes.pid}`);
    for (const service of this.services) service.register();
    // It rejects only when the task exits, which has a report of its own.
    this.#awaitPort(portWait.signal).catch(() => {});
  }

  /** From now on an exit is expected, and leads to no restart. */
  expectStop(): void {
    this.#stopping = true;
    this.#cancelRestart?.();
    if (this.state === 'waiting' || this.state === 'pending') this.state = 'stopped';
  }

  /** Makes a task that has been stopped ready to start afresh. */
  reset(): void {
    this.#stopping = false;
    this.state = 'pending';
    this.waitingForPort = this.task.port !== undefined;
  }

  forward(signal: NodeJS.Signals): void {
    if (this.state !== 'running') return;
    if (this.task.killMode === 'group') this.#attempt?.processes.signal(signal);
    else this.#attempt?.processes.signalFirst(signal);
  }

  /** Sends the stop signal, once, and waits as `finishWithin` does. */
  terminate(timeoutMs: number): Promise<Outcome> {
    const attempt = this.#attempt;
    if (attempt && !attempt.signalled) {
      attempt.signalled = true;
      const { killMode, killSignal } = this.task;
      if (killMode === 'group') attempt.processes.signal(killSignal);
      else attempt.processes.signalInTurn(killSignal);
    }
    return this.finishWithin(timeoutMs);
  }

  /** Waits for the whole process group, and kills it at the timeout or at an earlier one. */
  async finishWithin(timeoutMs: number): Promise<Outcome> {
    const { clock } = this.#deps;
    const attempt = this.#attempt;
    if (attempt && clock.monotonic() + timeoutMs < attempt.killAt) {
      attempt.killAt = clock.monotonic() + timeoutMs;
      attempt.cancelKill?.();
      attempt.cancelKill = clock.after(timeoutMs, () =>
        this.kill(
          `it had not ended within its kill timeout of ${formatDuration(timeoutMs)}${this.#shellHint()}`,
        ),
      );
    }
    await attempt?.gone;
    return attempt?.killed ? 'forced' : this.status === 0 ? 'done' : 'failed';
  }

  kill(reason: string): void {
    const attempt = this.#attempt;
    if (!attempt || attempt.killed || !attempt.processes.signal('SIGKILL')) return;
    attempt.killed = true;
    // The server behind a wrapper is killed after the wrapper has gone, and that is no clean stop.
    if (this.state === 'stopped') this.status = statusAfter('SIGKILL');
    const who = this.state === 'running' ? this.task.name : `what ${this.task.name} left running`;
    this.#deps.log.warn(`killed ${who}: ${reason}`);
  }

  async #awaitPort(signal: AbortSignal): Promise<void> {
    const { name, port } = this.task;
    if (port === undefined || !this.waitingForPort) return;
    this.#deps.log.info(`waiting for ${name} to open port ${port}`);
    await waitForPort(this.#deps, { port }, `the other tasks are waiting for ${name}`, signal);
    this.waitingForPort = false;
    this.#onChange();
  }

  #exited({ status, description }: Exit): void {
    const { clock, log } = this.#deps;
    const { name, killSignal, killTimeoutMs } = this.task;
    this.#attempt?.portWait.abort();
    this.endedAt = clock.monotonic();
    this.unfinished = this.#stopping && status === statusAfter(killSignal);
    this.status = this.unfinished ? 0 : status;
    // The other tasks would wait for its port for ever.
    if (this.waitingForPort && !this.#stopping) this.status ||= 1;
    this.state = this.#stateAfterExit();
    const early = this.waitingForPort ? ` before port ${this.task.port} opened` : '';
    log[this.status === 0 ? 'info' : 'warn'](`${name} ${description}${early}${this.#restartNote()}`);
    for (const service of this.services) service.withdraw();
    // Whatever it leaves behind is stopped as the task itself would have been.
    void this.terminate(killTimeoutMs);
    this.#onChange();
  }

  #stateAfterExit(): TaskState {
    if (this.#stopping) return 'stopped';
    const needsRestart = this.status !== 0 || this.task.role === 'sidecar';
    if (needsRestart && this.#takeRestart()) return 'waiting';
    return this.status === 0 ? 'done' : 'failed';
  }

  #takeRestart(): boolean {
    const { attempts, intervalMs } = this.task.restart;
    this.#restartedAt = this.#restartedAt.filter((at) => this.endedAt - at < intervalMs);
    if (this.#restartedAt.length >= attempts) return false;
    this.#restartedAt.push(this.endedAt);
    return true;
  }

  #scheduleRestart(): void {
    this.#cancelRestart = this.#deps.clock.after(this.task.restart.delayMs, () => this.start());
  }

  #shellHint(): string {
    const { killMode, killSignal } = this.task;
    if (killMode === 'group' || !this.#attempt?.signalled || !this.#attempt.processes.isShell()) return '';
    return `. It is a shell that may not pass ${killSignal} on: end its script with exec, or use --kill-mode group`;
  }

  #restartNote(): string {
    const { attempts, delayMs } = this.task.restart;
    const count = `${this.#restartedAt.length} of ${attempts}`;
    if (this.state === 'waiting') return `; restart ${count} in ${formatDuration(delayMs)}`;
    return this.state === 'failed' && attempts > 0 ? '; it has no restart left' : '';
  }
}
