import { openGcp } from '../../../src/clouds/gcp/cloud.ts';
import { HOUR, MINUTE, SECOND } from '../../../src/lib/time/duration.ts';
import { GcpStandIn } from '../../fakes/gcp.ts';
import { metadataCloud, noteMaintenance, planMetadataScenario, REBOOT_MS } from './metadata.ts';

/** `upcoming-maintenance` is read once a minute. */
const UPCOMING_POLL_MS = MINUTE;

function planScenario(rng) {
  const spotNoticeMs = rng.pick([30, 30, 120]) * SECOND;
  const keys = rng.pick([['upcoming'], ['upcoming'], ['upcoming'], ['event'], ['upcoming', 'event']]);
  const planEvent = (event) => {
    if (event.kind === 'spot') return { ...event, inMs: spotNoticeMs };
    if (event.kind !== 'maintenance') return event;
    if (event.inMs > HOUR) return { ...event, keys: ['upcoming'] };
    return { ...event, keys, inMs: keys.includes('event') ? HOUR : event.inMs + UPCOMING_POLL_MS };
  };
  const scenario = planMetadataScenario(rng, planEvent);
  // A VM is either stopped for maintenance or migrated, never both.
  const machines = scenario.machines.map((events) =>
    events.some(({ kind }) => kind === 'maintenance')
      ? events.filter(({ kind }) => kind !== 'pause')
      : events,
  );
  return {
    ...scenario,
    machines,
    policy: { ...scenario.policy, spotNoticeMs },
    longestMs: HOUR + 20 * MINUTE,
  };
}

const events = {
  spot({ cloud, clock }, machine, { inMs }) {
    Object.assign(machine, { spotAt: clock.now(), spotDeadline: clock.now() + inMs });
    cloud.preempt(machine.id, { noticeMs: inMs });
  },

  scaleIn({ cloud, clock }, machine, { inMs }) {
    Object.assign(machine, { scaledInAt: clock.now(), scaleInDeadline: clock.now() + inMs });
    cloud.shutDown(machine.id, { periodMs: inMs, softOffMs: 0 });
  },

  /** The VM stops as the window opens, which is the soonest that it can. */
  maintenance(world, machine, { keys, inMs, cancelledMs }) {
    const { cloud, clock } = world;
    const start = clock.now() + inMs;
    const noteEnd = noteMaintenance(world, machine, start);
    if (keys.includes('upcoming')) cloud.announceMaintenance(machine.id, { start });
    const callOff = keys.includes('event')
      ? cloud.stopForMaintenance(machine.id)
      : stopAt(world, machine, inMs);
    if (cancelledMs) clock.after(cancelledMs, () => [callOff(), noteEnd()]);
  },

  pause({ cloud, clock }, machine) {
    machine.pausedAt = clock.now();
    cloud.set(machine.id, 'scheduling/on-host-maintenance', 'MIGRATE');
    cloud.announceMaintenance(machine.id, { start: clock.now() + MINUTE });
    cloud.migrate(machine.id);
  },
};

/** A stop that only `upcoming-maintenance` announces, and goes on listing after the boot. Returns what calls it off. */
function stopAt({ cloud, clock }, { id }, inMs) {
  const cancel = clock.after(inMs, () => {
    cloud.setPower(id, 'down');
    clock.after(REBOOT_MS, () => cloud.setPower(id, 'up'));
  });
  return () => [cancel(), cloud.set(id, 'upcoming-maintenance', undefined)];
}

export const gcp = metadataCloud({ StandIn: GcpStandIn, open: openGcp, planScenario, events });
