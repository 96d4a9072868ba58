import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:https';
import { delimiter, join } from 'node:path';
import { describe, expect } from 'vitest';
import manifest from '../../../package.json' with { type: 'json' };
import { withCluster } from '../../cli/agent/bed.ts';
import { pod, UNTIL_TOLD } from '../../beds/kubelet-workloads.ts';
import { missing, program } from '../../beds/programs.ts';
import { CHART } from '../../deploy/chart.ts';
import { addChartUser } from '../../deploy/permissions.ts';
import { freePort, ROOT, scratchFolder, start, until } from '../../support/processes.ts';
import { launchOnNode, startOnNode } from './on-node.ts';
import { startReceiver } from './receiver.ts';

const HOUR = 3_600_000;
const EXCLUSION = 'node.kubernetes.io/exclude-from-external-load-balancers';

/** A machine with one pod on it. */
async function occupied(bed, { group = { hooks: [] }, ...options } = {}) {
  bed.addGroup(group);
  const machine = await bed.addMachine();
  const [web] = await bed.deploy('web', 1, pod({ name: 'web', ...bed.here, ...options }));
  const taints = async () =>
    ((await bed.nodeOf(machine)).spec.taints ?? []).map(({ key, effect }) => `${key}:${effect}`);
  const restored = () =>
    until(async () => {
      const { spec, metadata } = await bed.nodeOf(machine);
      const marks = [
        spec.unschedulable,
        spec.taints,
        Object.keys(metadata.labels).find((key) => key === EXCLUSION || key.startsWith('aws-node-')),
        metadata.annotations?.['lastcall/termination'],
      ];
      return marks.every((mark) => mark === undefined);
    });
  return { machine, web, taints, restored };
}

describe.skipIf(missing('kubernetes', 'helm', 'promtool')).concurrent('the agent', () => {
  const test = withCluster();

  describe('in metadata mode', () => {
    test('drains on a spot notice after its token is revoked, with no AWS SDK and the usual marks', async ({
      bed,
    }) => {
      const { machine, web, taints } = await occupied(bed, { graceSeconds: 600 });
      const coverage = scratchFolder();
      const marks = ['-taint-node', '--enable-out-of-service-taint=true', '--pod-termination-grace-period=7'];
      const env = {
        EXCLUDE_FROM_LOAD_BALANCERS: 'True',
        HEARTBEAT_INTERVAL: '-1',
        WORKERS: '10',
        NODE_V8_COVERAGE: coverage,
      };
      const agent = await startOnNode(bed, machine, marks, env);
      await agent.said('WORKERS is no longer needed');
      bed.cloud.metadata.revokeTokens();
      bed.cloud.ec2.interrupt(machine.id);

      await until(async () => (await taints()).includes('node.kubernetes.io/out-of-service:NoExecute'));
      expect(web).toMatchObject({ exitCode: 0, graceSeconds: 7 });
      expect(await taints()).toContain('aws-node-termination-handler/spot-itn:NoSchedule');
      expect((await bed.nodeOf(machine)).metadata.labels[EXCLUSION]).toBe('aws-node-termination-handler');
      expect(bed.cloud.calls).toEqual([]);

      expect((await agent.stop('SIGTERM')).code).toBe(0);
      const { result } = JSON.parse(readFileSync(join(coverage, readdirSync(coverage)[0]), 'utf8'));
      const loaded = result
        .filter(({ url }) => url.includes('/dist/'))
        .map(({ url }) => readFileSync(new URL(url), 'utf8'));
      expect(loaded.filter((code) => code.includes('spot/instance-action'))).toHaveLength(1);
      expect(loaded.filter((code) => code.includes('AWS4-HMAC-SHA256'))).toHaveLength(0);
    });

    test.for([
      ['avoids', [], undefined, false],
      ['cordons', ['--enable-rebalance-monitoring'], true, false],
      ['drains', ['--enable-rebalance-draining'], true, true],
    ])('%s on a rebalance recommendation', async ([, args, unschedulable, evicted], { bed }) => {
      const { machine, web } = await occupied(bed);
      bed.cloud.ec2.recommendRebalance(machine.id);
      const agent = await startOnNode(bed, machine, args);
      await agent.said(evicted ? 'drained' : 'withdrawn');
      expect((await bed.nodeOf(machine)).spec.unschedulable).toBe(unschedulable);
      await agent.stop('SIGTERM');
      expect(web.sigtermAt !== undefined).toBe(evicted);
    });

    test('drains ahead of maintenance, and uncordons only once the machine has rebooted', async ({ bed }) => {
      const { machine, web, taints, restored } = await occupied(bed);
      bed.cloud.ec2.scheduleMaintenance([machine.id], { code: 'system-reboot', start: Date.now() });
      const args = ['--taint-node', '--exclude-from-load-balancers'];
      const first = await startOnNode(bed, machine, args);
      await first.said('drained');
      expect(web.exitCode).toBe(0);
      await first.stop();

      const second = await startOnNode(bed, machine, args);
      expect(await taints()).toContain('aws-node-termination-handler/scheduled-maintenance:NoSchedule');
      await second.stop();

      const status = { name: machine.name, subresource: 'status' };
      await bed.plane.patch('Node', status, { status: { nodeInfo: { bootID: 'another boot' } } });
      await startOnNode(bed, machine, args);
      expect(await restored()).toBe(true);
    });

    test('uncordons when maintenance is cancelled', async ({ bed }) => {
      const { machine, restored } = await occupied(bed);
      const event = bed.cloud.ec2.scheduleMaintenance([machine.id], { start: Date.now() + HOUR });
      await (await startOnNode(bed, machine)).said('drained');
      expect((await bed.nodeOf(machine)).metadata.labels).toMatchObject({
        'aws-node-termination-handler/event-id': event.id,
        'aws-node-termination-handler/action': 'UncordonAfterReboot',
        'aws-node-termination-handler/action-time': expect.stringMatching(/^\d{10}$/),
      });
      bed.cloud.ec2.endMaintenance(event);
      expect(await restored()).toBe(true);
    });

    test('uncordons when maintenance vanished while it was down', async ({ bed }) => {
      const { machine, restored } = await occupied(bed);
      const event = bed.cloud.ec2.scheduleMaintenance([machine.id], { start: Date.now() + HOUR });
      const first = await startOnNode(bed, machine);
      await first.said('drained');
      await first.stop();
      bed.cloud.ec2.endMaintenance(event, 'vanished');
      await startOnNode(bed, machine);
      expect(await restored()).toBe(true);
    });

    /** As aws-node-termination-handler leaves a node that waits for its reboot. */
    function cordonAsNth(bed, { name }, at) {
      const labels = {
        [EXCLUSION]: 'aws-node-termination-handler',
        'aws-node-termination-handler/event-id': 'instance-event-1',
        'aws-node-termination-handler/action': 'UncordonAfterReboot',
        'aws-node-termination-handler/action-time': String(Math.floor(at / 1000)),
      };
      const taints = [{ key: 'aws-node-termination-handler/scheduled-maintenance', effect: 'NoSchedule' }];
      return bed.plane.patch(
        'Node',
        { name },
        { metadata: { labels }, spec: { unschedulable: true, taints } },
      );
    }

    test("lifts aws-node-termination-handler's cordon if its reboot has come", async ({ bed }) => {
      const { machine, restored } = await occupied(bed);
      await cordonAsNth(bed, machine, 0);
      await startOnNode(bed, machine);
      expect(await restored()).toBe(true);
    });

    test('uncordons when maintenance is cancelled, even a cordon that it inherited', async ({ bed }) => {
      const { machine, restored } = await occupied(bed);
      await cordonAsNth(bed, machine, Date.now());
      const event = bed.cloud.ec2.scheduleMaintenance([machine.id], { start: Date.now() + HOUR });
      const agent = await startOnNode(bed, machine);
      await agent.said('drained');
      expect(agent.stderr).not.toContain('lifted');
      bed.cloud.ec2.endMaintenance(event);
      expect(await restored()).toBe(true);
    });

    test('drains on a scale-in, and leaves the hook alone', async ({ bed }) => {
      const { machine, web } = await occupied(bed, { group: { terminatingMs: 0 } });
      const agent = await startOnNode(bed, machine);
      bed.cloud.groups.scaleIn(machine.id);
      await agent.said('released');
      expect(agent.stderr).toContain('its load balancers cannot be looked up');
      expect([web.exitCode, bed.cloud.calls]).toEqual([0, []]);
    });

    test('with --hook-name holds the hook while a pod stops, leaves its balancer, and completes', async ({
      bed,
    }) => {
      const { machine, web } = await occupied(bed, { group: { terminatingMs: 0 }, ...UNTIL_TOLD });
      const targets = [machine.id, bed.cloud.groups.addInstance('workers')];
      const balancer = bed.cloud.addBalancer({
        name: 'web',
        kind: 'application',
        targets,
        deregistrationMs: 1000,
      });
      await startOnNode(bed, machine, ['--hook-name', 'drain', '--heartbeat-interval', '500ms']);
      bed.cloud.groups.scaleIn(machine.id);
      await until(() => web.sigtermAt);
      await bed.heartbeats(machine, 3);
      bed.kubelet.exit(web);
      const action = await bed.settled(machine);
      expect([action.outcome, web.exitCode]).toEqual(['CONTINUE', 0]);
      expect(action.endedAt).toBeGreaterThanOrEqual(web.endedAt);
      expect(balancer.targets.map(({ id }) => id)).toEqual([targets[1]]);
    });

    test('reads only the items that are switched on', async ({ bed }) => {
      const { machine } = await occupied(bed);
      const off = ['spot-interruption', 'scheduled-event', 'asg-lifecycle'].map(
        (kind) => `--enable-${kind}-draining=false`,
      );
      await startOnNode(bed, machine, off);
      const paths = bed.cloud.metadata.requests.map(({ path }) => path).join();
      expect(paths).toContain('rebalance');
      expect(paths).not.toMatch(/spot|maintenance|lifecycle-state/);
    });

    test('names the hop limit when its token never arrives', async ({ bed }) => {
      const { machine } = await occupied(bed);
      bed.cloud.metadata.beyondHopLimit = true;
      const { code, stderr } = await launchOnNode(bed, machine, ['--metadata-tries=1']).exited;
      expect([code, stderr]).toEqual([1, expect.stringContaining('--http-put-response-hop-limit 2')]);
    });

    test('stops for a required permission, and goes on without an optional one', async ({ bed }) => {
      const { machine } = await occupied(bed);
      const least = { queueURL: 'http://127.0.0.1:1/1/q', noLastResort: true, emitKubernetesEvents: false };
      const { token } = await addChartUser(bed.plane, `least-${bed.namespace}`, bed.namespace, least);
      const kubeconfig = bed.kubeconfigFor('least', { token });
      const { code, stderr } = await launchOnNode(bed, machine, ['--kubeconfig', kubeconfig]).exited;
      expect([code, stderr]).toEqual([1, expect.stringContaining('resources: [pods], verbs: [delete]')]);

      const args = ['--kubeconfig', kubeconfig, '--no-last-resort', '--emit-kubernetes-events'];
      const agent = await startOnNode(bed, machine, args);
      await agent.said('no Events are written');
      bed.cloud.ec2.interrupt(machine.id);
      await agent.said('released');
    });

    test('refuses a template before it contacts anything', async ({ bed }) => {
      const args = ['--webhook-url=http://127.0.0.1:1', '--webhook-template={{ .Kind | sha1sum }}'];
      bed.addGroup();
      const { code, stderr } = await launchOnNode(bed, await bed.addMachine(), args).exited;
      expect([code, stderr]).toEqual([2, expect.stringContaining('the function sha1sum is not supported')]);
      expect(bed.cloud.metadata.requests).toEqual([]);
    });

    test('tells an HTTPS webhook, through a proxy, what an unfinished drain left', async ({ bed }) => {
      const { machine } = await occupied(bed);
      await bed.undrainable();
      const [cert, key] = ['tls.crt', 'tls.key'].map((name) => join(bed.plane.folder, name));
      const server = createServer({ cert: readFileSync(cert), key: readFileSync(key) });
      const [receiver, proxy] = [await startReceiver({ server }), await startReceiver()];
      const agent = await startOnNode(bed, machine, ['--no-last-resort'], {
        NODE_EXTRA_CA_CERTS: cert,
        WEBHOOK_URL: `https://127.0.0.1:${receiver.port}/SECRET`,
        WEBHOOK_PROXY: proxy.url,
        WEBHOOK_TEMPLATE: '{{ toJson . }}',
        LOG_LEVEL: 'debug',
      });
      bed.cloud.ec2.instances.get(machine.id).spot = { action: 'terminate', time: Date.now() };
      await agent.said('webhook sent');
      expect(JSON.parse(receiver.posts[0].body)).toMatchObject({
        Kind: 'SPOT_ITN',
        Monitor: 'SPOT_ITN_MONITOR',
        NodeName: machine.name,
        NodeLabels: { bed: bed.namespace },
        AccountId: expect.stringMatching(/^\d{12}$/),
        Pods: ['web'],
        Outcome: 'unfinished',
        Blockers: [expect.stringContaining(`pod ${bed.namespace}/db-`)],
      });
      expect(proxy.tunnels).toEqual([`127.0.0.1:${receiver.port}`]);
      expect(agent.stderr).not.toContain('SECRET');
    });
  });

  test('can be followed with `kubectl lastcall status`', async ({ bed }) => {
    const { machine } = await occupied(bed);
    bed.cloud.ec2.recommendRebalance(machine.id);
    await (await startOnNode(bed, machine)).said('withdrawn');
    const bin = scratchFolder();
    symlinkSync(join(ROOT, manifest.bin['kubectl-lastcall']), join(bin, 'kubectl-lastcall'));
    const env = { PATH: `${bin}${delimiter}${process.env.PATH}`, KUBECONFIG: bed.user.kubeconfig };
    const { code, stdout } = await start(program('kubectl'), ['lastcall', 'status'], { env }).exited;
    expect([code, stdout]).toEqual([0, expect.stringContaining(machine.name)]);
  });

  test('in queue mode tells a scale-in in Events, metrics and a report, however slow its webhook', async ({
    bed,
  }) => {
    const { machine } = await occupied(bed, { group: { terminatingMs: 0 }, exitMs: 300 });
    const receiver = await startReceiver({ statuses: Array(8).fill('silence') });
    const [port, report] = [await freePort(), join(scratchFolder(), 'report.html')];
    await bed.startAgent([
      '--emit-kubernetes-events',
      '--kubernetes-events-extra-annotations=team=core',
      '--enable-prometheus-server',
      `--prometheus-server-port=${port}`,
      '--enable-probes-server',
      `--probes-server-port=${port}`,
      '--probes-server-endpoint=/alive',
      `--webhook-url=${receiver.url}`,
      `--report=${report}`,
    ]);
    const get = async (path) => (await fetch(`http://127.0.0.1:${port}${path}`)).text();
    await until(async () => /^nth_tagged_instances\{.*\} 1$/m.test(await get('/metrics')));
    expect(await get('/alive')).toBe('{"health":"OK"}');
    bed.cloud.queue.send('not JSON');
    bed.cloud.groups.scaleIn(machine.id);
    expect((await bed.settled(machine)).outcome).toBe('CONTINUE');

    const eventsOn = (name, namespace) =>
      bed.plane.list('Event', {
        namespace,
        fieldSelector: `involvedObject.name=${name},source=aws-node-termination-handler`,
      });
    const story = async () =>
      [...new Set((await eventsOn(machine.name)).map(({ reason }) => reason))].filter(
        (reason) => !['DrainWaiting', 'StateChange'].includes(reason),
      );
    await expect
      .poll(story, { timeout: 60_000 })
      .toEqual(['ASGLifecycle', 'PreDrain', 'DrainStarted', 'CordonAndDrain', 'PostDrain']);
    expect((await eventsOn(machine.name))[0].metadata.annotations).toMatchObject({
      'instance-id': machine.id,
      'local-ipv4': '192.0.2.10',
      team: 'core',
    });
    const [eviction] = await until(
      async () => (await eventsOn('web', bed.namespace))[0] && eventsOn('web', bed.namespace),
    );
    expect(eviction).toMatchObject({
      reason: 'PodEviction',
      metadata: { annotations: { node: machine.name, app: 'web' } },
    });
    const described = await bed.plane.kubectl(['describe', 'node', machine.name]).exited;
    expect(described.stdout).toMatch(/Normal +PostDrain .*completed with CONTINUE/);

    await until(async () =>
      (await get('/metrics')).includes('lastcall_queue_messages_total{outcome="malformed"} 1'),
    );
    const metrics = await get('/metrics');
    expect(metrics.split('\n')).toEqual(
      expect.arrayContaining([
        'actions_total{node_action="cordon-and-drain",node_status="success",otel_scope_name="aws.node.termination.handler",otel_scope_version=""} 1',
        'lastcall_releases_total{result="CONTINUE",group="workers"} 1',
        'lastcall_phase_duration_seconds_count{phase="stop"} 1',
        'lastcall_webhook_posts_total{outcome="sent"} 0',
        'lastcall_leader 1',
      ]),
    );
    execFileSync(program('promtool'), ['check', 'metrics'], { input: metrics });
    const alerted = readFileSync(join(CHART, 'files/alerts.yaml'), 'utf8').match(/lastcall_\w+/g);
    expect(alerted.filter((name) => !metrics.includes(`# TYPE ${name} `))).toEqual([]);
    await until(
      () =>
        receiver.posts.length > 0 &&
        existsSync(report) &&
        readFileSync(report, 'utf8').includes(machine.name),
    );
  });
});
