import { FIGURES } from '../../budget/figures.ts';
import { planStop, type StopPlan } from '../../run/plan.ts';
import type { Field } from '../field.ts';
import { IGNORE, ignoredBy, type Subject } from '../finding.ts';
import { stateOf } from './state.ts';
import { durationAt, isExpression, serviceName, taskOf, type NomadTask } from './task.ts';

export interface NomadGroup extends Subject {
  /** `service`, `system`, `batch` or `sysbatch`. */
  type: string;
  count?: number;
  /** The `max` of its scaling policy. */
  maxCount?: number;
  /** What a second allocation would not share, such as `writes to the volume data`. */
  state?: string;
  progressDeadlineMs?: number;
  delayMs?: number;
  services: string[];
  tasks: NomadTask[];
  /** Some of it comes from an expression or a dynamic block. */
  incomplete: boolean;
}

/** Reads a job in the shape of Nomad's API, with Nomad's defaults. */
export function groupsOf(job: Field): NomadGroup[] {
  const groups = job.at('TaskGroups').items();
  // Nomad makes a task that stands directly in a job a group of its own.
  const loose = job.at('Tasks').items();
  // Where a dynamic block makes every group, the job stands for them, so that they count as unknown.
  if (groups.length + loose.length === 0) return [groupOf(job, job, job.at('Group'), [])];
  return [
    ...groups.map((group) => groupOf(job, group, group, group.at('Tasks').items())),
    ...loose.map((task) => groupOf(job, task, task.at('Group'), [task])),
  ];
}

function groupOf(job: Field, heading: Field, group: Field, written: Field[]): NomadGroup {
  const services = group.at('Services').items();
  const tasks = written.map(taskOf);
  tasks.push(...services.flatMap((service) => proxyOf(service, tasks)));
  const count = group.at('Count').present ? group.at('Count') : group.at('Scaling', 'Min');
  const maxCount = group.at('Scaling', 'Max');
  const progressDeadline = (group.at('Update', 'ProgressDeadline').present ? group : job).at(
    'Update',
    'ProgressDeadline',
  );
  const delayMs = durationAt(group.at('ShutdownDelay'), 0);
  // A key with a slash cannot be written in a meta block.
  const ignored = [job, heading].flatMap((it) =>
    [IGNORE, 'lastcall_ignore'].map((key) => it.at('Meta', key).text()),
  );
  const roles = written.flatMap((it) => [
    it.at('Leader'),
    it.at('Lifecycle', 'Hook'),
    it.at('Lifecycle', 'Sidecar'),
  ]);
  return {
    object: `job/${job.at('Name').text() ?? job.at('ID').text()}/${heading.at('Name').text()}`,
    file: job.document.file,
    line: heading.line(),
    ignored: ignoredBy(...ignored),
    type: job.at('Type').text() || 'service',
    count: isExpression(count) ? undefined : (count.integer() ?? 1),
    maxCount: isExpression(maxCount) ? undefined : maxCount.integer(),
    state: stateOf(group, written),
    progressDeadlineMs: durationAt(progressDeadline, FIGURES.nomadProgressDeadline.ms),
    delayMs,
    services: services.map(serviceName),
    tasks,
    incomplete:
      [job, group, ...written].some((it) => it.at('Generated').value === true) ||
      roles.some(isExpression) ||
      [delayMs, ...tasks.flatMap((task) => [task.delayMs, task.killTimeoutMs])].includes(undefined),
  };
}

/** The task that Nomad adds for a service in Consul's mesh, unless the job was read back with it. */
function proxyOf(service: Field, tasks: NomadTask[]): NomadTask[] {
  const name = `connect-proxy-${serviceName(service)}`;
  if (!service.at('Connect', 'SidecarService').present || tasks.some((task) => task.name === name)) return [];
  const overrides = service.at('Connect', 'SidecarTask');
  const delayMs = durationAt(overrides.at('ShutdownDelay'), FIGURES.nomadConnectDelay.ms);
  return [{ ...taskOf(overrides), name, role: 'sidecar', delayMs }];
}

/** What is unknown counts as nothing, so the plan is never longer than the stop can be. */
export function planOf({ delayMs = 0, tasks }: NomadGroup, capMs: number): StopPlan {
  return planStop({
    shutdownDelayMs: delayMs,
    tasks: tasks.map(({ name, role, killSignal, killTimeoutMs = 0, ...task }) => ({
      name,
      role,
      killSignal,
      shutdownDelayMs: task.delayMs ?? 0,
      killTimeoutMs: role === 'poststop' ? 0 : Math.min(killTimeoutMs, capMs),
    })),
  });
}
