import * as z from 'zod/mini';
import { FIGURES } from '../../../budget/figures.ts';
import type { Notice } from '../../../core/notice.ts';
import { time } from '../../metadata/json.ts';

/** What a message on the queue means. */
export type ParsedMessage =
  | { type: 'notices'; notices: Notice[]; account?: string }
  /** Understood, and calls for nothing. */
  | { type: 'irrelevant' }
  /** About another region's machines. */
  | { type: 'foreign' }
  | { type: 'malformed'; reason: string };

const GOING_STATES = new Set(['stopping', 'stopped', 'shutting-down', 'terminated']);
const IRRELEVANT: ParsedMessage = { type: 'irrelevant' };
const INSTANCE_ID = /^i-[0-9a-z-]{1,64}$/;

const name = z.string().check(z.minLength(1), z.maxLength(1600));
const optional = z.nullish(z.string());
const instanceId = z.string().check(z.regex(INSTANCE_ID));

const Shape = z.object({
  Type: z.optional(z.unknown()),
  Message: z.optional(z.unknown()),
  Event: z.optional(z.unknown()),
  source: z.optional(z.unknown()),
  LifecycleTransition: z.optional(z.unknown()),
});
const HookDetail = z.object({
  EC2InstanceId: instanceId,
  AutoScalingGroupName: name,
  LifecycleHookName: name,
  LifecycleActionToken: name,
  LifecycleTransition: z.enum(['autoscaling:EC2_INSTANCE_TERMINATING', 'autoscaling:EC2_INSTANCE_LAUNCHING']),
  Destination: optional,
});
const HookMessage = z.extend(HookDetail, { RequestId: optional, Time: time, AccountId: optional });
const Envelope = z.object({
  id: name,
  source: name,
  'detail-type': name,
  time,
  region: optional,
  account: optional,
  detail: z.unknown(),
});
const InstanceDetail = z.object({
  'instance-id': instanceId,
  'instance-action': optional,
  // Only a capacity reservation's warning has it, and is worth acting on even if it cannot be read.
  'instance-termination-time': z.catch(time, Infinity),
});
const StateDetail = z.object({ 'instance-id': instanceId, state: name });
const HealthKind = z.object({ service: name, eventTypeCategory: name, eventRegion: optional });
const HealthDetail = z.object({
  eventArn: optional,
  eventTypeCode: optional,
  statusCode: optional,
  startTime: z.nullish(time),
  endTime: z.nullish(time),
  affectedEntities: z.nullish(z.array(z.object({ entityValue: z.string(), status: optional }))),
});

type Event = z.infer<typeof Envelope>;

/** Reads the body of a message, for an agent in that region. It never throws. */
export function readMessage(body: string, region: string): ParsedMessage {
  try {
    return readJson(JSON.parse(body), region);
  } catch (error) {
    // The parser's own error quotes the body, which may be somebody's secret.
    if (!(error instanceof z.core.$ZodError)) return { type: 'malformed', reason: 'it is not JSON' };
    const field = error.issues[0]?.path.join('.');
    return { type: 'malformed', reason: field ? `${field} is missing or invalid` : 'it lacks a JSON object' };
  }
}

function readJson(json: unknown, region: string): ParsedMessage {
  const shape = Shape.parse(json);
  if (shape.Type === 'Notification' && typeof shape.Message === 'string')
    return readMessage(shape.Message, region);
  if (shape.source !== undefined) return readEvent(Envelope.parse(json), region);
  if (shape.LifecycleTransition !== undefined) {
    const hook = HookMessage.parse(json);
    const notice = hookNotice(hook, hook.RequestId ?? hook.LifecycleActionToken, hook.Time, true);
    return { type: 'notices', notices: [notice], account: hook.AccountId ?? undefined };
  }
  // A hook's test notification, or a group's report of a launch or termination that is over.
  if (typeof shape.Event === 'string' && shape.Event.startsWith('autoscaling:')) return IRRELEVANT;
  return { type: 'malformed', reason: 'it is neither an EventBridge event nor a lifecycle notification' };
}

const READERS = new Map([
  ['aws.autoscaling', autoScalingNotices],
  ['aws.ec2', ec2Notices],
  ['aws.health', healthNotices],
]);

function readEvent(event: Event, region: string): ParsedMessage {
  const read = READERS.get(event.source);
  if (!read) return { type: 'malformed', reason: 'its source is not Auto Scaling, EC2 or AWS Health' };
  const notices = read(event);
  if (notices.length === 0) return IRRELEVANT;
  // AWS Health sends a copy of each event through a second region.
  const affected = event.source === 'aws.health' ? HealthKind.parse(event.detail).eventRegion : undefined;
  if ((affected || event.region || region) !== region) return { type: 'foreign' };
  return { type: 'notices', notices, account: event.account ?? undefined };
}

function autoScalingNotices(event: Event): Notice[] {
  if (!/^EC2 Instance-(launch|terminate) Lifecycle Action$/.test(event['detail-type'])) return [];
  return [hookNotice(HookDetail.parse(event.detail), event.id, event.time, false)];
}

function hookNotice(
  hook: z.infer<typeof HookDetail>,
  messageId: string,
  sentAt: number,
  addressedToUs: boolean,
): Notice {
  const launch = hook.LifecycleTransition === 'autoscaling:EC2_INSTANCE_LAUNCHING';
  const group = hook.AutoScalingGroupName;
  return {
    kind: launch ? 'launch' : 'scale-in',
    id: hook.LifecycleActionToken,
    eventId: `asg-lifecycle-term-${hex(messageId)}`,
    instanceId: hook.EC2InstanceId,
    source: 'queue',
    description: `Auto Scaling group ${group} is ${launch ? 'launching' : 'scaling in'} the instance`,
    sentAt,
    action: {
      group,
      hook: hook.LifecycleHookName,
      intoWarmPool: hook.Destination === 'WarmPool',
      addressedToUs,
    },
  };
}

function ec2Notices({ id, time: sentAt, detail, 'detail-type': type }: Event): Notice[] {
  const notice = (kind: Notice['kind'], prefix: string, description: string, deadline?: number): Notice[] => {
    const instance = InstanceDetail.parse(detail)['instance-id'];
    const eventId = `${prefix}-event-${hex(id)}`;
    const found: Notice = { kind, id, instanceId: instance, eventId, source: 'queue', description, sentAt };
    return [deadline === undefined ? found : { ...found, deadline }];
  };
  switch (type) {
    case 'EC2 Spot Instance Interruption Warning':
    case 'EC2 Capacity Reservation Instance Interruption Warning': {
      const { 'instance-action': action, 'instance-termination-time': diesAt } = InstanceDetail.parse(detail);
      // Hibernation begins with the warning.
      const leadMs = action === 'hibernate' ? 0 : FIGURES.spotNotice.ms;
      return notice('spot', 'spot-itn', 'EC2 is taking the instance back', Math.min(sentAt + leadMs, diesAt));
    }
    case 'EC2 Instance Rebalance Recommendation':
      return notice('rebalance', 'rebalance-recommendation', 'EC2 expects to take the instance back soon');
    case 'EC2 Instance State-change Notification': {
      const { state } = StateDetail.parse(detail);
      return GOING_STATES.has(state)
        ? notice('state-change', 'ec2-state-change', `EC2 reports the instance as ${state}`, sentAt)
        : [];
    }
    default:
      return [];
  }
}

function healthNotices(event: Event): Notice[] {
  if (event['detail-type'] !== 'AWS Health Event') return [];
  const { service, eventTypeCategory } = HealthKind.parse(event.detail);
  if (service !== 'EC2' || eventTypeCategory !== 'scheduledChange') return [];
  const { eventArn, eventTypeCode, statusCode, startTime, endTime, affectedEntities } = HealthDetail.parse(
    event.detail,
  );
  // An entity is an id or an ARN, and need not be an instance.
  const statuses = new Map(
    affectedEntities?.map(({ entityValue, status }) => [entityValue.replace(/^arn:.*\//, ''), status]),
  );
  return [...statuses]
    .filter(([entity]) => INSTANCE_ID.test(entity))
    .map(([entity, status]) => ({
      kind: 'maintenance',
      id: `${eventArn ?? event.id}/${entity}`,
      eventId: `aws-health-scheduled-change-event-${hex(event.id)}`,
      instanceId: entity,
      source: 'queue',
      description: `AWS has scheduled ${eventTypeCode ?? 'maintenance'}`,
      sentAt: event.time,
      window: { start: startTime ?? event.time, ...(endTime && { end: endTime }) },
      ...((statusCode === 'closed' || status === 'RESOLVED') && { cancelled: true }),
    }));
}

function hex(text: string): string {
  return Buffer.from(text).toString('hex');
}
