import { MINUTE, SECOND } from '../../../src/lib/time/duration.ts';
import { AwsStandIn } from '../../fakes/aws/stand-in.ts';
import { connectToAws } from './aws-agent.ts';
import { planAwsScenario } from './aws-scenario.ts';

const REBOOT_MS = 25 * SECOND;
const WINDOW_MS = MINUTE;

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
    Object.assign(machine, { spotAt: clock.now(), spotDeadline: clock.now() + 2 * MINUTE });
    cloud.ec2.interrupt(machine.id);
  },

  /** The machine hangs, and its group's health check has it replaced. */
  failure(world, machine, { replacedMs }) {
    const { cluster, clock } = world;
    machine.failedAt = clock.now();
    cluster.powerOff(machine.node, cluster.noticedMs);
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
      cluster.powerOff(machine.node, cluster.noticedMs);
      whileAlive(REBOOT_MS, () => cluster.powerOn(machine.node));
    });
  },
};

export const aws = {
  planScenario: planAwsScenario,
  events: EVENTS,
  connect: connectToAws,

  createStandIn(clock, setPower) {
    const cloud = new AwsStandIn(clock);
    cloud.onDeath((id) => setPower(id, 'deleted'));
    return cloud;
  },

  addInstance: (cloud, { group = 'workers', ...options }) => ({
    id: cloud.groups.addInstance(group, options),
  }),

  setUp({ cloud, machines, log }, { hook, hasOtherHook, group }) {
    const otherHooks = hasOtherHook
      ? [{ name: 'backup', timeoutMs: hook.timeoutMs, defaultResult: 'CONTINUE' }]
      : [];
    cloud.groups.add({ name: 'workers', ...group, hooks: [hook, ...otherHooks] });
    cloud.groups.add({ name: 'other-cluster', hooks: [{ name: 'drain', timeoutMs: hook.timeoutMs }] });
    cloud.onChange(({ instanceId, state }) =>
      log.error({ node: machines.get(instanceId)?.node }, `AWS ${state}`),
    );
  },

  addOther(world, { kind, atMs }) {
    const { cloud, cluster, clock } = world;
    const machine = Object.assign(world.addMachine(OTHERS[kind]), { foreign: kind !== 'unjoined' });
    cluster.api.merge('nodes', machine.node, { spec: { taints: [DEDICATED] } });
    clock.after(atMs, () =>
      machine.foreign ? cloud.groups.scaleIn(machine.id) : EVENTS.scaleIn(world, machine),
    );
  },
};
