import { drainMany, inSeconds, times } from '../support/drain-scenes.ts';
import { printTable } from '../support/measure.ts';
import { onRealNodes } from './bed.ts';

const PODS = 110;

export default async function drainFullNode() {
  const { kubectl, lastcall } = await onRealNodes((bed, drainer) => drainMany(bed, drainer, PODS));
  console.log(
    `${PODS} pods with no budget on a real kubelet, from the command's start, one run each. ` +
      "How soon the pods are gone depends on the node's processors.\n",
  );
  const measures = [
    ['Last eviction', 'lastEvictionMs', inSeconds],
    ['Last pod gone', 'lastGoneMs', inSeconds],
    ['Exit', 'exitMs', inSeconds],
    ['Requests', 'requests', String],
  ];
  printTable(
    measures.map(([Measure, field, format]) => ({
      Measure,
      'kubectl drain': format(kubectl[field]),
      'lastcall drain': format(lastcall[field]),
      Gain: times(kubectl[field] / lastcall[field]),
    })),
  );
}
