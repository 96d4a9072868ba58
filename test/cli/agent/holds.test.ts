// No hook here is short enough to run out on a slow machine. Those that must run out are in deadlines.test.ts.
import { describe, expect } from 'vitest';
import { deployment, job, pdb, pod, UNTIL_TOLD } from '../../beds/kubelet-workloads.ts';
import { missing } from '../../beds/programs.ts';
import { lastcall, until } from '../../support/processes.ts';
import { withCluster } from './bed.ts';

describe.skipIf(missing('kubernetes', 'helm')).concurrent('the agent holds a machine', () => {
  const test = withCluster();

  test('pods leave during Terminating, once, and the hook is completed only in Terminating:Wait', async ({
    bed,
  }) => {
    const { cloud, here, namespace } = bed;
    bed.addGroup({ terminatingMs: Infinity });
    const going = await bed.addMachine();
    const budget = pdb({ name: 'web', namespace, maxUnavailable: 1 });
    const pods = await bed.deploy('web', 3, deployment({ name: 'web', replicas: 3, ...here }), budget);
    const staying = await bed.addMachine();
    const agent = await bed.startAgent();

    cloud.groups.scaleIn(going.id);
    await agent.said(' drained');
    expect(cloud.groups.members.get(going.id).state).toBe('Terminating');
    expect(pods.map(({ exitCode }) => exitCode)).toEqual([0, 0, 0]);
    expect(
      bed.callsOf('autoscaling:CompleteLifecycleAction').map(({ input }) => input.InstanceId),
    ).not.toContain(going.id);

    cloud.groups.endTerminating(going.id);
    expect((await bed.settled(going)).outcome).toBe('CONTINUE');
    await until(() => cloud.queue.messages.length === 0);
    const evictions = (await bed.user.requests()).filter(
      ({ resource, code }) => resource === 'pods/eviction' && code === 201,
    );
    expect(evictions).toHaveLength(3);
    expect(agent.stderr.match(/drain started/g)).toHaveLength(1);
    expect((await bed.nodeOf(staying)).spec.unschedulable).toBeUndefined();
  });

  test('heartbeats go on while a pod stops and a Job runs, and the hook is completed after both', async ({
    bed,
  }) => {
    const { cloud, here, kubelet } = bed;
    bed.addGroup({ timeoutMs: 300_000 });
    const machine = await bed.addMachine();
    await bed.startAgent(['--heartbeat-interval', '500ms']);
    const [slow] = await bed.deploy('slow', 1, pod({ name: 'slow', ...here, ...UNTIL_TOLD }));
    const [work] = await bed.deploy('work', 1, job({ name: 'work', ...here, runMs: 600_000 }));

    cloud.groups.scaleIn(machine.id);
    await until(() => slow.sigtermAt);
    for (const each of [slow, work]) {
      await bed.heartbeats(machine, 2);
      kubelet.exit(each);
    }
    const action = await bed.settled(machine);
    expect(action.outcome).toBe('CONTINUE');
    expect(slow).toMatchObject({ exitCode: 0, killed: false, graceSeconds: 600 });
    expect(work).toMatchObject({ exitCode: 0, killed: false });
    expect(work.sigtermAt).toBeUndefined();
    expect(action.endedAt).toBeGreaterThanOrEqual(Math.max(slow.endedAt, work.endedAt));
  });

  test('a spot notice tightens a long hold, and status shows both', async ({ bed }) => {
    const { cloud, here, plane } = bed;
    bed.addGroup({ timeoutMs: 3_600_000 });
    const machine = await bed.addMachine();
    const db = await bed.undrainable({ graceSeconds: 60 });
    const [work] = await bed.deploy('work', 1, job({ name: 'work', ...here, runMs: 3_600_000 }));
    await bed.startAgent();
    const status = async (...args) =>
      (await lastcall(['status', '--kubeconfig', plane.kubeconfig, ...args])).stdout;
    const listed = async () =>
      JSON.parse(await status('-o', 'json')).terminations.find(({ node }) => node === machine.name);

    cloud.groups.scaleIn(machine.id);
    const held = await until(async () =>
      [await listed()].find(
        ({ blockers, deadline }) =>
          deadline && blockers.filter(({ subject }) => subject.startsWith('pod ')).length === 2,
      ),
    );
    expect(held).toMatchObject({ instanceId: machine.id, notices: ['scale-in'], released: false });
    expect(Date.parse(held.deadline) - bed.actionOf(machine).startedAt).toBeCloseTo(48 * 3_600_000, -4);
    expect(await status()).toMatch(
      new RegExp(`${machine.name} +${machine.id} +scale-in +\\w+ +in 4[78]h.*\\n  pod ${bed.namespace}/`),
    );
    expect([db.sigtermAt, work.sigtermAt]).toEqual([undefined, undefined]);

    // A warning names no deadline, so one sent 46 s ago leaves 74, of which the pod needs 60 and the margin 10.
    const sentAt = Math.floor(Date.now() / 1000) * 1000 - 46_000;
    const detail = { 'instance-id': machine.id, 'instance-action': 'terminate' };
    const warning = {
      id: 'spot-1',
      source: 'aws.ec2',
      'detail-type': 'EC2 Spot Instance Interruption Warning',
      detail,
    };
    cloud.queue.send(JSON.stringify({ ...warning, time: new Date(sentAt).toISOString() }));
    expect((await bed.settled(machine)).outcome).toBe('CONTINUE');
    expect(work.sigtermAt).toBeLessThanOrEqual(db.endedAt);
    expect(db).toMatchObject({ exitCode: 0, killed: false });
    expect(db.sigtermAt).toBeGreaterThanOrEqual(sentAt + 120_000 - 10_000 - 60_000);
  });

  test('a drain outlasts --node-termination-grace-period, and ends when the budget opens', async ({
    bed,
  }) => {
    bed.addGroup();
    const machine = await bed.addMachine();
    const db = await bed.undrainable();
    await bed.startAgent(['--node-termination-grace-period', '1', '--heartbeat-interval', '500ms']);

    bed.cloud.groups.scaleIn(machine.id);
    await until(() => bed.actionOf(machine).heartbeats.length > 5);
    expect(db.sigtermAt).toBeUndefined();
    await bed.openBudget();
    expect((await bed.settled(machine)).outcome).toBe('CONTINUE');
    expect(db.exitCode).toBe(0);
  });

  test('a drain well ahead of maintenance never bypasses a PDB, and is undone when it is cancelled', async ({
    bed,
  }) => {
    const { cloud, here, plane } = bed;
    bed.addGroup();
    const machine = await bed.addMachine();
    const db = await bed.undrainable();
    const [free] = await bed.deploy('free', 1, pod({ name: 'free', ...here }));
    await bed.addMachine();
    const theirs = { key: 'team', value: 'search', effect: 'PreferNoSchedule' };
    await plane.patch('Node', { name: machine.name }, { spec: { taints: [theirs] } });
    const agent = await bed.startAgent(['--taint-node', '--stall-timeout', '1s']);

    const event = cloud.ec2.scheduleMaintenance([machine.id], {
      start: Date.now() + 7_200_000,
    });
    await until(() => free.endedAt && Date.now() > free.endedAt + 3000);
    expect((await bed.nodeOf(machine)).spec.taints.map(({ key }) => key)).toContain(
      'aws-node-termination-handler/scheduled-maintenance',
    );
    cloud.ec2.endMaintenance(event);
    await agent.said('undone');
    await until(async () => (await bed.nodeOf(machine)).spec.taints.length === 1);
    const { spec, metadata } = await bed.nodeOf(machine);
    expect([spec.unschedulable, spec.taints]).toEqual([undefined, [theirs]]);
    expect(Object.keys(metadata.annotations ?? {}).filter((key) => key.startsWith('lastcall'))).toEqual([
      'lastcall/ended-notices',
    ]);
    expect(db.sigtermAt).toBeUndefined();
  });

  test('--dry-run changes nothing and takes no message', async ({ bed }) => {
    bed.addGroup();
    const machine = await bed.addMachine();
    const agent = await bed.startAgent(['--dry-run'], 'started');
    bed.cloud.groups.scaleIn(machine.id);
    await agent.said('would complete the hook with CONTINUE');
    expect(bed.cloud.calls.filter(({ permission }) => !permission.includes(':Describe'))).toEqual([]);
    expect(
      (await bed.user.requests()).filter(({ verb }) => !['get', 'list', 'watch'].includes(verb)),
    ).toEqual([]);
  });
});
