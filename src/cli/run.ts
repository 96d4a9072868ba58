import type { Command } from 'commander';
import { budgetFromEnvironment } from '../budget/environment.ts';
import { UsageError } from '../lib/errors/errors.ts';
import { timelineJson } from '../lib/timeline/json.ts';
import { harmless } from '../lib/timeline/text.ts';
import type { LoadedGroupFile } from '../run/file.ts';
import { groupOf, type Group } from '../run/group.ts';
import { planStop } from '../run/plan.ts';
import { startProblemsOf, startUpWarnings } from '../run/preflight.ts';
import { worstCaseTimeline } from '../run/worst-case.ts';
import { detectPlatform } from '../server/platform.ts';
import { printJson, tell } from './process.ts';
import { showTimeline, writeReport } from './report.ts';
import { supervise } from './run-group.ts';
import { fileForCommand } from './run-one.ts';
import { addRunOptions, withFlags, type RunFlags } from './run-options.ts';

const SIGNALS_HELP = `
SIGTERM, SIGINT or the command's --kill-signal begins the stop.
A second signal skips the delays, and a third kills every task.`;

export function define(command: Command): void {
  command
    .usage('[options] -- COMMAND [ARG...]\n       lastcall run [options] -f GROUP.yaml')
    .argument('[command...]', 'the program to run, and its arguments')
    .passThroughOptions()
    .addHelpText('after', SIGNALS_HELP);
  const flagWarnings = addRunOptions(command);
  command.action((words: string[], flags: RunFlags) => run(words, flags, flagWarnings));
}

async function run(command: string[], flags: RunFlags, flagWarnings: string[]): Promise<void> {
  const { file, errors, warnings } = await load(command, flags);
  // A plan is often drawn on a machine that lacks the programs and the variables.
  if (errors.length > 0 && !flags.dryRun) throw new UsageError(errors.join('\n'));
  const platformKillMs = detectPlatform(process.env)?.grace.ms;
  const group = groupOf(withFlags(file, flags), budgetFromEnvironment(process.env), platformKillMs);
  for (const warning of [...errors, ...flagWarnings, ...warnings, ...startUpWarnings(group, process)]) {
    tell(`${flags.dryRun ? '' : 'lastcall: '}warning: ${harmless(warning)}`);
  }
  const title = flags.file ?? Object.keys(file.tasks).join();
  if (flags.dryRun) await predict(group, `Worst-case stop of ${title}`, flags);
  else await supervise(group, `Stop of ${title}`, flags);
}

async function load(command: string[], flags: RunFlags): Promise<LoadedGroupFile> {
  if ((flags.file === undefined) === (command.length === 0)) {
    throw new UsageError(
      'give either a command or a file: lastcall run -- node server.js, or lastcall run -f group.yaml',
    );
  }
  if (flags.file !== undefined)
    return (await import('../run/file.ts')).loadGroupFile(flags.file, process.env);
  const file = fileForCommand(command, flags);
  return { file, errors: [...startProblemsOf(file, process.env)].map(([, reason]) => reason), warnings: [] };
}

async function predict(group: Group, title: string, flags: RunFlags): Promise<void> {
  const timeline = worstCaseTimeline(title, planStop(group), group.deadlineMs);
  if (flags.output === 'json') printJson({ timeline: timelineJson(timeline) });
  else showTimeline(timeline);
  await writeReport(flags.report, { title, timelines: [timeline] });
}
