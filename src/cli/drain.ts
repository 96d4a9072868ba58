import type { Command } from 'commander';
import { UsageError } from '../lib/errors/errors.ts';
import { createLogger, type Logger } from '../lib/telemetry/logger.ts';
import type { DrainTerms } from '../core/host.ts';
import { systemClock as clock } from '../lib/time/clock.ts';
import { harmless } from '../lib/timeline/text.ts';
import type { Fleet } from '../core/fleet.ts';
import { openKubernetesFleet } from './drain-kubernetes.ts';
import { addDrainOptions, type DrainFlags } from './drain-options.ts';
import * as output from './drain-output.ts';
import { openDisplay } from './drain-progress.ts';
import { persistently, runDrains, type DrainResult, type ProgressDisplay } from '../core/manual-drain.ts';
import { print, printJson, stopSignal, tell } from './process.ts';
import { showTimeline, writeReport } from './report.ts';

export function define(command: Command): void {
  addDrainOptions(command);
  command.action(async (names: string[], flags: DrainFlags) => {
    if (!(await drain(names, flags))) process.exitCode = 1;
  });
}

/** Resolves to whether it went well. */
async function drain(names: string[], flags: DrainFlags): Promise<boolean> {
  if (names.length > 0 === (flags.selector !== undefined)) {
    throw new UsageError(
      `name the nodes to drain or pass --selector${names.length > 0 ? ', but not both' : ''}`,
    );
  }
  if (flags.dryRun && (flags.report !== undefined || flags.undo)) {
    throw new UsageError(
      `--dry-run changes nothing, so it cannot go with ${flags.undo ? '--undo' : '--report'}`,
    );
  }
  if (flags.deadline === 0) {
    throw new UsageError(
      '--deadline 0 leaves no time to stop anything: for no deadline, leave the option out',
    );
  }
  const signal = stopSignal();
  const display = await openDisplay();
  const warn = warnerOn(display);
  const log = loggerFor(warn);
  const fleet =
    flags.nomadAddress === undefined
      ? await openKubernetesFleet(names, flags, log, signal)
      : await (await import('../hosts/nomad/open.ts')).nomadFleet(names, flags.nomadAddress, flags, signal);
  if (flags.undo) return restore(fleet, flags);

  const terms = termsOf(flags);
  const forecasts = await fleet.forecast(terms, flags.dryRun ?? false, signal);
  const json = flags.output === 'json';
  if (flags.dryRun) {
    if (json) printJson({ nodes: forecasts });
    else print(forecasts.map(output.planText).join('\n\n'));
    return forecasts.every(({ refusals, stuck }) => refusals.length + stuck.length === 0);
  }
  for (const { warnings } of forecasts) for (const warning of warnings) warn(warning);
  forecasts.flatMap(output.stuckLines).forEach(tell);
  forecasts.flatMap(output.refusalLines).forEach(tell);
  if (forecasts.some(({ refusals }) => refusals.length > 0)) {
    tell('Nothing was cordoned or evicted.');
    if (json) printJson(output.refusedJson(forecasts));
    return false;
  }
  const result = await runDrains({
    clock,
    fleet,
    terms,
    timeoutMs: flags.timeout || Infinity,
    maxNodes: flags.maxNodes ?? Infinity,
    display,
    log,
    signal,
  });
  await report(result, flags);
  return result.ending === 'drained' && result.nodes.every(({ forced }) => forced === 0);
}

function termsOf({ deadline, lastResort }: DrainFlags): DrainTerms {
  const noticeAt = clock.now();
  const dies = deadline !== undefined;
  return {
    noticeAt,
    deadline: dies ? noticeAt + deadline : undefined,
    lastResort: dies && lastResort ? 'by-deadline' : 'never',
    letWorkFinish: true,
    machineGoing: dies,
  };
}

async function report(result: DrainResult, flags: DrainFlags): Promise<void> {
  if (flags.output === 'json') printJson(output.resultJson(result));
  for (const node of flags.output === 'text' ? result.nodes : []) {
    if (result.nodes.length === 1) showTimeline(node.timeline);
    if (node.state === 'drained') print(output.successLine(node));
  }
  if (flags.output === 'text' && result.nodes.length > 1) output.summaryLines(result).forEach(print);
  output.failureLines(result).forEach(tell);
  await writeReport(flags.report, {
    title: 'lastcall drain',
    timelines: result.nodes.map(({ timeline }) => timeline),
  });
}

async function restore(fleet: Fleet, flags: DrainFlags): Promise<boolean> {
  await Promise.all(fleet.nodes.map((node) => persistently(clock, (signal) => fleet.restore(node, signal))));
  if (flags.output === 'json')
    printJson({ outcome: 'restored', nodes: fleet.nodes.map((node) => ({ node })) });
  else for (const node of fleet.nodes) print(`node ${node} is back in service`);
  return true;
}

/** The forecast and the drain often have the same warning, which is shown once. */
function warnerOn(display: ProgressDisplay): (warning: string) => void {
  const shown = new Set<string>();
  return (warning) => {
    if (!shown.has(warning)) display.note(harmless(`warning: ${warning}`));
    shown.add(warning);
  };
}

/** The engine's warnings, as lines for a person. */
function loggerFor(warn: (warning: string) => void): Logger {
  const write = (line: string) => {
    const { msg, node, pod } = JSON.parse(line) as { msg: string; node?: string; pod?: string };
    const subject = pod === undefined ? node && `node ${node}: ` : `pod ${pod}: `;
    warn(`${subject ?? ''}${msg}`);
  };
  return createLogger({ clock, level: 'warn', json: true, write });
}
