import type { Command } from 'commander';
import { UsageError } from '../lib/errors/errors.ts';
import type { Logger } from '../lib/telemetry/logger.ts';
import type { DrainTerms } from '../core/host.ts';
import { systemClock as clock } from '../lib/time/clock.ts';
import { harmless } from '../lib/timeline/text.ts';
import { selectKubernetesNodes } from './drain-kubernetes.ts';
import { addDrainOptions, type DrainFlags } from './drain-options.ts';
import * as output from './drain-output.ts';
import { openDisplay } from './drain-progress.ts';
import {
  persistently,
  runDrains,
  type DrainResult,
  type ProgressDisplay,
  type Selection,
} from '../core/manual-drain.ts';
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
  const selection =
    flags.nomadAddress === undefined
      ? await selectKubernetesNodes(names, flags, log, signal)
      : await (
          await import('../hosts/nomad/open.ts')
        ).selectNomadNodes(names, flags.nomadAddress, flags, log, signal);
  if (flags.undo) return restore(selection, flags);

  const terms = termsOf(flags);
  const forecasts = await selection.host.forecast(selection.nodes, terms, flags.dryRun ?? false, signal);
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
    ...selection,
    clock,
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

async function restore({ host, nodes }: Selection, flags: DrainFlags): Promise<boolean> {
  await Promise.all(nodes.map((node) => persistently(clock, (signal) => host.uncordon(node, signal))));
  if (flags.output === 'json')
    printJson({ outcome: 'restored', nodes: nodes.map(({ name }) => ({ node: name })) });
  else for (const { name } of nodes) print(`node ${name} is back in service`);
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

/** Shows only warnings and errors, each as a line that begins with its pod or node. */
function loggerFor(warn: (warning: string) => void, bound: { node?: string; pod?: string } = {}): Logger {
  const show = (fields: unknown, message?: string): void => {
    if (message === undefined) return show({}, String(fields));
    const { node, pod } = { ...bound, ...(fields as typeof bound) };
    const subject = pod === undefined ? node && `node ${node}: ` : `pod ${pod}: `;
    warn(`${subject ?? ''}${message}`);
  };
  const child = (fields: typeof bound) => loggerFor(warn, { ...bound, ...fields });
  return { debug() {}, info() {}, warn: show, error: show, child };
}
