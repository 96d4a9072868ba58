import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { planDeletes } from '../../src/gc/plan.ts';
import { sweep } from '../../src/gc/sweep.ts';
import { systemClock } from '../../src/lib/time/clock.ts';
import { parseDuration } from '../../src/lib/time/duration.ts';
import { startControlPlane } from '../beds/control-plane.ts';
import { missing } from '../beds/programs.ts';
import { startRelay } from '../lib/kubernetes/relay.ts';
import { freePort, lastcall, startLastcall, until } from '../support/processes.ts';
import { deletesBy, finishedAtOf, GC_RULES, installWorkflows, openScene } from './pods.ts';

// Each delay is an hour, of which the pods have seconds left: one that started again would outlast its test.
const DELAY = ['--delete-delay', '1h'];
// A pod that ends while the collector watches gets its whole delay, so those carry a short one of their own.
const delayOf = (seconds) => ({ ago: 0, annotations: { 'lastcall/delete-delay': `${seconds}s` } });
const dueIn = (seconds) => ({ ago: 3600 - seconds });

describe.skipIf(missing('kubernetes'))('lastcall gc in trouble', () => {
  let plane, user;
  beforeAll(async () => {
    plane = await startControlPlane({ controllers: false, scheduler: false });
    user = await plane.addUser('gc', GC_RULES);
  });
  afterAll(() => plane?.stop());

  const start = ({ namespace }, ...args) =>
    startLastcall(['gc', '--kubeconfig', user.kubeconfig, '-n', namespace, '-l', 'batch', ...DELAY, ...args]);

  async function expectDeletedOnTime({ namespace }, pods) {
    const deletes = (await deletesBy(user, namespace, pods.length)).filter(({ code }) => code === 200);
    const delayMs = ({ metadata }) => parseDuration(metadata.annotations?.['lastcall/delete-delay'] ?? '1h');
    const dueAt = new Map(pods.map((pod) => [pod.metadata.name, finishedAtOf(pod) + delayMs(pod)]));
    expect(deletes.filter(({ name, at }) => at < dueAt.get(name))).toEqual([]);
  }

  test.concurrent('SIGKILL and a restart lose no pod and restart no delay', async () => {
    const scene = await openScene(plane);
    const pods = await Promise.all([0, 2, 3, 4].map((seconds) => scene.pod(`in-${seconds}`, dueIn(seconds))));
    const first = start(scene);
    await first.said('deleted');
    await first.stop('SIGKILL');
    const second = start(scene);
    await scene.gone(...pods.map(({ metadata }) => metadata.name));
    await expectDeletedOnTime(scene, pods);
    await second.stop();
  });

  test.concurrent('a standby deletes nothing until the leader has gone', async () => {
    const scene = await openScene(plane);
    const port = await freePort();
    const lease = ['--lease-name', 'gc', '--lease-duration', '1h', '--pod-namespace', scene.namespace];
    const leader = start(scene, ...lease, '--pod-name', 'a');
    await leader.said('collecting');
    const standby = start(
      scene,
      ...lease,
      '--pod-name',
      'b',
      '--enable-probes-server',
      '--probes-server-port',
      `${port}`,
    );
    await standby.said('standing by for a');
    expect((await fetch(`http://127.0.0.1:${port}/readyz`)).status).toBe(200);
    await scene.pod('first', delayOf(0));
    await leader.said('/first');
    expect((await leader.stop('SIGTERM')).code).toBe(0);

    await scene.pod('second', delayOf(0));
    await standby.said('/second');
    expect((await standby.stop('SIGTERM')).stderr).not.toContain('/first');
  });

  test.concurrent('a pod that was replaced or held after it was judged is spared', async () => {
    const scene = await openScene(plane);
    const { namespace } = scene;
    await Promise.all(['held', 'reborn', 'removed', 'same'].map((name) => scene.pod(name)));
    const policy = { strategy: 'OnPodSuccess', deleteDelayMs: 0, maxHoldMs: 0, includesOwnerless: true };
    const deps = { client: user.client, clock: systemClock, namespace, policy, rate: 200 };
    const { pods } = await planDeletes(deps, {}, plane.signal);
    await Promise.all(['reborn', 'removed'].map((name) => plane.remove('Pod', { name, namespace })));
    await scene.pod('reborn');
    await scene.annotate('held', { 'lastcall/hold': '' });

    const outcomes = {};
    await sweep(deps, pods, ({ pod }, { outcome }) => (outcomes[pod.name] = outcome), plane.signal);
    expect(outcomes).toEqual({ held: 'changed', reborn: 'changed', removed: 'gone', same: 'deleted' });
    expect(await scene.names()).toEqual(['held', 'reborn']);
  });

  test.concurrent('--once counts from the last change of status where no time is recorded', async () => {
    const scene = await openScene(plane);
    await scene.pod('evicted', { phase: 'Failed', ago: null });
    const once = (delay) =>
      start(scene, '--once', '--strategy', 'OnPodCompletion', '--delete-delay', delay).exited;
    expect((await once('1h')).stdout).toBe('1 pod: 1 delayed\n');
    await until(async () => (await once('1s')).stdout.includes('1 deleted'), { everyMs: 1000 });
  });

  test.concurrent('works without the Workflow definition, and takes it up when it comes', async () => {
    const scene = await openScene(plane);
    const uid = crypto.randomUUID();
    const owner = {
      apiVersion: 'argoproj.io/v1alpha1',
      kind: 'Workflow',
      metadata: { name: 'removed', uid },
    };
    await scene.pod('orphan', { owner, recorded: false, ...dueIn(-60) });
    const { stdout } = await lastcall(['gc', '--kubeconfig', user.kubeconfig, '-A', '--dry-run']);
    expect(stdout).toMatch(/orphan +due/);
    const gc = start(scene);
    await gc.said('/orphan');
    expect(gc.stderr).not.toContain('cannot read');

    await installWorkflows(plane);
    const running = await scene.workflow('new', 'Running');
    await scene.pod('unrecorded', { owner: running, recorded: false, ...delayOf(0) });
    await scene.pod('recorded', { owner: running, ...delayOf(1) });
    await scene.gone('recorded');
    expect(await scene.names()).toEqual(['unrecorded']);
    await gc.stop();
  });

  test('an outage and the relist after it lose no pod, and spare a new pod with an old name', async () => {
    const scene = await openScene(plane);
    const { namespace } = scene;
    const relay = await startRelay(plane);
    const kubeconfig = plane.writeKubeconfig('relayed', { token: user.token }, { server: relay.url });
    const port = await freePort();
    const readiness = async () => (await fetch(`http://127.0.0.1:${port}/readyz`)).status;
    await scene.pod('reborn', { ...dueIn(-60), annotations: { 'lastcall/hold': '' } });
    const gc = start(
      scene,
      '--kubeconfig',
      kubeconfig,
      '--enable-probes-server',
      '--probes-server-port',
      `${port}`,
    );
    const pods = [await scene.pod('due-meanwhile', delayOf(3))];
    await until(async () => (await readiness()) === 200);

    relay.cut();
    await until(async () => (await readiness()) === 503);
    pods.push(await scene.pod('new-meanwhile', delayOf(2)));
    await plane.remove('Pod', { name: 'reborn', namespace });
    await scene.pod('reborn', { ago: 0 });
    // A restarted server has no history, so the old watch cannot resume.
    await plane.restartApiServer();
    relay.mend();

    await scene.gone('due-meanwhile', 'new-meanwhile');
    await expectDeletedOnTime(scene, pods);
    expect(await scene.names()).toEqual(['reborn']);
    const lists = user.requests().filter((each) => each.verb === 'list' && each.namespace === namespace);
    expect(lists.length).toBeGreaterThan(1);
    expect((await gc.stop('SIGTERM')).code).toBe(0);
  });
});
