import type { QueueAddress } from '../clouds/aws/api/queue-url.ts';
import { formatDuration, HOUR, SECOND } from '../lib/time/duration.ts';
import { shellWord, type Finding } from './finding.ts';

/** A spot or maintenance notice comes once, and must outlast an outage of the agent. */
const SHORTEST_RETENTION_MS = HOUR;
const GOOD_RETENTION_SECONDS = 345_600;
/** A message comes again every 20 s until its notice is stored. */
const FEWEST_RECEIVES = 100;

/** `holdMs` is the longest timeout of our hooks, for which a hook's message can still be acted on. */
export function queueFindings(
  queue: QueueAddress,
  attributes: Partial<Record<string, string>>,
  holdMs: number,
): Finding[] {
  const findings: Finding[] = [];
  const add = (rule: string, severity: Finding['severity'], message: string, fix: string) =>
    findings.push({ rule, severity, object: `queue ${queue.name}`, message, fix });
  const set = (attribute: string) =>
    `aws sqs set-queue-attributes --queue-url ${shellWord(queue.url)} --attributes ${attribute}`;

  const retentionMs = Number(attributes['MessageRetentionPeriod']) * SECOND;
  if (retentionMs < Math.max(SHORTEST_RETENTION_MS, holdMs)) {
    const message = `it drops messages after ${formatDuration(retentionMs)}, so an outage of the agent that long loses notices`;
    add('queue-retention', 'warning', message, set(`MessageRetentionPeriod=${GOOD_RETENTION_SECONDS}`));
  }
  if (attributes['KmsMasterKeyId'] === 'alias/aws/sqs') {
    const message = 'it is encrypted with the key alias/aws/sqs, which EventBridge and SNS cannot use';
    add('queue-key', 'error', message, set('KmsMasterKeyId=,SqsManagedSseEnabled=true'));
  }
  if (!attributes['Policy']) {
    const message = 'it has no policy, so EventBridge delivers nothing to it unless each rule has a role';
    add(
      'queue-policy',
      'warning',
      message,
      'allow events.amazonaws.com to sqs:SendMessage, as deploy/cloudformation.yaml does',
    );
  }
  if (attributes['FifoQueue'] === 'true') {
    add(
      'queue-fifo',
      'error',
      'in a FIFO queue, a message that is not deleted blocks those behind it',
      'use a standard queue',
    );
  }
  const receives = Number(/"maxReceiveCount"\D*(\d+)/.exec(attributes['RedrivePolicy'] ?? '')?.[1]);
  if (receives < FEWEST_RECEIVES) {
    const message = `a message goes to the dead-letter queue after ${receives} receives, and each retry uses one`;
    add('queue-redrive', 'warning', message, `raise maxReceiveCount to ${FEWEST_RECEIVES} or more`);
  }
  return findings;
}
