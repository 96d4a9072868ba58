// The proxies that a mesh adds to a pod, which its manifest does not show.
import { documented, figureOf, given, type Figure } from '../../budget/figure.ts';
import { FIGURES } from '../../budget/figures.ts';
import { tryParseDuration } from '../../lib/time/duration.ts';
import type { Waits } from '../own-waits.ts';
import type { Container, TextMap, Workload } from './model.ts';
import { NO_HOOK } from './prestop.ts';
import type { Namespace } from './traffic/model.ts';

export interface InjectedProxy {
  name: string;
  /** Absent if that depends on the mesh's version and its own settings. */
  native?: boolean;
  /** The annotation that makes it a native sidecar. */
  nativeAnnotation?: string;
  /** Its preStop sleep. */
  sleep?: Figure;
  waits: Waits;
  /** The mesh makes it wait with a preStop hook, and not after the signal. */
  waitsInHook?: boolean;
  /** The annotation that keeps it serving for this long. */
  annotationFor: (seconds: number) => [key: string, value: string];
}

export const ISTIO_CONFIG = 'proxy.istio.io/config';
const ISTIO_INJECT = 'sidecar.istio.io/inject';
const ISTIO_NATIVE = 'sidecar.istio.io/nativeSidecar';
const ISTIO_DRAIN = /(terminationDrainDuration\W+)([\w.]+)/;
const LINKERD_WAIT = 'config.alpha.linkerd.io/proxy-wait-before-exit-seconds';
const LINKERD_GRACE = 'config.linkerd.io/shutdown-grace-period';
const LINKERD_NATIVE = ['', '.beta', '.alpha'].map(
  (stage) => `config${stage}.linkerd.io/proxy-enable-native-sidecar`,
);
const CONSUL_GRACE = 'consul.hashicorp.com/sidecar-proxy-lifecycle-shutdown-grace-period-seconds';
const CONSUL_DEFAULT_GRACE = documented(30, "Consul's default shutdown grace period");
const DAPR_BLOCK = 'dapr.io/block-shutdown-duration';
const DAPR_GRACE = 'dapr.io/graceful-shutdown-seconds';

/** The workload with a container for each proxy that will be injected and will not stop last by itself. */
export function withInjectedProxies(workload: Workload, namespace: Namespace | undefined): Workload {
  const injected: Container[] = [];
  for (const mesh of [istio, linkerd, consul, dapr]) {
    const proxy = mesh(workload, namespace);
    if (!proxy || proxy.native || workload.containers.some(({ name }) => name === proxy.name)) continue;
    injected.push(containerFor(proxy, workload));
  }
  return injected.length === 0
    ? workload
    : { ...workload, containers: [...workload.containers, ...injected] };
}

function containerFor(proxy: InjectedProxy, { line }: Workload): Container {
  return {
    name: proxy.name,
    index: -1,
    line,
    nativeSidecar: false,
    hook: proxy.sleep && { ...NO_HOOK, sleepMs: proxy.sleep.ms, source: proxy.sleep.source },
    ports: [],
    hasReadinessProbe: true,
    program: 'proxy',
    argv: [],
    env: {},
    configMaps: [],
    injected: proxy,
  };
}

function istio(
  { labels, annotations, hostNetwork }: Workload,
  namespace: Namespace | undefined,
): InjectedProxy | undefined {
  const ofNamespace = namespace?.labels['istio-injection'];
  const ofPod = booleanOf(labels[ISTIO_INJECT] ?? annotations[ISTIO_INJECT]);
  const revision = labels['istio.io/rev'] ?? namespace?.labels['istio.io/rev'];
  const wanted = ofPod ?? (ofNamespace === 'enabled' || revision !== undefined);
  if (!wanted || ofNamespace === 'disabled' || hostNetwork) return undefined;
  const config = annotations[ISTIO_CONFIG] ?? '';
  return {
    name: 'istio-proxy',
    native: booleanOf(annotations[ISTIO_NATIVE]),
    nativeAnnotation: ISTIO_NATIVE,
    waits: istioWaits(config, {}),
    annotationFor: (seconds) => [ISTIO_CONFIG, withIstioDrain(config, `${seconds}s`)],
  };
}

/** Istio's proxy keeps serving for its drain duration, and then exits whatever is in flight. */
export function istioWaits(config: string, env: TextMap): Waits {
  const all = `${config} ${env.PROXY_CONFIG ?? ''}`;
  const untilIdle = /EXIT_ON_ZERO_ACTIVE_CONNECTIONS\W+true/.test(all);
  if (untilIdle || env.EXIT_ON_ZERO_ACTIVE_CONNECTIONS === 'true') return { openEnded: true };
  const drain = figureOf(ISTIO_DRAIN.exec(all)?.[2], 'terminationDrainDuration');
  return { delay: drain ?? FIGURES.istioDrain, timeouts: [] };
}

/** The annotation holds YAML or JSON, with other settings that must stay. */
function withIstioDrain(config: string, duration: string): string {
  if (ISTIO_DRAIN.test(config)) return config.replace(ISTIO_DRAIN, `$1${duration}`);
  const entry = `terminationDrainDuration: ${duration}`;
  if (/^\s*(?:\{\s*\}\s*)?$/.test(config)) return entry;
  if (/^\s*\{/.test(config)) return config.replace('{', `{"terminationDrainDuration": "${duration}", `);
  const indent = /^( *)[^\s#]/m.exec(config)?.[1] ?? '';
  return `${config.trimEnd()}\n${indent}${entry}\n`;
}

/** A pod takes Linkerd's annotations from its namespace too. */
function linkerd(
  { annotations, hostNetwork }: Workload,
  namespace: Namespace | undefined,
): InjectedProxy | undefined {
  const setting = (key: string) => annotations[key] ?? namespace?.annotations[key];
  const inject = setting('linkerd.io/inject');
  if ((inject !== 'enabled' && inject !== 'ingress') || hostNetwork) return undefined;
  const sleepMs = tryParseDuration(setting(LINKERD_WAIT));
  const grace = figureOf(setting(LINKERD_GRACE), LINKERD_GRACE);
  return {
    name: 'linkerd-proxy',
    native: booleanOf(LINKERD_NATIVE.map(setting).find((value) => value !== undefined)),
    nativeAnnotation: LINKERD_NATIVE[0],
    sleep: sleepMs ? given(sleepMs, 'proxy-wait-before-exit-seconds') : undefined,
    waits: { timeouts: grace && [grace] },
    waitsInHook: true,
    annotationFor: (seconds) => [LINKERD_WAIT, String(seconds)],
  };
}

function consul({ annotations }: Workload): InjectedProxy | undefined {
  if (annotations['consul.hashicorp.com/connect-inject'] !== 'true') return undefined;
  const lifecycle = 'consul.hashicorp.com/enable-sidecar-proxy-lifecycle';
  const waitsAtAll = annotations[lifecycle] !== 'false';
  const grace = figureOf(annotations[CONSUL_GRACE], 'shutdown-grace-period-seconds') ?? CONSUL_DEFAULT_GRACE;
  return {
    name: 'consul-dataplane',
    native: annotations['consul.hashicorp.com/enable-consul-dataplane-as-sidecar'] === 'true',
    waits: { delay: waitsAtAll ? grace : undefined, timeouts: [] },
    annotationFor: (seconds) =>
      waitsAtAll
        ? [CONSUL_GRACE, String(seconds)]
        : ['consul.hashicorp.com/enable-consul-dataplane-as-sidecar', 'true'],
  };
}

function dapr({ annotations }: Workload): InjectedProxy | undefined {
  if (annotations['dapr.io/enabled'] !== 'true') return undefined;
  const grace = figureOf(annotations[DAPR_GRACE], DAPR_GRACE);
  return {
    name: 'daprd',
    native: booleanOf(annotations['dapr.io/enable-native-sidecar']),
    waits: { delay: figureOf(annotations[DAPR_BLOCK], DAPR_BLOCK), timeouts: grace && [grace] },
    annotationFor: (seconds) => [DAPR_BLOCK, `${seconds}s`],
  };
}

function booleanOf(value: string | undefined): boolean | undefined {
  return value === undefined ? undefined : value === 'true';
}
