import { describe, expect } from 'vitest';
import { missing } from '../beds/programs.ts';
import { until } from '../support/processes.ts';
import { withCluster } from './stage.ts';

const OUTAGES = {
  'etcd is paused': [(plane) => plane.pause('etcd'), (plane) => plane.resume('etcd')],
  'the API server restarts': [(plane) => plane.stopApiServer(), (plane) => plane.startApiServer()],
};

// One after another, because each takes the whole control plane away.
describe.skipIf(missing('kubernetes', 'helm'))('heartbeats go on and the drain finishes when', () => {
  const test = withCluster();

  test.for(Object.keys(OUTAGES))(
    '%s for longer than the hook and the Lease last',
    async (outage, { stage }) => {
      const [begin, end] = OUTAGES[outage];
      stage.addGroup({ timeoutMs: 6000 });
      const held = await stage.addMachine();
      const db = await stage.undrainable();
      const second = await stage.addMachine();
      const agent = await stage.startAgent(['--lease-duration', '4s']);
      stage.cloud.groups.scaleIn(held.id);
      await agent.said('drain started');

      await begin(stage.plane);
      const began = Date.now();
      await agent.said('not leading');
      stage.cloud.groups.scaleIn(second.id);
      await until(() => Date.now() > began + 7000 && stage.actionOf(second).heartbeats.length > 1);
      expect([held, second].map((machine) => stage.actionOf(machine).outcome)).toEqual([
        undefined,
        undefined,
      ]);
      await end(stage.plane);

      await until(() => stage.openBudget());
      expect((await stage.settled(held)).outcome).toBe('CONTINUE');
      expect((await stage.settled(second)).outcome).toBe('CONTINUE');
      expect(db).toMatchObject({ exitCode: 0, killed: false });
    },
  );
});
