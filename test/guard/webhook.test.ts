import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { PODS } from '../../src/lib/kubernetes/resources.ts';
import { systemClock } from '../../src/lib/time/clock.ts';
import { pdb, pod } from '../beds/kubelet-workloads.ts';
import { missing } from '../beds/programs.ts';
import { GcpStandIn } from '../fakes/gcp.ts';
import { lastcall, startLastcall, until } from '../support/processes.ts';
import { certificateFiles, GUARDED, OWN_NAMESPACE, service, openGuardBed, WEBHOOKS } from './bed.ts';

describe.skipIf(missing('kubernetes', 'helm'))('two replicas behind a real API server', () => {
  let bed, plane, guards;
  beforeAll(async () => {
    bed = await openGuardBed();
    plane = bed.plane;
    // Both race to fill the Secret.
    guards = await Promise.all([bed.startGuard(), bed.startGuard()]);
    await until(() => /leading/.test(bed.log()) && /standing by/.test(bed.log()));
  });
  afterAll(async () => {
    await bed?.stop();
  });

  const call = (request) => plane.client.api.request({ verb: 'create', resource: PODS, ...request }, plane);
  const dryCreate = (object) =>
    call({ namespace: object.metadata.namespace, query: { dryRun: 'All' }, body: object });
  const evictionOf = ({ metadata: { name, namespace } }, more) => ({
    name,
    namespace,
    object: { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name, namespace }, ...more },
  });
  /** Resolves to the API server's status and message. */
  function evict(target, more, query) {
    const { object: body, ...address } = evictionOf(target, more);
    return call({ ...address, subresource: 'eviction', body, query }).then(
      () => ({ status: 201 }),
      ({ status, message }) => ({ status, message }),
    );
  }
  /** Until both replicas' caches show that the pod would be held. */
  const wouldBeHeld = (target) =>
    until(async () => {
      const answers = await Promise.all(
        guards.map((guard) => guard.review('/evictions', { ...evictionOf(target), dryRun: true })),
      );
      return answers.every(({ warnings }) => /would wait/.test(warnings));
    });
  /** Until both replicas have seen the Service. */
  async function expose(name, namespace, spec) {
    await plane.create(service(name, namespace, spec));
    const object = pod({ name, namespace, annotations: { 'lastcall/shutdown-delay': '1s' } });
    for (const guard of guards)
      await until(async () => (await guard.review('/pods', { namespace, object })).patch);
  }
  const sleepsOf = ({ spec }) => spec.containers.map(({ lifecycle }) => lifecycle?.preStop?.sleep?.seconds);

  describe.concurrent('an eviction', () => {
    test.for([
      ['without the guard loses a lone pod', false],
      ['replaces a lone pod first', true],
      ['replaces a lone pod under minAvailable: 1 first', true, { minAvailable: 1 }],
      ['replaces a lone pod under maxUnavailable: 1 first', true, { maxUnavailable: 1 }],
    ])('by kubectl drain %s', async ([, guarded, budget]) => {
      const scene = await bed.scene({ guarded });
      if (budget) await plane.create(pdb({ name: 'web', namespace: scene.namespace, ...budget }));
      await scene.deploy({ startMs: 1000 });
      if (!guarded) await scene.addSpare();
      const drain = scene.drain();
      if (guarded) {
        // The replacement has nowhere to go until the guard has had to wait for it.
        const isHeld = async () => (await scene.events()).some(({ reason }) => reason === 'EvictionHeld');
        await until(isHeld, { what: () => drain.stderr + bed.log() });
        await scene.addSpare();
      }
      const { code, stderr } = await drain.exited;
      expect(code === 0 ? 0 : stderr).toBe(0);
      const what = () => `a replacement among ${JSON.stringify(scene.runs())}\n${stderr}\n${bed.log()}`;
      await until(() => scene.runs()[1]?.readyAt, { what });
      const [old, replacement, ...others] = scene.runs();
      expect([others, await scene.ownerless()]).toEqual([[], []]);
      expect(old.sigtermAt >= replacement.readyAt).toBe(guarded);
      expect(/lastcall guard: a replacement in Deployment .*\/web is being started/.test(stderr)).toBe(
        guarded,
      );
      const told = async () =>
        (await scene.events()).filter(({ involvedObject }) => involvedObject.uid === old.uid);
      const expected = guarded ? ['EvictionHeld', 'Moved', 'ReplacementStarted'] : [];
      const reasons = async () => [...new Set((await told()).map(({ reason }) => reason))];
      await until(async () => (await reasons()).length >= expected.length);
      expect(new Set(await reasons())).toEqual(new Set(expected));
    });

    test('in either form of dry run changes nothing, and is answered as policy/v1beta1 too', async () => {
      const scene = await bed.scene();
      const [before] = await scene.deploy();
      await scene.cordon();
      await wouldBeHeld(before);
      const { code, stderr } = await scene.drain('--dry-run=server').exited;
      expect([code, stderr]).toEqual([0, expect.stringContaining('a real eviction would wait')]);
      expect(await evict(before, {}, { dryRun: 'All' })).toEqual({ status: 201 });
      expect(await evict(before, { deleteOptions: { preconditions: { uid: 'stale' } } })).toMatchObject({
        status: 409,
      });
      expect(await evict({ metadata: { ...before.metadata, name: 'gone' } })).toMatchObject({ status: 404 });
      expect([await scene.pods(), await scene.events()]).toEqual([[before], []]);
      expect(await evict(before, { apiVersion: 'policy/v1beta1' })).toMatchObject({ status: 429 });
    });

    test('of two replicas in the same instant passes once, through whichever guard', async () => {
      const scene = await bed.scene();
      const names = ['one', 'two', 'three', 'four', 'five', 'six'];
      const pairs = await Promise.all(
        names.map((name) => scene.deploy({ name, replicas: 2, startMs: 5000 })),
      );
      const spared = async (target) => {
        const review = { ...evictionOf(target), dryRun: true };
        const answers = await Promise.all(guards.map((guard) => guard.review('/evictions', review)));
        return answers.every(({ warnings }) => warnings === undefined);
      };
      for (const target of pairs.flat()) await until(() => spared(target));
      const direct = pairs.slice(0, 3).map(async (pair) => {
        const answers = await Promise.all(
          pair.map((target, index) => guards[index].review('/evictions', evictionOf(target))),
        );
        return answers.map(({ status }) => status?.code ?? 201);
      });
      const real = pairs
        .slice(3)
        .map((pair) => Promise.all(pair.map(async (target) => (await evict(target)).status)));
      const outcomes = await Promise.all([...direct, ...real]);
      expect(outcomes.map((statuses) => statuses.toSorted((a, b) => a - b))).toEqual(
        names.map(() => [201, 429]),
      );
    });

    test.for(['Deployment', 'Namespace'])(
      'leaves no pod when the %s is deleted in mid-move',
      async (kind) => {
        const scene = await bed.scene();
        const [target] = await scene.deploy();
        await scene.cordon();
        await wouldBeHeld(target);
        await evict(target);
        await until(async () => (await scene.ownerless()).length === 1);
        await plane.remove(
          kind,
          kind === 'Namespace' ? { name: scene.namespace } : { name: 'web', namespace: scene.namespace },
        );
        await until(async () => (await scene.pods()).length === 0, { timeoutMs: 90_000, what: bed.log });
        expect(scene.runs()).toHaveLength(1);
      },
    );

    test("that a quota keeps from being replaced is held, with the ReplicaSet's words", async () => {
      const scene = await bed.scene();
      const [target] = await scene.deploy();
      const { namespace } = scene;
      await plane.create({
        kind: 'ResourceQuota',
        metadata: { name: 'full', namespace },
        spec: { hard: { pods: '1' } },
      });
      await until(async () => (await plane.get('ResourceQuota', 'full', namespace)).status.used);
      await Promise.all([scene.addSpare(), scene.cordon()]);
      await wouldBeHeld(target);
      await until(async () => /exceeded quota/.test((await evict(target)).message), { everyMs: 200 });
      expect(await evict(target)).toMatchObject({
        status: 429,
        message: expect.stringContaining('lastcall guard: '),
      });
    });

    test('by lastcall drain is never held, even where the guard would hold it', async () => {
      const scene = await bed.scene();
      const [target] = await scene.deploy();
      await scene.cordon();
      await wouldBeHeld(target);
      const args = [
        'drain',
        scene.node,
        '--no-replace-first',
        '--timeout=60s',
        '--kubeconfig',
        plane.kubeconfig,
      ];
      expect(await lastcall(args)).toMatchObject({ code: 0 });
      expect(await scene.events()).toEqual([]);
    });

    test("by the agent is never held, and nor is the agent's last resort", async ({ onTestFinished }) => {
      const scene = await bed.scene();
      const [[target]] = await Promise.all([scene.deploy(), scene.deploy({ name: 'db' })]);
      await plane.create(pdb({ name: 'db', namespace: scene.namespace, maxUnavailable: 0 }));
      await until(
        async () => (await plane.get('PodDisruptionBudget', 'db', scene.namespace)).status.currentHealthy,
      );
      await scene.cordon();
      await wouldBeHeld(target);
      const cloud = new GcpStandIn(systemClock);
      const vm = cloud.addVm();
      const { urlOf, close } = await cloud.serve();
      const where = [
        '--metadata-url',
        urlOf(vm),
        '--node-name',
        scene.node,
        '--kubeconfig',
        plane.kubeconfig,
      ];
      const agent = startLastcall(['agent', '--cloud', 'gcp', '--no-replace-first', ...where]);
      onTestFinished(() => agent.stop().then(close));
      cloud.preempt(vm);
      await agent.said('deleted the pod as the last resort');
      await until(() => scene.runs().every(({ sigtermAt }) => sigtermAt));
      expect(agent.stderr.match(/deleted the pod as the last resort.*/g)).toEqual([
        expect.stringContaining('/db-'),
      ]);
      expect([agent.stderr.includes('lastcall guard'), await scene.events()]).toEqual([false, []]);
    });
  });

  describe.concurrent('a new pod', () => {
    test('gets the delay that its balancer needs, or that its annotations say', async () => {
      const { namespace } = await bed.scene();
      const annotated = (await bed.scene({ annotations: { 'lastcall/shutdown-delay': '12s' } })).namespace;
      const nlb = {
        'service.beta.kubernetes.io/aws-load-balancer-type': 'external',
        'service.beta.kubernetes.io/aws-load-balancer-nlb-target-type': 'ip',
      };
      await expose('web', namespace);
      await expose('edge', namespace, { type: 'LoadBalancer', annotations: nlb });
      await expose('web', annotated);
      const delay = (value) => ({ annotations: { 'lastcall/shutdown-delay': value } });
      const cases = [
        [{}, 5, 35],
        [{ name: 'edge' }, 129, 159],
        [{ graceSeconds: 2, ...delay('1.5') }, 2, 4],
        [{ namespace: annotated }, 12, 42],
        [{ namespace: annotated, ...delay('0') }, undefined, 30],
        [delay('soon'), 5, 35],
        [delay('200h'), undefined, 30],
        [{ annotations: { 'lastcall/app-shutdown-delay': '5s' } }, undefined, 30],
        [{ annotations: { 'lastcall/added-delay': '99s' } }, 5, 35],
        [{ graceSeconds: 0 }, undefined, 0],
        [{ runMs: 1 }, undefined, 30],
        [{ name: 'unselected', ...delay('9s') }, undefined, 30],
      ];
      for (const [options, ...expected] of cases) {
        const made = await dryCreate(pod({ name: 'web', namespace, ...options }));
        expect([options, sleepsOf(made)[0], made.spec.terminationGracePeriodSeconds]).toEqual([
          options,
          ...expected,
        ]);
      }
    });

    test('keeps its hooks and native sidecars, meets restricted Pod Security, and has an Event', async () => {
      const scene = await bed.scene({ labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } });
      await expose('web', scene.namespace);
      const securityContext = {
        runAsNonRoot: true,
        allowPrivilegeEscalation: false,
        capabilities: { drop: ['ALL'] },
        seccompProfile: { type: 'RuntimeDefault' },
      };
      const container = (name, more) => ({ name, image: 'example.invalid/app', securityContext, ...more });
      const hook = { exec: { command: ['true'] } };
      const podSpec = {
        initContainers: [container('native', { restartPolicy: 'Always' })],
        containers: [
          container('main', { lifecycle: { postStart: hook } }),
          container('own', { lifecycle: { preStop: hook } }),
        ],
      };
      const annotations = { 'lastcall/shutdown-delay': '7s' };
      const { spec } = await scene.addPod({ name: 'web', podSpec, annotations });
      expect([...spec.initContainers, ...spec.containers].map(({ lifecycle }) => lifecycle)).toEqual([
        undefined,
        { postStart: hook, preStop: { sleep: { seconds: 7 } } },
        { preStop: hook },
      ]);
      await until(async () => (await scene.events()).length > 0);
      expect(await scene.events()).toMatchObject([
        {
          reason: 'ShutdownDelayAdded',
          message: expect.stringContaining('7s, since lastcall/shutdown-delay is 7s'),
        },
      ]);
    });

    /** Resolves to a pod that a webhook after the guard has patched so. */
    async function madeWithLaterPatch(...changes) {
      const { namespace } = await bed.scene();
      await expose('web', namespace);
      const { cert, key } = await certificateFiles();
      const patch = [...changes, { op: 'add', path: '/metadata/labels/late', value: 'yes' }];
      const injector = createServer({ cert, key }, async (incoming, reply) => {
        const { request, ...review } = await json(incoming);
        const response = {
          uid: request.uid,
          allowed: true,
          patchType: 'JSONPatch',
          patch: btoa(JSON.stringify(patch)),
        };
        reply.setHeader('content-type', 'application/json').end(JSON.stringify({ ...review, response }));
      });
      await once(injector.listen(0, '127.0.0.1').unref(), 'listening');
      const [ours] = (await plane.get(WEBHOOKS.pods, 'lastcall-guard')).webhooks;
      const webhook = {
        ...ours,
        name: 'late.test.invalid',
        reinvocationPolicy: 'Never',
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
        clientConfig: { url: `https://127.0.0.1:${injector.address().port}`, caBundle: btoa(cert) },
      };
      await plane.create({
        apiVersion: 'admissionregistration.k8s.io/v1',
        kind: 'MutatingWebhookConfiguration',
        metadata: { name: `zz-${namespace}` },
        webhooks: [webhook],
      });
      let made;
      while (!made?.metadata.labels.late) made = await dryCreate(pod({ name: 'web', namespace }));
      return made;
    }

    test("has a later webhook's sidecar given the same sleep, and its grace period lengthened once", async () => {
      const value = { name: 'late', image: 'example.invalid/proxy' };
      const made = await madeWithLaterPatch({ op: 'add', path: '/spec/containers/-', value });
      expect([sleepsOf(made), made.spec.terminationGracePeriodSeconds]).toEqual([[5, 5], 35]);
    });

    const hook = '/spec/containers/0/lifecycle/preStop';
    const exec = { command: ['true'] };
    test.for([
      ['drops the sleep, which it does not know', { op: 'remove', path: `${hook}/sleep` }, undefined],
      ['merges its own hook in', { op: 'add', path: `${hook}/exec`, value: exec }, { exec }],
      [
        'cuts the grace period',
        { op: 'add', path: '/spec/terminationGracePeriodSeconds', value: 3 },
        undefined,
      ],
    ])('is still created when a later webhook %s', async ([, change, preStop]) => {
      const { spec, metadata } = await madeWithLaterPatch(change);
      expect(spec.containers[0].lifecycle?.preStop).toEqual(preStop);
      expect(metadata.annotations?.['lastcall/added-delay']).toBeUndefined();
    });

    test('that is valid stays valid, and is changed only once', async () => {
      const [{ namespace }, plain] = [await bed.scene(), await bed.scene({ guarded: false })];
      await expose('web', namespace);
      const some = (...values) => fc.constantFrom(undefined, ...values);
      const handler = some(
        { exec: { command: ['sh', '-c', 'sleep 3'] } },
        { httpGet: { port: 80 } },
        { sleep: { seconds: 0 } },
        { sleep: { seconds: 5 } },
      );
      const container = fc.record({
        lifecycle: fc.option(fc.record({ postStart: handler, preStop: handler }), {
          nil: undefined,
          freq: 2,
        }),
        command: some(['lastcall', 'run', '--shutdown-delay', '2s', '--', 'app'], ['sh', '-c', '"'], ['']),
        env: some(
          [{ name: 'LASTCALL_SHUTDOWN_DELAY', value: 'x' }],
          [{ name: 'A', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } }],
        ),
      });
      const pods = fc.record({
        containers: fc.array(container, { minLength: 1, maxLength: 3 }),
        sidecars: fc.array(container, { maxLength: 1 }),
        terminationGracePeriodSeconds: some(-5, 0, 1, 5, 2 ** 31, 2 ** 53 - 1, 2 ** 62),
        restartPolicy: some('Always', 'Always', 'Never'),
        os: some({ name: 'windows' }),
        annotations: fc.record({
          'lastcall/shutdown-delay': some('0', '1ms', '90s', ' 7 ', '-1', '', '2562047h', '~1/"'),
          'lastcall/added-delay': some('5s', '0s', '1e9s'),
          filler: some('', '', 'x'.repeat(256 * 1024 - 100)),
        }),
      });
      let patched = 0;
      const property = fc.asyncProperty(pods, async ({ containers, sidecars, annotations, ...spec }) => {
        const named = (prefix, more) => (each, index) => ({
          name: prefix + index,
          image: 'example.invalid/app',
          ...each,
          ...more,
        });
        const podSpec = {
          ...spec,
          containers: containers.map(named('c')),
          initContainers: sidecars.map(named('s', { restartPolicy: 'Always' })),
        };
        const within = (name) => pod({ name: 'web', namespace: name, annotations, podSpec });
        const original = await dryCreate(within(plain.namespace)).catch(() => undefined);
        fc.pre(original !== undefined);
        const made = await dryCreate(within(namespace));
        if (made.spec.terminationGracePeriodSeconds !== original.spec.terminationGracePeriodSeconds)
          patched++;
        const again = await dryCreate({
          metadata: { ...made.metadata, uid: undefined, managedFields: undefined },
          spec: made.spec,
        });
        expect([again.spec, again.metadata.annotations]).toEqual([made.spec, made.metadata.annotations]);
      });
      await fc.assert(property, { numRuns: 120 });
      expect(patched).toBeGreaterThan(15);
    });
  });

  describe('afterwards', () => {
    test('the chart has granted all that the guard used, and no review was failed open', () => {
      expect(bed.log()).not.toMatch(/RBAC|passed unchecked|WARN +cannot|so this standby did/);
      expect(bed.notes).toContain('kubectl label namespace NAME lastcall/guard=enabled');
    });

    test('a forged review gains nothing in kube-system, its own namespace or one with no label', async () => {
      const plain = await bed.scene({ guarded: false });
      const [target] = await plain.deploy({ annotations: { 'lastcall/replace-first': 'true' } });
      for (const name of ['kube-system', OWN_NAMESPACE])
        await plane.patch('Namespace', { name }, { metadata: { labels: GUARDED } });
      const namespaces = ['kube-system', OWN_NAMESPACE, plain.namespace];
      for (const namespace of namespaces) await plane.create(service('web', namespace));
      // Each watch is in order, so this shows that the guards have seen all of the above.
      await expose('web', (await bed.scene()).namespace);
      const reviews = [
        ...namespaces.map((namespace) => ['/pods', { namespace, object: pod({ name: 'web', namespace }) }]),
        ['/evictions', evictionOf(target)],
      ];
      for (const guard of guards) {
        for (const review of reviews)
          expect(await guard.review(...review)).toEqual({ uid: 'u', allowed: true });
      }
      expect(await plain.pods()).toEqual([target]);
    });

    test('nonsense is allowed or answered with an error, and an oversized review is not read', async () => {
      const [guard] = guards;
      const { namespace } = await bed.scene();
      await expose('web', namespace);
      const statuses = [];
      for (const body of ['{', '[]', '{"request":{}}', '['.repeat(1e6)])
        statuses.push((await guard.send('/pods', body)).status);
      expect(statuses).toEqual([400, 400, 400, 400]);
      expect(
        await guard.send('/pods', ' '.repeat(5 * 2 ** 20)).then(
          ({ status }) => status,
          ({ code }) => code,
        ),
      ).toBeOneOf([413, 'EPIPE', 'ECONNRESET']);
      const metadata = fc.constant({ labels: { app: 'web' } });
      const objects = fc.oneof(
        fc.jsonValue(),
        fc.record({ metadata, spec: fc.oneof(fc.jsonValue(), fc.record({ containers: fc.jsonValue() })) }),
      );
      const property = fc.asyncProperty(
        fc.constantFrom('/pods', '/evictions'),
        objects,
        fc.jsonValue(),
        async (path, object, name) => {
          expect(await guard.review(path, { namespace, name, object })).toMatchObject({ allowed: true });
        },
      );
      await fc.assert(property, { numRuns: 60 });
    });
  });
});
