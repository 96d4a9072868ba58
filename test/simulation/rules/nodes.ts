import { SECOND } from '../../../src/lib/time/duration.ts';
import { AGENT_APP } from '../workloads.ts';
import { isCalm, REACTION_MS } from './deadlines.ts';

export const NODE_RULES = {
  'every termination ends': function* ({ crashes, unfinished, leftTimers }) {
    yield* crashes.map((error) => `the agent crashed: ${error.stack}`);
    yield* unfinished;
    if (leftTimers > 0) yield `${leftTimers} timers outlived the agents`;
  },
};

/** What agents did to the nodes, and to the pods, of those machines while they had no notice. */
export function* writesWithNoNotice({ cluster, machineOf }, counts = () => true) {
  for (const { at, verb, name, node } of cluster.writes) {
    if (node === undefined || !counts(machineOf(node))) continue;
    const { scaledInAt = Infinity, spotAt = Infinity, maintenanceAt = Infinity } = machineOf(node);
    if (at < Math.min(scaledInAt, spotAt, maintenanceAt))
      yield `${verb} of ${name} on ${node}, which had no notice`;
  }
}

/** The agent should have waited for this pod before it let the machine go at that time. */
export function isCutOff(run, { owner, app, sigtermAt, startedAt }, at) {
  // It landed while the request was on its way, or while a silent watch could not show it.
  if (startedAt > at - SECOND || (owner === 'Custom' && !isCalm(run, startedAt - REACTION_MS, at)))
    return false;
  return sigtermAt !== undefined || (owner !== 'DaemonSet' && app !== AGENT_APP);
}
