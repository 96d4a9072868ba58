import type { DrainOutcome } from '../../core/events.ts';
import type { Hold, HoldOptions, HoldState } from '../../core/hold.ts';
import type { Notice } from '../../core/notice.ts';
import { retry } from '../../lib/time/retry.ts';
import { aborted } from '../../lib/time/wait.ts';
import type { ScheduledEvents } from './events.ts';
import type { AzureMetadata, ScheduledEvent } from './metadata.ts';

/** With the poll, this stays within the VM's five requests a second. */
const BACKOFF = { firstMs: 1000, longestMs: 2000 };

/** Azure waits until an event's `NotBefore`, or until the VM approves it. Nothing can make it wait longer. */
export class Approval implements Hold {
  readonly #metadata: Pick<AzureMetadata, 'approve'>;
  readonly #events: ScheduledEvents;
  readonly #options: HoldOptions;
  readonly #notices = new Map<string, Notice>();
  readonly #approved: Set<unknown>;
  /** Those that are left to start at their own time. */
  readonly #declined = new Set<string>();

  constructor(metadata: Pick<AzureMetadata, 'approve'>, events: ScheduledEvents, options: HoldOptions) {
    const approved = options.stored?.approved;
    this.#metadata = metadata;
    this.#events = events;
    this.#options = options;
    this.#approved = new Set(Array.isArray(approved) ? approved : []);
  }

  update(notice: Notice): void {
    this.#notices.set(notice.id, notice);
  }

  state(): HoldState {
    const waiting = this.#waiting().map(([notice]) => notice);
    if (waiting.length > 0) {
      const since = Math.min(...waiting.map(({ sentAt }) => sentAt));
      const deadline = Math.min(...waiting.map((notice) => notice.deadline ?? since));
      // Azure waits just as long with no agent, so no stall may end the wait sooner.
      return { phase: 'held', since, deadline, timeoutMs: deadline - since };
    }
    const ids = [...this.#notices.keys()];
    if (ids.some((id) => this.#approved.has(id))) return { phase: 'released', result: 'approved' };
    return { phase: ids.some((id) => this.#events.find(id) === 'unread') ? 'pending' : 'none' };
  }

  async run(signal: AbortSignal): Promise<void> {
    const listener = () => this.#options.onChange();
    this.#events.listeners.add(listener);
    await aborted(signal);
    this.#events.listeners.delete(listener);
  }

  async release(outcome: DrainOutcome, signal: AbortSignal): Promise<void> {
    const { clock, emit } = this.#options;
    // What still runs keeps all the time that Azure gives it. So do daemons, in the seconds before a preemption.
    if (outcome !== 'drained' || this.#events.isPreempted)
      for (const [{ id }] of this.#waiting()) this.#declined.add(id);
    const onFailure = (error: unknown) => emit({ type: 'failed', step: 'release', error });
    await retry(clock, { signal, onFailure, backoff: BACKOFF }, async () => {
      for (const [{ id }, { EventId }] of this.#waiting()) {
        await this.#metadata.approve(EventId, signal);
        this.#approved.add(id);
      }
    });
  }

  toStored(): Record<string, unknown> {
    return { approved: [...this.#notices.keys()].filter((id) => this.#approved.has(id)) };
  }

  /** One VM's approval starts an event for every VM that it names, so a shared event is never ours to approve. */
  #waiting(): [Notice, ScheduledEvent][] {
    return [...this.#notices].flatMap(([id, notice]): [Notice, ScheduledEvent][] => {
      const event = this.#events.find(id);
      if (typeof event !== 'object' || this.#approved.has(id) || this.#declined.has(id)) return [];
      return event.EventStatus === 'Scheduled' && event.Resources.length === 1 ? [[notice, event]] : [];
    });
  }
}
