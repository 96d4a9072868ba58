import { autoDelay } from '../budget/budget.ts';
import type { PassedBudget } from '../budget/environment.ts';
import { parseDuration } from '../lib/time/duration.ts';
import { DEFAULTS } from './defaults.ts';
import { roleOf, type GroupTiming, type TaskTiming } from './plan.ts';
import type { GroupFile, ServiceEntry, TaskEntry } from './schema.ts';
import { serviceOf, type Service } from './service.ts';
import type { KillMode } from './values.ts';

export interface RestartPolicy {
  attempts: number;
  delayMs: number;
  intervalMs: number;
}

export interface Task extends TaskTiming {
  command: string[];
  env: Record<string, string>;
  cwd?: string;
  /** When it starts. `role` says when it stops. */
  start: 'prestart' | 'main' | 'poststart' | 'poststop';
  killSignal: NodeJS.Signals;
  killMode: KillMode;
  /** The other tasks start once this port accepts connections. */
  port?: number;
  services: Service[];
  restart: RestartPolicy;
  restartSignal?: NodeJS.Signals;
}

/** A group with every default filled in. */
export interface Group extends GroupTiming {
  deadlineMs?: number;
  prefix: boolean;
  restartSignal?: NodeJS.Signals;
  services: Service[];
  tasks: Task[];
}

/**
 * A budget that was passed in the environment counts wherever the file is silent.
 * `platformKillMs` is when the platform kills lastcall by default, and counts if there is no deadline.
 */
export function groupOf(file: GroupFile, passed: PassedBudget = {}, platformKillMs?: number): Group {
  const deadlineMs = file.deadline ?? passed.graceMs;
  const toService = (entry: ServiceEntry) =>
    serviceOf(entry, file.platform, deadlineMs === undefined ? platformKillMs : undefined);
  const services = (file.services ?? []).map(toService);
  const tasks = Object.entries(file.tasks).map(([name, entry]) => ({
    ...taskOf(name, entry, file, passed),
    services: (entry.services ?? []).map(toService),
  }));
  // In a pod, Kubernetes does the withdrawing: a platform then names the balancer, with no service here.
  const owners = [{ services }, ...tasks];
  const onlyPlatform = file.platform !== undefined && owners.every((it) => it.services.length === 0);
  const platformMs = onlyPlatform ? autoDelay({ platform: file.platform }).ms : undefined;
  return {
    shutdownDelayMs: given(file.shutdown_delay ?? passed.delayMs) ?? platformMs,
    deadlineMs,
    prefix: file.prefix ?? true,
    restartSignal: file.restart_signal,
    services,
    tasks,
  };
}

function taskOf(
  name: string,
  entry: TaskEntry,
  file: GroupFile,
  passed: PassedBudget,
): Omit<Task, 'services'> {
  const { command, env = {}, cwd, lifecycle, restart } = entry;
  const chosenMs = entry.kill_timeout ?? (lifecycle ? undefined : passed.inFlightMs);
  return {
    name,
    command,
    env,
    cwd,
    role: roleOf(entry),
    start: lifecycle?.hook ?? 'main',
    shutdownDelayMs: given(entry.shutdown_delay),
    killSignal: entry.kill_signal ?? DEFAULTS.killSignal,
    killMode: entry.kill_mode ?? file.kill_mode ?? DEFAULTS.killMode,
    port: entry.port,
    killTimeoutMs: chosenMs ?? parseDuration(DEFAULTS.killTimeout),
    timeoutIsDefault: chosenMs === undefined,
    restart: {
      attempts: restart?.attempts ?? 0,
      delayMs: restart?.delay ?? parseDuration(DEFAULTS.restartDelay),
      intervalMs: restart?.interval ?? parseDuration(DEFAULTS.restartInterval),
    },
    restartSignal: entry.restart_signal,
  };
}

function given(delay: number | 'auto' | undefined): number | undefined {
  return delay === 'auto' ? undefined : delay;
}
