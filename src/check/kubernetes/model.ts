// The little that the rules need of Kubernetes objects. The objects themselves are dropped as they are read.
import type { Figure } from '../../budget/figure.ts';
import type { Platform } from '../../budget/platform.ts';
import type { Path } from '../../lib/input/document.ts';
import type { Targets } from '../../lib/kubernetes/load-balancer-targets.ts';
import type { Taint } from '../../lib/kubernetes/objects.ts';
import type { Selector } from '../../lib/kubernetes/selector.ts';
import type { GroupFile } from '../../run/schema.ts';
import type { Line, Subject } from '../finding.ts';
import type { TerminationHandler } from '../holds.ts';
import type { Limit } from '../settings.ts';
import type { InjectedProxy } from './meshes.ts';
import type { Hook } from './prestop.ts';
import type { Program } from './programs.ts';
import type { TrafficObject } from './traffic/model.ts';

export type TextMap = Record<string, string>;

export interface Named extends Subject {
  kind: string;
  name: string;
  /** Empty until `fillInNamespaces`, if none is written. */
  namespace: string;
}

/** A value that the manifest may leave to its default. */
export interface NumberField {
  value: number;
  written: boolean;
  line: Line;
}

export interface Container {
  name: string;
  /** Its place in `containers` or `initContainers`. */
  index: number;
  /** That of its preStop hook, if it has one. */
  line: Line;
  /** An init container that keeps running, and stops after the others. */
  nativeSidecar: boolean;
  hook?: Hook;
  /** Numbers and names. */
  ports: string[];
  /** A startup probe counts, since it too keeps a new pod from being ready. */
  hasReadinessProbe: boolean;
  program?: Program;
  /** Only if it may start lastcall. */
  image?: string;
  /** Its `command` and then its `args`. Only for a known program. */
  argv: string[];
  commandLength?: number;
  /** Only the variables that affect its stop. */
  env: TextMap;
  envReferences?: { name: string; configMap: string; key: string }[];
  /** The names of those that it takes settings from. */
  configMaps: string[];
  /** The group file that its `lastcall run -f` reads, if the input has it. */
  groupFile?: GroupFile;
  /** Set for a proxy that is not written in the manifest. */
  injected?: InjectedProxy;
}

export interface Rollout {
  type?: string;
  maxUnavailable?: Amount;
  maxSurge?: Amount;
  line?: Line;
}

export interface MisplacedSetting {
  setting: 'grace' | 'hook' | 'init hook' | 'annotation';
  path: Path;
  line: Line;
}

/** What a patch has to know of the object as it is written. */
export interface WrittenForm {
  apiVersion?: string;
  namespace: string;
  /** It comes from a cluster. */
  stored: boolean;
  templatePath: Path;
  /** The names of all of them, in order. */
  initContainers: string[];
  hasGrace: boolean;
}

/** Where a pod may run. */
export interface Placement {
  nodeSelector: TextMap;
  /** A node must satisfy one of these. The node selector is part of each. */
  terms: Selector[];
  tolerations: { key?: string; operator?: string; value?: string; effect?: string }[];
}

export interface Workload extends Named {
  labels: TextMap;
  /** The `matchLabels` of its own selector. */
  selectorLabels: TextMap;
  /** The pod's, over the workload's own. Only those that affect its stop. */
  annotations: TextMap;
  graceMs: NumberField;
  /** Absent where the kind has no such field. */
  replicas?: NumberField;
  /** How many pods this stands for, if it was read from pods. */
  pods?: number;
  /** Its controller, as `Kind/name`. */
  owner?: string;
  containers: Container[];
  placement: Placement;
  rollout: Rollout;
  claimsVolume: boolean;
  mountedConfigMaps: string[];
  hostNetwork: boolean;
  /** Two of its pods may not fit on one node. */
  onePerNode: boolean;
  /** Its containers are not restarted once they have succeeded. */
  runsToEnd: boolean;
  /** A Job that Helm or its own time to live deletes once it has succeeded. */
  cleanedUp: boolean;
  /** It has the readiness gate of an AWS target group. */
  hasTargetGate: boolean;
  serviceAccount: string;
  misplaced: MisplacedSetting[];
  written: WrittenForm;
}

/** A count, or a percentage of the replicas. */
export interface Amount {
  value: number;
  percent: boolean;
}

export interface Pdb extends Named {
  selector: Selector;
  minAvailable?: Amount;
  maxUnavailable?: Amount;
  amountLine: Line;
  /** An operator made it, and may loosen it when a drain begins. */
  managed: boolean;
  /** The cluster has counted pods for it. */
  seenPods: boolean;
  /** Why the cluster could not count them. */
  syncFailure?: string;
}

export interface Autoscaler extends Named {
  /** As `Kind/name`. */
  target: string;
  minReplicas: number;
}

export interface ConfigMap extends Named {
  data: TextMap;
}

/** A node, or the nodes that a Karpenter pool can make. */
export interface Pool {
  /** The values that each label can have. */
  labels: Map<string, string[]>;
  /** Its nodes get well-known labels, such as the zone, to suit the pod. */
  open: boolean;
  /** What a pool allows for the labels that are not in `labels`. */
  requirements?: Selector;
  taints: Taint[];
  limits: Limit[];
}

/** Finished pods are deleted after this long. */
export interface Cleanup extends Named {
  afterMs: NumberField;
  field: string;
}

export class Manifests {
  readonly workloads: Workload[] = [];
  /** Owned pods, one for each owner. */
  readonly podsByOwner = new Map<string, Workload>();
  /** Services, what stands in front of them, and namespaces. */
  readonly traffic: TrafficObject[] = [];
  readonly pdbs: Pdb[] = [];
  readonly autoscalers: Autoscaler[] = [];
  readonly configMaps: ConfigMap[] = [];
  readonly cleanups: Cleanup[] = [];
  /** Kustomize patches: parts of workloads that mean nothing by themselves. */
  readonly fragments: Named[] = [];
  /** Objects of other kinds that have a pod template. */
  readonly customWorkloads: Named[] = [];
  /** The names of workloads whose replicas a kustomization sets. */
  readonly rescaled = new Set<string>();
  /** The names of objects of other kinds. An operator may make pods for them. */
  readonly otherNames = new Set<string>();
  /** The names of the service accounts that are bound to a role. */
  readonly boundAccounts = new Set<string>();
  readonly nodeAutoscalers = new Set<'Karpenter' | 'cluster-autoscaler'>();
  readonly pools: Pool[] = [];
  readonly handlers: TerminationHandler[] = [];
  readonly hookTimeouts: Figure[] = [];
  /** What drains nodes here and shortens the grace period of their pods. */
  readonly graceCaps: (Limit & { byAutoscaler: boolean })[] = [];
  /** The default of the AWS Load Balancer Controller, if it is among the workloads. */
  controllerTargets: Targets | undefined;
  /** As the nodes show it. */
  platform: Platform | undefined;
}
