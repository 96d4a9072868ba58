import { expect, test } from 'vitest';
import { formatRecord } from '../../core/record.ts';
import { FakeClock } from '../../../test/support/fake-clock.ts';
import { ownNode } from './node.ts';
import { drainUpdate } from './ownership.ts';
import { NomadHost } from './host.ts';

const node = (ID, more) => ({
  ID,
  Name: ID,
  Status: 'ready',
  SchedulingEligibility: 'eligible',
  Meta: { instance_id: 'i-1' },
  DrainStrategy: null,
  CreateIndex: 1,
  ModifyIndex: 1,
  ...more,
});

function drained(Status, released) {
  const record = formatRecord({
    version: 1,
    notices: [],
    released,
    status: { phase: 'release', blockers: [] },
  });
  const { Meta } = drainUpdate(node('a'), { record, keepsSystemJobs: false }, 0).write;
  const Events = [{ Message: 'Node drain complete' }];
  return node('a', { Status, SchedulingEligibility: 'ineligible', LastDrain: { Meta }, Events });
}

/** Nodes die and come back here without the half minute that Nomad needs to notice. */
const hostOver = (...nodes) => scopedHost(undefined, nodes);

async function scopedHost(scope, nodes) {
  const call = async ({ path }) =>
    path === '/v1/nodes' ? nodes : nodes.find(({ ID }) => path.endsWith(`/${ID}`));
  const host = new NomadHost(new FakeClock(), console, { call, follow() {} }, scope);
  await host.watch(() => {}, new AbortController().signal);
  return host;
}

test("EC2's attribute outranks the meta key", async () => {
  const host = await hostOver(node('a', { Attributes: { 'unique.platform.aws.instance-id': 'i-2' } }));
  expect(await host.lookUp('i-1')).toBeUndefined();
  expect(await host.lookUp('i-2')).toMatchObject({ name: 'a' });
});

test("an agent on the machine finds its node by the cloud's attribute, which outranks the meta key", async () => {
  const at = (id) => ({ Attributes: { 'unique.platform.gce.id': id }, Meta: { instance_id: 'web' } });
  const scope = ownNode('web', ['unique.platform.gce.id', '2']);
  const host = await scopedHost(scope, [
    node('earlier', { ...at('1'), CreateIndex: 2 }),
    node('own', at('2')),
  ]);
  expect(host.nodes()).toMatchObject([{ name: 'own', instanceId: 'web' }]);
});

test('a client that came back as a new node is found as that', async () => {
  const host = await hostOver(node('old', { Status: 'down' }), node('new', { CreateIndex: 2 }));
  expect(host.nodes()).toMatchObject([{ name: 'new', ready: true }]);
});

test('a dead node can still be looked up, but does not count towards the cluster', async () => {
  const host = await hostOver(node('a', { Status: 'down' }));
  expect(host.nodes()).toEqual([]);
  expect(await host.lookUp('i-1')).toMatchObject({ ready: false });
});

test.each([
  ['down', true, 0],
  ['down', undefined, 1],
  ['ready', true, 1],
])('a node that is %s with released %s is listed %i times', async (status, released, count) => {
  expect((await hostOver(drained(status, released))).nodes()).toHaveLength(count);
});
