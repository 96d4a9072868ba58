import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parseQueueUrl } from '../../src/clouds/aws/api/queue-url.ts';
import { parseAgentSettings } from '../support/agent-settings.ts';
import { rbacNeeds } from '../../src/doctor/permissions.ts';
import { checkPermissions } from '../../src/doctor/start-up.ts';
import { systemClock } from '../../src/lib/time/clock.ts';
import { HOUR, MINUTE } from '../../src/lib/time/duration.ts';
import { servedCloud } from '../clouds/aws/support.ts';
import { startControlPlane } from '../beds/control-plane.ts';
import { node, pod } from '../beds/kubelet-workloads.ts';
import { startNomad } from '../beds/nomad.ts';
import { missing } from '../beds/programs.ts';
import { recordingLogger } from '../support/logger.ts';
import { deniedByTemplate } from '../support/policy.ts';
import { lastcall, until } from '../support/processes.ts';

const QUEUE = ['--queue-url', 'https://sqs.eu-west-1.amazonaws.com/111122223333/lastcall'];
const HOOK = { name: 'drain', timeoutMs: HOUR };

async function doctor({ server }, args) {
  const { code, stdout, stderr } = await lastcall(['doctor', '-o', 'json', ...args], { env: server.env });
  expect(stderr).toBe('');
  const { findings, checked } = JSON.parse(stdout);
  const problems = findings.filter(({ severity }) => severity !== 'info');
  return { code, checked, problems, summary: problems.map((f) => `${f.severity} ${f.rule} ${f.object}`) };
}

describe.skipIf(missing('kubernetes'))('in a cluster', () => {
  let plane, agent;
  const rulesFor = (args, keep = () => true) =>
    rbacNeeds(parseAgentSettings(args, {}))
      .flatMap(({ grants }) => grants)
      .filter(keep)
      .map(({ group, resource, verb }) => ({ apiGroups: [group], resources: [resource], verbs: [verb] }));

  beforeAll(async () => {
    plane = await startControlPlane({ controllers: false, scheduler: false });
    agent = await plane.addUser('agent', rulesFor(QUEUE));
    const owner = { apiVersion: 'apps/v1', kind: 'StatefulSet', name: 'db', uid: 'db', controller: true };
    const db = (name) =>
      pod({ name, node: 'n1', graceSeconds: 10_800, metadata: { ownerReferences: [owner] } });
    await plane.createAll([
      ...[1, 2, 3, 4].map((index) => node({ name: `n${index}`, instanceId: `i-${index}` })),
      db('db-0'),
      db('db-1'),
      pod({ name: 'web', node: 'n1', graceSeconds: 30 }),
    ]);
  });
  afterAll(() => plane?.stop());

  /** Each node's instance is in a group of its own, which is sound but for what is given. */
  async function cloudWith(context, ...groups) {
    const served = await servedCloud(context);
    for (const index of [1, 2, 3, 4]) {
      const group = { name: `g${index}`, hooks: [HOOK], ...groups[index - 1] };
      served.cloud.groups.add(group);
      served.cloud.groups.addInstance(group.name, { id: `i-${index}` });
    }
    const run = (args = [], { kubeconfig } = agent) =>
      doctor(served, [...QUEUE, '--kubeconfig', kubeconfig, ...args]);
    return { ...served, run };
  }

  test('a sound set-up passes, and nothing is changed, even in the middle of a scale-in', async (context) => {
    const { cloud, run } = await cloudWith(context);
    cloud.groups.scaleIn('i-1');
    const before = structuredClone([cloud.changes, cloud.hooks.actions, cloud.queue.messages]);
    const { code, problems, checked } = await run();
    expect({ code, problems }).toEqual({ code: 0, problems: [] });
    expect(checked.join()).toBe(
      'RBAC,nodes,IAM,instances,group g1,group g2,group g3,group g4,queue lastcall,pods',
    );
    expect([cloud.changes, cloud.hooks.actions, cloud.queue.messages]).toEqual(before);
    expect(deniedByTemplate(cloud.calls)).toEqual([]);
    await until(async () => (await agent.requests()).some(({ resource }) => resource === 'pods'));
    const writes = (await agent.requests()).filter(({ verb }) => !['get', 'list'].includes(verb));
    expect(new Set(writes.map(({ resource }) => resource))).toEqual(new Set(['selfsubjectaccessreviews']));
  });

  test('finds each fault of the groups, the queue and the pods, with its cure', async (context) => {
    const { cloud, run } = await cloudWith(
      context,
      { hooks: [{ name: 'drain', timeoutMs: MINUTE }] },
      { name: "it's mine", hooks: [] },
      { tags: {} },
      { hooks: [HOOK, { name: 'backup' }] },
    );
    cloud.queue.retentionMs = 5 * MINUTE;
    const { code, summary, problems } = await run(['--heartbeat-interval', '120']);
    expect(code).toBe(1);
    expect(summary).toEqual([
      'error managed-tag group g3',
      "error no-hook group it's mine",
      'error hook-not-ours group g4',
      'error grace-outlasts-hook StatefulSet default/db',
      'warning heartbeat-interval group g1',
      'warning queue-retention queue lastcall',
    ]);
    expect(problems[1].fix).toContain(String.raw`--auto-scaling-group-name 'it'\''s mine' `);
    expect(problems[3].message).toContain('3h outlasts the hold of 1h40m');
    expect(problems[3].fix).toMatch(/--lifecycle-hook-name drain --heartbeat-timeout 110$/);
    expect((await run(['--hook-name', 'drain', '--check-tag-before-draining=false'])).summary).toEqual([
      "error no-hook group it's mine",
      'error grace-outlasts-hook StatefulSet default/db',
      'warning queue-retention queue lastcall',
    ]);
  });

  test("under aws-node-termination-handler's policy, names each loss and what it could not check", async (context) => {
    const { cloud, run } = await cloudWith(context);
    const lacking = [
      'RecordLifecycleActionHeartbeat',
      'DescribeAutoScalingGroups',
      'DescribeLifecycleHooks',
      'DescribeScalingActivities',
    ];
    for (const action of [
      ...lacking.map((name) => `autoscaling:${name}`),
      'elasticloadbalancing',
      'sqs:GetQueueAttributes',
    ]) {
      cloud.fail(action, 'denied');
    }
    const { code, problems, checked } = await run();
    expect(code).toBe(0);
    const fixes = problems.map(({ fix }) => fix).join('\n');
    for (const action of [...lacking, 'DescribeTargetHealth', 'GetQueueAttributes'])
      expect(fixes).toContain(action);
    expect(checked).not.toContain('group g1');
  });

  test('finds missing RBAC, for the current login or a named service account', async (context) => {
    const { run } = await cloudWith(context);
    const rules = rulesFor(QUEUE, ({ resource }) => !['pods/eviction', 'services'].includes(resource));
    const own = await run([], await plane.addUser('weak', rules));
    expect(own.problems).toMatchObject([
      {
        severity: 'error',
        fix: 'add to the ClusterRole: {apiGroups: [""], resources: [pods/eviction], verbs: [create]}',
      },
      { severity: 'warning', message: expect.stringContaining('RBAC denies list, watch on services') },
    ]);
    const named = await run(['--service-account', 'default/default'], plane);
    expect(named.problems.map(({ fix }) => fix).join()).toMatch(
      /a Role in the namespace default: .*leases.*--lease-name/,
    );
    expect((await run(['--service-account', 'default/mistyped'], plane)).problems).toMatchObject([
      { severity: 'error', message: 'there is no service account default/mistyped' },
    ]);
  });

  test('finds that a pod asks to be replaced first, and that RBAC forbids it', async (context) => {
    const { run } = await cloudWith(context);
    const annotate = (value) =>
      plane.patch(
        'Pod',
        { name: 'web', namespace: 'default' },
        { metadata: { annotations: { 'lastcall/replace-first': value } } },
      );
    const without = ['--no-replace-first'];
    const user = await plane.addUser('evicts-only', rulesFor([...QUEUE, ...without]));
    expect((await run(without, user)).problems).toEqual([]);
    await annotate('true');
    context.onTestFinished(() => annotate(null));
    expect((await run(without, user)).problems).toMatchObject([
      { severity: 'warning', message: expect.stringMatching(/patch on pods.*lastcall\/replace-first/) },
    ]);
  });

  test('finds the pods that replace-first has left detached, with or without their label', async (context) => {
    const { run } = await cloudWith(context);
    const detached = (name, agoMs, labels) => {
      const record = { hash: 'h', replicaSet: 'api-h', replicaSetUid: 'u', at: Date.now() - agoMs, ready: 1 };
      const annotations = { 'lastcall/replacing': JSON.stringify(record) };
      return pod({ name, node: 'n2', graceSeconds: 0, metadata: { annotations, labels } });
    };
    const label = { 'lastcall/detached': 'true' };
    const pods = [detached('new', HOUR, label), detached('old', HOUR), detached('moving', MINUTE, label)];
    await plane.createAll(pods);
    context.onTestFinished(() =>
      Promise.all(pods.map(({ metadata: { name } }) => plane.remove('Pod', { name, namespace: 'default' }))),
    );
    const { problems } = await run(['--pod-termination-grace-period', '30']);
    expect(problems).toMatchObject([
      { rule: 'detached-pod', object: 'Pod default/new', message: expect.stringContaining('1h ago') },
      {
        rule: 'detached-pod',
        object: 'Pod default/old',
        fix: expect.stringContaining('lastcall drain n2 --undo'),
      },
    ]);
  });

  test('the wrong account and a missing queue are errors', async (context) => {
    const args = ['--queue-url', `${QUEUE[1]}-2`, '--kubeconfig', agent.kubeconfig];
    const { summary } = await doctor(await servedCloud(context), args);
    expect(summary).toEqual(['error unknown-instance instances', 'error unreachable queue lastcall-2']);
  });

  describe("the agent's start-up", () => {
    async function startUp(context, user, ...faults) {
      const { cloud, signal } = await cloudWith(context, {}, { hooks: [] });
      for (const fault of faults) cloud.fail(...fault);
      const log = recordingLogger(systemClock);
      const parts = {
        cluster: { client: user.client, namespace: 'default' },
        cloud: { aws: cloud.aws, queue: parseQueueUrl(QUEUE[1]) },
        log,
      };
      const check = (instanceId = 'i-1', args = []) =>
        checkPermissions(
          { ...parts, settings: parseAgentSettings([...QUEUE, ...args], {}), instanceIds: [instanceId] },
          signal,
        );
      return { check, lines: () => log.entries.map(({ msg }) => msg), cloud };
    }

    test('goes on without an optional permission, with one line for it', async (context) => {
      const { check, lines } = await startUp(context, agent, [
        'autoscaling:RecordLifecycleActionHeartbeat',
        'denied',
      ]);
      await check();
      expect(lines()).toEqual([
        expect.stringMatching(
          /^in group g1, IAM denies autoscaling:Record.*only the hook's own timeout: add to/,
        ),
      ]);
    });

    test('stops with every required rule that is missing', async (context) => {
      const user = await plane.addUser(
        'blind',
        rulesFor(QUEUE, ({ verb }) => verb !== 'delete'),
      );
      const { check } = await startUp(context, user, ['sqs:DeleteMessage', 'denied']);
      await expect(check()).rejects.toThrow(
        /resources: \[pods\], verbs: \[delete\].*\n.*"Action":\["sqs:DeleteMessage"\]/,
      );
    });

    test('needs to complete hooks only in a group that has one, and never in a dry run', async (context) => {
      const { check, cloud } = await startUp(context, agent, [
        'autoscaling:CompleteLifecycleAction',
        'denied',
      ]);
      await check('i-1', ['--dry-run']);
      expect(cloud.calls.filter(({ call }) => !call.includes(':Describe'))).toEqual([]);
      await check('i-2');
      await expect(check('i-1')).rejects.toThrow('no hook can be completed');
    });

    test('is not stopped by an outage', async (context) => {
      const { check, lines } = await startUp(context, agent, ['ec2', 'error']);
      await check();
      expect(lines()).toEqual([expect.stringContaining('cannot check permissions')]);
    });
  });
});

test('a plain VM: its metadata and its hook, in words', async (context) => {
  const { cloud, server } = await servedCloud(context);
  cloud.groups.add({ name: 'api', hooks: [HOOK] });
  const url = server.metadataUrl(cloud.groups.addInstance('api'));
  const { code, stdout } = await lastcall(
    ['doctor', '--metadata-url', url, '--hook-name', 'dren', '--', 'true'],
    { env: { ...server.env, NO_COLOR: '1' } },
  );
  expect(code).toBe(1);
  expect(stdout).toBe(`error group api [hook-not-ours]
  none of its termination hooks (drain) is named dren, so none is held or completed
  fix: pass --hook-name with the one that is for lastcall

Checked: command, instance metadata, IAM, instances, group api.
1 error, 0 warnings.
`);
});

test('a plain VM that names no hook can do without AWS', async (context) => {
  const served = await servedCloud(context);
  const url = served.server.metadataUrl(served.cloud.ec2.add());
  const { code, summary } = await doctor(served, [
    '--metadata-url',
    url,
    '--aws-endpoint',
    'http://127.0.0.1:1',
    '--',
    'true',
  ]);
  expect({ code, summary }).toEqual({ code: 0, summary: ['warning unreachable IAM'] });
});

test('an optional action that gets no answer does not stop the other checks', async (context) => {
  const served = await servedCloud(context);
  served.cloud.fail('elasticloadbalancing:DescribeLoadBalancerAttributes', 'error');
  const { checked, summary } = await doctor(served, QUEUE);
  expect(summary).toEqual(['error unreachable RBAC', 'warning unchecked IAM']);
  expect(checked).toContain('queue lastcall');
});

test("a plain VM's command must exist", async (context) => {
  const served = await servedCloud(context);
  const url = served.server.metadataUrl(served.cloud.ec2.add());
  const { problems } = await doctor(served, ['--metadata-url', url, '--', 'no-such-program', 'stop']);
  expect(problems).toMatchObject([
    { rule: 'command', fix: expect.stringContaining('"no-such-program" on PATH') },
  ]);
});

test('what cannot be reached is an error, never a pass', async (context) => {
  const { code, checked, summary } = await doctor(await servedCloud(context), [
    ...QUEUE,
    '--aws-endpoint',
    'http://127.0.0.1:1',
  ]);
  expect({ code, checked, summary }).toEqual({
    code: 1,
    checked: [],
    summary: ['error unreachable RBAC', 'error unreachable IAM'],
  });
});

test.skipIf(missing('nomad'))("Nomad: its nodes' groups", async (context) => {
  const [served, nomad] = [await servedCloud(context), await startNomad({ clients: 1 })];
  context.onTestFinished(() => nomad.stop());
  served.cloud.groups.add({ name: 'clients' });
  served.cloud.groups.addInstance('clients', { id: nomad.nodes[0].instanceId });
  const { summary } = await doctor(served, [...QUEUE, '--nomad-address', nomad.address]);
  expect(summary).toEqual(['error no-hook group clients']);
});
