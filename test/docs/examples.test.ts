// The examples that need a cluster, a scheduler or a cloud are run by the tests that have one.
import { describe, expect, test } from 'vitest';
import { commandsOf } from '../../src/check/kubernetes/shell.ts';
import { COMMANDS } from '../../src/cli/commands.ts';
import { lastcall } from '../support/processes.ts';
import { examplesOf, PAGES } from './examples.ts';

/** Each `lastcall COMMAND ...` of an example, as its words from the command on. */
function callsIn(example) {
  const scripts = [example, ...Array.from(example.matchAll(/\$\(([^()]*)\)/g), ([, inner]) => inner)];
  const commands = scripts.flatMap((script) => Array.from(commandsOf(script, {}), ({ words }) => words));
  return commands.flatMap((words) => {
    const at = words.findIndex(
      (word, index) => word === 'lastcall' && [undefined, '--', 'npx', 'kubectl'].includes(words[index - 1]),
    );
    return at < 0 ? [] : [words.slice(at + 1)];
  });
}

const CALLS = PAGES.flatMap((page) =>
  examplesOf(page).flatMap(({ command }) => callsIn(command).map((words) => ({ page, words }))),
);

describe.concurrent('the examples of every page', () => {
  test('call only commands that exist', () => {
    const names = ['--help', '--version', ...COMMANDS.map(({ name }) => name)];
    expect(CALLS.length).toBeGreaterThan(20);
    expect(CALLS.filter(({ words }) => !names.includes(words[0]))).toEqual([]);
  });

  test.for(COMMANDS.map(({ name }) => name))('give %s only options that its help lists', async (name) => {
    // doctor's help refers to the agent's.
    const helps = await Promise.all(
      (name === 'doctor' ? [name, 'agent'] : [name]).map((each) => lastcall([each, '--help'])),
    );
    const listed = new Set(
      helps
        .map(({ stdout }) => stdout)
        .join()
        .match(/(?<![\w-])--?[a-zA-Z][\w-]*/g),
    );
    const unlisted = CALLS.filter(({ words }) => words[0] === name).flatMap(({ page, words }) => {
      const own = words.slice(0, [...words, '--'].indexOf('--'));
      const options = own.filter((word) => /^--?[a-zA-Z]/.test(word)).map((word) => word.split('=')[0]);
      return options.filter((option) => !listed.has(option)).map((option) => `${page}: ${option}`);
    });
    expect(unlisted).toEqual([]);
  });
});
