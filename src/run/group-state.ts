// What the states of a group's tasks mean for the group.
import type { Group, Task } from './group.ts';
import type { TaskState } from './runner.ts';

export interface TaskView {
  task: Pick<Task, 'name' | 'role' | 'start'>;
  state: TaskState;
  status: number;
  endedAt: number;
  unfinished: boolean;
  waitingForPort: boolean;
}

const mains = <T extends TaskView>(tasks: readonly T[]) => tasks.filter(({ task }) => task.start === 'main');

/** The order of starting: sidecars with a port, other prestart tasks, main tasks, poststart tasks. */
export function dueToStart<T extends TaskView>(tasks: readonly T[]): T[] {
  const pending = (start: Task['start']) =>
    tasks.filter((it) => it.state === 'pending' && it.task.start === start);
  const waitingForPort = tasks.filter((it) => it.waitingForPort);
  if (waitingForPort.length > 0) return waitingForPort.filter(({ state }) => state === 'pending');
  if (pending('prestart').length > 0) return pending('prestart');
  if (tasks.some(({ task, state }) => task.role === 'prestart' && state !== 'done')) return [];
  return pending('main').length > 0 ? pending('main') : pending('poststart');
}

/** Whether the services of the group belong in rotation. They stay there while a task that crashed restarts. */
export function isServing(tasks: readonly TaskView[]): boolean {
  const states = mains(tasks).map(({ state }) => state);
  return !states.includes('pending') && states.some((state) => state === 'running' || state === 'waiting');
}

/** Why the group stops by itself, if it does. */
export function reasonToStop<T extends TaskView>(
  tasks: readonly T[],
): { reason: string; failed?: T } | undefined {
  const failed = tasks.find(({ state }) => state === 'failed');
  if (failed) return { reason: `${failed.task.name} has failed`, failed };
  const leader = tasks.find(({ task }) => task.role === 'leader');
  if (leader?.state === 'done') return { reason: `${leader.task.name} has finished` };
  const work = tasks.filter(({ task }) => task.role === 'leader' || task.role === 'main');
  return work.every(({ state }) => state === 'done') ? { reason: 'the main tasks have finished' } : undefined;
}

/** The leader's status, or that of the task whose failure stopped the group, or else of the first task to fail. */
export function exitStatus(tasks: readonly TaskView[], cause: TaskView | undefined): number {
  const leader = tasks.find(({ task }) => task.role === 'leader');
  if (leader) return leader.status || (cause?.status ?? 0);
  const failed = tasks.filter(({ status }) => status !== 0).toSorted((a, b) => a.endedAt - b.endedAt);
  return (cause ?? failed[0])?.status ?? 0;
}

/**
 * Whether the stop cut work short, so that exit status 0 would mislead a script or a Job controller.
 * For a server that was first withdrawn, dying of SIGTERM is the expected end.
 */
export function wasInterrupted(group: Group, tasks: readonly TaskView[], signal: NodeJS.Signals): boolean {
  const isServer = [group, ...group.tasks].some(
    (it) => it.services.length > 0 || it.shutdownDelayMs !== undefined,
  );
  if (isServer && signal !== 'SIGINT') return false;
  const leader = tasks.find(({ task }) => task.role === 'leader');
  return (leader ? [leader] : mains(tasks)).some(({ unfinished }) => unfinished);
}
