import { isReady } from '../src/lib/kubernetes/pods.ts';
import { startControlPlane } from '../test/beds/control-plane.ts';
import { deployment, statefulSet } from '../test/beds/kubelet-workloads.ts';
import { startKubelet } from '../test/beds/kubelet.ts';
import { fewestServing } from '../test/hosts/kubernetes/bed.ts';
import { until } from '../test/support/processes.ts';
import { DRAINERS, EXIT_MS, inSeconds, times } from './support/drain-scenes.ts';
import { printTable } from './support/measure.ts';

const NODES = 12;
const SIZES = [1, 1, 2, 3, 4, 6];
const START_MS = 3000;

export default async function drainPool() {
  const plane = await startControlPlane();
  const kubelet = await startKubelet(plane);
  const rows = [];
  for (const exitMs of [EXIT_MS, 1000]) {
    const kubectl = await rollPool(plane, kubelet, 'kubectl', exitMs);
    const lastcall = await rollPool(plane, kubelet, 'lastcall', exitMs);
    rows.push({
      'Pods exit in': inSeconds(exitMs),
      'kubectl drain': inSeconds(kubectl.tookMs),
      'lastcall drain': inSeconds(lastcall.tookMs),
      'Faster (target: 2x)': times(kubectl.tookMs / lastcall.tookMs),
      Floor: inSeconds(2 * START_MS + 3 * exitMs),
      'Workloads that went dark (kubectl, lastcall)': `${kubectl.dark}, ${lastcall.dark}`,
      'Fewest Ready of the StatefulSet': `${kubectl.quorum}, ${lastcall.quorum}`,
    });
  }
  await plane.stop();
  console.log(
    `${NODES} nodes with Deployments of ${SIZES.join(', ')} replicas and a StatefulSet of 3. There is no PDB, and ` +
      'pods are Ready in 3 s. One run each. The floor is the StatefulSet, one pod at a time. The control plane is ' +
      'real; the kubelet is a stand-in.\n',
  );
  printTable(rows);
}

async function rollPool(plane, kubelet, drainer, exitMs) {
  const namespace = await plane.namespace();
  const user = await plane.addUser(namespace);
  const addPool = (pool) =>
    kubelet.addNodes(
      Array.from({ length: NODES }, (_, index) => ({
        name: `${namespace}-${pool}-${String(index).padStart(2, '0')}`,
        labels: { scene: namespace, pool: `${namespace}-${pool}` },
      })),
    );
  const options = { namespace, startMs: START_MS, exitMs, podSpec: { nodeSelector: { scene: namespace } } };
  const workloads = [
    ...SIZES.map((replicas, index) => deployment({ name: `app-${index}`, replicas, ...options })),
    statefulSet({ name: 'db', replicas: 3, ...options }),
  ];
  const total = workloads.reduce((sum, { spec }) => sum + spec.replicas, 0);
  const allReady = () =>
    until(async () => (await plane.list('Pod', { namespace })).filter(isReady).length === total, {
      everyMs: 200,
    });
  await addPool('old');
  await plane.createAll(workloads);
  await allReady();
  await addPool('new');

  const startedAt = Date.now();
  const { code, stderr } = await DRAINERS[drainer](plane, [
    '-l',
    `pool=${namespace}-old`,
    `--kubeconfig=${user.kubeconfig}`,
  ]).exited;
  const tookMs = Date.now() - startedAt;
  if (code !== 0) throw new Error(`${drainer} failed:\n${stderr.slice(-2000)}`);
  await allReady();
  const records = kubelet.records.filter((record) => record.namespace === namespace);
  const fewest = workloads.map(({ metadata }) =>
    fewestServing(records.filter(({ labels }) => labels.app === metadata.name)),
  );
  return {
    tookMs,
    dark: fewest.filter((count) => count === 0).length,
    quorum: fewest.at(-1),
  };
}
