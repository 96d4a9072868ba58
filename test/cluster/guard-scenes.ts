// The same service in two namespaces, of which one is guarded. Each is under load behind its own HAProxy, which
// learns of every change to the endpoints late, as a cloud's balancer does.
import { probe } from '../../src/guard/probe.ts';
import { resource } from '../../src/lib/kubernetes/resources.ts';
import { WatchCache } from '../../src/lib/kubernetes/watch-cache.ts';
import { systemClock as clock } from '../../src/lib/time/clock.ts';
import { startHaproxy } from '../beds/haproxy.ts';
import { deployment } from '../beds/kubelet-workloads.ts';
import { startRealCluster } from '../beds/real-nodes.ts';
import { CHART, helm } from '../deploy/chart.ts';
import { service } from '../guard/bed.ts';
import { startLoad } from '../support/load.ts';
import { ROOT, until } from '../support/processes.ts';
import { fixture } from './scale-in-workloads.ts';

export const BALANCER_LAG_MS = 2000;
export const PATIENCE = { timeoutMs: 180_000, everyMs: 200 };
const NAMESPACES = ['plain', 'guarded'];
const SLOTS = ['s1', 's2', 's3', 's4', 's5', 's6'];

/** Two real nodes with the chart installed as docs/guard.md says. */
export async function startGuardedCluster() {
  // The control plane has no kube-proxy, so it calls a webhook's pods and not its Service's address.
  const cluster = await startRealCluster({ apiServerArgs: ['--enable-aggregator-routing'] });
  const image = await cluster.nodeImage();
  const build = { dockerfile: 'deploy/Dockerfile', context: ROOT, buildArgs: { BASE_IMAGE: image } };
  await cluster.buildImage({ tag: 'localhost/lastcall:test', ...build });
  const kubectl = async (line) => {
    const result = await cluster.kubectl(line.split(' ')).exited;
    if (result.code !== 0) throw new Error(`kubectl ${line}: ${result.stderr}${result.stdout}`);
    return result.stdout;
  };
  const logs = () => kubectl('-n lastcall logs --tail=50 --prefix -l app.kubernetes.io/component=guard');
  const where = ['--kubeconfig', cluster.kubeconfig, '--namespace', 'lastcall', '--wait', '--timeout', '3m'];
  const values = {
    image: { repository: 'localhost/lastcall', tag: 'test', pullPolicy: 'Never' },
    agent: { enabled: false },
  };
  const apply = (enabled) =>
    helm(['upgrade', '--install', 'lastcall', CHART, '--create-namespace', ...where], {
      ...values,
      guard: { enabled },
    });
  await apply(true).catch(async (error) => {
    throw new Error(`${error.message}\n${await logs()}`);
  });
  for (const namespace of NAMESPACES) {
    await cluster.namespace(namespace);
    await cluster.create(service('web', namespace, { ports: [{ port: 8080 }] }));
  }
  await kubectl('label namespace guarded lastcall/guard=enabled');
  await until(
    async () => (await probe(cluster.client, 'pods', 'guarded', cluster.signal)) === 'reached',
    PATIENCE,
  );
  return { ...cluster, image, run: kubectl, logs, apply };
}

/** Resolves to `{ plain, guarded }`, each the result of its load, for each of the three scenes. */
export async function playScenes(cluster) {
  const { run } = cluster;
  const inBoth = (line) => Promise.all(NAMESPACES.map((namespace) => run(`-n ${namespace} ${line}`)));
  const balancers = await Promise.all(NAMESPACES.map((namespace) => startSlowBalancer(cluster, namespace)));
  const settled = (count) =>
    until(async () => {
      const lists = await Promise.all(NAMESPACES.map((namespace) => cluster.list('Pod', { namespace })));
      return lists.every((pods, index) => balancers[index].knows(pods, count));
    }, PATIENCE);
  const underLoad = async (count, act) => {
    const loads = balancers.map(({ url }) => startLoad(url, { clients: 4, pauseMs: 25 }));
    await Promise.all(loads.map((load) => load.served(20)));
    await act();
    await settled(count);
    await Promise.all(loads.map((load) => load.served(20)));
    const [plain, guarded] = await Promise.all(loads.map((load) => load.stop()));
    return { plain, guarded };
  };

  // The lone pods start on the leader's node, so the drain takes the leader too.
  const [leader] = (await cluster.get('Lease', 'lastcall-guard', 'lastcall')).spec.holderIdentity.split('@');
  const { nodeName } = (await cluster.get('Pod', leader, 'lastcall')).spec;
  const other = cluster.nodes.find(({ name }) => name !== nodeName).name;
  await run(`cordon ${other}`);
  const readinessProbe = { tcpSocket: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 5 };
  // As process 1, a server with no handler would ignore SIGTERM. This is how it behaves under an init.
  const podSpec = { ...fixture(cluster.image, 'careless', { readinessProbe }), shareProcessNamespace: true };
  await cluster.createAll(NAMESPACES.map((namespace) => deployment({ name: 'web', namespace, podSpec })));
  await settled(1);
  await run(`uncordon ${other}`);

  const drain = await underLoad(1, () => run(`drain ${nodeName} --ignore-daemonsets --timeout=3m`));
  await run(`uncordon ${nodeName}`);
  await inBoth('scale deployment/web --replicas=2');
  await settled(2);
  const rollout = await underLoad(2, async () => {
    await inBoth('rollout restart deployment/web');
    await inBoth('rollout status deployment/web --timeout=3m');
  });
  const scaleDown = await underLoad(1, () => inBoth('scale deployment/web --replicas=1'));
  await Promise.all(balancers.map((balancer) => balancer.stop()));
  return { rollout, scaleDown, drain };
}

async function startSlowBalancer(cluster, namespace) {
  const haproxy = await startHaproxy({
    servers: SLOTS.map((name) => ({ name, port: 8080, options: 'disabled' })),
  });
  const slots = new Map();
  let applied = Promise.resolve();

  async function apply(addresses) {
    for (const address of addresses.filter((each) => !slots.has(each))) {
      const slot = SLOTS.find((name) => ![...slots.values()].includes(name));
      await haproxy.command(`set server web/${slot} addr ${address}; set server web/${slot} state ready`);
      slots.set(address, slot);
    }
    for (const [address, slot] of slots) {
      if (addresses.includes(address)) continue;
      await haproxy.command(`set server web/${slot} state maint`);
      slots.delete(address);
    }
  }

  const slices = new WatchCache({
    client: cluster.client,
    clock,
    namespace,
    resource: resource('discovery.k8s.io/v1', 'endpointslices'),
    project: ({ endpoints }) =>
      (endpoints ?? []).filter(({ conditions }) => conditions.ready).flatMap(({ addresses }) => addresses),
    onChange() {
      const addresses = [...slices.values()].flat();
      clock.after(BALANCER_LAG_MS, () => (applied = applied.then(() => apply(addresses))));
    },
  });
  const life = new AbortController();
  await slices.start(life.signal);
  return {
    url: haproxy.url,
    /** Whether it sends to just these pods, and there are that many. */
    knows: (pods, count) =>
      pods.length === count &&
      slots.size === count &&
      pods.every(({ metadata, status }) => !metadata.deletionTimestamp && slots.has(status.podIP)),
    stop() {
      life.abort();
      return haproxy.stop();
    },
  };
}
