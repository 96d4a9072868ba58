/** Controls, line breaks and the marks that reorder text: a name must not move the cursor or pose as another. */
const UNSAFE = /[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;
const INVISIBLE = /[\p{Mn}\p{Me}\p{Cf}]/u;
const WIDE =
  /[\p{Emoji_Presentation}\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6f\uff00-\uff60\uffe0-\uffe6\u{20000}-\u{3fffd}]/u;

export function harmless(text: string): string {
  return text.replaceAll(/[\t\r\n]+/g, ' ').replaceAll(UNSAFE, '\ufffd');
}

/** How many columns of a terminal the text takes. */
export function widthOf(text: string): number {
  let width = 0;
  for (const character of text) width += INVISIBLE.test(character) ? 0 : WIDE.test(character) ? 2 : 1;
  return width;
}

export function pad(text: string, width: number): string {
  return text + ' '.repeat(Math.max(width - widthOf(text), 0));
}

/** Leaves out the middle, because the names of one workload's pods differ at the end. */
export function shorten(text: string, width: number): string {
  if (widthOf(text) <= width) return text;
  const characters = Array.from(text);
  const head = leading(characters, Math.floor(width / 2)).join('');
  const tail = leading(characters.toReversed(), width - widthOf(head) - 1).toReversed();
  return `${head}…${tail.join('')}`;
}

/** Breaks between words into at most that many lines, and shortens the last. */
export function wrap(text: string, width: number, mostLines: number): string[] {
  if (mostLines === 1 || widthOf(text) <= width) return [shorten(text, width)];
  const fitting = leading(Array.from(text), width).join('');
  const space = text.lastIndexOf(' ', fitting.length);
  const line = space > 0 ? text.slice(0, space) : fitting;
  return [line, ...wrap(text.slice(line.length).trimStart(), width, mostLines - 1)];
}

function leading(characters: string[], width: number): string[] {
  let used = 0;
  const firstTooMany = characters.findIndex((character) => (used += widthOf(character)) > width);
  return firstTooMany < 0 ? characters : characters.slice(0, firstTooMany);
}

/** Such as `1 request` or `2 requests`. */
export function counted(amount: number, one: string, many: string = `${one}s`): string {
  return `${amount} ${amount === 1 ? one : many}`;
}

/** One line for each row, with the columns lined up. */
export function tableLines(rows: readonly (readonly string[])[]): string[] {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((widest, row) => Math.max(widest, widthOf(row[column] ?? '')), 0),
  );
  const padded = rows.map((row) => row.map((cell, column) => pad(cell, widths[column] ?? 0)));
  return padded.map((row) => row.join('   ').trimEnd());
}
