import { spawn } from 'node:child_process';
import type { ProcessGroup } from './process-group.ts';

/** Keeps the last list that it was sent, and kills those groups when its input ends. */
const SCRIPT = `trap '' HUP INT TERM
while read -r line; do groups=$line; done
[ -z "$groups" ] || kill -KILL $groups`;

/**
 * Kills the tasks if this process dies first, even by SIGKILL: the kernel then closes a pipe that a
 * shell is reading. An image with no shell has no watchdog, but its processes die with the container.
 */
export class Watchdog {
  readonly #groups = new Set<number>();
  readonly #shell = spawn('/bin/sh', ['-c', SCRIPT, 'lastcall-watchdog'], {
    cwd: '/',
    env: {},
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  readonly #ended = new Promise((resolve) => {
    this.#shell.on('error', resolve).on('exit', resolve).stdin.on('error', resolve);
  });

  guard(processes: ProcessGroup): ProcessGroup {
    const { pid, gone } = processes;
    if (pid === undefined) return processes;
    this.#groups.add(-pid);
    this.#tell();
    void gone.then(() => this.#groups.delete(-pid) && this.#tell());
    return processes;
  }

  /** Kills whatever is still guarded. */
  async close(): Promise<void> {
    this.#shell.stdin.end();
    await this.#ended;
  }

  #tell(): void {
    this.#shell.stdin.write(`${[...this.#groups].join(' ')}\n`);
  }
}
