import type { Cloud } from '../../core/cloud.ts';
import type { Notice } from '../../core/notice.ts';
import type { MetadataServer } from '../../lib/http/metadata-server.ts';
import type { OwnMachine } from './own-machine.ts';
import { watchMetadata, type MetadataItem, type WatchOptions } from './watch.ts';

/** What an agent that runs on the machine itself, with no credentials, is built from. */
export interface MetadataCloudOptions extends Omit<WatchOptions, 'instanceId'> {
  server: MetadataServer;
  /** For the first read. */
  tries: number;
  /** The kinds of notice to act on. */
  wanted: ReadonlySet<Notice['kind']>;
  bootedAt: number;
}

export interface MetadataCloud extends Cloud {
  /** What metrics and webhooks call its source of notices. */
  monitor: string;
  machine: OwnMachine;
  items: MetadataItem[];
}

/** A cloud as one machine's metadata shows it. */
export function metadataCloud(
  parts: Pick<MetadataCloud, 'name' | 'monitor' | 'machine' | 'items'>,
  options: MetadataCloudOptions,
): MetadataCloud {
  const { instanceId, group, instanceType, zone } = parts.machine;
  const found = {
    instanceId,
    group,
    instanceType,
    zone,
    state: 'running',
    startedAt: 0,
    managed: true,
  } as const;
  return {
    ...parts,
    groups: group === undefined ? [] : [group],
    sources: [watchMetadata(() => parts.items, { ...options, instanceId })],
    findMachine: (id) => Promise.resolve(id === instanceId ? found : undefined),
  };
}
