// stored-v1.json holds objects as release 0.1.0 left them on a real API server. Never regenerate it.
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { formatRecord, parseRecord } from '../../src/core/record.ts';
import { detachmentOf } from '../../src/hosts/kubernetes/drain/cluster/detachment.ts';
import { exclusionOf } from '../../src/hosts/kubernetes/drain/cluster/exclusion.ts';
import { Drainer } from '../../src/hosts/kubernetes/drain/drainer.ts';
import { Client } from '../../src/lib/kubernetes/client.ts';
import { HOUR, MINUTE, SECOND } from '../../src/lib/time/duration.ts';
import { createWorld } from '../simulation/world.ts';

const STORED = JSON.parse(readFileSync(new URL('stored-v1.json', import.meta.url), 'utf8'));
const annotated = (key) =>
  Object.entries(STORED).flatMap(([name, { metadata }]) =>
    metadata.annotations?.[key] ? [[name, metadata.annotations[key], metadata]] : [],
  );
const RECORDS = annotated('lastcall/termination');

describe('what release 0.1.0 stored opens whole', () => {
  test('there is a sample of each kind', () => {
    expect([RECORDS.length, annotated('lastcall/traffic').length]).toEqual([22, 7]);
  });

  test.for(RECORDS)('the record of %s', ([, text]) => {
    expect(JSON.parse(formatRecord(parseRecord(text).record))).toEqual(JSON.parse(text));
  });

  test.for(annotated('lastcall/traffic'))('the load balancers of %s', ([, text, metadata]) => {
    expect(exclusionOf(metadata)).toEqual(JSON.parse(text));
  });

  test('a detached pod', () => {
    const [[, text, metadata]] = annotated('lastcall/replacing');
    expect(detachmentOf(metadata)).toEqual(JSON.parse(text));
  });
});

/** The sample's Node, its machine and the old Lease, at the time when the sample was made. No message comes. */
async function worldOf(name) {
  const world = createWorld();
  const { clock, cloud, cluster } = world;
  const { metadata, spec, status } = STORED[name];
  const record = JSON.parse(metadata.annotations['lastcall/termination']);
  await clock.advance(Date.parse(record.notices[0].sentAt) - clock.now());
  cloud.groups.add({ name: 'workers', hooks: [{ name: 'drain', target: 'queue', timeoutMs: 5 * MINUTE }] });
  cloud.queue.copies = 0;
  const machine = world.addMachine({ id: spec.providerID.split('/').at(-1) });
  world.addMachine({ id: 'i-0fffffffffffffff0' });
  const { labels, annotations } = metadata;
  cluster.api.merge('nodes', machine.node, { metadata: { labels, annotations }, spec, status });
  cluster.api.put('leases', STORED.lease);
  return { ...world, machine, record, node: () => cluster.api.get('nodes', machine.node) };
}

const held = RECORDS.filter(([, text]) => {
  const { hold, notices } = JSON.parse(text);
  return hold && !hold.result && notices.length === 1;
});

test.for(held)('the hold of %s resumes, and ends when its pod has stopped', async ([name]) => {
  const world = await worldOf(name);
  const { cloud, cluster, machine, startAgent, actionOf } = world;
  const app = { name: 'app', kind: 'StatefulSet', graceMs: 8 * MINUTE, exitMs: 7 * MINUTE };
  const pod = cluster.addPod(app, machine.node);
  cloud.groups.scaleIn(machine.id);
  const { events } = startAgent();
  await world.runUntil(() => actionOf(machine).outcome, HOUR);
  expect([actionOf(machine).outcome, pod.cutOff]).toEqual(['CONTINUE', undefined]);
  expect(actionOf(machine).endedAt - actionOf(machine).startedAt).toBeGreaterThan(7 * MINUTE);
  expect(events.map(({ type }) => type)).not.toContain('withdrawn');
});

test.for(RECORDS)('the marks of %s are taken off when its machine is started again', async ([name]) => {
  const { clock, cloud, machine, startAgent, node } = await worldOf(name);
  await clock.advance(5 * MINUTE);
  cloud.ec2.start(machine.id);
  startAgent();
  await clock.advance(90 * SECOND);
  const { metadata, spec } = node();
  const keys = [
    ...Object.keys({ ...metadata.labels, ...metadata.annotations }),
    ...(spec.taints?.map(({ key }) => key) ?? []),
  ];
  expect(keys.filter((key) => /lastcall|termination-handler|out-of-service/.test(key))).toEqual([]);
  expect(spec.unschedulable === true).toBe(name === 'node-scale-in-others-cordon');
});

test("a new agent waits out the old one's Lease, and then takes it", async () => {
  const { clock, cluster, startAgent } = await worldOf('node-rebalance');
  const holder = () => cluster.api.get('leases', 'lastcall').spec;
  startAgent('new');
  await clock.advance(10 * SECOND);
  expect(holder().holderIdentity).toBe('agent');
  await clock.advance(15 * SECOND);
  expect(holder()).toMatchObject({ holderIdentity: 'new', leaseTransitions: 2 });
});

test('a pod that a killed drain left detached is given back as it was', async () => {
  const { clock, cluster, log } = createWorld();
  const [pod, replicaSet] = [STORED['pod-replacing'], STORED['pod-replacing-replicaset']];
  const [{ name, uid }] = replicaSet.metadata.ownerReferences;
  const annotations = { 'deployment.kubernetes.io/revision': '1' };
  cluster.create(STORED['node-by-hand-killed']);
  cluster.api.put('replicasets', replicaSet);
  cluster.api.put('pods', pod);
  const template = {
    ...replicaSet.spec.template,
    metadata: { ...replicaSet.spec.template.metadata, labels: pod.metadata.labels },
  };
  const spec = { replicas: 1, selector: { matchLabels: pod.metadata.labels }, template };
  cluster.api.put('deployments', { metadata: { name, uid, namespace: 'default', annotations }, spec });
  const drainer = new Drainer({ client: new Client(cluster), clock, log });
  await drainer.undo(pod.spec.nodeName, new AbortController().signal);
  const { metadata } = cluster.api.get('pods', pod.metadata.name);
  expect(metadata.labels).toEqual(replicaSet.spec.template.metadata.labels);
  expect(metadata.annotations).toEqual(replicaSet.spec.template.metadata.annotations);
});
