import type { Message } from '@aws-sdk/client-sqs';
import type { Aws } from '../api/calls.ts';
import { AwsError, NO_CREDENTIALS } from '../api/errors.ts';
import type { QueueAddress } from '../api/queue-url.ts';
import { messageOf } from '../../../lib/errors/errors.ts';
import { DeniedError } from '../../../lib/errors/remote.ts';
import type { NoticeSource } from '../../../core/notice.ts';
import { SECOND } from '../../../lib/time/duration.ts';
import { isWorthLogging, retry } from '../../../lib/time/retry.ts';
import { childScope } from '../../../lib/time/wait.ts';
import { Inbox, type InboxOptions } from './inbox.ts';

const MOST_MESSAGES = 10;
const LONG_POLL_SECONDS = 20;
const MOST_POLLS = 12;

export interface QueueOptions extends InboxOptions {
  /** How long a message that is kept stays hidden before it comes again. */
  visibilityMs?: number;
  /** Told of each receive that has ended, with its error if it failed. */
  onPoll?: (error?: unknown) => void;
}

/** Notices from an SQS queue. It rejects only if the queue has never been readable, and retrying cannot help. */
export function queueSource(options: QueueOptions): NoticeSource {
  const { aws, queue, clock, log, visibilityMs = 20 * SECOND, onPoll } = options;
  let everRead = false;

  async function receive(signal: AbortSignal): Promise<Message[]> {
    const input = {
      QueueUrl: queue.url,
      MaxNumberOfMessages: MOST_MESSAGES,
      // The first answer comes at once, to show that the queue can be read.
      WaitTimeSeconds: everRead ? LONG_POLL_SECONDS : 0,
      MessageSystemAttributeNames: ['ApproximateReceiveCount' as const],
      VisibilityTimeout: Math.ceil(visibilityMs / SECOND),
    };
    const { Messages = [] } = await aws.call('sqs:ReceiveMessage', input, signal);
    everRead = true;
    onPoll?.();
    return Messages;
  }

  function onFailure(error: unknown, failures: number): void {
    onPoll?.(error);
    const fatal = everRead ? undefined : setUpError(error, aws, queue);
    if (fatal) throw fatal;
    if (isWorthLogging(failures))
      log.warn(`cannot read the queue, and will keep trying: ${messageOf(error)}`);
  }

  return async (deliver, parent) => {
    const scope = childScope(parent);
    const { signal } = scope;
    const inbox = new Inbox(options, deliver, signal);
    let extraPolls = 0;

    // A reply can hold fewer messages than are waiting, so any message at all may be the first of many.
    function take(messages: Message[]): void {
      for (let more = messages.length; more > 0 && extraPolls < MOST_POLLS - 1; more--) void pollWhileBusy();
      for (const message of messages) inbox.take(message);
    }

    async function pollWhileBusy(): Promise<void> {
      extraPolls++;
      // Errors are left to the main poll, which meets them too.
      const messages = await receive(signal).catch(() => []);
      extraPolls--;
      take(messages);
    }

    try {
      for (;;) take(await retry(clock, { signal, onFailure }, () => receive(signal)));
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      scope.abort();
    }
  };
}

/** The error to stop with, if a first failure to use the queue is one that retrying cannot fix. */
export function setUpError(error: unknown, aws: Aws, queue: QueueAddress): Error | undefined {
  if (error instanceof DeniedError) return error;
  if (!(error instanceof AwsError)) return undefined;
  if (error.code === NO_CREDENTIALS) return error;
  if (!/QueueDoesNotExist|NonExistentQueue|InvalidAddress/.test(error.code)) return undefined;
  const cure =
    (queue.region ?? aws.region) === aws.region ? 'check --queue-url' : `set --aws-region ${queue.region}`;
  return new Error(`there is no queue ${queue.url} in ${aws.region}: ${cure}`);
}
