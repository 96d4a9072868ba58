import { codeOf, messageOf, UsageError } from '../errors/errors.ts';

/** Something is wrong in a file. The reason includes the fix. */
export class InputError extends UsageError {
  readonly file: string;
  readonly line: number | undefined;
  readonly reason: string;

  constructor(file: string, line: number | undefined, reason: string) {
    super(`${file}${line === undefined ? '' : `:${line}`}: ${reason}`);
    this.file = file;
    this.line = line;
    this.reason = reason;
  }
}

const REASONS: Record<string, string> = {
  ENOENT: 'there is no such file',
  ENOTDIR: 'there is no such file',
  EISDIR: 'this is a folder: name a file in it',
  EACCES: 'permission to read it was denied',
  ERR_ENCODING_INVALID_ENCODED_DATA: 'this is not UTF-8 text: save it as UTF-8',
};

export function unreadable(file: string, error: unknown): InputError {
  return new InputError(file, undefined, REASONS[codeOf(error) ?? ''] ?? messageOf(error));
}
