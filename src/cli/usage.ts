/** Wide enough for most options to take one line. */
export const HELP_COLUMNS = 110;

/** Commander's error as one line that ends in the fix. */
export function usageLine(complaint: string, command: string | undefined): string {
  const help = `lastcall ${command === undefined ? '' : `${command} `}--help`;
  // What follows an = may be a secret.
  const [, kind, name, guess] =
    /^error: unknown (option|command) '([^=]*?)(?:=.*)?'(?:\n\(Did you mean (.*)\?\))?/s.exec(complaint) ??
    [];
  if (kind !== undefined) {
    const otherwise =
      kind === 'option' && command === undefined
        ? 'options go after the command, as in lastcall status --context NAME'
        : `${help} lists them all`;
    return `error: unknown ${kind} ${name}: ${guess === undefined ? otherwise : `did you mean ${guess}?`}\n`;
  }
  return complaint
    .replace(/^error: too many arguments.*/, `error: ${command} takes only options: see ${help}`)
    .replace(/^error: option '(?:-\w, )?(\S+) (.*)' argument missing/, 'error: $1 needs a value: $1 $2')
    .replace(
      /^error: option '(?:-\w, )?(\S+) [^']*' argument ('.*') is invalid\. Allowed choices are (.*)\./,
      'error: $1: $2 is not one of $3',
    )
    .replace(/^error: option '(?:-\w, )?(\S+) [^']*' argument '.*?' is invalid\./, 'error: $1:');
}
