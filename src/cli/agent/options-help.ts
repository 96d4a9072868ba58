import type { Command } from 'commander';
import { HELP_COLUMNS } from '../usage.ts';
import { OPTION_GROUPS, variableOf, type OptionRow } from './options-table.ts';

export const USAGES = `  lastcall agent --queue-url URL                      Kubernetes: one Deployment for the cluster
  lastcall agent --node-name NODE                     Kubernetes: one per node, from instance metadata
  lastcall agent --queue-url URL --nomad-address URL  Nomad
  lastcall agent -- COMMAND...                        a plain VM, from instance metadata`;

const SYNTAX = `A flag wins over its environment variable. Flags take one dash or two, and a switch is turned off with
"=false". Durations are Go style (90s, 1h30m, 250ms); a bare number is seconds. "-1" and empty mean the default.`;

const FLAG_COLUMNS = 32;
const TEXT_COLUMNS = HELP_COLUMNS - FLAG_COLUMNS - 2;
const LONGEST_DEFAULT = 60;

function usageOf(flag: string, { kind }: OptionRow): string {
  return kind.placeholder === undefined ? `--${flag}` : `--${flag} ${kind.placeholder}`;
}

function defaultOf({ fallback = '' }: OptionRow): string {
  return fallback === 'false' || fallback.length > LONGEST_DEFAULT ? '' : fallback;
}

function helpEntry(usage: string, text: string): string {
  const lines = text.match(new RegExp(String.raw`\S.{0,${TEXT_COLUMNS - 1}}(?=\s|$)`, 'g')) ?? [];
  const margin = `\n${' '.repeat(FLAG_COLUMNS + 2)}`;
  const head = usage.length < FLAG_COLUMNS ? usage.padEnd(FLAG_COLUMNS) : usage + margin;
  return `  ${head}${lines.join(margin)}`;
}

export function optionsHelp(command: Command): string {
  const groups = Object.entries(OPTION_GROUPS).map(([title, rows]) => {
    const entries = Object.entries(rows).map(([flag, row]) => {
      const fallback = defaultOf(row) && `default: ${defaultOf(row)}, `;
      // In the style of the other commands' help.
      const usage = usageOf(flag, row).replace(
        / (.*)/,
        (_, value: string) => ` <${value.replaceAll(/\b[A-Z]+\b/g, (word) => word.toLowerCase())}>`,
      );
      const help = row.help.replace(/^[A-Z][a-z]*\b/, (word) => word.toLowerCase());
      return helpEntry(usage, `${help} (${fallback}env: ${variableOf(flag, row)})`);
    });
    return `${title}:\n${entries.join('\n')}`;
  });
  const own = command.options.map(({ flags, description }) => helpEntry(flags, description));
  return [
    `Usage:\n${USAGES.replaceAll('lastcall agent', `lastcall ${command.name()}`)}`,
    command.description(),
    ...(own.length > 0 ? [`Options:\n${own.join('\n')}`] : []),
    ...groups,
    SYNTAX,
  ].join('\n\n');
}

/** The text of docs/agent-options.md. */
export function optionsPage(): string {
  const code = (text: string) => text && `\`${text.replaceAll('|', String.raw`\|`)}\``;
  const groups = Object.entries(OPTION_GROUPS).map(([title, rows]) => {
    const lines = Object.entries(rows).map(([flag, row]) => {
      const cells = [usageOf(flag, row), variableOf(flag, row), defaultOf(row)].map(code);
      return `| ${cells.join(' | ')} | ${row.help.replaceAll(/--[a-z-]+/g, code)} |`;
    });
    return [`## ${title}\n`, '| Flag | Variable | Default | Meaning |', '|---|---|---|---|', ...lines].join(
      '\n',
    );
  });
  return `${[
    '# Options of `lastcall agent`',
    '<!-- Made from src/cli/agent/options-table.ts by: npx vitest run src/cli/agent/options --update -->',
    `\`\`\`\n${USAGES.replaceAll(/^ +/gm, '')}\n\`\`\``,
    SYNTAX.replaceAll('"', '`'),
    'Options whose variable starts with `LASTCALL_` are our own. The others have the names that\naws-node-termination-handler gives them: see [migrating](migrating-from-nth.md).',
    ...groups,
  ].join('\n\n')}\n`;
}
