import { budgetFor, type Term } from '../../budget/budget.ts';
import { LOAD_BALANCERS, type HealthCheck, type LoadBalancerKind } from '../../budget/figures.ts';
import type { Platform } from '../../budget/platform.ts';
import type { Route, Service, TextMap } from './model.ts';
import { durationOf } from './programs.ts';

export const ALB_ANNOTATION = 'alb.ingress.kubernetes.io/';
const AWS_ANNOTATION = 'service.beta.kubernetes.io/aws-load-balancer-';

/** What sends requests to a pod from outside the cluster. */
export interface Front {
  /** Absent for a load balancer on a platform that nothing names. */
  kind?: LoadBalancerKind;
  /** Such as `Ingress/web → Service/web`. */
  path: string;
  service: Service;
  /** How long requests keep reaching a pod after its deletion, and what sends them. */
  need: Term;
  sender: string;
  /** Set where the balancer is told to drop a pod's requests after this long. */
  deregistrationMs?: number;
}

export function frontsOf(service: Service, routes: Route[], platform: Platform | undefined): Front[] {
  const fronts = routes.map((route) => routeFront(service, route));
  return service.type === 'LoadBalancer' ? [...fronts, serviceFront(service, platform)] : fronts;
}

function routeFront(service: Service, { kind, name, className, annotations }: Route): Front {
  const path = `${kind}/${name} → Service/${service.name}`;
  const setting = (key: string) =>
    service.annotations[ALB_ANNOTATION + key] ?? annotations[ALB_ANNOTATION + key];
  if (/(?:^|-)alb(?:-|$)/.test(className) || (className === '' && mentions(annotations, ALB_ANNOTATION))) {
    if (setting('target-type') !== 'ip') return throughNodes('alb', path, service, setting);
    const attributes = setting('target-group-attributes') ?? '';
    const deregistrationMs = durationOf(/deregistration_delay\.timeout_seconds=(\d+)/.exec(attributes)?.[1]);
    return { ...toPods('alb', path, service), deregistrationMs };
  }
  const endpointGroups =
    className.startsWith('gce') && (service.type === 'ClusterIP' || mentions(service.annotations, '/neg'));
  return toPods(endpointGroups ? 'gke-ingress' : 'kubernetes', path, service);
}

function serviceFront(service: Service, platform: Platform | undefined): Front {
  const { annotations, loadBalancerClass } = service;
  const path = `Service/${service.name}`;
  const setting = (key: string) => annotations[AWS_ANNOTATION + key];
  const type = setting('type');
  const usualTarget = type === 'nlb-ip' || loadBalancerClass === 'eks.amazonaws.com/nlb' ? 'ip' : 'instance';
  // Plain `nlb` is the cloud provider's own controller, which knows only instance targets.
  const target =
    type === 'nlb' && !loadBalancerClass ? 'instance' : (setting('nlb-target-type') ?? usualTarget);
  if (target === 'ip') return toPods('nlb', path, service);
  const isNlb = type === 'nlb' || type === 'external' || loadBalancerClass.endsWith('/nlb');
  return throughNodes(isNlb ? 'nlb' : defaultKind(service, platform), path, service, setting);
}

function defaultKind(
  { annotations, loadBalancerClass }: Service,
  platform?: Platform,
): LoadBalancerKind | undefined {
  if (mentions(annotations, AWS_ANNOTATION)) return 'classic';
  if (mentions(annotations, '/azure-')) return 'azure';
  if (mentions(annotations, '.google.com/') || mentions(annotations, '.gke.io/')) return 'gcp';
  if (loadBalancerClass || platform === 'none') return undefined;
  return platform === 'aws' ? 'classic' : platform;
}

function toPods(kind: LoadBalancerKind, path: string, service: Service): Front {
  const { title, propagation } = LOAD_BALANCERS[kind];
  const sender = kind === 'kubernetes' ? "the cluster's proxies" : `the ${title}`;
  return { kind, path, service, sender, need: { name: 'propagation', ...propagation } };
}

/** The balancer's targets are nodes. Those pass requests to any pod, or with the Local policy only to their own. */
function throughNodes(
  kind: LoadBalancerKind | undefined,
  path: string,
  service: Service,
  setting: (key: string) => string | undefined,
): Front {
  const viaProxies = { ...toPods('kubernetes', path, service), kind };
  if (!service.localTraffic || kind === undefined) return viaProxies;
  const { title, healthCheck, nodeCheck = healthCheck } = LOAD_BALANCERS[kind];
  const threshold = Number(
    setting('healthcheck-unhealthy-threshold') ?? setting('unhealthy-threshold-count'),
  );
  const check: HealthCheck = {
    intervalMs:
      durationOf(setting('healthcheck-interval') ?? setting('healthcheck-interval-seconds')) ??
      nodeCheck.intervalMs,
    threshold: Number.isInteger(threshold) && threshold > 0 ? threshold : nodeCheck.threshold,
    timeoutMs:
      durationOf(setting('healthcheck-timeout') ?? setting('healthcheck-timeout-seconds')) ??
      nodeCheck.timeoutMs,
  };
  const [need = viaProxies.need] = budgetFor({ loadBalancer: kind, healthCheck: check }).terms;
  return { kind, path, service, need, sender: `the ${title} (externalTrafficPolicy: Local)` };
}

function mentions(annotations: TextMap, part: string): boolean {
  return Object.keys(annotations).some((key) => key.includes(part));
}
