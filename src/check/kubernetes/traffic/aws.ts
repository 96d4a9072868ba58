// How the AWS Load Balancer Controller, and its counterpart in EKS Auto Mode, choose a route's targets.
import type { Targets } from '../../../lib/kubernetes/load-balancer-targets.ts';
import { tryParseDuration } from '../../../lib/time/duration.ts';
import type { BalancerConfig, Route, Service } from './model.ts';
import type { TrafficIndex } from './traffic-index.ts';

export const ALB_ANNOTATION = 'alb.ingress.kubernetes.io/';
export const DEREGISTRATION_DELAY = 'deregistration_delay.timeout_seconds';

const INGRESS_CONTROLLER = 'ingress.k8s.aws/alb';
const AUTO_MODE_CONTROLLER = 'eks.amazonaws.com/alb';

export interface TargetGroup {
  balancer: 'alb' | 'nlb';
  targets: Targets;
  autoMode: boolean;
  deregistrationMs?: number;
}

export function ingressTargetGroup(
  ingress: Route,
  ingressClass: BalancerConfig | undefined,
  service: Service,
  index: TrafficIndex,
): TargetGroup | undefined {
  if (!isAlbIngress(ingress, ingressClass)) return undefined;
  const autoMode = ingressClass?.controller === AUTO_MODE_CONTROLLER;
  const parameters = index.config('IngressClassParams', ingressClass, ingressClass?.parameters);
  const targetType = parameters?.targetType ?? albSetting(ingress, service, 'target-type');
  return {
    balancer: 'alb',
    targets: targetsOf(targetType, service, autoMode ? 'pods' : index.controllerTargets),
    autoMode,
    deregistrationMs: deregistrationIn(albSetting(ingress, service, 'target-group-attributes')),
  };
}

export function gatewayTargetGroup(
  gateway: BalancerConfig,
  gatewayClass: BalancerConfig | undefined,
  service: Service,
  index: TrafficIndex,
): TargetGroup | undefined {
  const balancer = /^gateway\.k8s\.aws\/(alb|nlb)$/.exec(gatewayClass?.controller ?? '')?.[1];
  if (balancer !== 'alb' && balancer !== 'nlb') return undefined;
  const ofClass = index.config('LoadBalancerConfiguration', gatewayClass, gatewayClass?.parameters);
  const ofGateway = index.config('LoadBalancerConfiguration', gateway, gateway.parameters);
  const defaults = (ofClass?.prefersGateway ? [ofGateway, ofClass] : [ofClass, ofGateway]).map((config) =>
    index.config('TargetGroupConfiguration', config, config?.parameters),
  );
  const configs = [index.targetGroupConfigOf(service), ...defaults];
  const targetType = configs.find((config) => config?.targetType)?.targetType;
  return {
    balancer,
    targets: targetsOf(targetType, service, index.controllerTargets),
    autoMode: false,
    deregistrationMs: configs.find((config) => config?.deregistrationMs !== undefined)?.deregistrationMs,
  };
}

/** The Service's annotation wins over the Ingress's. */
export function albSetting(ingress: Route, service: Service, name: string): string | undefined {
  return service.metadata.annotations?.[ALB_ANNOTATION + name] ?? ingress.annotations[ALB_ANNOTATION + name];
}

/** Reads a list of target group attributes, such as `a=1,b=2`. */
export function deregistrationIn(attributes = ''): number | undefined {
  return tryParseDuration(/deregistration_delay\.timeout_seconds=(\d+)/.exec(attributes)?.[1]);
}

export function readinessGateLabel(autoMode: boolean): string {
  return `${autoMode ? 'eks.amazonaws.com' : 'elbv2.k8s.aws'}/pod-readiness-gate-inject`;
}

/** Without the class itself, its name and the annotations have to tell. */
function isAlbIngress({ className, annotations }: Route, ingressClass: BalancerConfig | undefined): boolean {
  if (ingressClass) return [INGRESS_CONTROLLER, AUTO_MODE_CONTROLLER].includes(ingressClass.controller ?? '');
  if (/(?:^|-)alb(?:-|$)/.test(className ?? '')) return true;
  const annotated = Object.keys(annotations).some((key) => key.startsWith(ALB_ANNOTATION));
  return annotated && !/nginx|traefik|haproxy|kong|istio|contour|gce/.test(className ?? '');
}

function targetsOf(targetType: string | undefined, service: Service, usual: Targets = 'nodes'): Targets {
  if (targetType !== undefined) return targetType === 'ip' ? 'pods' : 'nodes';
  // A ClusterIP Service has no node port, so it works only where some default makes pods the targets.
  return service.type === 'ClusterIP' ? 'pods' : usual;
}
