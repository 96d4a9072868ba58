/** Something that would go wrong at the next scale-in. */
export interface Finding {
  rule: string;
  /** `error`: it will fail. `warning`: a feature is lost, or it may fail. `info`: what could not be known. */
  severity: 'error' | 'warning' | 'info';
  /** What it is about, such as `group workers`. */
  object: string;
  message: string;
  fix: string;
}

const MOST_NAMED = 3;

/** `a, b, c and 4 more`. */
export function listSome(names: readonly string[]): string {
  const more = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : '';
  return names.slice(0, MOST_NAMED).join(', ') + more;
}

/** A name as one word of a shell command, since fixes are pasted into a shell. */
export function shellWord(name: string): string {
  return /^[\w./:@=,-]+$/.test(name) ? name : `'${name.replaceAll("'", String.raw`'\''`)}'`;
}
