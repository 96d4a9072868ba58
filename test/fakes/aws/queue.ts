import { createHash } from 'node:crypto';
import { HOUR, SECOND } from '../../../src/lib/time/duration.ts';
import { Wakeup } from '../../../src/lib/time/wakeup.ts';
import { ACCOUNT, arnOf, atMost, isoSeconds, Refusal, REGION, type Api, type World } from './world.ts';

const NAME = 'lastcall';
const ALLOW_EVENTBRIDGE = {
  Effect: 'Allow',
  Principal: { Service: 'events.amazonaws.com' },
  Action: 'sqs:SendMessage',
};

export interface Message {
  id: string;
  body: string;
  sentAt: number;
  visibleAt: number;
  receives: number;
}

/** One standard SQS queue, with the EventBridge rules that feed it. */
export class Queue {
  readonly url: string = `https://sqs.${REGION}.amazonaws.com/${ACCOUNT}/${NAME}`;
  readonly arn: string = arnOf('sqs', NAME);
  /** How many times each notification arrives: 0 loses them and 2 duplicates them. */
  copies = 1;
  retentionMs: number = 96 * HOUR;
  visibilityMs: number = 30 * SECOND;
  /** Further attributes to report, such as `RedrivePolicy`. */
  attributes: Record<string, string> = { Policy: JSON.stringify({ Statement: [ALLOW_EVENTBRIDGE] }) };
  /** Every body ever sent, for replaying. */
  readonly sent: string[] = [];
  readonly #world: World;
  readonly #messages = new Map<string, Message>();
  readonly #polls = new Set<Wakeup>();

  constructor(world: World) {
    this.#world = world;
  }

  /** Those not yet deleted or expired, visible or not. */
  get messages(): Message[] {
    const oldest = this.#world.clock.now() - this.retentionMs;
    for (const { id, sentAt } of this.#messages.values()) if (sentAt <= oldest) this.#messages.delete(id);
    return [...this.#messages.values()];
  }

  send(content: string | object): void {
    const body = typeof content === 'string' ? content : JSON.stringify(content);
    const [id, now] = [this.#world.uuid(), this.#world.clock.now()];
    this.sent.push(body);
    this.#messages.set(id, { id, body, sentAt: now, visibleAt: now, receives: 0 });
    for (const poll of this.#polls) poll.ring();
  }

  /** Sends as AWS's own services do: `copies` times. */
  notify(body: object): void {
    for (let copy = 0; copy < this.copies; copy++) this.send(body);
  }

  /** Sends an EventBridge event. */
  publish(source: string, type: string, resources: string[], detail: object): void {
    const [id, time] = [this.#world.uuid(), isoSeconds(this.#world.clock.now())];
    const envelope = {
      version: '0',
      id,
      'detail-type': type,
      source,
      account: ACCOUNT,
      time,
      region: REGION,
    };
    this.notify({ ...envelope, resources, detail });
  }

  purge(): void {
    this.#messages.clear();
  }

  readonly api: Api<'sqs'> = {
    'sqs:ReceiveMessage': async (input, signal) => {
      this.#check(input.QueueUrl);
      const most = atMost(10, input.MaxNumberOfMessages ?? 1, 'messages');
      const waitMs = atMost(20, input.WaitTimeSeconds ?? 0, 'seconds') * SECOND;
      const hiddenMs =
        input.VisibilityTimeout === undefined ? this.visibilityMs : input.VisibilityTimeout * SECOND;
      const taken = await this.#take(most, waitMs, hiddenMs, signal);
      const Messages = taken.map(({ id, body, sentAt, receives }) => ({
        MessageId: id,
        ReceiptHandle: `${id}#${receives}`,
        Body: body,
        MD5OfBody: createHash('md5').update(body).digest('hex'),
        ...(input.MessageSystemAttributeNames && {
          Attributes: { SentTimestamp: String(sentAt), ApproximateReceiveCount: String(receives) },
        }),
      }));
      return Messages.length > 0 ? { Messages } : {};
    },
    'sqs:DeleteMessageBatch': ({ QueueUrl, Entries = [] }) => {
      this.#check(QueueUrl);
      atMost(10, Entries.length, 'entries');
      for (const { ReceiptHandle = '' } of Entries) {
        const [id = '', receives] = ReceiptHandle.split('#');
        // An older receipt succeeds and deletes nothing.
        if (this.#messages.get(id)?.receives === Number(receives)) this.#messages.delete(id);
      }
      return { Successful: Entries.map(({ Id }) => ({ Id })), Failed: [] };
    },
    'sqs:GetQueueAttributes': ({ QueueUrl }) => {
      this.#check(QueueUrl);
      const Attributes = {
        QueueArn: this.arn,
        MessageRetentionPeriod: String(this.retentionMs / SECOND),
        VisibilityTimeout: String(this.visibilityMs / SECOND),
      };
      return { Attributes: { ...Attributes, ...this.attributes } };
    },
  };

  async #take(most: number, waitMs: number, hiddenMs: number, signal: AbortSignal): Promise<Message[]> {
    const { clock } = this.#world;
    const [poll, end] = [new Wakeup(clock), clock.now() + waitMs];
    while (!signal.aborted) {
      const [now, { messages }] = [clock.now(), this];
      const visible = messages.filter(({ visibleAt }) => visibleAt <= now).slice(0, most);
      for (const message of visible) {
        message.visibleAt = now + hiddenMs;
        message.receives++;
      }
      if (visible.length > 0 || now >= end) return visible.map((message) => ({ ...message }));
      this.#polls.add(poll);
      await poll.wait(messages.reduce((next, { visibleAt }) => Math.min(next, visibleAt), end) - now, signal);
      this.#polls.delete(poll);
    }
    return [];
  }

  #check(url = ''): void {
    if (!url.endsWith(`/${ACCOUNT}/${NAME}`)) {
      throw new Refusal('QueueDoesNotExist', 'The specified queue does not exist.');
    }
  }
}
