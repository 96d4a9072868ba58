import { fromLabelSelector } from '../../../lib/kubernetes/selector.ts';
import { tryParseDuration } from '../../../lib/time/duration.ts';
import type { Field } from '../../field.ts';
import { kindOf, type Kind } from '../read/kind.ts';
import { withMetadata, entriesWhere } from '../read/named.ts';
import { ALB_ANNOTATION, DEREGISTRATION_DELAY } from './aws.ts';
import type { BalancerConfig, Namespace, Reference, Route, Service, TrafficObject } from './model.ts';

/** A kind of object that affects how requests reach a pod. Most clusters have only some of them. */
export type TrafficKind = Kind<(object: Field) => TrafficObject | undefined>;

const GATEWAY_API = 'gateway.networking.k8s.io';
const CLUSTER_WIDE = { clusterWide: true };

export const TRAFFIC_KINDS: readonly TrafficKind[] = [
  kindOf('v1', 'Service', readService, { required: true }),
  kindOf('v1', 'Namespace', readNamespace, CLUSTER_WIDE),
  kindOf('networking.k8s.io/v1', 'Ingress', readIngress, { formerGroup: 'extensions' }),
  kindOf('networking.k8s.io/v1', 'IngressClass', readConfig, CLUSTER_WIDE),
  kindOf(`${GATEWAY_API}/v1`, 'GatewayClass', readConfig, CLUSTER_WIDE),
  kindOf(`${GATEWAY_API}/v1`, 'Gateway', readConfig),
  kindOf(`${GATEWAY_API}/v1`, 'HTTPRoute', readRoute),
  kindOf(`${GATEWAY_API}/v1`, 'GRPCRoute', readRoute),
  kindOf(`${GATEWAY_API}/v1alpha2`, 'TCPRoute', readRoute),
  kindOf(`${GATEWAY_API}/v1alpha2`, 'TLSRoute', readRoute),
  kindOf('route.openshift.io/v1', 'Route', readRoute),
  kindOf('elbv2.k8s.aws/v1beta1', 'IngressClassParams', readConfig, CLUSTER_WIDE),
  kindOf('elbv2.k8s.aws/v1beta1', 'TargetGroupBinding', readBinding),
  kindOf('eks.amazonaws.com/v1', 'TargetGroupBinding', readBinding),
  kindOf('gateway.k8s.aws/v1beta1', 'TargetGroupConfiguration', readConfig),
  kindOf('gateway.k8s.aws/v1beta1', 'LoadBalancerConfiguration', readConfig),
];

const isAboutBalancers = (key: string) => /load-balancer|^alb\.ingress|\.google\.com\/|\.gke\.io\//.test(key);

function readService(object: Field): Service | undefined {
  const spec = object.at('spec');
  const matchLabels = spec.at('selector').textMap();
  // With no selector, somebody else writes its endpoints.
  if (Object.keys(matchLabels).length === 0) return undefined;
  const ports = spec.at('ports').items();
  return withMetadata(object, {
    role: 'service' as const,
    selector: fromLabelSelector({ matchLabels }),
    type: spec.at('type').text() ?? 'ClusterIP',
    localTraffic: spec.at('externalTrafficPolicy').text() === 'Local',
    publishesUnready: spec.at('publishNotReadyAddresses').text() === 'true',
    ports: ports.map((port) => ({
      name: port.at('name').text(),
      port: port.at('port').text(),
      targetPort: port.at('targetPort').text() ?? port.at('port').text() ?? '',
      protocol: port.at('protocol').text() ?? 'TCP',
    })),
    headless: spec.at('clusterIP').text() === 'None',
    metadata: {
      uid: object.at('metadata', 'uid').text(),
      annotations: entriesWhere(object.at('metadata', 'annotations'), isAboutBalancers),
    },
    spec: {
      loadBalancerClass: spec.at('loadBalancerClass').text(),
      allocateLoadBalancerNodePorts: spec.at('allocateLoadBalancerNodePorts').text() !== 'false',
    },
  });
}

function readNamespace(object: Field): Namespace {
  const isKept = (key: string) => /^lastcall\/|istio|linkerd\.io\/|readiness-gate/.test(key);
  return withMetadata(object, {
    role: 'namespace' as const,
    labels: entriesWhere(object.at('metadata', 'labels'), isKept),
    annotations: entriesWhere(object.at('metadata', 'annotations'), isKept),
  });
}

function readIngress(object: Field): Route {
  const spec = object.at('spec');
  const annotations = object.at('metadata', 'annotations');
  const rules = spec.at('rules').items();
  const paths = rules.flatMap((rule) => rule.at('http', 'paths').items());
  const written = [spec.at('defaultBackend'), spec.at('backend'), ...paths.map((path) => path.at('backend'))];
  const backends = written.flatMap((backend) => {
    const name = backend.at('service', 'name').text() ?? backend.at('serviceName').text();
    const port = backend.at('service', 'port');
    return name === undefined ? [] : { name, port: port.at('number').text() ?? port.at('name').text() };
  });
  // An action, such as a weighted forward, names its Services in JSON.
  const actions = Object.values(
    entriesWhere(annotations, (key) => key.startsWith(`${ALB_ANNOTATION}actions.`)),
  );
  const forwarded = actions.join().matchAll(/"serviceName"\s*:\s*"([^"]*)"/gi);
  return withMetadata(object, {
    role: 'route' as const,
    className: annotations.at('kubernetes.io/ingress.class').text() ?? spec.at('ingressClassName').text(),
    annotations: entriesWhere(annotations, isAboutBalancers),
    backends: [...backends, ...Array.from(forwarded, ([, name = '']) => ({ name }))],
    gateways: [],
  });
}

/** The Gateway API's routes, and OpenShift's. */
function readRoute(object: Field): Route {
  const spec = object.at('spec');
  const rules = spec.at('rules').items();
  const backends = [
    spec.at('to'),
    ...spec.at('alternateBackends').items(),
    ...rules.flatMap((rule) => rule.at('backendRefs').items()),
  ];
  const parents = spec.at('parentRefs').items();
  return withMetadata(object, {
    role: 'route' as const,
    annotations: {},
    backends: backends.flatMap((backend) => {
      const reference = readReference(backend);
      return reference ? { ...reference, port: backend.at('port').text() } : [];
    }),
    gateways: parents.flatMap((parent) => readReference(parent) ?? []),
  });
}

function readBinding(object: Field): Route {
  const spec = object.at('spec');
  const labels = object.at('metadata', 'labels').keys();
  // The controller makes a binding for each Ingress, Service and Gateway, and labels it with its origin.
  const origin = labels.find((key) => /^(?:ingress|service|gateway)\..*\/stack/.test(key));
  const protocol = spec.at('targetGroupProtocol').text() ?? '';
  const isNlb = /^service\.|nlb/.test(origin ?? '') || /TCP|UDP|TLS/.test(protocol);
  const service = spec.at('serviceRef');
  return withMetadata(object, {
    role: 'route' as const,
    annotations: {},
    backends: [{ name: service.at('name').text() ?? '', port: service.at('port').text() }],
    gateways: [],
    binding: {
      balancer: isNlb ? ('nlb' as const) : ('alb' as const),
      targetType: spec.at('targetType').text(),
      autoMode: object.at('apiVersion').text()?.startsWith('eks.') ?? false,
      generated: origin !== undefined,
    },
  });
}

/** Each of these kinds has only a few of the fields. */
function readConfig(object: Field): BalancerConfig {
  const spec = object.at('spec');
  const defaults = spec.at('defaultConfiguration');
  const attributes = defaults.at('targetGroupAttributes').items();
  const deregistration = attributes.find((attribute) => attribute.at('key').text() === DEREGISTRATION_DELAY);
  const isDefault = object.at('metadata', 'annotations', 'ingressclass.kubernetes.io/is-default-class');
  return withMetadata(object, {
    role: 'config' as const,
    controller: spec.at('controller').text() ?? spec.at('controllerName').text(),
    className: spec.at('gatewayClassName').text(),
    isDefaultClass: isDefault.text() === 'true',
    parameters:
      readReference(spec.at('parameters')) ??
      readReference(spec.at('parametersRef')) ??
      readReference(spec.at('infrastructure', 'parametersRef')) ??
      readReference(spec.at('defaultTargetGroupConfiguration')),
    targetType: spec.at('targetType').text() ?? defaults.at('targetType').text(),
    prefersGateway: spec.at('mergingMode').text() === 'prefer-gateway',
    service: spec.at('targetReference', 'name').text(),
    deregistrationMs: tryParseDuration(deregistration?.at('value').text()),
  });
}

function readReference(field: Field): Reference | undefined {
  const name = field.at('name').text();
  return name === undefined ? undefined : { name, namespace: field.at('namespace').text() };
}
