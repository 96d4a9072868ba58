import { openGuardBed } from '../test/guard/bed.ts';
import { until } from '../test/support/processes.ts';
import { median, printTable } from './support/measure.ts';

const PODS = 10;

export default async function guardMove() {
  const stage = await openGuardBed();
  await Promise.all([stage.startGuard(), stage.startGuard()]);
  const scene = await stage.scene();
  const names = Array.from({ length: PODS }, (_, index) => `web-${index}`);
  await Promise.all(names.map((name, index) => scene.deploy({ name, startMs: 1000 + 300 * index })));
  await scene.addSpare();
  await scene.drain().exited;
  await until(() => scene.runs().filter(({ readyAt }) => readyAt).length === 2 * PODS);
  const waits = names.map((name) => {
    const [old, replacement] = scene.runs().filter(({ labels }) => labels.app === name);
    if (old.sigtermAt < replacement.readyAt) throw new Error(`${name} was stopped before it was replaced`);
    return old.sigtermAt - replacement.readyAt;
  });
  await stage.stopGuards();
  await stage.stop();
  console.log(
    `kubectl drain of ${PODS} lone pods, on a real control plane with stand-in kubelets and two guards. From the ` +
      "replacement's kubelet reporting it Ready to the old pod's kubelet seeing the eviction. kubectl's own next try " +
      'is up to 5 s away.\n',
  );
  printTable([
    {
      Work: 'Replacement Ready to eviction',
      Median: `${median(waits)} ms`,
      Worst: `${Math.max(...waits)} ms`,
      Target: '200 ms',
    },
  ]);
}
