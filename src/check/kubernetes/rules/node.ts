import { inSeconds, formatSum } from '../../../budget/figure.ts';
import type { Findings } from '../../finding.ts';
import { adviceAsText, capitalized, fixesOf } from '../advice/text.ts';
import { APP_TIMEOUT } from '../annotations.ts';
import { isKnown } from '../stop.ts';
import type { StopContext } from './context.ts';
import { formatGrace } from './grace.ts';

export function checkNode({ linked, admitted, limits, advice }: StopContext, findings: Findings): void {
  const { workload, patched } = linked;
  const { pod, stop } = admitted;
  const outlasted = limits.filter(({ ms }) => ms < pod.graceMs.value);
  const limit = outlasted.find(({ certain }) => certain) ?? outlasted[0];
  if (!limit) return;

  const isTooLong = stop.endMs > limit.ms;
  const fits = isKnown(stop) && !isTooLong;
  let waits = '';
  if (isTooLong) waits = ` Its stop takes ${formatSum(stop.parts)}.`;
  if (fits) waits = ` Its known waits fit, at ${inSeconds(stop.endMs)}.`;

  const { outlasted: remaining, needsLongerNodes } = advice();
  const ask =
    isTooLong || fits ? '' : ` If it stops sooner than that, say how soon in the annotation ${APP_TIMEOUT}.`;
  findings.add(workload, {
    rule: 'grace-outlasts-node',
    // Most drains leave a DaemonSet's pods, whose grace period is for their own rollouts.
    certain: limit.certain && !fits && !patched && workload.kind !== 'DaemonSet',
    line: pod.graceMs.line,
    message: `The grace period is ${formatGrace(admitted)}, but when its node goes it gets only ${inSeconds(limit.ms)} (${limit.source}).${waits}`,
    fix:
      remaining.length === 0 || needsLongerNodes
        ? adviceAsText(advice())
        : `${capitalized(fixesOf(remaining))}.${ask}`,
  });
}
