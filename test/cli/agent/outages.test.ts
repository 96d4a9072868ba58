import { describe, expect } from 'vitest';
import { missing } from '../../beds/programs.ts';
import { until } from '../../support/processes.ts';
import { withCluster } from './bed.ts';

const OUTAGES = {
  'etcd is paused': [(plane) => plane.pause('etcd'), (plane) => plane.resume('etcd')],
  'the API server restarts': [(plane) => plane.stopApiServer(), (plane) => plane.startApiServer()],
};

// One after another, because each takes the whole control plane away.
describe.skipIf(missing('kubernetes', 'helm'))('heartbeats go on and the drain finishes when', () => {
  const test = withCluster({ isolated: false });

  test.for(Object.keys(OUTAGES))('%s for longer than the Lease lasts', async (outage, { bed }) => {
    const [begin, end] = OUTAGES[outage];
    bed.addGroup({ timeoutMs: 300_000 });
    const held = await bed.addMachine();
    const db = await bed.undrainable();
    const second = await bed.addMachine();
    const agent = await bed.startAgent(['--lease-duration', '4s', '--heartbeat-interval', '500ms']);
    bed.cloud.groups.scaleIn(held.id);
    await agent.said('drain started');

    await begin(bed.plane);
    const lastRole = () => agent.stderr.match(/(not )?leading/g).at(-1);
    await until(() => lastRole() === 'not leading');
    bed.cloud.groups.scaleIn(second.id);
    await Promise.all([held, second].map((machine) => bed.heartbeats(machine, 4)));
    expect([held, second].map((machine) => bed.actionOf(machine).outcome)).toEqual([undefined, undefined]);
    await end(bed.plane);

    await until(() => bed.openBudget());
    expect((await bed.settled(held)).outcome).toBe('CONTINUE');
    expect((await bed.settled(second)).outcome).toBe('CONTINUE');
    expect(db).toMatchObject({ exitCode: 0, killed: false });
  });
});
