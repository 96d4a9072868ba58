// How aws-node-termination-handler reads its options: Go's flags, each with an environment variable.
import { messageOf, UsageError } from '../../lib/errors/errors.ts';
import type { ValueKind } from '../../lib/input/option-values.ts';

export interface OptionRow {
  kind: ValueKind<unknown>;
  help: string;
  /** The default, as a user would write it. */
  fallback?: string;
  /** The variable, if it is not the flag in capitals. */
  env?: string;
  /** This name is deprecated, and stands for that other option. */
  successor?: string;
  /** Accepted and unused: `help` says why it is no longer needed. */
  retired?: true;
}

/** By flag, without the dashes. */
export type OptionTable = Readonly<Record<string, OptionRow>>;

/** Only an option with no default can be undefined. */
export type Values<Table extends OptionTable> = {
  [Flag in keyof Table]:
    ReturnType<Table[Flag]['kind']['read']> | (Table[Flag] extends { fallback: string } ? never : undefined);
};

export type Environment = Readonly<Record<string, string | undefined>>;

/** The text of each option that is set, and the flag or variable that set it. */
export type Given = ReadonlyMap<string, { text: string; source: string }>;

export function variableOf(flag: string, { env }: OptionRow): string {
  return env ?? flag.toUpperCase().replaceAll('-', '_');
}

/** Rewrites Go's flags as `--flag=value`. In Go a flag has one dash or two, and a switch takes a value only after `=`. */
export function toLongFlags(table: OptionTable, args: readonly string[]): string[] {
  const rest = args.values();
  return Array.from(rest, (arg) => {
    const [, flag, inlineValue = ''] = /^--?([a-z][\w-]+)(=.*)?$/is.exec(arg) ?? [];
    if (flag === undefined) return arg;
    if (inlineValue !== '' || !Object.hasOwn(table, flag)) return `--${flag}${inlineValue}`;
    const placeholder = table[flag]?.kind.placeholder;
    if (placeholder === undefined) return `--${flag}=true`;
    const { value } = rest.next();
    if (value !== undefined && !/^--[a-z]/.test(value)) return `--${flag}=${value}`;
    throw new UsageError(`--${flag} needs a value: --${flag} ${placeholder}`);
  });
}

/**
 * A flag wins over its variable, and both over a deprecated name. `-1` and empty mean the default.
 * `notes` has a line for each option that is renamed or no longer needed.
 */
export function findGiven(
  table: OptionTable,
  flagText: (flag: string) => string | undefined,
  env: Environment,
): { given: Given; notes: string[] } {
  const given = new Map<string, { text: string; source: string }>();
  const notes: string[] = [];
  for (const [flag, row] of Object.entries(table)) {
    const typed = flagText(flag);
    const source = typed === undefined ? variableOf(flag, row) : `--${flag}`;
    const text = typed ?? env[source] ?? '';
    if (['', '-1'].includes(text.trim())) continue;
    given.set(flag, { text, source });
    if (row.retired) notes.push(`${source} is no longer needed. ${row.help}.`);
    if (row.successor === undefined) continue;
    // Successors come earlier in the table.
    const winner = given.get(row.successor);
    if (winner) notes.push(`${source} is deprecated and ignored, because ${winner.source} is set too.`);
    else notes.push(`${source} is deprecated. It still works, but its name is now --${row.successor}.`);
    given.set(row.successor, winner ?? { text, source });
  }
  return { given, notes };
}

/** Throws a `UsageError` that names the flag or variable whose value is wrong. */
export function readValues<Table extends OptionTable>(table: Table, given: Given): Values<Table> {
  const values = Object.entries(table).map(([flag, row]) => {
    const { text = row.fallback, source = flag } = given.get(flag) ?? {};
    try {
      return [flag, text === undefined ? undefined : row.kind.read(text)];
    } catch (error) {
      throw new UsageError(`${source}: ${messageOf(error)}`);
    }
  });
  return Object.fromEntries(values) as Values<Table>;
}
