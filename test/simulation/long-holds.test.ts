import { expect, test } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../src/lib/time/duration.ts';
import { expectAbout, heldMachine } from './held-machine.ts';
import { createWorld } from './world.ts';

test('three hours of grace under a hook of 300 s', async () => {
  const { pod, ended } = await heldMachine({
    hook: { timeoutMs: 300 * SECOND },
    app: { graceMs: 3 * HOUR, exitMs: 3 * HOUR },
  });
  const { outcome, heldMs, heartbeats } = await ended(4 * HOUR);
  expect([outcome, pod.cutOff]).toEqual(['CONTINUE', undefined]);
  expectAbout(heldMs, 3 * HOUR);
  expect(heartbeats.length).toBe(109);
});

test('a Job that never ends is stopped just before the ceiling of 48 h', { timeout: 240_000 }, async () => {
  const policy = { pollIntervalMs: 5 * MINUTE };
  const { pod, ended } = await heldMachine({ hook: { timeoutMs: 2 * HOUR }, app: { kind: 'Job' }, policy });
  const { outcome, sigtermMs } = await ended(49 * HOUR);
  expect([outcome, pod.cutOff, pod.graceMs]).toEqual(['CONTINUE', undefined, 30 * SECOND]);
  expectAbout(sigtermMs, 48 * HOUR - 40 * SECOND);
});

test('a budget that refuses for 150 s is waited for, and the hook is settled', async () => {
  const { clock, cluster, pod, ended } = await heldMachine({ hook: { timeoutMs: HOUR }, budget: 0 });
  clock.after(150 * SECOND, () => cluster.setBudget(pod.app, 1));
  const { outcome, heldMs } = await ended(HOUR);
  expect([outcome, cluster.writes.at(-1).verb]).toEqual(['CONTINUE', expect.not.stringContaining('delete')]);
  expectAbout(heldMs, 170 * SECOND);
});

test('at a cap of 300 s the pod has had its SIGTERM before the hook runs out', async () => {
  const policy = { heartbeatUntilMs: 300 * SECOND };
  const { pod, ended } = await heldMachine({ hook: { timeoutMs: 120 * SECOND }, budget: 0, policy });
  const { outcome, heartbeats, startedAt, sigtermMs } = await ended(HOUR);
  expect([outcome, pod.cutOff]).toEqual(['CONTINUE', undefined]);
  expectAbout(heartbeats.at(-1) - startedAt, 280 * SECOND);
  expectAbout(sigtermMs, (280 + 120 - 10 - 30) * SECOND);
});

test('one undrainable pod holds a machine for an hour, and no longer', async () => {
  const { ended } = await heldMachine({ hook: { timeoutMs: 300 * SECOND }, budget: 0 });
  const { outcome, sigtermMs } = await ended(2 * HOUR);
  expect(outcome).toBe('CONTINUE');
  expectAbout(sigtermMs, HOUR);
});

test.for([HOUR, -HOUR])('a step of the clock by %i ms moves no deadline', async (stepMs) => {
  const { clock, agent, ended } = await heldMachine({
    hook: { timeoutMs: 300 * SECOND },
    budget: 0,
    policy: { heartbeat: false },
  });
  clock.after(30 * SECOND, () => (agent.skewMs = stepMs));
  const { outcome, sigtermMs } = await ended(HOUR);
  expect(outcome).toBe('CONTINUE');
  expectAbout(sigtermMs, 260 * SECOND);
});

test('a standby saves the hook when the leader reaches Kubernetes but not AWS', async () => {
  const { clock, agent, startAgent, ended } = await heldMachine({
    hook: { timeoutMs: 45 * SECOND },
    app: { kind: 'Job', runMs: 5 * MINUTE },
  });
  startAgent('b');
  clock.after(20 * SECOND, () => agent.connections.cloud.fail('silent'));
  expect((await ended(HOUR)).outcome).toBe('CONTINUE');
});

test('a throttled poll backs off while heartbeats keep their pace', async () => {
  const { clock, cloud, machine, actionOf } = await heldMachine({
    hook: { timeoutMs: 30 * SECOND },
    budget: 0,
  });
  await clock.advance(10 * SECOND);
  cloud.fail('autoscaling:DescribeAutoScalingGroups', 'throttled');
  await clock.advance(5 * MINUTE);
  expect(cloud.calls.filter(({ error }) => error === 'Throttling').length).toBeLessThan(12);
  expect(actionOf(machine).heartbeats.length).toBeGreaterThanOrEqual(31);
});

test('maintenance drains a day ahead, a tenth of the nodes at a time, and is undone when its window ends', async () => {
  const world = createWorld();
  const { clock, cloud, cluster } = world;
  cloud.groups.add({ name: 'workers' });
  const machines = Array.from({ length: 20 }, () => world.addMachine()).slice(0, 5);
  const app = { kind: 'Custom', graceMs: MINUTE, exitMs: MINUTE };
  const pods = machines.map(({ node }) => cluster.addPod({ ...app, name: node }, node));
  world.startAgent('a', { maintenanceLeadMs: 20 * MINUTE });
  const dueAt = clock.now() + 10 * MINUTE;
  cloud.ec2.scheduleMaintenance(
    machines.map(({ id }) => id),
    { start: dueAt + 20 * MINUTE, end: dueAt + 25 * MINUTE },
  );
  const cordoned = () => cluster.api.all('nodes').filter(({ spec }) => spec.unschedulable).length;

  await clock.advance(34 * MINUTE);
  expect(pods.map(({ sigtermAt }) => Math.floor((sigtermAt - dueAt) / MINUTE)).sort((a, b) => a - b)).toEqual(
    [0, 0, 1, 1, 2],
  );
  expect(cordoned()).toBe(5);
  await clock.advance(2 * MINUTE);
  expect(cordoned()).toBe(0);
});

test("a stall bypasses no PDB ahead of an Azure event's deadline, which no agent has put off", async () => {
  const world = createWorld(1, undefined, 'azure');
  const { clock, cloud, cluster } = world;
  const [machine] = [world.addMachine(), world.addMachine()];
  const app = { name: 'app', kind: 'StatefulSet', graceMs: 30 * SECOND, exitMs: SECOND };
  const pod = cluster.addPod(app, machine.node);
  cluster.setBudget(app, 0);
  world.startAgent('a', { stallTimeoutMs: MINUTE, approves: true }, { machine });
  const { notBefore } = cloud.schedule('Terminate', machine.id);
  await clock.advance(5 * MINUTE);
  expectAbout(notBefore - pod.sigtermAt, 40 * SECOND);
});
