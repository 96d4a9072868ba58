// Under constant load, Auto Scaling takes away a node that carries a bit of everything. HAProxy stands for the
// cloud's balancer, and the node loses its power the moment that its hook is settled.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { serveAws } from '../fakes/aws/server.ts';
import { AwsStandIn } from '../fakes/aws/stand-in.ts';
import { isReady } from '../../src/lib/kubernetes/pods.ts';
import { systemClock } from '../../src/lib/time/clock.ts';
import { startHaproxy } from '../beds/haproxy.ts';
import { startRealCluster } from '../beds/real-nodes.ts';
import { post, startLoad } from '../support/load.ts';
import { scratchFolder, startLastcall, until } from '../support/processes.ts';
import {
  FIRST_LINE,
  LAST_LINE,
  NODE_PORT,
  SERVICES,
  singleWorkloads,
  spreadWorkloads,
} from './scale-in-workloads.ts';

const PATIENCE = { timeoutMs: 180_000, everyMs: 100 };
const ACTION = { AutoScalingGroupName: 'workers', LifecycleHookName: 'drain' };

/** Each gets ready, and gives a function that resolves to its output once the scale-in is over. */
const DRAINERS = {
  async lastcall({ cluster, cloud, aws }) {
    const where = ['--queue-url', cloud.queue.url, '--kubeconfig', cluster.kubeconfig];
    const agent = startLastcall(['agent', ...where, '--pod-name', 'agent', '--pod-namespace', 'default'], {
      env: aws.env,
    });
    await agent.said('leading');
    return async () => (await agent.stop()).stderr;
  },
  async kubectl({ cluster, cloud, node }) {
    let output = '';
    cloud.onChange(async ({ state }) => {
      if (state !== 'Terminating:Wait') return;
      const { stdout, stderr } = await cluster.kubectl(['drain', node.name, '--ignore-daemonsets']).exited;
      output = stdout + stderr;
      const completion = { ...ACTION, InstanceId: node.instanceId, LifecycleActionResult: 'CONTINUE' };
      await cloud.handle('autoscaling:CompleteLifecycleAction', completion, cluster.signal);
    });
    return async () => output;
  },
};

/** Plays the scene on a cluster of its own, with `lastcall` or `kubectl` as the drainer, and reports what happened. */
export async function playScaleIn(drainer) {
  const cluster = await startRealCluster();
  const closers = [() => cluster.stop()];
  try {
    const [node] = cluster.nodes;
    const cues = scratchFolder();
    const logs = await collectLogs(cluster.address, closers);
    await deploy(cluster, { image: await cluster.nodeImage(), collector: logs.url, cues });
    const { cloud, aws, url } = await startCloud(cluster, closers);
    const outputOf = await DRAINERS[drainer]({ cluster, cloud, aws, node });
    await until(() => logs.text.includes(FIRST_LINE), PATIENCE);

    const load = startLoad(url, { clients: 8, pauseMs: 50 });
    closers.push(() => load.stop());
    await load.served(100);
    const beganAt = Date.now();
    writeFileSync(join(cues, 'go'), '');
    cloud.groups.scaleIn(node.instanceId);
    await until(() => !node.alive, PATIENCE).catch(async (cause) => {
      throw new Error(`The node was never released:\n${await outputOf()}`, { cause });
    });
    await load.served(200);

    const [{ outcome, endedAt }] = cloud.hooks.actions;
    return {
      requests: await load.stop(),
      jobCompleted: (await cluster.get('Job', 'report', 'default')).status.succeeded === 1,
      lastLineShipped: logs.text.includes(LAST_LINE),
      outcome,
      releasedAfterMs: endedAt - beganAt,
      output: await outputOf(),
    };
  } finally {
    for (const close of closers.toReversed()) await close();
  }
}

async function collectLogs(address, closers) {
  const logs = { text: '' };
  const server = createServer({ keepAliveTimeout: 0 }, async (request, response) => {
    // A node can die in the middle of a request.
    const batch = await text(request).catch(() => '');
    logs.text += batch;
    response.end();
  });
  await once(server.listen(0, address), 'listening');
  closers.push(() => server.close().closeAllConnections());
  return Object.assign(logs, { url: `http://${address}:${server.address().port}` });
}

async function deploy(cluster, options) {
  const placed = async () =>
    (await cluster.list('Pod'))
      .filter(isReady)
      .map(({ metadata, spec }) => `${metadata.labels.app}@${spec.nodeName}`);
  const runs = (...pods) =>
    until(
      async () => {
        const ready = await placed();
        return pods.every((pod) => ready.includes(pod));
      },
      { ...PATIENCE, everyMs: 250, what: () => pods.join(', ') },
    );
  const cordonSecond = (unschedulable) => cluster.patch('Node', { name: 'n2' }, { spec: { unschedulable } });

  await cluster.createAll(SERVICES);
  await cluster.createAll(spreadWorkloads(options));
  await runs('ingress@n1', 'ingress@n2', 'shipper@n1', 'shipper@n2');
  await cordonSecond(true);
  await cluster.createAll(singleWorkloads(options));
  await runs('api@n1', 'report@n1', 'worker@n1');
  await cordonSecond(false);
  for (const { ip } of cluster.nodes) {
    await until(
      async () => (await post(`http://${ip}:${NODE_PORT}`, { timeout: 2000 })).status === 200,
      PATIENCE,
    );
  }
}

/** A group whose target group sends to a leaving node for 3 s more, and lets go of it after 10 s. */
async function startCloud({ nodes }, closers) {
  const cloud = new AwsStandIn(systemClock);
  const timing = { lateConnectionsMs: 3000, deregistrationMs: 10_000 };
  const targetGroup = cloud.addBalancer({ name: 'ingress', kind: 'application', port: NODE_PORT, ...timing });
  const hooks = [{ name: ACTION.LifecycleHookName, target: 'queue', timeoutMs: 300_000 }];
  cloud.groups.add({ name: ACTION.AutoScalingGroupName, hooks, balancers: [targetGroup] });
  for (const { instanceId } of nodes)
    cloud.groups.addInstance(ACTION.AutoScalingGroupName, { id: instanceId });

  const servers = nodes.map(({ instanceId, ip }) => ({ name: instanceId, host: ip, port: NODE_PORT }));
  const haproxy = await startHaproxy({ servers, checkPath: '/healthz', check: 'inter 5s fall 2 rise 1' });
  cloud.onChange(({ instanceId, state }) => {
    const server = `web/${instanceId}`;
    if (state === 'no-new-connections') void haproxy.command(`set server ${server} state drain`);
    if (state === 'unused')
      void haproxy.command(`set server ${server} state maint; shutdown sessions server ${server}`);
  });
  cloud.onDeath((id) => void nodes.find(({ instanceId }) => instanceId === id).kill());
  const aws = await serveAws(cloud);
  closers.push(
    () => haproxy.stop(),
    () => aws.close(),
  );
  return { cloud, aws, url: haproxy.url };
}
