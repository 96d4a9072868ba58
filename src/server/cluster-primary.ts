import type { Cluster, Worker } from 'node:cluster';
import { SECOND } from '../lib/time/duration.ts';
import { counted } from '../lib/timeline/text.ts';
import { messageKind, type StopMessage } from './cluster-worker.ts';
import { count, type ManagedServer, type Observer } from './managed-server.ts';
import { MESSAGES, say } from './messages.ts';
import type { IdleGrace } from './quiet.ts';
import { lessMargin, longestDelay, type Schedule, type Waits } from './schedule.ts';

/** After the delay, a worker has this long to answer before it is taken not to use the library. */
const ANSWER_MS = SECOND;

/**
 * The workers of a `node:cluster` primary. One that uses the library is told to stop, and does so by itself.
 * Any other is disconnected after the delay, which lets its requests finish, and then gets SIGTERM.
 */
export class ManagedCluster implements ManagedServer {
  readonly failures: string[] = [];
  readonly #cluster: Cluster;
  /** Those that have not exited. `cluster.workers` drops a worker sooner, when it is disconnected. */
  readonly #workers = new Set<Worker>();
  readonly #answered = new WeakSet<Worker>();
  #observer: Observer | undefined;
  #message: StopMessage | undefined;
  #cancelDisconnect: (() => void) | undefined;
  #forkedAgain = false;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
    for (const worker of Object.values(cluster.workers ?? {})) if (worker) this.#watch(worker);
    cluster.on('fork', this.#onFork);
  }

  get closed(): boolean {
    return this.#workers.size === 0;
  }

  get unfinished(): string[] {
    return count(this.#workers.size, 'worker');
  }

  withdraw(observer: Observer): void {
    this.#observer = observer;
  }

  announce({ delayEndMs, cutMs }: Schedule, waits: Waits, skipDelay: boolean): void {
    // Workers must have exited by the time that the primary would kill them.
    const deadlineMs = delayEndMs + lessMargin(cutMs - delayEndMs);
    const limits = { delayMs: Math.max(delayEndMs, longestDelay(deadlineMs)), deadlineMs };
    const delayMs = waits.delayIsChosen ? waits.delayMs : undefined;
    this.#message = { lastcall: 'stop', delayMs, skipDelay, limits };
    for (const worker of this.#workers) this.#tell(worker);
  }

  stop({ clock }: IdleGrace): void {
    this.#cancelDisconnect = clock.after(ANSWER_MS, () => {
      for (const worker of this.#workers) if (!this.#answered.has(worker)) disconnectAndSignal(worker);
    });
  }

  destroy(): void {
    this.#cancelDisconnect?.();
    this.#cluster.off('fork', this.#onFork);
    if (!this.closed)
      this.failures.push(`killed ${counted(this.#workers.size, 'worker')} that had not stopped in time`);
    for (const worker of this.#workers) worker.process.kill('SIGKILL');
    this.#workers.clear();
  }

  readonly #onFork = (worker: Worker): void => {
    // The event comes a tick after the fork, so the constructor may have seen this worker.
    if (this.#workers.has(worker)) return;
    if (!this.#message) return this.#watch(worker);
    // It has no work yet. Left alone, it would take requests and then be cut off.
    worker.on('error', () => {}).process.kill('SIGKILL');
    if (!this.#forkedAgain) say(MESSAGES.forkedAgain);
    this.#forkedAgain = true;
  };

  #watch(worker: Worker): void {
    if (worker.isDead()) return;
    this.#workers.add(worker);
    worker.on('message', (message) => {
      if (messageKind(message) === 'stopping') this.#answered.add(worker);
    });
    // A worker that was still starting has missed the message.
    worker.on('listening', () => this.#tell(worker));
    worker.on('exit', (code, signal) => this.#onExit(worker, code, signal));
  }

  #tell(worker: Worker): void {
    // With a callback, a worker that has just exited raises no error event.
    if (this.#message) worker.send(this.#message, () => {});
  }

  #onExit(worker: Worker, code: number | null, signal: string | null): void {
    if (!this.#workers.delete(worker) || !this.#observer) return;
    // Ctrl-C reaches every worker, and SIGTERM is ours once the worker is disconnected.
    const asked = signal === 'SIGINT' || (signal === 'SIGTERM' && worker.exitedAfterDisconnect);
    if (code !== 0 && !asked) {
      const end = signal ? `ended on ${signal}` : `exited with status ${code}`;
      this.failures.push(`worker ${worker.id} (process ${worker.process.pid}) ${end}`);
    }
    this.#observer.onChange();
  }
}

function disconnectAndSignal(worker: Worker): void {
  const signal = () => worker.process.kill('SIGTERM');
  if (!worker.isConnected()) return void signal();
  worker.on('error', () => {}).once('disconnect', signal);
  worker.disconnect();
}
