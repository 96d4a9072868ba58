import { Command } from 'commander';
import { settingsFrom } from '../../src/agent/settings.ts';
import { addAgentOptions } from '../../src/cli/agent/options.ts';
import { usageLine } from '../../src/cli/usage.ts';
import { UsageError } from '../../src/lib/errors/errors.ts';

/** The settings that `lastcall agent` would have with these arguments. */
export function parseAgentSettings(args, env) {
  const command = new Command('agent').helpOption(false).configureOutput({
    outputError(complaint) {
      throw new UsageError(usageLine(complaint, 'agent'));
    },
  });
  const read = addAgentOptions(command);
  command.parse(args, { from: 'user' });
  return settingsFrom(read(env), env);
}
