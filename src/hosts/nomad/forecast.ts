import type { DrainTerms, Forecast, ForecastStep } from '../../core/host.ts';
import { formatElapsed } from '../../lib/time/duration.ts';
import { goesLast, type Allocation } from './allocations.ts';
import { waitOf } from './waits.ts';
import { forceTimeOf } from './writer.ts';

export interface NodeState {
  name: string;
  allocations: readonly Allocation[];
  keepsSystemJobs: boolean;
  /** Some node that is not being drained is ready and eligible. */
  hasOtherNode: boolean;
}

/** What Nomad's drain of one node would do. */
export function forecast(node: NodeState, terms: DrainTerms, now: number): Forecast {
  const stays = ({ kind }: Allocation) => node.keepsSystemJobs && kind === 'system';
  const leaving = node.allocations.filter((each) => !stays(each));
  const forceAt = forceTimeOf(terms, leaving);
  const lastResortMs = forceAt === undefined ? undefined : Math.max(Math.round(forceAt - now), 0);
  const groups = byGroup(leaving);
  const leftMs =
    forceAt === undefined || terms.deadline === undefined
      ? Infinity
      : terms.deadline - Math.max(forceAt, now);
  return {
    node: node.name,
    steps: [
      ...leaving.toSorted((a, b) => rankOf(a) - rankOf(b)).map((each) => stepOf(each, lastResortMs)),
      ...node.allocations
        .filter(stays)
        .map(({ subject }): ForecastStep => ({ subject, action: 'leave', reason: 'it is a system job' })),
    ],
    refusals: [],
    stuck: forceAt === undefined ? groups.flatMap((group) => stuckIn(group, node.hasOtherNode)) : [],
    warnings: groups.flatMap((group) => warningsOf(group, node.hasOtherNode, leftMs)),
  };
}

/** One of a group's allocations on the node, and how many there are. */
type Group = Allocation & { here: number };

function byGroup(allocations: readonly Allocation[]): Group[] {
  const groups = new Map<string, Group>();
  for (const each of allocations.filter(({ state }) => state === 'running')) {
    groups.set(each.group, { ...each, here: (groups.get(each.group)?.here ?? 0) + 1 });
  }
  return [...groups.values()];
}

function rankOf(allocation: Allocation): number {
  return goesLast(allocation) ? 2 : Number(allocation.kind !== 'batch');
}

function stepOf(allocation: Allocation, lastResortMs: number | undefined): ForecastStep {
  const { subject, kind, reason, phase } = waitOf(allocation);
  if (allocation.state !== 'running') return { phase, subject, action: 'wait', kind, reason };
  if (allocation.kind === 'batch') return { phase, subject, action: 'wait', kind, reason, lastResortMs };
  return {
    phase: goesLast(allocation) ? 'linger' : 'stop',
    subject,
    action: 'evict',
    kind,
    reason,
    lastResortMs,
  };
}

function stuckIn({ kind, group, here, maxParallel }: Group, hasOtherNode: boolean): Forecast['stuck'] {
  if (kind !== 'service' || (maxParallel > 0 && (hasOtherNode || here <= maxParallel))) return [];
  const [reason, cure] =
    maxParallel === 0
      ? ['its migrate.max_parallel is 0', 'raise it, or pass --deadline']
      : ['no other node is eligible, so its replacements cannot start', 'add a node, or pass --deadline'];
  return [{ subject: `group ${group}`, kind: 'migration', reason, cure }];
}

/** `leftMs` runs from Nomad's deadline to the machine's. */
function warningsOf(group: Group, hasOtherNode: boolean, leftMs: number): string[] {
  const { kind, count, here, maxParallel, stopMs } = group;
  const isService = kind === 'service';
  const warnings = [
    isService &&
      count === 1 &&
      'has a single instance, and is down until its replacement has started: raise its count first',
    isService &&
      count > 1 &&
      Math.min(here, maxParallel) >= count &&
      `has all its ${count} instances here, and they stop together: lower migrate.max_parallel`,
    isService && !hasOtherNode && 'has no other eligible node to move to',
    kind === 'batch' &&
      leftMs < Infinity &&
      'is stopped if it has not ended in time, and Nomad may not run it again',
    stopMs > leftMs && `may need ${formatElapsed(stopMs)} to stop, but may get only ${formatElapsed(leftMs)}`,
  ];
  return warnings.flatMap((warning) => (warning ? `group ${group.group} ${warning}` : []));
}
