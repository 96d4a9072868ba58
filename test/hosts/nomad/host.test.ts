import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { NomadHost } from '../../../src/hosts/nomad/host.ts';
import { ownNode } from '../../../src/hosts/nomad/node.ts';
import { systemClock } from '../../../src/lib/time/clock.ts';
import { runJob } from '../../beds/nomad-jobs.ts';
import { startNomad } from '../../beds/nomad.ts';
import { missing } from '../../beds/programs.ts';
import { driverOf, termsOf } from '../support.ts';
import { recordingLogger } from '../../support/logger.ts';
import { until } from '../../support/processes.ts';
import { nomadClient, nomadHost } from './support.ts';

describe.skipIf(missing('nomad')).concurrent('the Nomad host', () => {
  let nomad;
  beforeAll(async () => (nomad = await startNomad({ clients: 0 })));
  afterAll(() => nomad?.stop());

  /** A node of the test's own, and an agent that has just started. */
  async function scene(context, settings) {
    const node = await nomad.addClient(settings);
    const restart = () => driverOf(nomadHost(nomad), node.instanceId, context);
    return {
      node,
      agent: await restart(),
      restart,
      read: () => nomad.api('GET', `/v1/node/${node.id}`),
      post: (part, body) => nomad.api('POST', `/v1/node/${node.id}/${part}`, body),
      run: (type, options) =>
        runJob(nomad, { name: `${type}-${node.name}`, type, node, pinned: true, ...options }),
    };
  }
  const forceAt = (node) => Date.parse(node.DrainStrategy.ForceDeadline);
  const kinds = ({ blockers }) => blockers.map(({ kind }) => kind);

  test("a node is not drained when Nomad says so, but when the last system job's process has ended", async (context) => {
    const { agent, run, read } = await scene(context);
    const [service, shipper] = await Promise.all([
      run('service', { delayMs: 5000, exitMs: 500 }),
      run('system', { delayMs: 5000, exitMs: 500 }),
    ]);
    const drain = await agent.drain(termsOf());
    expect(await drain.reaches('drained')).toMatchObject({ stopped: 2, forced: 0, blockers: [] });

    expect(shipper.times('ended')).toHaveLength(1);
    const complete = (await read()).Events.find(({ Message }) => Message === 'Node drain complete');
    expect(shipper.times('ended')[0]).toBeGreaterThan(Date.parse(complete.Timestamp));
    expect(shipper.times('signalled')[0] - service.times('ended')[0]).toBeGreaterThanOrEqual(5000);
    const stops = drain.timeline.snapshot().spans.filter(({ what }) => what === 'stops');
    expect(stops).toMatchObject([
      { phase: 'stop', subject: expect.stringContaining('default/service-'), outcome: 'done' },
      { phase: 'linger', subject: expect.stringContaining('default/system-'), outcome: 'done' },
    ]);
  });

  test('an allocation that has been told to stop holds a forced drain until it has', async (context) => {
    const { agent, run } = await scene(context);
    const batch = await run('batch', { exitMs: 2000, killTimeoutMs: 120_000 });
    const terms = termsOf();
    const drain = await agent.drain(terms);
    expect(await drain.reaches((now) => kinds(now).includes('work'))).toMatchObject({
      phase: 'delay',
      moving: true,
      inUse: true,
    });
    expect(batch.times('signalled')).toEqual([]);

    drain.revise({ ...terms, deadline: Date.now() });
    expect(await drain.reaches('drained')).toMatchObject({ stopped: 1, forced: 1 });
    expect(batch.times('ended')).toHaveLength(1);
  });

  test('a stop counts as forced even if it is seen before the answer to the new deadline', async (context) => {
    const { node, run } = await scene(context);
    await run('batch');
    const client = nomadClient(nomad.address);
    const host = new NomadHost(systemClock, recordingLogger(systemClock), client);
    const terms = termsOf();
    const drain = await (await driverOf(host, node.instanceId, context)).drain(terms);
    await drain.reaches((now) => kinds(now).includes('work'));
    const call = client.call.bind(client);
    client.call = async (request, ...rest) => {
      const answer = await call(request, ...rest);
      if (request.body?.DrainSpec) await drain.reaches(({ stopped }) => stopped === 1);
      return answer;
    };
    drain.revise({ ...terms, deadline: Date.now() });
    expect(await drain.reaches('drained')).toMatchObject({ stopped: 1, forced: 1 });
  });

  test("Nomad's deadline leaves time for the slowest stop, and no retry or restart moves it", async (context) => {
    const { agent, restart, run, read } = await scene(context);
    const [slow] = await Promise.all([
      run('batch', { name: 'slow', delayMs: 40_000, killTimeoutMs: 20_000 }),
      run('batch'),
    ]);
    const terms = termsOf();
    const due = terms.deadline - 10_000 - 60_000;
    /** Nomad counts from when the write reaches it. */
    const expectUnmovedBy = async (write) => {
      const began = Date.now();
      await write();
      const tookMs = Date.now() - began;
      const lateMs = forceAt(await read()) - due;
      expect(lateMs).toBeGreaterThanOrEqual(-1);
      expect(lateMs).toBeLessThanOrEqual(tookMs);
    };
    await expectUnmovedBy(() => agent.store('first', { terms }));
    // Any write changes these. The node's index would not do: a new client registers again after a few seconds.
    const { DrainStrategy, LastDrain } = await read();
    await agent.store('first', { terms });
    expect(await read()).toMatchObject({ DrainStrategy, LastDrain });

    slow.finish();
    await until(async () => (await slow.allocations())[0].ClientStatus === 'complete');
    const successor = await restart();
    await expectUnmovedBy(() => successor.store('second', { terms }));

    await successor.store('third', { terms: { ...terms, deadline: Date.now() + 120_000 } });
    expect(forceAt(await read())).toBeLessThan(Date.now() + 120_000 - 10_000);
  });

  test('the end of a sysbatch job, which Nomad overlooks, finishes a drain with no deadline', async (context) => {
    const { agent, run, read } = await scene(context);
    const [sysbatch, shipper] = await Promise.all([run('sysbatch'), run('system')]);
    const drain = await agent.drain(termsOf({ lastResort: 'never' }));
    await drain.reaches((now) => kinds(now).includes('work'));
    expect((await read()).DrainStrategy).toMatchObject({ Deadline: 0 });
    sysbatch.finish();
    await drain.reaches('drained');
    expect(shipper.times('ended')).toHaveLength(1);
  });

  test('a service with nowhere to go is a named blocker, and does not count as moving', async (context) => {
    const { agent, run } = await scene(context);
    const service = await run('service', { count: 2 });
    const drain = await agent.drain(termsOf());
    expect(await drain.reaches((now) => kinds(now).join() === 'migration')).toMatchObject({
      state: 'draining',
      moving: false,
      blockers: [{ kind: 'migration', cure: expect.stringContaining('room') }],
    });
    expect(service.times('ended')).toHaveLength(1);
  });

  test('a task that outlasts its kill_timeout counts as forced, and one that stops in time does not', async (context) => {
    const { agent, node, run } = await scene(context);
    await Promise.all([
      run('service', { name: `slow-${node.name}`, delayMs: 5000, exitMs: 60_000, killTimeoutMs: 1000 }),
      run('service', { delayMs: 5000 }),
    ]);
    const drain = await agent.drain(termsOf());
    expect(await drain.reaches('drained')).toMatchObject({ stopped: 2, forced: 1 });
    const { spans } = drain.timeline.snapshot();
    expect(spans.filter(({ outcome }) => outcome === 'forced')).toMatchObject([
      { subject: expect.stringContaining('default/slow-') },
    ]);
    expect(spans.map(({ what }) => what)).toContain('task main was killed at its kill_timeout');
  });

  test("under somebody else's hook, batch work is stopped in time and no service is forced", async (context) => {
    const { agent, run, read } = await scene(context);
    const [batch, service] = await Promise.all([run('batch'), run('service', { maxParallel: 0 })]);
    const terms = termsOf({ lastResort: 'never', deadline: Date.now() + 18_000 });
    const drain = await agent.drain(terms);
    expect(await drain.reaches(({ forced }) => forced === 1)).toMatchObject({ inUse: true });
    expect(batch.times('signalled')[0]).toBeGreaterThanOrEqual(terms.deadline - 15_000);
    expect([service.times('signalled'), (await read()).DrainStrategy.Deadline]).toEqual([[], 0]);
  });

  test('notices that were called off are remembered on the node, and are no label', async (context) => {
    const { agent, restart } = await scene(context);
    await agent.host.rememberEnded(await agent.node(), 'text', agent.signal);
    await agent.restore();
    const successor = await restart();
    await until(async () => (await successor.node()).ended === 'text');
    expect(Object.values((await successor.node()).labels)).not.toContain('text');
  });

  test("an agent for one node sees only that one, and among its peers the others' records", async (context) => {
    const [first, second] = await Promise.all([scene(context), nomad.addClient()]);
    await first.agent.store('waits its turn', { withdrawal: 'avoid' });
    const host = nomadHost(nomad, ownNode(second.instanceId, ['unique.platform.gce.id', '1']));
    const own = await driverOf(host, second.instanceId, context);
    await own.store('our own', { withdrawal: 'avoid' });
    expect(host.nodes()).toMatchObject([{ name: second.name }]);
    const recordOf = async ({ name }) =>
      (await host.peers(own.signal)).find((peer) => peer.name === name).record;
    expect(await recordOf(second)).toBe('our own');
    await until(async () => (await recordOf(first.node)) === 'waits its turn', { everyMs: 500 });
  });

  test('with no drain, only our own ineligibility is undone, after a restart too', async (context) => {
    const { agent, restart, read, post } = await scene(context);
    expect(await agent.store('record', { withdrawal: 'avoid' })).toBe(true);
    expect(await read()).toMatchObject({ SchedulingEligibility: 'eligible' });
    expect(await agent.store('record')).toBe(true);
    expect(await read()).toMatchObject({ SchedulingEligibility: 'ineligible', LastDrain: null });
    await (await restart()).restore();
    expect(await read()).toMatchObject({ SchedulingEligibility: 'eligible' });

    await agent.store('record');
    await agent.store('record', { terms: termsOf() });
    await agent.restore();
    expect(await read()).toMatchObject({ SchedulingEligibility: 'eligible', Drain: false });

    await post('eligibility', { Eligibility: 'ineligible' });
    await agent.store('record');
    await agent.restore();
    expect(await read()).toMatchObject({ SchedulingEligibility: 'ineligible' });
  });

  test('a client that does not answer is cordoned and put back all the same', async (context) => {
    const { agent, node, read } = await scene(context);
    await node.agent.stop();
    expect(await agent.store('record')).toBe(false);
    expect(await read()).toMatchObject({ SchedulingEligibility: 'ineligible' });
    await agent.restore();
    expect(await read()).toMatchObject({ SchedulingEligibility: 'eligible' });
  });

  test("a finished drain's record can be changed and cleared, and an operator's ineligibility stays", async (context) => {
    const { agent, restart, read, post } = await scene(context);
    const complete = () => until(async () => !(await read()).Drain);
    await post('eligibility', { Eligibility: 'ineligible' });
    await agent.store('draining', { terms: termsOf() });
    await complete();
    expect(await agent.store('released')).toBe(true);
    await complete();

    const successor = await restart();
    expect((await successor.node()).record).toBe('released');
    await successor.restore();
    await complete();
    expect((await (await restart()).node()).record).toBeUndefined();
    expect(await read()).toMatchObject({ SchedulingEligibility: 'ineligible' });
  });

  test('an old record does not come back when an operator makes the node ineligible', async (context) => {
    const { agent, restart, read, post } = await scene(context);
    await agent.store('old', { terms: termsOf() });
    await until(async () => !(await read()).Drain);
    await agent.restore();
    await post('eligibility', { Eligibility: 'ineligible' });

    const successor = await restart();
    expect((await successor.node()).record).toBeUndefined();
    await successor.restore();
    expect(await read()).toMatchObject({ SchedulingEligibility: 'ineligible' });
  });

  test("an operator's drain is joined, never loosened, and left running", async (context) => {
    const { agent, restart, run, read, post } = await scene(context);
    await run('batch');
    await post('drain', {
      DrainSpec: { Deadline: 600e9, IgnoreSystemJobs: true },
      Meta: { message: 'disk' },
    });
    const theirs = forceAt(await read());
    await agent.store('record', { terms: termsOf() });
    const joined = await read();
    expect(joined).toMatchObject({
      DrainStrategy: { IgnoreSystemJobs: false },
      LastDrain: { Meta: { message: 'disk' } },
    });
    expect(joined.DrainStrategy.Deadline).toBeLessThanOrEqual(600e9);

    await (await restart()).restore();
    const left = await read();
    expect(left).toMatchObject({
      DrainStrategy: { IgnoreSystemJobs: true },
      LastDrain: { Meta: { message: 'disk' } },
    });
    expect(left.DrainStrategy.Deadline).toBeLessThanOrEqual(600e9);
    expect(forceAt(left)).toBeGreaterThanOrEqual(theirs - 2);
    expect((await (await restart()).node()).record).toBeUndefined();
  });

  test('a drain that someone cancels or loosens is put back, record and all', async (context) => {
    const { agent, restart, run, read, post } = await scene(context);
    await run('batch');
    const terms = termsOf();
    await agent.store('record', { terms });
    const drain = await agent.drain(terms);
    await drain.reaches((now) => kinds(now).includes('work'));
    await post('drain', { DrainSpec: null, MarkEligible: true });
    await until(async () => (await read()).Drain);
    await post('drain', { DrainSpec: { Deadline: 0 } });
    await until(async () => forceAt(await read()) < terms.deadline);
    expect((await (await restart()).node()).record).toBe('record');
  });

  test('a node that is purged counts as drained, and leaves the directory', async (context) => {
    const { agent, node, run, post } = await scene(context);
    await run('batch');
    const drain = await agent.drain(termsOf());
    await drain.reaches((now) => kinds(now).includes('work'));
    await node.agent.stop();
    await post('purge', {});
    await drain.reaches('drained');
    await until(() => agent.host.node(node.instanceId) === undefined);
    expect(await agent.node()).toBeUndefined();
  });
});
