import { messageOf } from '../lib/errors/errors.ts';
import type { TimelineRecorder } from '../lib/timeline/timeline.ts';
import type { ShutdownOptions } from './options.ts';

const PHASES = { onWithdraw: 'withdraw', closeStreams: 'stop', onStop: 'linger' } as const;

type HookName = keyof typeof PHASES;
export type Hooks = Pick<ShutdownOptions, HookName>;

/** Calls the application's hooks, each at most once, and collects their failures. */
export class HookRunner {
  readonly errors: Error[] = [];
  readonly running: Set<HookName> = new Set();
  readonly #hooks: Hooks;
  readonly #timeline: TimelineRecorder;
  readonly #calls = new Map<HookName, Promise<void>>();

  constructor(hooks: Hooks, timeline: TimelineRecorder) {
    this.#hooks = hooks;
    this.#timeline = timeline;
  }

  /** Resolves when the hook has ended or `timeUp` aborts. Never rejects. */
  call(name: HookName, timeUp: AbortSignal): Promise<void> {
    const call = this.#calls.get(name) ?? this.#run(name, timeUp);
    this.#calls.set(name, call);
    return call;
  }

  async #run(name: HookName, timeUp: AbortSignal): Promise<void> {
    const hook = this.#hooks[name];
    if (!hook) return;
    const end = this.#timeline.begin(PHASES[name], name, 'runs');
    // Not `timeUp` itself: work that a finished hook has started may still use the signal.
    const deadline = new AbortController();
    this.running.add(name);
    try {
      timeUp.throwIfAborted();
      await new Promise((resolve, reject) => {
        timeUp.addEventListener('abort', () => reject(timeUp.reason), { once: true });
        Promise.resolve(hook(deadline.signal)).then(resolve, reject);
      });
      end();
    } catch (cause) {
      deadline.abort(cause);
      this.errors.push(new Error(`${name} failed: ${messageOf(cause)}`, { cause }));
      end('failed');
    }
    this.running.delete(name);
  }
}
