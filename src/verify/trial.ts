import { UsageError } from '../lib/errors/errors.ts';
import type { Clock } from '../lib/time/clock.ts';
import { SECOND } from '../lib/time/duration.ts';
import { childScope, NEVER_ABORTED, sleep } from '../lib/time/wait.ts';
import { firstOf } from '../run/first-of.ts';
import type { Exit, ProcessGroup } from '../run/process-group.ts';
import { isShell, sendSignal, type ProcessInfo } from '../run/process-table.ts';
import { Descendants } from './descendants.ts';
import { Load, type Exchange } from './load.ts';
import { statusOf, type Endpoint } from './request.ts';
import { requireClosedPort, waitForAnswer } from './start-up.ts';
import { listeningAddress } from './target.ts';

export interface TrialOptions {
  /** Of the command, for messages. */
  name: string;
  /** What answers the requests, for messages, if that is not the command itself. */
  server?: string;
  url: URL;
  readinessUrl?: URL;
  stopSignal: NodeJS.Signals;
  /** How long requests keep coming after the signal. */
  lateMs: number;
  graceMs: number;
  startTimeoutMs: number;
}

export interface TrialDeps {
  clock: Clock;
  launch: () => ProcessGroup;
  log: (message: string) => void;
  signal: AbortSignal;
}

/** What one stop looked like from outside. Times are on the monotonic clock, except `startedAt`. */
export interface ObservedStop {
  startedAt: number;
  signalledAt: number;
  exit: Exit;
  exitedAt: number;
  /** It was still running at the end of the grace period. */
  killed: boolean;
  /** When verify killed whatever was left. A request that failed after that is not the command's fault. */
  endedAt: number;
  /** The command was a shell with children when it got the signal. */
  wasShell: boolean;
  /** The names of the processes that outlived it. */
  leftBehind: string[];
  /** The port was still open at `endedAt`. */
  stillListening: boolean;
  readinessFailedAt?: number;
  /** How long the request took that showed the command to be up. */
  firstAnswerMs: number;
  exchanges: Exchange[];
  idleClosedAt: number[];
}

const WARM_UP_MS = 500;
/** The last request leaves this much early, so that a delay of exactly `--late` is enough. */
const LATE_MARGIN_MS = 100;
/** Enough requests after an early exit to show that they are refused. */
const AFTER_EXIT_MS = 200;
/** Helpers that end when their parent does get this long to do so. */
const CHILD_EXIT_MS = SECOND;
const POLL_MS = 50;

/** Starts the command, stops it under load, and leaves nothing of it running. */
export async function runTrial(options: TrialOptions, deps: TrialDeps): Promise<ObservedStop> {
  for (const url of [options.url, options.readinessUrl]) if (url) await requireClosedPort(url, deps.signal);
  const scope = childScope(deps.signal);
  const trial = new Trial(options, { ...deps, signal: scope.signal });
  try {
    return await trial.run();
  } finally {
    scope.abort();
    await trial.cleanUp();
  }
}

class Trial {
  readonly #options: TrialOptions;
  readonly #deps: TrialDeps;
  readonly #processes: ProcessGroup;
  readonly #descendants: Descendants | undefined;
  #load: Load | undefined;
  #readinessFailedAt: number | undefined;

  constructor(options: TrialOptions, deps: TrialDeps) {
    this.#options = options;
    this.#deps = deps;
    this.#processes = deps.launch();
    const { pid } = this.#processes;
    this.#descendants = pid === undefined ? undefined : new Descendants(pid);
  }

  async run(): Promise<ObservedStop> {
    const { name, url, readinessUrl, stopSignal, lateMs, graceMs, startTimeoutMs } = this.#options;
    const { clock, log, signal } = this.#deps;
    const processes = this.#processes;
    const startUp = { clock, name, processes, timeoutMs: startTimeoutMs, signal };
    const readiness = readinessUrl && (await waitForAnswer(readinessUrl, 400, startUp));
    const endpoint = await waitForAnswer(url, 500, startUp);
    const load = (this.#load = new Load(clock, endpoint));
    await this.#warmUp(load);

    const wasShell = this.#children().length > 0 && isShell(processes.pid ?? 0);
    log(`sending ${stopSignal} to ${name}`);
    const startedAt = clock.now();
    const signalledAt = clock.monotonic();
    load.stopAfter(lateMs - LATE_MARGIN_MS);
    processes.signalFirst(stopSignal);
    if (readiness) this.#pollReadiness(readiness).catch(() => {});

    const killed = (await firstOf(clock, graceMs, signal, processes.exited)) === 'elapsed';
    signal.throwIfAborted();
    const exitedAt = clock.monotonic();
    if (!killed) await sleep(clock, AFTER_EXIT_MS, signal);
    load.stop();
    const leftBehind = killed ? [] : await this.#leftBehind();
    const stillListening = (await listeningAddress(url, signal)) !== undefined;
    const endedAt = clock.monotonic();
    await this.cleanUp();
    return {
      startedAt,
      signalledAt,
      exit: await processes.exited,
      exitedAt,
      killed,
      endedAt,
      wasShell,
      leftBehind,
      stillListening,
      readinessFailedAt: this.#readinessFailedAt,
      firstAnswerMs: endpoint.firstAnswerMs,
      exchanges: load.exchanges,
      idleClosedAt: load.idleClosedAt,
    };
  }

  /** Safe to repeat. */
  async cleanUp(): Promise<void> {
    const { clock } = this.#deps;
    this.#load?.stop();
    const children = this.#children();
    this.#processes.signal('SIGKILL');
    for (const { pid } of children) sendSignal(pid, 'SIGKILL');
    await this.#processes.gone;
    // Replies that were sent in time may still be on their way.
    await firstOf(clock, SECOND, NEVER_ABORTED, this.#load?.settled() ?? Promise.resolve());
    await this.#load?.close();
  }

  async #warmUp(load: Load): Promise<void> {
    const { name, lateMs } = this.#options;
    const { clock, signal } = this.#deps;
    load.start();
    await sleep(clock, WARM_UP_MS, signal);
    if (lateMs < LATE_MARGIN_MS) {
      load.sendLast();
      await sleep(clock, LATE_MARGIN_MS - lateMs, signal);
    }
    const failed = load.exchanges.find(({ failure }) => failure);
    if (!failed) return;
    const reason = failed.error ?? `status ${failed.status}`;
    throw new UsageError(
      `${name} fails requests before any signal (${reason}), so its stop cannot be judged`,
    );
  }

  async #pollReadiness(endpoint: Endpoint): Promise<void> {
    const { clock, signal } = this.#deps;
    for (;;) {
      await sleep(clock, POLL_MS, signal);
      const { status } = await statusOf(endpoint, signal);
      if (status === undefined || status >= 400) break;
    }
    this.#readinessFailedAt = clock.monotonic();
  }

  async #leftBehind(): Promise<string[]> {
    const { clock, signal } = this.#deps;
    const until = clock.monotonic() + CHILD_EXIT_MS - AFTER_EXIT_MS;
    for (;;) {
      const names = this.#children().map(({ name }) => name);
      if (names.length === 0 || clock.monotonic() >= until) return names;
      await sleep(clock, POLL_MS, signal);
    }
  }

  #children(): ProcessInfo[] {
    return this.#descendants?.list() ?? [];
  }
}
