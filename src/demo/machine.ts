import { Writable } from 'node:stream';
import { spawnGroup, type ProcessGroup } from '../run/process-group.ts';
import { Watchdog } from '../run/watchdog.ts';
import type { Clock } from '../lib/time/clock.ts';

const LINES_IN_AN_ERROR = 5;

/** A pretend machine: real processes that lose their power together. */
export class Machine {
  /** What its processes have written, each line after the name of its process. */
  output = '';
  readonly #clock: Clock;
  readonly #env: NodeJS.ProcessEnv;
  readonly #onFailure: (error: Error) => void;
  readonly #processes: ProcessGroup[] = [];
  readonly #watchdog = new Watchdog();
  #powered = true;

  /** `env` is the whole environment of its processes. */
  constructor(clock: Clock, env: NodeJS.ProcessEnv, onFailure: (error: Error) => void) {
    this.#clock = clock;
    this.#env = env;
    this.#onFailure = onFailure;
  }

  start(name: string, command: string[]): ProcessGroup {
    const sink = new Writable({
      write: (lines: Buffer, _, done) => {
        this.output += lines.toString();
        done();
      },
    });
    const output = { prefix: `${name}: `, stdout: sink, stderr: sink };
    const started = this.#watchdog.guard(spawnGroup(this.#clock, { command, env: this.#env, output }));
    this.#processes.push(started);
    void started.exited.then(async ({ status, description }) => {
      if (status === 0 || !this.#powered) return;
      await started.gone;
      const own = this.output.split('\n').filter((line) => line.startsWith(output.prefix));
      this.#onFailure(new Error([`${name} ${description}`, ...own.slice(-LINES_IN_AN_ERROR)].join('\n')));
    });
    return started;
  }

  /** The first group of the pattern's last match in the output. */
  lastMatch(pattern: RegExp): string | undefined {
    return [...this.output.matchAll(new RegExp(pattern, 'gm'))].at(-1)?.[1];
  }

  async cutPower(): Promise<void> {
    this.#powered = false;
    for (const each of this.#processes) each.signal('SIGKILL');
    await Promise.all([...this.#processes.map(({ gone }) => gone), this.#watchdog.close()]);
  }
}
