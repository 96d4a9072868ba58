import { MINUTE } from '../../src/lib/time/duration.ts';
import { CLOUDS } from './clouds/index.ts';
import { observe } from './observe.ts';
import { seeded } from './random.ts';
import { RULES } from './rules/index.ts';
import { runAgents } from './run-agents.ts';
import { setUpScenario } from './set-up.ts';
import { createWorld } from './world.ts';

export function planScenario(cloud, seed) {
  return { cloud, longestMs: 20 * MINUTE, ...CLOUDS[cloud].planScenario(seeded(seed)) };
}

/** Plays a seed's scenario with no agent, then with. Resolves to the breaches of the rules, and what it came across. */
export async function simulate(cloud, seed, { write, mutation } = {}) {
  const scenario = planScenario(cloud, seed);
  write?.(`${JSON.stringify(scenario)}\n\nWITH NO AGENT\n`);
  const twin = setUp(seed, scenario, write);
  await twin.clock.advance(scenario.longestMs);
  write?.('\nWITH THE AGENT\n');
  const world = setUp(seed, scenario, write);
  mutation?.world?.(world);
  const played = await playWithAgents(world, scenario, mutation);

  const excuses = [];
  const run = { ...played, scenario, twin, excuse: (name) => excuses.push(name) };
  const breaches = Object.entries(RULES[cloud]).flatMap(([rule, check]) =>
    [...check(run)].map((what) => ({ rule, what })),
  );
  const count = (verb) => run.cluster.writes.filter((each) => each.verb === verb).length;
  const seen = {
    releases: run.releases.length + run.approvals.length,
    evictions: count('eviction'),
    lastResorts: count('delete'),
    faults: run.disturbances.length,
    outages: run.losses.filter(isOutage).length,
    outagesWithNoAgent: twin.losses.filter(isOutage).length,
  };
  return { breaches, excuses, seen };
}

const isOutage = ({ workload, left }) => workload.kind !== 'Job' && left === 0;

function setUp(seed, scenario, write) {
  const world = createWorld(seed, write, scenario.cloud);
  setUpScenario(world, scenario);
  return { ...world, ...observe(world, scenario) };
}

async function playWithAgents(world, scenario, mutation) {
  const { clock } = world;
  const disturbances = runAgents(world, scenario, mutation);
  const events = [...scenario.machines.flat(), ...scenario.others, ...scenario.faults];
  const lastEventMs = Math.max(
    ...events.map(({ atMs, ...more }) => atMs + (more.lastsMs ?? more.replacedMs ?? 0)),
  );
  const connectivity = [];
  await world.runUntil(() => {
    if (scenario.hook) connectivity.push(sampleConnectivity(world));
    return clock.monotonic() > lastEventMs && unfinishedIn(world).next().done;
  }, scenario.longestMs);
  const unfinished = [...unfinishedIn(world)];
  const agents = [...world.agents];
  for (const agent of agents) agent.stop();
  const endedAt = clock.now();
  await clock.advance(MINUTE);
  const leftTimers = agents.reduce((sum, { timers }) => sum + timers.size, 0);
  const losses = world.losses.filter(({ at }) => at <= endedAt);
  return { ...world, losses, disturbances, connectivity, unfinished, leftTimers };
}

/** An agent that has never seen the cluster cannot know which machines are its own. */
function sampleConnectivity({ agents, clock }) {
  const alive = agents.filter((agent) => agent.alive && !agent.stopping);
  const able = alive.filter(({ connections, coordinator }) => !connections.cloud.fault && coordinator.ready);
  const undisturbed = alive.every(
    ({ connections }) => !(connections.cloud.fault || connections.kubernetes.fault),
  );
  // An account has one API budget, so a standby would be throttled too.
  const throttled = alive.some(({ connections }) => connections.cloud.fault === 'throttled');
  return {
    at: clock.now(),
    aws: able.length > 0 && !throttled,
    both: undisturbed && able.some(({ coordinator }) => coordinator.role === 'leader'),
  };
}

function* unfinishedIn({ agents, clock, cloud, cluster, machines }) {
  const retained = (id) => cloud.groups?.members.get(id)?.state.endsWith(':Retained');
  for (const {
    id,
    node,
    scaledInAt,
    spotAt,
    diedAt,
    maintenance,
    inMaintenance,
    foreign,
  } of machines.values()) {
    if (foreign || (retained(id) && spotAt === undefined)) continue;
    if ((scaledInAt ?? spotAt) !== undefined && diedAt === undefined) yield `${id} has not gone`;
    if (diedAt === undefined && maintenance?.state === 'active' && clock.now() < maintenance.start)
      yield `the maintenance of ${node} is still to come`;
    if (diedAt === undefined && inMaintenance) yield `the maintenance of ${node} is not over`;
    const { metadata, spec } = cluster.api.get('nodes', node) ?? { metadata: {}, spec: {} };
    if (spec.unschedulable || spec.taints?.length > 0 || metadata.annotations?.['lastcall/termination'])
      yield `${node} is still withdrawn`;
  }
  const onRetained = new Set([...machines.values()].filter(({ id }) => retained(id)).map(({ node }) => node));
  for (const { metadata, spec } of cluster.api.all('pods'))
    if (!metadata.ownerReferences && !onRetained.has(spec.nodeName))
      yield `${metadata.name} is still detached`;
  for (const { coordinator } of agents.filter(({ alive }) => alive))
    for (const { instanceId } of coordinator?.views() ?? [])
      if (!retained(instanceId)) yield `an agent still has ${instanceId} in hand`;
}
