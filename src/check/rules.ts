/**
 * Every rule, by the name that findings, baselines and `lastcall/ignore` use. docs/rules.md explains each.
 * Findings are shown in this order: first what hangs a drain or loses requests.
 */
export const RULES = {
  'pdb-blocks-eviction': 'A disruption budget can never allow an eviction.',
  'pdb-overlap': 'A pod under two disruption budgets cannot be evicted.',
  'rollout-stops-all-pods': 'A rollout stops every pod before a new one is ready.',
  'misplaced-setting': 'A shutdown setting is written where Kubernetes does not read it.',
  'broken-prestop': 'A preStop hook fails at once.',
  'delay-too-short': 'A server stops accepting requests while its load balancer still sends them.',
  'unprotected-service': 'A task gets its stop signal as soon as its service is deregistered.',
  'no-readiness-probe': 'A new pod gets requests before it can serve them.',
  'no-readiness-gate': 'A rollout stops old pods before the load balancer has taken in the new ones.',
  'grace-too-short': "A pod's stop takes longer than its grace period.",
  'kill-time-too-short': "Nomad, Docker or systemd kills a process before lastcall's own waits are over.",
  'signal-bypasses-run': 'systemd signals an application directly, ahead of the delay of lastcall run.',
  'sidecar-stops-first': 'A proxy or log shipper stops before the application that needs it.',
  'deregistration-too-short': 'A load balancer gives up on requests that the application would finish.',
  'kill-timeout-capped': 'A Nomad client cuts a kill_timeout short.',
  'stop-outlasts-deadline': "A group's delays and timeouts add up to more than its machine lasts.",
  'grace-outlasts-node': "A pod's grace period is longer than its node lasts.",
  'heartbeat-too-slow': 'A lifecycle hook times out between two heartbeats.',
  'single-replica': 'A service is down while its only replica moves.',
  'no-disruption-budget': "A node autoscaler may evict all of a service's pods at once.",
  'pdb-selects-nothing': 'A disruption budget protects no pod.',
  'deleted-before-logs': 'A finished pod is deleted before log shippers have looked for it.',
  'bad-annotation': "One of lastcall's annotations is misspelt or has no effect.",
  unknown: 'What the input does not show, and so was not checked.',
} as const;

export type Rule = keyof typeof RULES;
