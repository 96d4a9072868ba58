// Builds the earlier release from git history, once. It runs before the sandbox, in which npm has no network.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../../support/processes.ts';
import { RELEASE, RELEASE_FOLDER as cwd } from './release.ts';

const complete = join(cwd, '.complete');
if (!existsSync(complete)) {
  console.error(`Building ${RELEASE.version} in ${cwd}`);
  rmSync(cwd, { recursive: true, force: true });
  mkdirSync(cwd, { recursive: true });
  const input = execFileSync('git', ['archive', RELEASE.commit], { cwd: ROOT, maxBuffer: Infinity });
  execFileSync('tar', ['-x'], { cwd, input });
  execFileSync('npm', ['ci'], { cwd, stdio: 'inherit' });
  rmSync(join(cwd, 'node_modules'), { recursive: true });
  writeFileSync(complete, '');
}
