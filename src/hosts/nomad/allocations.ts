import { planStop, roleOf, worstCaseMs } from '../../run/plan.ts';

/** An entry of a node's allocation list. Durations are in nanoseconds, and empty fields are left out. */
export interface NomadAllocation {
  ID: string;
  Name: string;
  Namespace: string;
  TaskGroup: string;
  ClientStatus: string;
  DesiredStatus: string;
  DesiredTransition?: { Migrate: boolean | null };
  /** Its replacement, once that has been placed. */
  NextAllocation?: string;
  TaskStates?: Record<string, TaskState> | null;
  Job?: { ID: string; Type: string; TaskGroups: NomadGroup[] } & Constrained;
}

interface TaskState {
  State: string;
  /** The latest ten, oldest first. */
  Events: { Type: string; Details: Partial<Record<string, string>> | null }[] | null;
}

interface Constrained {
  Constraints?: { LTarget: string; Operand: string }[] | null;
}

interface NomadGroup extends Constrained {
  Name: string;
  Count: number;
  ShutdownDelay: number | null;
  Migrate: { MaxParallel: number } | null;
  Disconnect?: { Replace: boolean | null } | null;
  Tasks: {
    Name: string;
    Leader: boolean;
    Lifecycle: { Hook: string; Sidecar: boolean } | null;
    ShutdownDelay: number;
    KillTimeout: number;
    KillSignal?: string;
    CSIPluginConfig: object | null;
  }[];
}

/** What a drain needs to know of an allocation. The job, which can hold secrets, is not kept. */
export interface Allocation {
  id: string;
  /** Such as `allocation default/api.web[0] (5f3c2a1b)`. */
  subject: string;
  /** Such as `default/api.web`. */
  group: string;
  job: JobName;
  taskGroup: string;
  /** A drain moves services, lets batch work finish, and stops system jobs and storage plugins last. */
  kind: 'service' | 'batch' | 'system' | 'plugin';
  state: 'running' | 'stopping' | 'unreachable';
  /** A task of its own is running, and not just a sidecar. */
  isWorking: boolean;
  /** A constraint ties it to this very node. */
  isPinned: boolean;
  /** It is batch work that Nomad would run again if its machine died under it. */
  isRerunIfLost: boolean;
  count: number;
  maxParallel: number;
  /** Its delays and kill timeouts together. */
  stopMs: number;
}

export interface JobName {
  namespace: string;
  id: string;
}

/** Only the client's word counts: the desired status says `stop` for as long as a stop takes. */
const ENDED = new Set(['complete', 'failed', 'lost']);

/** The allocations that have not ended, less those that this drain leaves running. */
export function remainingOf(
  listed: readonly NomadAllocation[] | undefined,
  keepsSystemJobs: boolean,
): Allocation[] {
  return (listed ?? [])
    .filter(
      ({ ClientStatus, Job }) => !ENDED.has(ClientStatus) && !(keepsSystemJobs && Job?.Type === 'system'),
    )
    .map(allocationOf);
}

/** Services that a drain has stopped, and that the scheduler has not placed anywhere else yet. */
export function unreplacedOf(listed: readonly NomadAllocation[]): Allocation[] {
  return listed
    .filter(({ DesiredTransition, NextAllocation }) => DesiredTransition?.Migrate && !NextAllocation)
    .map(allocationOf)
    .filter(({ kind }) => kind === 'service');
}

/** The tasks that outlasted their `kill_timeout`. Docker reports the kill as an exit code alone. */
export function killedTasks(listed: NomadAllocation): string[] {
  const wasKilled = (name: string) => {
    const events = listed.TaskStates?.[name]?.Events ?? [];
    const killing = events.findLastIndex(({ Type }) => Type === 'Killing');
    const exit = events.slice(killing).find(({ Type }) => Type === 'Terminated')?.Details;
    return killing >= 0 && (exit?.signal === '9' || exit?.exit_code === '137') && exit.oom_killed !== 'true';
  };
  const tasks = groupOf(listed)?.Tasks ?? [];
  return tasks
    .filter(({ Name, KillSignal }) => KillSignal !== 'SIGKILL' && wasKilled(Name))
    .map(({ Name }) => Name);
}

function groupOf({ Job, TaskGroup }: NomadAllocation): NomadGroup | undefined {
  return Job?.TaskGroups.find(({ Name }) => Name === TaskGroup);
}

function allocationOf(listed: NomadAllocation): Allocation {
  const { ID, Name, Namespace, TaskGroup, Job } = listed;
  const group = groupOf(listed);
  const ownTasks = group?.Tasks.filter(({ Lifecycle }) => !Lifecycle?.Sidecar) ?? [];
  const told = listed.DesiredStatus !== 'run' || listed.DesiredTransition?.Migrate === true;
  return {
    id: ID,
    subject: `allocation ${Namespace}/${Name} (${ID.slice(0, 8)})`,
    group: `${Namespace}/${Job?.ID}.${TaskGroup}`,
    job: { namespace: Namespace, id: Job?.ID ?? '' },
    taskGroup: TaskGroup,
    isWorking: ownTasks.some((task) => listed.TaskStates?.[task.Name]?.State === 'running'),
    isPinned: [Job, group].some(pinsToOneNode),
    isRerunIfLost: Job?.Type === 'batch' && group?.Disconnect?.Replace !== false,
    kind: kindOf(listed),
    state: listed.ClientStatus === 'unknown' ? 'unreachable' : told ? 'stopping' : 'running',
    count: group?.Count ?? 1,
    maxParallel: group?.Migrate?.MaxParallel ?? 1,
    stopMs: group ? stopMsOf(group) : 0,
  };
}

/** What stands under `unique.` differs from node to node, such as `${node.unique.name}`. */
function pinsToOneNode(part: Constrained | undefined): boolean {
  const constraints = part?.Constraints ?? [];
  return constraints.some(
    ({ LTarget, Operand }) => LTarget.includes('.unique.') && /^(==?|is)$/.test(Operand),
  );
}

function kindOf({ Job }: NomadAllocation): Allocation['kind'] {
  if (Job?.Type === 'system') return 'system';
  if (Job?.TaskGroups.some(({ Tasks }) => Tasks.some((task) => task.CSIPluginConfig))) return 'plugin';
  return Job?.Type.endsWith('batch') ? 'batch' : 'service';
}

function stopMsOf({ ShutdownDelay, Tasks }: NomadGroup): number {
  const tasks = Tasks.map(({ Name, Leader, Lifecycle, ...task }) => ({
    name: Name,
    role: roleOf({
      leader: Leader,
      lifecycle: Lifecycle ? { hook: Lifecycle.Hook, sidecar: Lifecycle.Sidecar } : undefined,
    }),
    shutdownDelayMs: task.ShutdownDelay / 1e6,
    killSignal: 'SIGINT',
    killTimeoutMs: task.KillTimeout / 1e6,
  }));
  return worstCaseMs(planStop({ shutdownDelayMs: (ShutdownDelay ?? 0) / 1e6, tasks }));
}

export function goesLast({ kind }: Allocation): boolean {
  return kind === 'system' || kind === 'plugin';
}
