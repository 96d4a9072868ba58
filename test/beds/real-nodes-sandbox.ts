// tsx real-nodes-sandbox.ts COMMAND...: runs a command that starts real nodes, cut off from every network.
// Its namespaces have no names and end with it, however it ends. Only its cgroups and files need removing afterwards.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { scratchFolder } from '../support/processes.ts';
import { install } from './programs.ts';
import {
  CNI_PLUGINS,
  hasCgroupsV1,
  makeCgroups,
  removeCgroups,
  SANDBOX_VARIABLE,
} from './real-nodes-system.ts';

const PACKAGES = {
  containerd: 'containerd',
  runc: 'runc',
  buildah: 'buildah',
  busybox: 'busybox-static',
  iptables: 'iptables',
  conntrack: 'conntrack',
  ip: 'iproute2',
  unshare: 'util-linux',
  [join(CNI_PLUGINS, 'bridge')]: 'containernetworking-plugins',
};

// The shell stays as process 1, to reap orphans.
const ENTER = `set -e
mount -t tmpfs tmpfs /run
ip link set lo up
ip route add prohibit 169.254.0.0/16
"$@"
exit`;

const PATH = [process.env.PATH, '/usr/sbin', '/sbin'].join(delimiter);
const isThere = (name) => ['/', ...PATH.split(delimiter)].some((folder) => existsSync(join(folder, name)));
const lacking = Object.keys(PACKAGES).filter((name) => !isThere(name));

function refuse(reason) {
  console.error(`Real nodes cannot run here: ${reason}`);
  process.exit(2);
}

if (process.getuid() !== 0) refuse('they need root.');
if (!hasCgroupsV1()) refuse('they need cgroup v1. Boot with systemd.unified_cgroup_hierarchy=0.');
if (lacking.length > 0) refuse(`run: apt-get install ${lacking.map((name) => PACKAGES[name]).join(' ')}`);
// Nothing can be downloaded from inside.
for (const toolset of ['kubernetes', 'helm', 'haproxy'])
  if (!install(toolset)) refuse(`${toolset} is missing.`);

const name = `lastcall-${process.pid}-${Date.now()}`;
const folder = scratchFolder();
const cgroups = makeCgroups(name);
try {
  const namespaces = ['--net', '--mount', '--pid', '--fork', '--kill-child', '--mount-proc'];
  const command = ['unshare', ...namespaces, 'sh', '-c', ENTER, 'sandbox', ...process.argv.slice(2)];
  const child = spawn('setpriv', ['--pdeathsig', 'KILL', ...command], {
    stdio: 'inherit',
    env: { ...process.env, PATH, [SANDBOX_VARIABLE]: name, TMPDIR: folder },
  });
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => child.kill('SIGKILL'));
  const [code] = await once(child, 'exit');
  process.exitCode = code ?? 1;
} finally {
  await removeCgroups(cgroups);
}
