import { messageOf } from '../../../lib/errors/errors.ts';
import { DataError, TemplateError } from './errors.ts';
import { methodsOf, VARIADIC, type TemplateFunction } from './functions.ts';
import type { Pipeline, Term } from './parse.ts';
import { GoTime } from './time.ts';
import { isTrue, kindOf, Struct, type Value } from './values.ts';

export const LONGEST_OUTPUT = 2 ** 20;

export interface Scope {
  dot: Value;
  /** Innermost last. */
  variables: { name: string; value: Value }[];
  functions: ReadonlyMap<string, TemplateFunction>;
  /** Visits every branch, so that a mistake in one that is rarely taken shows at start-up. */
  rehearsing: boolean;
}

export function evaluate(pipeline: Pipeline, scope: Scope): Value {
  let piped: Value[] = [];
  for (const [term, ...rest] of pipeline) {
    piped = [apply(term, argumentsOf(term, rest, piped, scope), scope)];
  }
  return piped[0] ?? null;
}

export function variableIn(scope: Scope, name: string): Scope['variables'][number] {
  const variable = scope.variables.findLast((each) => each.name === name);
  if (variable === undefined) throw new TemplateError(`the variable ${name} is not defined`);
  return variable;
}

function argumentsOf(term: Term, rest: Term[], piped: Value[], scope: Scope): Value[] {
  const name = term.type === 'function' && !scope.rehearsing ? term.name : '';
  const values: Value[] = [];
  for (const argument of rest) {
    const value = apply(argument, [], scope);
    // As in Go, these two stop at the first argument that decides them.
    if ((name === 'or' && isTrue(value)) || (name === 'and' && !isTrue(value))) return [value];
    values.push(value);
  }
  return [...values, ...piped];
}

function apply(term: Term, args: Value[], scope: Scope): Value {
  if (term.type === 'constant') return plain(term.value, args);
  if (term.type === 'function') return call('function', term.name, scope.functions, args);
  const { from, fields } = term;
  const owner = startOf(from, scope);
  if (fields.length === 0) return plain(owner, args);
  return fields.reduce<Value>(
    (value, name, at) => field(value, name, at === fields.length - 1 ? args : []),
    owner,
  );
}

function startOf(from: Extract<Term, { type: 'path' }>['from'], scope: Scope): Value {
  if (from === 'dot') return scope.dot;
  return Array.isArray(from) ? evaluate(from, scope) : variableIn(scope, from.variable).value;
}

function field(owner: Value, name: string, args: Value[]): Value {
  if (owner instanceof GoTime) return call('method', name, methodsOf(owner), args);
  if (owner instanceof Map) return plain(owner.get(name) ?? null, args);
  if (!(owner instanceof Struct)) throw new TemplateError(`${kindOf(owner)} has no field .${name}`);
  return plain(known('field', name, owner.fields), args);
}

function plain(value: Value, args: Value[]): Value {
  if (args.length > 0) throw new TemplateError(`${kindOf(value)} is not a function, so it takes no argument`);
  return value;
}

function known<T>(what: string, name: string, choices: ReadonlyMap<string, T>): T {
  const found = choices.get(name);
  if (found !== undefined) return found;
  const names = [...choices.keys()].toSorted().join(', ');
  throw new TemplateError(`the ${what} ${name} is not supported. These are: ${names}`);
}

function call(
  what: string,
  name: string,
  choices: ReadonlyMap<string, TemplateFunction>,
  args: Value[],
): Value {
  const run = known(what, name, choices);
  if (args.length < run.length || (args.length > run.length && !VARIADIC.has(name))) {
    throw new TemplateError(
      `${name} takes ${run.length} argument${run.length === 1 ? '' : 's'}, not ${args.length}`,
    );
  }
  try {
    const result = run(...args);
    if (typeof result === 'string' && result.length > LONGEST_OUTPUT)
      throw new Error('the result is over 1 MiB');
    return result;
  } catch (error) {
    throw new (error instanceof DataError ? DataError : TemplateError)(`${name}: ${messageOf(error)}`);
  }
}
