import { given, inSeconds, type Figure } from '../../budget/figure.ts';
import { FIGURES } from '../../budget/figures.ts';
import { worstCaseMs } from '../../run/plan.ts';
import { highest } from '../collections.ts';
import type { GroupContext } from '../deadline.ts';
import { advisedMs, checkKillTime, stopTimeOf } from '../kill-time.ts';
import { ownWaitsOf } from '../own-waits.ts';
import type { Settings } from '../settings.ts';
import { planOf, type NomadGroup } from './job.ts';
import type { NomadTask } from './task.ts';

export function killTimeoutCap({ maxKillTimeoutMs }: Settings, found: Figure[]): Figure {
  if (maxKillTimeoutMs !== undefined) return given(maxKillTimeoutMs, '--max-kill-timeout');
  return highest(found, ({ ms }) => ms) ?? FIGURES.nomadMaxKillTimeout;
}

/** A kill_timeout must cover lastcall's own waits, and the client must allow it. */
export function checkKillTimeouts(group: NomadGroup, context: GroupContext): void {
  const { maxKillTimeout: cap, findGroupFile, findings } = context;
  for (const task of group.tasks) {
    const { name, killTimeoutMs, killTimeoutLine: line, launch } = task;
    if (killTimeoutMs === undefined) continue;
    let wantedMs = killTimeoutMs;
    const waits = ownWaitsOf(launch, findGroupFile);
    if (waits) {
      const need = stopTimeOf(waits);
      const time = given(killTimeoutMs, 'its kill_timeout');
      const settingFor = (ms: number) => settingsFor(ms, group, name, cap);
      const longestMs = longestKillTimeout(task, group, context);
      const kill = { name, time, line, certain: true, longestMs, settingFor };
      checkKillTime(group, need, kill, findings);
      wantedMs = advisedMs(need, kill);
    }
    if (killTimeoutMs <= cap.ms) continue;
    const certain = cap.basis === 'given';
    findings.add(group, {
      rule: 'kill-timeout-capped',
      certain,
      line,
      message: `The kill_timeout of ${name} is ${inSeconds(killTimeoutMs)}, but it is killed after ${inSeconds(cap.ms)} (${cap.source}), with no error.`,
      fix: `Set ${capSetting(wantedMs)}${certain ? '' : ', or pass --max-kill-timeout if it is set'}.`,
    });
  }
}

/** The longest kill_timeout of this task with which the group's stop fits its machine. */
function longestKillTimeout(task: NomadTask, group: NomadGroup, context: GroupContext): number | undefined {
  const limitMs = context.limits[0]?.ms;
  if (limitMs === undefined) return undefined;
  // Given all of the machine's time, the task is the slowest of its stage, so the excess is what the rest take.
  const tasks = group.tasks.map((each) => ({
    ...each,
    killTimeoutMs: each === task ? limitMs : Math.min(each.killTimeoutMs ?? 0, context.maxKillTimeout.ms),
  }));
  const excessMs = worstCaseMs(planOf({ ...group, tasks }, Infinity)) - limitMs;
  return limitMs - excessMs;
}

/** Nomad silently caps a longer kill_timeout, and refuses one that is above the group's progress_deadline. */
function settingsFor(ms: number, group: NomadGroup, task: string, cap: Figure): string {
  const { type, progressDeadlineMs } = group;
  const duration = `"${inSeconds(ms)}"`;
  const changes = [`kill_timeout = ${duration} on the task ${task}`];
  if (type === 'service' && progressDeadlineMs && ms > progressDeadlineMs) {
    changes.push(`progress_deadline = ${duration} in the group's update block`);
  }
  if (ms > cap.ms) changes.push(capSetting(ms));
  return changes.join(', and ');
}

const capSetting = (ms: number) =>
  `max_kill_timeout = "${inSeconds(ms)}" or more in the clients' configuration`;
