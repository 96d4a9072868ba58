import type { Command } from 'commander';

interface CommandEntry {
  name: string;
  summary: string;
  /** Only the command that was asked for is loaded. `define` adds its options and its action. */
  load: () => Promise<{ define(command: Command): void }>;
}

export const COMMANDS: CommandEntry[] = [
  {
    name: 'demo',
    summary: 'watch a machine being scaled in under load, without lastcall and with it',
    load: () => import('./demo.ts'),
  },
  {
    name: 'agent',
    summary: 'drain nodes before the cloud takes their machines, and hold each machine until it is empty',
    load: () => import('./agent.ts'),
  },
  {
    name: 'status',
    summary: 'list the nodes that the agent is draining, and what each drain waits for',
    load: () => import('./status.ts'),
  },
  {
    name: 'drain',
    summary: 'drain nodes as kubectl drain does, but keep their workloads serving',
    load: () => import('./drain.ts'),
  },
  {
    name: 'guard',
    summary: 'run a webhook that gives pods a shutdown delay, and replaces them before they are evicted',
    load: () => import('./guard.ts'),
  },
  {
    name: 'run',
    summary: 'run one or more processes, and stop them without dropping requests',
    load: () => import('./run.ts'),
  },
  {
    name: 'verify',
    summary: 'test that a server stops without losing requests, and measure how long it needs',
    load: () => import('./verify.ts'),
  },
  {
    name: 'gc',
    summary: 'delete finished pods, once their logs and records have been collected',
    load: () => import('./gc.ts'),
  },
  {
    name: 'budget',
    summary: 'work out the shutdown delay and grace period that a server needs',
    load: () => import('./budget.ts'),
  },
  {
    name: 'check',
    summary: 'find the settings that drop requests or hang a drain, in manifests, jobs or a cluster',
    load: () => import('./check.ts'),
  },
  {
    name: 'doctor',
    summary: "find what would fail at the next scale-in, given the agent's options; changes nothing",
    load: () => import('./doctor.ts'),
  },
];
