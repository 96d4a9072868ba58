import { inSeconds, totalMs, wholeSeconds } from '../../../budget/figure.ts';
import { highest } from '../../collections.ts';
import type { Findings, Unchecked } from '../../finding.ts';
import { usefulDelays } from '../advice/advice.ts';
import { adviceAsText } from '../advice/text.ts';
import { APP_DELAY } from '../annotations.ts';
import { servingMs } from '../stop.ts';
import { DEREGISTRATION_DELAY } from '../traffic/aws.ts';
import { serversOf } from '../traffic/delay.ts';
import type { StopContext } from './context.ts';

const DELAY_UNKNOWN: Unchecked = {
  what: 'whether the pod keeps serving until its load balancer stops sending to it',
  fix: `Give pods that wait by themselves the annotation ${APP_DELAY}.`,
};
const BALANCER_UNKNOWN: Unchecked = { what: 'which load balancer a Service gets', fix: 'Pass --platform.' };

export function checkDelay({ linked, admitted, advice }: StopContext, findings: Findings): void {
  const { workload, paths } = linked;
  if (paths.some(({ balancer, service }) => !balancer && service.localTraffic)) {
    findings.unknown(workload, BALANCER_UNKNOWN);
  }
  const missing = usefulDelays(linked, admitted);
  if (missing.some(({ uncertain }) => uncertain)) findings.unknown(workload, DELAY_UNKNOWN);
  const worst = missing.find(({ uncertain }) => !uncertain);
  if (!worst) return;

  const { path, server } = worst;
  const servedMs = servingMs(server);
  const serves =
    servedMs === 0 ? 'has no visible delay before it stops' : `keeps serving for only ${inSeconds(servedMs)}`;
  const ownDelay =
    server.timeouts || server.delay
      ? ''
      : ` If it waits by itself, say how long in the annotation ${APP_DELAY}.`;
  findings.add(workload, {
    rule: 'delay-too-short',
    line: server.container.line,
    message: `Requests from ${path.sender} keep coming through ${path.description} for about ${inSeconds(path.lateRequests.ms)} after a pod is deleted, but ${server.container.name} ${serves}.`,
    fix: adviceAsText(advice()) + ownDelay,
  });
}

export function checkDeregistration({ linked, admitted }: StopContext, findings: Findings): void {
  for (const path of linked.paths) {
    if (path.deregistrationMs === undefined) continue;
    const longest = highest(serversOf(path, admitted.stop), ({ timeouts = [] }) => totalMs(timeouts));
    const timeoutMs = totalMs(longest?.timeouts ?? []);
    if (path.deregistrationMs >= timeoutMs) continue;
    findings.add(linked.workload, {
      rule: 'deregistration-too-short',
      message: `Its requests may take ${inSeconds(timeoutMs)} to finish, but the load balancer of ${path.description} waits only ${inSeconds(path.deregistrationMs)} for them.`,
      fix: `Set ${DEREGISTRATION_DELAY}=${wholeSeconds(timeoutMs)} in its target group's attributes.`,
    });
    return;
  }
}
