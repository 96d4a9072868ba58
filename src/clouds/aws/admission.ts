import type { Machine } from '../../core/cloud.ts';
import { hasExpired } from '../../core/expiry.ts';
import type { Disposition, Notice } from '../../core/notice.ts';
import { withTimeout } from '../../lib/time/wait.ts';
import type { AwsContext } from './context.ts';
import { actionOf, READ_LAG_MS, stageOf, type Stage } from './hold/lifecycle.ts';
import type { Inventory } from './inventory.ts';

/** How long a hook's message waits for Auto Scaling to confirm it, before it is acted on anyway. */
const CONFIRM_LIMIT_MS = 2000;

/** Resolves to the instance if the notice is for this agent and still in force. Rejects if EC2 cannot be asked. */
export async function admit(
  notice: Notice,
  context: AwsContext,
  inventory: Inventory,
  signal: AbortSignal,
): Promise<Machine | Disposition> {
  const { clock, host, policy } = context;
  const { instanceId } = notice;
  const [machine, stage] = await Promise.all([
    inventory.findSoon(instanceId, signal),
    readStage(notice, context, signal),
  ]);
  // For a while after a notice, AWS may go on describing things as they were before it.
  const isFresh = clock.now() - notice.sentAt < READ_LAG_MS;
  const unconfirmed = isFresh ? 'deferred' : 'stale';
  if (!machine) return unconfirmed;
  if (!machine.managed) return 'unmanaged';
  if (stage === 'serving' || (stage === 'missing' && machine.state === 'running')) return unconfirmed;
  if (stage === 'missing' || stage === 'over' || stage === 'retained') return 'stale';

  if (host.node(instanceId) || policy.releaseWithoutNode) return machine;
  if (await inventory.hasGroup(actionOf(notice)?.group ?? machine.group, signal)) return machine;
  // Another cluster's agent may share the queue, and has until the instance is gone to take the message.
  const isGone = machine.state === 'terminated' && !isFresh;
  const isExpired = !notice.cancelled && hasExpired(notice, { machine }, clock.now());
  return isGone || isExpired ? 'stale' : 'foreign';
}

/** For a hook's message: how far Auto Scaling says that the scale-in is, if it answers in time. */
async function readStage(
  notice: Notice,
  context: AwsContext,
  signal: AbortSignal,
): Promise<Stage | 'missing' | undefined> {
  if (!actionOf(notice)) return undefined;
  const ask = (bounded: AbortSignal) => context.autoScaling.member(notice.instanceId, bounded);
  return withTimeout(context.clock, CONFIRM_LIMIT_MS, signal, ask).then(
    (member) => (member ? stageOf(member.state) : 'missing'),
    () => undefined,
  );
}
