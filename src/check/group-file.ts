import { inSeconds } from '../budget/figure.ts';
import type { Group } from '../run/group.ts';
import { planStop, stepsOf, worstCaseMs, type StopPlan } from '../run/plan.ts';
import type { GroupFile as WrittenGroup } from '../run/schema.ts';
import type { Service } from '../run/service.ts';
import { LEAST_DEFAULT_TIMEOUT_MS, fitToDeadline } from '../run/fit-to-deadline.ts';
import { highest } from './collections.ts';
import { checkStopPlan, formatPlan, type GroupContext } from './deadline.ts';
import type { Findings, Subject } from './finding.ts';
import type { CheckedWorkload } from './inventory.ts';

/** A group file of `lastcall run`. */
export interface GroupFile extends Subject {
  /** Before any variable has filled in what it leaves out. */
  written: WrittenGroup;
  group: Group;
  lineOf: (path: string[]) => number;
}

export function checkGroupFile(file: GroupFile, context: GroupContext): CheckedWorkload {
  const written = planStop(file.group);
  const plan = fitToDeadline(written, file.group.deadlineMs);
  checkDelays(file, written, context.findings);
  checkOwnDeadline(file, written, plan, context.findings);
  return checkStopPlan(file, plan, context);
}

/** A task's services are withdrawn with the group's, and a sidecar's at its own turn. An automatic delay always suffices. */
function checkDelays(file: GroupFile, plan: StopPlan, findings: Findings): void {
  const { group, lineOf } = file;
  const { pause } = plan;
  const stepOf = (name: string) => stepsOf(plan).find(({ task }) => task === name);
  const delayOf = (name: string) => stepOf(name)?.pause.delayMs ?? 0;
  const main = group.tasks.filter(({ role }) => role === 'leader' || role === 'main');
  const mainDelayMs = main.reduce((most, { name }) => Math.max(most, delayOf(name)), 0);
  const complain = (services: Service[], delayMs: number, path: string[]) => {
    // HAProxy takes a server out of rotation in the very call that withdraws it.
    const slow = services.filter(({ entry }) => entry.provider !== 'haproxy');
    const slowest = highest(slow, ({ propagationMs }) => propagationMs);
    if (!slowest || delayMs >= slowest.propagationMs) return;
    const need = inSeconds(slowest.propagationMs);
    findings.add(file, {
      rule: delayMs === 0 ? 'unprotected-service' : 'delay-too-short',
      line: lineOf(path),
      message: `Requests to ${slowest.name} keep coming for about ${need} after it is withdrawn, but the signal comes ${delayMs === 0 ? 'at once' : `after ${inSeconds(delayMs)}`}.`,
      fix: `Set shutdown_delay: ${need}, or leave it out to wait as long as the services need.`,
    });
  };
  if (!pause.auto) complain(group.services, pause.delayMs + mainDelayMs, ['shutdown_delay']);
  for (const { name, role, services } of group.tasks) {
    if (role !== 'sidecar' && !pause.auto)
      complain(services, pause.delayMs + delayOf(name), ['shutdown_delay']);
    if (role === 'sidecar' && !stepOf(name)?.pause.auto)
      complain(services, delayOf(name), ['tasks', name, 'shutdown_delay']);
  }
}

/** `run` keeps to a group's own deadline by shortening its waits. */
function checkOwnDeadline(file: GroupFile, written: StopPlan, plan: StopPlan, findings: Findings): void {
  const { deadlineMs } = file.group;
  if (deadlineMs === undefined || plan === written) return;
  // A default timeout may shrink to its minimum without cutting off work that anyone has allowed for.
  const neededTimeouts = (it: StopPlan) =>
    stepsOf(it).map((step) =>
      Math.min(step.killTimeoutMs, step.timeoutIsDefault ? LEAST_DEFAULT_TIMEOUT_MS : Infinity),
    );
  const cutsWork = neededTimeouts(plan).join() !== neededTimeouts(written).join();
  const cutsDelay = [plan, ...stepsOf(plan)].some(({ pause }) => pause.delayCutMs);
  const milder = cutsDelay ? 'shortens the delays' : 'shortens the default kill timeouts';
  findings.add(file, {
    rule: 'stop-outlasts-deadline',
    certain: cutsWork,
    line: file.lineOf(['deadline']),
    message: `Stopping can take ${formatPlan(written)}, so its deadline of ${inSeconds(deadlineMs)} ${cutsWork ? 'leaves no delay and shortens the kill timeouts' : milder}.`,
    fix: `Set deadline: ${inSeconds(worstCaseMs(written))}, or take ${inSeconds(worstCaseMs(written) - deadlineMs)} off its delays and timeouts.`,
  });
}
