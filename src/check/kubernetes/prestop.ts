import { HOUR, MINUTE, SECOND } from '../../lib/time/duration.ts';
import { isShellProgram } from '../../run/shell.ts';
import { commandsOf, UNKNOWN_WORD, type ShellCommand } from './shell.ts';

/** What can be known of a preStop hook without running it. Its sleeps are a lower bound. */
export interface Hook {
  /** Slept while the application runs on undisturbed. */
  sleepMs: number;
  /** Slept after telling the application to stop. The hook ends early if the application does. */
  laterSleepMs: number;
  /** It also waits for something that is not a sleep. */
  openEnded: boolean;
  /** Such a wait may come before the application stops accepting requests. */
  delayUnknown: boolean;
  /** Why it fails at once. */
  broken?: string;
  /** For a broken hook that is meant to sleep. `strayKeys` must go, and is absent if no patch can mend it. */
  intended?: { sleepMs: number; strayKeys?: string[] };
  /** The command of an exec hook. */
  command?: string[];
  /** What to call its sleep, if the manifest does not show it as a preStop hook. */
  source?: string;
}

export const NO_HOOK: Hook = { sleepMs: 0, laterSleepMs: 0, openEnded: false, delayUnknown: false };
export const OPAQUE_HOOK: Hook = { ...NO_HOOK, openEnded: true, delayUnknown: true };

const LONGEST_SCRIPT = 64 * 1024;
const DEEPEST_SHELL = 3;
const UNIT_MS: Record<string, number> = { '': SECOND, s: SECOND, m: MINUTE, h: HOUR, d: 24 * HOUR };
const PREFIX = /^(?:exec|command|env|busybox|nohup|\w+=[^]*)$/;
const INSTANT = /^(?:|:|true|echo|printf|touch|rm|mv|mkdir|date|set|export|cd|sync|logger)$/;
const OPENS = /^(?:if|while|until|for|\{)$/;
const CLOSES = /^(?:fi|done|\})$/;
const CONTINUES = /^(?:then|else|elif|do|!)$/;
const SIGNALS = /^(?:kill|pkill|killall|nginx -s|wait-shutdown)(?: |$)/;
const PLAIN_SLEEP = /^(?:(?:\S*\/)?\w*sh -[a-z]*c )?(?:exec )?(?:\S*\/)?sleep +([\d.]+[smhd]?);?\s*$/;
const MAY_STOP = /kill|quit|stop|shutdown/i;

/** Reads the command of an exec hook. `env` holds the container's variables. */
export function hookOf(argv: string[], env: Record<string, string> = {}): Hook {
  const hook = { ...NO_HOOK };
  if (/^(?:\S*\/)?sleep\s+\S/.test(argv[0] ?? '')) {
    return {
      ...hook,
      broken: 'its first item is the name of a program, and there is none with a space in it',
    };
  }
  new HookReader(hook, env).command(argv, 0);
  return hook;
}

/** The length of the sleep, if a command line does nothing else. */
export function plainSleepMs(commandLine: string): number | undefined {
  const operand = PLAIN_SLEEP.exec(commandLine)?.[1];
  return operand === undefined ? undefined : sleepOf([operand]);
}

/** Adds each command of a hook to what is known of it. */
class HookReader {
  readonly #hook: Hook;
  readonly #env: Record<string, string>;
  #stopped = false;

  constructor(hook: Hook, env: Record<string, string>) {
    this.#hook = hook;
    this.#env = env;
  }

  command(argv: string[], shells: number): void {
    const [name, ...args] = withoutPrefixes(argv);
    const sleepMs = name === 'sleep' ? sleepOf(args) : undefined;
    const flag = isShellProgram(name) ? args.findIndex((arg) => /^-[a-z]*c[a-z]*$/.test(arg)) : -1;
    const [script, ...ignored] =
      flag < 0 ? [] : args.slice(flag + 1).filter((arg) => !/^-[a-z-]*$/.test(arg));
    if (sleepMs !== undefined) {
      this.#hook[this.#stopped ? 'laterSleepMs' : 'sleepMs'] += sleepMs;
    } else if (script !== undefined && ignored.length > 0 && /^(?:\S*\/)?sleep$/.test(script.trim())) {
      this.#hook.broken = `${name} -c runs only the next item, so sleep gets no argument`;
    } else if (script !== undefined && shells < DEEPEST_SHELL && script.length <= LONGEST_SCRIPT) {
      this.#script(script, shells + 1);
    } else {
      this.#other(argv);
    }
  }

  #script(script: string, shells: number): void {
    let depth = 0;
    /** The commands joined by && or ||, which a final & sends to the background together. */
    let chain: { command: ShellCommand; nested: boolean }[] = [];
    for (const command of commandsOf(script, this.#env)) {
      const { words, after } = command;
      for (; OPENS.test(words[0] ?? '') || CONTINUES.test(words[0] ?? ''); words.shift()) {
        if (OPENS.test(words[0] ?? '')) depth++;
      }
      chain.push({ command, nested: depth > 0 });
      if (after === '(') depth++;
      if (after === ')') depth--;
      if (CLOSES.test(words[0] ?? '')) depth--;
      if (after !== ';' && after !== '&') continue;
      for (const link of chain) {
        const [first] = link.command.words;
        const sure = !link.nested && after === ';' && link.command.before !== '||';
        const piped = link.command.before === '|' || link.command.after === '|';
        if (sure && first === 'exit') return;
        if (first === 'case' || first === 'function') return this.#other([UNKNOWN_WORD]);
        if (sure && !piped) this.command(link.command.words, shells);
        else this.#other(link.command.words);
        if (sure && first === 'exec' && link.command.words.length > 1) return;
      }
      chain = [];
    }
    if (chain.length > 0) this.#other([UNKNOWN_WORD]);
  }

  #other(argv: string[]): void {
    const words = withoutPrefixes(argv);
    const text = words.join(' ');
    if (INSTANT.test(words[0]) && !argv.join('').includes(UNKNOWN_WORD)) return;
    if (SIGNALS.test(text)) {
      this.#stopped = true;
      return;
    }
    this.#hook.openEnded = true;
    this.#hook.delayUnknown ||= !this.#stopped;
    this.#stopped ||= !INSTANT.test(words[0]) && MAY_STOP.test(text);
  }
}

/** The program's own name, without its folder, and its arguments. */
function withoutPrefixes(argv: string[]): [string, ...string[]] {
  const nameOf = (word: string) => (/^\w+=/.test(word) ? word : word.slice(word.lastIndexOf('/') + 1));
  const start = argv.findIndex((word) => !PREFIX.test(nameOf(word)));
  return start < 0 ? [''] : [nameOf(argv[start] ?? ''), ...argv.slice(start + 1)];
}

/** GNU's and BusyBox's sleep add up their operands. */
function sleepOf(operands: string[]): number | undefined {
  let totalMs = 0;
  for (const operand of operands) {
    if (/^inf(?:inity)?$/i.test(operand)) return Infinity;
    const [, amount, unit = ''] = /^(\d{1,12}(?:\.\d*)?|\.\d+)([smhd]?)$/.exec(operand) ?? [];
    if (amount === undefined) return undefined;
    totalMs += Math.round(Number(amount) * (UNIT_MS[unit] ?? SECOND));
  }
  return operands.length > 0 ? totalMs : undefined;
}
