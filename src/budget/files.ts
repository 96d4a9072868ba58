import * as z from 'zod/mini';
import { formatPath, isRecord, problemAt, type Document } from '../lib/input/document.ts';
import { InputError } from '../lib/input/problem.ts';
import { documentsOf } from '../lib/input/read.ts';
import type { Source } from '../lib/input/source.ts';
import { validated } from '../lib/input/validate.ts';
import { observeInfrastructure, type Observation } from './observation.ts';
import { malformedIn, pruned, type ObservedConfig } from './observed-config.ts';

const HOW_TO_SAVE = 'save kubectl get infrastructure cluster -o yaml';

// YAML writes an empty value as `null`.
const text = z.nullish(z.string());
const typed = z.nullish(z.object({ type: text }));
const infrastructure = z.object({
  spec: z.nullish(z.object({ platformSpec: typed })),
  status: z.nullish(z.object({ platform: text, platformStatus: typed, controlPlaneTopology: text })),
});

export function documentsIn(source: Source): Document[] {
  return Array.from(documentsOf(source, { lenient: true, unwrapLists: true }), (document) => {
    if (document instanceof InputError) throw document;
    return document;
  });
}

/** Nothing if the file is an empty list, as kubectl prints when there is no such object. */
export function infrastructureIn(source: Source): Observation | undefined {
  const { file } = source;
  // A failed export leaves an empty file, which must not pass for a platform with a shorter delay.
  if (source.text.trim() === '')
    throw new InputError(file, undefined, `there is nothing in it: ${HOW_TO_SAVE}`);
  const documents = documentsIn(source);
  const [found, second] = documents.filter(
    ({ value }) => isRecord(value) && (value.kind ?? 'Infrastructure') === 'Infrastructure',
  );
  if (second) throw problemAt(second, [], 'a second Infrastructure object starts here: keep one');
  if (found) return observeInfrastructure(validated(infrastructure, found), file);
  if (!documents[0]) return undefined;
  throw problemAt(documents[0], [], `this is not an Infrastructure object: ${HOW_TO_SAVE}`);
}

/** The two fields of a configuration, and a complaint about each that has the wrong type. */
export function existingConfigIn(source: Source): { config: ObservedConfig; complaints: string[] } {
  const [document, second] = documentsIn(source);
  if (!document) return { config: {}, complaints: [] };
  const { value } = document;
  if (second || !isRecord(value))
    throw problemAt(second ?? document, [], 'the configuration must be one mapping');
  const complaints = malformedIn(value).map(
    ({ path, wanted }) => problemAt(document, path, `${formatPath(path)} must be ${wanted}`).message,
  );
  return { config: pruned(value), complaints };
}
