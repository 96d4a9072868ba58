/** Every rule, by the name that findings, baselines and `lastcall/ignore` use. docs/rules.md explains each. */
export const RULES = {
  'grace-too-short': "A pod's stop takes longer than its grace period.",
  'broken-prestop': 'A preStop hook that is meant to sleep fails at once.',
  'delay-too-short': 'A server stops accepting requests while its load balancer still sends them.',
  'deregistration-too-short': 'A load balancer gives up on requests that the application would finish.',
  'sidecar-stops-first': 'A proxy or log shipper stops before the application that needs it.',
  'grace-outlasts-node': "A pod's grace period is longer than its node lasts.",
  'heartbeat-too-slow': 'A lifecycle hook times out between two heartbeats.',
  'pdb-blocks-eviction': 'A disruption budget can never allow an eviction.',
  'pdb-overlap': 'A pod under two disruption budgets cannot be evicted.',
  'pdb-selects-nothing': 'A disruption budget protects no pod.',
  'single-replica': 'A service is down while its only replica moves.',
  'deleted-before-logs': 'A finished pod is deleted before log shippers have looked for it.',
  'kill-timeout-capped': 'A Nomad client cuts a kill_timeout short.',
  'unprotected-service': 'A task is signalled in the instant that its service is deregistered.',
  'stop-outlasts-deadline': "A group's delays and timeouts add up to more than its machine lasts.",
  'bad-annotation': "One of lastcall's annotations has a value that means nothing.",
  unknown: 'What the input does not show, and so was not checked.',
} as const;

export type Rule = keyof typeof RULES;
