import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { program } from './programs.ts';
import { PAUSE_IMAGE } from './real-nodes-images.ts';
import { CNI_PLUGINS, hierarchies } from './real-nodes-system.ts';

export const NETWORKS = { nodes: '10.250.0.0/24', pods: '10.244.0.0/16', services: '10.96.0.0/16' };

/** Kubelet insists on these, and they are machine-wide. It is shown files that hold them, and can write none. */
const KERNEL_SETTINGS = {
  'vm/overcommit_memory': 1,
  'vm/panic_on_oom': 0,
  'kernel/panic': 10,
  'kernel/panic_on_oops': 1,
  'kernel/keys/root_maxkeys': 1_000_000,
  'kernel/keys/root_maxbytes': 25_000_000,
};

/** Writes a node's configuration into its folder, and gives the script that is its process 1. */
export function writeNodeFiles(node, kubeconfig) {
  const files = {
    'containerd.toml': containerdConfig(node),
    'cni/pods.conflist': JSON.stringify(cniConfig(node)),
    'kubelet.json': JSON.stringify(kubeletConfig(node)),
    'proxy.json': JSON.stringify(proxyConfig(kubeconfig)),
    'init.sh': initScript(node, kubeconfig),
    ...Object.fromEntries(
      Object.entries(KERNEL_SETTINGS).map(([name, value]) => [`sys/${name}`, `${value}\n`]),
    ),
  };
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(node.folder, name)), { recursive: true });
    writeFileSync(join(node.folder, name), content);
  }
  return join(node.folder, 'init.sh');
}

function initScript({ name, ip, folder, socket }, kubeconfig) {
  const programs = dirname(program('kube-apiserver'));
  const mountCgroup = ({ controllers, folder: hierarchy }) => {
    const options = controllers.startsWith('name=') ? `none,${controllers}` : controllers;
    return `mkdir /sys/fs/cgroup/${hierarchy} && mount -t cgroup -o ${options} cgroup /sys/fs/cgroup/${hierarchy}`;
  };
  return `set -e
cd '${folder}'
hostname ${name}
mkdir lib log
mount -t tmpfs tmpfs /run
mount --bind lib /var/lib
mount --bind log /var/log
mount -t sysfs -o ro sysfs /sys
mount -t tmpfs tmpfs /sys/fs/cgroup
${hierarchies().map(mountCgroup).join('\n')}
for part in vm kernel fs; do mount --bind -o ro /proc/sys/$part /proc/sys/$part; done
for setting in ${Object.keys(KERNEL_SETTINGS).join(' ')}; do mount --bind sys/$setting /proc/sys/$setting; done
mount --make-rshared /
containerd --config containerd.toml 2> containerd.log &
until [ -S '${socket}' ]; do kill -0 $!; sleep 0.05; done
'${programs}/kube-proxy' --config proxy.json 2> proxy.log &
'${programs}/kubelet' --config kubelet.json --kubeconfig '${kubeconfig}' --node-ip ${ip} \\
  --node-labels topology.kubernetes.io/zone=us-east-1a 2> kubelet.log
exit
`;
}

function containerdConfig({ folder, socket }) {
  return `version = 2
root = "${folder}/containerd"
state = "/run/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[grpc]
address = "${socket}"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${PAUSE_IMAGE}"
restrict_oom_score_adj = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "${CNI_PLUGINS}"
conf_dir = "${folder}/cni"
`;
}

/** Pods, like nodes, have no default route. */
function cniConfig({ podNetwork }) {
  const ipam = {
    type: 'host-local',
    subnet: podNetwork,
    routes: Object.values(NETWORKS).map((dst) => ({ dst })),
  };
  const bridge = { type: 'bridge', bridge: 'cni0', isGateway: true, hairpinMode: true, ipam };
  return { cniVersion: '1.0.0', name: 'pods', plugins: [bridge] };
}

function kubeletConfig({ ip, instanceId, folder, socket }) {
  return {
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    providerID: `aws:///us-east-1a/${instanceId}`,
    containerRuntimeEndpoint: `unix://${socket}`,
    address: ip,
    cgroupDriver: 'cgroupfs',
    protectKernelDefaults: true,
    failSwapOn: false,
    oomScoreAdj: 0,
    maxPods: 200,
    resolvConf: '',
    volumePluginDir: join(folder, 'flex'),
    imageGCHighThresholdPercent: 100,
    evictionHard: { 'memory.available': '100Mi' },
    // Nothing outside the sandbox can reach it.
    authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
    authorization: { mode: 'AlwaysAllow' },
  };
}

function proxyConfig(kubeconfig) {
  return {
    apiVersion: 'kubeproxy.config.k8s.io/v1alpha1',
    kind: 'KubeProxyConfiguration',
    clientConnection: { kubeconfig },
    mode: 'iptables',
    clusterCIDR: NETWORKS.pods,
    oomScoreAdj: 0,
    // Zero leaves the machine's limits alone.
    conntrack: { maxPerCore: 0, min: 0, tcpEstablishedTimeout: '0s', tcpCloseWaitTimeout: '0s' },
  };
}
