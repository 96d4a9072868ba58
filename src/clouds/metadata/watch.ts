import type { Deliver, Notice, NoticeSource } from '../../core/notice.ts';
import { messageOf } from '../../lib/errors/errors.ts';
import type { Logger } from '../../lib/telemetry/logger.ts';
import type { Clock } from '../../lib/time/clock.ts';
import { Wakeup } from '../../lib/time/wakeup.ts';

/** A notice, less what is the same for all that instance metadata gives. */
export type Fact = Omit<Notice, 'instanceId' | 'source' | 'sentAt'> & { sentAt?: number };

/** Something in instance metadata to watch. */
export interface MetadataItem {
  /** For the log. */
  name: string;
  /** For metrics and Events. */
  monitor: string;
  /** Whether a notice that an earlier run stored came from this item, and so ends when it is no longer listed. */
  owns(notice: Notice): boolean;
  /**
   * What the item says now, given the notices that it gave before. One that is left out is cancelled.
   * `undefined` means that the reply proves nothing.
   */
  read(inForce: readonly Notice[], signal: AbortSignal): Promise<Fact[] | undefined>;
  /** How long to wait before the next read. */
  pauseMs(): number;
  /** This many failures in a row are routine, and are not reported. */
  routineFailures?: number;
}

export interface WatchOptions {
  instanceId: string;
  clock: Clock;
  log: Logger;
  /** The notices that an earlier run stored. */
  recorded?: () => Notice[];
  /** Told of each read that has ended, with its error if it failed. */
  onPoll?: (monitor: string, error?: unknown) => void;
}

/** Notices from instance metadata. Each is delivered once, and again when it changes or was deferred. */
export function watchMetadata(items: () => MetadataItem[], options: WatchOptions): NoticeSource {
  return async (deliver, signal) => {
    await Promise.all(items().map((item) => watchItem(item, options, deliver, signal)));
  };
}

async function watchItem(
  item: MetadataItem,
  options: WatchOptions,
  deliver: Deliver,
  signal: AbortSignal,
): Promise<void> {
  const { instanceId, clock, log, recorded, onPoll } = options;
  const { name, monitor, routineFailures = 0 } = item;
  const notices = new ItemNotices(instanceId, deliver);
  const pause = new Wakeup(clock);
  for (let failures = 0; !signal.aborted; await pause.wait(item.pauseMs(), signal)) {
    try {
      // At every read, since a node can appear with its record after the agent has started.
      for (const notice of recorded?.() ?? [])
        if (notice.source === 'metadata' && item.owns(notice)) notices.recall(notice);
      const facts = await item.read(notices.inForce, signal);
      if (facts) notices.update(facts, clock.now());
      if (failures > routineFailures) log.info(`${name} can be read again`);
      failures = 0;
      onPoll?.(monitor);
    } catch (error) {
      if (signal.aborted) return;
      failures++;
      if (failures === routineFailures + 1)
        log.warn(`cannot read ${name}, and will keep trying: ${messageOf(error)}`);
      if (failures > routineFailures) onPoll?.(monitor, error);
    }
  }
}

interface Entry {
  notice: Notice;
  isDeferred?: boolean;
  /** An earlier run delivered it. It is delivered once more, to say that it is still in force. */
  isRecalled?: boolean;
}

/** Turns what an item says now into the notices that are news. */
class ItemNotices {
  readonly #entries = new Map<string, Entry>();
  readonly #instanceId: string;
  readonly #deliver: Deliver;

  constructor(instanceId: string, deliver: Deliver) {
    this.#instanceId = instanceId;
    this.#deliver = deliver;
  }

  recall(notice: Notice): void {
    if (!this.#entries.has(notice.id)) this.#entries.set(notice.id, { notice, isRecalled: true });
  }

  get inForce(): Notice[] {
    return [...this.#entries.values()].map(({ notice }) => notice).filter(({ cancelled }) => !cancelled);
  }

  update(facts: Fact[], now: number): void {
    const listed = new Set(facts.map(({ id }) => id));
    const unlisted = [...this.#entries.values()].filter(({ notice }) => !listed.has(notice.id));
    // What is new comes first, so that a node is not put back in service between two notices.
    for (const fact of [...facts, ...unlisted.map(({ notice }) => ({ ...notice, cancelled: true }))]) {
      const known = this.#entries.get(fact.id);
      if (!known || known.isRecalled || !saysTheSame(known.notice, fact))
        this.#pass(this.#noticeOf(fact, now));
      else if (known.isDeferred) this.#pass(known.notice);
    }
  }

  #pass(notice: Notice): void {
    const entry: Entry = { notice };
    this.#entries.set(notice.id, entry);
    void this.#deliver(notice).then((disposition) => (entry.isDeferred = disposition === 'deferred'));
  }

  #noticeOf(fact: Fact, now: number): Notice {
    const sentAt = fact.cancelled ? now : (fact.sentAt ?? now);
    return { ...fact, instanceId: this.#instanceId, source: 'metadata', sentAt };
  }
}

function saysTheSame(a: Fact, b: Fact): boolean {
  const content = ({ description, deadline, window, cancelled = false }: Fact) =>
    JSON.stringify([description, deadline, window?.start, window?.end, cancelled]);
  return content(a) === content(b);
}
