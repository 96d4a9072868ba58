import { spawn } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const BIN = join(ROOT, 'dist/lastcall.js');

const running = new Set();
const folders = [];
process.on('exit', () => {
  for (const child of running) child.kill('SIGKILL');
  for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
});

/** Starts a process and collects its output. `env` adds to this process's own; `input` is its standard input. */
export function start(command, args, { env = {}, input, ...options } = {}) {
  const child = spawn(command, args, { ...options, env: { ...process.env, ...env } });
  running.add(child);
  const handle = {
    child,
    stdout: '',
    stderr: '',
    /** Resolves to `{ code, signal, stdout, stderr }`. */
    exited: new Promise((resolve, reject) => {
      child.on('error', reject).on('close', (code, signal) => {
        running.delete(child);
        resolve({ code, signal, stdout: handle.stdout, stderr: handle.stderr });
      });
    }),
    stop(signal = 'SIGKILL') {
      child.kill(signal);
      return handle.exited;
    },
    /** Waits until either stream has shown the text or pattern. */
    async said(pattern, timeoutMs = 60_000) {
      const output = () => handle.stdout + handle.stderr;
      const shown = () =>
        typeof pattern === 'string' ? output().includes(pattern) : output().match(pattern);
      const what = () => `${pattern} in:\n${output().slice(-4000)}`;
      await until(() => shown() || !running.has(child), { timeoutMs, everyMs: 25, what });
      if (!shown()) throw new Error(`The process exited without showing ${what()}`);
      return shown();
    },
  };
  for (const name of ['stdout', 'stderr']) {
    child[name]?.setEncoding('utf8').on('data', (text) => (handle[name] += text));
  }
  // A process may exit without reading its input.
  child.stdin?.on('error', () => {}).end(input);
  return handle;
}

/** Starts the built command line. */
export function startLastcall(args, options = {}) {
  return start(process.execPath, [BIN, ...args], options);
}

/** Runs the built command line to its end. */
export function lastcall(args, options = {}) {
  return startLastcall(args, options).exited;
}

/**
 * Polls until the probe returns something truthy, and returns that. A probe that throws is tried again.
 * Unless `everyMs` is given, polls grow rarer as the wait grows, so that they do not slow what they wait for.
 */
export async function until(probe, { timeoutMs = 60_000, everyMs, what = () => String(probe) } = {}) {
  const began = performance.now();
  const end = began + timeoutMs;
  const pauseMs = () => everyMs ?? Math.min(20 + (performance.now() - began) / 8, 250);
  for (let cause; ; await sleep(pauseMs())) {
    try {
      const value = await probe();
      if (value) return value;
    } catch (error) {
      cause = error;
    }
    if (performance.now() > end) throw new Error(`Waited ${timeoutMs} ms for ${what()}`, { cause });
  }
}

/**
 * Sends SIGSTOP, and returns once it has taken effect. The kernel wakes one thread to act on the signal, and
 * until that thread gets a processor the others run on, long enough on a busy machine to answer a request.
 */
export function freeze(child) {
  if (!child.kill('SIGSTOP')) throw new Error(`Process ${child.pid} has ended, so it cannot be frozen`);
  const end = performance.now() + 60_000;
  while (runningThreads(child.pid) > 0) {
    if (performance.now() > end) throw new Error(`Process ${child.pid} did not stop`);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
  }
}

/** Without /proc they cannot be seen, and this is 0. */
export function runningThreads(pid) {
  const folder = `/proc/${pid}/task`;
  const isRunning = (thread) => {
    try {
      return !/\) [TtZX] /.test(readFileSync(`${folder}/${thread}/stat`, 'utf8'));
    } catch {
      // The thread has just ended.
      return false;
    }
  };
  return existsSync(folder) ? readdirSync(folder).filter(isRunning).length : 0;
}

export { freePort } from '../../src/demo/loopback.ts';

/** A folder that goes when this process exits. */
export function scratchFolder() {
  folders.push(mkdtempSync(join(tmpdir(), 'lastcall-')));
  return folders.at(-1);
}

/** Kills what `start` started and removes the scratch folders. */
export async function cleanUp() {
  const exits = [...running].map(
    (child) => new Promise((resolve) => child.once('exit', resolve).kill('SIGKILL') || resolve()),
  );
  await Promise.all(exits);
  for (const folder of folders.splice(0)) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
}

/** Signals a process, or with a negative id its group, late enough not to be taken for an echo of the last signal. */
export async function signalAgain(pid, signal = 'SIGTERM') {
  await sleep(400);
  // An event loop sleeps only once it has done all that the last signal set off.
  const isAsleep = () => /\) S /.test(readFileSync(`/proc/${Math.abs(pid)}/stat`, 'utf8'));
  await until(() => !existsSync('/proc') || isAsleep());
  process.kill(pid, signal);
}
