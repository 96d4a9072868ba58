import { readFileSync, statSync } from 'node:fs';
import { parseEnv } from 'node:util';
import { decodeText } from '../../lib/input/source.ts';
import type { Subject } from '../finding.ts';
import type { KillTime } from '../kill-time.ts';
import type { ProcessSpec } from '../run-call.ts';

/** A process that Docker Compose or systemd stops with a signal, and kills some time later. */
export interface ManagedService extends Subject {
  name: string;
  launch: ProcessSpec;
  /** Absent where it is a variable with no default. */
  killTime: KillTime | undefined;
  /** Present if the stop signal goes to every process at once, as under systemd's default KillMode. */
  signalsAll?: { line: number };
  /** It names a file of variables that is not there to read. */
  unreadVariables: boolean;
}

const LARGEST_ENV_FILE = 2 ** 20;

/** lastcall's own variables in a file of `NAME=value` lines. Nothing if it cannot be read. */
export function variablesInFile(path: string): Record<string, string> | undefined {
  try {
    const stats = statSync(path);
    if (!stats.isFile() || stats.size > LARGEST_ENV_FILE) return undefined;
    return variablesInText(decodeText(readFileSync(path)));
  } catch {
    // Such files often exist only on the machine that runs the service.
    return undefined;
  }
}

/** The others are left out, since they may be secrets. */
export function variablesInText(text: string): Record<string, string> {
  const all = Object.entries(parseEnv(text)) as [string, string][];
  return Object.fromEntries(all.filter(([name]) => name.startsWith('LASTCALL_')));
}

/** Reads words of the form `NAME=value`. */
export function splitAssignments(words: string[]): Record<string, string> {
  const pairs = words.map((word) => word.split(/=(.*)/s));
  return Object.fromEntries(pairs.map(([name = '', value = '']) => [name, value]));
}
