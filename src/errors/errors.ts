/** The command line or an input file is wrong (exit 2). The message names the option or line, and the cure. */
export class UsageError extends Error {}

export function messageOf(error: unknown): string {
  // A connection that fails on every address of a host arrives with no message of its own.
  if (error instanceof AggregateError && error.message === '') return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

/** The `ENOENT`-style code of a failed system call. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}
