import type { Notice } from '../../core/notice.ts';
import type { Logger } from '../../lib/telemetry/logger.ts';
import type { Clock } from '../../lib/time/clock.ts';
import { SECOND } from '../../lib/time/duration.ts';
import type { Fact, MetadataItem } from '../metadata/watch.ts';
import type { AzureMetadata, ScheduledEvent } from './metadata.ts';

export const MONITOR = 'AZURE_SCHEDULED_EVENTS';
/** What Azure advises. The VM as a whole may make five requests a second. */
const POLL_MS = SECOND;

/** The events that take the machine down. */
const MEANINGS = new Map<string, { kind: 'spot' | 'scale-in' | 'maintenance'; action: string }>([
  ['Preempt', { kind: 'spot', action: 'evicting the Spot VM' }],
  ['Terminate', { kind: 'scale-in', action: 'deleting the VM' }],
  ['Reboot', { kind: 'maintenance', action: 'restarting the VM' }],
  ['Redeploy', { kind: 'maintenance', action: 'moving the VM to another host' }],
]);

export interface EventsOptions {
  metadata: Pick<AzureMetadata, 'events'>;
  /** The VM's name. */
  instanceId: string;
  clock: Clock;
  log: Logger;
  /** The kinds of notice to act on. */
  wanted: ReadonlySet<Notice['kind']>;
  bootedAt: number;
}

/** Azure's Scheduled Events for one VM. */
export class ScheduledEvents implements MetadataItem {
  readonly name = 'Scheduled Events';
  readonly monitor: string = MONITOR;
  readonly routineFailures = 5;
  /** Told when this VM's events have changed. */
  readonly listeners: Set<() => void> = new Set();
  readonly #options: EventsOptions;
  /** This VM's events at the last read, by notice id. */
  #listed: Map<string, ScheduledEvent> | undefined;
  #ignored = new Set<string>();

  constructor(options: EventsOptions) {
    this.#options = options;
  }

  owns(): boolean {
    return true;
  }

  pauseMs(): number {
    return POLL_MS - (this.#options.clock.monotonic() % POLL_MS);
  }

  /** The event behind a notice, as it was last listed. `unread` until the first read has ended. */
  find(noticeId: string): ScheduledEvent | 'unread' | undefined {
    return this.#listed ? this.#listed.get(noticeId) : 'unread';
  }

  get isPreempted(): boolean {
    return [...(this.#listed?.values() ?? [])].some(({ EventType }) => EventType === 'Preempt');
  }

  async read(inForce: readonly Notice[], signal: AbortSignal): Promise<Fact[]> {
    const { metadata, instanceId, clock, log } = this.#options;
    const isOurs = (name: string) => name.toLowerCase() === instanceId.toLowerCase();
    const events = (await metadata.events(signal)).filter(({ Resources }) => Resources.some(isOurs));
    const listed = new Map(events.map((event) => [event.EventId.toLowerCase(), event]));
    const ignored = new Set<string>();
    const facts: Fact[] = [];
    for (const [id, event] of listed) {
      const known = inForce.find((notice) => notice.id === id);
      const reading = this.#readingOf(id, event, known, clock.now());
      if (typeof reading !== 'string') facts.push(reading);
      else if (ignored.add(id) && !this.#ignored.has(id))
        log.info({ event: id }, `Azure's ${event.EventType} event needs no drain: ${reading}`);
    }
    const hasChanged = JSON.stringify(this.#listed && [...this.#listed]) !== JSON.stringify([...listed]);
    [this.#listed, this.#ignored] = [listed, ignored];
    if (hasChanged) for (const listener of this.listeners) listener();
    return facts;
  }

  /** The notice that the event gives, or why it gives none. */
  #readingOf(id: string, event: ScheduledEvent, known: Notice | undefined, now: number): Fact | string {
    const { EventType, EventStatus, EventSource, NotBefore } = event;
    const meaning = MEANINGS.get(EventType);
    if (!meaning) return EventType === 'Freeze' ? 'the VM only pauses' : 'its type is not known to lastcall';
    const { kind, action } = meaning;
    if (!this.#options.wanted.has(kind)) return `${kind} notices are switched off`;
    const isStarted = EventStatus === 'Started';
    if (!isStarted && EventStatus !== 'Scheduled' && !known) return `its status is ${EventStatus}`;
    if (isStarted && this.#isOver(id, kind, known)) return 'it has already happened';
    const deadline = (isStarted ? undefined : NotBefore) ?? Math.min(known?.deadline ?? now, now);
    const asked = EventSource === 'User' ? ', as a user asked' : '';
    const description = `Azure is ${action} (${EventType})${asked}`;
    const sentAt = known?.deadline === deadline ? known.sentAt : now;
    // Somebody is waiting for this one, so its drain does not wait for the lead of planned maintenance.
    const window =
      kind === 'maintenance' && EventSource === 'User' ? (known?.window ?? { start: now }) : undefined;
    return {
      kind,
      type: EventType,
      id,
      eventId: id,
      description,
      deadline,
      window,
      sentAt,
      untilCancelled: true,
    };
  }

  /** An event stays listed for minutes after it has started, so a VM that comes back up finds the one that took it down. */
  #isOver(id: string, kind: Notice['kind'], known: Notice | undefined): boolean {
    const isFirstRead = this.#listed === undefined;
    if (known) return isFirstRead && known.sentAt < this.#options.bootedAt;
    return isFirstRead || kind === 'maintenance' || this.#ignored.has(id);
  }
}
