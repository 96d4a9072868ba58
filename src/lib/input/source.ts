import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { createReadStream, readFileSync, statSync } from 'node:fs';
import { InputError, unreadable } from './problem.ts';

const MIB = 2 ** 20;
/** Just under the longest string that Node can hold. */
const LARGEST_INPUT = 500 * MIB;

/** The text of one file, and where its lines start. */
export class Source {
  readonly file: string;
  readonly text: string;
  /** Lines are mostly asked for in the order of the file, so counting goes on from the last one. */
  #offset = 0;
  #line = 1;

  constructor(file: string, text: string) {
    this.file = file;
    this.text = text.includes('\r') ? text.replaceAll(/\r\n?/g, '\n') : text;
  }

  lineAt(offset: number): number {
    const step = Math.sign(offset - this.#offset);
    const between = this.text.slice(Math.min(offset, this.#offset), Math.max(offset, this.#offset));
    for (let at = between.indexOf('\n'); at >= 0; at = between.indexOf('\n', at + 1)) this.#line += step;
    this.#offset = offset;
    return this.#line;
  }

  problemAt(offset: number, reason: string): InputError {
    return new InputError(this.file, this.lineAt(offset), reason);
  }
}

/** Reads a file, or the stream that goes by that name. */
export async function readSource(file: string, stream?: AsyncIterable<Buffer>): Promise<Source> {
  try {
    const bytes = stream ? await readBounded(stream) : await readPath(file);
    return new Source(file, decodeText(bytes));
  } catch (error) {
    throw unreadable(file, error);
  }
}

/** UTF-8, unless a byte order mark says UTF-16, which is what Windows PowerShell writes. */
export function decodeText(bytes: Uint8Array): string {
  return new TextDecoder(getBOMEncoding(bytes) ?? 'utf-8', { fatal: true }).decode(bytes);
}

/** A pipe or a device has no size to check beforehand. */
async function readPath(file: string): Promise<Buffer> {
  const stats = statSync(file);
  if (!stats.isFile()) return readBounded(createReadStream(file));
  requireSize(stats.size);
  return readFileSync(file);
}

function requireSize(size: number): void {
  if (size > LARGEST_INPUT) throw new Error(`this is over ${LARGEST_INPUT / MIB} MiB: split it`);
}

async function readBounded(stream: AsyncIterable<Buffer>): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    requireSize(size);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks, size);
}
