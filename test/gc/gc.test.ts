import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startControlPlane } from '../beds/control-plane.ts';
import { job } from '../beds/kubelet-workloads.ts';
import { startKubelet } from '../beds/kubelet.ts';
import { missing } from '../beds/programs.ts';
import { runExample, startExample } from '../docs/examples.ts';
import { freePort, lastcall, startLastcall, until } from '../support/processes.ts';
import {
  argo,
  deletesBy,
  finishedAtOf,
  GC_RULES,
  installWorkflows,
  secondsAgo,
  openScene,
  WORKFLOW,
  workflowState,
} from './pods.ts';

describe.skipIf(missing('kubernetes')).concurrent('lastcall gc', () => {
  let plane, kubelet, user;
  beforeAll(async () => {
    // Kubernetes' own collector would take the pods of the node that does not exist.
    const controllerManagerArgs = ['--controllers=-pod-garbage-collector-controller'];
    plane = await startControlPlane({ scheduler: false, controllerManagerArgs });
    kubelet = await startKubelet(plane);
    [user] = await Promise.all([
      plane.addUser('gc', GC_RULES),
      kubelet.addNode('node'),
      installWorkflows(plane),
    ]);
  });
  afterAll(() => plane?.stop());

  const argsFor = ({ namespace }, args) => ['gc', '--kubeconfig', user.kubeconfig, '-n', namespace, ...args];
  const run = (scene, ...args) => lastcall(argsFor(scene, args));
  const rowsOf = async (scene, ...args) => JSON.parse((await run(scene, '-o', 'json', ...args)).stdout).pods;
  const statesOf = async (...args) =>
    Object.fromEntries((await rowsOf(...args)).map((row) => [row.name, row.state]));
  async function controller(scene, ...args) {
    const gc = startLastcall(argsFor(scene, args));
    await gc.said('collecting finished pods');
    return gc;
  }
  const jobIs = (type, name, namespace) =>
    until(async () => {
      const { status } = await plane.get('Job', name, namespace);
      return status.conditions.some((each) => each.type === type) && status;
    });

  test.for([
    [
      'OnPodCompletion',
      'good-ok good-bad bad-ok bad-bad running-ok running-bad retried-ok retried-bad job-good job-bad job-running',
    ],
    ['OnPodSuccess', 'good-ok bad-ok running-ok retried-ok job-good job-running'],
    ['OnWorkflowCompletion', 'good-ok good-bad bad-ok bad-bad job-good job-bad'],
    ['OnWorkflowSuccess', 'good-ok good-bad job-good'],
  ])(
    '%s takes only its own from succeeded, failed, running and retried owners',
    async ([strategy, expected]) => {
      const scene = await openScene(plane);
      const { namespace } = scene;
      for (const [name, phase] of Object.entries({
        good: 'Succeeded',
        bad: 'Failed',
        running: 'Running',
        retried: 'Failed',
      })) {
        const owner = await scene.workflow(name, phase);
        await scene.pod(`${name}-ok`, { owner });
        await scene.pod(`${name}-bad`, { owner, phase: 'Failed' });
      }
      await scene.pod('running-busy', {
        owner: await plane.get(WORKFLOW, 'running', namespace),
        phase: 'Running',
      });
      // As `argo retry` leaves it: the phase label still says Failed.
      const retried = {
        metadata: { labels: { [argo('completed')]: null } },
        status: { phase: '', finishedAt: null },
      };
      await plane.patch(WORKFLOW, { name: 'retried', namespace }, retried);
      const common = { namespace, node: 'node' };
      await plane.createAll([
        job({ name: 'job-good', ...common }),
        job({ name: 'job-bad', ...common, exitCode: 1, spec: { backoffLimit: 0 } }),
        job({ name: 'job-running', namespace, node: 'unattended', spec: { completions: 2, parallelism: 2 } }),
      ]);
      const first = await until(async () =>
        (await scene.names()).find((name) => name.startsWith('job-running')),
      );
      await scene.finish(first, 'Succeeded', 600);
      await Promise.all([jobIs('Complete', 'job-good', namespace), jobIs('Failed', 'job-bad', namespace)]);
      await until(async () => (await plane.get('Job', 'job-running', namespace)).status.succeeded === 1);

      // Times are whole seconds, so a pod that has just ended is due within one more.
      const flags = ['--strategy', strategy, '--delete-delay', '0'];
      const wanted = expected.split(' ').toSorted();
      const shorten = (name) => name.replace(/^(job-\w+)-\w+$/, '$1');
      const planned = (await rowsOf(scene, ...flags, '--dry-run'))
        .filter((row) => row.dueAt)
        .map((row) => row.name);
      expect(planned.map(shorten).toSorted()).toEqual(wanted);
      expect(await deletesBy(user, namespace)).toEqual([]);

      const gc = await controller(scene, ...flags);
      await scene.gone(...planned);
      expect((await gc.stop('SIGTERM')).code).toBe(0);
      const deletes = await deletesBy(user, namespace, wanted.length);
      expect(deletes.map(({ name }) => shorten(name)).toSorted()).toEqual(wanted);
    },
  );

  test('ownerless pods go only when -l selects them, and those of other controllers never', async () => {
    const scene = await openScene(plane);
    const map = await plane.create({
      kind: 'ConfigMap',
      metadata: { name: 'other', namespace: scene.namespace },
    });
    const owner = await scene.workflow('done', 'Succeeded');
    await scene.pod('chosen', { labels: { team: 'a' } });
    await scene.pod('unchosen', { labels: { team: 'b' } });
    await scene.pod('foreign', { labels: { team: 'a' }, owner: map });
    await scene.pod('artifact-gc', { labels: { team: 'a', [argo('component')]: 'artifact-gc' }, owner });

    expect((await run(scene, '--once')).stdout).toBe('4 pods: 4 kept\n');
    const { code, stdout } = await run(scene, '--once', '-l', 'team in (a)');
    expect([code, stdout]).toEqual([
      0,
      `deleted ${scene.namespace}/chosen: it succeeded, and the delay is 1m30s\n3 pods: 1 deleted, 2 kept\n`,
    ]);
    expect(await scene.names()).toEqual(['artifact-gc', 'foreign', 'unchosen']);
  });

  test('--dry-run says when each pod would go, or why it is kept', async () => {
    const scene = await openScene(plane);
    const podGC = { deleteDelayDuration: '2h' };
    const slow = await scene.workflow('slow', 'Succeeded', { spec: { podGC } });
    const annotations = { 'lastcall/delete-delay': '3h' };
    const slower = await scene.workflow('slower', 'Succeeded', { spec: { podGC }, annotations });
    const broken = await scene.workflow('broken', 'Succeeded', {
      spec: { podGC: { deleteDelayDuration: '2d' } },
    });
    const made = {
      plain: [await scene.pod('plain'), 90],
      argo: [await scene.pod('argo', { owner: slow }), 7200],
      owner: [await scene.pod('owner', { owner: slower }), 10_800],
      own: [
        await scene.pod('own', { owner: slower, annotations: { 'lastcall/delete-delay': '4h' } }),
        14_400,
      ],
    };
    await scene.pod('days', { owner: broken });
    await scene.pod('negative', { annotations: { 'lastcall/delete-delay': '-5s' } });
    await scene.pod('failed', { phase: 'Failed' });
    await scene.pod('running', { phase: 'Running' });

    const rows = await rowsOf(scene, '--dry-run', '-l', 'batch');
    expect(rows.filter((row) => row.dueAt).map(({ name, dueAt }) => [name, Date.parse(dueAt)])).toEqual(
      Object.entries(made).map(([name, [pod, seconds]]) => [name, finishedAtOf(pod) + (seconds + 1) * 1000]),
    );
    const { stdout } = await run(scene, '--dry-run', '-l', 'batch');
    expect(stdout).toMatch(/plain +due +now +it succeeded, and the delay is 1m30s/);
    expect(stdout).toMatch(/argo +delayed +in 1h\d+m/);
    expect(stdout).toMatch(
      /days +invalid +- +podGC.deleteDelayDuration of Workflow broken: "2d" is not a duration/,
    );
    expect(stdout).toMatch(/negative +invalid .* lastcall\/delete-delay of the pod: .* cannot be negative/);
    expect(stdout).toMatch(/failed +kept +- +it failed, and the strategy is OnPodSuccess/);
    expect(stdout).toMatch(/running +waiting +- +it has not finished/);
    expect(await scene.names()).toHaveLength(8);
  });

  test('--failed-after clears the failed pods that the strategy keeps', async () => {
    const scene = await openScene(plane);
    await scene.pod('old', { phase: 'Failed', ago: 7300 });
    await scene.pod('recent', { phase: 'Failed', ago: 3600 });
    expect(await statesOf(scene, '--once', '-l', 'batch', '--failed-after', '2h')).toEqual({
      old: 'deleted',
      recent: 'delayed',
    });
    expect(await scene.names()).toEqual(['recent']);
  });

  test("a workflow's own podGC decides which of its pods go", async () => {
    const scene = await openScene(plane);
    const labelSelector = { matchLabels: { disposable: 'yes' } };
    const picky = await scene.workflow('picky', 'Succeeded', { spec: { podGC: { labelSelector } } });
    const podGC = { strategy: 'OnWorkflowSuccess' };
    await scene.pod('inside', { owner: picky, labels: { disposable: 'yes' } });
    await scene.pod('outside', { owner: picky });
    await scene.pod('of-a-failure', { owner: await scene.workflow('failed', 'Failed', { spec: { podGC } }) });
    expect((await run(scene, '--once')).code).toBe(0);
    expect(await scene.names()).toEqual(['of-a-failure', 'outside']);
  });

  test("--once does not trust the times of a node whose clock is behind the API server's", async () => {
    const scene = await openScene(plane);
    await scene.pod('just-ended', { ago: 7200, status: { startTime: secondsAgo(7201) } });
    expect(await statesOf(scene, '--once', '-l', 'batch', '--delete-delay', '1h')).toEqual({
      'just-ended': 'delayed',
    });
  });

  test("the page's examples run, and clear a ReplicaSet's Evicted pods only when asked", async () => {
    const scene = await openScene(plane);
    const metadata = { name: 'web', namespace: scene.namespace };
    const labels = { app: 'web' };
    const template = { metadata: { labels }, spec: { containers: [{ name: 'web', image: 'web' }] } };
    const spec = { replicas: 0, selector: { matchLabels: labels }, template };
    const owner = await plane.create({ apiVersion: 'apps/v1', kind: 'ReplicaSet', metadata, spec });
    const ownerReferences = [
      { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'web', uid: owner.metadata.uid },
    ];
    for (const [name, ago, reason] of [
      ['evicted', 7200, 'Evicted'],
      ['evicted-lately', 60, 'Evicted'],
      ['crashed', 7200],
    ]) {
      // It gets its owner once it has failed, or the ReplicaSet would scale it down.
      await scene.pod(name, { phase: 'Failed', ago, status: { reason } });
      await plane.patch('Pod', { name, namespace: scene.namespace }, { metadata: { ownerReferences } });
    }

    const options = { env: { KUBECONFIG: user.kubeconfig }, fill: { batch: scene.namespace } };
    const plan = await runExample('docs/gc.md', '--dry-run', options);
    expect(plan.stdout).toMatch(/evicted +kept .* --evicted-after would delete it/);
    expect((await runExample('docs/gc.md', 'batch --once', options)).stdout).toBe('3 pods: 3 kept\n');
    const gc = startExample('docs/gc.md', '--evicted-after 1h', options);
    await scene.gone('evicted');
    expect((await gc.stop('SIGTERM')).code).toBe(0);
    expect(await scene.names()).toEqual(['crashed', 'evicted-lately']);
  });

  test('a mistyped namespace is refused, and a selector that matches nothing draws a warning', async () => {
    for (const mode of [
      ['--enable-probes-server', '--probes-server-port', `${await freePort()}`],
      ['--once'],
      ['--dry-run'],
    ]) {
      expect(await run({ namespace: 'defualt' }, ...mode)).toMatchObject({
        code: 2,
        stderr: expect.stringContaining('there is no namespace defualt'),
      });
    }
    const scene = await openScene(plane);
    await scene.pod('busy', { phase: 'Running' });
    expect((await run(scene, '--once', '-l', 'batch')).stderr).toBe('');
    expect((await run(scene, '--once', '-l', 'bacth')).stderr).toContain('has no pods that match bacth');
  });

  test('a pod is never deleted early, and with no recorded time its delay counts from first sight', async () => {
    const scene = await openScene(plane);
    await scene.pod('timeless', { ago: null });
    await scene.pod('short', { phase: 'Running' });
    const startedAt = Date.now();
    const gc = await controller(scene, '-l', 'batch', '--delete-delay', '2s');
    const finishedAt = Date.now();
    // Its node's clock is five minutes behind.
    await scene.finish('short', 'Succeeded', 300);

    const at = Object.fromEntries(
      (await deletesBy(user, scene.namespace, 2)).map((each) => [each.name, each.at]),
    );
    expect(at.timeless).toBeGreaterThanOrEqual(startedAt + 2000);
    expect(at.short).toBeGreaterThanOrEqual(finishedAt + 2000);
    await gc.stop();
  });

  test('holds keep a pod until its logs and its workflow are collected, up to --max-hold', async () => {
    const scene = await openScene(plane);
    const { namespace } = scene;
    const shipped = { 'logs.example.com/shipped': '' };
    const owner = await scene.workflow('flow', 'Succeeded', {
      labels: { [argo('workflow-archiving-status')]: 'Pending' },
    });
    await scene.pod('held', { ago: 86_400, annotations: shipped });
    await scene.annotate('held', { 'lastcall/hold': 'debugging' });
    await scene.pod('unshipped');
    await scene.pod('unarchived', { owner, annotations: shipped });
    const overstayer = await scene.pod('overstayer', { ago: 3600 + 90 - 2 });
    const port = await freePort();
    const serving = ['--enable-prometheus-server', '--prometheus-server-port', `${port}`];
    const gc = await controller(
      scene,
      '-l',
      'batch',
      '--wait-for-annotation',
      'logs.example.com/shipped',
      ...serving,
    );

    await gc.said(
      'deleted because --max-hold has passed, although it lacks the annotation logs.example.com/shipped',
    );
    const [{ at }] = await deletesBy(user, namespace, 1);
    expect(at).toBeGreaterThanOrEqual(finishedAtOf(overstayer) + 3_690_000);
    const metrics = async () => (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
    await until(async () => (await metrics()).includes('lastcall_gc_pods{state="held"} 3'));
    expect(await scene.names()).toEqual(['held', 'unarchived', 'unshipped']);

    await scene.annotate('held', { 'lastcall/hold': null });
    await scene.annotate('unshipped', shipped);
    const archived = { metadata: { labels: { [argo('workflow-archiving-status')]: 'Archived' } } };
    await plane.patch(WORKFLOW, { name: 'flow', namespace }, archived);
    await scene.gone('held', 'unarchived', 'unshipped');
    await until(async () => (await metrics()).includes('lastcall_gc_deleted_total 4'));
    await gc.stop();
  });

  test('a pod stays until its owner has recorded it, and keeps the finalizers of others', async () => {
    const scene = await openScene(plane);
    const { namespace } = scene;
    const owner = await scene.workflow('flow', 'Running');
    await scene.pod('labelled-later', { owner, recorded: false });
    await scene.pod('never-labelled', { owner, recorded: false });
    await scene.pod('capturing', { owner, finalizers: [argo('status')] });
    await scene.pod('guarded', { owner, finalizers: ['example.com/audit'] });
    const gc = await controller(scene, '--max-hold', '0');
    await gc.said(`pod=${namespace}/guarded`);
    expect(await scene.names()).toHaveLength(4);

    await plane.patch(
      'Pod',
      { name: 'labelled-later', namespace },
      { metadata: { labels: { [argo('completed')]: 'true' } } },
    );
    await scene.gone('labelled-later');
    expect(await scene.names()).toContain('never-labelled');
    await plane.patch(WORKFLOW, { name: 'flow', namespace }, workflowState('Succeeded'));
    await scene.gone('never-labelled');
    await gc.stop();
    const left = (await plane.list('Pod', { namespace })).map(({ metadata }) => [
      metadata.finalizers,
      'deletionTimestamp' in metadata,
    ]);
    expect(left).toEqual([
      [[argo('status')], false],
      [['example.com/audit'], true],
    ]);
    expect(await deletesBy(user, namespace, 3)).toHaveLength(3);
  });

  test('retrying a workflow calls off the deletes that its end had set', async () => {
    const scene = await openScene(plane);
    const target = { name: 'flow', namespace: scene.namespace };
    const annotations = { 'lastcall/delete-delay': '1h' };
    await scene.pod('step', { owner: await scene.workflow('flow', 'Failed', { annotations }) });
    const gc = await controller(
      scene,
      '-l',
      'batch',
      '--strategy',
      'OnWorkflowCompletion',
      '--delete-delay',
      '1s',
    );
    const { metadata, status } = workflowState('Running');
    await plane.patch(WORKFLOW, target, { metadata: { ...metadata, annotations: null }, status });
    await scene.pod('witness', { ago: 0 });
    await scene.gone('witness');

    const endedAt = Date.now();
    await plane.patch(WORKFLOW, target, workflowState('Succeeded', 0));
    const [, step] = await deletesBy(user, scene.namespace, 2);
    expect(step.at).toBeGreaterThanOrEqual(endedAt + 1000);
    await gc.stop();
  });

  test("deleting a Job's pods changes neither its counts nor its retries", async () => {
    const scene = await openScene(plane);
    const common = { namespace: scene.namespace, node: 'node' };
    const gc = await controller(scene, '--strategy', 'OnPodCompletion', '--delete-delay', '0');
    await plane.createAll([
      job({ name: 'many', ...common, runMs: 100, spec: { completions: 6, parallelism: 2 } }),
      job({ name: 'failing', ...common, exitCode: 1, spec: { backoffLimit: 1 } }),
    ]);
    const [many, failing] = await Promise.all([
      jobIs('Complete', 'many', scene.namespace),
      jobIs('Failed', 'failing', scene.namespace),
    ]);
    const deletes = await deletesBy(user, scene.namespace, 8);
    await gc.stop();

    expect([many.succeeded, many.failed, failing.succeeded, failing.failed]).toEqual([
      6,
      undefined,
      undefined,
      2,
    ]);
    const runs = kubelet.records.filter((each) => each.namespace === scene.namespace);
    expect([runs.length, deletes.length]).toEqual([8, 8]);
    // The Job controller waits 10 s before the first retry, counted from a time in whole seconds.
    const [attempt, retry] = runs.filter(({ name }) => name.startsWith('failing'));
    expect(retry.startedAt - attempt.endedAt).toBeGreaterThanOrEqual(9000);
  });

  test('--grace-period reaches the delete, and delays nothing', async () => {
    const scene = await openScene(plane);
    const { metadata } = await scene.pod('done');
    const { stderr } = await run(scene, '--once', '-l', 'batch', '--grace-period', '3600');
    expect(await scene.names()).toEqual([]);
    expect(stderr).toContain('--grace-period delays nothing for a finished pod: the wait is --delete-delay');
    const [{ body }] = await deletesBy(user, scene.namespace, 1);
    expect(body).toMatchObject({ gracePeriodSeconds: 3600, preconditions: { uid: metadata.uid } });
  });

  test("warns when Argo's own collector would delete first", async () => {
    const scene = await openScene(plane);
    const owner = await scene.workflow('eager', 'Running', {
      spec: { podGC: { strategy: 'OnPodCompletion' } },
    });
    const annotations = { [argo('pod-gc-strategy')]: 'OnPodCompletion/7s' };
    await Promise.all(['a', 'b'].map((name) => scene.pod(name, { owner, annotations, recorded: false })));
    const warning = "Argo's own GC (OnPodCompletion, after 7s) can delete";
    expect((await run(scene, '--dry-run')).stderr.split(warning)).toHaveLength(2);
    const gc = await controller(scene);
    await gc.said(warning);
    expect((await gc.stop()).stderr.split(warning)).toHaveLength(2);
  });

  test('deletes are paced, oldest first, with one request each', async () => {
    const scene = await openScene(plane);
    const names = Array.from({ length: 12 }, (_, index) => `pod-${index}`);
    await Promise.all(names.map((name, index) => scene.pod(name, { ago: 9000 - 100 * index })));
    const startedAt = Date.now();
    const rows = await rowsOf(scene, '--once', '-l', 'batch', '--rate', '8');
    const deletes = await deletesBy(user, scene.namespace, 12);
    expect(rows.map(({ name, state }) => [name, state])).toEqual(names.map((name) => [name, 'deleted']));
    expect(deletes).toHaveLength(12);
    expect(deletes.at(-1).at - startedAt).toBeGreaterThanOrEqual((11 / 8) * 1000);
  });

  test('names a missing permission, and keeps the pods whose owner it cannot read', async () => {
    const scene = await openScene(plane);
    await scene.pod('step', { owner: await scene.workflow('flow', 'Succeeded') });
    const as = async (name, rules) => ['--kubeconfig', (await plane.addUser(name, rules)).kubeconfig];
    const refused = await run(scene, ...(await as('nobody', [])));
    expect([refused.code, refused.stderr]).toEqual([
      1,
      expect.stringContaining('resources: ["pods"], verbs: ["list"]'),
    ]);
    const readers = GC_RULES.map((rule) => ({ ...rule, verbs: ['list'] }));
    const reader = await run(scene, '--once', ...(await as('reader', readers)));
    expect([reader.code, reader.stdout]).toEqual([
      1,
      expect.stringContaining('resources: ["pods"], verbs: ["delete"]'),
    ]);

    const gc = await controller(scene, ...(await as('pods-only', GC_RULES.slice(0, 1))));
    await gc.said('cannot read Workflows, so their pods are kept');
    await gc.stop();
    expect(await scene.names()).toEqual(['step']);
  });
});

describe.concurrent('lastcall gc refuses to start', () => {
  test.for([
    ['', '-n NAMESPACE, or -A'],
    ['-A -n a', 'cannot be used with'],
    ['-n=', 'a namespace is one name'],
    ['-A --delete-delay=-5s', 'cannot be negative'],
    ['-A --max-hold 2d', 'no unit for days'],
    ['-A --strategy Never', 'one of OnPodCompletion, OnPodSuccess'],
    ['-A --selector=', 'it is empty'],
    ['-A -l a=b=c', 'not a label requirement'],
    ['-A --rate 0', 'or "unlimited"'],
  ])('with "%s"', async ([args, complaint]) => {
    const { code, stderr } = await lastcall(['gc', ...args.split(' ').filter(Boolean)]);
    expect([code, stderr]).toEqual([2, expect.stringContaining(complaint)]);
  });
});
