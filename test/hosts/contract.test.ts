// What the coordinator relies on, asked of every host: real Kubernetes, real Nomad, and a plain VM.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { until } from '../support/processes.ts';
import { HOSTS } from './machines.ts';
import { driverOf, termsOf } from './support.ts';

for (const { name, skip, durable, start } of HOSTS) {
  describe.skipIf(skip).concurrent(`the host for ${name}`, () => {
    let bed;
    beforeAll(async () => (bed = await start()));
    afterAll(() => bed?.stop());

    async function scene(context) {
      const machine = await bed.addMachine();
      const restart = () => driverOf(machine.openHost(), machine.instanceId, context);
      return { machine, restart, agent: await restart() };
    }

    test('knows its nodes by instance, and no others', async (context) => {
      const { agent, machine } = await scene(context);
      const node = { name: machine.name, instanceId: machine.instanceId, ready: true };
      expect(agent.host.drainsEarly, 'where work has somewhere else to go').toBe(!/VM/.test(name));
      expect(agent.host.node(machine.instanceId)).toMatchObject(node);
      expect([...agent.host.nodes()]).toContainEqual(expect.objectContaining(node));
      expect(await agent.node()).toMatchObject(node);
      expect((await agent.node()).record).toBeUndefined();
      expect(agent.host.node('i-0ffffffffffffffff')).toBeUndefined();
      expect(await agent.host.lookUp('i-0ffffffffffffffff', agent.signal)).toBeUndefined();
    });

    test('merges a record, reports the change, and says truly whether it would survive a restart', async (context) => {
      const { agent, machine, restart } = await scene(context);
      const terms = termsOf();
      agent.changes.length = 0;
      expect(await agent.store('one', { terms })).toBe(durable);
      expect(await agent.store((stored) => `${stored}, two`, { terms })).toBe(durable);
      await until(() => agent.host.node(machine.instanceId).record === 'one, two');
      expect(agent.changes).toContain(machine.instanceId);
      expect((await (await restart()).node()).record).toBe(durable ? 'one, two' : undefined);
    });

    test('restores a node however often it is asked', async (context) => {
      const { agent, restart } = await scene(context);
      await agent.store('record', { terms: termsOf() });
      expect((await agent.node()).cordoned).toBe(durable ? true : undefined);
      for (const each of [agent, agent, await restart()]) {
        await each.restore();
        const { record, cordoned = false } = await each.node();
        expect({ record, cordoned }).toEqual({ record: undefined, cordoned: false });
      }
    });

    test.runIf(durable)('remembers ended notices past a restore and a restart', async (context) => {
      const { agent, restart } = await scene(context);
      await agent.store('record', { terms: termsOf() });
      await agent.host.rememberEnded(await agent.node(), '{"a":"b"}', agent.signal);
      await agent.restore();
      const successor = await restart();
      await until(async () => (await successor.node()).ended === '{"a":"b"}');
      expect((await successor.node()).record).toBeUndefined();
    });

    test.runIf(durable)(
      'drains by hand with no record, and gives the node back only when told to',
      async (context) => {
        const { agent, machine } = await scene(context);
        const { host, signal } = agent;
        const work = await machine.startWork();
        const terms = termsOf({ deadline: undefined, lastResort: 'never', machineGoing: false });
        const node = await agent.node();
        const [forecast] = await host.forecast([node], terms, false, signal);
        expect(forecast).toMatchObject({ node: machine.name, refusals: [] });
        expect(forecast.steps.filter(({ subject }) => subject.startsWith(work.subject))).toHaveLength(1);
        expect((await agent.node()).cordoned, 'a forecast only reads').toBe(false);

        await host.cordon(node, signal);
        const drain = await agent.drain(terms);
        await drain.reaches(({ blockers }) =>
          blockers.some(({ subject }) => subject.startsWith(work.subject)),
        );
        drain.abort();
        await host.abandon(node, signal);
        expect(await agent.node()).toMatchObject({ cordoned: true, record: undefined });
        await host.uncordon(node, signal);
        expect((await agent.node()).cordoned).toBe(false);
        expect(work.signalled()).toBe(false);
      },
    );

    async function drainWithWork(context) {
      const { agent, machine, restart } = await scene(context);
      const work = await machine.startWork();
      const terms = termsOf();
      await agent.store('record', { terms });
      const drain = await agent.drain(terms);
      const waiting = await drain.reaches(({ blockers }) =>
        blockers.some(({ subject }) => subject.startsWith(work.subject)),
      );
      await work.running();
      return { work, terms, drain, waiting, restart };
    }

    test('lets work finish, names it meanwhile, and is drained only after it', async (context) => {
      const { work, drain, waiting } = await drainWithWork(context);
      expect(waiting).toMatchObject({ state: 'draining', moving: true, stopped: 0 });
      await work.finish();
      expect(await drain.reaches('drained')).toMatchObject({ blockers: [], forced: 0 });
      expect(work.signalled()).toBe(false);
      const spans = drain.timeline.snapshot().spans.filter(({ subject }) => subject.startsWith(work.subject));
      expect(spans).toMatchObject([{ outcome: 'done' }]);
    });

    test('signals work that is left when the deadline comes nearer', async (context) => {
      const { work, terms, drain } = await drainWithWork(context);
      drain.revise({ ...terms, deadline: Date.now() + 10_000, noticeAt: Date.now() - 3_600_000 });
      expect(await drain.reaches('drained')).toMatchObject({ stopped: 1, forced: 1 });
      expect(work.signalled()).toBe(true);
    });

    test('lets running work finish after a stall too, and reports it as in use', async (context) => {
      const { work, terms, drain, waiting } = await drainWithWork(context);
      drain.revise({ ...terms, lastResort: 'stalled' });
      await work.finish();
      expect(await drain.reaches('drained')).toMatchObject({ forced: 0 });
      expect([waiting.inUse, work.signalled()]).toEqual([true, false]);
    });

    test('starts a drain again after a restart', async (context) => {
      const { work, terms, drain, restart } = await drainWithWork(context);
      drain.abort();
      const again = await (await restart()).drain(terms);
      await again.reaches(({ blockers }) => blockers.some(({ subject }) => subject.startsWith(work.subject)));
      await work.finish();
      expect(await again.reaches('drained')).toMatchObject({ forced: 0 });
    });
  });
}
