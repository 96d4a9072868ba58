// The one table of figures. Every command and the library take theirs from here.
import { SECOND } from '../lib/time/duration.ts';
import { documented, estimated, reported, type Figure } from './figure.ts';

const OPENSHIFT = 'openshift/cluster-kube-apiserver-operator';
const AWS_CONTROLLER = 'kubernetes-sigs/aws-load-balancer-controller';

export const FIGURES = {
  inFlight: documented(60, `the API server's request timeout, in ${OPENSHIFT}`),
  margin: documented(5, `time to exit after the last request, in ${OPENSHIFT}`),
  singleReplicaDelay: documented(0, `a single replica has no load balancer, in ${OPENSHIFT}`),
  singleReplicaInFlight: documented(15, `a single replica is down while it stops, in ${OPENSHIFT}`),
  singleReplicaMargin: documented(0, `the time for requests is its whole grace period, in ${OPENSHIFT}`),
  unknownBalancerDelay: estimated(5, 'nothing is known about the load balancer'),
  unknownPollerDelay: estimated(13, "8s for HAProxy's default health check to notice, and 5s to take effect"),

  spotNotice: documented(120, 'the EC2 Spot interruption notice'),
  gcpSpotNotice: documented(30, 'the Compute Engine preemption notice'),
  gkeSpotGrace: documented(15, "what GKE's kubelet gives an ordinary pod of a preemption's 30s"),
  azureSpotNotice: documented(30, 'the Azure Spot eviction notice'),
  defaultHookTimeout: documented(3600, 'the default HeartbeatTimeout of an Auto Scaling hook'),
  longestHold: documented(172_800, 'the longest that Auto Scaling waits on a hook'),
  deregistrationDelay: documented(300, 'the default deregistration delay of Elastic Load Balancing'),
  autoscalerGrace: documented(600, "cluster-autoscaler's default --max-graceful-termination-sec"),
  terminationHandlerGrace: documented(120, "aws-node-termination-handler's default node grace period"),

  podGrace: documented(30, "Kubernetes' default terminationGracePeriodSeconds"),
  kubeletFloor: documented(2, 'the least that the kubelet leaves between SIGTERM and SIGKILL'),
  logRescan: documented(60, 'how often Fluent Bit and Vector look for new log files by default'),
  argoDeleteDelay: documented(5, "Argo Workflows' default podGCDeleteDelayDuration"),
  istioDrain: documented(5, "Istio's default terminationDrainDuration"),
  nginxWorkerShutdown: documented(240, "ingress-nginx's default worker-shutdown-timeout"),
  nginxPostShutdown: documented(10, "ingress-nginx's default --post-shutdown-grace-period"),

  dockerStopTimeout: documented(10, 'the default timeout of docker stop'),
  ecsStopTimeout: documented(30, 'the default stopTimeout of an ECS container'),
  cloudRunGrace: documented(10, "the time from SIGTERM to SIGKILL in Cloud Run's container contract"),
  herokuGrace: documented(30, 'the time from SIGTERM to SIGKILL on a Heroku dyno'),

  nomadKillTimeout: documented(5, "Nomad's default kill_timeout"),
  nomadMaxKillTimeout: documented(30, "a Nomad client's default max_kill_timeout"),
  nomadProgressDeadline: documented(
    600,
    "Nomad's default progress_deadline, which a kill_timeout may not exceed",
  ),
  nomadConnectDelay: documented(5, "the default shutdown_delay of Nomad's Connect sidecar"),
} satisfies Record<string, Figure>;

/** Auto Scaling ends a hold after this many of its hook's timeouts, whatever the heartbeats. */
export const TIMEOUTS_PER_HOLD = 100;

const NLB_PROPAGATION = reported(129, `AWS's figure for a Network Load Balancer, in ${OPENSHIFT}`);
const GCP_PROPAGATION = reported(95, `late requests seen at 67s on GCP, plus a margin, in ${OPENSHIFT}`);
const GENERIC_PROPAGATION = estimated(70, `the delay for every other platform in ${OPENSHIFT}`);

/** The delay where only the platform is known. */
export const PLATFORM_DELAYS = {
  aws: NLB_PROPAGATION,
  gcp: GCP_PROPAGATION,
  azure: GENERIC_PROPAGATION,
  none: GENERIC_PROPAGATION,
} satisfies Record<string, Figure>;

export interface HealthCheck {
  intervalMs: number;
  /** Failures in a row that take a target out. */
  threshold: number;
  timeoutMs: number;
}

/** How a target gets out of rotation: somebody tells the balancer, or the balancer finds out. */
export const REMOVALS = ['deregistration', 'health-check'] as const;
export type Removal = (typeof REMOVALS)[number];

export interface BalancerFigures {
  title: string;
  /** The cloud that it is part of. */
  platform?: keyof typeof PLATFORM_DELAYS;
  /** How long new traffic keeps coming after the target is out. */
  propagation: Figure;
  removal: Removal;
  /** Its default settings. */
  healthCheck: HealthCheck;
  /** The settings that Kubernetes' controllers give it, where its targets are nodes. */
  nodeCheck?: HealthCheck;
}

const check = (interval: number, threshold: number, timeout: number): HealthCheck => ({
  intervalMs: interval * SECOND,
  threshold,
  timeoutMs: timeout * SECOND,
});

const READINESS_PROBE = check(10, 3, 1);

const BALANCERS = {
  alb: {
    title: 'Application Load Balancer',
    platform: 'aws',
    propagation: reported(25, `users of ${AWS_CONTROLLER}: 5s failed, 25s worked, one needed 70s`),
    removal: 'deregistration',
    healthCheck: check(30, 2, 5),
    nodeCheck: check(15, 2, 5),
  },
  nlb: {
    title: 'Network Load Balancer',
    platform: 'aws',
    propagation: NLB_PROPAGATION,
    removal: 'deregistration',
    healthCheck: check(30, 2, 10),
    nodeCheck: check(10, 2, 6),
  },
  classic: {
    title: 'Classic Load Balancer',
    platform: 'aws',
    propagation: estimated(25, 'taken to be that of an Application Load Balancer'),
    removal: 'deregistration',
    healthCheck: check(30, 2, 5),
    nodeCheck: check(10, 6, 5),
  },
  gcp: {
    title: 'Google Cloud passthrough load balancer',
    platform: 'gcp',
    propagation: reported(60, `a figure from Google's support, in ${OPENSHIFT}`),
    removal: 'health-check',
    healthCheck: check(8, 3, 1),
    nodeCheck: check(3, 2, 1),
  },
  'gke-ingress': {
    title: 'GKE load balancer',
    platform: 'gcp',
    propagation: estimated(60, "the drain latency that GKE's troubleshooting guide allows for"),
    removal: 'deregistration',
    healthCheck: check(15, 2, 15),
  },
  azure: {
    title: 'Azure Load Balancer',
    platform: 'azure',
    propagation: estimated(5, 'Azure publishes no figure'),
    removal: 'health-check',
    healthCheck: check(5, 2, 0),
  },
  haproxy: {
    title: 'HAProxy',
    propagation: documented(0, 'HAProxy sends nothing new to a server that it has marked down'),
    removal: 'health-check',
    healthCheck: check(2, 3, 2),
  },
  consul: {
    title: 'Consul',
    propagation: estimated(5, "the delay that Nomad gives Consul's proxies"),
    removal: 'deregistration',
    healthCheck: check(10, 1, 10),
  },
  kubernetes: {
    title: 'Kubernetes Service',
    propagation: estimated(5, 'kube-proxy and ingress controllers follow endpoints within seconds'),
    removal: 'deregistration',
    healthCheck: READINESS_PROBE,
  },
  readiness: {
    title: 'load balancer that polls a readiness endpoint',
    propagation: estimated(5, 'time for the result of a check to take effect'),
    removal: 'health-check',
    healthCheck: READINESS_PROBE,
  },
} satisfies Record<string, BalancerFigures>;

export type LoadBalancerKind = keyof typeof BALANCERS;
export const LOAD_BALANCERS: Record<LoadBalancerKind, BalancerFigures> = BALANCERS;
export const LOAD_BALANCER_KINDS = Object.keys(LOAD_BALANCERS) as LoadBalancerKind[];
