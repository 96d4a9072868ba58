// The rules that only Azure and Compute Engine have.
import { MINUTE, SECOND } from '../../../src/lib/time/duration.ts';
import { isCalm, REACTION_MS } from './deadlines.ts';
import { isCutOff, writesWithNoNotice } from './nodes.ts';

/** The slowest poll, and time to act on it. */
const UNDO_MS = MINUTE + 10 * SECOND;

export const METADATA_RULES = {
  'a freeze or a live migration stops nothing': function* (run) {
    yield* writesWithNoNotice(run, ({ pausedAt }) => pausedAt !== undefined);
  },

  'a node is back in service once its maintenance is over or called off': function* (run) {
    for (const { node, maintenance, withdrawals = [], scaledInAt, spotAt } of run.machines.values()) {
      const dueAt = maintenance?.overAt + UNDO_MS;
      for (const { from, to = Infinity } of withdrawals) {
        const wasGoing = Math.min(scaledInAt ?? Infinity, spotAt ?? Infinity) < to;
        if (wasGoing || !isCalm(run, maintenance?.overAt, Math.max(dueAt, from))) continue;
        if (to > dueAt) yield `${node} stayed withdrawn`;
        else if (from > maintenance?.overAt + SECOND)
          yield `${node} was withdrawn for maintenance that was over`;
      }
    }
  },
};

export const AZURE_RULES = {
  "a neighbour's event stops nothing": function* (run) {
    yield* writesWithNoNotice(run, ({ pausedAt }) => pausedAt === undefined);
  },

  'only a delete, reboot or redeploy of this machine alone is approved': function* (run) {
    for (const { machine, event } of run.approvals)
      if (!mayApprove(run, machine, event))
        yield `${machine.node} approved the ${event.type} of ${event.names}`;
  },

  'an event is approved only once the machine is empty': function* (run) {
    for (const { at, machine, running } of run.approvals)
      for (const { name } of running.filter((pod) => isCutOff(run, pod, at)))
        yield `${machine.node} approved while ${name} ran`;
  },

  "an empty machine's event is approved": function* (run) {
    for (const event of run.cloud.events) {
      const machine = run.machines.get(event.names[0]);
      if (!machine || !mayApprove(run, machine, event) || event.approved || !event.startedAt) continue;
      const [from, to] = [event.startedAt - REACTION_MS, event.startedAt];
      // There is nothing to gain by rebooting a machine that is being deleted.
      if (event.type !== 'Terminate' && machine.scaledInAt < to) continue;
      const wasUp = !(machine.failedAt < to || machine.diedAt < to || machine.rebootedAt < to);
      const wasEmpty = [...run.cluster.runs.values()].every(
        ({ node, owner, startedAt, endedAt }) =>
          node !== machine.node || owner === 'DaemonSet' || endedAt < from || startedAt > to,
      );
      if (wasUp && wasEmpty && isCalm(run, from, to))
        yield `the ${event.type} of ${machine.node} was left to wait`;
    }
  },
};

const mayApprove = ({ scenario }, { id }, { type, names }) =>
  scenario.policy.approves &&
  ['Terminate', 'Reboot', 'Redeploy'].includes(type) &&
  names.every((name) => name === id);
