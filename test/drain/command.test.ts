import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { describe, test } from 'vitest';
import { Drainer } from '../../src/drain/drainer.ts';
import { readRefusal } from '../../src/drain/refusal.ts';
import { systemClock as clock } from '../../src/time/clock.ts';
import { childScope } from '../../src/time/wait.ts';
import { TimelineRecorder } from '../../src/timeline/timeline.ts';
import { missing } from '../beds/programs.ts';
import { startRelay } from '../kubernetes/relay.ts';
import { recordingLogger } from '../support/logger.ts';
import { freePort, lastcall, scratchFolder, until } from '../support/processes.ts';
import { fewestServing, LEAST_RULES, useStage, whatsOf } from './stage.ts';

const EMPTY_DIR = { volumes: [{ name: 'scratch', emptyDir: {} }] };

test.concurrent.for([
  { args: [], message: 'name the nodes to drain or pass --selector' },
  { args: ['a', '-l', 'x=y'], message: 'but not both' },
  { args: ['-l', ''], message: 'would select every node' },
  { args: ['a', '--pod-selector', 'a=(b'], message: 'is not a label requirement' },
  { args: ['a', '--timeout', '1d'], message: 'there is no unit for days' },
  { args: ['a', '--dry-run', '--undo'], message: 'cannot go with --undo' },
])('drain $args is bad usage', async ({ args, message }, { expect }) => {
  const { code, stderr } = await lastcall(['drain', ...args]);
  expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining(message) });
});

describe.skipIf(missing('kubernetes'))('on a real control plane', () => {
  const stage = useStage();

  describe.concurrent('lastcall drain', () => {
    test('moves pods one at a time behind their budget, with no request wasted', async ({ expect }) => {
      const scene = await stage.scene({ rules: LEAST_RULES });
      await scene.deployment('web', { replicas: 4, startMs: 300 });
      await scene.pdb('web', 4, { maxUnavailable: 1 });
      await scene.addSpare();
      const report = join(scratchFolder(), 'drain.html');
      const { code, stdout, stderr } = await scene.drain('--report', report).exited;
      expect({ code, warned: stderr.includes('warning') }).toEqual({ code: 0, warned: false });
      expect(stdout).toContain('waiting for its disruption budget');
      expect(stdout).toMatch(/drained in .*: 4 stopped\n$/);
      expect(readFileSync(report, 'utf8')).toContain('waiting for its disruption budget');
      expect(fewestServing(scene.records('web'))).toBe(3);
      expect((await scene.nodeObject()).spec.unschedulable).toBe(true);
      const evictions = scene.evictions();
      expect(evictions.filter((each) => each.code === 201)).toHaveLength(4);
      expect(evictions.length).toBeLessThanOrEqual(8);
      for (const { name, body } of evictions) {
        expect(body.deleteOptions.preconditions.uid).toBe(stage.kubelet.recordOf(name).uid);
      }
    });

    test('ends only when each pod has gone, and its timeline shows the slow one', async ({ expect }) => {
      const scene = await stage.scene();
      await Promise.all([scene.deployment('quick', { replicas: 3 }), scene.pod('slow', { exitMs: 2000 })]);
      const { code, result } = await scene.drained('--force');
      expect({ code, ...result }).toMatchObject({
        code: 0,
        drained: true,
        stopped: 4,
        forced: 0,
        blockers: [],
      });
      expect(await scene.pods('slow')).toEqual([]);
      const span = result.timeline.spans.find(({ subject }) => subject.endsWith('/slow'));
      expect(span).toMatchObject({ phase: 'stop', what: 'stopping', outcome: 'done' });
    });

    test('a drain that is given up names only what is left, and finished pods stay', async ({ expect }) => {
      const scene = await stage.scene();
      await scene.pod('slow', { exitMs: 200_000, graceSeconds: 300 });
      await Promise.all([scene.pod('quick'), scene.pod('over', { runMs: 0, count: 0 })]);
      await until(async () => (await scene.pods('over'))[0].status.phase === 'Succeeded');
      const drain = scene.drain('--force');
      await Promise.all([drain.said('quick: done'), drain.said('slow: stopping')]);
      const { code, stderr } = await drain.stop('SIGINT');
      expect(code).toBe(1);
      expect(stderr).toMatch(/was interrupted.*\n {2}pod \S+\/slow: stopping[^\n]+\n$/);
      expect(await scene.pods('over')).toHaveLength(1);

      const timedOut = await scene.drain('--timeout', '1s', '-o', 'json').exited;
      expect([timedOut.code, JSON.parse(timedOut.stdout).outcome]).toEqual([1, 'timeout']);
    });

    test('refuses to lose ownerless pods or emptyDir data, before it cordons', async ({ expect }) => {
      const scene = await stage.scene();
      await Promise.all([scene.pod('bare'), scene.deployment('cache', { podSpec: EMPTY_DIR })]);
      const refused = await scene.drain().exited;
      expect(refused.code).toBe(1);
      expect(refused.stderr).toMatch(/\/bare: it has no controller.*--force\n/);
      expect(refused.stderr).toMatch(/\/cache-\S+: the data in its emptyDir.*--delete-emptydir-data/);
      const half = await scene.drained('--force', '--delete-emptydir-data=false');
      expect(half.result.blockers.map(({ kind }) => kind)).toEqual(['empty-dir']);
      expect(scene.writes()).toEqual([]);
      expect((await scene.drained('--force=true', '--delete-emptydir-data')).result.stopped).toBe(2);
    });

    test('leaves DaemonSet, mirror and unselected pods', async ({ expect }) => {
      const scene = await stage.scene();
      const mirror = { node: scene.node, annotations: { 'kubernetes.io/config.mirror': 'x' } };
      await Promise.all([
        scene.daemonSet('logs'),
        scene.pod('static', { ...mirror, podSpec: { automountServiceAccountToken: false } }),
        scene.deployment('stays'),
        scene.deployment('goes'),
      ]);
      const strict = await scene.drained('--ignore-daemonsets=false');
      expect(strict.result.blockers.map(({ kind }) => kind)).toEqual(['daemon-set']);
      const args = [
        '--ignore-daemonsets',
        `node/${scene.node}`,
        '--pod-selector',
        'app!=stays',
        '--grace-period=7',
      ];
      expect((await scene.start(args).exited).code).toBe(0);
      expect(scene.evictions().map(({ name }) => name)).toEqual([scene.records('goes')[0].name]);
      expect(scene.records('goes')[0].graceSeconds).toBe(7);
    });

    test('--dry-run prints the plan and what would block for ever, and writes nothing', async ({
      expect,
    }) => {
      const scene = await stage.scene();
      await Promise.all([scene.deployment('lone'), scene.deployment('free'), scene.daemonSet('logs')]);
      await scene.pdb('lone', 1, { minAvailable: 1 });
      const { code, stdout } = await scene.drain('--dry-run=client').exited;
      expect(code).toBe(1);
      expect(stdout).toMatch(/stop +evict +pod \S+\/free-/);
      expect(stdout).toMatch(/leave +pod \S+\/logs-/);
      expect(stdout).toMatch(/free-\S+ has no ready replica on another node: --replace-first/);
      expect(stdout).toMatch(/until somebody steps in:\n.*lone-.*never allows an eviction.*--replace-first/);

      const dying = await scene.drained('--dry-run', '--deadline', '10m');
      expect({ code: dying.code, stuck: dying.result.stuck }).toEqual({ code: 0, stuck: [] });
      expect(dying.result.steps).toContainEqual(
        expect.objectContaining({ kind: 'disruption-budget', lastResortMs: 560_000 }),
      );
      expect(dying.result.steps).toContainEqual(expect.objectContaining({ phase: 'linger', kind: 'logs' }));
      expect(scene.writes()).toEqual([]);
    });

    test('warns of a lasting blocker first, and goes on once somebody lifts it', async ({ expect }) => {
      const scene = await stage.scene();
      await scene.deployment('lone');
      await scene.pdb('lone', 1, { minAvailable: 1 });
      const drain = scene.drain();
      await until(() => scene.evictions().length > 0);
      expect(drain.stderr).toMatch(/^warning: the drain of node \S+ will be blocked/);
      await stage.plane.remove('PodDisruptionBudget', { name: 'lone', namespace: scene.namespace });
      expect((await drain.exited).code).toBe(0);
      expect(scene.evictions().map(({ code }) => code)).toEqual([429, 201]);
    });

    test('--deadline deletes a blocked pod at the last resort, with its own grace', async ({ expect }) => {
      const scene = await stage.scene();
      await scene.deployment('db', { graceSeconds: 2 });
      await scene.pdb('db', 1, { maxUnavailable: 0 });
      const { code, result } = await scene.drained('--deadline', '16s');
      expect({ code, forced: result.forced }).toEqual({ code: 0, forced: 1 });
      const { startedAt, deadlineMs } = result.timeline;
      expect(scene.records('db')[0].sigtermAt).toBeGreaterThanOrEqual(
        Date.parse(startedAt) + deadlineMs - 12_005,
      );
      expect(scene.records('db')[0]).toMatchObject({ graceSeconds: 2, killed: false });
    });

    test('--no-last-resort lets the deadline pass, and --disable-eviction asks no budget', async ({
      expect,
    }) => {
      const scene = await stage.scene();
      await scene.deployment('db');
      await scene.pdb('db', 1, { maxUnavailable: 0 });
      const { code, stderr } = await scene.drain('--deadline', '2s', '--no-last-resort').exited;
      expect({ code, stderr }).toEqual({
        code: 1,
        stderr: expect.stringContaining('the deadline has passed'),
      });
      expect(scene.records('db')[0].sigtermAt).toBeUndefined();
      expect((await scene.drained('--disable-eviction')).result).toMatchObject({ drained: true, stopped: 1 });
    });

    test('--wait-for lets its pods end by themselves, and pods that land late go too', async ({ expect }) => {
      const scene = await stage.scene();
      await Promise.all([scene.pod('batch', { runMs: 600_000 }), scene.job('other', { runMs: 600_000 })]);
      const drain = scene.drain('--wait-for', 'app=batch', '--force');
      await drain.said(/other-\S+: done/);
      await scene.pod('late', { node: scene.node, count: 0 });
      await until(() => scene.evictions().some(({ name }) => name === 'late'));
      const target = { name: 'batch', namespace: scene.namespace, subresource: 'status' };
      await stage.plane.patch('Pod', target, { status: { phase: 'Succeeded' } });
      const { code, stdout } = await drain.exited;
      expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringContaining('finishing its work') });
      expect(scene.records('batch')[0].sigtermAt).toBeUndefined();
    });

    test('a pod that tolerates the cordon is not evicted for ever', async ({ expect }) => {
      const scene = await stage.scene();
      await scene.deployment('sticky', { podSpec: { tolerations: [{ operator: 'Exists' }] } });
      await scene.pod('holder');
      const drain = scene.drain('--wait-for', 'app=holder');
      await drain.said('it tolerates the cordon, and came straight back');
      await stage.plane.remove('Pod', { name: 'holder', namespace: scene.namespace });
      expect((await drain.exited).code).toBe(0);
      expect(scene.evictions()).toHaveLength(2);
    });

    test('--selector cordons every node first, and the nodes share a budget', async ({ expect }) => {
      const scene = await stage.scene();
      await scene.addSpare('second');
      await scene.deployment('web', { replicas: 4, startMs: 100 });
      await scene.pdb('web', 4, { minAvailable: 3 });
      await scene.addSpare('third', { labels: { scene: scene.namespace, keep: 'yes' } });
      const selector = ['-l', `scene=${scene.namespace},!keep`];
      expect((await scene.start(selector).exited).code).toBe(0);
      expect(
        scene
          .writes()
          .slice(0, 2)
          .map(({ resource }) => resource),
      ).toEqual(['nodes', 'nodes']);
      expect(fewestServing(scene.records('web'))).toBe(3);
      expect(scene.records('web')).toHaveLength(8);
      expect((await scene.start([...selector, '--undo']).exited).code).toBe(0);
      expect((await scene.nodeObject()).spec.unschedulable).toBeUndefined();
    });

    test('an unknown node is named, and none of the others is touched', async ({ expect }) => {
      const scene = await stage.scene();
      const { code, stderr } = await scene.drain('nowhere').exited;
      expect({ code, stderr }).toEqual({
        code: 2,
        stderr: expect.stringContaining('node "nowhere" was not found'),
      });
      expect(scene.writes()).toEqual([]);
    });

    test('without leave to read budgets it says so, and retries on a timer', async ({ expect }) => {
      const scene = await stage.scene({ rules: LEAST_RULES.slice(0, 3) });
      await scene.deployment('web', { replicas: 2, startMs: 200 });
      await scene.pdb('web', 2, { maxUnavailable: 1 });
      await scene.addSpare();
      const { code, stderr } = await scene.drain().exited;
      expect(code).toBe(0);
      expect(stderr).toMatch(/warning: Refused evictions will be retried on a timer.*poddisruptionbudgets/);
    });
  });

  /** Runs the engine in this process, to look at its blockers while it runs. */
  function startEngine(scene, onTestFinished) {
    const scope = childScope(stage.plane.signal);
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

  async function cordonedScene(options) {
    const scene = await stage.scene(options);
    await stage.plane.patch('Node', { name: scene.node }, { spec: { unschedulable: true } });
    return { ...scene, pod: (name, more) => scene.pod(name, { node: scene.node, ...more }) };
  }

  const refusalOf = (request) => request.then(() => 'accepted', readRefusal);

  describe.concurrent('each answer of the Eviction API', () => {
    test('a pending pod goes under a spent budget, and a terminating one is only waited for', async ({
      expect,
      onTestFinished,
    }) => {
      const scene = await cordonedScene();
      await scene.pod('pending', { startMs: 600_000, count: 0 });
      await scene.pod('leaving', { exitMs: 1500 });
      await scene.pdb('pending', 0, { minAvailable: 1 });
      await stage.plane.remove('Pod', { name: 'leaving', namespace: scene.namespace });
      await startEngine(scene, onTestFinished).drained();
      expect(await scene.pods()).toEqual([]);
      expect(scene.evictions()).toMatchObject([{ name: 'pending', code: 201 }]);
    });

    test('an ownerless pod under maxUnavailable is blocked, with the cure', async ({
      expect,
      onTestFinished,
    }) => {
      const scene = await cordonedScene();
      await scene.pod('bare');
      await scene.pdb('bare', 1, { maxUnavailable: 1 });
      const blocker = await startEngine(scene, onTestFinished).blocker('disruption-budget');
      expect(blocker.cure).toContain('minAvailable');
      await until(() => scene.evictions().some(({ code }) => code === 429));
    });

    test('crash-looping pods: waiting will not help, and AlwaysAllow does', async ({ expect }) => {
      const scene = await stage.scene();
      await scene.deployment('crash', { replicas: 3, neverReady: true });
      await scene.pdb('crash', 0, { maxUnavailable: '25%' });
      const drain = scene.drain();
      await drain.said(/waiting will not help.*unhealthyPodEvictionPolicy: AlwaysAllow/);
      await until(() => scene.evictions().length === 3);
      const target = { name: 'crash', namespace: scene.namespace };
      await stage.plane.patch('PodDisruptionBudget', target, {
        spec: { unhealthyPodEvictionPolicy: 'AlwaysAllow' },
      });
      expect((await drain.exited).code).toBe(0);
    });

    test('two budgets on one pod are named, and it goes when one is removed', async ({
      expect,
      onTestFinished,
    }) => {
      const scene = await cordonedScene();
      await scene.pod('twice');
      await scene.pdb('twice', 1, { minAvailable: 0 });
      await scene.pdb('all', 1, { minAvailable: 0, selector: {} });
      const engine = startEngine(scene, onTestFinished);
      await engine.blocker('disruption-budget', /more than one .*\/all, .*\/twice/);
      await until(() => scene.evictions().length > 0);
      await stage.plane.remove('PodDisruptionBudget', { name: 'all', namespace: scene.namespace });
      await engine.drained();
      expect(scene.evictions().map(({ code }) => code)).toEqual([500, 201]);
    });

    test('a pod in a terminating namespace is waited for', async ({ expect, onTestFinished }) => {
      const scene = await cordonedScene();
      await scene.pod('doomed');
      const { namespace } = scene;
      await stage.plane.remove('Namespace', { name: namespace });
      const evict = () => stage.plane.client.evict({ name: 'nobody', namespace }, stage.plane);
      await until(async () => (await refusalOf(evict())).kind === 'namespace-terminating');
      await startEngine(scene, onTestFinished).drained();
      expect(await scene.pods()).toEqual([]);
    });

    test('a pod or namespace that has gone is done, and a newer pod of the same name is spared', async ({
      expect,
    }) => {
      const { namespace, ...scene } = await cordonedScene();
      await scene.pod('reborn');
      const evict = (target) => refusalOf(stage.plane.client.evict(target, stage.plane));
      expect(await evict({ name: 'nobody', namespace })).toBe('gone');
      expect(await evict({ name: 'nobody', namespace: 'nowhere' })).toBe('gone');
      expect(await evict({ name: 'reborn', namespace, uid: 'an-earlier-uid' })).toBe('gone');
      expect((await scene.pods())[0].metadata.deletionTimestamp).toBeUndefined();
    });

    test('RBAC: the drain ends at once and names the rule', async ({ expect }) => {
      const scene = await stage.scene({ rules: LEAST_RULES.toSpliced(2, 1) });
      await scene.deployment('web');
      const { code, stderr } = await scene.drain().exited;
      expect(code).toBe(1);
      expect(stderr).toMatch(
        /trying on would not help.*\n.*resources: \["pods\/eviction"\], verbs: \["create"\]/,
      );
    });

    const onEvictionsIn = (namespace) => ({
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
      rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods/eviction'] }],
    });
    const admission = (kind, name, rest) =>
      stage.plane.create({
        apiVersion: 'admissionregistration.k8s.io/v1',
        kind,
        metadata: { name },
        ...rest,
      });
    const inForce = (namespace) =>
      until(async () => {
        const refusal = await refusalOf(stage.plane.client.evict({ name: 'probe', namespace }, stage.plane));
        return refusal.kind === 'admission';
      });

    test('an admission policy is a named blocker until it is lifted', async ({ expect, onTestFinished }) => {
      const scene = await cordonedScene();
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
      await stage.plane.remove('admissionregistration.k8s.io/v1/ValidatingAdmissionPolicyBinding', { name });
      expect(await engine.drained()).toMatchObject({ stopped: 1 });
    });

    test("an operator's webhook hears of a pod that its budget would never let go", async ({
      expect,
      onTestFinished,
    }) => {
      const scene = await cordonedScene();
      await scene.pod('broker');
      await scene.pdb('broker', 1, { minAvailable: 1 });
      const heard = [];
      const tls = (name) => readFileSync(join(stage.plane.folder, name));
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
      await stage.plane.remove('Pod', { name: 'broker', namespace: scene.namespace });
      await engine.drained();
    });
  });

  // These disturb the whole control plane.
  test('a budget that its controller has not seen: the pod goes when it has', async ({
    expect,
    onTestFinished,
  }) => {
    const scene = await cordonedScene();
    await scene.pod('web');
    stage.plane.pause('controllerManager');
    onTestFinished(() => stage.plane.resume('controllerManager'));
    await scene.create('PodDisruptionBudget', 'web', { spec: { minAvailable: 0, selector: {} } });
    const engine = startEngine(scene, onTestFinished);
    await engine.blocker('disruption-budget', /has not been processed/);
    await until(() => scene.evictions().length > 0);
    stage.plane.resume('controllerManager');
    await engine.drained();
    expect(scene.evictions().map(({ code }) => code)).toEqual([429, 201]);
  });

  test('a drain outlasts closed watches, an outage and expired history', async ({ expect }) => {
    const { plane } = stage;
    const scene = await stage.scene();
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
});
