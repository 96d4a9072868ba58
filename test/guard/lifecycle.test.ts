import { X509Certificate } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { issue } from '../../src/guard/certificate/issue.ts';
import { probe } from '../../src/guard/probe.ts';
import { PODS } from '../../src/lib/kubernetes/resources.ts';
import { HOUR } from '../../src/lib/time/duration.ts';
import { pod } from '../beds/kubelet-workloads.ts';
import { missing } from '../beds/programs.ts';
import { helm } from '../deploy/chart.ts';
import { freePort, freeze, lastcall, until } from '../support/processes.ts';
import { certificateFiles, NAME, OWN_NAMESPACE, service, openGuardBed } from './bed.ts';

describe.skipIf(missing('kubernetes', 'helm'))('the guard, as it comes and goes', () => {
  let bed, plane;
  beforeAll(async () => {
    bed = await openGuardBed();
    plane = bed.plane;
  });
  afterEach(async () => {
    await bed.stopGuards();
    // So that the next test's guard need not wait for a dead leader.
    await plane.remove('Lease', { name: NAME, namespace: OWN_NAMESPACE }).catch(() => {});
  });
  afterAll(() => bed?.stop());

  const reach = (namespace) => probe(plane.client, 'evictions', namespace, plane.signal);
  const reached = (namespace) => until(async () => (await reach(namespace)) === 'reached', { what: bed.log });
  const trust = (cert) => bed.setWebhooks(() => ({ clientConfig: { caBundle: btoa(cert) } }));
  const evict = ({ metadata: { name, namespace } }, query) => {
    const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name, namespace } };
    const request = { verb: 'create', resource: PODS, name, namespace, subresource: 'eviction', body, query };
    return plane.client.api.request(request, plane).then(
      () => 201,
      ({ status }) => status,
    );
  };
  const doctor = async () => {
    const { code, stdout } = await lastcall([
      'doctor',
      '--guard',
      '-o',
      'json',
      '--kubeconfig',
      plane.kubeconfig,
    ]);
    return { code, ...JSON.parse(stdout) };
  };

  /** A lone pod that is detached, and whose replacement has nowhere to go until `addSpare`. */
  async function midMove(guard) {
    const scene = await bed.scene();
    const [target] = await scene.deploy();
    await scene.cordon();
    const review = { ...target.metadata, dryRun: true, object: {} };
    await until(async () => /would wait/.test((await guard.review('/evictions', review)).warnings));
    await reached(scene.namespace);
    expect(await evict(target)).toBe(429);
    await until(async () => (await scene.ownerless()).length === 1, { what: bed.log });
    return { ...scene, target };
  }

  async function expectGivenBack(scene) {
    await until(async () => (await scene.pods()).length === 1 && (await scene.ownerless()).length === 0);
    const [{ metadata }] = await scene.pods();
    expect([metadata.uid, JSON.stringify([metadata.labels, metadata.annotations])]).toEqual([
      scene.target.metadata.uid,
      expect.not.stringContaining('lastcall/'),
    ]);
  }

  test('down, lets pods start; doctor says so, and lists them until its fix has been run', async () => {
    const scene = await bed.scene();
    const { namespace } = scene;
    await plane.create(service('web', namespace));
    const [{ metadata }] = await scene.deploy();
    const down = await doctor();
    expect(down).toMatchObject({
      code: 1,
      findings: [
        { rule: 'guard-skipped', object: 'guard of pods' },
        { rule: 'guard-skipped', object: 'guard of evictions' },
        {
          rule: 'missing-delay',
          object: `Deployment ${namespace}/web`,
          message: expect.stringContaining(metadata.name),
        },
      ],
    });

    await bed.startGuard();
    await until(async () => (await probe(plane.client, 'pods', namespace, plane.signal)) === 'reached');
    await plane.kubectl(down.findings[2].fix.split('kubectl ')[1].split(' ')).exited;
    await until(async () => !(await plane.get('Pod', metadata.name, namespace)));
    await reached(namespace);
    expect(await doctor()).toMatchObject({ code: 0, findings: [] });
  });

  test.each([
    ['frozen', async () => freeze((await bed.startGuard()).child), 'skipped'],
    [
      'cut off from the API server',
      async () => {
        const { cert, args } = await certificateFiles();
        await trust(cert);
        const env = {
          KUBECONFIG: plane.writeKubeconfig('cut-off', { token: 'none' }, { server: 'https://127.0.0.1:1' }),
        };
        const guard = await bed.startGuard(args, { wait: false, env, ca: cert });
        await until(async () => (await guard.send('/readyz')).status === 503);
      },
      'not-ready',
    ],
    [
      'with an expired certificate',
      async () => {
        const { cert, args } = await certificateFiles({
          from: Date.now() - 2 * HOUR,
          until: Date.now() - HOUR,
        });
        await trust(cert);
        const guard = await bed.startGuard(args, { wait: false });
        await Promise.all([guard.said('its certificate has expired'), guard.said('leading')]);
      },
      'skipped',
    ],
  ])('%s, lets pods start and drains end', async (_name, breakGuard, expected) => {
    const scene = await bed.scene();
    await scene.deploy();
    await bed.setWebhooks(() => ({ timeoutSeconds: 1 }));
    await breakGuard();
    await until(async () => (await reach(scene.namespace)) === expected);
    expect((await scene.addPod({ name: 'new' })).metadata.uid).toBeDefined();
    expect(await scene.drain('--force', '--timeout=60s').exited).toMatchObject({ code: 0 });
    await bed.setWebhooks(() => ({ timeoutSeconds: 5 }));
  });

  test('that the API server silently skips says so in its metrics, and on the pod', async () => {
    const scene = await bed.scene();
    await plane.create(service('web', scene.namespace));
    const [{ cert, args }, other, port] = [
      await certificateFiles(),
      await certificateFiles(),
      await freePort(),
    ];
    await trust(other.cert);
    const metrics = ['--enable-prometheus-server', `--prometheus-server-port=${port}`];
    await (await bed.startGuard([...args, ...metrics], { ca: cert })).said('leading');
    await scene.deploy();
    const scrape = async () => (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
    await until(
      async () => /^lastcall_guard_reachable /m.test(await scrape()) && (await scene.events()).length > 0,
    );
    expect((await scrape()).split('\n')).toEqual(
      expect.arrayContaining([
        'lastcall_guard_reachable 0',
        'lastcall_guard_events_total{reason="ShutdownDelayMissing"} 1',
      ]),
    );
    expect(await scene.events()).toMatchObject([{ type: 'Warning', reason: 'ShutdownDelayMissing' }]);
  });

  test('rotates its certificate under two replicas, and no call fails meanwhile', async () => {
    const { namespace } = await bed.scene();
    const host = `${NAME}.${OWN_NAMESPACE}.svc`;
    const old = await issue(host, { from: Date.now() - HOUR, until: Date.now() + 24 * HOUR });
    const data = { 'tls.crt': btoa(old.cert), 'tls.key': btoa(old.key) };
    await plane.patch('Secret', { name: NAME, namespace: OWN_NAMESPACE }, { data });
    const guards = await Promise.all([bed.startGuard(), bed.startGuard()]);
    await reached(namespace);
    const served = (guard) => guard.stderr.match(/has a certificate/g).length;
    const reaches = new Set();
    await until(
      async () => {
        // More at once than there are open connections, so that some shake hands afresh.
        for (const each of await Promise.all([1, 2, 3].map(() => reach(namespace)))) reaches.add(each);
        return guards.every((guard) => served(guard) === 2);
      },
      { everyMs: 200, what: bed.log },
    );

    const secret = await plane.get('Secret', NAME, OWN_NAMESPACE);
    const current = atob(secret.data['tls.crt']);
    expect(Date.parse(new X509Certificate(current).validTo)).toBeGreaterThan(Date.now() + 360 * 24 * HOUR);
    expect([...reaches, await bed.caBundle()]).toEqual(['reached', old.cert + current]);
    for (const guard of guards) expect((await guard.send('/readyz')).status).toBe(200);
  });

  test("serves under the user's files as an editor saves them, and follows them without a restart", async () => {
    const first = await certificateFiles();
    for (const file of [first.certFile, first.keyFile])
      writeFileSync(file, `\uFEFF${readFileSync(file, 'utf8').replaceAll('\n', '\r\n')}`);
    const guard = await bed.startGuard(first.args, { ca: first.cert });
    await certificateFiles(undefined, first.folder);
    await until(() => guard.stderr.match(/has a certificate/g).length === 2);
    await expect(guard.send('/readyz')).rejects.toThrow('self-signed');

    const other = await certificateFiles();
    const refused = await lastcall(['guard', first.args[0], other.args[1]]);
    expect(refused).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('the key does not belong to the certificate'),
    });
  });

  test.each(['SIGTERM', 'SIGKILL'])('hands a move to the standby when the leader gets %s', async (signal) => {
    const leader = await bed.startGuard(['--lease-duration=6s']);
    await leader.said('leading');
    const standby = await bed.startGuard();
    const scene = await midMove(standby);
    await leader.stop(signal);
    const answer = await standby.review('/evictions', { ...scene.target.metadata, object: {} });
    expect(answer).toMatchObject({ allowed: false, status: { code: 429 } });
    await scene.addSpare();
    await until(() => scene.runs()[0].sigtermAt, { what: bed.log });
    const [old, replacement, ...others] = scene.runs();
    expect([old.sigtermAt >= replacement.readyAt, others]).toEqual([true, []]);
  });

  test('gives its pods back when the last replicas stop', async () => {
    const guards = await Promise.all([bed.startGuard(), bed.startGuard()]);
    const scene = await midMove(guards[0]);
    expect(await bed.stopGuards('SIGTERM')).toMatchObject([{ code: 0 }, { code: 0 }]);
    await expectGivenBack(scene);
  });

  test('is not paused by the uninstall of an earlier guard', async () => {
    await (await bed.startGuard()).said('leading');
    await bed.stopGuards('SIGTERM');
    const env = { KUBECONFIG: bed.kubeconfig, NAMESPACE: OWN_NAMESPACE };
    expect(await lastcall(['guard', '--undo'], { env })).toMatchObject({ code: 0 });
    const scene = await midMove(await bed.startGuard());
    await scene.addSpare();
    await until(() => scene.runs()[0].sigtermAt);
  });

  test('adds no sleep while a kubelet is older than 1.30, and says so', async () => {
    const { namespace, node } = await bed.scene();
    await plane.create(service('web', namespace));
    const version = (kubeletVersion) =>
      plane.patch(
        'Node',
        { name: node, subresource: 'status' },
        { status: { nodeInfo: { kubeletVersion } } },
      );
    await version('v1.29.4-eks-036c24b');
    const guard = await bed.startGuard();
    const review = () => guard.review('/pods', { namespace, object: pod({ name: 'web', namespace }) });
    expect(await review()).toEqual({
      uid: 'u',
      allowed: true,
      warnings: [expect.stringContaining('needs Kubernetes 1.30')],
    });
    await guard.said('no pod will get a shutdown delay');
    await version('v1.30.0');
    await until(async () => (await review()).patch);
  });

  test('is made to give its pods back, and to start no more moves, by the Job that runs before an uninstall', async () => {
    const guard = await bed.startGuard();
    const scene = await midMove(guard);
    const uninstalled = helm(['uninstall', 'lastcall', ...bed.where]);
    const job = await until(() => plane.get('Job', 'lastcall-undo', OWN_NAMESPACE));
    const env = { KUBECONFIG: bed.kubeconfig, NAMESPACE: OWN_NAMESPACE };
    expect(await lastcall(job.spec.template.spec.containers[0].args, { env })).toMatchObject({ code: 0 });
    await expectGivenBack(scene);
    expect(await evict(scene.target)).toBe(201);
    const [{ metadata }] = await until(() =>
      plane.list('Pod', { namespace: OWN_NAMESPACE }).then((pods) => pods.length > 0 && pods),
    );
    await plane.patch('Pod', { ...metadata, subresource: 'status' }, { status: { phase: 'Succeeded' } });
    await uninstalled;
    expect(await plane.get('Secret', NAME, OWN_NAMESPACE)).toBeUndefined();
  });
});
