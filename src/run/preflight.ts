import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import { BUDGET_VARIABLES } from '../budget/environment.ts';
import type { Path } from '../lib/input/document.ts';
import { bareNumberWarning } from './bare-numbers.ts';
import { deadlineWarning } from './deadline.ts';
import type { Group } from './group.ts';
import type { GroupFile, ServiceEntry } from './schema.ts';
import { programOf } from './shell.ts';

/** The keys that lead to something that would not start, and why. */
export type StartProblem = [path: Path, reason: string];

/** Where a program is looked for when there is no PATH. */
const DEFAULT_PATH = '/usr/bin:/bin';

/** Finds the programs and folders that are missing, so that no task starts in a group that cannot run. */
export function* startProblemsOf(file: GroupFile, env: NodeJS.ProcessEnv): Generator<StartProblem> {
  yield* inServices(file.services, [], env);
  for (const [name, { command, cwd, env: own, services }] of Object.entries(file.tasks)) {
    const at = ['tasks', name];
    if (cwd !== undefined && kindOf(cwd) !== 'folder') {
      yield [[...at, 'cwd'], `there is no folder ${resolve(cwd)}: create it, or name another`];
    }
    const reason = whyNotRunnable(command, own?.PATH ?? env.PATH, cwd);
    if (reason) yield [[...at, 'command'], reason];
    yield* inServices(services, at, env);
  }
}

const AS_INIT =
  'lastcall is process 1 and cannot collect orphaned processes, so they would pile up as zombies: ' +
  'start it under an init, such as tini or docker run --init';

/** What is allowed, but probably not what the user wants. */
export function startUpWarnings(
  group: Group,
  { pid, env }: { pid: number; env: NodeJS.ProcessEnv },
): string[] {
  const warnings = [
    pid === 1 ? AS_INIT : undefined,
    ...Object.values(BUDGET_VARIABLES).map((name) => bareNumberWarning(name, env[name])),
    deadlineWarning(group, env),
  ];
  return warnings.filter((warning) => warning !== undefined);
}

function* inServices(
  services: ServiceEntry[] | undefined,
  at: string[],
  env: NodeJS.ProcessEnv,
): Generator<StartProblem> {
  for (const [index, service] of (services ?? []).entries()) {
    if (service.provider !== 'exec') continue;
    for (const key of ['register', 'withdraw'] as const) {
      const reason = service[key] && whyNotRunnable(service[key], env.PATH);
      if (reason) yield [[...at, 'services', index, key], reason];
    }
  }
}

export function whyNotRunnable(
  command: readonly string[],
  path: string = DEFAULT_PATH,
  cwd = '.',
): string | undefined {
  const program = programOf(command);
  const isPath = program.includes('/');
  const kinds = (isPath ? [''] : path.split(delimiter)).map((folder) =>
    kindOf(resolve(cwd, folder, program)),
  );
  if (kinds.includes('program')) return undefined;
  const shown = JSON.stringify(program);
  if (kinds.includes('file')) return `${shown} is not executable: chmod +x it, or put its interpreter first`;
  if (/\s/.test(program)) return `there is no program ${shown}: give each argument separately, or use sh -c`;
  if (isPath) return `there is no program at ${resolve(cwd, program)}: correct the path`;
  return `there is no program ${shown} on PATH: install it, or give its full path`;
}

function kindOf(path: string): 'program' | 'file' | 'folder' | 'missing' {
  let kind: 'file' | 'missing' = 'missing';
  try {
    if (statSync(path).isDirectory()) return 'folder';
    kind = 'file';
    accessSync(path, constants.X_OK);
    return 'program';
  } catch {
    return kind;
  }
}
