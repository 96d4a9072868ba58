import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { until } from '../support/processes.ts';

/** Holds the name of the sandbox's cgroups. */
export const SANDBOX_VARIABLE = 'LASTCALL_TEST_SANDBOX';
export const CNI_PLUGINS = '/usr/lib/cni';

export function ip(line) {
  return execFileSync('ip', line.split(' '), { encoding: 'utf8', stdio: 'pipe' });
}

export function hasCgroupsV1() {
  return hierarchies().some(({ controllers }) => controllers === 'memory');
}

/** The mounted cgroup v1 hierarchies, each with this process's place in it. */
export function hierarchies() {
  return readFileSync('/proc/self/cgroup', 'utf8')
    .trim()
    .split('\n')
    .map((line) => line.split(':'))
    .map(([, controllers, path]) => ({ controllers, folder: controllers.replace('name=', ''), path }))
    .filter(({ folder }) => folder !== '' && existsSync(join('/sys/fs/cgroup', folder)));
}

/** Makes a cgroup of this name below ours in every hierarchy, and gives their folders. */
export function makeCgroups(name) {
  return hierarchies().map(({ folder, path }) => {
    const made = join('/sys/fs/cgroup', folder, path, name);
    mkdirSync(made);
    for (const file of folder === 'cpuset' ? ['cpuset.cpus', 'cpuset.mems'] : []) {
      writeFileSync(join(made, file), readFileSync(join(made, '..', file)));
    }
    return made;
  });
}

/** Waits for their processes to have gone. */
export function removeCgroups(folders) {
  return until(() => folders.every(removeTree), { what: () => `${folders[0]} and its like to be empty` });
}

function removeTree(folder) {
  if (!existsSync(folder)) return true;
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    if (entry.isDirectory()) removeTree(join(folder, entry.name));
  }
  rmdirSync(folder);
  return true;
}
