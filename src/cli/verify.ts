import { Option, type Command } from 'commander';
import { LOAD_BALANCER_KINDS } from '../budget/figures.ts';
import { UsageError } from '../lib/errors/errors.ts';
import { systemClock as clock } from '../lib/time/clock.ts';
import { HOUR, parseDuration } from '../lib/time/duration.ts';
import { timelineJson } from '../lib/timeline/json.ts';
import { harmless } from '../lib/timeline/text.ts';
import { parseSignal } from '../run/values.ts';
import { headline, summaryLines } from '../verify/summary.ts';
import { parseLoopbackUrl } from '../verify/target.ts';
import { verify, type VerifyOptions } from '../verify/verify.ts';
import { outputOption, parsedBy } from './options.ts';
import { print, printJson, stopSignal } from './process.ts';
import { reportOption, showTimeline, writeReport } from './report.ts';

interface VerifyFlags extends VerifyOptions {
  report?: string;
  output: 'text' | 'json';
}

export function define(command: Command): void {
  const url = parsedBy(parseLoopbackUrl);
  const wait = parsedBy(parseWait);
  command
    .usage('--url URL [options] -- COMMAND [ARG...]')
    .argument('[command...]', 'the program that serves the URL, and its arguments')
    .passThroughOptions()
    .option('--url <url>', 'the loopback URL to send requests to; choose your slowest', url)
    .option('--readiness-url <url>', 'a readiness check that must fail after the signal', url)
    .option('--signal <signal>', 'the stop signal', parsedBy(parseSignal), 'SIGTERM')
    .option('--late <duration>', 'keep sending requests this long after the signal (default: 5s)', wait)
    .addOption(
      new Option('--load-balancer <kind>', 'keep sending as long as this load balancer would')
        .choices(LOAD_BALANCER_KINDS)
        .conflicts('late'),
    )
    .option('--grace <duration>', 'kill the command this long after the signal (default: 30s)', wait)
    .addOption(
      new Option('--start-timeout <duration>', 'how long to wait for the URL to answer')
        .argParser(wait)
        .default(parseDuration('60s'), '60s'),
    )
    .addOption(reportOption())
    .addOption(outputOption())
    .addHelpText(
      'after',
      '\nExits 0 for a clean stop, 1 if anything was lost or killed, 2 if the test could not be run.',
    )
    .action(run);
}

async function run(command: string[], flags: VerifyFlags): Promise<void> {
  if (!flags.url || command.length === 0) {
    throw new UsageError(
      'give a URL and a command: lastcall verify --url http://127.0.0.1:8080/ -- ./server',
    );
  }
  const verdict = await verify(command, flags, { clock, env: process.env, signal: stopSignal() });
  const { timeline, problems } = verdict;
  process.exitCode = verdict.passed ? 0 : 1;
  if (flags.output === 'json') printJson({ ...verdict, timeline: timelineJson(timeline) });
  else {
    showTimeline(timeline);
    print(['', ...summaryLines(verdict, flags.loadBalancer)].map(harmless).join('\n'));
  }
  const table = [['Cause', 'What to do'], ...problems.map(({ cause, fix }) => [cause, fix])];
  await writeReport(flags.report, {
    title: headline(verdict),
    table: problems.length > 0 ? table : undefined,
    timelines: [timeline],
  });
}

/** The load lasts as long as these waits, so they have a limit. */
function parseWait(written: string): number {
  const ms = parseDuration(written);
  if (ms > HOUR) throw new UsageError('it can be at most 1h (a bare number is seconds)');
  return ms;
}
