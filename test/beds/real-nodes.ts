// A real control plane with two real nodes: kubelet, containerd, runc and kube-proxy, each node in namespaces
// of its own. It runs only inside real-nodes-sandbox.ts, as `npm run test:cluster` does.
import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder, start, until } from '../support/processes.ts';
import { startControlPlane } from './control-plane.ts';
import { NETWORKS, writeNodeFiles } from './real-nodes-config.ts';
import { imageBuilder, mustRun, NODE_IMAGE } from './real-nodes-images.ts';
import { ip, makeCgroups, removeCgroups, SANDBOX_VARIABLE } from './real-nodes-system.ts';

/** Where the API server listens, and where pods reach any server that a test binds to it. */
const ADDRESS = '10.250.0.1';
const BRIDGE = 'cluster0';
const JOIN_CGROUPS =
  'while [ "$1" != -- ]; do echo $$ > "$1/cgroup.procs" || exit; shift; done; shift; exec "$@"';
const NAMESPACES = [
  '--mount',
  '--pid',
  '--uts',
  '--ipc',
  '--cgroup',
  '--fork',
  '--kill-child',
  '--mount-proc',
];

/**
 * Resolves to all that `startControlPlane` gives, once the nodes `n1` and `n2` are Ready and have the busybox
 * image. One runs at a time: call `stop` before starting another. Pods need `imagePullPolicy: Never`.
 */
export async function startRealCluster(options = {}) {
  if (!process.env[SANDBOX_VARIABLE] || ip('route show default') !== '') {
    throw new Error(
      'Real nodes run only in their sandbox: use npm run test:cluster or npm run bench:cluster',
    );
  }
  ip(`link add ${BRIDGE} address 02:00:0a:fa:00:01 type bridge`);
  const nodes = [];
  let plane;
  async function stop() {
    await Promise.all([...nodes.map((node) => node.kill()), plane?.stop()]);
    ip(`link delete ${BRIDGE}`);
  }

  const images = imageBuilder();
  const load = (archive) => Promise.all(nodes.filter((node) => node.alive).map((node) => node.load(archive)));
  let nodeImage;
  try {
    ip(`address add ${ADDRESS}/24 dev ${BRIDGE}`);
    ip(`link set ${BRIDGE} up`);
    plane = await startControlPlane({ ...options, address: ADDRESS });
    const archives = [await images.busybox(), await images.pause()];
    const places = [1, 2].map(placeOf);
    for (const place of places) nodes.push(startNode(place, places, plane.kubeconfig));
    await Promise.all(nodes.map((node) => untilReady(node, plane)));
    for (const archive of archives) await load(archive);
  } catch (error) {
    await stop();
    throw error;
  }

  return {
    ...plane,
    address: ADDRESS,
    /** Each is `{ name, instanceId, ip, folder, kill() }`. Its /var/log is `log` in its folder. */
    nodes,
    /** Gives the nodes an image with this Node.js and busybox, and resolves to its name. */
    nodeImage: () =>
      (nodeImage ??= images
        .node()
        .then(load)
        .then(() => NODE_IMAGE)),
    /** Builds `{ tag, dockerfile, context, buildArgs }` with buildah, and gives it to the nodes. */
    buildImage: (request) => images.build(request).then(load),
    stop,
  };
}

function placeOf(number) {
  const folder = scratchFolder();
  return {
    name: `n${number}`,
    instanceId: `i-0${'b'.repeat(15)}${number}`,
    ip: `10.250.0.1${number}`,
    podNetwork: `10.244.${number}.0/24`,
    folder,
    socket: join(folder, 'c.sock'),
  };
}

function startNode(place, places, kubeconfig) {
  const id = `${place.name}-${randomBytes(3).toString('hex')}`;
  ip(`netns add ${id}`);
  ip(`link add ${id} master ${BRIDGE} up type veth peer name eth0 netns ${id}`);
  const routes = places
    .filter((other) => other !== place)
    .map((other) => `${other.podNetwork} via ${other.ip}`);
  for (const line of ['link set lo up', `address add ${place.ip}/24 dev eth0`, 'link set eth0 up']) {
    ip(`-n ${id} ${line}`);
  }
  for (const route of [...routes, `${NETWORKS.services} dev eth0`, 'prohibit 169.254.0.0/16']) {
    ip(`-n ${id} route add ${route}`);
  }
  ip(`route add ${place.podNetwork} via ${place.ip}`);

  const cgroups = makeCgroups(join(process.env[SANDBOX_VARIABLE], id));
  const init = [
    'nsenter',
    `--net=/run/netns/${id}`,
    'unshare',
    ...NAMESPACES,
    'sh',
    writeNodeFiles(place, kubeconfig),
  ];
  const machine = start('sh', ['-c', JOIN_CGROUPS, 'sh', ...cgroups, '--', ...init]);
  let killed;
  const node = {
    ...place,
    machine,
    alive: true,
    load: (archive) => mustRun('ctr', ['-a', place.socket, '-n', 'k8s.io', 'images', 'import', archive]),
    /** A power cut. The link goes first, so that nobody hears its connections close. */
    kill() {
      return (killed ??= (async () => {
        node.alive = false;
        ip(`link delete ${id}`);
        await machine.stop();
        await removeCgroups(cgroups);
        ip(`netns delete ${id}`);
      })());
    },
  };
  return node;
}

async function untilReady({ name, folder, machine }, plane) {
  const isReady = async () => {
    const { spec, status } = await plane.get('Node', name);
    return !spec.taints && status.conditions.some((each) => each.type === 'Ready' && each.status === 'True');
  };
  const logs = ['containerd.log', 'kubelet.log'].map((file) => join(folder, file));
  const story = () =>
    machine.stderr +
    logs
      .filter(existsSync)
      .map((log) => readFileSync(log, 'utf8').slice(-2000))
      .join('\n');
  await until(async () => machine.child.exitCode !== null || isReady(), {
    timeoutMs: 180_000,
    everyMs: 200,
    what: () => `${name} to be Ready:\n${story()}`,
  });
  if (machine.child.exitCode !== null) throw new Error(`${name} stopped:\n${story()}`);
}
