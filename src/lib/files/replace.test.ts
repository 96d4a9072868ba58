import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratchFolder, start } from '../../../test/support/processes.ts';
import { replaceFile } from './replace.ts';

test('a reader of the old file keeps all of it, and the new one has its mode', () => {
  const folder = scratchFolder();
  const file = join(folder, 'report');
  replaceFile(file, 'old');
  fs.chmodSync(file, 0o660);
  const reader = fs.openSync(file);
  replaceFile(file, 'new');
  expect([fs.readFileSync(reader, 'utf8'), fs.readFileSync(file, 'utf8')]).toEqual(['old', 'new']);
  fs.closeSync(reader);
  expect(fs.statSync(file).mode & 0o777).toBe(0o660);
  expect(fs.readdirSync(folder)).toEqual(['report']);
});

test('a link stays a link, whether or not its file exists', () => {
  const folder = scratchFolder();
  fs.symlinkSync('target', join(folder, 'link'));
  for (const content of ['first', 'second']) {
    replaceFile(join(folder, 'link'), content);
    expect(fs.readFileSync(join(folder, 'target'), 'utf8')).toBe(content);
  }
});

test('a pipe is written to, not replaced', async () => {
  const pipe = join(scratchFolder(), 'pipe');
  await start('mkfifo', [pipe]).exited;
  const reader = start('cat', [pipe]);
  replaceFile(pipe, 'through');
  expect((await reader.exited).stdout).toBe('through');
});
