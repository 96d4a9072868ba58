import { drainBehindBudget, inSeconds, times } from '../support/drain-scenes.ts';
import { printTable } from '../support/measure.ts';
import { onRealNodes } from './bed.ts';

export default async function drainBudget() {
  const { kubectl, lastcall } = await onRealNodes(drainBehindBudget);
  console.log(
    "Ten pods behind `maxUnavailable: 1` on real kubelets, from the command's start, one run each. " +
      'A replacement is Ready as soon as it runs.\n',
  );
  printTable([
    {
      'kubectl drain': inSeconds(kubectl.exitMs),
      'lastcall drain': inSeconds(lastcall.exitMs),
      Faster: times(kubectl.exitMs / lastcall.exitMs),
      'Requests (kubectl, lastcall)': `${kubectl.requests}, ${lastcall.requests}`,
      'Fewest Ready': `${kubectl.fewestReady}, ${lastcall.fewestReady}`,
    },
  ]);
}
