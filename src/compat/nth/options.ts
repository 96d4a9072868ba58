// The options of aws-node-termination-handler, under its names and with its variables.
import * as kind from '../../lib/input/option-values.ts';
import type { OptionTable } from './read-options.ts';

/** The same on all three clouds. */
export const DEFAULT_METADATA_URL = 'http://169.254.169.254';

export const DEFAULT_TEMPLATE =
  '{"text":"[NTH][Instance Interruption] EventID: {{ .EventID }} - Kind: {{ .Kind }} - Instance: {{ .InstanceID }} - Node: {{ .NodeName }} - Description: {{ .Description }} - Start Time: {{ .StartTime }} - Outcome: {{ .Outcome }}"}';

export const on = { kind: kind.toggle, fallback: 'true' } as const;
export const off = { kind: kind.toggle, fallback: 'false' } as const;

// prettier-ignore
export const main = {
  'queue-url': { kind: kind.url, help: 'Read notices for the whole cluster from this SQS queue' },
  'node-name': { kind: kind.word('NODE'), help: 'With no queue: read notices from instance metadata, and drain this Kubernetes node' },
  'heartbeat-until': { kind: kind.positiveDuration, help: "Stop heartbeats this long after the lifecycle action began, not at the hook's global timeout" },
  'managed-tag': { kind: kind.word('KEY'), fallback: 'aws-node-termination-handler/managed', help: 'With a queue: act only on instances that have this tag' },
  'webhook-url': { kind: kind.url, help: 'Post the outcome of each drain here' },
  'enable-prometheus-server': { ...off, help: 'Serve /metrics' },
  'dry-run': { ...off, help: 'Log what would be done; change nothing, and take no message from the queue' },
} satisfies OptionTable;

// prettier-ignore
export const notices = {
  'enable-sqs-termination-draining': { kind: kind.toggle, help: 'Read notices from the queue. --queue-url implies it, and false ignores the queue' },
  'check-tag-before-draining': { ...on, help: 'With a queue: ignore instances that lack the managed tag' },
  'delete-sqs-msg-if-node-not-found': { ...off, help: 'Release an instance that has no node, even if no other instance of its group is a node of this cluster' },
  'sqs-msg-visibility-timeout-sec': { kind: kind.visibilityTimeout, fallback: '20s', help: 'How long a received message is hidden from other readers' },
  'metadata-url': { kind: kind.url, env: 'INSTANCE_METADATA_URL', fallback: DEFAULT_METADATA_URL, help: 'The instance metadata service' },
  'metadata-tries': { kind: kind.count, fallback: '3', help: 'How many times to try each read of instance metadata. Polling goes on even if all fail' },
  'enable-spot-interruption-draining': { ...on, help: 'With no queue: drain on a spot notice' },
  'enable-scheduled-event-draining': { ...on, help: 'With no queue: drain ahead of maintenance' },
  'enable-asg-lifecycle-draining': { ...on, help: 'With no queue: drain when the instance is scaled in, deleted or shut down' },
  'enable-rebalance-monitoring': { ...off, help: 'Cordon on a rebalance recommendation, which otherwise only adds a PreferNoSchedule taint' },
  'enable-rebalance-draining': { ...off, help: 'Drain on a rebalance recommendation' },
  'aws-region': { kind: kind.word('REGION'), help: 'The AWS region, if not that of the queue or the instance' },
  'aws-endpoint': { kind: kind.endpointUrl, help: 'Use this endpoint for every AWS service' },
} satisfies OptionTable;

// prettier-ignore
export const holds = {
  'heartbeat-interval': { kind: kind.positiveDuration, help: "Time between heartbeats, if not a third of the hook's timeout" },
  'complete-lifecycle-action-delay-seconds': { kind: kind.durationOrNone, help: 'Wait this long after a drain before completing the hook' },
} satisfies OptionTable;

// prettier-ignore
export const drains = {
  'cordon-only': { ...off, help: 'Cordon the node and release the machine, but evict no pods' },
  'pod-termination-grace-period': { kind: kind.durationOrNone, help: 'Give every pod this grace period in place of its own' },
  'delete-local-data': { ...on, help: 'Evict pods that use emptyDir; if false, they stay until the last resort' },
  'taint-node': { ...off, help: 'Add the taint aws-node-termination-handler/KIND with the cordon' },
  'taint-effect': { kind: kind.oneOf('NoSchedule', 'PreferNoSchedule', 'NoExecute'), fallback: 'NoSchedule', help: 'The effect of the taint that --taint-node adds' },
  'exclude-from-load-balancers': { ...off, help: 'Add the label node.kubernetes.io/exclude-from-external-load-balancers with the cordon' },
  'enable-out-of-service-taint': { ...off, help: 'Add the taint node.kubernetes.io/out-of-service after the drain' },
} satisfies OptionTable;

// prettier-ignore
export const kubernetes = {
  'pod-name': { kind: kind.word('NAME'), help: "The agent's own pod, and its name in the Lease" },
  'pod-namespace': { kind: kind.word('NAME'), env: 'NAMESPACE', help: "The namespace of the agent's pod and of the Lease" },
  'kubernetes-service-host': { kind: kind.word('HOST'), help: "The API server's host, from inside a cluster" },
  'kubernetes-service-port': { kind: kind.port, help: "The API server's port, from inside a cluster" },
  'kube-api-qps': { kind: kind.count, help: 'Send at most this many requests a second to the API server; no limit if unset' },
  'kube-api-burst': { kind: kind.count, help: 'How many requests may exceed --kube-api-qps in a burst' },
} satisfies OptionTable;

// prettier-ignore
export const monitoring = {
  'log-level': { kind: kind.oneOf('debug', 'info', 'warn', 'error'), fallback: 'info', help: 'Log only lines of this level and above' },
  'json-logging': { ...off, help: 'Log JSON lines, not text' },
  'prometheus-server-port': { kind: kind.port, fallback: '9092', help: 'The port of /metrics' },
  'enable-probes-server': { ...off, help: 'Serve the liveness probe, and readiness at /readyz' },
  'probes-server-port': { kind: kind.port, fallback: '8080', help: 'The port of the probes' },
  'probes-server-endpoint': { kind: kind.httpPath, fallback: '/healthz', help: 'The path of the liveness probe' },
  'emit-kubernetes-events': { ...off, help: 'Write Kubernetes Events about each node that is drained and each pod that is evicted' },
  'kubernetes-events-extra-annotations': { kind: kind.pairs, help: 'Add these annotations to the Events about nodes' },
  'webhook-template': { kind: kind.verbatim('TEMPLATE'), fallback: DEFAULT_TEMPLATE, help: "The webhook's body, as a Go template" },
  'webhook-template-file': { kind: kind.word('FILE'), help: 'Read the template from this file, before each post. It wins over --webhook-template' },
  'webhook-headers': { kind: kind.headers, fallback: '{"Content-type":"application/json"}', help: "The webhook's headers" },
  'webhook-proxy': { kind: kind.proxyUrl, help: 'An HTTP proxy for the webhook' },
} satisfies OptionTable;

// prettier-ignore
export const obsolete = {
  'grace-period': { kind: kind.durationOrNone, successor: 'pod-termination-grace-period', help: 'Now --pod-termination-grace-period' },
  'check-asg-tag-before-draining': { kind: kind.toggle, successor: 'check-tag-before-draining', help: 'Now --check-tag-before-draining' },
  'managed-asg-tag': { kind: kind.word('KEY'), successor: 'managed-tag', help: 'Now --managed-tag' },
  'node-termination-grace-period': { kind: kind.durationOrNone, retired: true, help: "A drain starts at once and goes on until the machine's real deadline; --heartbeat-until caps a hold" },
  workers: { kind: kind.count, retired: true, help: 'Any number of machines are handled at the same time' },
  'use-provider-id': { kind: kind.toggle, retired: true, help: 'Nodes are always matched by spec.providerID' },
  'use-apiserver-cache': { kind: kind.toggle, retired: true, help: 'Pods are watched, not listed again and again' },
  'ignore-daemon-sets': { kind: kind.toggle, retired: true, help: 'DaemonSet pods never block a drain, and are evicted last' },
  'uptime-from-file': { kind: kind.word('FILE'), retired: true, help: "A reboot is detected from the node's boot id" },
  'log-format-version': { kind: kind.count, retired: true, help: 'There is one log format' },
} satisfies OptionTable;
