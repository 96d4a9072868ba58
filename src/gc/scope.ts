import { UsageError } from '../lib/errors/errors.ts';
import { NAMESPACES, PODS } from '../lib/kubernetes/resources.ts';
import type { Deps } from './deps.ts';

/**
 * For when no finished pod was found. The API server lists a mistyped namespace or selector as empty, with no
 * error. Throws if the namespace does not exist, and returns a warning if the scope holds no pod at all.
 */
export async function checkScope(deps: Deps, signal: AbortSignal): Promise<string | undefined> {
  const { client, namespace, labelSelector } = deps;
  if (namespace === undefined && labelSelector === undefined) return undefined;
  // A request that fails shows nothing, and must not stop a collector that would work.
  if (await hasPods(deps, signal).catch(() => true)) return undefined;
  if (namespace !== undefined) {
    const found = await client.get(NAMESPACES, { name: namespace }, { signal }).catch(() => 'unknown');
    if (!found) throw new UsageError(`there is no namespace ${namespace}: check -n and the context`);
  }
  const where = namespace === undefined ? 'the cluster' : `the namespace ${namespace}`;
  const which = labelSelector === undefined ? '' : ` that match ${labelSelector}`;
  return `${where} has no pods${which}, running or finished: if you expected some, check the spelling`;
}

async function hasPods({ client, namespace, labelSelector }: Deps, signal: AbortSignal): Promise<boolean> {
  for await (const { items } of client.pages(PODS, { namespace, labelSelector, pageSize: 20 }, { signal })) {
    if (items?.length) return true;
  }
  return false;
}
