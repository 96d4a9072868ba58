import * as fs from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { codeOf } from '../errors/errors.ts';

/** The folder takes no new file, or the file is a mount point, as a single file in a container is. */
const CANNOT_RENAME = ['EACCES', 'EPERM', 'EROFS', 'EBUSY'];

/**
 * Writes a file so that a reader, a crash or a full disk meets the old content or the new, never a part.
 * Links to it, its mode and (for root) its owner stay. What no rename can replace is written in place.
 */
export function replaceFile(path: string, content: string): void {
  const old = fs.statSync(path, { throwIfNoEntry: false });
  // A pipe or a device, such as /dev/stdout.
  if (old && !old.isFile()) return fs.writeFileSync(path, content);
  // A rename would get past a file's being read-only.
  if (old) fs.accessSync(path, fs.constants.W_OK);
  try {
    writeAndRename(followLinks(path), content, old);
  } catch (error) {
    if (!old || !CANNOT_RENAME.includes(codeOf(error) ?? '')) throw error;
    fs.writeFileSync(path, content);
  }
}

function writeAndRename(path: string, content: string, old: fs.Stats | undefined): void {
  const draft = join(dirname(path), `.lastcall-${crypto.randomUUID()}.tmp`);
  const descriptor = fs.openSync(draft, 'wx', old?.mode);
  try {
    if (old && process.getuid?.() === 0) fs.fchownSync(descriptor, old.uid, old.gid);
    if (old) fs.fchmodSync(descriptor, old.mode);
    fs.writeFileSync(descriptor, content);
    fs.fsyncSync(descriptor);
    fs.renameSync(draft, path);
  } finally {
    fs.closeSync(descriptor);
    fs.rmSync(draft, { force: true });
  }
}

/** Unlike `realpath`, it also follows a link to a file that is not there yet. */
function followLinks(path: string): string {
  if (!fs.lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()) return path;
  return followLinks(resolve(fs.realpathSync(dirname(path)), fs.readlinkSync(path)));
}
