import { formatDuration } from '../../../lib/time/duration.ts';
import type { AwsContext } from '../context.ts';
import type { Hook } from './auto-scaling.ts';
import { heartbeatIntervalMs, type Timeouts } from './timing.ts';

interface FoundHooks {
  hooks: Hook[] | undefined;
  ownHooks: string[];
  timeouts: Timeouts | undefined;
  expectsSnsMessage: boolean;
}

/** Says for how long the machine can be held, or why it cannot. */
export function logHooks({ log, policy }: AwsContext, group: string, found: FoundHooks): void {
  const { timeouts, ownHooks } = found;
  const terminationHooks = found.hooks?.filter(({ transition }) => transition === 'terminate');
  if (timeouts) {
    const fields = { hooks: ownHooks.join(), timeout: formatDuration(timeouts.timeoutMs) };
    log.info(
      fields,
      `Auto Scaling can hold this machine for ${formatDuration(timeouts.globalTimeoutMs)} at most`,
    );
    const askedMs = policy.heartbeatIntervalMs;
    if (askedMs !== undefined && askedMs !== heartbeatIntervalMs(policy, timeouts.timeoutMs)) {
      log.warn(fields, '--heartbeat-interval is too long for the hook, so a third of its timeout is used');
    }
  } else if (terminationHooks?.length === 0) {
    log.warn(`group ${group} has no termination hook, so nothing holds this machine while it drains`);
  } else if (terminationHooks && found.expectsSnsMessage) {
    log.info(
      'a hook that sends through SNS is held once its message reaches the queue. To hold any other hook, --hook-name is needed',
    );
  } else {
    const names = terminationHooks ? ` (${terminationHooks.map(({ name }) => name).join(', ')})` : '';
    log.warn(
      `cannot tell which hook of group ${group}${names} is meant for lastcall, so none is held or completed: --hook-name is needed`,
    );
  }
}
