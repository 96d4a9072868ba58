// Sets a scenario's machines, workloads and notices going in a world. None of it depends on there being an agent.
import { SECOND } from '../../src/lib/time/duration.ts';
import { addWorkload, resourceOf } from './workloads.ts';

const NOTICED_MS = 15 * SECOND;

export function setUpScenario(world, scenario) {
  const { provider, cluster, clock } = world;
  const { workloads, roomAtMs, latePod } = scenario;
  provider.setUp?.(world, scenario);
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
        () => machine.diedAt === undefined && provider.events[event.kind](world, machine, event),
      );
  });
  for (const other of scenario.others) provider.addOther(world, other);
}

function addLatePod({ cluster }, { node, diedAt, failedAt, rebootedAt }) {
  if ((diedAt ?? failedAt ?? rebootedAt) !== undefined) return;
  cluster.addPod({ name: 'late', kind: 'Custom', graceMs: 5 * SECOND, exitMs: SECOND }, node);
}
