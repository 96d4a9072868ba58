import { ApiError } from '../lib/kubernetes/api-error.ts';
import type { Client } from '../lib/kubernetes/client.ts';
import { resource } from '../lib/kubernetes/resources.ts';
import { CLUSTER, liveField } from './field.ts';
import type { Findings } from './finding.ts';
import type { Inventory } from './inventory.ts';
import type { Kind } from './kubernetes/read/kind.ts';
import { KINDS, readObject } from './kubernetes/read/objects.ts';

/** Reads one namespace or all, a page at a time. It only lists. */
export async function readCluster(
  client: Client,
  namespace: string | undefined,
  { inventory, findings, signal }: { inventory: Inventory; findings: Findings; signal: AbortSignal },
): Promise<void> {
  const read = async (each: Kind<unknown>) => {
    const { kind, apiVersion, plural, labelSelector, fieldSelector } = each;
    const onlyThis = kind === 'Namespace' && namespace ? `metadata.name=${namespace}` : undefined;
    const scope = {
      namespace: each.clusterWide ? undefined : namespace,
      labelSelector,
      fieldSelector: fieldSelector ?? onlyThis,
    };
    try {
      for await (const { items } of client.pages(resource(apiVersion, plural), scope, { signal })) {
        for (const item of items ?? []) {
          readObject(liveField({ ...item, kind, apiVersion }), inventory.manifests);
          if (!each.clusterWide) inventory.objects++;
        }
      }
    } catch (error) {
      if (each.required || !(error instanceof ApiError)) throw error;
      const subject = { file: CLUSTER, line: 0, object: plural, ignored: [] };
      // A 404 says that the cluster has no such kind.
      if (error.status !== 404)
        findings.unknown(subject, {
          what: 'the kinds that the API server would not list',
          fix: 'Grant the verb list on those kinds.',
        });
    }
  };
  await Promise.all(KINDS.filter(({ filesOnly }) => !filesOnly).map(read));
}
