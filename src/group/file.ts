import { formatPath, problemAt, type Document, type Path } from '../input/document.ts';
import type { InputError } from '../input/problem.ts';
import { onlyDocument } from '../input/read.ts';
import { readSource, type Source } from '../input/source.ts';
import { validated } from '../input/validate.ts';
import { groupFileSchema, type GroupFile, type TaskEntry } from './schema.ts';
import { serviceOf } from './service.ts';

export interface LocatedGroupFile {
  file: GroupFile;
  /** The error for something that is found wrong at that key later on. */
  complain: (path: Path, reason: string) => Error;
}

/** Throws an `InputError` with the line and the cure. */
export async function readGroupFile(path: string): Promise<LocatedGroupFile> {
  const source = await readSource(path);
  const document = onlyDocument(source);
  const file = parseGroupFile(document);
  requireExactWords(source, document, document.value, []);
  return { file, complain: (at, reason) => complaint(document, at, reason) };
}

/** Throws an `InputError` with the line and the cure. */
export function parseGroupFile(document: Document): GroupFile {
  const file = validated(groupFileSchema, document);
  for (const [path, reason] of contradictions(file)) throw complaint(document, path, reason);
  return file;
}

function complaint(document: Document, path: Path, reason: string): InputError {
  return problemAt(document, path, `${formatPath(path)}: ${reason}`);
}

const MEANINGLESS_AFTER_STOP = ['services', 'shutdown_delay', 'kill_signal', 'restart', 'restart_signal'];

function* contradictions(file: GroupFile): Generator<[Path, string]> {
  const tasks: [string, TaskEntry][] = Object.entries(file.tasks);
  if (tasks.every(([, task]) => task.lifecycle))
    yield [['tasks'], 'needs a main task: add one with no lifecycle'];
  const [leader] = tasks.find(([, task]) => task.leader) ?? [];
  for (const [name, task] of tasks) {
    const at = (...keys: string[]) => ['tasks', name, ...keys];
    if (task.leader && name !== leader) yield [at('leader'), `${leader} leads already: keep one leader`];
    if (task.leader && task.lifecycle)
      yield [at('leader'), 'only a main task can lead: remove its lifecycle'];
    if (task.lifecycle?.hook !== 'poststop') continue;
    if (task.lifecycle.sidecar)
      yield [at('lifecycle', 'sidecar'), 'a poststop task cannot be one: remove it'];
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

const HOLDS_WORDS = new Set<unknown>(['command', 'env', 'register', 'withdraw', 'tags', 'meta']);

/** YAML reads `1.10` as 1.1 and `0755` as 755. A task must get what was written, or not start. */
function requireExactWords(source: Source, document: Document, value: unknown, path: Path): void {
  if (typeof value === 'object' && value !== null) {
    for (const [key, item] of Object.entries(value)) {
      requireExactWords(source, document, item, [...path, Array.isArray(value) ? Number(key) : key]);
    }
    return;
  }
  // A task may itself be called `env`.
  const isWord = HOLDS_WORDS.has(path.at(-2)) && path.length > 3;
  if (!isWord || typeof value === 'string') return;
  const read = JSON.stringify(value);
  const line = source.text.split('\n', document.lineOf(path)).at(-1) ?? '';
  // On the line of an alias the value is not written out.
  if (line.split(/[\s,:[\]{}]/).some((written) => written === read || written.startsWith('*'))) return;
  throw complaint(document, path, `YAML reads this as ${read}: put it in quotes`);
}
