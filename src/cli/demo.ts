import { fileURLToPath } from 'node:url';
import type { Command } from 'commander';
import { comparisonOf, drawComparison, INTRODUCTION, isHarmless, outcomeOf } from '../demo/outcome.ts';
import { playScene } from '../demo/scene.ts';
import { UsageError } from '../lib/errors/errors.ts';
import { systemClock as clock } from '../lib/time/clock.ts';
import { painter } from '../lib/timeline/terminal.ts';
import { outputOption } from './options.ts';
import { print, printJson, stopSignal, tell } from './process.ts';
import { reportOption, screenOf, showTimeline, writeReport } from './report.ts';

interface DemoFlags {
  output: 'text' | 'json';
  report?: string;
}

/** The build puts every entry point and chunk in one folder. */
const built = (file: string) => [process.execPath, fileURLToPath(new URL(file, import.meta.url))];

export function define(command: Command): void {
  command
    .addOption(outputOption())
    .addOption(reportOption())
    .addHelpText('after', `\n${INTRODUCTION}\nIt uses only loopback, and none of your AWS settings.`)
    .action(demo);
}

async function demo({ output, report }: DemoFlags): Promise<void> {
  if (process.platform === 'win32') throw new UsageError('the demo needs Unix signals: run it under WSL');
  const signal = stopSignal();
  const programs = { lastcall: built('lastcall.js'), actor: built('demo-actor.js') };
  const play = async (title: string, withLastcall: boolean) => {
    tell(painter(screenOf(process.stderr).color)('faint', `Scaling in ${title.toLowerCase()}...\n`));
    const outcome = outcomeOf(
      title,
      await playScene({ clock, programs, withLastcall, path: process.env.PATH }, signal),
    );
    if (output === 'text') {
      showTimeline(outcome.timeline);
      print('');
    }
    return outcome;
  };

  if (output === 'text') print(`${INTRODUCTION}\n`);
  const withoutLastcall = await play('Without lastcall', false);
  const withLastcall = await play('With lastcall', true);
  const outcomes = [withoutLastcall, withLastcall];
  if (output === 'json') printJson({ withoutLastcall, withLastcall });
  else print(drawComparison(outcomes, painter(screenOf(process.stdout).color)));
  const timelines = outcomes.map(({ timeline }) => timeline);
  await writeReport(report, { title: 'lastcall demo', table: comparisonOf(outcomes), timelines });
  if (!isHarmless(withLastcall)) {
    throw new Error(
      'work was cut off with lastcall too. If this machine is very busy, try again when it is not',
    );
  }
}
