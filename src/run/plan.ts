import type { Phase } from '../lib/timeline/timeline.ts';

/** When a task stops. Unless they are sidecars, a poststart task is `main`, and a prestart one has finished. */
export type Role = 'prestart' | 'leader' | 'main' | 'sidecar' | 'poststop';

export interface ServiceTiming {
  name: string;
  /** The longest that the stop waits for the balancer to answer one call. */
  callMs: number;
  /** The longest that an unset delay lasts for this service. */
  autoDelayMs: number;
}

export interface TaskTiming {
  name: string;
  role: Role;
  /** Unset: as long as the services that are withdrawn at this task's turn need. */
  shutdownDelayMs?: number;
  killSignal: string;
  /** From the signal to SIGKILL. For a poststop task, from its start. */
  killTimeoutMs: number;
  /** Under a deadline, a default kill timeout is shortened before the delays are. */
  timeoutIsDefault?: boolean;
  services?: readonly ServiceTiming[];
}

/** All that the length of a stop depends on. A group file and a Nomad group both come down to this. */
export interface GroupTiming {
  /** Unset: as long as the services need. */
  shutdownDelayMs?: number;
  services?: readonly ServiceTiming[];
  tasks: readonly TaskTiming[];
}

/** Services are withdrawn, and then their balancers get time to hear of it. */
export interface Pause {
  services: readonly ServiceTiming[];
  withdrawMs: number;
  delayMs: number;
  /** The delay was not given, so it ends as soon as the services need no more of it. */
  auto: boolean;
  /** How much a deadline has shortened the delay. A quick withdrawal gives some of that back. */
  delayCutMs?: number;
}

export interface Step {
  task: string;
  pause: Pause;
  killSignal: string;
  killTimeoutMs: number;
  timeoutIsDefault?: boolean;
}

/** Steps that run side by side. The next stage begins when the last of them has ended. */
export interface Stage {
  role: Role;
  phase: Phase;
  steps: Step[];
}

export interface StopPlan {
  pause: Pause;
  stages: Stage[];
  /** For the last call to each balancer, once the tasks are gone. */
  releaseMs: number;
}

export const NO_PAUSE: Pause = { services: [], withdrawMs: 0, delayMs: 0, auto: false };

const STAGES = [
  { role: 'leader', phase: 'stop' },
  { role: 'main', phase: 'stop' },
  { role: 'sidecar', phase: 'linger' },
  { role: 'poststop', phase: 'linger' },
] as const;

export function roleOf(task: { leader?: boolean; lifecycle?: { hook: string; sidecar?: boolean } }): Role {
  const { hook, sidecar } = task.lifecycle ?? {};
  if (hook === 'poststop') return 'poststop';
  if (task.leader) return 'leader';
  if (sidecar) return 'sidecar';
  return hook === 'prestart' ? 'prestart' : 'main';
}

/** The order and the limits of a stop: what `run` carries out, and what `--dry-run` and `check` draw. */
export function planStop(group: GroupTiming): StopPlan {
  const { tasks } = group;
  const early = tasks.filter(({ role }) => role !== 'sidecar');
  const servicesOf = (owners: readonly TaskTiming[]) => [group, ...owners].flatMap((it) => it.services ?? []);
  const stages = STAGES.map(({ role, phase }) => ({
    role,
    phase,
    steps: tasks.filter((task) => task.role === role).map(stepOf),
  }));
  return {
    pause: pauseOf(servicesOf(early), group.shutdownDelayMs),
    stages: stages.filter(({ steps }) => steps.length > 0),
    releaseMs: longest(servicesOf(tasks), ({ callMs }) => callMs),
  };
}

function stepOf(task: TaskTiming): Step {
  const { name, role, services = [], shutdownDelayMs, killSignal, killTimeoutMs, timeoutIsDefault } = task;
  const pause = role === 'poststop' ? NO_PAUSE : pauseOf(role === 'sidecar' ? services : [], shutdownDelayMs);
  return { task: name, pause, killSignal, killTimeoutMs, timeoutIsDefault };
}

function pauseOf(services: readonly ServiceTiming[], givenMs: number | undefined): Pause {
  return {
    services,
    withdrawMs: longest(services, ({ callMs }) => callMs),
    delayMs: givenMs ?? longest(services, ({ autoDelayMs }) => autoDelayMs),
    auto: givenMs === undefined,
  };
}

/** How long the stop takes when every balancer is slow and every task ignores its signal. */
export function worstCaseMs({ pause, stages, releaseMs }: StopPlan): number {
  return stages.reduce((sum, stage) => sum + stageMs(stage), pauseMs(pause)) + releaseMs;
}

export function stepsOf({ stages }: StopPlan): Step[] {
  return stages.flatMap(({ steps }) => steps);
}

export function stageMs({ steps }: Stage): number {
  return longest(steps, ({ pause, killTimeoutMs }) => pauseMs(pause) + killTimeoutMs);
}

export function pauseMs({ withdrawMs, delayMs }: Pause): number {
  return withdrawMs + delayMs;
}

function longest<T>(items: readonly T[], lengthOf: (item: T) => number): number {
  return items.reduce((most, item) => Math.max(most, lengthOf(item)), 0);
}
