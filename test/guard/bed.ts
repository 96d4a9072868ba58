// The chart's guard on a real control plane. Its replicas run as processes here, under the chart's own account.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { request } from 'node:https';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { issue } from '../../src/guard/certificate/issue.ts';
import { isReady } from '../../src/lib/kubernetes/pods.ts';
import { HOUR } from '../../src/lib/time/duration.ts';
import { startControlPlane } from '../beds/control-plane.ts';
import { deployment, pod } from '../beds/kubelet-workloads.ts';
import { startKubelet } from '../beds/kubelet.ts';
import { schedulerSeesCordon } from '../beds/scheduler.ts';
import { CHART, helm } from '../deploy/chart.ts';
import { BIN, freePort, scratchFolder, start, until } from '../support/processes.ts';

export const NAME = 'lastcall-guard';
export const OWN_NAMESPACE = 'lastcall';
export const GUARDED = { 'lastcall/guard': 'enabled' };
export const WEBHOOKS = {
  pods: 'admissionregistration.k8s.io/v1/MutatingWebhookConfiguration',
  evictions: 'admissionregistration.k8s.io/v1/ValidatingWebhookConfiguration',
};

export async function openGuardBed(planeOptions) {
  const plane = await startControlPlane(planeOptions);
  const kubelet = await startKubelet(plane);
  const where = ['--kubeconfig', plane.kubeconfig, '--namespace', OWN_NAMESPACE];
  const apply = (values) =>
    helm(['upgrade', '--install', 'lastcall', CHART, '--create-namespace', ...where], {
      agent: { enabled: false },
      guard: { enabled: true, replicas: 0 },
      ...values,
    });
  const notes = await apply();
  const replicas = new Set();
  const service = await startService(replicas);
  // Before any namespace is labelled, so that the API server never dials the Service's own address.
  await setWebhooks((path) => ({
    clientConfig: { service: null, url: `https://127.0.0.1:${service.port}/${path}` },
  }));
  const { containers } = (await plane.get('Deployment', NAME, OWN_NAMESPACE)).spec.template.spec;
  const token = await plane.tokenFor({ name: NAME, namespace: OWN_NAMESPACE });
  const kubeconfig = plane.writeKubeconfig(NAME, { token });
  const started = [];

  function setWebhooks(changeFor) {
    const patch = ([path, kind]) => {
      const operations = Object.entries(changeFor(path)).flatMap(([field, value]) =>
        field === 'clientConfig'
          ? Object.entries(value).map((entry) => [`${field}/${entry[0]}`, entry[1]])
          : [[field, value]],
      );
      const jsonPatch = operations.map(([field, value]) => ({
        op: 'add',
        path: `/webhooks/0/${String(field)}`,
        value,
      }));
      return plane.patch(kind, { name: NAME }, jsonPatch);
    };
    return Promise.all(Object.entries(WEBHOOKS).map(patch));
  }

  const caBundle = async () =>
    Buffer.from(
      (await plane.get(WEBHOOKS.evictions, NAME)).webhooks[0].clientConfig.caBundle,
      'base64',
    ).toString();

  /** Resolves once it is Ready, unless `wait` is false. `ca` is for a certificate that the webhooks do not name. */
  async function startGuard(args = [], { wait = true, env, ca } = {}) {
    const port = await freePort();
    const nodeFlags = containers[0].command.slice(1, -1);
    const guard = start(
      process.execPath,
      [...nodeFlags, BIN, ...containers[0].args, `--port=${port}`, '--shutdown-delay=0', ...args],
      {
        env: { KUBECONFIG: kubeconfig, NAMESPACE: OWN_NAMESPACE, POD_NAME: 'guard', ...env },
      },
    );
    guard.port = port;
    guard.send = async (path, body) => send({ port, path, ca: ca ?? (await caBundle()) }, body);
    /** Posts a review as anyone in the cluster could, and resolves to its `response`. */
    guard.review = async (path, review) => {
      const { body } = await guard.send(
        path,
        JSON.stringify({ request: { uid: 'u', operation: 'CREATE', ...review } }),
      );
      return JSON.parse(body).response;
    };
    started.push(guard);
    if (wait)
      await until(async () => (await guard.send('/readyz')).status === 200, { what: () => guard.stderr });
    replicas.add(guard);
    void guard.exited.then(() => replicas.delete(guard));
    return guard;
  }

  /** A namespace with two nodes of its own, on the first of which its workloads start. */
  async function scene({ guarded = true, labels, annotations } = {}) {
    const namespace = await plane.namespace();
    const [node, spare] = [`${namespace}-a`, `${namespace}-b`];
    const metadata = { labels: { ...(guarded && GUARDED), ...labels }, annotations };
    await plane.patch('Namespace', { name: namespace }, { metadata });
    await kubelet.addNode({ name: node, labels: { scene: namespace } });
    const pods = (app) => plane.list('Pod', { namespace, labelSelector: app && `app=${app}` });
    // Or the scheduler could choose a node that another test is draining.
    const pinned = ({ podSpec, ...options }) => ({
      namespace,
      podSpec: { nodeSelector: { scene: namespace }, ...podSpec },
      ...options,
    });
    return {
      namespace,
      node,
      pods,
      addSpare: () => kubelet.addNode({ name: spare, labels: { scene: namespace } }),
      addPod: (options) => plane.create(pod(pinned(options))),
      /** Resolves to its pods once they are Ready. */
      async deploy({ name = 'web', replicas: count = 1, ...options } = {}) {
        await plane.create(deployment(pinned({ name, replicas: count, ...options })));
        await until(
          async () => (await plane.get('Deployment', name, namespace)).status.readyReplicas === count,
        );
        return (await pods(name)).filter(isReady);
      },
      drain: (...args) => plane.kubectl(['drain', node, '--ignore-daemonsets', ...args]),
      async cordon() {
        await plane.patch('Node', { name: node }, { spec: { unschedulable: true } });
        await schedulerSeesCordon(plane, node);
      },
      runs: () => kubelet.records.filter((record) => record.namespace === namespace),
      ownerless: async () => (await pods()).filter(({ metadata: own }) => !own.ownerReferences?.length),
      events: async () =>
        (await plane.list('Event', { namespace })).filter(
          ({ source }) => source.component === 'lastcall-guard',
        ),
    };
  }

  return {
    plane,
    kubelet,
    notes,
    apply,
    where,
    kubeconfig,
    caBundle,
    setWebhooks,
    startGuard,
    scene,
    /** What all the guards have logged. */
    log: () => started.map(({ stderr }) => stderr).join('\n'),
    stopGuards: (signal) => Promise.all([...replicas].map((guard) => guard.stop(signal))),
    async stop() {
      service.close();
      await plane.stop();
    },
  };
}

/** Stands in for the Service: each connection goes to the next replica. */
async function startService(replicas) {
  let turn = 0;
  const server = createServer({ noDelay: true }, (socket) => {
    const replica = [...replicas][turn++ % replicas.size];
    if (!replica) return socket.destroy();
    const upstream = connect({ port: replica.port, host: '127.0.0.1', noDelay: true });
    for (const [from, to] of [
      [socket, upstream],
      [upstream, socket],
    ])
      from.on('error', () => to.destroy()).pipe(to);
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return { port: server.address().port, close: () => server.close() };
}

/** A GET, or with a body a POST, to a guard on loopback. */
export async function send(options, body) {
  const outgoing = request({ host: '127.0.0.1', method: body ? 'POST' : 'GET', agent: false, ...options });
  const [reply] = await once(outgoing.end(body), 'response');
  outgoing.on('error', () => {});
  return { status: reply.statusCode, body: await text(reply) };
}

/** A certificate in files, with the flags that name them. */
export async function certificateFiles(
  validity = { from: Date.now() - HOUR, until: Date.now() + HOUR },
  folder,
) {
  const pair = await issue('guard.invalid', validity);
  const within = folder ?? scratchFolder();
  const [certFile, keyFile] = [join(within, 'tls.crt'), join(within, 'tls.key')];
  writeFileSync(certFile, pair.cert);
  writeFileSync(keyFile, pair.key);
  const args = [`--tls-cert-file=${certFile}`, `--tls-private-key-file=${keyFile}`];
  return { ...pair, folder: within, certFile, keyFile, args };
}

export const service = (name, namespace, { annotations, ...spec } = {}) => ({
  kind: 'Service',
  metadata: { name, namespace, annotations },
  spec: { selector: { app: name }, ports: [{ port: 80 }], ...spec },
});
