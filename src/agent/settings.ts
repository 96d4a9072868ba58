import type { AwsPolicy } from '../clouds/aws/policy.ts';
import type { CloudName } from '../clouds/metadata/detect.ts';
import { NTH_EXCLUSION } from '../compat/nth/node-marks.ts';
import type { Environment, Given } from '../compat/nth/read-options.ts';
import type { DrainPolicy } from '../hosts/kubernetes/drain/policy.ts';
import { UsageError } from '../lib/errors/errors.ts';
import type { LogLevel } from '../lib/telemetry/logger.ts';
import { MINUTE } from '../lib/time/duration.ts';
import type { Rate } from '../lib/time/token-bucket.ts';
import { chooseCloud, chooseMode, type AgentMode } from './mode.ts';
import type { OptionValues } from './options.ts';

/** A plain VM's service is down from the moment that its command runs, so that is only just before maintenance. */
const LONGEST_LEAD_ON_A_PLAIN_VM_MS = 5 * MINUTE;

/** The switches that choose which notices are read from instance metadata. */
const METADATA_SWITCHES = [
  'enable-spot-interruption-draining',
  'enable-scheduled-event-draining',
  'enable-asg-lifecycle-draining',
] as const;

/** The agent's command line and variables, once read. */
export interface AgentArguments {
  values: OptionValues;
  given: Given;
  /** What followed `--`. */
  command: string[];
  /** One line for each option that is renamed or no longer needed. */
  notes: string[];
}

/** Durations are in milliseconds. */
export interface AgentSettings {
  mode: AgentMode;
  /** Absent if the options do not say, until it has been detected. */
  cloud?: CloudName;
  dryRun: boolean;
  /** Lines to log at start-up, about options that have no effect. */
  notes: string[];
  aws: { region?: string; endpoint?: string };
  queue: {
    /** Absent if no tag is required. */
    managedTag?: string;
    visibilityTimeoutMs: number;
  };
  metadata: {
    url: string;
    tries: number;
    spot: boolean;
    maintenance: boolean;
    scaleIn: boolean;
    approves: boolean;
    spotNoticeMs: number;
  };
  policy: AwsPolicy;
  drain: Partial<DrainPolicy>;
  marks: {
    /** Absent if nodes get no taint for the notice. */
    taintEffect?: OptionValues['taint-effect'];
    excludeFromLoadBalancers: boolean;
    outOfService: boolean;
  };
  kubernetes: {
    kubeconfig?: string;
    context?: string;
    serviceHost?: string;
    servicePort?: number;
    rate?: Rate;
  };
  /** Where the agent itself runs. */
  self: { nodeName?: string; podName?: string; namespace?: string };
  lease: { name: string; durationMs: number };
  log: { level: LogLevel; json: boolean };
  report?: string;
  metrics?: { port: number };
  probes?: { port: number; path: string };
  events?: { annotations: Record<string, string> };
  webhook?: {
    url: string;
    proxy?: string;
    headers: Record<string, string>;
    template: string;
    templateFile?: string;
  };
}

export function settingsFrom(
  { values: set, given, command, notes }: AgentArguments,
  env: Environment,
): AgentSettings {
  const mode = chooseMode(set, command);
  const cloud = chooseCloud(mode, set);
  const readsEc2Metadata =
    mode.source === 'metadata' && (cloud ?? 'aws') === 'aws' && !given.has('metadata-url');
  if (readsEc2Metadata && env['AWS_EC2_METADATA_DISABLED']?.toLowerCase() === 'true') {
    throw new UsageError(
      'with no --queue-url, notices come from instance metadata, which AWS_EC2_METADATA_DISABLED forbids: unset it, or give --metadata-url',
    );
  }
  const heartbeatOption = ['heartbeat-interval', 'heartbeat-until'].find((flag) => given.has(flag));
  if (set['no-heartbeat'] && heartbeatOption) {
    throw new UsageError(`--no-heartbeat contradicts --${heartbeatOption}: leave one out`);
  }
  return {
    mode,
    cloud,
    dryRun: set['dry-run'],
    notes: [...notes, ...unusedInMode(mode, set, given)],
    aws: { region: set['aws-region'], endpoint: set['aws-endpoint'] },
    policy: policyFor(mode, set),
    ...noticeSettings(set),
    ...kubernetesSettings(set),
    ...monitoringSettings(set),
  };
}

function unusedInMode(mode: AgentMode, set: OptionValues, given: Given): string[] {
  if (mode.source === 'metadata') {
    return given.has('queue-url')
      ? ['The queue is ignored: --enable-sqs-termination-draining is false.']
      : [];
  }
  return METADATA_SWITCHES.filter((flag) => !set[flag]).map(
    (flag) => `--${flag}=false has no effect with a queue, whose EventBridge rules choose the notices.`,
  );
}

function noticeSettings(set: OptionValues): Pick<AgentSettings, 'queue' | 'metadata'> {
  return {
    queue: {
      managedTag: set['check-tag-before-draining'] ? set['managed-tag'] : undefined,
      visibilityTimeoutMs: set['sqs-msg-visibility-timeout-sec'],
    },
    metadata: {
      url: set['metadata-url'],
      tries: Math.max(set['metadata-tries'], 1),
      spot: set['enable-spot-interruption-draining'],
      maintenance: set['enable-scheduled-event-draining'],
      scaleIn: set['enable-asg-lifecycle-draining'],
      approves: !set['no-approve'] && !set['cordon-only'] && !set['dry-run'],
      spotNoticeMs: set['spot-notice'],
    },
  };
}

function policyFor(mode: AgentMode, set: OptionValues): AwsPolicy {
  const withoutDraining = set['enable-rebalance-monitoring'] ? 'cordon' : 'avoid';
  const longestLeadMs = mode.host === 'command' ? LONGEST_LEAD_ON_A_PLAIN_VM_MS : Infinity;
  return {
    hookNames: set['hook-name'] ?? [],
    heartbeat: !set['no-heartbeat'],
    heartbeatIntervalMs: set['heartbeat-interval'],
    heartbeatUntilMs: set['heartbeat-until'],
    stallTimeoutMs: set['stall-timeout'],
    lastResort: !set['no-last-resort'],
    maintenanceLeadMs: Math.min(set['maintenance-lead'], longestLeadMs),
    rebalance: set['enable-rebalance-draining'] ? 'drain' : withoutDraining,
    cordonOnly: set['cordon-only'],
    releaseDelayMs: set['complete-lifecycle-action-delay-seconds'] ?? 0,
    // An agent that runs on the machine knows that the machine is its own, with or without a node.
    releaseWithoutNode: set['delete-sqs-msg-if-node-not-found'] || mode.source === 'metadata',
    pollIntervalMs: set['group-poll-interval'],
  };
}

function kubernetesSettings(
  set: OptionValues,
): Pick<AgentSettings, 'drain' | 'marks' | 'kubernetes' | 'self' | 'lease'> {
  const { 'pod-name': podName, 'pod-namespace': namespace, 'kube-api-qps': qps } = set;
  return {
    drain: {
      waitFor: set['wait-for'],
      lingerMs: set.linger,
      replaceFirst: set['replace-first'] && !set['no-replace-first'],
      graceMs: set['pod-termination-grace-period'],
      deleteEmptyDirData: set['delete-local-data'],
      exclusionLabel: set['exclude-from-load-balancers'] ? NTH_EXCLUSION : undefined,
      ownPod: podName === undefined ? undefined : { name: podName, namespace },
    },
    marks: {
      taintEffect: set['taint-node'] ? set['taint-effect'] : undefined,
      excludeFromLoadBalancers: set['exclude-from-load-balancers'],
      outOfService: set['enable-out-of-service-taint'],
    },
    kubernetes: {
      kubeconfig: set.kubeconfig,
      context: set.context,
      serviceHost: set['kubernetes-service-host'],
      servicePort: set['kubernetes-service-port'],
      rate: qps ? { perSecond: qps, burst: set['kube-api-burst'] || qps * 2 } : undefined,
    },
    self: { nodeName: set['node-name'], podName, namespace },
    lease: { name: set['lease-name'], durationMs: set['lease-duration'] },
  };
}

function monitoringSettings(
  set: OptionValues,
): Pick<AgentSettings, 'log' | 'report' | 'metrics' | 'probes' | 'events' | 'webhook'> {
  const when = <T>(wanted: boolean, settings: T) => (wanted ? settings : undefined);
  const url = set['webhook-url'];
  return {
    log: { level: set['log-level'], json: set['json-logging'] },
    report: set.report,
    metrics: when(set['enable-prometheus-server'], { port: set['prometheus-server-port'] }),
    probes: when(set['enable-probes-server'], {
      port: set['probes-server-port'],
      path: set['probes-server-endpoint'],
    }),
    events: when(set['emit-kubernetes-events'], {
      annotations: set['kubernetes-events-extra-annotations'] ?? {},
    }),
    webhook:
      url === undefined
        ? undefined
        : {
            url,
            proxy: set['webhook-proxy'],
            headers: set['webhook-headers'],
            template: set['webhook-template'],
            templateFile: set['webhook-template-file'],
          },
  };
}
