import { isRecord, type Path } from '../lib/input/document.ts';
import type { StartProblem } from './preflight.ts';
import type { GroupFile } from './schema.ts';
import { isScript } from './shell.ts';

/** `${...}`, `$NAME`, `$a_name` or `$(NAME)`, with or without the second `$` that escapes it. `$word` is plain text. */
const REFERENCE = /\$?\$(?:\{[^}]*\}?|[A-Z][A-Z\d]*\b|(?:[A-Za-z][A-Za-z\d]*)?_\w*|\([A-Z_][A-Z\d_]*\))/g;
const SUPPORTED = /^\$(?:(\w+)|\{([A-Za-z_]\w*)(?:(:?-)([^$}]*))?\})$/;

const COMMAND_KEYS = new Set<unknown>(['command', 'register', 'withdraw']);

/** Expands the variables in a group file's text. One that cannot be expanded is an obstacle, and stays as it is. */
export function expandVariables(
  file: GroupFile,
  inherited: NodeJS.ProcessEnv,
): { file: GroupFile; problems: StartProblem[] } {
  const problems: StartProblem[] = [];

  function expandText(text: string, path: Path, env: NodeJS.ProcessEnv): string {
    return text.replaceAll(REFERENCE, (reference) => {
      if (reference.startsWith('$$')) return reference.slice(1);
      const result = lookUp(reference, env);
      if ('value' in result) return result.value;
      problems.push([path, `${result.problem}. To keep the text as it is, write $$ for its $`]);
      return reference;
    });
  }

  function expand(value: unknown, path: Path, env: NodeJS.ProcessEnv): unknown {
    if (typeof value === 'string') return expandText(value, path, env);
    if (Array.isArray(value)) {
      // A shell expands its own script.
      const isKept = (index: number) => COMMAND_KEYS.has(path.at(-1)) && isScript(value, index);
      return value.map((item: unknown, index) =>
        isKept(index) ? item : expand(item, [...path, index], env),
      );
    }
    if (!isRecord(value)) return value;
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [key, expand(item, [...path, key], env)]),
    );
  }

  const tasks = Object.entries(file.tasks).map(([name, { env: written = {}, ...rest }]) => {
    const path = ['tasks', name];
    // Each variable sees those above it, and the rest of the task sees them all.
    const visible = { ...inherited };
    const env = Object.entries(written).map(([key, text]) => {
      visible[key] = expandText(text, [...path, 'env', key], visible);
      return [key, visible[key]] as const;
    });
    return [name, { ...(expand(rest, path, visible) as typeof rest), env: Object.fromEntries(env) }] as const;
  });
  const services = expand(file.services, ['services'], inherited) as GroupFile['services'];
  return { file: { ...file, services, tasks: Object.fromEntries(tasks) }, problems };
}

/** As in a shell: `:-` gives the default for an empty variable too, and `-` only for an unset one. */
function lookUp(reference: string, env: NodeJS.ProcessEnv): { value: string } | { problem: string } {
  const [, bare, braced, operator, fallback] = SUPPORTED.exec(reference) ?? [];
  const name = bare ?? braced;
  // The text is not shown, since it may be part of a secret.
  if (name === undefined) return { problem: 'a variable is written ${NAME} or ${NAME:-default}' };
  const set = Object.hasOwn(env, name) ? env[name] : undefined;
  const value = operator === ':-' ? set || fallback : (set ?? fallback);
  return value === undefined
    ? { problem: `${name} is not set: set it, or write \${${name}:-default}` }
    : { value };
}
