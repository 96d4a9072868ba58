import { basename } from 'node:path';
import { runCallIn } from '../check/run-call.ts';
import { harmless } from '../lib/timeline/text.ts';

/** What to blame for a lost request if the command is `lastcall run`, which serves none itself. */
export function serverUnderRun(command: string[]): string | undefined {
  if (!runCallIn({ argv: command, env: {} })) return undefined;
  const dashes = command.indexOf('--', Math.max(command.indexOf('run'), 0));
  const program = dashes < 0 ? undefined : command[dashes + 1];
  return `${program ? harmless(basename(program)) : 'The server'} (under lastcall run)`;
}
