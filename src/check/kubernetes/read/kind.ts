import type { Scope } from '../../../lib/kubernetes/client.ts';

/** A kind of Kubernetes object that `check` reads. */
export interface Kind<Reader> extends KindOptions {
  apiVersion: string;
  kind: string;
  plural: string;
  read: Reader;
}

interface KindOptions extends Pick<Scope, 'labelSelector' | 'fieldSelector'> {
  clusterWide?: boolean;
  /** The API group that it was in before its present one. */
  formerGroup?: string;
  /** If a cluster will not list it, the findings would be wrong, and not only fewer. */
  required?: boolean;
  /** It is not listed in a cluster. */
  filesOnly?: boolean;
}

export function kindOf<Reader>(
  apiVersion: string,
  kind: string,
  read: Reader,
  options?: KindOptions,
): Kind<Reader> {
  const singular = kind.toLowerCase();
  const plural = singular.endsWith('ss') ? `${singular}es` : singular.replace(/s?$/, 's');
  return { apiVersion, kind, plural, read, ...options };
}
