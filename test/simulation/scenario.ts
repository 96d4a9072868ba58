// A scenario is plain data, made from a seed, so that it can be played twice. Its times count from the start.
import { HOUR, MINUTE, SECOND } from '../../src/lib/time/duration.ts';
import { seeded } from './random.ts';
import { planWorkloads } from './workloads.ts';

/** Machines get their notices within this time. */
const NOTICES_MS = MINUTE;
/** Maintenance that is hours away is called off at this time. */
export const CALLED_OFF_MS = 7 * MINUTE;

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

/** The notices that a machine may get, by what is going on in the cluster. */
const NOTICES_BY_THEME = {
  wave: [['scaleIn']],
  spot: [['spot']],
  mixed: [['scaleIn'], ['scaleIn'], ['spot'], ['scaleIn', 'spot'], ['failure'], ['reboot', 'scaleIn']],
  maintenance: [['reboot']],
  distant: [['distantReboot']],
};

export function planScenario(seed) {
  const rng = seeded(seed);
  const { pick, chance, between } = rng;
  const theme = pick(['wave', 'wave', 'wave', 'spot', 'mixed', 'mixed', 'mixed', 'maintenance', 'distant']);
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
    /** When a machine with room for everything joins. */
    roomAtMs: inPods || chance(0.4) ? between(20 * SECOND, 3 * MINUTE) : undefined,
    /** A pod that names its node passes the scheduler by, and so lands on a cordoned node too. */
    latePod: chance(0.3)
      ? { atMs: between(SECOND, 2 * MINUTE), machine: between(0, machines.length - 1) }
      : undefined,
    /** Scale-ins of a machine with no tag, of another cluster's, and of one of ours that never joined. */
    others: ['untagged', 'elsewhere', 'unjoined']
      .filter(() => !perNode && chance(0.12))
      .map((kind) => ({ kind, atMs: between(SECOND, NOTICES_MS) })),
    agents,
    /** They run in pods of the cluster, or one on each machine that goes, or else outside the cluster. */
    inPods,
    perNode,
    faulty,
    faults: Array.from({ length: faulty ? pick([0, 1, 2, 4]) : 0 }, () => planFault(rng, agents)),
  };
}

/** For each machine, what happens to it. One always stays: a group with no node is not known to be this cluster's. */
function planMachines({ pick, chance, between }, theme) {
  const waveAtMs = theme === 'wave' || chance(0.3) ? between(SECOND, 10 * SECOND) : undefined;
  const plan = (kind, index) => {
    const atMs = index === 0 && waveAtMs ? waveAtMs + between(0, 200) : between(SECOND, NOTICES_MS);
    if (kind === 'failure') return { kind, atMs, replacedMs: between(20 * SECOND, 40 * SECOND) };
    if (kind === 'distantReboot')
      return {
        kind: 'maintenance',
        atMs,
        inMs: between(12 * HOUR, 22 * HOUR),
        cancelledMs: CALLED_OFF_MS - atMs,
      };
    if (kind !== 'reboot') return { kind, atMs };
    const cancelledMs = chance(0.25) ? between(SECOND, MINUTE) : undefined;
    return { kind: 'maintenance', atMs, inMs: between(90 * SECOND, 4 * MINUTE), cancelledMs };
  };
  const going = Array.from({ length: pick([1, 2, 2, 3, 3, 4]) }, () =>
    pick(NOTICES_BY_THEME[theme]).map(plan),
  );
  return [[], ...(chance(0.3) ? [[]] : []), ...going];
}

function planFault({ pick, between, random }, agents) {
  const kind = pick(['aws', 'aws', 'kubernetes', 'kubernetes', 'killed', 'killed', 'compacted', 'stepped']);
  return {
    kind,
    agent: between(0, agents - 1),
    atMs: between(SECOND, 2 * MINUTE),
    lastsMs: between(0, pick([5, 30, 90]) * SECOND),
    how:
      kind === 'stepped' ? (random() - 0.5) * 2 * SECOND : pick(['refused', 'silent', 'flaky', 'throttled']),
  };
}
