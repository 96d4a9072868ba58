import { Body, type BodyFormat } from './body.ts';
import { DataError, locate, TemplateError } from './errors.ts';
import { evaluate, variableIn, type Scope } from './evaluate.ts';
import { functionsIn, type TemplateInputs } from './functions.ts';
import { parse, type Head, type Node } from './parse.ts';
import { isTrue, mismatch, show, sortedEntries, type Value } from './values.ts';

const LONGEST_SOURCE = 64 * 1024;
const MOST_STEPS = 200_000;

export interface TemplateOptions extends TemplateInputs {
  format: BodyFormat;
  /** Data of the right shape with nothing empty, on which every branch is tried once. */
  sample: Value;
}

/** Compiles a subset of Go's text/template with Sprig, and throws a `TemplateError` for anything else. */
export function compileTemplate(source: string, options: TemplateOptions): (data: Value) => string {
  if (source.length > LONGEST_SOURCE) throw new TemplateError('it is longer than 64 KiB');
  const nodes = parse(source);
  const functions = functionsIn(options);
  const run = (dot: Value, rehearsing: boolean) => {
    const rendering = new Rendering(source, new Body(options.format));
    rendering.list(nodes, { dot, variables: [{ name: '$', value: dot }], functions, rehearsing });
    return rendering.body.text;
  };
  run(options.sample, true);
  return (data) => run(data, false);
}

class Rendering {
  readonly body: Body;
  readonly #source: string;
  #steps = 0;

  constructor(source: string, body: Body) {
    this.#source = source;
    this.body = body;
  }

  list(nodes: readonly Node[], outer: Scope): void {
    const scope = inside(outer);
    for (const node of nodes) {
      if (++this.#steps > MOST_STEPS) throw new TemplateError(`it takes more than ${MOST_STEPS} steps`);
      if (node.type === 'text') this.body.add(node.text);
      else locate(this.#source, node.offset, () => this.#action(node, scope));
    }
  }

  #action(node: Exclude<Node, { type: 'text' }>, outer: Scope): void {
    const value = valueOf(node, outer);
    if (node.type === 'output') {
      if (node.targets.length > 0) bind(node, [value], outer);
      else this.body.addValue(show(value), node.tokens);
      return;
    }
    const scope = inside(outer);
    bind(node, [value, value], scope);
    if (node.type === 'range') {
      for (const entry of entriesOf(value, scope.rehearsing)) {
        bind(node, entry, scope);
        this.list(node.body, { ...scope, dot: entry[1] });
      }
    } else if (isTrue(value) || scope.rehearsing) {
      this.list(node.body, node.type === 'with' ? { ...scope, dot: value } : scope);
    }
    if (!isTrue(value) || scope.rehearsing) this.list(node.otherwise, scope);
  }
}

function inside(scope: Scope): Scope {
  return { ...scope, variables: [...scope.variables] };
}

function valueOf({ pipeline }: Head, scope: Scope): Value {
  try {
    return evaluate(pipeline, scope);
  } catch (error) {
    // A rehearsal ignores the conditions that would keep real data from getting here.
    if (scope.rehearsing && error instanceof DataError) return null;
    throw error;
  }
}

/** The last target takes the last value, so that `range $item` and `range $key, $item` both work. */
function bind({ targets, declares }: Head, values: Value[], scope: Scope): void {
  for (const [at, name] of targets.entries()) {
    const value = values.at(at - targets.length) ?? null;
    if (declares) scope.variables.push({ name, value });
    else variableIn(scope, name).value = value;
  }
}

function entriesOf(value: Value, rehearsing: boolean): [Value, Value][] {
  if (value instanceof Map) return sortedEntries(value);
  if (value !== null && !Array.isArray(value)) mismatch('a list or a map', value);
  return rehearsing && !isTrue(value) ? [[0, '']] : [...(value ?? []).entries()];
}
