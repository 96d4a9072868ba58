import type { Blocker } from '../../core/host.ts';
import { formatDuration } from '../../lib/time/duration.ts';
import type { Phase } from '../../lib/timeline/timeline.ts';
import { goesLast, type Allocation } from './allocations.ts';

/** Why an allocation is still there. The plan, `status` and the timeline all use these names. */
export interface Wait extends Blocker {
  phase: Phase;
  /** Short, and alike across allocations. */
  what: string;
}

/** `unplaced` is the scheduler's reason, if it has found no room for an allocation of the same group. */
export function waitOf(allocation: Allocation, unplaced?: string): Wait {
  const { subject, kind, state, stopMs } = allocation;
  if (state === 'unreachable') {
    const reason = 'its client is disconnected, so it may still be running';
    return { subject, kind: 'unreachable', phase: 'stop', what: 'is unreachable', reason };
  }
  if (state === 'stopping') {
    const reason = `is stopping: its shutdown_delay and kill_timeout allow ${formatDuration(stopMs)}`;
    const phase = goesLast(allocation) ? 'linger' : 'stop';
    return { subject, kind: 'stopping', phase, what: 'stops', reason };
  }
  if (kind === 'batch') {
    const reason = 'is batch work, which runs to its end';
    return { subject, kind: 'work', phase: 'delay', what: 'runs to its end', reason };
  }
  if (kind !== 'service') {
    const reason = 'stops after all the others';
    return { subject, kind: 'system-job', phase: 'delay', what: 'waits for the others', reason };
  }
  const why = whyUnmoved(allocation, unplaced);
  return { subject, kind: 'migration', phase: 'delay', what: 'waits its turn to move', ...why };
}

function whyUnmoved(
  { maxParallel }: Allocation,
  unplaced: string | undefined,
): Pick<Blocker, 'reason' | 'cure'> {
  if (unplaced !== undefined) {
    const reason = `stays, because another allocation of its group cannot be placed: ${unplaced}`;
    return { reason, cure: 'make room for it on another node' };
  }
  return {
    reason: `moves when enough of its group are healthy (max_parallel ${maxParallel})`,
    cure:
      maxParallel === 0
        ? 'raise migrate.max_parallel'
        : 'if this lasts, check that other nodes have room for it',
  };
}
