// Builders of objects for `plane.create`. Those with pods take these options:
//   node          runs there, unscheduled          startMs     until it is Running and Ready (0)
//   labels        (`app: NAME` is added)           exitMs      from SIGTERM to its exit, at most its grace (0)
//   annotations                                    runMs       it ends by itself after this, with `exitCode` (0)
//   graceSeconds                                   neverReady  it runs but never turns Ready
//   podSpec       further fields of the pod's spec
const BEHAVIOURS = ['startMs', 'exitMs', 'runMs', 'exitCode', 'neverReady'];
const annotationFor = (behaviour) => `kubelet.test/${behaviour}`;

/** For a pod that takes until `kubelet.exit` to stop, so that a test need not guess how slow the machine is. */
export const UNTIL_TOLD = { graceSeconds: 600, exitMs: 600_000 };

/** What a pod's annotations tell the stand-in kubelet to do. */
export function behaviourOf({ metadata: { annotations = {} } }) {
  const given = BEHAVIOURS.filter((name) => annotationFor(name) in annotations);
  const values = given.map((name) => [name, JSON.parse(annotations[annotationFor(name)])]);
  return { startMs: 0, exitMs: 0, exitCode: 0, ...Object.fromEntries(values) };
}

export function podTemplate({
  name,
  node: nodeName,
  labels,
  annotations,
  graceSeconds,
  podSpec,
  ...options
}) {
  const given = BEHAVIOURS.filter((behaviour) => options[behaviour] !== undefined);
  const behaviours = given.map((behaviour) => [annotationFor(behaviour), String(options[behaviour])]);
  return {
    metadata: {
      labels: { app: name, ...labels },
      annotations: { ...Object.fromEntries(behaviours), ...annotations },
    },
    spec: {
      nodeName,
      terminationGracePeriodSeconds: graceSeconds,
      containers: [{ name: 'main', image: 'example.invalid/app' }],
      ...(options.runMs !== undefined && { restartPolicy: 'Never' }),
      ...podSpec,
    },
  };
}

/** `metadata` adds fields such as `ownerReferences`. */
export function pod({ namespace = 'default', metadata, ...options }) {
  const template = podTemplate(options);
  const identity = { name: options.name, namespace };
  return { kind: 'Pod', metadata: { ...identity, ...template.metadata, ...metadata }, spec: template.spec };
}

/** `spec` adds fields to the workload's own. */
function workload(kind, { namespace = 'default', spec, ...options }, ownSpec) {
  const template = podTemplate(options);
  const selector = kind === 'Job' ? undefined : { matchLabels: { app: template.metadata.labels.app } };
  return {
    kind,
    metadata: { name: options.name, namespace },
    spec: { selector, template, ...ownSpec, ...spec },
  };
}

export const deployment = ({ replicas = 1, ...options }) => workload('Deployment', options, { replicas });
export const statefulSet = ({ replicas = 1, ...options }) => workload('StatefulSet', options, { replicas });
export const daemonSet = (options) => workload('DaemonSet', options);
export const job = ({ runMs = 0, ...options }) => workload('Job', { runMs, ...options });

/** Covers the pods labelled `app: NAME` unless given a `selector`. Other options are fields of its spec. */
export function pdb({ name, namespace = 'default', ...spec }) {
  const selector = { matchLabels: { app: name } };
  return { kind: 'PodDisruptionBudget', metadata: { name, namespace }, spec: { selector, ...spec } };
}

/** `instanceId` gives it the `providerID` of an EC2 instance. */
export function node({
  name,
  instanceId,
  zone = 'us-east-1a',
  labels,
  annotations,
  ready = true,
  ...options
}) {
  const {
    providerID = instanceId && `aws:///${zone}/${instanceId}`,
    taints,
    bootId = `boot-${name}`,
  } = options;
  const room = { cpu: '64', memory: '256Gi', pods: '250' };
  const now = new Date().toISOString();
  const condition = { status: ready ? 'True' : 'False', lastHeartbeatTime: now, lastTransitionTime: now };
  const standard = {
    'kubernetes.io/hostname': name,
    'kubernetes.io/os': 'linux',
    'topology.kubernetes.io/zone': zone,
  };
  return {
    kind: 'Node',
    metadata: { name, annotations, labels: { ...standard, ...labels } },
    spec: { providerID, taints },
    status: {
      capacity: room,
      allocatable: room,
      conditions: [{ type: 'Ready', ...condition }],
      nodeInfo: { bootID: bootId },
    },
  };
}
