import { MINUTE } from '../../lib/time/duration.ts';
import type { DrainOutcome } from '../events.ts';
import { endOf } from '../expiry.ts';
import type { DrainTerms } from '../host.ts';
import { dueAt } from '../notice.ts';
import type { Policy } from '../policy.ts';
import { maintenanceLimit } from './deadlines.ts';
import { isEmpty, nextAfter, type Decision, type Situation } from './decision.ts';

/** This long before its maintenance a node is drained whatever else is draining. */
const FINAL_LEAD_MS = 30 * MINUTE;

/** Decides for a machine that may stay: one with notices of maintenance or a rebalance, and no others. */
export function decideVoluntary(situation: Situation, policy: Policy, now: number): Decision {
  const { notices, progress, milestones, hold } = situation;
  const maintenanceAt = Math.min(...notices.filter(({ kind }) => kind === 'maintenance').map(dueAt));
  const earlyDrainAt = maintenanceAt - policy.maintenanceLeadMs;
  const finalDrainAt = maintenanceAt - Math.min(FINAL_LEAD_MS, policy.maintenanceLeadMs / 2);
  const reviewAt = nextAfter(now, [earlyDrainAt, finalDrainAt, maintenanceAt, ...notices.map(endOf)]);

  const rebalance = notices.some(({ kind }) => kind === 'rebalance') ? policy.rebalance : 'none';
  const isFinal = now >= finalDrainAt;
  const postponable = !isFinal && rebalance !== 'drain';
  const postponed = milestones.postponed || (postponable && progress?.stranded === true);
  const isEarly = now >= earlyDrainAt && !postponed && !milestones.rebooted;
  if (!isFinal && !isEarly && rebalance !== 'drain') return { withdrawal: rebalance, postponed, reviewAt };

  const finish = outcomeOf(situation, policy);
  if (policy.cordonOnly) return { withdrawal: 'cordon', finish, reviewAt };
  if (!isFinal && !milestones.turn?.taken) return { withdrawal: 'avoid', turn: 'wanted', reviewAt };

  const hasDeadline = isFinal || notices.some(({ deadline }) => deadline !== undefined);
  const deadline = hasDeadline ? maintenanceLimit(notices, now)?.deadline : undefined;
  const isHeld = hold?.phase === 'held';
  const terms: DrainTerms = {
    noticeAt: Math.min(...notices.map(({ sentAt }) => sentAt)),
    deadline,
    lastResort: deadline !== undefined && policy.lastResort ? 'by-deadline' : 'never',
    letWorkFinish: true,
    machineGoing: false,
    restartsOnceEmpty: isHeld || undefined,
    postponable,
  };
  const release = isHeld ? finish : undefined;
  return { withdrawal: 'cordon', turn: 'taken', terms, deadline, finish, release, reviewAt };
}

function outcomeOf(situation: Situation, policy: Policy): DrainOutcome | undefined {
  if (isEmpty(situation, policy)) return 'drained';
  return situation.progress?.state === 'failed' ? 'unfinished' : undefined;
}
