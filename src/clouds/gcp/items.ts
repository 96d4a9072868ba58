// The metadata keys that say that a VM is going. None of their values has an id, so each notice is named by its
// key and a time.
import * as z from 'zod/mini';
import type { Notice } from '../../core/notice.ts';
import type { Logger } from '../../lib/telemetry/logger.ts';
import type { Clock } from '../../lib/time/clock.ts';
import { HOUR, MINUTE, SECOND } from '../../lib/time/duration.ts';
import { parseItem, time } from '../metadata/json.ts';
import type { Fact, MetadataItem } from '../metadata/watch.ts';
import { LongPoll } from './long-poll.ts';
import { valueOf, type GcpMetadata } from './metadata.ts';

export const MONITOR = 'GCE_METADATA';
const HOST_MAINTENANCE_NOTICE_MS = HOUR;
const DEFAULT_GRACEFUL_SHUTDOWN_MS = 10 * MINUTE;
/** For this long after a boot, a stop that is still announced may be the one that has just happened. */
const JUST_BOOTED_MS = 5 * MINUTE;
/** The server answers 503 while the VM boots or migrates. This is some five seconds of that. */
const ROUTINE_FAILURES = 10;

export interface ItemOptions {
  metadata: GcpMetadata;
  clock: Clock;
  log: Logger;
  /** The kinds of notice to act on. */
  wanted: ReadonlySet<Notice['kind']>;
  /** From a preemption's notice to the end of the VM. No key tells. */
  spotNoticeMs: number;
  bootedAt: number;
}

export function gcpItems(options: ItemOptions): MetadataItem[] {
  const { wanted } = options;
  return [
    ...(wanted.has('spot') ? [preempted(options)] : []),
    ...(wanted.has('maintenance') ? [maintenanceEvent(options), upcomingMaintenance(options)] : []),
    ...(wanted.has('scale-in') ? [gracefulShutdown(options)] : []),
  ];
}

function preempted(options: ItemOptions): MetadataItem {
  return longPolled(options, 'preempted', ['instance/preempted'], (value, known) => {
    if (value !== 'TRUE') return value === 'FALSE' ? [] : undefined;
    const now = options.clock.now();
    const description = 'Compute Engine is preempting the VM';
    const deadline = now + options.spotNoticeMs;
    return [known ?? { kind: 'spot', type: 'Preemption', ...idsOf('preempted', now), description, deadline }];
  });
}

function maintenanceEvent(options: ItemOptions): MetadataItem {
  let before: string | undefined;
  return longPolled(options, 'maintenance-event', ['instance/maintenance-event'], (value = '', known) => {
    const [previous, now] = [before, options.clock.now()];
    // Google's older samples call it SHUTDOWN.
    const stops = /^(TERMINATE|SHUTDOWN)_ON_HOST_MAINTENANCE$/.test(value);
    const mayBeOver = stops && previous === undefined && now < options.bootedAt + JUST_BOOTED_MS;
    if (mayBeOver || !/^[A-Z_]+$/.test(value)) return undefined;
    before = value;
    if (!stops) {
      if (value !== 'NONE' && value !== previous) options.log.info(`Compute Engine's ${value} stops nothing`);
      return [];
    }
    const end = now + HOST_MAINTENANCE_NOTICE_MS;
    // Found at start-up, its age is unknown: the VM may stop at any moment of the next hour.
    const when = previous === undefined ? { window: { start: now, end } } : { deadline: end };
    const description = `Compute Engine is stopping the VM for host maintenance (${value})`;
    return [
      known ?? {
        kind: 'maintenance',
        type: 'HostMaintenance',
        ...idsOf('maintenance-event', now),
        description,
        ...when,
      },
    ];
  });
}

const optionalTime = z.catch(z.optional(time), undefined);
const ShutdownDetails = z.object({
  stopState: z.optional(z.string()),
  targetState: z.optional(z.string()),
  requestTimestamp: optionalTime,
  maxDuration: z.catch(z.optional(z.union([z.string(), z.number()])), undefined),
});

function gracefulShutdown(options: ItemOptions): MetadataItem {
  const name = 'shutdown-details';
  // Google's pages have shown it as a directory, and as a single value.
  const keys = [`instance/${name}/?recursive=true&alt=json`, `instance/${name}`];
  return longPolled(options, name, keys, (value = '{}', known) => {
    const details = parseItem('Compute Engine', name, ShutdownDetails, value);
    const { stopState, targetState, requestTimestamp, maxDuration } = details;
    if (stopState !== 'PENDING_STOP' && stopState !== 'STOPPING') return [];
    const now = options.clock.now();
    const periodMs = Number.parseFloat(String(maxDuration)) * SECOND || DEFAULT_GRACEFUL_SHUTDOWN_MS;
    const announced = known?.deadline ?? (requestTimestamp ?? now) + periodMs;
    const deadline = stopState === 'STOPPING' ? Math.min(announced, now) : announced;
    const description = `Compute Engine is ${targetState === 'DELETED' ? 'deleting' : 'stopping'} the VM`;
    const { id, eventId } = known ?? idsOf(name, requestTimestamp ?? now);
    return [{ kind: 'scale-in', type: 'GracefulShutdown', id, eventId, description, deadline }];
  });
}

/** Google's examples write the fields in camel case and in snake case, and "none" in three ways. */
const Upcoming = z.union([
  z.literal('NONE'),
  z.object({
    windowStartTime: optionalTime,
    windowEndTime: optionalTime,
    window_start_time: optionalTime,
    window_end_time: optionalTime,
  }),
]);

function upcomingMaintenance({ metadata, bootedAt }: ItemOptions): MetadataItem {
  const name = 'upcoming-maintenance';
  return {
    ...named(name),
    routineFailures: 1,
    pauseMs: () => MINUTE,
    async read(_, signal) {
      const reply = await metadata.get(`instance/${name}?alt=json`, signal);
      // This key also answers 503 for as long as it has nothing to say.
      if (reply.status === 503) return reply.body.includes('no notifications') ? [] : undefined;
      const window = windowOf(valueOf(name, reply) ?? 'NONE');
      // The key may go on listing the window in which the VM was stopped.
      if (!window || bootedAt >= window.start) return [];
      // Any other VM is migrated while it runs.
      if ((await metadata.text('instance/scheduling/on-host-maintenance', signal)) !== 'TERMINATE') return [];
      const description = 'Compute Engine has scheduled host maintenance, which will stop the VM';
      return [
        {
          kind: 'maintenance',
          type: 'UpcomingMaintenance',
          ...idsOf(name, window.start),
          description,
          window,
        },
      ];
    },
  };
}

function windowOf(value: string): Notice['window'] {
  const upcoming =
    value === 'NONE' ? value : parseItem('Compute Engine', 'upcoming-maintenance', Upcoming, value);
  if (upcoming === 'NONE') return undefined;
  const start = upcoming.windowStartTime ?? upcoming.window_start_time;
  return start === undefined ? undefined : { start, end: upcoming.windowEndTime ?? upcoming.window_end_time };
}

/** `factsOf` is given the key's value, and the notice that it gave before. */
function longPolled(
  { metadata, clock }: ItemOptions,
  name: string,
  keys: string[],
  factsOf: (value: string | undefined, known: Notice | undefined) => Fact[] | undefined,
): MetadataItem {
  const poll = new LongPoll(metadata, clock, keys);
  return {
    ...named(name),
    routineFailures: ROUTINE_FAILURES,
    pauseMs: () => poll.pauseMs,
    async read([known], signal) {
      const facts = factsOf(await poll.next(signal), known);
      return facts?.map((fact) => ({ ...fact, untilCancelled: true }));
    },
  };
}

function named(name: string): Pick<MetadataItem, 'name' | 'monitor' | 'owns'> {
  return { name: `instance/${name}`, monitor: MONITOR, owns: ({ id }) => id.startsWith(`${name}-`) };
}

function idsOf(name: string, at: number): Pick<Notice, 'id' | 'eventId'> {
  const id = `${name}-${Math.floor(at)}`;
  return { id, eventId: id };
}
