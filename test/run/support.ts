import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, scratchFolder, startLastcall } from '../support/processes.ts';

export const backend = (name, port) => [
  process.execPath,
  join(ROOT, 'test/run/fixtures/backend.mjs'),
  name,
  `${port}`,
];

export const sh = (script) => ['sh', '-c', script];

/** Says `up`, then waits for a signal. `traps` are shell commands. */
export const waiting = (traps = ':') => sh(`${traps}; echo up; while :; do sleep 1 & wait $!; done`);

/** Saves a group, given as an object or as text. */
export function groupFile(group) {
  const path = join(scratchFolder(), 'group.yaml');
  writeFileSync(path, typeof group === 'string' ? group : JSON.stringify(group, undefined, 2));
  return path;
}

export const startGroup = (group, args = [], options = {}) =>
  startLastcall(['run', '-f', groupFile(group), ...args], options);

export const startCommand = (args, command, options = {}) =>
  startLastcall(['run', ...args, '--', ...command], options);

/** What `-o json` printed last. */
export const resultIn = (stdout) => JSON.parse(stdout.trimEnd().split('\n').at(-1));

/** A zombie has ended, whether or not anybody collects it. */
export function isRunning(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}
