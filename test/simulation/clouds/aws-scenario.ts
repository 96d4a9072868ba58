import { MINUTE, SECOND } from '../../../src/lib/time/duration.ts';
import { NOTICES_MS, planFault, planLatePod, planMachines, planRoom, THEMES } from '../scenario.ts';
import { planWorkloads } from '../workloads.ts';

const POLICIES = [
  {},
  {},
  {},
  {},
  { stallTimeoutMs: MINUTE },
  { stallTimeoutMs: MINUTE },
  { stallTimeoutMs: MINUTE, lastResort: false },
  { lastResort: false },
  { heartbeat: false },
  { heartbeatUntilMs: 90 * SECOND },
];

export function planAwsScenario(rng) {
  const { pick, chance, between } = rng;
  const theme = pick(THEMES);
  const machines = planMachines(rng, theme);
  const target = pick(['queue', 'queue', 'none', 'topic']);
  const timeoutMs = pick([30, 60, 60, 120]) * SECOND;
  const shortLead = theme === 'maintenance' && chance(0.5);
  const faulty = chance(0.4);
  const perNode = theme === 'spot' && chance(0.5);
  const inPods = !perNode && chance(0.12);
  const agents = inPods || (faulty && chance(0.4)) ? 2 : 1;
  const workloads = planWorkloads(rng, machines.length, inPods);
  const policy = { ...pick(POLICIES), ...(shortLead && { maintenanceLeadMs: 3 * MINUTE }) };
  // Each poll has every termination reviewed, which is much of a world's cost.
  policy.pollIntervalMs = (faulty ? 5 : pick([5, 30, 30])) * SECOND;
  const hasOtherHook = chance(0.2);
  const crashing = workloads.find(({ crashes }) => crashes);
  if (crashing && theme === 'wave') {
    // Only on a machine of its own does it show whether it puts off a stall.
    crashing.on = [machines.push(machines.at(-1)) - 1];
    policy.stallTimeoutMs = MINUTE;
  }
  return {
    theme,
    hook: { name: 'drain', target, timeoutMs, globalTimeoutMs: pick([3, 3, 5]) * MINUTE },
    hasOtherHook,
    /** Of two hooks with no target, neither is known to be the agent's. */
    holds: !hasOtherHook || target !== 'none',
    group: { terminatingMs: pick([0, 0, 10, 40]) * SECOND, retainsAbandoned: chance(0.08) },
    policy,
    machines,
    workloads,
    roomAtMs: planRoom(rng, inPods),
    latePod: planLatePod(rng, machines.length),
    /** Scale-ins of a machine with no tag, of another cluster's, and of one of ours that never joined. */
    others: ['untagged', 'elsewhere', 'unjoined']
      .filter(() => !perNode && chance(0.12))
      .map((kind) => ({ kind, atMs: between(SECOND, NOTICES_MS) })),
    agents,
    /** They run in pods of the cluster, or one on each machine that goes, or else outside the cluster. */
    inPods,
    perNode,
    /** Messages are late, lost and duplicated. */
    faulty,
    faults: Array.from({ length: faulty ? pick([0, 1, 2, 4]) : 0 }, () => planFault(rng, agents)),
  };
}
