import { isScript } from '../run/shell.ts';
import { commandsOf } from './kubernetes/shell.ts';

/** How a process is started. */
export interface ProcessSpec {
  /** The entry point and its arguments, as far as they are written. */
  argv: string[];
  image?: string;
  env: Record<string, string>;
}

/** The options of one `lastcall run`, by their names with dashes. A switch has an empty value. */
export type RunCall = Map<string, string>;

/** Also as npx takes it, with a version. */
const PROGRAM = /(?:^|\/)lastcall(?:\.js|@[\w.^~-]+)?$/;
const IMAGE = /(?:^|\/)lastcall(?:[:@][^/]*)?$/;
const ASSIGNMENT = /^(LASTCALL_\w+)=(.*)$/;
const SWITCHES = new Set(['--dry-run', '--quiet', '-q']);

/** Finds `lastcall run` behind whatever starts it: node, npx, an init such as tini, or a shell's script. */
export function runCallIn(launch: ProcessSpec): RunCall | undefined {
  if (launch.argv[0] === 'run' && IMAGE.test(launch.image ?? '')) return optionsIn(launch.argv.slice(1));
  for (const words of commandsIn(launch)) {
    const at = words.findIndex((word, index) => PROGRAM.test(word) && words[index + 1] === 'run');
    if (at >= 0) return optionsIn(words.slice(at + 2));
  }
  return undefined;
}

/** Its variables, with those of lastcall's that its command line sets, as `env` or `docker run -e` does. */
export function variablesOf(launch: ProcessSpec): Record<string, string> {
  const variables = { ...launch.env };
  for (const word of commandsIn(launch).flat()) {
    const [, name, value = ''] = ASSIGNMENT.exec(word) ?? [];
    if (name) variables[name] = value;
  }
  return variables;
}

/** The command itself, then those of the script that it hands to a shell. */
function commandsIn({ argv, env }: ProcessSpec): string[][] {
  const at = argv.findIndex((_, index) => isScript(argv, index));
  const script = argv[at];
  if (script === undefined || !/lastcall/i.test(script)) return [argv];
  return [argv.toSpliced(at, 1), ...Array.from(commandsOf(script, env), ({ words }) => words)];
}

/** They end at `--` or at the first word of the command. */
function optionsIn(words: string[]): RunCall {
  const options: RunCall = new Map();
  for (let at = 0; at < words.length; at++) {
    const [, name, attached] = /^(--[\w-]+|-\w)(?:=?(.+))?$/.exec(words[at] ?? '') ?? [];
    if (name === undefined) break;
    options.set(name, attached ?? (SWITCHES.has(name) ? '' : (words[++at] ?? '')));
  }
  return options;
}
