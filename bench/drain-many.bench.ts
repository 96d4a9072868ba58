import { startControlPlane } from '../test/beds/control-plane.ts';
import { startKubelet } from '../test/beds/kubelet.ts';
import { drainMany, inSeconds, times } from './support/drain-scenes.ts';
import { median, printTable } from './support/measure.ts';

const PODS = 110;
const RUNS = 3;

export default async function drainFullNode() {
  const plane = await startControlPlane({ scheduler: false });
  const bed = { plane, from: 'full' };
  await (await startKubelet(plane)).addNode(bed.from);
  const kubectl = await drainMany(bed, 'kubectl', PODS);
  const runs = [];
  for (let run = 0; run < RUNS; run++) runs.push(await drainMany(bed, 'lastcall', PODS));
  await plane.stop();

  const row = (name, field, format, target) => {
    const ours = median(runs.map((run) => run[field]));
    const figures = { 'kubectl drain': format(kubectl[field]), 'lastcall drain': format(ours) };
    return {
      [`${PODS} pods, no budget`]: name,
      ...figures,
      Gain: times(kubectl[field] / ours),
      Target: target,
    };
  };
  console.log(
    `From the command's start: one run of kubectl, which its own rate limit sets, and the median of ${RUNS} of ` +
      'lastcall. Requests are from the audit log. The kubelet is a stand-in: with a real one on two cores the ' +
      'node is the limit, and most of the gain is lost.\n',
  );
  printTable([
    row('Last eviction', 'lastEvictionMs', inSeconds, '10x'),
    row('Last pod gone', 'lastGoneMs', inSeconds, 'none'),
    row('Exit', 'exitMs', inSeconds, 'none'),
    row('Requests a pod', 'requests', (count) => (count / PODS).toFixed(2), 'at most 1.2'),
  ]);
}
