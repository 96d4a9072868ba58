import type { Scanner } from './scanner.ts';

const QUOTE = /"/y;
const PLAIN = /[^"\\\n$%]+|\$\$\{|%%\{|[$%](?!\{)/y;
const ESCAPE = /\\(?:[nrt"\\]|u[\da-fA-F]{4}|U[\da-fA-F]{8})/y;
const INTERPOLATION = /[$%]\{/y;
const INSIDE_INTERPOLATION = /[^"{}]+|[{}]/y;
const HEREDOC = /<<-?[\p{ID_Start}_][\p{ID_Continue}-]*\n/uy;
const LINE = /[^\n]*\n|[^\n]+/y;

/** A quoted string or a here-document, if one starts here. Each `${interpolation}` stays as it is written. */
export function readString(scanner: Scanner): string | undefined {
  if (scanner.next === '"') return readQuoted(scanner);
  return scanner.next === '<' ? readHeredoc(scanner) : undefined;
}

function readQuoted(scanner: Scanner): string {
  let value = '';
  scanner.take(QUOTE);
  while (scanner.take(QUOTE) === undefined) {
    const part = scanner.take(PLAIN) ?? readEscape(scanner) ?? readInterpolation(scanner);
    if (part === undefined) throw scanner.problem('this string is not closed on its line: add the quote');
    value += part;
  }
  return value;
}

function readEscape(scanner: Scanner): string | undefined {
  if (scanner.next !== '\\') return undefined;
  const escape = scanner.take(ESCAPE);
  if (escape === undefined) throw scanner.problem('this is not an escape: write \\\\ for a backslash');
  // Nothing that affects a stop is outside the first plane, so such a character may stay escaped.
  return escape[1] === 'U' ? escape : (JSON.parse(`"${escape}"`) as string);
}

function readInterpolation(scanner: Scanner): string | undefined {
  const start = scanner.at;
  if (scanner.take(INTERPOLATION) === undefined) return undefined;
  for (let depth = 1; depth > 0;) {
    const part = scanner.take(INSIDE_INTERPOLATION);
    if (part === '{') depth++;
    else if (part === '}') depth--;
    else if (scanner.next === '') throw scanner.problem('this interpolation is never closed: add }', start);
    else if (part === undefined) scanner.nested(() => readQuoted(scanner));
  }
  return scanner.source.text.slice(start, scanner.at);
}

function readHeredoc(scanner: Scanner): string | undefined {
  const start = scanner.at;
  const marker = scanner.take(HEREDOC)?.replace(/^<<-?/, '').trim();
  if (marker === undefined) return undefined;
  const first = scanner.at;
  for (let line = scanner.take(LINE); line !== undefined; line = scanner.take(LINE)) {
    if (line.trim() !== marker) continue;
    // The newline after the marker is left, to end the attribute.
    const lineStart = scanner.at - line.length;
    scanner.at = lineStart + line.trimEnd().length;
    return scanner.source.text.slice(first, lineStart);
  }
  throw scanner.problem(`this here-document is never closed: end it with a line ${marker}`, start);
}
