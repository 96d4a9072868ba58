import { Option, type Command } from 'commander';
import { OPTION_GROUPS, OPTIONS } from '../../agent/options.ts';
import type { AgentArguments } from '../../agent/settings.ts';
import { findGiven, readValues, toLongFlags, variableOf } from '../../compat/nth/read-options.ts';
import type { Environment, OptionRow } from '../../compat/nth/read-options.ts';
import { UsageError } from '../../lib/errors/errors.ts';

export const SYNTAX = `A flag wins over its environment variable. Flags take one dash or two, and a switch is turned off with
"=false". Durations are Go style (90s, 1h30m, 250ms); a bare number is seconds. "-1" and empty mean the default.`;

const LONGEST_SHOWN_DEFAULT = 60;

/** Gives the command the agent's options. Call the result once the command line has been parsed. */
export function addAgentOptions(command: Command): (env: Environment) => AgentArguments {
  const flags = new Map<string, string>();
  for (const [title, rows] of Object.entries(OPTION_GROUPS)) {
    for (const [flag, row] of Object.entries(rows)) {
      command.addOption(agentOption(flag, row).helpGroup(`${title}:`));
      command.on(`option:${flag}`, (text: string) => {
        const earlier = row.kind.repeats ? flags.get(flag) : undefined;
        flags.set(flag, earlier === undefined ? text : `${earlier},${text}`);
      });
    }
  }

  let afterDashes: string[] = [];
  const parseOptions = command.parseOptions.bind(command);
  command.parseOptions = (args) => {
    const end = args.includes('--') ? args.indexOf('--') : args.length;
    afterDashes = args.slice(end + 1);
    const parsed = parseOptions(toLongFlags(OPTIONS, args.slice(0, end)));
    const [stray] = parsed.operands;
    if (stray !== undefined) throw strayArgument(stray, args[args.indexOf(stray) - 1]);
    return parsed;
  };

  return (env) => {
    const { given, notes } = findGiven(OPTIONS, (flag) => flags.get(flag), env);
    return { values: readValues(OPTIONS, given), given, notes, command: afterDashes };
  };
}

/** A row of the table as commander's option, worded like those of the other commands. */
export function tableOption(flag: string, { kind, help }: OptionRow, remark = ''): Option {
  const value = kind.placeholder?.replaceAll(/\b[A-Z]+\b/g, (word) => word.toLowerCase());
  const description = help.replace(/^[A-Z][a-z]*\b/, (word) => word.toLowerCase());
  return new Option(value ? `--${flag} <${value}>` : `--${flag}`, description + remark);
}

export function shownDefault({ fallback = '' }: OptionRow): string {
  return fallback === 'false' || fallback.length > LONGEST_SHOWN_DEFAULT ? '' : fallback;
}

function agentOption(flag: string, row: OptionRow): Option {
  const fallback = shownDefault(row) && `default: ${shownDefault(row)}, `;
  const option = tableOption(flag, row, ` (${fallback}env: ${variableOf(flag, row)})`);
  // A switch can be given "=false", and one whose name starts with "no-" is a switch like any other.
  option.optional = row.kind.placeholder === undefined;
  option.negate = false;
  return option;
}

function strayArgument(arg: string, before = ''): UsageError {
  const flag = /^--?([a-z][\w-]*)/.exec(before)?.[1];
  if (flag !== undefined && /^(true|false)$/i.test(arg)) {
    return new UsageError(`a switch takes its value after "=": write --${flag}=${arg}`);
  }
  // Anything but a plain word could be part of a secret that lacked its quotes.
  const shown = /^[\w.-]{1,32}$/.test(arg) ? ` "${arg}"` : '';
  return new UsageError(`unexpected argument${shown}: a command to run goes after "--"`);
}
