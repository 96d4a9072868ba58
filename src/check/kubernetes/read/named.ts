import type { Field } from '../../field.ts';
import { IGNORE, ignoredBy } from '../../finding.ts';
import type { Named, TextMap } from '../model.ts';

/** What every object has, and then `rest`. Spreading would give each result a hidden class of its own on Node 20. */
export function withMetadata<Rest extends object>(
  object: Field,
  rest: Rest,
  podAnnotations?: TextMap,
): Named & Rest {
  return Object.assign(namedOf(object, podAnnotations), rest);
}

export function namedOf(object: Field, podAnnotations?: TextMap): Named {
  const metadata = object.at('metadata');
  const kind = object.at('kind').text() ?? '';
  const name = metadata.at('name').text() ?? metadata.at('generateName').text() ?? '';
  const namespace = metadata.at('namespace').text() ?? '';
  return {
    kind,
    name,
    namespace,
    object: namespace ? `${kind}/${namespace}/${name}` : `${kind}/${name}`,
    file: object.document.file,
    line: object.line(),
    source: object.document.origin,
    ignored: ignoredBy(metadata.at('annotations', IGNORE).text(), podAnnotations?.[IGNORE]),
  };
}

/** The controller of an object, as `Kind/name`. */
export function ownerOf(object: Field): string | undefined {
  const owners = object.at('metadata', 'ownerReferences').items();
  const owner = owners.find((each) => each.at('controller').text() === 'true');
  return owner && `${owner.at('kind').text()}/${owner.at('name').text()}`;
}

/** A hook that Helm deletes as soon as it has succeeded. */
export function isDeletedByHelm(object: Field): boolean {
  const policy = object.at('metadata', 'annotations', 'helm.sh/hook-delete-policy').text();
  return policy?.includes('hook-succeeded') ?? false;
}

/** The entries of a mapping whose keys are wanted. */
export function entriesWhere(mapping: Field, wanted: (key: string) => boolean): TextMap {
  if (!mapping.present) return {};
  const entries = mapping.keys().filter(wanted);
  return Object.fromEntries(entries.map((key) => [key, mapping.at(key).text() ?? '']));
}
