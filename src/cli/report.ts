import { Option } from 'commander';
import { accessSync, constants, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { codeOf, messageOf, UsageError } from '../lib/errors/errors.ts';
import { replaceFile } from '../lib/files/replace.ts';
import type { Page } from '../lib/timeline/html.ts';
import { drawTimeline, PLAIN, type Screen } from '../lib/timeline/terminal.ts';
import type { Timeline } from '../lib/timeline/timeline.ts';
import { parsedBy } from './options.ts';

const OBSTACLES: Record<string, string> = {
  ENOENT: 'its folder does not exist: create it, or choose another',
  ENOTDIR: 'part of its path is a file, not a folder',
  EACCES: 'permission is denied: choose a place that this user can write',
  EROFS: 'the file system is read-only: choose another place',
};

/** `--report FILE`. A path that cannot be written is refused as it is parsed, before any work starts. */
export function reportOption(): Option {
  return new Option('--report <file>', 'write the timeline as one self-contained HTML page').argParser(
    parsedBy(writablePath),
  );
}

/** Writes the page if `--report` asked for one. */
export async function writeReport(path: string | undefined, page: Page): Promise<void> {
  if (path === undefined) return;
  const { renderPage } = await import('../lib/timeline/html.ts');
  try {
    replaceFile(path, renderPage(page));
  } catch (error) {
    throw new Error(`the report ${path} was not written: ${obstacleOf(error)}`, { cause: error });
  }
}

/** Draws a timeline to suit the stream: standard output for a result, standard error beside other output. */
export function showTimeline(timeline: Timeline, stream: NodeJS.WriteStream = process.stdout): void {
  stream.write(`${drawTimeline(timeline, screenOf(stream))}\n`);
}

export function screenOf({ isTTY, columns }: NodeJS.WriteStream): Screen {
  const { NO_COLOR, TERM } = process.env;
  // A terminal that was never given a size, as in some containers, reports no columns.
  return isTTY ? { width: columns || 80, color: !NO_COLOR && TERM !== 'dumb' } : PLAIN;
}

/** It does not open the file, so an earlier report survives a command that fails before it has a new one. */
export function writablePath(written: string): string {
  const path = resolve(written);
  try {
    const existing = statSync(path, { throwIfNoEntry: false });
    if (existing?.isDirectory() || written.endsWith('/')) {
      throw new Error('it is a folder: name a file, such as timeline.html');
    }
    accessSync(existing ? path : `${dirname(path)}/`, constants.W_OK);
  } catch (error) {
    throw new UsageError(`it cannot be written, because ${obstacleOf(error)}`, { cause: error });
  }
  return path;
}

function obstacleOf(error: unknown): string {
  return OBSTACLES[codeOf(error) ?? ''] ?? messageOf(error);
}
