import { formatPath, isRecord, problemAt, type Document, type Path } from '../lib/input/document.ts';
import { InputError } from '../lib/input/problem.ts';
import { onlyDocument } from '../lib/input/read.ts';
import { readSource, type Source } from '../lib/input/source.ts';
import { problemsIn, validated } from '../lib/input/validate.ts';
import { harmless } from '../lib/timeline/text.ts';
import { bareNumberWarnings } from './bare-numbers.ts';
import { startProblemsOf, type StartProblem } from './preflight.ts';
import { groupFileSchema, type GroupFile, type TaskEntry } from './schema.ts';
import { serviceOf } from './service.ts';
import { expandVariables } from './variables.ts';
import { withVerbatimWords } from './verbatim.ts';

export interface LoadedGroupFile {
  file: GroupFile;
  /** Why it cannot run on this machine, each with its line. */
  errors: string[];
  warnings: string[];
}

const MOST_PROBLEMS_SHOWN = 50;

/** Reads a group file to run it here. Throws an `InputError` if it could not run anywhere. */
export async function loadGroupFile(path: string, env: NodeJS.ProcessEnv): Promise<LoadedGroupFile> {
  const { file: written, document } = groupFileIn(await readSource(path));
  const { file, problems } = expandVariables(written, env);
  // A program whose name lacks a variable would only be reported twice.
  if (problems.length === 0) problems.push(...startProblemsOf(file, env));
  return {
    file,
    errors: problems.slice(0, MOST_PROBLEMS_SHOWN).map((it) => harmless(located(document, it).message)),
    warnings: bareNumberWarnings(withoutExtensions(document.value)),
  };
}

/** `run` and `check` both read through this, so that each refuses what the other does. */
export function groupFileIn(source: Source): { file: GroupFile; document: Document } {
  const document = onlyDocument(source);
  // The first reading refuses what the second would take for text, such as a variable with no value.
  parseGroupFile(document);
  const file = parseGroupFile({ ...document, value: withVerbatimWords(document.value, source.text) });
  return { file, document };
}

/** Throws one `InputError` that lists everything that is wrong, line by line. */
export function parseGroupFile(written: Document): GroupFile {
  const document = { ...written, value: withoutExtensions(written.value) };
  throwAll(problemsIn(groupFileSchema, document));
  const file = validated(groupFileSchema, document);
  throwAll([...contradictions(file)].map((it) => located(document, it)));
  return file;
}

function throwAll([first, ...others]: InputError[]): void {
  if (!first) return;
  const lines = [first.reason, ...others.slice(0, MOST_PROBLEMS_SHOWN - 1).map(({ message }) => message)];
  if (lines.length <= others.length) lines.push(`and ${others.length + 1 - lines.length} more`);
  throw new InputError(first.file, first.line, lines.map(harmless).join('\n'));
}

function located(document: Document, [path, reason]: StartProblem): InputError {
  return problemAt(document, path, `${formatPath(path)}: ${reason}`);
}

/** Drops `x-` keys, which hold YAML anchors and other tools' settings. The names of tasks and variables stay. */
function withoutExtensions(value: unknown, path: Path = []): unknown {
  if (Array.isArray(value)) return value.map((item, index) => withoutExtensions(item, [...path, index]));
  if (!isRecord(value)) return value;
  const key = path.at(-1);
  if (path.length > 2 && (key === 'env' || key === 'meta')) return value;
  const holdsNames = path.length === 1 && key === 'tasks';
  const kept = Object.entries(value).filter(([name]) => holdsNames || !name.startsWith('x-'));
  return Object.fromEntries(kept.map(([name, item]) => [name, withoutExtensions(item, [...path, name])]));
}

const MEANINGLESS_AFTER_STOP = ['services', 'shutdown_delay', 'kill_signal', 'restart', 'restart_signal'];

function* contradictions(file: GroupFile): Generator<StartProblem> {
  const tasks: [string, TaskEntry][] = Object.entries(file.tasks);
  if (tasks.every(([, task]) => task.lifecycle))
    yield [['tasks'], 'needs a main task: add one with no lifecycle'];
  const [leader] = tasks.find(([, task]) => task.leader) ?? [];
  for (const [name, task] of tasks) {
    const at = (...keys: string[]) => ['tasks', name, ...keys];
    if (task.leader && name !== leader)
      yield [at('leader'), `${leader} is already the leader: keep one leader`];
    if (task.leader && task.lifecycle)
      yield [at('leader'), 'only a main task can lead: remove its lifecycle'];
    if (task.port !== undefined && !(task.lifecycle?.hook === 'prestart' && task.lifecycle.sidecar))
      yield [
        at('port'),
        'only a prestart sidecar is waited for: remove it, or move it into one of the services',
      ];
    if (task.lifecycle?.hook !== 'poststop') continue;
    if (task.lifecycle.sidecar)
      yield [at('lifecycle', 'sidecar'), 'a poststop task cannot be a sidecar: remove this key'];
    for (const key of MEANINGLESS_AFTER_STOP) {
      if (key in task) yield [at(key), 'a poststop task runs once, after the stop: remove this key'];
    }
  }
  const owners = [
    { path: [], ...file },
    ...tasks.map(([name, task]) => ({ path: ['tasks', name], ...task })),
  ];
  const seen = new Set<string>();
  for (const { path, services = [] } of owners) {
    for (const [index, entry] of services.entries()) {
      // One server can be behind several HAProxy instances.
      const name = serviceOf(entry).name;
      const identity = entry.provider === 'haproxy' ? `${name} ${entry.socket}` : name;
      if (seen.has(identity))
        yield [[...path, 'services', index], `${name} is there twice: remove or rename one`];
      seen.add(identity);
    }
  }
}
