import { hostname } from 'node:os';
import { describe, expect, test } from 'vitest';
import { nomadAttributesOf } from '../../../src/hosts/nomad/open.ts';
import { runJob } from '../../beds/nomad-jobs.ts';
import { startNomad } from '../../beds/nomad.ts';
import { missing } from '../../beds/programs.ts';
import { cloudOf } from '../cloud.ts';
import { lastcall } from '../../support/processes.ts';
import { documentedPolicy, tokenWith } from './support.ts';

/** A Nomad of the test's own, whose nodes are a group's instances. The agent has the manual's policy. */
async function openBed(context, { clients = 1, acl = false, hook, ...group } = {}) {
  const nomad = await startNomad({ clients, acl });
  context.onTestFinished(() => nomad.stop());
  const env = acl ? { NOMAD_TOKEN: await tokenWith(nomad, documentedPolicy()) } : {};
  const ids = nomad.nodes.map(({ instanceId }) => instanceId);
  const bed = await cloudOf(ids, { ...group, hook: { target: 'queue', ...hook } }, context);
  const where = ['--queue-url', bed.cloud.queue.url, '--nomad-address', nomad.address];
  const brisk = ['--heartbeat-interval', '300ms', '--sqs-msg-visibility-timeout-sec', '2'];
  const [node] = nomad.nodes;
  return {
    ...bed,
    nomad,
    node,
    env,
    startAgentWith: (args) => bed.startAgent(args, env),
    startAgent: (args = []) => bed.startAgent([...where, ...brisk, ...args], env),
    read: () => nomad.api('GET', `/v1/node/${node.id}`),
    status: async () => (await lastcall(['status', '--nomad-address', nomad.address], { env })).stdout,
  };
}

describe.skipIf(missing('nomad')).concurrent('lastcall agent on Nomad', () => {
  test('with ACLs and two agents: work moves during Terminating, and the hook waits for the last system job', async (context) => {
    const bed = await openBed(context, { clients: 2, acl: true, terminatingMs: Infinity });
    const { nomad, node, cloud } = bed;
    const [batch, shipper, web] = await Promise.all([
      runJob(nomad, { name: 'report', node, type: 'batch' }),
      runJob(nomad, { name: 'shipper', node, type: 'system', delayMs: 1000 }),
      runJob(nomad, { name: 'web', node, delayMs: 500 }),
    ]);
    const [agent] = [await bed.startAgent(), await bed.startAgent()];

    cloud.groups.scaleIn(node.instanceId);
    await bed.eventually(() => web.times('ended').length + web.times('started', nomad.nodes[1]).length === 2);
    expect(cloud.groups.members.get(node.instanceId).state).toBe('Terminating');
    await bed.eventually(async () =>
      /allocation default\/report\.group\[0\].*batch work/.test(await bed.status()),
    );

    cloud.groups.endTerminating(node.instanceId);
    await bed.heartbeats(3);
    await bed.eventually(() => cloud.queue.messages.length === 0);
    batch.finish();
    const { outcome, endedAt } = await bed.settled();
    expect(outcome).toBe('CONTINUE');
    expect(batch.times('signalled')).toEqual([]);
    expect(shipper.times('signalled')[0] - batch.times('ended')[0]).toBeGreaterThanOrEqual(1000);
    expect(endedAt).toBeGreaterThanOrEqual(shipper.times('ended')[0]);
    expect(agent.stderr).not.toContain(bed.env.NOMAD_TOKEN);
    // Each write wakes both agents, and must not lead to more.
    expect(nomad.server.stdout.match(/method=POST path=\S+\/drain/g).length).toBeLessThan(80);
  });

  test('after SIGKILL the next agent carries on from the drain alone, and a spot notice tightens it', async (context) => {
    const bed = await openBed(context);
    const { node, cloud } = bed;
    const batch = await runJob(bed.nomad, { name: 'report', node, type: 'batch' });
    const first = await bed.startAgent();
    cloud.groups.scaleIn(node.instanceId);
    await bed.eventually(async () => {
      const { LastDrain, DrainStrategy } = await bed.read();
      const { hold, notices } = JSON.parse(LastDrain.Meta['lastcall/termination']);
      return (
        DrainStrategy.Deadline > 0 && notices.some(({ action, sentAt }) => action && sentAt === hold.since)
      );
    });
    await bed.eventually(() => cloud.queue.messages.length === 0);
    await first.stop('SIGKILL');
    const before = await bed.read();

    // With no poll to find the instance again, only the record can.
    await bed.startAgent(['--group-poll-interval', '1h']);
    await bed.heartbeats(6);
    const after = await bed.read();
    const planned = ({ LastDrain }) => JSON.parse(LastDrain.Meta['lastcall/drain']).ours.forceAt;
    expect(planned(after)).toBe(planned(before));
    expect(after.DrainStrategy.StartedAt).toBe(before.DrainStrategy.StartedAt);
    expect(after.DrainStrategy.Deadline).toBeLessThanOrEqual(before.DrainStrategy.Deadline);

    cloud.ec2.interrupt(node.instanceId, { noticeMs: 120_000 });
    const deadline = Date.now() + 120_000;
    await bed.eventually(async () => Date.parse((await bed.read()).DrainStrategy.ForceDeadline) < deadline);
    batch.finish();
    expect(await bed.settled()).toMatchObject({ outcome: 'CONTINUE' });
  });

  test.for([
    ['is pinned to its node', 2, true],
    ['has no other node', 1, false],
  ])(
    'a service that %s is left alone hours before a reboot, and drained shortly before it',
    async ([, clients, pinned], context) => {
      const bed = await openBed(context, { clients });
      const { node, cloud } = bed;
      const db = await runJob(bed.nomad, { name: 'db', node, pinned });
      const agent = await bed.startAgent();
      const inHours = (hours) => ({
        start: Date.now() + hours * 3_600_000,
        end: Date.now() + 13 * 3_600_000,
      });
      cloud.ec2.scheduleMaintenance([node.instanceId], inHours(12));
      await agent.said('can run on no other node');
      await agent.said('undone');
      expect(await bed.read()).toMatchObject({ SchedulingEligibility: 'eligible', LastDrain: null });
      expect(db.times('signalled')).toEqual([]);
      cloud.ec2.scheduleMaintenance([node.instanceId], inHours(0.25));
      await bed.eventually(() => db.times('ended').length === 1);
    },
  );

  test('a service that turns out to have nowhere else to go comes back, and is not kept down for the hours before a reboot', async (context) => {
    const bed = await openBed(context, { clients: 2 });
    const { node, cloud } = bed;
    const db = await runJob(bed.nomad, { name: 'db', node, nodes: [node] });
    await bed.startAgent();
    const start = Date.now() + 12 * 3_600_000;
    cloud.ec2.scheduleMaintenance([node.instanceId], { start, end: start + 3_600_000 });
    await bed.eventually(() => db.times('started').length === 2);
    await bed.eventually(
      async () => (await db.allocations()).filter((each) => each.DeploymentStatus?.Healthy).length === 2,
    );
    expect(await bed.read()).toMatchObject({ SchedulingEligibility: 'eligible', Drain: false });
    expect(db.times('signalled')).toHaveLength(1);
  });

  test("with no queue, an agent drains its own machine's node, and finds its cloud by the host name", async (context) => {
    const bed = await openBed(context);
    const { nomad, node, cloud } = bed;
    const shipper = await runJob(nomad, { name: 'shipper', node, type: 'system' });
    const attributes = await nomadAttributesOf(nomad.address, hostname(), new AbortController().signal);
    expect(attributes['unique.hostname']).toBe(hostname());
    const agent = await bed.startAgentWith([
      '--nomad-address',
      nomad.address,
      '--metadata-url',
      bed.aws.metadataUrl(node.instanceId),
    ]);
    cloud.ec2.interrupt(node.instanceId);
    await agent.said(' drained');
    expect([shipper.times('ended').length, cloud.calls]).toEqual([1, []]);
  });

  test('maintenance outlives each agent: while it is not due, as a cordon and as a drain', async (context) => {
    const bed = await openBed(context, { acl: true });
    const { node, cloud } = bed;
    const start = Date.now() + 7_200_000;
    const event = cloud.ec2.scheduleMaintenance([node.instanceId], { start, end: start + 3_600_000 });
    const cordoning = await bed.startAgent(['--maintenance-lead', '3h', '--cordon-only']);
    await cordoning.said(' drained');
    await bed.eventually(() => cloud.queue.messages.length === 0);
    await cordoning.stop('SIGKILL');
    expect(await bed.read()).toMatchObject({ SchedulingEligibility: 'ineligible', LastDrain: null });

    const early = await bed.startAgent(['--maintenance-lead', '1h']);
    await early.said('undone');
    await early.stop('SIGKILL');
    expect(await bed.read()).toMatchObject({ SchedulingEligibility: 'eligible' });

    const due = await bed.startAgent(['--maintenance-lead', '3h']);
    await due.said(' drained');
    await due.stop('SIGKILL');
    const undo = await lastcall(['drain', node.name, '--undo', '--nomad-address', bed.nomad.address], {
      env: bed.env,
    });
    expect(undo).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('has a notice') });
    expect(await bed.read()).toMatchObject({ SchedulingEligibility: 'ineligible' });

    const last = await bed.startAgent(['--maintenance-lead', '3h']);
    cloud.ec2.endMaintenance(event);
    await last.said('undone');
    expect(await bed.read()).toMatchObject({ SchedulingEligibility: 'eligible' });
    expect(await bed.status()).not.toContain(node.name);
  });
});
