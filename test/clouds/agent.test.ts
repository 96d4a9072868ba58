// The built agent on Azure and Compute Engine, with each of the three hosts.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { systemClock } from '../../src/lib/time/clock.ts';
import { startControlPlane } from '../beds/control-plane.ts';
import { job, pod } from '../beds/kubelet-workloads.ts';
import { startKubelet } from '../beds/kubelet.ts';
import { startNodeFilter } from '../beds/node-filter.ts';
import { runJob } from '../beds/nomad-jobs.ts';
import { startNomad } from '../beds/nomad.ts';
import { missing } from '../beds/programs.ts';
import { startReceiver } from '../compat/nth/receiver.ts';
import { AzureStandIn } from '../fakes/azure.ts';
import { GcpStandIn } from '../fakes/gcp.ts';
import { freePort, lastcall, scratchFolder, startLastcall, until } from '../support/processes.ts';

const STAND_INS = { azure: AzureStandIn, gcp: GcpStandIn };
let scenes = 0;

/** A cloud of the test's own. Its VM's name is unlike any other test's, so that they can share a cluster. */
async function vmOn(name, { onTestFinished }) {
  const cloud = new STAND_INS[name](systemClock);
  const vm = Array.from({ length: ++scenes }, () => cloud.addVm({ graceful: true })).at(-1);
  const { urlOf, close } = await cloud.serve();
  const agents = [];
  onTestFinished(() => Promise.all(agents.map((agent) => agent.stop())).then(close));
  const where = ['--metadata-url', urlOf(vm)];
  const reads = () =>
    cloud.requests.filter(({ path }) => /scheduledevents|maintenance-event.*last_etag=e/.test(path)).length;
  return {
    cloud,
    vm,
    url: urlOf(vm),
    /** Resolves once it has read what is scheduled. */
    start: async (args, env) => {
      const before = reads();
      agents.push(startLastcall(['agent', ...where, ...args], { env }));
      await until(() => reads() > before, { what: () => `the agent's first read:\n${agents.at(-1).stderr}` });
      return agents.at(-1);
    },
    run: (command, args) => lastcall([command, ...where, ...args]),
    doctor: async (args) => {
      const { code, stdout } = await lastcall(['doctor', '-o', 'json', ...where, ...args]);
      return { code, ...JSON.parse(stdout) };
    },
  };
}

describe.concurrent('on a plain VM', () => {
  async function plainVm(name, context, { args = [], stop = '' } = {}) {
    const bed = await vmOn(name, context);
    const file = join(scratchFolder(), 'runs');
    const undo = ['--undo-command', 'echo start >> "$RUNS"'];
    const command = [
      '--',
      'sh',
      '-c',
      `echo "stop $LASTCALL_NOTICE $LASTCALL_SECONDS_LEFT" >> "$RUNS"; ${stop}`,
    ];
    const agent = await bed.start(['--cloud', name, ...undo, ...args, ...command], {
      RUNS: file,
      RUNTIME_DIRECTORY: scratchFolder(),
    });
    const runs = () => (existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1) : []);
    return { ...bed, agent, runs };
  }

  test("a user's restart on Azure is approved once the command has run, and undone if it was only a pause", async (context) => {
    const { cloud, vm, agent, runs } = await plainVm('azure', context);
    cloud.schedule('Freeze', vm);
    const event = cloud.schedule('Reboot', vm, { source: 'User', freezes: true });
    await until(() => event.approved);
    expect(runs()).toEqual([expect.stringMatching(/^stop maintenance (8\d\d|900)$/)]);
    cloud.end(event);
    await agent.said('undone');
    expect([runs().slice(1), cloud.events[0].approved]).toEqual([['start'], undefined]);
  });

  test.for([
    ['the command fails', { stop: 'exit 1' }, 'drain unfinished'],
    ['--no-approve is given', { args: ['--no-approve'] }, ' drained'],
    ['--cordon-only is given', { args: ['--cordon-only'] }, ' drained'],
    ['--dry-run is given', { args: ['--dry-run'] }, ' drained'],
    ['the event names another VM too', { shared: true }, ' drained'],
    ['the event is an eviction', { type: 'Preempt' }, ' drained'],
  ])(
    'Azure gets no approval if %s',
    async ([, { shared, type = 'Terminate', ...options }, ending], context) => {
      const { cloud, vm, agent } = await plainVm('azure', context, options);
      cloud.schedule(type, shared ? [vm, cloud.addVm()] : vm, { noticeMs: 300_000 });
      await agent.said(ending);
      const polls = cloud.requests.length;
      await until(() => cloud.requests.length >= polls + 2);
      expect(cloud.requests.filter(({ method }) => method === 'POST')).toEqual([]);
    },
  );

  test('a preemption on Compute Engine runs the command at once, with the time that --spot-notice gives', async (context) => {
    const { cloud, vm, runs } = await plainVm('gcp', context, { args: ['--spot-notice', '120s'] });
    cloud.preempt(vm);
    const [, notice, seconds] = (await until(() => runs()[0])).split(' ');
    expect([notice, Number(seconds) > 60, Number(seconds) <= 120]).toEqual(['spot', true, true]);
  });

  test('the undo command waits for a command that is still running, and is tried again if it fails', async (context) => {
    const stop = `trap 'sleep 0.5; echo stopped >> "$RUNS"; exit' TERM; echo ready >> "$RUNS"; sleep 100 & wait`;
    const undo = 'echo start >> "$RUNS"; [ "$(grep -c start "$RUNS")" = 2 ]';
    const { cloud, vm, agent, runs } = await plainVm('gcp', context, {
      stop,
      args: ['--undo-command', undo],
    });
    cloud.shutDown(vm);
    await until(() => runs().includes('ready'));
    cloud.set(vm, 'shutdown-details/', '{}');
    await agent.said('undone');
    expect(runs().slice(2)).toEqual(['stopped', 'start', 'start']);
    expect(agent.stderr).toContain('--undo-command exited with status 1');
  });

  test("of two deletes that wait for each other, each is approved once, and metrics use Azure's words", async (context) => {
    const port = await freePort();
    const args = ['--enable-prometheus-server', '--prometheus-server-port', String(port)];
    const { cloud, vm, agent, runs } = await plainVm('azure', context, { args });
    const metrics = async () => (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
    // An alert sees the first increase only of a series that was there before.
    expect(await metrics()).toContain('lastcall_releases_total{result="approved",group="pool"} 0');
    const [theirs, ours] = [cloud.addVm(), vm].map((name) => cloud.schedule('Terminate', name));
    await agent.said('released');
    const polls = cloud.requests.length;
    await until(() => cloud.requests.length >= polls + 2);
    expect([ours.status, ours.approved.by, theirs.approved]).toEqual(['Scheduled', vm, undefined]);
    expect([cloud.requests.filter(({ method }) => method === 'POST').length, runs().length]).toEqual([1, 1]);
    expect((await metrics()).split('\n')).toEqual(
      expect.arrayContaining([
        'lastcall_releases_total{result="approved",group="pool"} 1',
        'lastcall_cloud_notices{type="Terminate"} 1',
      ]),
    );
  });

  test.for(['azure', 'gcp'])("an agent on %s loads none of AWS's SDK", async (name, context) => {
    const { start } = await vmOn(name, context);
    const { stderr } = await start(['--cloud', name, '--', 'true'], { NODE_DEBUG: 'esm' });
    const files = new Set([...stderr.matchAll(/Storing file:\/\/(\S+\.js)/g)].map(([, path]) => path));
    expect(files.size).toBeGreaterThan(3);
    expect([...files].filter((path) => readFileSync(path, 'utf8').includes('AWS4-HMAC'))).toEqual([]);
  });

  test('doctor shows what is scheduled, and misses an undo command', async (context) => {
    const { cloud, vm, doctor } = await vmOn('azure', context);
    cloud.schedule('Redeploy', vm);
    const { code, findings, checked } = await doctor(['--cloud', 'azure', '--', 'true']);
    expect([code, checked]).toEqual([0, ['command', 'instance metadata', 'Scheduled Events']]);
    expect(findings.map(({ rule }) => rule)).toEqual(['no-undo-command', 'scheduled', 'unchecked']);
    expect([findings[1].message, cloud.events[0].approved]).toEqual([
      expect.stringContaining('(Redeploy)'),
      undefined,
    ]);
  });

  test.for([
    [['--cloud', 'azure', '--', 'true'], 1, 'cannot read instance metadata'],
    [['--cloud', 'gcp', '--hook-name', 'a', '--', 'true'], 2, '--hook-name is for AWS alone'],
    [['--cloud', 'gcp', '--undo-command', 'systemclt start', '--', 'true'], 2, 'systemclt was not found'],
    [['--cloud', 'gcp', '--undo-command', 'echo "', '--', 'true'], 2, 'not a valid shell command'],
    [['--undo-command', 'true', '--node-name', 'a'], 2, 'there is none'],
  ])('on Compute Engine, %j is refused at the start', async ([args, code, message], context) => {
    const { run } = await vmOn('gcp', context);
    expect(await run('agent', args)).toMatchObject({ code, stderr: expect.stringContaining(message) });
  });
});

describe.skipIf(missing('kubernetes')).concurrent('on Kubernetes', () => {
  let plane, kubelet;
  beforeAll(async () => {
    plane = await startControlPlane();
    kubelet = await startKubelet(plane);
  });
  afterAll(() => plane?.stop());

  /** No --cloud is given: the Node tells. */
  async function nodeOn(name, context, nodeOptions) {
    const bed = await vmOn(name, context);
    const node = `node-${bed.vm.replace('_', '-')}`;
    await kubelet.addNode({
      name: node,
      labels: { bed: node },
      providerID: bed.cloud.vms.get(bed.vm).providerId,
      ...nodeOptions,
    });
    const namespace = await plane.namespace();
    // Another test's node that is out would count against this one's maintenance.
    const filter = await startNodeFilter(plane, `bed=${node}`);
    context.onTestFinished(filter.close);
    const kubeconfig = plane.writeKubeconfig(node, { token: plane.token }, { server: filter.url });
    const where = ['--node-name', node, '--kubeconfig', kubeconfig];
    return {
      ...bed,
      node,
      where,
      start: (args = []) => bed.start([...where, ...args]),
      read: () => plane.get('Node', node),
      async run(make, options) {
        await plane.create(make({ name: options.name, namespace, node, ...options }));
        return until(() =>
          kubelet.records.find(
            (each) => each.namespace === namespace && each.labels.app === options.name && each.readyAt,
          ),
        );
      },
      events: async () =>
        (await plane.list('Event', { namespace: 'default' })).filter(
          (each) => each.involvedObject.name === node && each.source?.component === 'lastcall',
        ),
    };
  }

  test("Azure's Reboot waits for a Job, is approved on an empty node, and is undone by the next agent", async (context) => {
    const theirs = { key: 'remediator.kubernetes.azure.com/unschedulable', effect: 'PreferNoSchedule' };
    const bed = await nodeOn('azure', context, { taints: [theirs] });
    const { cloud, vm, node } = bed;
    const hook = await startReceiver();
    const web = await bed.run(pod, { name: 'web', exitMs: 500 });
    const first = await bed.start(['--emit-kubernetes-events', '--webhook-url', hook.url]);
    const work = await bed.run(job, { name: 'work', runMs: 600_000 });
    const event = cloud.schedule('Reboot', vm);
    await until(() => web.endedAt);
    expect(event.approved).toBeUndefined();
    kubelet.exit(work);
    await until(() => event.approved);
    expect([web.exitCode, work.exitCode, work.sigtermAt]).toEqual([0, 0, undefined]);
    expect(event.approved.at).toBeGreaterThanOrEqual(Math.max(web.endedAt, work.endedAt));

    const status = async () => (await lastcall(['status', '--kubeconfig', plane.kubeconfig])).stdout;
    await until(async () => new RegExp(`${node} +${vm} +Reboot +released`).test(await status()));
    await until(async () =>
      (await bed.events()).some(({ message }) => message === 'Released: the event was approved'),
    );
    expect((await bed.events()).map(({ reason }) => reason)).toContain('Reboot');
    expect(await until(() => JSON.stringify(hook.posts[0]))).toMatch(
      /\[lastcall\].*Kind: Reboot.*Azure is restarting/,
    );
    expect(JSON.stringify(await bed.read())).not.toContain('aws-node-termination-handler');

    await first.stop();
    const second = await bed.start();
    expect((await bed.read()).spec.unschedulable).toBe(true);
    cloud.end(event);
    await second.said('undone');
    await until(async () => (await bed.read()).spec.taints.length === 1);
    expect((await bed.read()).spec).toEqual({ providerID: expect.any(String), taints: [theirs] });
  });

  test.for([
    ['azure', (cloud, vm) => cloud.schedule('Preempt', vm)],
    ['gcp', (cloud, vm) => cloud.preempt(vm)],
  ])('a spot notice on %s stops a Job at once', async ([name, preempt], context) => {
    const bed = await nodeOn(name, context);
    const work = await bed.run(job, { name: 'work', runMs: 3_600_000, exitMs: 100 });
    const agent = await bed.start();
    preempt(bed.cloud, bed.vm);
    await agent.said(' drained');
    expect([work.killed, agent.stderr.includes('last resort')]).toEqual([false, false]);
  });

  test("Compute Engine's host maintenance drains the node, and NONE puts it back", async (context) => {
    const bed = await nodeOn('gcp', context);
    const hook = await startReceiver();
    const web = await bed.run(pod, { name: 'web' });
    const agent = await bed.start(['--emit-kubernetes-events', '--webhook-url', hook.url]);
    const callOff = bed.cloud.stopForMaintenance(bed.vm);
    await agent.said(' drained');
    expect([web.exitCode, (await bed.read()).spec.unschedulable]).toEqual([0, true]);

    const status = async () => (await lastcall(['status', '--kubeconfig', plane.kubeconfig])).stdout;
    await until(async () => new RegExp(`${bed.node} +${bed.vm} +HostMaintenance`).test(await status()));
    await until(async () => (await bed.events()).some(({ reason }) => reason === 'HostMaintenance'));
    expect(await until(() => JSON.stringify(hook.posts[0]))).toMatch(
      /\[lastcall\].*Kind: HostMaintenance.*Compute Engine is stopping/,
    );

    const taints = [{ key: 'cloud.google.com/impending-node-termination', effect: 'NoSchedule' }];
    const labels = { 'cloud.google.com/active-node-maintenance': 'ONGOING' };
    await plane.patch('Node', { name: bed.node }, { metadata: { labels }, spec: { taints } });
    callOff();
    await agent.said('undone');
    await until(
      async () => !(await bed.read()).spec.taints.some(({ key }) => key.endsWith('/unschedulable')),
    );
    const { metadata, spec } = await bed.read();
    expect([spec.unschedulable, spec.taints]).toEqual([undefined, taints]);
    expect(metadata.labels).toMatchObject(labels);
  });

  test("a Node of another VM stops the agent, and is doctor's error", async (context) => {
    const bed = await nodeOn('gcp', context, { providerID: 'gce://shop/europe-west1-b/other' });
    const run = await lastcall(['agent', '--metadata-url', bed.url, ...bed.where]);
    expect(run).toMatchObject({ code: 2, stderr: expect.stringContaining('other') });
    const { code, findings } = await bed.doctor(bed.where);
    expect([code, findings[0].message]).toEqual([1, expect.stringContaining('is VM other')]);
  });
});

describe.skipIf(missing('nomad')).concurrent('on Nomad', () => {
  /** In a Nomad of its own, since a node that is out counts against the maintenance of others. */
  async function clientOn(name, context) {
    const bed = await vmOn(name, context);
    const nomad = await startNomad({ clients: 0 });
    context.onTestFinished(() => nomad.stop());
    const node = await nomad.addClient({ instanceId: bed.vm });
    const where = ['--cloud', name, '--nomad-address', nomad.address];
    const read = () => nomad.api('GET', `/v1/node/${node.id}`);
    return { ...bed, nomad, node, read, where, start: () => bed.start(where) };
  }

  test("Azure's delete is approved when the last allocation has ended", async (context) => {
    const { cloud, vm, nomad, node, start, doctor, where } = await clientOn('azure', context);
    const shipper = await runJob(nomad, { name: 'shipper', type: 'system', node, delayMs: 1000 });
    expect(await doctor(where)).toMatchObject({ code: 0, checked: expect.arrayContaining(['nodes']) });
    await start();
    const event = cloud.schedule('Terminate', vm);
    await until(() => event.approved);
    expect(event.approved.at).toBeGreaterThanOrEqual(shipper.times('ended')[0]);
  });

  test("Compute Engine's host maintenance takes its turn, drains the node, and is undone by the next agent", async (context) => {
    const { cloud, vm, nomad, node, start, read } = await clientOn('gcp', context);
    const shipper = await runJob(nomad, { name: 'logs', type: 'system', node });
    const first = await start();
    const callOff = cloud.stopForMaintenance(vm);
    await first.said(' drained');
    expect(shipper.times('ended')).toHaveLength(1);
    await first.stop();
    callOff();
    await (await start()).said('undone');
    expect(await read()).toMatchObject({ SchedulingEligibility: 'eligible' });
  });

  test('a machine with no node stops the agent, which would otherwise approve under running work', async (context) => {
    const [{ run }, nomad] = await Promise.all([vmOn('azure', context), startNomad({ clients: 0 })]);
    context.onTestFinished(() => nomad.stop());
    const { code, stderr } = await run('agent', ['--cloud', 'azure', '--nomad-address', nomad.address]);
    expect([code, stderr]).toEqual([2, expect.stringContaining('no Nomad node has the attribute')]);
  });
});
