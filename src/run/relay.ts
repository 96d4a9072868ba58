import { execFileSync, type ChildProcess } from 'node:child_process';
import { closeSync, constants, mkdtempSync, openSync, rmSync } from 'node:fs';
import { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import type { Clock } from '../lib/time/clock.ts';
import { SECOND } from '../lib/time/duration.ts';
import { LinePrefixer } from './lines.ts';

/** Where a process's output goes, in whole lines. A slow reader slows the process and loses nothing. */
export interface Output {
  prefix: string;
  stdout: Writable;
  stderr: Writable;
}

export interface Relay {
  /** For the standard output and error of `spawn`. */
  stdio: (number | 'pipe')[];
  attach(child: ChildProcess | undefined): void;
  /** Passes on what is still in the pipes. Call it once the writers have ended. */
  finish(): Promise<void>;
}

/** A daemon that left the group can hold the pipes open and write on, so the last read has bounds. */
const LAST_READ_MS = SECOND;
const LAST_READ_BYTES = 16 * 2 ** 20;

export function openRelay(clock: Clock, { prefix, stdout, stderr }: Output): Relay {
  const pipes = openPipes();
  const copies: (() => Promise<void>)[] = [];
  return {
    stdio: pipes?.map(({ writeFd }) => writeFd) ?? ['pipe', 'pipe'],
    attach(child) {
      for (const { writeFd } of pipes ?? []) closeSync(writeFd);
      const readers = pipes?.map(({ readFd }) => new Socket({ fd: readFd, writable: false }));
      const [out, error] = readers ?? [child?.stdout, child?.stderr];
      if (out) copies.push(copyLines(clock, out, stdout, prefix));
      if (error) copies.push(copyLines(clock, error, stderr, prefix));
    },
    async finish() {
      await Promise.all(copies.map((finish) => finish()));
    },
  };
}

/** Returns the function that reads the rest, however full the sink is. */
function copyLines(clock: Clock, source: Readable, sink: Writable, prefix: string): () => Promise<void> {
  const lines = new LinePrefixer(prefix);
  let bytesLeft: number | undefined;
  source.on('data', (chunk: Buffer) => {
    const whole = lines.push(chunk);
    // The callback comes whether the write succeeds or fails, so a closed sink holds nobody up.
    const full = whole.length > 0 && !sink.write(whole, () => source.resume());
    if (bytesLeft === undefined) {
      if (full) source.pause();
      return;
    }
    bytesLeft -= chunk.length;
    if (bytesLeft < 0) source.destroy();
  });
  const closed = new Promise((resolve) => source.on('error', resolve).on('close', resolve));
  return async () => {
    bytesLeft = LAST_READ_BYTES;
    source.resume();
    // Two timers, so that the pipe is read in between even if this process was frozen through the first.
    let cancel = clock.after(LAST_READ_MS / 2, () => {
      cancel = clock.after(LAST_READ_MS / 2, () => source.destroy());
    });
    await closed;
    cancel();
    const rest = lines.end();
    if (rest.length > 0) sink.write(rest);
  };
}

/**
 * Node gives a child sockets, on which opening /dev/stdout fails, and that is how nginx and many
 * scripts log. Real pipes need `mkfifo` and a writable folder: without those, sockets must do.
 */
function openPipes(): { readFd: number; writeFd: number }[] | undefined {
  let folder: string | undefined;
  try {
    folder = mkdtempSync(join(tmpdir(), 'lastcall-'));
    const paths = [join(folder, 'stdout'), join(folder, 'stderr')];
    // The folder is private. The mode lets a task that changes its user open its own output again.
    execFileSync('mkfifo', ['-m', '622', ...paths], { stdio: 'ignore' });
    return paths.map((path) => ({
      readFd: openSync(path, constants.O_RDONLY | constants.O_NONBLOCK),
      writeFd: openSync(path, constants.O_WRONLY),
    }));
  } catch {
    return undefined;
  } finally {
    if (folder !== undefined) rmSync(folder, { recursive: true, force: true });
  }
}
