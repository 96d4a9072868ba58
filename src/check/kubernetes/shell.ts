/** Stands for a word that cannot be known without running something. */
export const UNKNOWN_WORD = '\0';

export interface ShellCommand {
  words: string[];
  /** The operators on either side. A newline is `;`, as are the two ends of the script. */
  before: string;
  after: string;
}

const TOKEN = new RegExp(
  [
    String.raw`(?<space>[ \t\r]+|\\\n)`,
    String.raw`(?<redirect>&>>?|[<>]&|>>|[<>])`,
    String.raw`(?<operator>&&|\|\||[;&|()\n])`,
    String.raw`'(?<single>[^']*)'`,
    String.raw`"(?<double>(?:[^"\\]|\\[^])*)"`,
    String.raw`\\(?<escaped>[^])`,
    String.raw`(?<expansion>\$\{[^}]*\}|\$\([^()]*\)|\x60[^\x60]*\x60|\$\w+|\$(?![({]))`,
    String.raw`(?<plain>[^\s;&|()<>'"\\$\x60]+)`,
  ].join('|'),
  'y',
);
const VARIABLE = /\$\{(\w+)(?::?-[^}]*)?\}|\$(\w+)|[$`]/g;

/**
 * Splits a POSIX shell script into simple commands, with quotes removed and variables filled in. Where the
 * script goes beyond that (a here-document, nested substitutions), the last command is an unknown word.
 */
export function* commandsOf(
  script: string,
  env: Record<string, string>,
): Generator<ShellCommand, void, void> {
  const expand = expander(script, env);
  let words: string[] = [];
  let word: string | undefined;
  let redirected = false;
  let before = ';';
  const endWord = () => {
    if (word === undefined) return;
    if (!redirected) words.push(word);
    [word, redirected] = [undefined, false];
  };
  for (let at = 0; at < script.length;) {
    if (script[at] === '#' && word === undefined) {
      at = `${script}\n`.indexOf('\n', at);
      continue;
    }
    TOKEN.lastIndex = at;
    const token = script.startsWith('<<', at) ? undefined : TOKEN.exec(script)?.groups;
    if (!token) return yield { words: [UNKNOWN_WORD], before, after: ';' };
    at = TOKEN.lastIndex;
    const { space, redirect, operator, single, double, escaped, expansion, plain } = token;
    if ((space ?? redirect ?? operator) === undefined) {
      word = (word ?? '') + (single ?? escaped ?? plain ?? expand(double ?? expansion ?? ''));
      continue;
    }
    // The 2 of 2>&1 is a descriptor, not an argument.
    if (redirect && /^\d$/.test(word ?? '')) word = undefined;
    endWord();
    if (redirect) redirected = true;
    // A line may end after && or |.
    if (!operator || (operator === '\n' && words.length === 0 && before !== ')')) continue;
    const after = operator === '\n' ? ';' : operator;
    yield { words, before, after };
    [words, before] = [[], after];
  }
  endWord();
  yield { words, before, after: ';' };
}

function expander(script: string, env: Record<string, string>): (text: string) => string {
  const assigned = new Set(Array.from(script.matchAll(/\b(\w+)=/g), ([, name]) => name));
  return (text) =>
    text.replaceAll(VARIABLE, (_, braced?: string, bare?: string) => {
      const name = braced ?? bare ?? '';
      const value = Object.hasOwn(env, name) && !assigned.has(name) ? env[name] : undefined;
      // Anything else would be split into words, or filled in by the kubelet.
      return value !== undefined && /^[\w.]+$/.test(value) ? value : UNKNOWN_WORD;
    });
}
