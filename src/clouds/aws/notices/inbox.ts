import type { Message } from '@aws-sdk/client-sqs';
import { batched, type Batched } from '../api/batch.ts';
import type { Aws } from '../api/calls.ts';
import type { QueueAddress } from '../api/queue-url.ts';
import { messageOf } from '../../../lib/errors/errors.ts';
import type { Logger } from '../../../lib/telemetry/logger.ts';
import type { Clock } from '../../../lib/time/clock.ts';
import type { Deliver, Disposition, Notice } from '../../../core/notice.ts';
import { LeftMessages } from './left-messages.ts';
import { readMessage, type ParsedMessage } from './messages.ts';

const MOST_DELETES = 10;

/** What became of a notice, or of a message that held none. */
export type Outcome = Disposition | 'irrelevant' | 'malformed';

export interface InboxOptions {
  aws: Aws;
  queue: QueueAddress;
  clock: Clock;
  log: Logger;
  count?: (outcome: Outcome) => void;
}

interface PendingMessage {
  /** The newest receipt handle. A delete with an older one may do nothing. */
  receipt: string;
  receives: number;
  /** The ids of its notices that keep it from being deleted. */
  unsettled: Set<string>;
  /** The ids of those that are being delivered now. */
  delivering: Set<string>;
  /** One of its notices is about somebody else's machine. It is tried again, since a node may yet join. */
  foreign?: { whose: string; instance: string };
  /** One of its notices is to be tried again at the next delivery. */
  deferred?: boolean;
}

/** Delivers the notices of each message, and deletes it once each is stored or needs no action. */
export class Inbox {
  readonly #options: InboxOptions;
  readonly #deliver: Deliver;
  readonly #signal: AbortSignal;
  readonly #delete: Batched<string>;
  readonly #pending = new Map<string, PendingMessage>();
  readonly #left: LeftMessages;
  /** The accounts whose machines we can see. A queue can be in another account than its machines. */
  readonly #accounts: Set<string | undefined>;

  constructor(options: InboxOptions, deliver: Deliver, signal: AbortSignal) {
    this.#options = options;
    this.#deliver = deliver;
    this.#signal = signal;
    this.#left = new LeftMessages(options.clock);
    this.#accounts = new Set([undefined, options.queue.account]);
    this.#delete = batched(MOST_DELETES, async (receipts, bound) => {
      const Entries = receipts.map((ReceiptHandle, index) => ({ Id: String(index), ReceiptHandle }));
      const input = { QueueUrl: options.queue.url, Entries };
      const { Failed = [] } = await options.aws.call('sqs:DeleteMessageBatch', input, bound);
      return new Map(Failed.map(({ Id, Code = 'refused' }) => [receipts[Number(Id)] ?? '', Code]));
    });
  }

  take({ MessageId: id = '', ReceiptHandle: receipt = '', Body = '', Attributes }: Message): void {
    if (!this.#left.isDue(id)) return;
    const receives = Number(Attributes?.ApproximateReceiveCount ?? 1);
    const parsed = readMessage(Body, this.#options.aws.region);
    if (parsed.type === 'irrelevant') {
      this.#options.count?.(parsed.type);
      return void this.#remove(id, receipt);
    }
    if (parsed.type !== 'notices') return this.#leaveUnread(id, receives, parsed);
    const unsettled = new Set(parsed.notices.map((notice) => notice.id));
    const message: PendingMessage = this.#pending.get(id) ?? {
      receipt,
      receives,
      unsettled,
      delivering: new Set(),
    };
    message.receipt = receipt;
    this.#pending.set(id, message);
    for (const notice of parsed.notices) {
      if (!message.unsettled.has(notice.id) || message.delivering.has(notice.id)) continue;
      void this.#deliverNotice(id, message, notice, parsed.account);
    }
  }

  async #deliverNotice(
    id: string,
    message: PendingMessage,
    notice: Notice,
    account: string | undefined,
  ): Promise<void> {
    message.delivering.add(notice.id);
    let disposition = await this.#deliver(notice);
    message.delivering.delete(notice.id);
    if (disposition === 'recorded') this.#accounts.add(account);
    // Another account's machine cannot be found from here, which does not mean that it has gone.
    const isOtherAccount = disposition === 'stale' && !this.#accounts.has(account);
    if (isOtherAccount) disposition = 'foreign';
    this.#options.count?.(disposition);
    if (disposition === 'foreign') {
      const whose = isOtherAccount
        ? `account ${account}, whose instances this agent cannot see`
        : 'an instance or hook that this agent does not manage';
      message.foreign ??= { whose, instance: notice.instanceId };
    } else if (disposition === 'deferred') message.deferred = true;
    else message.unsettled.delete(notice.id);
    if (message.delivering.size === 0) await this.#finish(id, message);
  }

  async #finish(
    id: string,
    { unsettled, receipt, receives, foreign, deferred }: PendingMessage,
  ): Promise<void> {
    this.#pending.delete(id);
    if (unsettled.size === 0) return this.#remove(id, receipt);
    if (deferred || !foreign || !this.#left.leave(id, receives)) return;
    const fields = { messageId: id, instance: foreign.instance };
    this.#options.log.info(fields, `leaving a message on the queue: it is for ${foreign.whose}`);
  }

  /** One try is enough: a message that stays comes again as a duplicate, and is deleted then. */
  async #remove(id: string, receipt: string): Promise<void> {
    const failure = await this.#delete(receipt, this.#signal).catch(messageOf);
    if (failure === undefined || this.#signal.aborted) return;
    this.#options.log.warn(
      { messageId: id },
      `cannot delete a message, so the queue will deliver it again: ${failure}`,
    );
  }

  /** It is not deleted, since it may be for another reader, or on its way to a dead-letter queue. */
  #leaveUnread(
    id: string,
    receives: number,
    parsed: ParsedMessage & { type: 'foreign' | 'malformed' },
  ): void {
    if (!this.#left.leave(id, receives)) return;
    const { aws, log, count } = this.#options;
    const reason =
      parsed.type === 'foreign' ? `it is about a region other than ${aws.region}` : parsed.reason;
    count?.(parsed.type);
    log.warn({ messageId: id }, `leaving a message on the queue: ${reason}`);
  }
}
