// A new pod must be able to serve before it counts as ready, since an old one is stopped then.
import type { Findings, Unchecked } from '../../finding.ts';
import type { Linked } from '../links.ts';
import { overlapsInRollout, takesUsersRequests } from '../replicas.ts';
import type { PodStop } from '../stop.ts';
import { serversOf } from '../traffic/delay.ts';
import type { TrafficPath } from '../traffic/model.ts';
import { requestPaths } from '../traffic/paths.ts';
import type { StopContext } from './context.ts';

const gateUnknown = (label: string): Unchecked => ({
  what: `whether the pods' namespace has the label ${label}, which gives them a readiness gate`,
  fix: 'Check the Namespace along with its workloads. Without a readiness gate, a rollout drops requests.',
});

export function checkReadiness({ linked, admitted }: StopContext, findings: Findings): void {
  const { workload, namespace, paths } = linked;
  if (workload.runsToEnd || workload.kind === 'Pod' || !overlapsInRollout(linked)) return;
  const toTargets = paths.filter(
    (path) => path.readinessGateLabel && serversOf(path, admitted.stop).length > 0,
  );
  const hasGate = ({ readinessGateLabel = '' }: TrafficPath) =>
    workload.hasTargetGate || namespace?.labels[readinessGateLabel] === 'enabled';

  const ungated = toTargets.find((path) => !hasGate(path));
  if (ungated) reportGate(linked, ungated, findings);
  // A gate holds the pod back until the balancer's own health check passes.
  if (!toTargets.some(hasGate)) checkProbe(linked, admitted.stop, findings);
}

function reportGate({ workload, namespace }: Linked, path: TrafficPath, findings: Findings): void {
  const { readinessGateLabel: label = '', sender, description } = path;
  if (!namespace) return findings.unknown(workload, gateUnknown(label));
  findings.add(workload, {
    rule: 'no-readiness-gate',
    message: `A new pod counts as ready before ${sender} (${description}) sends it anything, so a rollout or a drain can leave no healthy target.`,
    fix: `Label the namespace ${namespace.name} with ${label}: enabled.`,
  });
}

function checkProbe(linked: Linked, stop: PodStop, findings: Findings): void {
  const { workload, paths, services } = linked;
  if (workload.containers.every((container) => container.hasReadinessProbe)) return;
  for (const path of requestPaths(paths, services)) {
    const { service, targetPorts, description } = path;
    const servers = serversOf(path, stop).map(({ container }) => container);
    const [server] = servers;
    if (!server || service.publishesUnready || servers.some((it) => it.hasReadinessProbe)) continue;
    const declared = targetPorts.find((it) => server.ports.includes(it));
    const port = declared ?? targetPorts[0];
    if (!service.ports.some((it) => it.targetPort === port && it.protocol === 'TCP')) continue;
    return findings.add(workload, {
      rule: 'no-readiness-probe',
      // With no port declared, nothing shows that this is the container to probe.
      note: declared === undefined || !takesUsersRequests(linked),
      line: server.line,
      message: `${server.name} has no readiness probe, so a new pod gets requests through ${description} as soon as it starts, and an old one is stopped.`,
      fix: `Give ${server.name} readinessProbe: { tcpSocket: { port: ${port} } }, or an httpGet of its health check.`,
    });
  }
}
