// Seeded worlds on Azure and Compute Engine, with an agent on each machine. Each is played with no agent too.
import { openAzure } from '../../src/clouds/azure/cloud.ts';
import { openGcp } from '../../src/clouds/gcp/cloud.ts';
import { Coordinator } from '../../src/core/coordinator.ts';
import { DEFAULT_POLICY } from '../../src/core/policy.ts';
import { noticesIn } from '../../src/core/record.ts';
import { Drainer } from '../../src/hosts/kubernetes/drain/drainer.ts';
import { KubernetesHost } from '../../src/hosts/kubernetes/host.ts';
import { Client } from '../../src/lib/kubernetes/client.ts';
import { HOUR, MINUTE, SECOND } from '../../src/lib/time/duration.ts';
import { childScope } from '../../src/lib/time/wait.ts';
import { AzureStandIn } from '../fakes/azure.ts';
import { GcpStandIn } from '../fakes/gcp.ts';
import { Connection } from './connection.ts';
import { lossesOfPods } from './observe.ts';
import { seeded } from './random.ts';
import { TWIN_RULES } from './rules/twin.ts';
import { addWorkload, planWorkloads, resourceOf } from './workloads.ts';
import { createWorld } from './world.ts';

const NOTICE_MS = 3 * MINUTE;
const WANTED = new Set(['spot', 'scale-in', 'maintenance']);

/** Each event gives when the machine goes down, and what calls it off. */
const CLOUDS = {
  azure: {
    StandIn: AzureStandIn,
    open: openAzure,
    lastsMs: 10 * MINUTE,
    spot: (cloud, vm) => ({ at: cloud.schedule('Preempt', vm).notBefore }),
    delete: (cloud, vm) => ({ at: cloud.schedule('Terminate', vm, { noticeMs: NOTICE_MS }).notBefore }),
    reboot(cloud, vm) {
      const event = cloud.schedule('Reboot', vm, { noticeMs: NOTICE_MS });
      return { at: event.notBefore, callOff: () => event.status === 'Scheduled' && cloud.end(event) };
    },
    pause: (cloud, vm) => void cloud.schedule('Freeze', vm, { noticeMs: MINUTE }),
  },
  gcp: {
    StandIn: GcpStandIn,
    open: openGcp,
    lastsMs: HOUR + 10 * MINUTE,
    spot: (cloud, vm) => ({ at: cloud.preempt(vm) ?? cloud.clock.now() + 30 * SECOND }),
    delete(cloud, vm) {
      cloud.shutDown(vm, { periodMs: NOTICE_MS, softOffMs: 0 });
      return { at: cloud.clock.now() + NOTICE_MS };
    },
    reboot: (cloud, vm) => ({ at: cloud.clock.now() + HOUR, callOff: cloud.stopForMaintenance(vm) }),
    pause: (cloud, vm) => cloud.migrate(vm),
  },
};

function planScenario(name, seed) {
  const rng = seeded(seed);
  const { pick, chance, between } = rng;
  const kinds = pick([['spot'], ['delete'], ['reboot'], ['spot', 'delete', 'reboot', 'pause']]);
  const planMachine = () => ({
    kind: pick(kinds),
    atMs: between(5 * SECOND, pick([6, 60]) * SECOND),
    calledOffMs: chance(0.25) ? between(SECOND, MINUTE) : undefined,
    restartMs: chance(0.2) ? between(SECOND, MINUTE) : undefined,
    outageMs: chance(0.2) ? between(SECOND, MINUTE) : undefined,
  });
  const machines = [{}, ...Array.from({ length: pick([1, 2, 3]) }, planMachine)];
  return { name, perNode: true, machines, workloads: planWorkloads(rng, machines.length, false) };
}

function setUp(seed, scenario, write) {
  const { clock, cluster, log, random } = createWorld(seed, write);
  const provider = CLOUDS[scenario.name];
  const cloud = Object.assign(new provider.StandIn(clock), { startedMs: 2 * MINUTE });
  const world = { clock, cluster, log, random, cloud, provider, machines: new Map(), breaches: [] };
  cluster.noticedMs = 15 * SECOND;
  const withoutRoom = scenario.workloads.filter(({ room }) => room === 'none');
  scenario.machines.forEach((plan, index) => {
    const machine = { id: cloud.addVm({ graceful: true }), node: `node-${index}`, plan };
    const room = withoutRoom.map((each) => [
      resourceOf(each),
      String(each.on.filter((at) => at === index).length),
    ]);
    cluster.addNode(machine.node, undefined, Object.fromEntries(room));
    cluster.api.merge('nodes', machine.node, { spec: { providerID: cloud.vms.get(machine.id).providerId } });
    world.machines.set(machine.id, machine);
    if (plan.kind) clock.after(plan.atMs, () => announce(world, machine));
  });
  const machines = [...world.machines.values()];
  for (const workload of scenario.workloads)
    addWorkload(
      world,
      workload,
      machines.map(({ node }) => node),
    );
  cloud.onPower((id, power) => followPower(world, world.machines.get(id), power));
  const losses = lossesOfPods(world, scenario, (node) => machines.find((machine) => machine.node === node));
  return Object.assign(world, { losses });
}

/** The rules know a fixed deadline as maintenance. */
function announce({ clock, cloud, provider }, machine) {
  const { kind, calledOffMs } = machine.plan;
  const { at, callOff } = provider[kind](cloud, machine.id) ?? {};
  if (at !== undefined) Object.assign(machine, { maintenanceAt: clock.now(), maintenance: { start: at } });
  if (kind === 'spot') machine.spotAt = clock.now();
  if (callOff && calledOffMs) clock.after(calledOffMs, callOff);
}

function followPower({ clock, cluster, breaches }, machine, power) {
  if (power === 'up') return cluster.powerOn(machine.node);
  const running = cluster.kubelets.runsOn(machine.node).map(({ name }) => name);
  if (clock.now() < machine.maintenance.start && running.length > 0)
    breaches.push(`${machine.node} was let go early, under ${running.join(', ')}`);
  machine[power === 'down' ? 'rebootedAt' : 'diedAt'] = clock.now();
  return power === 'down'
    ? cluster.powerOff(machine.node, cluster.noticedMs)
    : cluster.killNode(machine.node);
}

async function runAgent(world, { name }, { id: instanceId, node }, bootedAt, signal) {
  const { clock, cloud, cluster, provider } = world;
  const log = world.log.child({ agent: node });
  const client = new Client(new Connection(clock, world.random).toKubernetes(cluster));
  const drainer = new Drainer({ client, clock, log });
  const own = { name: node, instanceId };
  const host = new KubernetesHost({ client, clock, log, own, cloud: name, marks: {}, drainer });
  const recorded = () => [...host.nodes()].flatMap(noticesIn);
  const settings = { tries: 100, wanted: WANTED, approves: true, spotNoticeMs: 30 * SECOND, bootedAt };
  const adapter = await provider.open(
    { ...settings, clock, log, recorded, server: cloud.serverOf(instanceId) },
    signal,
  );
  void drainer.keepSettlingDetachedPods({ nodeName: node, isInCharge: () => true }, signal);
  await new Coordinator({ clock, log, host, cloud: adapter, policy: DEFAULT_POLICY, onEvent() {} }).run(
    signal,
  );
}

/** Each agent shares its machine's fate, and may be restarted or lose its metadata for a while. */
function runAgents(world, scenario, life) {
  const { clock, cloud, breaches } = world;
  const start = (machine) => {
    machine.agent?.abort();
    if (cloud.vms.get(machine.id).power !== 'up') return;
    const { signal } = (machine.agent = childScope(life));
    runAgent(world, scenario, machine, machine.bootedAt ?? 0, signal).catch((error) => {
      if (!signal.aborted) breaches.push(`the agent of ${machine.node} crashed: ${error.stack}`);
    });
  };
  for (const machine of world.machines.values()) {
    const { kind, atMs, restartMs, outageMs } = machine.plan;
    if (kind) clock.after(world.random() * SECOND, () => start(machine));
    if (restartMs) clock.after(atMs + restartMs, () => start(machine));
    if (outageMs)
      clock.after(atMs + outageMs, () => clock.after(20 * SECOND, cloud.fail(machine.id, { status: 500 })));
  }
  cloud.onPower((id) => start(Object.assign(world.machines.get(id), { bootedAt: clock.now() })));
}

function* leftOver({ cluster, machines }) {
  for (const { node, plan, diedAt } of machines.values()) {
    if (
      plan.kind === 'pause' &&
      cluster.writes.some((write) => write.node === node && write.verb === 'eviction')
    )
      yield `${node} only paused, but was drained`;
    const { metadata, spec } =
      diedAt === undefined ? cluster.api.get('nodes', node) : { metadata: {}, spec: {} };
    if (spec.unschedulable || spec.taints?.length > 0 || metadata.annotations?.['lastcall/termination'])
      yield `${node} is still withdrawn`;
  }
  for (const { metadata } of cluster.api.all('pods'))
    if (!metadata.ownerReferences) yield `${metadata.name} is still detached`;
}

/** Resolves to the breaches of the rules, and to how many evictions and approvals there were. */
export async function simulateOn(name, seed, write) {
  const scenario = planScenario(name, seed);
  write?.(`${JSON.stringify(scenario)}\n`);
  const twin = setUp(seed, scenario);
  await twin.clock.advance(twin.provider.lastsMs);
  const world = setUp(seed, scenario, write);
  const life = childScope(new AbortController().signal);
  runAgents(world, scenario, life.signal);
  await world.clock.advance(world.provider.lastsMs);
  life.abort();
  const run = { ...world, scenario, twin, excuse() {} };
  const worse = Object.entries(TWIN_RULES).flatMap(([rule, check]) =>
    [...check(run)].map((what) => `${rule}: ${what}`),
  );
  return {
    breaches: [...world.breaches, ...worse, ...leftOver(world)],
    evictions: world.cluster.writes.filter(({ verb }) => verb === 'eviction').length,
    approvals: world.cloud.events?.filter(({ approved }) => approved).length ?? 0,
  };
}
