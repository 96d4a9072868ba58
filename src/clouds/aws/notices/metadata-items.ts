import { createHash } from 'node:crypto';
import * as z from 'zod/mini';
import type { Notice } from '../../../core/notice.ts';
import { parseItem, time } from '../../metadata/json.ts';
import type { Fact } from '../../metadata/watch.ts';

/** Something in instance metadata to watch. */
export interface Item {
  path: string;
  everyMs: number;
  /** A 404 does not cancel its notice: only a different body does. */
  outlastsAbsence?: true;
  /** What its body says now. */
  facts(body: string): Fact[];
}

/** On average, half of this is lost from a spot notice. */
const TICK_MS = 600;
/** Two of the slowest polls, with some to spare. */
const LONGEST_DRIFT_MS = 25 * TICK_MS;

const Spot = z.object({ action: z.string(), time });
const Rebalance = z.object({ noticeTime: time });
const Maintenance = z.array(
  z.object({
    EventId: z.string(),
    Code: z.string(),
    State: z.string(),
    NotBefore: time,
    NotAfter: z.catch(z.optional(time), undefined),
  }),
);

export function spotItem(): Item {
  const steady = steadyTime();
  return {
    path: 'spot/instance-action',
    everyMs: TICK_MS,
    facts(body) {
      const { action, time: stated } = parseItem('EC2', this.path, Spot, body);
      const deadline = steady(stated);
      const description = `EC2 is taking the instance back, and will ${action} it`;
      return [{ kind: 'spot', ...idsOf('spot-itn', `${action} ${deadline}`), description, deadline }];
    },
  };
}

export function rebalanceItem(): Item {
  const steady = steadyTime();
  return {
    path: 'events/recommendations/rebalance',
    everyMs: 10 * TICK_MS,
    facts(body) {
      const sentAt = steady(parseItem('EC2', this.path, Rebalance, body).noticeTime);
      const description = 'EC2 expects to take the instance back soon';
      return [
        { kind: 'rebalance', ...idsOf('rebalance-recommendation', String(sentAt)), description, sentAt },
      ];
    },
  };
}

export const maintenanceItem = (): Item => ({
  path: 'events/maintenance/scheduled',
  everyMs: 10 * TICK_MS,
  facts(body) {
    return parseItem('EC2', this.path, Maintenance, body).map(
      ({ EventId, Code, State, NotBefore, NotAfter }) => ({
        kind: 'maintenance',
        id: EventId,
        eventId: EventId,
        description: `AWS has scheduled ${Code}`,
        window: { start: NotBefore, ...(NotAfter !== undefined && { end: NotAfter }) },
        ...(/^(cancell?ed|completed)$/i.test(State) && { cancelled: true }),
      }),
    );
  },
});

export function scaleInItem(instanceId: string): Item {
  let served = false;
  return {
    path: 'autoscaling/target-lifecycle-state',
    everyMs: 3 * TICK_MS,
    // Otherwise one 404 would put a machine that is going back in service.
    outlastsAbsence: true,
    facts(body) {
      const state = body.trim();
      served ||= state === 'InService';
      // A new instance heads for the warm pool too, with nothing on it to drain.
      if (!state.endsWith('Terminated') && !(served && state.startsWith('Warmed:'))) return [];
      const description = `Auto Scaling is scaling in the instance, to the state ${state}`;
      return [{ kind: 'scale-in', ...idsOf('target-lifecycle-state-terminated', instanceId), description }];
    },
  };
}

function idsOf(prefix: string, fact: string): Pick<Notice, 'id' | 'eventId'> {
  const id = `${prefix}-${createHash('sha256').update(fact).digest('hex')}`;
  return { id, eventId: id };
}

/** amazon-ec2-metadata-mock gives a later time at each request. While the time only drifts forward, the first is kept. */
function steadyTime(): (stated: number) => number {
  let [first, latest] = [-Infinity, -Infinity];
  return (stated) => {
    if (stated < latest || stated - latest > LONGEST_DRIFT_MS) first = stated;
    latest = stated;
    return first;
  };
}
