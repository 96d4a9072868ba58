// How long each kind of balancer goes on sending, by whether its targets are pods or nodes.
import { budgetFor } from '../../../budget/budget.ts';
import { LOAD_BALANCERS, type HealthCheck, type LoadBalancerKind } from '../../../budget/figures.ts';
import {
  AUTO_MODE_NLB_CLASS,
  AWS_SERVICE_ANNOTATION,
  loadBalancerTargets,
} from '../../../lib/kubernetes/load-balancer-targets.ts';
import { tryParseDuration } from '../../../lib/time/duration.ts';
import { deregistrationIn, readinessGateLabel, type TargetGroup } from './aws.ts';
import type { Route, Service, TrafficPath } from './model.ts';
import type { TrafficIndex } from './traffic-index.ts';

/** The part of a path that does not depend on the kind of balancer. */
export type Destination = Pick<TrafficPath, 'description' | 'service' | 'targetPorts'>;
/** Looks up an annotation by the last part of its name. */
type AnnotationReader = (name: string) => string | undefined;

export function awsPath(
  group: TargetGroup,
  destination: Destination,
  setting: AnnotationReader = () => undefined,
): TrafficPath {
  if (group.targets === 'nodes') return throughNodes(group.balancer, destination, setting);
  return {
    ...toPods(group.balancer, destination),
    deregistrationMs: group.deregistrationMs,
    readinessGateLabel: readinessGateLabel(group.autoMode),
  };
}

export function toPods(
  balancer: LoadBalancerKind,
  { description, service, targetPorts }: Destination,
): TrafficPath {
  const { title, propagation } = LOAD_BALANCERS[balancer];
  const sender = balancer === 'kubernetes' ? "the cluster's proxies" : `the ${title}`;
  return { description, service, targetPorts, balancer, sender, lateRequests: propagation };
}

/** The balancer's targets are nodes. Those pass requests to any pod, or with the Local policy only to their own. */
function throughNodes(
  balancer: LoadBalancerKind | undefined,
  destination: Destination,
  setting: AnnotationReader,
): TrafficPath {
  const viaProxies = { ...toPods('kubernetes', destination), balancer };
  if (!destination.service.localTraffic || balancer === undefined) return viaProxies;
  const { title, healthCheck, nodeCheck = healthCheck } = LOAD_BALANCERS[balancer];
  const [detection = viaProxies.lateRequests] = budgetFor({
    loadBalancer: balancer,
    healthCheck: healthCheckOf(setting, nodeCheck),
  }).terms;
  return { ...viaProxies, lateRequests: detection, sender: `the ${title} (externalTrafficPolicy: Local)` };
}

/** A Service and an Ingress have different names for the same settings. */
function healthCheckOf(setting: AnnotationReader, usual: HealthCheck): HealthCheck {
  const interval = setting('healthcheck-interval') ?? setting('healthcheck-interval-seconds');
  const timeout = setting('healthcheck-timeout') ?? setting('healthcheck-timeout-seconds');
  const threshold = Number(
    setting('healthcheck-unhealthy-threshold') ?? setting('unhealthy-threshold-count'),
  );
  return {
    intervalMs: tryParseDuration(interval) ?? usual.intervalMs,
    threshold: Number.isInteger(threshold) && threshold > 0 ? threshold : usual.threshold,
    timeoutMs: tryParseDuration(timeout) ?? usual.timeoutMs,
  };
}

export function destinationOf(service: Service, route?: Route): Destination {
  const wanted = route?.backends.filter(({ name }) => name === service.name).map(({ port }) => port) ?? [];
  const routed = service.ports.filter(
    ({ name, port }) => wanted.includes(port) || (name && wanted.includes(name)),
  );
  return {
    description: `${route ? `${route.kind}/${route.name} → ` : ''}Service/${service.name}`,
    service,
    targetPorts: (routed.length > 0 ? routed : service.ports).map(({ targetPort }) => targetPort),
  };
}

export function hasAnnotation({ metadata }: Service, part: string): boolean {
  return Object.keys(metadata.annotations ?? {}).some((key) => key.includes(part));
}

/** The way in through a Service of the type LoadBalancer. */
export function loadBalancerPath(service: Service, index: TrafficIndex): TrafficPath {
  const destination = destinationOf(service);
  const setting: AnnotationReader = (name) => service.metadata.annotations?.[AWS_SERVICE_ANNOTATION + name];
  const balancer = balancerOf(service, setting('type'), index);
  const targets = loadBalancerTargets(service, index.controllerTargets);
  if (balancer !== 'nlb') return throughNodes(balancer, destination, setting);
  const autoMode = service.spec?.loadBalancerClass === AUTO_MODE_NLB_CLASS;
  const deregistrationMs = deregistrationIn(setting('target-group-attributes'));
  return awsPath({ balancer, targets, autoMode, deregistrationMs }, destination, setting);
}

function balancerOf(
  service: Service,
  awsType: string | undefined,
  index: TrafficIndex,
): LoadBalancerKind | undefined {
  const loadBalancerClass = service.spec?.loadBalancerClass;
  if (loadBalancerClass?.endsWith('/nlb') || /^(?:nlb|nlb-ip|external)$/.test(awsType ?? '')) return 'nlb';
  // The controller can be given a class of any name.
  if (loadBalancerClass && hasAnnotation(service, 'nlb-target-type')) return 'nlb';
  // The controller's webhook will claim a Service that is not yet stored.
  const unclaimed = !loadBalancerClass && service.metadata.uid === undefined;
  if (unclaimed && (index.controllerTargets || hasAnnotation(service, 'nlb-target-type'))) return 'nlb';
  if (hasAnnotation(service, AWS_SERVICE_ANNOTATION)) return 'classic';
  if (hasAnnotation(service, '/azure-')) return 'azure';
  if (hasAnnotation(service, '.google.com/') || hasAnnotation(service, '.gke.io/')) return 'gcp';
  if (loadBalancerClass || index.platform === 'none') return undefined;
  return index.platform === 'aws' ? 'classic' : index.platform;
}
