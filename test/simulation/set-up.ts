// Sets a scenario's machines, workloads and notices going in a world. None of it depends on there being an agent.
import { MINUTE, SECOND } from '../../src/lib/time/duration.ts';
import { addWorkload, resourceOf } from './workloads.ts';

const NOTICED_MS = 15 * SECOND;
const REBOOT_MS = 25 * SECOND;
const WINDOW_MS = MINUTE;

export function setUpScenario(world, scenario) {
  const { cloud, cluster, clock } = world;
  const { hook, hasOtherHook, group, workloads, roomAtMs, latePod } = scenario;
  const otherHooks = hasOtherHook
    ? [{ name: 'backup', timeoutMs: hook.timeoutMs, defaultResult: 'CONTINUE' }]
    : [];
  cloud.groups.add({ name: 'workers', ...group, hooks: [hook, ...otherHooks] });
  cloud.groups.add({ name: 'other-cluster', hooks: [{ name: 'drain', timeoutMs: hook.timeoutMs }] });
  cluster.noticedMs = NOTICED_MS;

  const withoutRoom = workloads.filter(({ room }) => room === 'none');
  const addMachine = (roomFor) =>
    world.addMachine({
      allocatable: Object.fromEntries(withoutRoom.map((each) => [resourceOf(each), String(roomFor(each))])),
    });
  const machines = scenario.machines.map((_, index) =>
    addMachine(({ on }) => on.filter((each) => each === index).length),
  );
  const nodes = machines.map(({ node }) => node);
  for (const workload of workloads) addWorkload(world, workload, nodes);
  cluster.addPod({ name: 'logs', kind: 'DaemonSet', graceMs: 5 * SECOND, exitMs: SECOND }, nodes.at(-1));
  if (roomAtMs) clock.after(roomAtMs, () => addMachine(() => 100));
  if (latePod) clock.after(latePod.atMs, () => addLatePod(world, machines[latePod.machine]));

  scenario.machines.forEach((events, index) => {
    const machine = machines[index];
    for (const event of events)
      clock.after(
        event.atMs,
        () => machine.diedAt === undefined && EVENTS[event.kind](world, machine, event),
      );
  });
  for (const { kind, atMs } of scenario.others) {
    const machine = Object.assign(world.addMachine(OTHERS[kind]), { foreign: kind !== 'unjoined' });
    cluster.api.merge('nodes', machine.node, { spec: { taints: [DEDICATED] } });
    clock.after(atMs, () =>
      machine.foreign ? cloud.groups.scaleIn(machine.id) : EVENTS.scaleIn(world, machine),
    );
  }
}

/** Keeps the scenario's workloads off a node that no agent looks after. */
const DEDICATED = { key: 'dedicated', effect: 'NoSchedule' };

const OTHERS = {
  untagged: { tags: {} },
  elsewhere: { group: 'other-cluster', joins: false },
  unjoined: { joins: false },
};

const EVENTS = {
  scaleIn({ cloud, clock }, machine) {
    machine.scaledInAt = clock.now();
    cloud.groups.scaleIn(machine.id);
  },

  spot({ cloud, clock }, machine) {
    machine.spotAt = clock.now();
    cloud.ec2.interrupt(machine.id);
  },

  /** The machine hangs, and its group's health check has it replaced. */
  failure(world, machine, { replacedMs }) {
    const { cluster, clock } = world;
    machine.failedAt = clock.now();
    cluster.powerOff(machine.node, NOTICED_MS);
    clock.after(replacedMs, () => EVENTS.scaleIn(world, machine));
  },

  /** The reboot comes as the window opens, which is the soonest that it can. */
  maintenance({ cloud, cluster, clock, log }, machine, { inMs, cancelledMs }) {
    const start = Math.ceil((clock.now() + inMs) / SECOND) * SECOND;
    const event = cloud.ec2.scheduleMaintenance([machine.id], { start, end: start + WINDOW_MS });
    Object.assign(machine, { maintenanceAt: clock.now(), maintenance: event });
    if (cancelledMs) return clock.after(cancelledMs, () => cloud.ec2.endMaintenance(event));
    const whileAlive = (delayMs, step) => clock.after(delayMs, () => machine.diedAt === undefined && step());
    return whileAlive(start - clock.now(), () => {
      log.error({ node: machine.node }, 'REBOOT');
      machine.rebootedAt = clock.now();
      cluster.powerOff(machine.node, NOTICED_MS);
      whileAlive(REBOOT_MS, () => cluster.powerOn(machine.node));
    });
  },
};

function addLatePod({ cluster }, { node, diedAt, failedAt, rebootedAt }) {
  if ((diedAt ?? failedAt ?? rebootedAt) !== undefined) return;
  cluster.addPod({ name: 'late', kind: 'Custom', graceMs: 5 * SECOND, exitMs: SECOND }, node);
}
