import { readdirSync, realpathSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { codeOf } from '../lib/errors/errors.ts';
import { InputError, unreadable } from '../lib/input/problem.ts';

const READABLE = /\.(?:ya?ml|json|nomad|hcl|service)$/i;

export interface Found {
  file: string;
  /** Somebody asked for this very file, so it must be one that can be checked. */
  named: boolean;
}

/** The files at and under these paths, each once. Hidden folders and `node_modules` are left out. */
export function* filesAt(paths: string[]): Generator<Found | InputError, void, void> {
  const seen = new Set<string>();
  function* visit(path: string, named: boolean): Generator<Found | InputError, void, void> {
    try {
      const stats = statSync(path);
      if (!stats.isDirectory() && !named && !(stats.isFile() && READABLE.test(path))) return;
      // A pipe, as from <(helm template .), has no real path.
      const identity = stats.isFIFO() || stats.isSocket() ? resolve(path) : realpathSync(path);
      if (seen.has(identity)) return;
      seen.add(identity);
      if (!stats.isDirectory()) return yield { file: path, named };
      for (const name of readdirSync(path).toSorted()) {
        if (!name.startsWith('.') && name !== 'node_modules') yield* visit(join(path, name), false);
      }
    } catch (error) {
      if (named && codeOf(error) === 'ENOENT')
        yield new InputError(path, undefined, 'there is no such file or folder');
      // A link that leads nowhere hides nothing.
      else if (named || !['ENOENT', 'ELOOP'].includes(codeOf(error) ?? '')) yield unreadable(path, error);
    }
  }
  for (const path of paths) yield* visit(path, true);
}
