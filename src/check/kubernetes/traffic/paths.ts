import { documented } from '../../../budget/figure.ts';
import { albSetting, gatewayTargetGroup, ingressTargetGroup } from './aws.ts';
import {
  awsPath,
  destinationOf,
  hasAnnotation,
  loadBalancerPath,
  toPods,
  type Destination,
} from './balancers.ts';
import type { Reference, Route, Service, TrafficPath } from './model.ts';
import type { TrafficIndex } from './traffic-index.ts';

const APPLICATION_GATEWAY = documented(90, "the sleep that Application Gateway's ingress controller advises");

/** The ways by which requests from outside the cluster reach a Service's pods. */
export function pathsTo(service: Service, index: TrafficIndex): TrafficPath[] {
  const routes = index.routesTo(service);
  const paths = routes.filter((it) => !it.binding?.generated).flatMap((it) => routePaths(it, service, index));
  if (service.type === 'LoadBalancer') paths.push(loadBalancerPath(service, index));
  if (hasStandaloneEndpointGroup(service)) paths.push(toPods('gke-ingress', destinationOf(service)));
  // A binding that the controller made shows its real targets, whichever default chose them.
  for (const { binding } of routes) {
    if (!binding?.generated || binding.targetType !== 'ip') continue;
    if (paths.some((path) => path.balancer === binding.balancer && path.readinessGateLabel)) continue;
    paths.push(awsPath({ ...binding, targets: 'pods' }, destinationOf(service)));
  }
  return paths;
}

/** The way from clients inside the cluster. */
export function clusterPathTo(service: Service): TrafficPath {
  return toPods('kubernetes', destinationOf(service));
}

export const isMetricsPort = (name: string): boolean => /metrics|telemetry|monitoring|prometheus/.test(name);

/** The paths from outside, then those from inside the cluster that carry more than metrics or discovery. */
export function requestPaths(fromOutside: TrafficPath[], services: Service[]): TrafficPath[] {
  const paths = [...fromOutside];
  for (const service of services) {
    const ports = service.ports.filter(({ name = '' }) => !isMetricsPort(name));
    if (service.headless || service.name.endsWith('-metrics') || ports.length === 0) continue;
    paths.push({ ...clusterPathTo(service), targetPorts: ports.map(({ targetPort }) => targetPort) });
  }
  return paths;
}

function routePaths(route: Route, service: Service, index: TrafficIndex): TrafficPath[] {
  const destination = destinationOf(service, route);
  const { binding, gateways } = route;
  if (binding) {
    const targets = binding.targetType === 'instance' ? 'nodes' : 'pods';
    return [awsPath({ ...binding, targets }, destination)];
  }
  if (route.kind === 'Ingress') return [ingressPath(route, destination, index)];
  if (gateways.length === 0) return [toPods('kubernetes', destination)];
  return gateways.map((gateway) => gatewayPath(route, gateway, destination, index));
}

function ingressPath(ingress: Route, destination: Destination, index: TrafficIndex): TrafficPath {
  const { service } = destination;
  const { className } = ingress;
  const ingressClass = className
    ? index.config('IngressClass', ingress, { name: className })
    : index.defaultIngressClass(ingress);
  const group = ingressTargetGroup(ingress, ingressClass, service, index);
  if (group) return awsPath(group, destination, (name) => albSetting(ingress, service, name));
  if (/^azure[/-]application-gateway$/.test(ingressClass?.controller ?? className ?? '')) {
    return {
      ...toPods('azure', destination),
      sender: 'the Application Gateway',
      lateRequests: APPLICATION_GATEWAY,
    };
  }
  // GKE serves every Ingress that names no class.
  const isGke = className ? className.startsWith('gce') : !ingressClass && index.platform === 'gcp';
  const usesEndpointGroups = service.type === 'ClusterIP' || hasAnnotation(service, '/neg');
  return toPods(isGke && usesEndpointGroups ? 'gke-ingress' : 'kubernetes', destination);
}

function gatewayPath(
  route: Route,
  parent: Reference,
  destination: Destination,
  index: TrafficIndex,
): TrafficPath {
  const gateway = index.config('Gateway', route, parent);
  if (!gateway?.className) return toPods('kubernetes', destination);
  const gatewayClass = index.config('GatewayClass', gateway, { name: gateway.className });
  const group = gatewayTargetGroup(gateway, gatewayClass, destination.service, index);
  if (group) return awsPath(group, destination);
  return toPods(gateway.className.startsWith('gke-l7-') ? 'gke-ingress' : 'kubernetes', destination);
}

/** On GKE, such a Service's pods are the targets of a balancer that is set up outside the cluster. */
function hasStandaloneEndpointGroup({ metadata }: Service): boolean {
  return metadata.annotations?.['cloud.google.com/neg']?.includes('exposed_ports') ?? false;
}
