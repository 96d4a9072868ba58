import { basename } from 'node:path';
import { documented, given, wholeSeconds, type Figure } from '../../budget/figure.ts';
import { InputError } from '../../lib/input/problem.ts';
import type { Source } from '../../lib/input/source.ts';
import { HOUR, MINUTE, SECOND } from '../../lib/time/duration.ts';
import { ignoredBy } from '../finding.ts';
import { splitAssignments, variablesInFile, type ManagedService } from './service.ts';

/** One `Key=value` of a [Service] section. */
interface Directive {
  key: string;
  value: string;
  file: string;
  line: number;
}

const DEFAULT_TIMEOUT = documented(90, "systemd's usual DefaultTimeoutStopSec");
const WORD = /(?:"(?:[^"\\]|\\.)*"|'[^']*'|\S)+/g;
const QUOTED = /"((?:[^"\\]|\\.)*)"|'([^']*)'/g;
const VARIABLE = /\$\$|\$\{(\w+)\}/g;
const CONTAINER_CLIENT = /(?:^|\/)(?:docker|podman|nerdctl)$/;
const TIME_SPAN = /\s*(\d+(?:\.\d+)?|\.\d+)\s*([a-zµμ]*)/gy;
const UNITS: [names: RegExp, ms: number][] = [
  [/^(?:[uµμ]s|usec)$/, 1e-3],
  [/^(?:ms|msec)$/, 1],
  [/^(?:s|sec|seconds?)?$/, SECOND],
  [/^(?:m|min|minutes?)$/, MINUTE],
  [/^(?:h|hr|hours?)$/, HOUR],
  [/^(?:d|days?)$/, 24 * HOUR],
  [/^(?:w|weeks?)$/, 7 * 24 * HOUR],
];

/** The service of a unit file and its drop-ins, in the order in which systemd applies them. */
export function systemdServiceIn(unit: Source, dropIns: Source[]): ManagedService | undefined {
  const directives = [unit, ...dropIns].flatMap(directivesIn);
  if (directives.length === 0) return undefined;
  const last = (...keys: string[]) => directives.findLast(({ key }) => keys.includes(key));
  // An empty value clears the list so far.
  const all = (wanted: string) => {
    const values = directives.filter(({ key }) => key === wanted).map(({ value }) => value);
    return values.slice(values.lastIndexOf('') + 1);
  };
  const line = directives.findLast(({ key, file }) => key === 'ExecStart' && file === unit.file)?.line ?? 1;
  const lineOf = (directive: Directive | undefined) =>
    directive?.file === unit.file ? directive.line : line;

  const env = splitAssignments(all('Environment').flatMap(wordsOf));
  const envFiles = all('EnvironmentFile').map((path) => variablesInFile(path.replace(/^-/, '')));
  for (const variables of envFiles) Object.assign(env, variables);
  const command = (all('ExecStart').at(-1) ?? '').replace(/^[-@:+!]+/, '');
  const argv = wordsOf(command).flatMap((word) => expanded(word, env));

  const timeout = last('TimeoutStopSec', 'TimeoutSec');
  const inDropIn = timeout && timeout.file !== unit.file ? ` in ${timeout.file}` : '';
  const killMode = last('KillMode');
  // ExecStop may do the signalling, and a container's processes are not in the unit's control group.
  const signalsAll =
    (killMode?.value || 'control-group') === 'control-group' &&
    all('ExecStop').length === 0 &&
    !CONTAINER_CLIENT.test(argv[0] ?? '');
  const name = unit.file === '-' ? 'stdin' : basename(unit.file);
  return {
    object: `unit/${name}`,
    name,
    file: unit.file,
    line,
    ignored: ignoredBy(...all('X-Lastcall-Ignore')),
    launch: { argv, env },
    killTime: {
      name,
      time: timeout?.value ? timeoutOf(timeout) : DEFAULT_TIMEOUT,
      line: lineOf(timeout),
      certain: Boolean(timeout?.value),
      settingFor: (ms) => `TimeoutStopSec=${wholeSeconds(ms)}${inDropIn}`,
    },
    signalsAll: signalsAll ? { line: lineOf(killMode) } : undefined,
    unreadVariables: envFiles.includes(undefined),
  };
}

function directivesIn({ file, text }: Source): Directive[] {
  const directives: Directive[] = [];
  let section = '';
  let continued: Directive | undefined;
  for (const [index, written] of text.split('\n').entries()) {
    const line = written.trim();
    if (line.startsWith('#') || line.startsWith(';')) continue;
    const content = line.replace(/\\$/, ' ');
    const equals = content.indexOf('=');
    let directive = continued;
    if (directive) directive.value += content;
    else if (line.startsWith('[')) section = line;
    else if (equals > 0) {
      directive = {
        key: content.slice(0, equals).trim(),
        value: content.slice(equals + 1),
        file,
        line: index + 1,
      };
      if (section === '[Service]') directives.push(directive);
    }
    continued = line.endsWith('\\') ? directive : undefined;
  }
  return directives.map((directive) => ({ ...directive, value: directive.value.trim() }));
}

function wordsOf(text: string): string[] {
  const unquote = (_: string, double?: string, single?: string) =>
    single ?? double?.replaceAll(/\\(.)/g, '$1') ?? '';
  return (text.match(WORD) ?? []).map((word) => word.replaceAll(QUOTED, unquote));
}

/** `$NAME` as a whole word is split into words, and `${NAME}` is not. What is not set here stays as it is written. */
function expanded(word: string, env: Record<string, string>): string[] {
  const valueOf = (name: string) => (Object.hasOwn(env, name) ? env[name] : undefined);
  if (/^\$\w+$/.test(word)) return wordsOf(valueOf(word.slice(1)) ?? word);
  return [word.replaceAll(VARIABLE, (written, name?: string) => (name ? (valueOf(name) ?? written) : '$'))];
}

function timeoutOf({ key, value, file, line }: Directive): Figure {
  let ms = 0;
  let read = 0;
  for (const [span, amount, unit = ''] of value.matchAll(TIME_SPAN)) {
    ms += Number(amount) * (UNITS.find(([names]) => names.test(unit))?.[1] ?? Number.NaN);
    read += span.length;
  }
  if (value !== 'infinity' && (read < value.length || Number.isNaN(ms))) {
    const fix = /[$%{][{%]/.test(value)
      ? 'this is a template, so render it first'
      : 'write it like 90s or 2min';
    throw new InputError(file, line, `${key} is not a time span: ${fix}`);
  }
  // Zero, like infinity, turns the timeout off.
  return given(ms || Infinity, key);
}
