// The rules that only AWS has.
import { SECOND } from '../../../src/lib/time/duration.ts';
import { deadlinesOf, earliestEndOfHold, REACTION_MS, SLACK_MS, stallOf } from './deadlines.ts';
import { isCutOff, writesWithNoNotice } from './nodes.ts';

export const HOLD_RULES = {
  'no hook expires while an agent can reach AWS': function* (run) {
    const { cloud, cluster, machines, scenario, disturbances, connectivity } = run;
    for (const action of cloud.hooks.actions) {
      const machine = machines.get(action.instanceId);
      if (action.outcome !== 'expired' || isForeign(scenario, action.hook, machine)) continue;
      // Only the leader may release, so at the true deadline it takes Kubernetes as well.
      const ranOut =
        action.endedAt >= earliestEndOfHold(run, machine, action) || machine.failedAt !== undefined;
      // With only an estimate of the deadline, the agent leaves running pods all the time there is.
      const inUse = [...cluster.runs.values()].some(({ node, cutOff }) => node === machine.node && cutOff);
      if (ranOut && inUse && (scenario.faulty || disturbances.length > 0)) continue;
      const windowMs = ranOut ? REACTION_MS : scenario.hook.timeoutMs;
      // A hook of 30 s is shorter than a handover whose Lease cannot be released either.
      const faults = disturbances.filter(
        ({ from, to }) => from < action.endedAt && to > action.endedAt - windowMs,
      );
      if (windowMs < REACTION_MS && faults.length > 1) continue;
      const able = longestStretch(
        connectivity,
        action.endedAt - windowMs,
        action.endedAt,
        ranOut ? 'both' : 'aws',
      );
      // An agent that is killed just before its next heartbeat is due has missed none.
      const noneDue = !ranOut && able <= scenario.hook.timeoutMs / 3;
      if (able >= Math.min(REACTION_MS, windowMs) - SECOND && !noneDue)
        yield `the hook of ${machine.node ?? machine.id} expired`;
    }
  },

  'no machine is released with a pod still running before its deadline': function* (run) {
    for (const { machine, action, running } of run.releases) {
      const at = action.endedAt;
      // An instance that is abandoned is retained, and its pods run on.
      if (action.outcome === 'ABANDON') continue;
      // A machine is back after its reboot, so a window is no deadline once it has opened.
      const deadlines = deadlinesOf(run, machine, at).filter(
        (each) => each.kind !== 'maintenance' || at <= each.at,
      );
      if (deadlines.some((deadline) => at >= deadline.at - SLACK_MS)) continue;
      for (const { name } of running.filter((pod) => isCutOff(run, pod, at)))
        yield `${machine.node} was released while ${name} ran`;
    }
  },

  "the last agent's machine is released last": function* (run) {
    for (const { machine, action } of run.releases) {
      const at = action.endedAt;
      if (!run.disturbances.some(({ from, to }) => from === at && to > at)) continue;
      if (deadlinesOf(run, machine, at).some((deadline) => at >= deadline.at - SLACK_MS)) continue;
      if (at >= earliestEndOfHold(run, machine, action) - SLACK_MS) continue;
      const waiting = [...run.machines.values()].find(
        (other) => other.known?.['scale-in'] < at - SECOND && run.actionOf(other)?.endedAt > at + SECOND,
      );
      if (waiting) yield `${machine.node} was released before ${waiting.node}`;
    }
  },

  'a Job in a crash loop holds no machine past a stall': function* (run) {
    const { faulty, inPods, policy, group, workloads } = run.scenario;
    if (faulty || inPods || policy.lastResort === false || group.retainsAbandoned) return;
    const runs = [...run.cluster.runs.values()].filter(({ owner }) => owner !== 'DaemonSet');
    const job = workloads.some(({ crashes }) => crashes) && runs.find(({ owner }) => owner === 'Job');
    // Any other workload on the node can put a stall off for as long as it moves.
    if (!job || runs.some((each) => each !== job && each.node === job.node)) return;
    const lateMs = (job.sigtermAt ?? job.endedAt) - stallOf(run, run.machineOf(job.node));
    if (lateMs > REACTION_MS) yield `${job.node} was held for ${job.name}`;
  },

  'nothing foreign is touched': function* (run) {
    const { cloud, machines, scenario } = run;
    for (const { call, input } of cloud.calls) {
      const hook = input.LifecycleHookName;
      if (hook && isForeign(scenario, hook, machines.get(input.InstanceId)))
        yield `${call} on ${input.InstanceId}`;
    }
    yield* writesWithNoNotice(run);
  },
};

const isForeign = ({ holds }, hook, machine) => !holds || hook !== 'drain' || machine.foreign;

function longestStretch(samples, from, to, kind) {
  let [longest, current] = [0, 0];
  for (const sample of samples) {
    if (sample.at < from || sample.at > to) continue;
    current = sample[kind] ? current + SECOND : 0;
    longest = Math.max(longest, current);
  }
  return longest;
}
