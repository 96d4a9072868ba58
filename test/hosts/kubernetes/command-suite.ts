import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'vitest';
import stored from '../../core/stored-v1.json' with { type: 'json' };
import { examplesOf, runExample } from '../../docs/examples.ts';
import { scratchFolder, until } from '../../support/processes.ts';
import { fewestServing, GAP, LEAST_RULES } from './bed.ts';

const EMPTY_DIR = { volumes: [{ name: 'scratch', emptyDir: {} }] };

export function commandSuite(bed) {
  test('moves pods one at a time behind their budget, with no request wasted', async ({ expect }) => {
    const scene = await bed.scene();
    await scene.deployment('web', { replicas: 4, startMs: 300 });
    await scene.pdb('web', 4, { maxUnavailable: 1 });
    await scene.addSpare();
    const report = join(scratchFolder(), 'drain.html');
    const { code, stdout, stderr } = await scene.drain('--report', report, '--no-replace-first').exited;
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
      expect(body.deleteOptions.preconditions.uid).toBe(bed.kubelet.recordOf(name).uid);
    }
  });

  test('ends only when each pod has gone, and its timeline shows the slow one', async ({ expect }) => {
    const scene = await bed.scene();
    await Promise.all([scene.deployment('quick', { replicas: 3 }), scene.pod('slow', { exitMs: 2000 })]);
    await scene.addSpare();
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
    const scene = await bed.scene();
    await scene.pod('slow', { exitMs: 200_000, graceSeconds: 300 });
    await Promise.all([scene.pod('quick'), scene.pod('over', { runMs: 0, count: 0 })]);
    await until(async () => (await scene.pods('over'))[0].status.phase === 'Succeeded');
    const drain = scene.drain('--force');
    await Promise.all([drain.said('quick: done'), drain.said('slow: stopping')]);
    const { code, stderr } = await drain.stop('SIGINT');
    expect(code).toBe(1);
    expect(stderr).toMatch(
      /was interrupted.*\n {2}pod \S+\/slow: stopping[^\n]+\nRun this again.*--undo.*\n$/,
    );
    expect(await scene.pods('over')).toHaveLength(1);

    const timedOut = await scene.drain('--timeout', '1s', '-o', 'json').exited;
    expect([timedOut.code, JSON.parse(timedOut.stdout).outcome]).toEqual([1, 'timeout']);
  });

  test('refuses to lose ownerless pods or emptyDir data, before it cordons', async ({ expect }) => {
    const scene = await bed.scene();
    await Promise.all([scene.pod('bare'), scene.deployment('cache', { ...GAP, podSpec: EMPTY_DIR })]);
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
    const scene = await bed.scene();
    const mirror = { node: scene.node, annotations: { 'kubernetes.io/config.mirror': 'x' } };
    await Promise.all([
      scene.daemonSet('logs'),
      scene.pod('static', { ...mirror, podSpec: { automountServiceAccountToken: false } }),
      scene.deployment('stays'),
      scene.deployment('goes', GAP),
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

  test('--dry-run prints the plan and what would block for ever, and writes nothing', async ({ expect }) => {
    const scene = await bed.scene();
    await Promise.all([scene.deployment('lone'), scene.deployment('free'), scene.daemonSet('logs')]);
    await scene.pdb('lone', 1, { minAvailable: 1 });
    const { code, stdout } = await scene.drain('--dry-run=client', '--no-replace-first').exited;
    expect(code).toBe(1);
    expect(stdout).toMatch(/stop +evict +pod \S+\/free-/);
    expect(stdout).toMatch(/leave +pod \S+\/logs-/);
    expect(stdout).toMatch(/free-\S+: its workload will have no Ready pod.*replace first is turned off/);
    expect(stdout).toMatch(/until somebody steps in:\n.*lone-.*never allows an eviction.*--no-replace-first/);

    const usual = await scene.drained('--dry-run');
    expect([usual.code, usual.result.steps.map(({ action }) => action)]).toEqual([
      0,
      ['replace', 'replace', 'leave'],
    ]);

    const dying = await scene.drained('--dry-run', '--deadline', '10m', '--no-replace-first');
    expect({ code: dying.code, stuck: dying.result.stuck }).toEqual({ code: 0, stuck: [] });
    expect(dying.result.steps).toContainEqual(
      expect.objectContaining({ kind: 'disruption-budget', lastResortMs: 560_000 }),
    );
    expect(dying.result.steps).toContainEqual(expect.objectContaining({ phase: 'linger', kind: 'logs' }));
    expect(scene.writes()).toEqual([]);
  });

  test('warns of a lasting blocker first, and goes on once somebody lifts it', async ({ expect }) => {
    const scene = await bed.scene();
    await scene.deployment('lone', GAP);
    await scene.pdb('lone', 1, { minAvailable: 1 });
    const drain = scene.drain();
    await until(() => scene.evictions().length > 0);
    await drain.said('will be blocked');
    expect(drain.stderr).toMatch(/^warning: the drain of node \S+ will be blocked/);
    await bed.plane.remove('PodDisruptionBudget', { name: 'lone', namespace: scene.namespace });
    expect((await drain.exited).code).toBe(0);
    expect(scene.evictions().map(({ code }) => code)).toEqual([429, 201]);
  });

  test('--deadline deletes a blocked pod at the last resort, with its own grace', async ({ expect }) => {
    const scene = await bed.scene();
    await scene.deployment('db', { ...GAP, graceSeconds: 2 });
    await scene.pdb('db', 1, { maxUnavailable: 0 });
    const { code, result } = await scene.drained('--deadline', '16s');
    expect({ code, forced: result.forced }).toEqual({ code: 1, forced: 1 });
    const { startedAt, deadlineMs } = result.timeline;
    expect(scene.records('db')[0].sigtermAt).toBeGreaterThanOrEqual(
      Date.parse(startedAt) + deadlineMs - 12_005,
    );
    expect(scene.records('db')[0]).toMatchObject({ graceSeconds: 2, killed: false });
  });

  test('--no-last-resort lets the deadline pass, and --disable-eviction asks no budget', async ({
    expect,
  }) => {
    const scene = await bed.scene();
    await scene.deployment('db', GAP);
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
    const scene = await bed.scene();
    await Promise.all([scene.pod('batch', { runMs: 600_000 }), scene.job('other', { runMs: 600_000 })]);
    const drain = scene.drain('--wait-for', 'app=batch', '--force', '--evict-jobs');
    await drain.said(/other-\S+: done/);
    await scene.pod('late', { node: scene.node, count: 0 });
    await until(() => scene.evictions().some(({ name }) => name === 'late'));
    const target = { name: 'batch', namespace: scene.namespace, subresource: 'status' };
    await bed.plane.patch('Pod', target, { status: { phase: 'Succeeded' } });
    const { code, stdout } = await drain.exited;
    expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringContaining('finishing its work') });
    expect(scene.records('batch')[0].sigtermAt).toBeUndefined();
  });

  test('a pod that tolerates the cordon is not evicted for ever', async ({ expect }) => {
    const scene = await bed.scene();
    await scene.deployment('sticky', { podSpec: { tolerations: [{ operator: 'Exists' }] } });
    await scene.pod('holder');
    const drain = scene.drain('--wait-for', 'app=holder');
    await drain.said('it tolerates the cordon, and came straight back');
    await bed.plane.remove('Pod', { name: 'holder', namespace: scene.namespace });
    expect((await drain.exited).code).toBe(0);
    expect(scene.evictions()).toHaveLength(2);
  });

  test('--selector cordons every node first, and the nodes share a budget', async ({ expect }) => {
    const scene = await bed.scene();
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
    await scene.running('web', 4);
    expect(scene.records('web')).toHaveLength(8);
    expect((await scene.start([...selector, '--undo']).exited).code).toBe(0);
    expect((await scene.nodeObject()).spec.unschedulable).toBeUndefined();
  });

  test('by hand a Job finishes first, and a marked server is evicted with a warning', async ({ expect }) => {
    const scene = await bed.scene();
    const annotations = { 'karpenter.sh/do-not-disrupt': 'true' };
    const [[{ metadata }]] = await Promise.all([
      scene.job('batch', { runMs: 600_000, annotations }),
      scene.deployment('server', { annotations }),
    ]);
    await scene.addSpare();
    const hasty = await scene.drained('--dry-run', '--evict-jobs');
    expect(hasty.result.warnings).toContainEqual(expect.stringMatching(/batch-\S+: it is marked/));
    const drain = scene.drain();
    await drain.said(/server-\S+: done/);
    await bed.plane.patch('Pod', { ...metadata, subresource: 'status' }, { status: { phase: 'Succeeded' } });
    const { code, stderr } = await drain.exited;
    expect([code, scene.records('batch')[0].sigtermAt]).toEqual([0, undefined]);
    expect(stderr).toMatch(/^warning: pod \S+server-\S+: it is marked karpenter/);
  });

  test('--max-nodes cordons all, empties one at a time, and ends with a summary by workload', async ({
    expect,
  }) => {
    const scene = await bed.scene();
    const { metadata: second } = await scene.addSpare('second');
    await scene.deployment('web', { replicas: 2 });
    await Promise.all(
      [scene.node, second.name].map((node) => scene.pod(`on-${node}`, { node, exitMs: 500 })),
    );
    await scene.addSpare();
    const { code, stdout } = await scene.start([scene.node, second.name, '--max-nodes', '1', '--force'])
      .exited;
    expect([
      code,
      ...scene
        .writes()
        .slice(0, 2)
        .map(({ resource }) => resource),
    ]).toEqual([0, 'nodes', 'nodes']);
    expect(scene.records(`on-${second.name}`)[0].sigtermAt).toBeGreaterThanOrEqual(
      scene.records(`on-${scene.node}`)[0].endedAt,
    );
    expect(stdout).toMatch(/FEWEST READY\nDeployment \S+\/web +2 +\d +0 +1 of 2\n$/);
    expect(stdout).not.toContain('cordoning');
  });

  test("kubectl's global flags are accepted, and those that choose the login count", async ({ expect }) => {
    const scene = await bed.scene();
    const usual = ['--request-timeout=20s', '-n', 'other', '-v=6', '--v', '2', '--insecure-skip-tls-verify'];
    expect(await scene.drain('--dry-run', ...usual).exited).toMatchObject({ code: 0, stderr: '' });
    const { code, stderr } = await scene.drain('--dry-run', '--token', 'wrong').exited;
    expect([code, stderr]).toEqual([1, expect.stringMatching(/401|Unauthorized/)]);
    const impersonated = await scene.drain('--dry-run', '--as', 'nobody').exited;
    expect([impersonated.code, impersonated.stderr]).toEqual([1, expect.stringContaining('nobody')]);
  });

  test('--undo refuses a node that is under notice', async ({ expect }) => {
    const { metadata } = stored['node-scale-in-pdb'];
    const scene = await bed.scene({ annotations: metadata.annotations });
    const { code, stderr } = await scene.drain('--undo').exited;
    expect([code, stderr, scene.writes()]).toEqual([1, expect.stringContaining('has a scale-in notice'), []]);
    expect((await scene.drain('--undo', '--force').exited).code).toBe(0);
  });

  test.for(['docs/drain.md', 'docs/timeline.md', 'docs/troubleshooting.md'])(
    'the drains of %s run as written',
    async (page, { expect }) => {
      const scene = await bed.scene();
      await scene.deployment('web');
      await scene.addSpare();
      const names = ['node-a', 'ip-10-0-1-7', 'NODE'].map((name) => [name, scene.node]);
      const fill = { ...Object.fromEntries(names), 'pool=old': `kubernetes.io/hostname=${scene.node}` };
      const options = { fill, env: { KUBECONFIG: scene.user.kubeconfig } };
      for (const { command } of examplesOf(page).filter((each) =>
        each.command.startsWith('lastcall drain'),
      )) {
        expect({ command, ...(await runExample(page, command, options)) }).toMatchObject({
          command,
          code: 0,
        });
      }
      expect(scene.records('web')[0].endedAt).toBeDefined();
    },
  );

  test('an unknown node is named, and none of the others is touched', async ({ expect }) => {
    const scene = await bed.scene();
    const { code, stderr } = await scene.drain('nowhere').exited;
    expect({ code, stderr }).toEqual({
      code: 2,
      stderr: expect.stringContaining('node "nowhere" was not found'),
    });
    expect(scene.writes()).toEqual([]);
  });

  test('without leave to read budgets it says so, and retries on a timer', async ({ expect }) => {
    const scene = await bed.scene({ rules: LEAST_RULES.slice(0, 3) });
    await scene.deployment('web', { replicas: 2, startMs: 200 });
    await scene.pdb('web', 2, { maxUnavailable: 1 });
    await scene.addSpare();
    const { code, stderr } = await scene.drain().exited;
    expect(code).toBe(0);
    expect(stderr).toMatch(/warning: refused evictions will be retried on a timer.*poddisruptionbudgets/);
  });
}
