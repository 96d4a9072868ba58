import { NODES } from '../../src/lib/kubernetes/resources.ts';
import { WatchCache } from '../../src/lib/kubernetes/watch-cache.ts';
import { systemClock } from '../../src/lib/time/clock.ts';
import { newInstanceId, openAgentBed } from '../../test/cli/agent/bed.ts';
import { startControlPlane } from '../../test/beds/control-plane.ts';
import { startKubelet } from '../../test/beds/kubelet.ts';

/** The agent's own defaults, in place of the brisk settings of the tests. */
export const DEFAULTS = ['--group-poll-interval', '5s', '--sqs-msg-visibility-timeout-sec', '20'];

/** A real control plane and the AWS stand-in, with machines added in bulk and a watch on their cordons. */
export async function startFleet() {
  const plane = await startControlPlane({ controllers: false, scheduler: false });
  const kubelet = await startKubelet(plane);
  const stage = await openAgentBed(plane, kubelet);
  const cordonedAt = new Map();
  await new WatchCache({
    client: plane.clientFor(plane.token),
    clock: systemClock,
    resource: NODES,
    project: ({ metadata, spec }) => (spec.unschedulable ? metadata.name : undefined),
    onChange: (name) => name && !cordonedAt.has(name) && cordonedAt.set(name, performance.now()),
  }).start(plane.signal);

  return Object.assign(stage, {
    cordonedAt,
    async addMachines(count, groupOf = () => 'workers') {
      const machines = Array.from({ length: count }, (_, index) => {
        const id = stage.cloud.groups.addInstance(groupOf(index), { id: newInstanceId() });
        return { id, name: `node-${id}` };
      });
      await kubelet.addNodes(machines.map(({ id, name }) => ({ name, instanceId: id })));
      return machines;
    },
    async stop() {
      await stage.close();
      await plane.stop();
    },
  });
}
