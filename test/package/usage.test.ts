import { expect, test } from 'vitest';
import { lastcall } from '../support/processes.ts';

test.concurrent.for([
  ['stauts', 'unknown command stauts: did you mean status?'],
  ['frobnicate', 'unknown command frobnicate: lastcall --help lists them all'],
  [
    '--context x status',
    'unknown option --context: options go after the command, as in lastcall status --context NAME',
  ],
  ['status --kubeconfg x', 'unknown option --kubeconfg: did you mean --kubeconfig?'],
  ['status --frobnicate', 'unknown option --frobnicate: lastcall status --help lists them all'],
  ['status node-1', 'status takes only options: see lastcall status --help'],
  ['status --context', '--context needs a value: --context <name>'],
  ['status -o yaml', "--output: 'yaml' is not one of text, json"],
  ['gc --delete-delay 5x', '--delete-delay: "5x" is not a duration: write it like 90s, 1h30m or 250ms'],
])('lastcall %s is refused in one line, with the cure', async ([line, message]) => {
  expect(await lastcall(line.split(' '))).toMatchObject({
    code: 2,
    stdout: '',
    stderr: `error: ${message}\n`,
  });
});
