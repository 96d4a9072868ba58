import { inSeconds } from '../../budget/figure.ts';
import { LOAD_BALANCERS } from '../../budget/figures.ts';
import { checkStopPlan, type GroupContext } from '../deadline.ts';
import type { Findings, Unchecked } from '../finding.ts';
import type { CheckedWorkload } from '../inventory.ts';
import { ownWaitsOf } from '../own-waits.ts';
import { planOf, type NomadGroup } from './job.ts';
import { checkKillTimeouts } from './kill-timeouts.ts';
import type { NomadTask } from './task.ts';

const EXPRESSION_UNKNOWN: Unchecked = {
  what: 'a setting that is an expression, or a variable with no default',
  fix: 'Check the output of nomad job run -output, which has every value.',
};
const POSTSTOP_UNKNOWN: Unchecked = { what: 'how long a poststop task runs' };

/** A drain's deadline is not among the limits: it starts a stop, but never shortens one. */
export function checkNomadGroup(group: NomadGroup, context: GroupContext): CheckedWorkload {
  const { findings, maxKillTimeout } = context;
  findings.checkIgnored(group);
  if (group.incomplete) findings.unknown(group, EXPRESSION_UNKNOWN);
  if (group.tasks.some(({ role }) => role === 'poststop')) findings.unknown(group, POSTSTOP_UNKNOWN);
  checkKillTimeouts(group, context);
  checkServices(group, findings);
  checkCount(group, findings);
  return checkStopPlan(group, planOf(group, maxKillTimeout.ms), context);
}

/** It neither waits before its signal, nor keeps serving after it under lastcall. */
function stopsAtOnce({ delayMs, launch }: NomadTask): boolean {
  const waits = ownWaitsOf(launch);
  return delayMs === 0 && !waits?.delay?.ms && waits?.groupFile === undefined;
}

/** Nomad deregisters a group's services before the group's delay, and a task's after it. */
function checkServices(group: NomadGroup, findings: Findings): void {
  if (group.type !== 'service' && group.type !== 'system') return;
  const delay = `shutdown_delay = "${inSeconds(LOAD_BALANCERS.consul.propagation.ms)}"`;
  const unprotected = (services: string[], line: number, when: string, where: string) =>
    findings.add(group, {
      rule: 'unprotected-service',
      line,
      message: `The service${services.length === 1 ? ` ${services.join()} is` : `s ${services.join(', ')} are`} deregistered at the same moment that ${when}`,
      fix: `Set ${delay}, or what your load balancer needs, on ${where}.`,
    });
  const main = group.tasks.filter(({ role }) => role === 'leader' || role === 'main');
  if (group.services.length > 0 && group.delayMs === 0 && main.length > 0 && main.every(stopsAtOnce)) {
    unprotected(group.services, group.line, 'the tasks are signalled.', 'the group');
  }
  for (const { name, line, services } of group.tasks.filter(stopsAtOnce)) {
    if (services.length === 0) continue;
    const idle = group.delayMs ? " The group's shutdown_delay passes before that, so it does not help." : '';
    unprotected(services, line, `${name} is signalled.${idle}`, `the task ${name}`);
  }
}

function checkCount(group: NomadGroup, findings: Findings): void {
  const serves = [group, ...group.tasks].some(({ services }) => services.length > 0);
  if (group.type !== 'service' || group.count !== 1 || !serves) return;
  const down = 'its service is down from each drain of its node until the replacement is healthy';
  if (group.state !== undefined) {
    findings.add(group, {
      rule: 'single-replica',
      note: true,
      message: `It has a count of 1, so ${down}. It ${group.state}, so a higher count would split its data.`,
      fix: "Drain its node when a short outage is acceptable, or set up the application's own replication.",
    });
    return;
  }
  const scaling = group.maxCount === 1 ? ', and max = 2 in its scaling block' : '';
  findings.add(group, {
    rule: 'single-replica',
    message: `It has a count of 1, so ${down}.`,
    fix: `If two copies can run side by side, set count = 2${scaling}.`,
  });
}
