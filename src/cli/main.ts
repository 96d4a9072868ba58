#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { codeOf, messageOf, UsageError } from '../lib/errors/errors.ts';
import { COMMANDS } from './commands.ts';
import { HELP_COLUMNS, usageLine } from './usage.ts';

async function main(args: string[]): Promise<void> {
  const named = args[0] === 'help' ? args[1] : args[0];
  const wanted = COMMANDS.find(({ name }) => name === named)?.name;
  const program = new Command('lastcall')
    .description('Stop machines, pods and processes in a safe order, so that their work finishes first.')
    .version(manifest.version)
    .enablePositionalOptions()
    .configureHelp({ helpWidth: HELP_COLUMNS })
    .configureOutput({ outputError: (complaint, write) => write(usageLine(complaint, wanted)) })
    .exitOverride();
  for (const { name, summary, load } of COMMANDS) {
    const command = program.command(name).summary(summary).description(summary);
    if (name === wanted) (await load()).define(command);
  }
  await program.parseAsync(args, { from: 'user' });
}

function exitCodeAfter(error: unknown): number {
  // Commander has printed its own message, or the help that was asked for.
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  process.stderr.write(`error: ${messageOf(error)}\n`);
  return error instanceof UsageError ? 2 : 1;
}

// A reader that has gone, as in `lastcall check . | head`, must not end a shutdown half-way.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error) => {
    if (codeOf(error) !== 'EPIPE') process.exitCode = 1;
  });
}

main(process.argv.slice(2)).catch((error: unknown) => {
  process.exitCode = exitCodeAfter(error);
});
