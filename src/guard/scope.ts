import type { Labels } from '../lib/kubernetes/objects.ts';

export const GUARD_LABEL = 'lastcall/guard';
export const GUARD_ENABLED = 'enabled';
export const SYSTEM_NAMESPACE = 'kube-system';

/** The guard checks this for itself, since a review need not have come through the webhook's selector. */
export function isGuarded(namespace: { name: string; labels?: Labels }, ownNamespace?: string): boolean {
  const { name, labels } = namespace;
  return labels?.[GUARD_LABEL] === GUARD_ENABLED && name !== SYSTEM_NAMESPACE && name !== ownNamespace;
}
