# A values file of aws-node-termination-handler works as it is: docs/migrating-from-nth.md.

image:
  # No image is published. Build one from deploy/Dockerfile, push it, and name it here.
  repository: ''
  # The chart's appVersion if empty.
  tag: ''
  pullPolicy: IfNotPresent
  pullSecrets: []

nameOverride: ''
fullnameOverride: ''
customLabels: {}

# ---- The agent ----

agent:
  # Turn it off to install only `guard`, `gc` or `budget`.
  enabled: true

# With a queue the agent is one Deployment for the cluster. Without, it is a DaemonSet that reads instance metadata.
queueURL: ''
# Chooses the mode outright, for a QUEUE_URL that comes through extraEnv.
enableSqsTerminationDraining:

# These are options of `lastcall agent`: docs/agent-options.md. Empty means the default given there.
# files/agent-variables.yaml lists every value that is passed on.
# aws, azure or gcp. If empty, each agent goes by its Node's providerID.
cloud: ''
noApprove: false
spotNotice:
hookNames: []
awsRegion: ''
managedTag: aws-node-termination-handler/managed
checkTagBeforeDraining: true
heartbeatInterval:
heartbeatUntil:
stallTimeout:
maintenanceLead:
noLastResort: false
noReplaceFirst: false
waitFor: ''
taintNode: false
excludeFromLoadBalancers: false
enableRebalanceDraining: false
dryRun: false
logLevel: info
jsonLogging: false
emitKubernetesEvents: true

# The URL, headers and proxy are kept in a Secret. Or name a Secret of your own that has the key `webhookurl`.
webhookURL: ''
webhookURLSecretName: ''
webhookHeaders: ''
webhookProxy: ''
webhookTemplate: ''
webhookTemplateConfigMapName: ''
webhookTemplateConfigMapKey: ''

serviceAccount:
  create: true
  name:
  # For IRSA: eks.amazonaws.com/role-arn
  annotations: {}

rbac:
  create: true
  # Grants what starting a replacement before an eviction needs, which includes patching any pod.
  # If empty, the Deployment gets it and the DaemonSet does not.
  replaceFirst:

# A memory limit is raised to 128Mi (DaemonSet) or 256Mi (Deployment) if it is lower.
resources:
  requests:
    cpu: 10m

podLabels: {}
podAnnotations: {}
extraEnv: []
nodeSelector: {}
affinity: {}
tolerations: []
dnsConfig: {}
terminationGracePeriodSeconds:

# These two apply to `guard`, `gc` and `budget` as well. They name no user id: the image's is 1000, and OpenShift assigns its own.
podSecurityContext:
  seccompProfile:
    type: RuntimeDefault
securityContext:
  readOnlyRootFilesystem: true
  runAsNonRoot: true
  allowPrivilegeEscalation: false
  capabilities:
    drop: [ALL]

# The liveness probe. The Deployment always has it; the DaemonSet, which shares its node's ports, if enableProbesServer is set.
enableProbesServer: false
probes:
  httpGet:
    path: /healthz
    port: 8080
  initialDelaySeconds: 5
  periodSeconds: 5
  timeoutSeconds: 3

# For the agent, `guard` and `gc`.
enablePrometheusServer: false
prometheusServerPort: 9092
# For the Prometheus Operator: a ServiceMonitor for the Deployment, a PodMonitor for the DaemonSet, and the alerts.
# With either monitor, `guard` and `gc` get a PodMonitor each.
serviceMonitor: &monitor
  create: false
  namespace:
  labels: {}
  interval: 30s
  sampleLimit: 5000
podMonitor: *monitor
prometheusRule:
  create: false
  namespace:
  labels: {}
# A ConfigMap with the Grafana dashboard, labelled for Grafana's sidecar to load.
dashboard:
  create: false
  namespace:
  labels:
    grafana_dashboard: '1'

# ---- The agent as a Deployment ----

# A leader and a standby, which takes over when the node of the leader goes. They prefer different nodes and zones.
replicas: 2
strategy: {}
priorityClassName: system-cluster-critical
# maxUnavailable: 1 if empty.
podDisruptionBudget: {}
topologySpreadConstraints: []

# ---- The agent as a DaemonSet ----

# `linux`, `windows` or both. For Windows, read docs/migrating-from-nth.md first.
targetNodeOs: linux
# A pod with a network of its own reaches instance metadata only where the hop limit is 2 or more.
useHostNetwork: true
# ClusterFirstWithHostNet if empty.
dnsPolicy: ''
updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxUnavailable: 25%
daemonsetPriorityClassName: system-node-critical
# These three apply where nodeSelector, affinity and tolerations are empty.
daemonsetNodeSelector: {}
# Fargate, hybrid and virtual nodes have no instance metadata.
daemonsetAffinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - { key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate, hybrid] }
            - { key: type, operator: NotIn, values: [virtual-kubelet] }
# Tolerations of your own get those for the agent's taints added.
daemonsetTolerations:
  - operator: Exists

# ---- lastcall guard: protects the pods of namespaces labelled lastcall/guard=enabled, whoever stops them ----

guard:
  enabled: false
  replicas: 2
  # A private GKE cluster lets the API server reach only this port and 443.
  port: 10250
  # For a pod network that the API server cannot reach, such as an overlay on EKS. It needs another port.
  hostNetwork: false
  # The longest that an eviction is held up. 5m if empty, which is also the most.
  maxDelay:
  tls:
    # A kubernetes.io/tls Secret of your own. If empty, the guard issues and rotates its own certificate.
    secretName: ''
    # The PEM of the authority behind that Secret. Or have cert-manager inject it, through webhookAnnotations.
    caBundle: ''
  webhookAnnotations: {}
  extraArgs: []
  resources:
    requests:
      cpu: 50m
      memory: 128Mi
  podLabels: {}
  podAnnotations: {}
  priorityClassName: ''
  nodeSelector: {}
  affinity: {}
  tolerations: []

# ---- lastcall gc: deletes finished pods ----

gc:
  enabled: false
  # One namespace, or every namespace if empty.
  namespace: ''
  selector: ''
  strategy: ''
  deleteDelay:
  failedAfter:
  evictedAfter:
  extraArgs: []
  resources:
    requests:
      cpu: 10m
      memory: 128Mi
  nodeSelector: {}
  tolerations: []

# ---- lastcall budget: keeps the shutdown budget in a ConfigMap, for envFrom ----

budget:
  enabled: false
  configMap: shutdown-budget
  # The release's if empty.
  namespace: ''
  platform: ''
  loadBalancer: ''
  inFlight:
  extraArgs: []
  resources:
    requests:
      cpu: 10m
      memory: 64Mi
  nodeSelector: {}
  tolerations: []
