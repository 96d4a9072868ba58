import { describe, expect } from 'vitest';
import { pod } from '../../beds/kubelet-workloads.ts';
import { missing } from '../../beds/programs.ts';
import { freePort, lastcall, until } from '../../support/processes.ts';
import { newInstanceId, withCluster } from './bed.ts';

const WRITES = /RecordLifecycleActionHeartbeat|CompleteLifecycleAction/;
const writesAbout = (bed, { id }) =>
  bed.cloud.calls.filter(({ permission, input }) => WRITES.test(permission) && input.InstanceId === id);

describe.skipIf(missing('kubernetes', 'helm')).concurrent('notices', () => {
  const test = withCluster();

  test('bad, foreign, duplicate and replayed messages are counted, and neither lost nor in the way', async ({
    bed,
  }) => {
    const { cloud } = bed;
    bed.addGroup();
    bed.addGroup({ name: 'other-cluster' });
    const going = await bed.addMachine();
    const db = await bed.undrainable();
    const restarted = await bed.addMachine();
    const untagged = await bed.addMachine({ tags: {} });
    const foreign = await bed.addMachine({ group: 'other-cluster', joins: false });
    const malformed = ['{"Type":', '', '[]', '{"source":"my.app"}', 'x'.repeat(200_000)];
    for (let copy = 0; copy < 10; copy++) for (const body of malformed) cloud.queue.send(body);
    const spot = { source: 'aws.ec2', 'detail-type': 'EC2 Spot Instance Interruption Warning' };
    const warn = (id, time) =>
      cloud.queue.send({ ...spot, id, time, detail: { 'instance-id': id, 'instance-action': 'stop' } });
    warn(restarted.id, new Date(Date.now() - 30_000).toISOString());
    cloud.ec2.start(restarted.id);
    warn(newInstanceId(), new Date(Date.now() - 30_000).toISOString());
    cloud.groups.scaleIn(untagged.id);
    cloud.groups.scaleIn(foreign.id);
    const port = await freePort();
    const agent = await bed.startAgent(['--enable-prometheus-server', '--prometheus-server-port', `${port}`]);
    const counted = async (outcome) => {
      const metrics = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
      const lines = metrics.matchAll(new RegExp(`^lastcall_\\w+\\{.*"${outcome}".*\\} (\\d+)$`, 'gm'));
      return [...lines].reduce((sum, [, count]) => sum + Number(count), 0);
    };

    cloud.queue.copies = 3;
    cloud.groups.scaleIn(going.id);
    const message = cloud.queue.sent.at(-1);
    cloud.queue.copies = 1;
    await until(async () => (await counted('duplicate')) >= 2);
    await bed.openBudget();
    expect((await bed.settled(going)).outcome).toBe('CONTINUE');
    cloud.queue.send(message);

    await until(() => cloud.queue.messages.length === 10 * malformed.length + 1);
    expect(cloud.queue.messages.filter(({ body }) => body.includes(foreign.id))).toHaveLength(1);
    expect(await counted('malformed')).toBe(10 * malformed.length);
    expect(await counted('stale')).toBeGreaterThanOrEqual(3);
    // On a slow machine a message comes again before it is deleted, and each delivery counts.
    expect(await counted('unmanaged')).toBeGreaterThanOrEqual(1);
    expect(await counted('foreign')).toBeGreaterThanOrEqual(1);
    expect(agent.stderr.match(/drain started/g)).toHaveLength(1);
    expect(db.exitCode).toBe(0);
    expect([untagged, foreign].flatMap((machine) => writesAbout(bed, machine))).toEqual([]);
    for (const machine of [restarted, untagged])
      expect((await bed.nodeOf(machine)).spec.unschedulable).toBeUndefined();
  });

  test('one message about many instances has each of them drained', async ({ bed }) => {
    bed.addGroup();
    const machines = await Promise.all([1, 2, 3, 4].map(() => bed.addMachine()));
    const affected = machines.slice(1);
    const pods = affected.map(({ name }, index) =>
      pod({ name: `p${index}`, labels: { app: 'p' }, node: name, ...bed.here }),
    );
    const records = await bed.deploy('p', 3, ...pods);
    await bed.startAgent();
    bed.cloud.ec2.scheduleMaintenance(affected.map(({ id }) => id));
    await until(
      () => records.every(({ exitCode }) => exitCode === 0) && bed.cloud.queue.messages.length === 0,
    );
    expect((await bed.nodeOf(machines[0])).spec.unschedulable).toBeUndefined();
  });

  const ours = { name: 'drain', target: 'queue' };
  const theirs = { name: 'backup', target: 'other-queue', eventBridge: true };
  test.for([
    ['sends to the queue', [ours, theirs], []],
    [
      'sends through SNS',
      [
        { name: 'drain', target: 'topic' },
        { ...theirs, target: 'other-topic' },
      ],
      [],
    ],
    ['is named', [{ name: 'drain' }, { name: 'backup' }], ['--hook-name', 'drain']],
  ])(
    "the hook that %s is completed, and another tool's is never touched",
    async ([, hooks, args], { bed }) => {
      bed.addGroup({ hooks });
      const machine = await bed.addMachine();
      await bed.startAgent(args);
      bed.cloud.groups.scaleIn(machine.id);
      expect((await bed.settled(machine, 'drain')).outcome).toBe('CONTINUE');
      await until(() => bed.cloud.queue.messages.length === 0);
      expect(writesAbout(bed, machine).filter(({ input }) => input.LifecycleHookName !== 'drain')).toEqual(
        [],
      );
    },
  );

  test('where no hook is known to be ours, it drains and says that --hook-name is needed', async ({
    bed,
  }) => {
    bed.addGroup({ hooks: [{ name: 'one' }, { name: 'two' }] });
    const machine = await bed.addMachine();
    const [web] = await bed.deploy('web', 1, pod({ name: 'web', ...bed.here }));
    const agent = await bed.startAgent();
    bed.cloud.groups.scaleIn(machine.id);
    await agent.said('--hook-name is needed');
    await agent.said('released');
    expect([web.exitCode, writesAbout(bed, machine)]).toEqual([0, []]);
  });

  test('an instance with no Node is released at once, by the poll alone if its message is lost', async ({
    bed,
  }) => {
    bed.addGroup({ hooks: [{ name: 'drain' }] });
    await bed.addMachine();
    const machine = await bed.addMachine({ joins: false });
    await bed.startAgent();
    bed.cloud.queue.copies = 0;
    bed.cloud.groups.scaleIn(machine.id);
    expect((await bed.settled(machine)).outcome).toBe('CONTINUE');
  });

  test('--delete-sqs-msg-if-node-not-found releases one whose group has no Node here', async ({ bed }) => {
    bed.addGroup();
    const machine = await bed.addMachine({ joins: false });
    await bed.startAgent(['--delete-sqs-msg-if-node-not-found']);
    bed.cloud.groups.scaleIn(machine.id);
    expect((await bed.settled(machine)).outcome).toBe('CONTINUE');
  });

  test('a launch hook completes when the Node is Ready, and into a warm pool at once', async ({ bed }) => {
    const { cloud } = bed;
    bed.addGroup({ hooks: [{ name: 'join', transition: 'launch', target: 'queue' }] });
    await bed.addMachine();
    await bed.startAgent();
    const machine = { id: cloud.groups.launch('workers', { id: newInstanceId() }) };
    const name = await bed.join(machine.id, { ready: false });
    const warm = { id: cloud.groups.launch('workers', { id: newInstanceId(), warm: true }) };
    expect((await bed.settled(warm)).outcome).toBe('CONTINUE');
    expect(bed.actionOf(machine).outcome).toBeUndefined();
    const status = { conditions: [{ type: 'Ready', status: 'True' }] };
    await bed.plane.patch('Node', { name, subresource: 'status' }, { status });
    expect(await bed.settled(machine)).toMatchObject({ outcome: 'CONTINUE', heartbeats: [] });
  });

  test("a machine that comes back from its warm pool is undone, but not somebody else's cordon", async ({
    bed,
  }) => {
    bed.addGroup({ reuseOnScaleIn: true });
    const [plain, cordoned] = [await bed.addMachine(), await bed.addMachine()];
    await bed.plane.patch('Node', { name: cordoned.name }, { spec: { unschedulable: true } });
    await bed.startAgent();
    for (const machine of [plain, cordoned]) {
      bed.cloud.groups.scaleIn(machine.id);
      expect((await bed.settled(machine)).outcome).toBe('CONTINUE');
      await until(async () =>
        (await bed.recordOf(machine)).notices.some(({ kind }) => kind === 'state-change'),
      );
      await until(() => Date.now() > bed.actionOf(machine).endedAt + 2000);
      bed.cloud.groups.wake(machine.id);
      const status = { conditions: [{ type: 'Ready', status: 'True' }], nodeInfo: { bootID: 'second' } };
      await bed.plane.patch('Node', { name: machine.name, subresource: 'status' }, { status });
      await until(async () => !(await bed.nodeOf(machine)).metadata.annotations?.['lastcall/termination']);
    }
    expect((await bed.nodeOf(plain)).spec.unschedulable).toBeUndefined();
    expect((await bed.nodeOf(cordoned)).spec.unschedulable).toBe(true);
  });

  test('a rebalance recommendation only makes new pods prefer other nodes', async ({ bed }) => {
    bed.addGroup();
    const machine = await bed.addMachine();
    const agent = await bed.startAgent();
    bed.cloud.ec2.recommendRebalance(machine.id);
    await agent.said('withdrawn');
    const { spec } = await bed.nodeOf(machine);
    expect([spec.unschedulable, spec.taints]).toEqual([
      undefined,
      [{ key: 'lastcall/avoid', effect: 'PreferNoSchedule' }],
    ]);
  });

  test('a record that a kubelet has written cannot speak for another instance', async ({ bed }) => {
    bed.addGroup({ terminatingMs: 0 });
    const [forger, victim, garbled] = [
      await bed.addMachine(),
      await bed.addMachine(),
      await bed.addMachine(),
    ];
    await bed.undrainable({ node: victim.name });
    const action = { group: 'workers', hook: 'drain', intoWarmPool: false, addressedToUs: true };
    const sentAt = new Date(Date.now() - 60_000).toISOString();
    const notice = {
      kind: 'scale-in',
      id: 'x',
      eventId: 'x',
      source: 'queue',
      description: '',
      sentAt,
      action,
    };
    const record = {
      version: 1,
      instanceId: victim.id,
      notices: [{ ...notice, instanceId: victim.id }],
      status: { phase: 'stop', blockers: [] },
    };
    const annotate = ({ name }, text) =>
      bed.plane.patch('Node', { name }, { metadata: { annotations: { 'lastcall/termination': text } } });
    const agent = await bed.startAgent();
    bed.cloud.groups.scaleIn(victim.id);
    await annotate(forger, JSON.stringify(record));
    await annotate(garbled, '{"version":');
    await agent.said('undone');
    await agent.said('record is ignored: it is not JSON');
    expect(bed.actionOf(victim).outcome).toBeUndefined();
  });

  test("with aws-node-termination-handler's IAM policy it still drains early, and says what it lacks", async ({
    bed,
  }) => {
    for (const action of [
      'DescribeLifecycleHooks',
      'DescribeAutoScalingGroups',
      'DescribeScalingActivities',
      'RecordLifecycleActionHeartbeat',
    ]) {
      bed.cloud.fail(`autoscaling:${action}`, 'denied');
    }
    bed.addGroup({ terminatingMs: Infinity, timeoutMs: 300_000 });
    const machine = await bed.addMachine();
    await bed.undrainable();
    const agent = await bed.startAgent();
    bed.cloud.groups.scaleIn(machine.id);
    await agent.said('drain started');
    bed.cloud.groups.endTerminating(machine.id);
    await agent.said(/ERROR IAM denies autoscaling:RecordLifecycleActionHeartbeat/);
    const deadline = new Date(bed.actionOf(machine).startedAt + 300_000).getTime();
    await until(
      async () => Math.abs(Date.parse((await bed.recordOf(machine)).status.deadline) - deadline) < 100,
    );
    await bed.openBudget();
    expect((await bed.settled(machine)).outcome).toBe('CONTINUE');
  });

  test("the bed hides from an agent every node but its own test's", async ({ bed }) => {
    bed.addGroup();
    const { name } = await bed.addMachine();
    await bed.kubelet.addNode(`${bed.namespace}-foreign`);
    const list = ['get', 'nodes', '-o', 'name', '--kubeconfig', bed.user.kubeconfig];
    expect((await bed.plane.kubectl(list).exited).stdout).toBe(`node/${name}\n`);
  });

  test('a bare agent contacts nothing and says how to start', async () => {
    const { code, stderr } = await lastcall(['agent']);
    expect([code, stderr]).toEqual([2, expect.stringContaining('lastcall agent --queue-url URL')]);
  });
});
