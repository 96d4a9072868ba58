import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { scratchFolder } from '../../test/support/processes.ts';
import { reportOption, screenOf, writeReport } from './report.ts';

const parse = (path) => reportOption().parseArg(path, undefined);
afterEach(() => vi.unstubAllEnvs());

test.each([
  ['missing/report.html', 'its folder does not exist'],
  ['file/report.html', 'part of its path is a file'],
  ['.', 'it is a folder'],
  ['new/', 'it is a folder'],
])('refuses the path %s', (path, reason) => {
  const folder = scratchFolder();
  writeFileSync(join(folder, 'file'), '');
  expect(() => parse(join(folder, path))).toThrow(reason);
});

test('leaves an earlier report alone until there is a new one', async () => {
  const path = join(scratchFolder(), 'report.html');
  writeFileSync(path, 'earlier');
  expect(readFileSync(parse(path), 'utf8')).toBe('earlier');
  await writeReport(path, { title: 'later', timelines: [] });
  expect(readFileSync(path, 'utf8')).toContain('<title>later</title>');
});

test('says why when the folder has gone in the meantime', async () => {
  const folder = scratchFolder();
  const path = parse(join(folder, 'report.html'));
  rmSync(folder, { recursive: true });
  await expect(writeReport(path, { title: '', timelines: [] })).rejects.toThrow('folder does not exist');
});

test.each([
  [{ isTTY: true, columns: 132 }, '', 'xterm', { width: 132, color: true }],
  [{ isTTY: true, columns: 132 }, '1', 'xterm', { width: 132, color: false }],
  [{ isTTY: true, columns: 0 }, '', 'dumb', { width: 80, color: false }],
  [{}, '', 'xterm', { width: Infinity, color: false }],
])('draws to suit %j with NO_COLOR=%s on %s', (stream, noColor, term, screen) => {
  vi.stubEnv('NO_COLOR', noColor).stubEnv('TERM', term);
  expect(screenOf(stream)).toEqual(screen);
});
