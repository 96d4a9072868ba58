import { isatty } from 'node:tty';
import { onStopRequest } from '../lib/time/stop-request.ts';
import {
  hasLostPrimary,
  ignoreLostPrimary,
  listenToPrimary,
  waitsUnderPrimary,
  type StopMessage,
} from './cluster-worker.ts';
import { exitAfter } from './exit.ts';
import { MESSAGES, say } from './messages.ts';
import { connectToRun, type RunLink } from './run-link.ts';
import type { Sequence, ShutdownResult } from './sequence.ts';
import type { ChosenWaits } from './waits.ts';

interface Settings {
  waits: ChosenWaits;
  run: RunLink | undefined;
  /** With none, signals and the exit are left to the application. */
  signals: readonly NodeJS.Signals[];
  onRelease(result: ShutdownResult): void;
}

/** Ties a sequence to what stops a process (signals, `lastcall run`, a cluster primary) and to the exit. */
export class ProcessShutdown {
  readonly #sequence: Sequence;
  readonly #settings: Settings;
  readonly #stopSignals: () => void;
  readonly #cleanUps: (() => void)[] = [];
  #result: Promise<ShutdownResult> | undefined;
  #signalled = false;
  #exiting = false;
  /** `run` or a primary says when to hurry. Signals may then come twice: to the process, and to its group. */
  #supervised = false;

  constructor(sequence: Sequence, settings: Settings) {
    this.#sequence = sequence;
    this.#settings = settings;
    const { signals, run, waits } = settings;
    this.#stopSignals = onStopRequest(signals, (name) => this.#onSignal(name));
    if (signals.length > 0) {
      process.on('exit', this.#onExit);
      this.#cleanUps.push(() => process.off('exit', this.#onExit));
      this.#cleanUps.push(listenToPrimary((message) => this.#onPrimaryStop(message)));
    }
    if (!run) return;
    const withdraw = () => {
      this.#supervised = true;
      sequence.withdraw();
    };
    this.#cleanUps.push(
      connectToRun(run, waits.delayMs, { withdraw, 'skip-delay': () => sequence.skipDelay() }),
    );
  }

  start(reason: string): Promise<ShutdownResult> {
    // The result is stored first, because a listener of `withdrawn` may call this again.
    this.#result ??= Promise.resolve().then(() => this.#run(reason));
    this.#sequence.withdraw();
    return this.#result;
  }

  async #run(reason: string): Promise<ShutdownResult> {
    ignoreLostPrimary();
    const result = await this.#sequence.run(reason);
    for (const cleanUp of this.#cleanUps) cleanUp();
    // Without a listener, one more signal would end the process before its output is written.
    if (!this.#exiting) this.#stopSignals();
    this.#settings.onRelease(result);
    return result;
  }

  #startAndExit(reason: string): void {
    if (this.#exiting) return;
    this.#exiting = true;
    void exitAfter(this.start(reason));
  }

  #onSignal(name: string): void {
    const sequence = this.#sequence;
    if (this.#signalled) {
      if (this.#supervised) return;
      return sequence.delaySkipped
        ? sequence.abandon(new Error('stopped by another signal'))
        : sequence.skipDelay();
    }
    this.#signalled = true;
    const { delayMs } = this.#settings.waits;
    // Nomad also stops a process with SIGINT, but gives it no terminal.
    const isCtrlC = name === 'SIGINT' && [0, 1, 2].some(isatty);
    // `node --watch` sets this variable for the process that it restarts.
    const isWatchMode = process.env.WATCH_REPORT_DEPENDENCIES === '1';
    // No balancer sends traffic to a developer's process.
    if (isCtrlC || isWatchMode) sequence.skipDelay();
    else if (process.stderr.isTTY && !this.#supervised && delayMs > 0) say(MESSAGES.delay(delayMs));
    this.#startAndExit(name);
  }

  #onPrimaryStop(message: StopMessage): void {
    this.#supervised = true;
    this.#sequence.changeWaits(waitsUnderPrimary(this.#settings.waits, message));
    if (message.skipDelay) this.#sequence.skipDelay();
    this.#startAndExit("the cluster primary's request");
  }

  /** Our own exit comes only after this listener is removed. */
  readonly #onExit = (code: number): void => {
    if (code !== 0 || !this.#sequence.exitWouldCut) return;
    if (hasLostPrimary()) say(MESSAGES.primaryExited);
    else if (this.#sequence.withdrawn.aborted) say(MESSAGES.exitedByOthers);
    else return;
    process.exitCode = 1;
  };
}
