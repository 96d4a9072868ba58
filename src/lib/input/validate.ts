import { safeParse, type $ZodIssue, type $ZodRawIssue, type $ZodType, type output } from 'zod/v4/core';
import { formatPath, isRecord, problemAt, type Document } from './document.ts';
import { nearest } from './nearest.ts';
import type { InputError } from './problem.ts';

const TYPES: Record<string, string> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  tuple: 'a list',
  object: 'a mapping of keys to values',
  record: 'a mapping of keys to values',
};

/**
 * The document's value as the schema reads it (zod or zod/mini). Otherwise throws an `InputError` with the
 * line and the fix. A message that the schema gives is kept, after the path: `tasks.app.command: MESSAGE`.
 */
export function validated<Schema extends $ZodType>(schema: Schema, document: Document): output<Schema> {
  const result = safeParse(schema, document.value, { error: describe });
  if (result.success) return result.data;
  throw problemsIn(schema, document)[0] ?? result.error;
}

/** Every wrong key and value, in the order of the file. */
export function problemsIn(schema: $ZodType, document: Document): InputError[] {
  const { issues = [] } =
    safeParse(schema, document.value, { error: describe, reportInput: true }).error ?? {};
  const misspelt = new Set(
    issues.flatMap(({ code, path }) => (code === 'unrecognized_keys' ? formatPath(path) : [])),
  );
  const problems = issues.flatMap((each) => {
    // A key that is missing beside an unknown one is most likely that key, misspelt.
    if (each.input === undefined && misspelt.has(formatPath(each.path.slice(0, -1)))) return [];
    const issue = mostSpecific(each);
    const place = issue.path.length > 0 ? `${formatPath(issue.path)}: ` : '';
    if (issue.code !== 'unrecognized_keys') return [problemAt(document, issue.path, place + issue.message)];
    const messages = issue.message.split('\n');
    return issue.keys.map((key, index) => problemAt(document, [...issue.path, key], place + messages[index]));
  });
  return problems.toSorted((a, b) => (a.line ?? 0) - (b.line ?? 0));
}

/** A union fails once for each of its forms. The form that the value was meant to have says what is wrong. */
function mostSpecific(issue: $ZodIssue): $ZodIssue {
  const forms =
    issue.code === 'invalid_union' ? issue.errors : issue.code === 'invalid_key' ? [issue.issues] : [];
  const tried = forms.find((form) =>
    form.some(({ code, path }) => code !== 'invalid_type' || path.length > 0),
  );
  // A misspelt key also shows as a missing one.
  const cause = tried?.find(({ code }) => code === 'unrecognized_keys') ?? tried?.[0];
  if (!cause) return issue;
  const inner = mostSpecific(cause);
  return { ...inner, path: [...issue.path, ...inner.path] };
}

function describe(issue: $ZodRawIssue): string | undefined {
  switch (issue.code) {
    case 'unrecognized_keys': {
      const shape: unknown = issue.inst && 'shape' in issue.inst._zod.def ? issue.inst._zod.def.shape : {};
      const known = Object.keys(isRecord(shape) ? shape : {});
      // One line for each key.
      return issue.keys.map((key) => `unknown key ${shown(key)}: ${suggestion(key, known)}`).join('\n');
    }
    case 'invalid_type':
      return wrongType([issue.expected], issue.input);
    case 'invalid_value':
      return wrongChoice(issue.input, issue.values);
    case 'invalid_union': {
      const { discriminator, input, options } = issue;
      if (typeof discriminator === 'string' && isRecord(input) && Array.isArray(options)) {
        return wrongChoice(input[discriminator], options);
      }
      const types = issue.errors
        .flat()
        .flatMap((form) => (form.code === 'invalid_type' ? form.expected : []));
      return types.length > 0 ? wrongType(types, input) : undefined;
    }
    case 'too_small':
      if (issue.origin === 'number')
        return `must be ${issue.inclusive ? 'at least' : 'above'} ${issue.minimum}`;
      return issue.minimum === 1 ? 'must not be empty' : `needs a length of at least ${issue.minimum}`;
    case 'too_big':
      return `${issue.origin === 'number' ? 'must be' : 'can have a length of'} at most ${issue.maximum}`;
    default:
      return undefined;
  }
}

function wrongType(types: string[], input: unknown): string {
  const wanted = [...new Set(types.map((type) => TYPES[type] ?? type))].join(' or ');
  if (input === undefined || input === null) return `is missing: give it ${wanted}`;
  // The value is not shown, since it may be a secret.
  const found = TYPES[Array.isArray(input) ? 'array' : typeof input] ?? typeof input;
  const fix = wanted === 'text' && typeof input !== 'object' ? ': put it in quotes' : '';
  return `must be ${wanted}, not ${found}${fix}`;
}

function wrongChoice(input: unknown, values: readonly unknown[]): string {
  const choices = values.map(String);
  if (input === undefined || input === null) return `is missing: choose from ${choices.join(', ')}`;
  const text = typeof input === 'string' ? input : JSON.stringify(input);
  return `cannot be ${shown(text)}: ${suggestion(text, choices)}`;
}

function suggestion(word: string, choices: string[]): string {
  const meant = nearest(word, choices);
  return meant === undefined ? `choose from ${choices.join(', ')}` : `did you mean ${meant}?`;
}

const shown = (text: string) => JSON.stringify(text.slice(0, 60));
