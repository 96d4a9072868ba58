// How the agent may stop pods, whatever would have happened without it.
import { scaled } from '../../fakes/kubernetes/objects.ts';
import { cannotBeDoubled } from '../workloads.ts';
import { deadlineBehind, deadlinesOf, SLACK_MS, stallOf } from './deadlines.ts';
import { describe } from './twin.ts';

export const WORKLOAD_RULES = {
  'no disruption budget is bypassed before the last resort': function* (run) {
    for (const loss of run.losses) {
      if (loss.how !== 'delete' || loss.left >= loss.needed) continue;
      const due = deadlineBehind(run, loss) || isOneAfterStall(run, loss);
      if (!due || run.scenario.policy.lastResort === false) yield describe(run, loss);
    }
  },

  'a workload with no disruption budget loses no more pods at once than its allowance': function* (run) {
    for (const loss of run.losses) {
      const { workload, how, left, unnoticed } = loss;
      if (workload.budget || workload.kind === 'Job' || (how !== 'eviction' && how !== 'delete')) continue;
      if (loss.replaced) continue;
      const down = workload.on.length - left - unnoticed + overtaken(run, loss);
      if (down > allowanceOf(workload) && !deadlineBehind(run, loss) && !isOneAfterStall(run, loss))
        yield describe(run, loss);
    }
  },

  'with nothing going wrong, every pod gets SIGTERM before its machine dies': function* (run) {
    const { scenario, disturbances, losses } = run;
    if (scenario.faulty || disturbances.length > 0) return;
    for (const loss of losses) {
      const { how, at, machine } = loss;
      if (how !== 'power' || at !== machine.diedAt) continue;
      const reached = deadlinesOf(run, machine, at).some((deadline) => at >= deadline.at - SLACK_MS);
      if (!(reached && isLeftToItsBudget(run, loss))) yield describe(run, loss);
    }
  },
};

/**
 * Requests overtake each other, and an agent answers for the order in which it sent them. So this adds the pods whose
 * requests were sent before this one's and landed after it, and takes off those that were stopped while it was on its way.
 */
function overtaken({ losses, cluster }, loss) {
  const sentAt = ({ run, how, at }) =>
    cluster.writes.findLast((write) => write.name === run.name && write.verb === how && write.at <= at)
      ?.sentAt ?? at;
  const later = losses.slice(losses.indexOf(loss) + 1).filter(({ workload }) => workload === loss.workload);
  const sentBefore = later.filter((each) => sentAt(each) < sentAt(loss));
  const sentAfter = loss.earlier.filter((each) => each.how !== 'power' && sentAt(each) > sentAt(loss));
  return sentBefore.length - sentAfter.length;
}

/** With `--no-last-resort`, or under a hook that its owner may extend, a pod that its budget cannot spare stays to the end. */
export function isLeftToItsBudget({ scenario }, { at, machine, left, needed, earlier }) {
  const byOthersHook = scenario.holds === false && at === machine.diedAt && !(at >= machine.spotDeadline);
  return (scenario.policy.lastResort === false || byOthersHook) && (left < needed || earlier.length > 0);
}

/** After a stall, a workload that has all its pods may lose one. */
function isOneAfterStall(run, { at, machine, workload, left, unnoticed }) {
  return at >= stallOf(run, machine) && left + unnoticed >= workload.on.length - 1;
}

function allowanceOf(workload) {
  const { kind, on, strategy } = workload;
  if (kind === 'StatefulSet') return 1;
  const { maxUnavailable = '25%' } = strategy?.rollingUpdate ?? {};
  if (maxUnavailable === 0 && !cannotBeDoubled(workload)) return 0;
  return Math.max(scaled(maxUnavailable, on.length, Math.floor), 1);
}
