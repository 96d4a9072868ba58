import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { sleep } from '../../../src/lib/time/wait.ts';
import { systemClock } from '../../../src/lib/time/clock.ts';
import { runJob } from '../../beds/nomad-jobs.ts';
import { startNomad } from '../../beds/nomad.ts';
import { missing } from '../../beds/programs.ts';
import { until } from '../../support/processes.ts';
import { driverOf, termsOf } from '../support.ts';
import { documentedPolicy, nomadHost, tokenWith } from './support.ts';

describe.skipIf(missing('nomad')).concurrent('a job on Nomad', () => {
  let nomad, token;
  beforeAll(async () => {
    nomad = await startNomad({ clients: 0, acl: true });
    token = await tokenWith(nomad, documentedPolicy());
  });
  afterAll(() => nomad?.stop());

  const addClients = (count) => Promise.all(Array.from({ length: count }, () => nomad.addClient()));
  const setEligible = (nodes, Eligibility) =>
    Promise.all(nodes.map(({ id }) => nomad.api('POST', `/v1/node/${id}/eligibility`, { Eligibility })));

  /** Each node has an agent of its own, so that nothing rests on what one process remembers. */
  async function drainOf(node, terms, context, as = token) {
    const agent = await driverOf(nomadHost({ ...nomad, token: as }), node.instanceId, context);
    await agent.store('record', { terms });
    return { agent, ...(await agent.drain(terms)) };
  }

  test('that Nomad will not move loses one allocation at a stall, and the next only once it is whole', async (context) => {
    const [a, b, ...spare] = await addClients(4);
    await setEligible(spare, 'ineligible');
    const placement = { node: a, start: [a, b], nodes: [a, b, ...spare] };
    const job = await runJob(nomad, { name: 'quorum', count: 2, maxParallel: 0, ...placement });
    const signalled = () => [a, b].flatMap((node) => job.times('signalled', node));
    const drains = await Promise.all(
      [a, b].map((node) => drainOf(node, termsOf({ lastResort: 'stalled' }), context)),
    );

    const kept = await until(() => drains.find(({ progress }) => progress().stranded && progress().inUse));
    expect(kept.progress()).toMatchObject({
      advances: 1,
      blockers: [{ reason: expect.stringContaining('cannot be placed') }],
    });
    await sleep(systemClock, 4000, kept.agent.signal);
    expect(signalled()).toHaveLength(1);

    await setEligible(spare, 'eligible');
    for (const drain of drains)
      expect(await drain.reaches('drained')).toMatchObject({ stopped: 1, forced: 1 });
    const firstReplacement = Math.min(...spare.flatMap((node) => job.times('started', node)));
    expect(Math.max(...signalled())).toBeGreaterThan(firstReplacement);
  });

  test('that is short keeps what it has at a stall', async (context) => {
    const [node] = await addClients(1);
    const job = await runJob(nomad, { name: 'short', node, count: 3, pinned: true });
    const drain = await drainOf(node, termsOf({ lastResort: 'stalled' }), context);
    await drain.reaches(({ stranded, blockers }) => stranded && blockers.length === 2);
    await sleep(systemClock, 4000, drain.agent.signal);
    expect(job.times('signalled')).toHaveLength(1);
    expect(drain.progress()).toMatchObject({ moving: false, inUse: true, forced: 0 });
  });

  test('that crashes over and over is no progress, and is stopped at a stall while healthy work runs on', async (context) => {
    const [node] = await addClients(1);
    const RestartPolicy = { Attempts: 1, Interval: 3600e9, Delay: 1800e9, Mode: 'delay' };
    const crashing = await runJob(nomad, { name: 'crashing', type: 'batch', node, group: { RestartPolicy } });
    const healthy = await runJob(nomad, { name: 'healthy', type: 'batch', node });
    const [{ ID }] = await crashing.allocations();
    await nomad.api('POST', `/v1/client/allocation/${ID}/signal`, { Signal: 'SIGKILL' });
    await until(async () => (await crashing.allocations())[0].TaskStates.main.State === 'pending');

    const drain = await drainOf(node, termsOf({ lastResort: 'stalled' }), context);
    expect(await drain.reaches(({ stopped }) => stopped === 1)).toMatchObject({ forced: 1, moving: true });
    expect(healthy.times('signalled')).toEqual([]);
  });

  test('stays at a stall if the token may not stop allocations, and the missing rule is named', async (context) => {
    const [node] = await addClients(1);
    const job = await runJob(nomad, { name: 'kept', node, pinned: true, maxParallel: 0 });
    const weak = await tokenWith(nomad, documentedPolicy().replace(', "alloc-lifecycle"', ''));
    const drain = await drainOf(node, termsOf({ lastResort: 'stalled' }), context, weak);
    const { blockers, inUse } = await drain.reaches((now) => now.blockers[0].kind === 'forbidden');
    expect(blockers[0].reason).toContain('alloc-lifecycle');
    expect([inUse, job.times('signalled')]).toEqual([true, []]);
  });
});

describe.skipIf(missing('nomad'))('a Nomad node whose client has died', () => {
  test('is not held for the stops that it cannot report', async (context) => {
    const server = { heartbeat_grace: '5s', min_heartbeat_ttl: '2s' };
    const nomad = await startNomad({ clients: 2, server });
    context.onTestFinished(() => nomad.stop());
    const groups = [{}, { Disconnect: { LostAfter: 3600e9 } }];
    const ends = nomad.nodes.map(async (node, index) => {
      await runJob(nomad, {
        name: node.name,
        type: 'batch',
        node,
        killTimeoutMs: 1000,
        group: groups[index],
      });
      const agent = await driverOf(nomadHost(nomad), node.instanceId, context);
      const drain = await agent.drain(termsOf());
      await drain.reaches(({ moving }) => moving);
      await node.agent.stop('SIGKILL');
      const { forced } = await drain.reaches('drained');
      const { Status } = await nomad.api('GET', `/v1/node/${node.id}`);
      return { Status, forced, unreachable: (await agent.node()).unreachable };
    });
    expect(await Promise.all(ends)).toEqual([
      { Status: 'down', forced: 1, unreachable: true },
      { Status: 'disconnected', forced: 1, unreachable: true },
    ]);
  });
});

describe.skipIf(missing('nomad')).concurrent('batch work that cannot end before its machine does', () => {
  let nomad, spare;
  beforeAll(async () => {
    nomad = await startNomad({ clients: 1, server: { heartbeat_grace: '10s', min_heartbeat_ttl: '2s' } });
    [spare] = nomad.nodes;
  });
  afterAll(() => nomad?.stop());

  async function scene(group) {
    const node = await nomad.addClient();
    const Affinities = [{ LTarget: '${node.unique.name}', Operand: '=', RTarget: node.name, Weight: 100 }];
    const placement = { node, nodes: [node, spare], group: { Affinities, ...group } };
    const job = await runJob(nomad, { name: node.name, type: 'batch', ...placement });
    return { node, job, reruns: () => job.times('started', spare).length };
  }

  async function drainWithin(noticeMs, node, context) {
    const agent = await driverOf(nomadHost(nomad), node.instanceId, context);
    const terms = termsOf({ deadline: Date.now() + noticeMs });
    await agent.store('record', { terms });
    return (await agent.drain(terms)).reaches('drained');
  }

  test('runs again elsewhere with no agent', async () => {
    const { node, reruns } = await scene();
    await node.agent.stop('SIGKILL');
    expect(await until(reruns)).toBe(1);
  });

  test.for([20_000, 0])('does so with an agent too, on a notice of %i ms', async (noticeMs, context) => {
    const { node, job, reruns } = await scene();
    expect(await drainWithin(noticeMs, node, context)).toMatchObject({ forced: 1 });
    expect((await job.allocations()).filter(({ DesiredStatus }) => DesiredStatus === 'run')).toHaveLength(1);
    expect(await until(reruns)).toBe(1);
  });

  test('does not, if its group forbids a replacement', async (context) => {
    const { node, job } = await scene({ Disconnect: { Replace: false } });
    await drainWithin(0, node, context);
    expect(await job.allocations()).toHaveLength(1);
  });
});
