// Every option of the agent: those of aws-node-termination-handler, and in each group lastcall's own.
import { FIGURES } from '../budget/figures.ts';
import { DEFAULT_AWS_POLICY as DEFAULT_POLICY } from '../clouds/aws/policy.ts';
import { CLOUD_NAMES } from '../clouds/metadata/detect.ts';
import * as nth from '../compat/nth/options.ts';
import { variableOf, type OptionTable, type Values } from '../compat/nth/read-options.ts';
import { DEFAULT_POLICY as DRAIN } from '../hosts/kubernetes/drain/policy.ts';
import * as kind from '../lib/input/option-values.ts';
import { parseSelector } from '../lib/kubernetes/selector.ts';
import { formatDuration } from '../lib/time/duration.ts';

const { on, off } = nth;

/** The variables of lastcall's own options start with `LASTCALL_`. */
function own<Table extends OptionTable>(table: Table): Table {
  const rows = Object.entries(table).map(([flag, row]) => [
    flag,
    { ...row, env: `LASTCALL_${variableOf(flag, row)}` },
  ]);
  return Object.fromEntries(rows) as Table;
}

// prettier-ignore
const main = { ...nth.main, ...own({
  'nomad-address': { kind: kind.word('URL'), help: "Drain Nomad nodes, not Kubernetes nodes: all of them with a queue, or else this machine's" },
  'hook-name': { kind: kind.names, help: "The lifecycle hook to hold and complete; repeat it or use commas for several. With a queue or on a plain VM, it is not needed if the hook is named lastcall, sends to the queue, or is the group's only one and has no notification target" },
  'stall-timeout': { kind: kind.positiveDuration, fallback: formatDuration(DEFAULT_POLICY.stallTimeoutMs), help: "Bypass PodDisruptionBudgets, one pod at a time, once a drain has made no progress for this long (at least the hook's timeout)" },
  'no-last-resort': { ...off, help: "Never bypass a PodDisruptionBudget, never give Nomad a deadline, and never kill a plain VM's command: hold the machine until its real deadline instead" },
  'no-replace-first': { ...off, help: "Evict a Deployment's pods without starting their replacements first, unless a pod's annotation asks for that" },
}) };

// prettier-ignore
const notices = { ...nth.notices, ...own({
  cloud: { kind: kind.oneOf(...CLOUD_NAMES), help: "The cloud that the machine is in. By default it is detected from the Node's providerID, Nomad's attributes or the firmware, and otherwise it is aws" },
  'group-poll-interval': { kind: kind.positiveDuration, fallback: formatDuration(DEFAULT_POLICY.pollIntervalMs), help: 'How often to ask Auto Scaling for instances that have begun to terminate' },
  'maintenance-lead': { kind: kind.duration, fallback: formatDuration(DEFAULT_POLICY.maintenanceLeadMs), help: 'Drain this long before a maintenance window; on a plain VM, 5m at most' },
  'undo-command': { kind: kind.verbatim('COMMAND'), help: 'On a plain VM: a shell command that starts the service again when a notice is called off' },
  'no-approve': { ...off, help: 'On Azure: never approve an event early, even when the machine is empty' },
  'spot-notice': { kind: kind.positiveDuration, fallback: formatDuration(FIGURES.gcpSpotNotice.ms), help: 'On Compute Engine: how long this VM has after the notice of a preemption' },
}) };

// prettier-ignore
const holds = { ...nth.holds, ...own({
  'no-heartbeat': { ...off, help: "Send no heartbeats, so that the hook's own timeout is the deadline" },
}) };

// prettier-ignore
const drains = { ...nth.drains, ...own({
  'replace-first': { ...on, help: 'The default; false is the same as --no-replace-first' },
  'wait-for': { kind: { placeholder: 'SELECTOR', read: parseSelector }, help: 'While the machine is held, wait for the pods with these labels to finish, as for Jobs and pods marked do-not-disrupt' },
  linger: { kind: kind.duration, fallback: formatDuration(DRAIN.lingerMs), help: 'On a node with DaemonSet pods, wait this long after the last pod has gone, so that logs are shipped' },
}) };

// prettier-ignore
const kubernetes = { ...nth.kubernetes, ...own({
  kubeconfig: { kind: kind.word('FILE'), help: "The kubeconfig file, if not KUBECONFIG, ~/.kube/config or the pod's own credentials" },
  context: { kind: kind.word('NAME'), help: 'The kubeconfig context' },
  'lease-name': { kind: kind.word('NAME'), fallback: 'lastcall', help: 'The Lease that elects the leader in queue mode' },
  'lease-duration': { kind: kind.positiveDuration, fallback: '15s', help: 'How long a standby waits before it takes over from a leader that has stopped renewing the Lease' },
}) };

// prettier-ignore
const monitoring = { ...nth.monitoring, ...own({
  report: { kind: kind.word('FILE'), help: 'Keep the timelines of the latest drains in this HTML page' },
}) };

/** As help and docs/agent-options.md list them. */
export const OPTION_GROUPS: Record<string, OptionTable> = {
  'Main options': main,
  Notices: notices,
  Holds: holds,
  'Draining a Kubernetes node': drains,
  'Reaching Kubernetes': kubernetes,
  'Logs, metrics, probes, Events and the webhook': monitoring,
  'Accepted, but renamed or no longer needed': nth.obsolete,
};

export const OPTIONS = {
  ...main,
  ...notices,
  ...holds,
  ...drains,
  ...kubernetes,
  ...monitoring,
  ...nth.obsolete,
};
export type OptionValues = Values<typeof OPTIONS>;
