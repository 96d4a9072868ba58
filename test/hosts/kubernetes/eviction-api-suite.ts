import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { test } from 'vitest';
import { Drainer } from '../../../src/hosts/kubernetes/drain/drainer.ts';
import { readRefusal } from '../../../src/hosts/kubernetes/drain/refusal.ts';
import { systemClock as clock } from '../../../src/lib/time/clock.ts';
import { childScope } from '../../../src/lib/time/wait.ts';
import { TimelineRecorder } from '../../../src/lib/timeline/timeline.ts';
import { startRelay } from '../../lib/kubernetes/relay.ts';
import { recordingLogger } from '../../support/logger.ts';
import { freePort, until } from '../../support/processes.ts';
import { LEAST_RULES, whatsOf } from './bed.ts';

/** Runs the engine in this process, to look at its blockers while it runs. */
function startEngine(scene, onTestFinished) {
  const scope = childScope(new AbortController().signal);
  onTestFinished(() => scope.abort());
  const terms = { noticeAt: clock.now(), lastResort: 'never', letWorkFinish: false, machineGoing: false };
  const request = {
    terms,
    timeline: new TimelineRecorder(clock, ''),
    onProgress() {},
    signal: scope.signal,
  };
  const drain = new Drainer({ client: scene.user.client, clock, log: recordingLogger(clock) }).start(
    scene.node,
    request,
  );
  return {
    blocker: (kind, reason = /./) =>
      until(() => drain.progress().blockers.find((each) => each.kind === kind && reason.test(each.reason))),
    drained: () => until(() => drain.progress().state === 'drained' && drain.progress()),
  };
}

async function cordonedScene(bed) {
  const scene = await bed.scene();
  await bed.plane.patch('Node', { name: scene.node }, { spec: { unschedulable: true } });
  return { ...scene, pod: (name, more) => scene.pod(name, { node: scene.node, ...more }) };
}

const refusalOf = (request) => request.then(() => 'accepted', readRefusal);

export function evictionApiSuite(bed) {
  test('a pending pod goes under a spent budget, and a terminating one is only waited for', async ({
    expect,
    onTestFinished,
  }) => {
    const scene = await cordonedScene(bed);
    await scene.pod('pending', { startMs: 600_000, count: 0 });
    await scene.pod('leaving', { exitMs: 1500 });
    await scene.pdb('pending', 0, { minAvailable: 1 });
    await bed.plane.remove('Pod', { name: 'leaving', namespace: scene.namespace });
    await startEngine(scene, onTestFinished).drained();
    expect(await scene.pods()).toEqual([]);
    expect(scene.evictions()).toMatchObject([{ name: 'pending', code: 201 }]);
  });

  test('an ownerless pod under maxUnavailable is blocked, with the cure', async ({
    expect,
    onTestFinished,
  }) => {
    const scene = await cordonedScene(bed);
    await scene.pod('bare');
    await scene.pdb('bare', 1, { maxUnavailable: 1 });
    const blocker = await startEngine(scene, onTestFinished).blocker('disruption-budget');
    expect(blocker.cure).toContain('minAvailable');
    await until(() => scene.evictions().some(({ code }) => code === 429));
  });

  test('crash-looping pods: waiting will not help, and AlwaysAllow does', async ({ expect }) => {
    const scene = await bed.scene();
    await scene.deployment('crash', { replicas: 3, neverReady: true });
    await scene.pdb('crash', 0, { maxUnavailable: '25%' });
    const drain = scene.drain();
    await drain.said(/waiting will not help.*unhealthyPodEvictionPolicy: AlwaysAllow/);
    await until(() => scene.evictions().length === 3);
    const target = { name: 'crash', namespace: scene.namespace };
    await bed.plane.patch('PodDisruptionBudget', target, {
      spec: { unhealthyPodEvictionPolicy: 'AlwaysAllow' },
    });
    expect((await drain.exited).code).toBe(0);
  });

  test('two budgets on one pod are named, and it goes when one is removed', async ({
    expect,
    onTestFinished,
  }) => {
    const scene = await cordonedScene(bed);
    await scene.pod('twice');
    await scene.pdb('twice', 1, { minAvailable: 0 });
    await scene.pdb('all', 1, { minAvailable: 0, selector: {} });
    const engine = startEngine(scene, onTestFinished);
    await engine.blocker('disruption-budget', /more than one .*\/all, .*\/twice/);
    await until(() => scene.evictions().length > 0);
    await bed.plane.remove('PodDisruptionBudget', { name: 'all', namespace: scene.namespace });
    await engine.drained();
    expect(scene.evictions().map(({ code }) => code)).toEqual([500, 201]);
  });

  test('a pod in a terminating namespace is waited for', async ({ expect, onTestFinished }) => {
    const scene = await cordonedScene(bed);
    await scene.pod('doomed');
    const { namespace } = scene;
    await bed.plane.remove('Namespace', { name: namespace });
    const evict = () => bed.plane.client.evict({ name: 'nobody', namespace }, bed.plane);
    await until(async () => (await refusalOf(evict())).kind === 'namespace-terminating');
    await startEngine(scene, onTestFinished).drained();
    expect(await scene.pods()).toEqual([]);
  });

  test('a pod or namespace that has gone is done, and a newer pod of the same name is spared', async ({
    expect,
  }) => {
    const { namespace, ...scene } = await cordonedScene(bed);
    await scene.pod('reborn');
    const evict = (target) => refusalOf(bed.plane.client.evict(target, bed.plane));
    expect(await evict({ name: 'nobody', namespace })).toBe('gone');
    expect(await evict({ name: 'nobody', namespace: 'nowhere' })).toBe('gone');
    expect(await evict({ name: 'reborn', namespace, uid: 'an-earlier-uid' })).toBe('gone');
    expect((await scene.pods())[0].metadata.deletionTimestamp).toBeUndefined();
  });

  test('RBAC: the drain ends at once and names the rule', async ({ expect }) => {
    const scene = await bed.scene({ rules: LEAST_RULES.toSpliced(2, 1) });
    await scene.deployment('web');
    const { code, stderr } = await scene.drain().exited;
    expect(code).toBe(1);
    expect(stderr).toMatch(
      /retrying would not help.*\n.*resources: \["pods\/eviction"\], verbs: \["create"\]/,
    );
  });

  const onEvictionsIn = (namespace) => ({
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods/eviction'] }],
  });
  const admission = (kind, name, rest) =>
    bed.plane.create({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind,
      metadata: { name },
      ...rest,
    });
  const inForce = (namespace) =>
    until(async () => {
      const refusal = await refusalOf(bed.plane.client.evict({ name: 'probe', namespace }, bed.plane));
      return refusal.kind === 'admission';
    });

  test('an admission policy is a named blocker until it is lifted', async ({ expect, onTestFinished }) => {
    const scene = await cordonedScene(bed);
    await scene.pod('guarded');
    const name = scene.namespace;
    const { rules: resourceRules, namespaceSelector } = onEvictionsIn(name);
    const validations = [{ expression: 'false', message: 'not during the sale' }];
    const spec = { matchConstraints: { resourceRules, namespaceSelector }, validations };
    await admission('ValidatingAdmissionPolicy', name, { spec });
    await admission('ValidatingAdmissionPolicyBinding', name, {
      spec: { policyName: name, validationActions: ['Deny'] },
    });
    await inForce(name);
    const engine = startEngine(scene, onTestFinished);
    await engine.blocker('admission', /not during the sale/);
    await bed.plane.remove('admissionregistration.k8s.io/v1/ValidatingAdmissionPolicyBinding', { name });
    expect(await engine.drained()).toMatchObject({ stopped: 1 });
  });

  test("an operator's webhook hears of a pod that its budget would never let go", async ({
    expect,
    onTestFinished,
  }) => {
    const scene = await cordonedScene(bed);
    await scene.pod('broker');
    await scene.pdb('broker', 1, { minAvailable: 1 });
    const heard = [];
    const tls = (name) => readFileSync(join(bed.plane.folder, name));
    const server = createServer({ key: tls('tls.key'), cert: tls('tls.crt') }, async (request, reply) => {
      const review = await json(request);
      heard.push(review.request.name);
      const response = {
        uid: review.request.uid,
        allowed: false,
        status: { code: 429, message: 'I will move it' },
      };
      reply
        .setHeader('content-type', 'application/json')
        .end(JSON.stringify({ ...review, request: undefined, response }));
    });
    const port = await freePort();
    server.listen(port, '127.0.0.1');
    onTestFinished(() => void server.close());
    const clientConfig = { url: `https://127.0.0.1:${port}/`, caBundle: tls('tls.crt').toString('base64') };
    const webhook = {
      name: 'operator.example.invalid',
      clientConfig,
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
    };
    await admission('ValidatingWebhookConfiguration', scene.namespace, {
      webhooks: [{ ...webhook, ...onEvictionsIn(scene.namespace) }],
    });
    await inForce(scene.namespace);
    const engine = startEngine(scene, onTestFinished);
    await engine.blocker('admission', /operator\.example\.invalid.*I will move it/);
    await until(() => heard.filter((name) => name === 'broker').length >= 2);
    const [first, second] = await until(() => scene.evictions().length >= 2 && scene.evictions());
    expect(second.at - first.at).toBeGreaterThanOrEqual(500);
    await bed.plane.remove('Pod', { name: 'broker', namespace: scene.namespace });
    await engine.drained();
  });
}

/** These disturb the whole control plane. */
export function outageSuite(bed) {
  test('a budget that its controller has not seen: the pod goes when it has', async ({
    expect,
    onTestFinished,
  }) => {
    const scene = await cordonedScene(bed);
    await scene.pod('web');
    bed.plane.pause('controllerManager');
    onTestFinished(() => bed.plane.resume('controllerManager'));
    await scene.create('PodDisruptionBudget', 'web', { spec: { minAvailable: 0, selector: {} } });
    const engine = startEngine(scene, onTestFinished);
    await engine.blocker('disruption-budget', /has not been processed/);
    await until(() => scene.evictions().length > 0);
    bed.plane.resume('controllerManager');
    await engine.drained();
    expect(scene.evictions().map(({ code }) => code)).toEqual([429, 201]);
  });

  test('a drain outlasts closed watches, an outage and expired history', async ({ expect }) => {
    const { plane } = bed;
    const scene = await bed.scene();
    const { namespace } = scene;
    await Promise.all([scene.pod('first'), scene.pod('second')]);
    await Promise.all(['first', 'second'].map((name) => scene.pdb(name, 1, { minAvailable: 1 })));
    const relay = await startRelay(plane);
    const kubeconfig = plane.writeKubeconfig('relayed', { token: scene.user.token }, { server: relay.url });
    const drain = scene.start([scene.node, '--force', '-o', 'json'], kubeconfig);
    await until(() => scene.evictions().length === 2);

    relay.cut();
    await plane.remove('PodDisruptionBudget', { name: 'first', namespace });
    await drain.said(new RegExp(`${scene.node}  node ${scene.node}: `));
    relay.mend();
    await drain.said('first: done');

    const lists = () =>
      scene.user.requests().filter(({ verb, resource }) => verb === 'list' && resource === 'pods');
    const listsBefore = lists().length;
    relay.cut();
    await plane.remove('PodDisruptionBudget', { name: 'second', namespace });
    await scene.pod('late', { node: scene.node });
    // A restarted server remembers no changes, and answers an old watch with 410.
    await plane.restartApiServer();
    relay.mend();
    const { code, stdout } = await drain.exited;
    const [result] = JSON.parse(stdout).nodes;
    expect({ code, stopped: result.stopped }).toEqual({ code: 0, stopped: 3 });
    expect(whatsOf(result)).toContain('waiting for the API server');
    expect(lists().length).toBeGreaterThan(listsBefore);
  });
}
