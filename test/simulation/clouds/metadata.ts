// What Azure and Compute Engine have in common: an agent on each machine, and deadlines that nothing can move.
import { DEFAULT_POLICY } from '../../../src/core/policy.ts';
import { noticesIn } from '../../../src/core/record.ts';
import { MINUTE, SECOND } from '../../../src/lib/time/duration.ts';
import { planFault, planLatePod, planMachines, planRoom, THEMES } from '../scenario.ts';
import { planWorkloads } from '../workloads.ts';

export const REBOOT_MS = 25 * SECOND;
/** Long enough for a new agent to misread what is still listed. */
const AFTER_MAINTENANCE_MS = 15 * SECOND;

const POLICIES = [{}, {}, {}, { stallTimeoutMs: MINUTE }, { lastResort: false }];

/** `planEvent` adds what the cloud needs to know of each event. A `pause` is a freeze or a live migration. */
export function planMetadataScenario(rng, planEvent) {
  const { pick, chance, between } = rng;
  const theme = pick([...THEMES, 'maintenance', 'maintenance']);
  const withPause = (events) =>
    chance(0.25) ? [...events, { kind: 'pause', atMs: between(SECOND, MINUTE) }] : events;
  // A delete has minutes of notice. The shorter ones here leave less room for error, and cost less to play.
  const withNotice = (event) => ({ inMs: between(90 * SECOND, 5 * MINUTE), ...event });
  const machines = planMachines(rng, theme).map((events) => withPause(events).map(withNotice).map(planEvent));
  const planOutage = () => ({ ...planFault(rng, machines.length), everywhere: chance(0.3) });
  return {
    theme,
    policy: {
      ...pick(POLICIES),
      ...(theme === 'maintenance' && chance(0.3) && { maintenanceLeadMs: 3 * MINUTE }),
    },
    machines,
    workloads: planWorkloads(rng, machines.length, false),
    roomAtMs: planRoom(rng, false),
    latePod: planLatePod(rng, machines.length),
    others: [],
    perNode: true,
    faults: Array.from({ length: pick([0, 0, 0, 0, 0, 1, 2, 4]) }, planOutage),
  };
}

export function metadataCloud({ StandIn, open, events, ...more }) {
  return {
    createStandIn(clock, setPower) {
      const cloud = Object.assign(new StandIn(clock), { rebootMs: REBOOT_MS });
      cloud.onPower(setPower);
      return cloud;
    },

    addInstance(cloud) {
      const id = cloud.addVm({ graceful: true });
      return { id, providerID: cloud.vms.get(id).providerId };
    },

    events: {
      ...events,
      /** The machine hangs, and its group's health check has it deleted. */
      failure(world, machine, event) {
        machine.failedAt = world.clock.now();
        world.cloud.setPower(machine.id, 'down');
        world.clock.after(event.replacedMs, () => events.scaleIn(world, machine, event));
      },
    },

    connect: ({ cloud }, { machine, client, connections }) => ({
      client,
      policy: DEFAULT_POLICY,
      open({ clock, log, host, policy }, signal) {
        const settings = {
          ...policy,
          wanted: new Set(['spot', 'scale-in', 'maintenance']),
          // An agent that gives up is started again.
          tries: Infinity,
          bootedAt: machine.bootedAt ?? 0,
          recorded: () => [...host.nodes()].flatMap(noticesIn),
        };
        return open(
          { ...settings, clock, log, server: connections.cloud.toMetadata(cloud, machine.id) },
          signal,
        );
      },
    }),
    ...more,
  };
}

/** Notes maintenance for the rules, and returns what notes that it is called off. A reboot ends it too. */
export function noteMaintenance({ clock, onPower }, machine, start) {
  Object.assign(machine, { maintenanceAt: clock.now(), maintenance: { start }, inMaintenance: true });
  const end = () => {
    machine.maintenance.overAt ??= clock.now();
    clock.after(AFTER_MAINTENANCE_MS, () => (machine.inMaintenance = false));
  };
  onPower((each, power) => each === machine && power === 'up' && end());
  return end;
}
