import { inSeconds, wholeSeconds } from '../../../budget/figure.ts';
import { highest } from '../../collections.ts';
import type { Findings, Gap } from '../../finding.ts';
import { ISTIO_CONFIG, ISTIO_NATIVE } from '../annotations.ts';
import type { Linked } from '../links.ts';
import { allGiven, applicationsOf, writeSum } from '../stop.ts';
import { istioWaits } from '../waits.ts';

const ORDER_UNKNOWN: Gap = { what: 'whether a proxy or log shipper outlasts its application' };

export function checkSidecars(
  { workload, stop, patched }: Linked,
  meshed: boolean,
  findings: Findings,
): void {
  const application = highest(applicationsOf(stop), ({ endMs }) => endMs);
  if (!application || application.endMs === Infinity) return;
  const runs = `${application.container.name} runs for ${writeSum(application.parts)}`;
  const seconds = wholeSeconds(application.endMs);

  for (const { helper, container, hook, openEnded, endMs, parts, timeouts } of stop.containers) {
    if (!helper || container.nativeSidecar) continue;
    if (hook.openEnded || openEnded || endMs >= application.endMs) {
      if (hook.openEnded || !application.timeouts) findings.unknown(workload, ORDER_UNKNOWN);
      continue;
    }
    const ends = `${timeouts ? 'exits' : 'is told to stop'} ${endMs === 0 ? 'at once' : `after ${writeSum(parts)}`}`;
    findings.add(workload, {
      rule: 'sidecar-stops-first',
      certain: timeouts !== undefined && allGiven([...parts, ...application.parts]) && !patched,
      line: container.line,
      message: `The ${helper} ${container.name} ${ends}, while ${runs}.`,
      fix: `Move ${container.name} to initContainers with restartPolicy: Always, so that it stops last, or give it preStop: { sleep: { seconds: ${seconds} } }.`,
    });
  }

  const { istioInjection = meshed, annotations, containers } = workload;
  if (
    !istioInjection ||
    annotations[ISTIO_NATIVE] === 'true' ||
    containers.some((it) => it.program === 'istio')
  )
    return;
  const { delay } = istioWaits(annotations[ISTIO_CONFIG] ?? '', {});
  if (!delay || delay.ms >= application.endMs) return;
  findings.add(workload, {
    rule: 'sidecar-stops-first',
    certain: delay.basis === 'given' && annotations[ISTIO_NATIVE] === 'false' && !patched,
    message: `Unless the mesh injects it as a native sidecar, istio-proxy exits after ${inSeconds(delay.ms)} (${delay.source}), while ${runs}.`,
    fix: `Annotate the pod with ${ISTIO_NATIVE}: "true", or with ${ISTIO_CONFIG}: "terminationDrainDuration: ${seconds}s".`,
  });
}
