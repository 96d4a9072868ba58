import type { Identity } from '../api/identity.ts';
import type { MetadataClient } from '../api/metadata.ts';
import type { Logger } from '../../../lib/telemetry/logger.ts';
import type { FindMachine } from '../../../core/cloud.ts';
import type { Notice, NoticeSource } from '../../../core/notice.ts';
import type { Clock } from '../../../lib/time/clock.ts';
import { watchMetadata, type MetadataItem } from '../../metadata/watch.ts';
import { maintenanceItem, rebalanceItem, scaleInItem, spotItem, type Item } from './metadata-items.ts';

const ITEMS = {
  spot: spotItem,
  rebalance: rebalanceItem,
  maintenance: maintenanceItem,
  scaleIn: scaleInItem,
};
type Watched = keyof typeof ITEMS;

export interface MetadataSourceOptions {
  metadata: Pick<MetadataClient, 'read'>;
  instanceId: string;
  clock: Clock;
  log: Logger;
  watch: Record<Watched, boolean>;
  /** What an earlier run stored. Maintenance or a rebalance that is no longer listed is then cancelled. */
  recorded?: () => Notice[];
  /** Told of each poll that has ended, with its error if it failed. */
  onPoll?: (error: unknown, item: Watched) => void;
}

/** Notices from instance metadata. Each is delivered once, and again when it changes or was deferred. */
export function metadataSource(options: MetadataSourceOptions): NoticeSource {
  const watched = (Object.keys(ITEMS) as Watched[]).filter((name) => options.watch[name]);
  const onPoll = (name: string, error?: unknown) => options.onPoll?.(error, name as Watched);
  return watchMetadata(() => watched.map((name) => itemOf(name, options)), { ...options, onPoll });
}

/** Finds only the agent's own machine. It needs no tag and no credentials. */
export function ownMachine({ instanceId, startedAt, instanceType, zone }: Identity): FindMachine {
  const machine = { instanceId, state: 'running', startedAt, managed: true, instanceType, zone } as const;
  return (id) => Promise.resolve(id === instanceId ? machine : undefined);
}

function itemOf(name: Watched, { metadata, instanceId, clock }: MetadataSourceOptions): MetadataItem {
  const item: Item = ITEMS[name](instanceId);
  return {
    name: item.path,
    monitor: name,
    owns: ({ kind }) => kind === name && name !== 'spot',
    // Polls fall on the same ticks, because waking up costs as much as a request.
    pauseMs: () => item.everyMs - (clock.monotonic() % item.everyMs),
    async read(inForce, signal) {
      const body = await metadata.read(`meta-data/${item.path}`, signal);
      if (body === undefined && item.outlastsAbsence) return undefined;
      const now = clock.now();
      const facts = body === undefined ? [] : item.facts(body);
      // A spot notice also vanishes when something else is terminating the instance.
      const pending = inForce.filter(
        ({ id, deadline = now }) => deadline > now && !facts.some((fact) => fact.id === id),
      );
      // A notice is dated no later than its deadline, so that one left over from before a restart is seen to be stale.
      return [...facts.map((fact) => ({ sentAt: Math.min(now, fact.deadline ?? now), ...fact })), ...pending];
    },
  };
}
