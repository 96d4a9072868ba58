import { recordIn } from '../../core/record.ts';
import { UsageError } from '../../lib/errors/errors.ts';
import type { Client } from '../../lib/kubernetes/client.ts';
import type { Node } from '../../lib/kubernetes/objects.ts';
import { NODES } from '../../lib/kubernetes/resources.ts';
import { RECORD_ANNOTATION } from './node.ts';

export function refuseUnderNotice({ metadata }: Node): void {
  const record = recordIn(metadata.annotations?.[RECORD_ANNOTATION]);
  if (!record?.cordoned) return;
  const kinds = [...new Set(record.notices.map(({ kind }) => kind))].join(' and ');
  throw new Error(
    `node ${metadata.name} has a ${kinds} notice, so the agent would cordon it again. Nothing was changed. ` +
      'See lastcall status. If no agent runs any more, add --force',
  );
}

export async function findNodes(
  client: Client,
  names: readonly string[],
  labelSelector: string | undefined,
  signal: AbortSignal,
): Promise<Node[]> {
  if (labelSelector !== undefined) {
    const nodes = await client.list(NODES, { labelSelector }, { signal });
    if (nodes.length > 0) return nodes;
    throw new UsageError(`no node matches --selector ${labelSelector}: see kubectl get nodes --show-labels`);
  }
  // `kubectl get nodes -o name` prints them with a prefix.
  const distinct = new Set(names.map((name) => name.replace(/^(nodes?|no)\//, '')));
  return Promise.all(
    [...distinct].map(async (name) => {
      const node = await client.get(NODES, { name }, { signal });
      if (node !== undefined) return node;
      throw new UsageError(`node ${JSON.stringify(name)} was not found: check its name, and --context`);
    }),
  );
}
