// The programs that `lastcall demo` runs on its machines. They know nothing of lastcall.
import { createServer } from 'node:http';
import { systemClock as clock } from '../lib/time/clock.ts';

const WORK_MS = 20;
const EXIT_POLL_MS = 20;

/** A plain web server, which SIGTERM ends on the spot. */
function web(port: number): void {
  createServer({ keepAliveTimeout: 0 }, (request, response) => {
    request.resume().on('end', () => clock.after(WORK_MS, () => response.end('ok')));
  }).listen(port, '127.0.0.1');
}

/** A worker that takes one job at SIGUSR2, reports each step, and exits on SIGTERM only once it is done. */
function job(steps: number, stepMs: number): void {
  const wake = clock.after(Infinity, () => {});
  const work = (step: number) => {
    console.log(`job step ${step}`);
    if (step < steps) clock.after(stepMs, () => work(step + 1));
    else if (stopping) wake();
    else process.once('SIGTERM', wake);
  };
  let stopping = false;
  process.on('SIGTERM', () => (stopping = true)).once('SIGUSR2', () => work(0));
  console.log(`job ready ${process.pid}`);
}

/** As `systemctl stop` does: sends SIGTERM and returns when the process has gone. */
function stop(pid: number, signal: NodeJS.Signals | 0 = 'SIGTERM'): void {
  try {
    process.kill(pid, signal);
  } catch {
    return;
  }
  clock.after(EXIT_POLL_MS, () => stop(pid, 0));
}

const [role, ...figures] = process.argv.slice(2);
const [first = Number.NaN, second = Number.NaN] = figures.map(Number);
if (role === 'web') web(first);
else if (role === 'job') job(first, second);
else if (role === 'stop' && first > 0) stop(first);
