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
# true chooses the Deployment and false the DaemonSet, whatever queueURL says. Set it if you pass QUEUE_URL through extraEnv.
enableSqsTerminationDraining:

# These are options of `lastcall agent`: docs/agent-options.md. Empty means the default given there.
# More options can be set than are shown here: files/agent-variables.yaml lists them all.
# aws, azure or gcp. If empty, each agent detects the cloud from its Node's providerID.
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
  # Lets the agent start a pod's replacement before it evicts the pod. That needs permission to patch any pod.
  # If empty, it is true for the Deployment, and false for the DaemonSet, whose token is on every node.
  replaceFirst:

# If you set a memory limit below 128Mi (DaemonSet) or 256Mi (Deployment), the chart raises it to that, which Node.js needs.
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

# The liveness probe. The Deployment always has it. The DaemonSet has it only with enableProbesServer, because it takes a port on each node.
enableProbesServer: false
probes:
  httpGet:
    path: /healthz
    port: 8080
  initialDelaySeconds: 5
  periodSeconds: 5
  timeoutSeconds: 3

# Serves Prometheus metrics from the agent, `guard` and `gc`.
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

# One replica is the leader. The other takes over when the leader's node goes. They prefer different nodes and zones.
replicas: 2
strategy: {}
priorityClassName: system-cluster-critical
# maxUnavailable: 1 if empty.
podDisruptionBudget: {}
topologySpreadConstraints: []

# ---- The agent as a DaemonSet ----

# `linux`, `windows` or both. For Windows, read docs/migrating-from-nth.md first.
targetNodeOs: linux
# Without the host's network, the agent can read instance metadata only if the instance's metadata hop limit is 2 or more.
useHostNetwork: true
# ClusterFirstWithHostNet if empty.
dnsPolicy: ''
updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxUnavailable: 25%
daemonsetPriorityClassName: system-node-critical
# daemonsetNodeSelector, daemonsetAffinity and daemonsetTolerations are each used only if the
# matching nodeSelector, affinity or tolerations above is empty.
daemonsetNodeSelector: {}
# Fargate, hybrid and virtual nodes have no instance metadata.
daemonsetAffinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - { key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate, hybrid] }
            - { key: type, operator: NotIn, values: [virtual-kubelet] }
# If you set your own, the chart adds tolerations for the agent's taints, so that the agent can start on a node that is draining.
daemonsetTolerations:
  - operator: Exists

# ---- lastcall guard: protects the pods of namespaces labelled lastcall/guard=enabled, whoever stops them ----

guard:
  enabled: false
  replicas: 2
  # A private GKE cluster lets the API server reach only this port and 443.
  port: 10250
  # For a pod network that the API server cannot reach, such as an overlay on EKS. Change `port` too, since the kubelet has 10250.
  hostNetwork: false
  # The longest that the guard holds an eviction, up to 5m. 5m if empty.
  maxDelay:
  tls:
    # A kubernetes.io/tls Secret of your own. If empty, the guard issues and rotates its own certificate.
    secretName: ''
    # The CA that signed that certificate, as PEM. Or have cert-manager inject it, through webhookAnnotations.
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

# ---- lastcall budget: keeps the shutdown delay and grace period in a ConfigMap, which pods load with envFrom ----

budget:
  enabled: false
  configMap: shutdown-budget
  # The ConfigMap's namespace. The release's namespace if empty.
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
