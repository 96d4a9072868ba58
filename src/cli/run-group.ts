import { isatty } from 'node:tty';
import { messageOf } from '../lib/errors/errors.ts';
import { systemClock as clock } from '../lib/time/clock.ts';
import { SECOND } from '../lib/time/duration.ts';
import { onStopRequest } from '../lib/time/stop-request.ts';
import { timelineJson } from '../lib/timeline/json.ts';
import { drawTimeline } from '../lib/timeline/terminal.ts';
import { harmless } from '../lib/timeline/text.ts';
import { firstOf } from '../run/first-of.ts';
import type { Group } from '../run/group.ts';
import { withSupervisor } from '../run/launch.ts';
import type { Log } from '../run/deps.ts';
import { signalsOf } from '../run/signals.ts';
import { openSinks, type Sinks } from '../run/sink.ts';
import type { GroupResult } from '../run/supervisor.ts';
import { dieBy, tell } from './process.ts';
import { screenOf, writeReport } from './report.ts';
import type { RunFlags } from './run-options.ts';

const SHORTEST_FLUSH_MS = SECOND;

/** Connects the group to this process's signals, output and exit status. */
export async function supervise(group: Group, title: string, flags: RunFlags): Promise<void> {
  const sinks = openSinks(clock);
  const say = (message: string) => void sinks.stderr.write(`lastcall: ${harmless(message)}\n`);
  const log: Log = { info: flags.quiet ? () => {} : say, warn: (message) => say(`warning: ${message}`) };
  const signals = signalsOf(group);
  const stopFlushing = new AbortController();
  let ended = false;

  const result = await withSupervisor(group, { clock, log, env: process.env, sinks }, (supervisor) => {
    onStopRequest(signals.stop, (signal) => {
      if (ended) stopFlushing.abort();
      else supervisor.requestStop(signal, { ctrlC: signal === 'SIGINT' && (isatty(0) || isatty(2)) });
    });
    for (const signal of signals.other) process.on(signal, () => supervisor.pass(signal));
    return supervisor.run(title).catch(crash);
  });
  ended = true;

  await present(result, flags, sinks).catch((error: unknown) => log.warn(messageOf(error)));
  const flushMs = Math.max(result.leftMs, SHORTEST_FLUSH_MS);
  const flushed = await firstOf(clock, flushMs, stopFlushing.signal, sinks.flush());
  // A thread that is stuck in a write would keep even `process.exit` waiting.
  if (!Array.isArray(flushed)) process.kill(process.pid, 'SIGKILL');
  // Other signals would dump core or do nothing, so for them the status has to do.
  if (result.interruptedBy === 'SIGINT' || result.interruptedBy === 'SIGTERM') dieBy(result.interruptedBy);
  process.exitCode = result.status;
}

/** Timers and servers would keep a broken supervisor alive. The watchdog ends its tasks. */
function crash(error: unknown): never {
  tell(`error: ${messageOf(error)}`);
  process.exit(1);
}

async function present({ timeline, status }: GroupResult, flags: RunFlags, sinks: Sinks): Promise<void> {
  if (flags.output === 'json') {
    sinks.stdout.write(`${JSON.stringify({ status, timeline: timelineJson(timeline) })}\n`);
  } else if (isatty(2) && !flags.quiet && timeline.spans.length > 1) {
    sinks.stderr.write(`\n${drawTimeline(timeline, screenOf(process.stderr))}\n`);
  }
  await writeReport(flags.report, { title: timeline.title, timelines: [timeline] });
}
