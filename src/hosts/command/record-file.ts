import { createHash } from 'node:crypto';
import {
  accessSync,
  constants,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { messageOf, UsageError } from '../../lib/errors/errors.ts';

/** Not the temporary folder, where any user could plant a record that makes the agent run its command. */
const DEFAULT_FOLDER = '/run/lastcall';

/** Keeps the termination record across a restart of the agent, but not across a reboot. */
export class RecordFile {
  readonly #path: string;

  /** Each command has its own file, so that several agents can share a machine. */
  constructor(instanceId: string, command: readonly string[], env: NodeJS.ProcessEnv) {
    // systemd separates several folders with colons.
    const folder = env.RUNTIME_DIRECTORY?.split(':')[0] || DEFAULT_FOLDER;
    const name = createHash('sha256')
      .update(JSON.stringify([instanceId, command]))
      .digest('hex');
    this.#path = join(folder, `${name.slice(0, 16)}.json`);
    try {
      mkdirSync(folder, { recursive: true, mode: 0o700 });
      accessSync(folder, constants.W_OK);
    } catch (error) {
      throw new UsageError(
        `--undo-command needs a folder in which to note that the command has run: ${messageOf(error)}. ` +
          'Set RUNTIME_DIRECTORY to one that the agent can write to',
      );
    }
  }

  /** A record from before the last boot is ignored, since the boot has started the service again. */
  read(bootedAt: number): string | undefined {
    const writtenAt = statSync(this.#path, { throwIfNoEntry: false })?.mtimeMs ?? -Infinity;
    return writtenAt > bootedAt ? readFileSync(this.#path, 'utf8') : undefined;
  }

  /** With no record, removes the file. */
  write(record: string | undefined): void {
    // Unlike `replaceFile`'s drafts this has one name, so the next agent can clear what a killed one left.
    const draft = `${this.#path}.new`;
    if (record === undefined) {
      for (const path of [draft, this.#path]) rmSync(path, { force: true });
    } else {
      writeFileSync(draft, record, { mode: 0o600 });
      renameSync(draft, this.#path);
    }
  }
}
