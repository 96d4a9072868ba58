import { openAzure } from '../../../src/clouds/azure/cloud.ts';
import { HOUR, MINUTE, SECOND } from '../../../src/lib/time/duration.ts';
import { AzureStandIn } from '../../fakes/azure.ts';
import { metadataCloud, noteMaintenance, planMetadataScenario } from './metadata.ts';

/** How long an event stays listed once it has started. */
const STARTED_MS = MINUTE;

function planScenario(rng) {
  const { pick, chance, between } = rng;
  const details = {
    spot: () => ({ inMs: pick([30, 30, 8]) * SECOND }),
    scaleIn: () => ({ shared: chance(0.15) }),
    maintenance: ({ inMs }) => ({
      type: pick(['Reboot', 'Redeploy']),
      // What a user asks for is never announced hours ahead.
      source: pick(['Platform', 'Platform', inMs < HOUR ? 'User' : 'Platform']),
      shared: chance(0.2),
      freezes: chance(0.15),
    }),
  };
  const scenario = planMetadataScenario(rng, (event) => ({ ...event, ...details[event.kind]?.(event) }));
  const neighbour = { type: pick(['Preempt', 'Terminate', 'Reboot']), atMs: between(SECOND, MINUTE) };
  return {
    ...scenario,
    policy: { ...scenario.policy, approves: chance(0.9) },
    others: chance(0.3) ? [neighbour] : [],
  };
}

/** A `shared` event also names a VM outside the cluster. */
function schedule({ cloud }, machine, type, { inMs, shared, source, freezes }) {
  const names = shared ? [machine.id, cloud.addVm()] : [machine.id];
  return cloud.schedule(type, names, { noticeMs: inMs, source, freezes });
}

const events = {
  spot(world, machine, plan) {
    machine.spotAt = world.clock.now();
    machine.spotDeadline = schedule(world, machine, 'Preempt', plan).notBefore;
  },

  scaleIn(world, machine, plan) {
    machine.scaledInAt = world.clock.now();
    machine.scaleInDeadline = schedule(world, machine, 'Terminate', plan).notBefore;
  },

  maintenance(world, machine, plan) {
    const { cloud, clock } = world;
    const event = schedule(world, machine, plan.type, plan);
    event.onEnd = noteMaintenance(world, machine, event.notBefore);
    if (plan.cancelledMs)
      clock.after(plan.cancelledMs, () => event.status === 'Scheduled' && cloud.end(event));
  },

  pause(world, machine) {
    machine.pausedAt = world.clock.now();
    schedule(world, machine, 'Freeze', { inMs: MINUTE });
  },
};

export const azure = metadataCloud({
  StandIn: class extends AzureStandIn {
    startedMs = STARTED_MS;

    end(event) {
      super.end(event);
      event.onEnd?.();
    }
  },
  open: openAzure,
  planScenario,
  events,
  /** A VM of the same scale set that runs no agent. Every VM sees its events. */
  addOther({ cloud, clock }, { type, atMs }) {
    clock.after(atMs, () => cloud.schedule(type, cloud.addVm(), { noticeMs: 2 * MINUTE }));
  },
});
