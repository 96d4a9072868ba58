/** The command line or an input file is wrong (exit 2). The message names the option or line, and the fix. */
export class UsageError extends Error {}

export function messageOf(error: unknown): string {
  // A connection that fails on every address of a host arrives with no message of its own.
  if (error instanceof AggregateError && error.message === '') return messageOf(error.errors[0]);
  const message = error instanceof Error ? error.message : String(error);
  // OpenSSL says so in a line of codes and source paths.
  return codeOf(error) === 'EPROTO' && /wrong version number|packet length too long/.test(message)
    ? 'it does not answer in TLS, so its address may be http:// and not https://'
    : message;
}

/** The `ENOENT`-style code of a failed system call. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}
