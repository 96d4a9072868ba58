import { messageOf } from '../../../lib/errors/errors.ts';
import { SECOND } from '../../../lib/time/duration.ts';
import { sleep } from '../../../lib/time/wait.ts';
import type { AwsContext } from '../context.ts';
import type { Member } from '../api/members.ts';
import { isPlainlyOurs, type HookDirectory } from './hooks.ts';
import { stageOf } from './lifecycle.ts';
import { heartbeatIntervalMs, heartbeatsEndAt } from './timing.ts';

/** By this time after it starts, an agent has usually listed the nodes. */
const START_MS = 3 * SECOND;

/**
 * An agent that starts while its cluster is unreachable knows no nodes. Until it does, it sends heartbeats for
 * every managed instance that waits under a hook that is its own by name or target. It completes none.
 */
export async function keepAliveWithoutNodes(
  context: AwsContext,
  directory: HookDirectory,
  signal: AbortSignal,
): Promise<void> {
  const { clock, log, policy } = context;
  const warn = (error: unknown) =>
    signal.aborted ||
    log.warn(`cannot send heartbeats while the nodes cannot be listed: ${messageOf(error)}`);
  await sleep(clock, START_MS, signal);
  for (;;) {
    const pause = sleep(clock, heartbeatIntervalMs(policy), signal);
    void waitingMembers(context, signal).then((members) => {
      for (const member of members) sendHeartbeats(member, context, directory, signal).catch(warn);
    }, warn);
    await pause;
  }
}

async function waitingMembers(
  { autoScaling, ownInstanceId, policy }: AwsContext,
  signal: AbortSignal,
): Promise<Member[]> {
  if (!policy.heartbeat) return [];
  const members = ownInstanceId
    ? [await autoScaling.member(ownInstanceId, signal)]
    : (await autoScaling.groups('all', signal)).flatMap((group) => group.members);
  return members.filter((member): member is Member => stageOf(member?.state ?? '') === 'waiting');
}

async function sendHeartbeats(
  member: Member,
  context: AwsContext,
  directory: HookDirectory,
  signal: AbortSignal,
): Promise<void> {
  const { autoScaling, clock, findMachine, policy } = context;
  const { instanceId, group } = member;
  const hooks = (await directory.hooks(group)) ?? [];
  const own = hooks.filter(
    (hook) => hook.transition === 'terminate' && isPlainlyOurs(hook, policy.hookNames),
  );
  if (own.length === 0 || !(await findMachine(instanceId, signal))?.managed) return;
  const since =
    policy.heartbeatUntilMs === undefined ? undefined : await autoScaling.activityStart(member, signal);
  if (since !== undefined && clock.now() >= heartbeatsEndAt(policy, since)) return;
  await Promise.all(own.map(({ name }) => autoScaling.heartbeat({ instanceId, group, hook: name }, signal)));
}
