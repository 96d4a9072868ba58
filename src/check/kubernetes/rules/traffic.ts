import { inSeconds, wholeSeconds } from '../../../budget/figure.ts';
import { FIGURES } from '../../../budget/figures.ts';
import { highest } from '../../collections.ts';
import type { Findings, Gap } from '../../finding.ts';
import type { Limit } from '../../settings.ts';
import { APP_DELAY } from '../annotations.ts';
import type { Front } from '../fronts.ts';
import type { Linked } from '../links.ts';
import { applicationsOf, totalMs, type ContainerStop } from '../stop.ts';
import { graceFor } from './grace.ts';

const DELAY_UNKNOWN: Gap = {
  what: 'whether the pod serves on until its load balancer has let go',
  cure: `Give pods that wait by themselves the annotation ${APP_DELAY}.`,
};
const BALANCER_UNKNOWN: Gap = { what: 'which load balancer a Service gets', cure: 'Pass --platform.' };

/** How long a container goes on accepting requests after its pod is deleted. */
const servingMs = ({ signalAtMs, delay }: ContainerStop) => signalAtMs + (delay?.ms ?? 0);

export function checkTraffic(linked: Linked, limits: Limit[], findings: Findings): void {
  const { workload, fronts } = linked;
  const shortfalls = fronts.flatMap((front) => {
    if (front.kind === undefined && front.service.localTraffic) findings.unknown(workload, BALANCER_UNKNOWN);
    const servers = serversFor(front, linked);
    const server = highest(servers, servingMs);
    if (!server || servingMs(server) >= front.need.ms) return [];
    const open = servers.some(({ hook, openEnded, delay }) => !delay && (hook.delayUnknown || openEnded));
    if (open) findings.unknown(workload, DELAY_UNKNOWN);
    return open ? [] : [{ front, server }];
  });
  const worst = highest(shortfalls, ({ front }) => front.need.ms);
  if (worst) {
    const { front, server } = worst;
    const { need, sender, path } = front;
    const delayMs = servingMs(server);
    const serves =
      delayMs === 0 ? 'has no visible delay before it stops' : `serves on for only ${inSeconds(delayMs)}`;
    findings.add(workload, {
      rule: 'delay-too-short',
      certain: false,
      line: server.container.line,
      message: `Requests from ${sender} keep coming through ${path} for about ${inSeconds(need.ms)} after a pod is deleted, but ${server.container.name} ${serves}. (${need.source})`,
      fix: delayFix(linked, server, need.ms, limits),
    });
  }
  checkDeregistration(linked, findings);
}

/** The containers that declare a port of the Service, or else all that might listen. */
function serversFor({ service }: Front, { stop }: Linked): ContainerStop[] {
  const declared = stop.containers.filter(({ container }) =>
    service.targetPorts.some((it) => container.ports.includes(it)),
  );
  return declared.length > 0 ? declared : applicationsOf(stop);
}

function delayFix(
  { workload, stop }: Linked,
  server: ContainerStop,
  needMs: number,
  limits: Limit[],
): string {
  const [limit] = limits.filter(({ certain }) => certain);
  if (limit && needMs >= limit.ms) {
    return `No setting can work: its node lasts only ${inSeconds(limit.ms)} (${limit.source}). Either ${limit.cure}, or use a load balancer that lets go sooner.`;
  }
  const { container, timeouts, delay } = server;
  const setting =
    container.program === 'ingress-nginx'
      ? `--shutdown-grace-period=${wholeSeconds(needMs - server.signalAtMs)}`
      : `preStop: { sleep: { seconds: ${wholeSeconds(needMs - (delay?.ms ?? 0))} } }`;
  const afterMs = timeouts ? totalMs(timeouts) : FIGURES.podGrace.ms - FIGURES.margin.ms;
  const endMs = Math.max(needMs + afterMs, Number.isFinite(stop.endMs) ? stop.endMs : 0);
  const grace = endMs > workload.graceMs.value ? ` and set ${graceFor(endMs)}` : '';
  return `Give ${container.name} ${setting}${grace}. If it waits by itself, say how long in the annotation ${APP_DELAY}.`;
}

function checkDeregistration(linked: Linked, findings: Findings): void {
  for (const front of linked.fronts) {
    const longest = highest(serversFor(front, linked), ({ timeouts = [] }) => totalMs(timeouts));
    const timeoutMs = totalMs(longest?.timeouts ?? []);
    if (front.deregistrationMs === undefined || front.deregistrationMs >= timeoutMs) continue;
    return findings.add(linked.workload, {
      rule: 'deregistration-too-short',
      certain: false,
      message: `Its requests may take ${inSeconds(timeoutMs)} to finish, but the load balancer of ${front.path} waits only ${inSeconds(front.deregistrationMs)} for them.`,
      fix: `Set deregistration_delay.timeout_seconds=${wholeSeconds(timeoutMs)} in its target-group-attributes.`,
    });
  }
}
