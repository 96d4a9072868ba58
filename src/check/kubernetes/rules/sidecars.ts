import { allGiven, formatSum } from '../../../budget/figure.ts';
import type { Findings, Unchecked } from '../../finding.ts';
import { adviceAsText } from '../advice/text.ts';
import { applicationsOf, earlyHelpers, type ContainerStop } from '../stop.ts';
import type { StopContext } from './context.ts';

const ORDER_UNKNOWN: Unchecked = { what: 'whether a proxy or log shipper outlasts its application' };

export function checkSidecars({ linked, admitted, advice }: StopContext, findings: Findings): void {
  const { workload, patched } = linked;
  const { stop } = admitted;
  const helpers = stop.containers.filter(({ helper, container }) => helper && !container.nativeSidecar);
  if (helpers.length === 0) return;
  const early = earlyHelpers(stop);
  const endsUnknown = applicationsOf(stop).some(({ timeouts }) => !timeouts);
  if (helpers.some(({ hook }) => hook.openEnded) || (endsUnknown && early.length < helpers.length)) {
    findings.unknown(workload, ORDER_UNKNOWN);
  }

  for (const { helper, application } of early) {
    const { name, line, injected } = helper.container;
    const mayBeNative = injected !== undefined && injected.native === undefined;
    const subject = mayBeNative
      ? `Unless it is injected as a native sidecar, ${name}`
      : `The ${helper.helper} ${name}`;
    findings.add(workload, {
      rule: 'sidecar-stops-first',
      certain:
        helper.timeouts !== undefined &&
        allGiven([...helper.parts, ...application.parts]) &&
        !mayBeNative &&
        !patched,
      line,
      message: `${subject} ${describeEnd(helper)}, while ${application.container.name} runs for ${formatSum(application.parts)}.`,
      fix: adviceAsText(advice()) + nativeAlternative(helper),
    });
  }
}

function describeEnd({ parts, helper, timeouts = [] }: ContainerStop): string {
  // A proxy takes nothing new while it runs out its timeouts.
  const closing = helper === 'proxy' ? timeouts.filter(({ ms }) => ms > 0).length : 0;
  const serving = parts.slice(0, parts.length - closing);
  return serving.length === 0 ? 'stops at once' : `stops after ${formatSum(serving)}`;
}

function nativeAlternative({ container }: ContainerStop): string {
  const { name, injected } = container;
  if (!injected)
    return ` In place of its sleep, ${name} can move to initContainers with restartPolicy: Always.`;
  const { nativeAnnotation, native } = injected;
  return nativeAnnotation && native === undefined
    ? ` With ${nativeAnnotation}: "true", ${name} stops last by itself.`
    : '';
}
