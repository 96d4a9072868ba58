import { inSeconds, totalMs } from '../../budget/figure.ts';
import { planStop } from '../../run/plan.ts';
import { checkStopPlan, type GroupContext } from '../deadline.ts';
import type { Unchecked } from '../finding.ts';
import type { CheckedWorkload } from '../inventory.ts';
import { checkKillTime, stopTimeOf } from '../kill-time.ts';
import { ownWaitsOf } from '../own-waits.ts';
import type { ManagedService } from './service.ts';

const VARIABLES_UNKNOWN: Unchecked = {
  what: 'the variables in an env_file or EnvironmentFile that is not on this machine',
};
const KILL_TIME_UNKNOWN: Unchecked = {
  what: 'a stop_grace_period that is a variable with no default',
  fix: 'Check the output of docker compose config, which has every value.',
};

/** Only lastcall's own waits are known of such a service, so one without them is passed over. */
export function checkService(service: ManagedService, context: GroupContext): CheckedWorkload[] {
  const { findGroupFile, findings } = context;
  const waits = ownWaitsOf(service.launch, findGroupFile);
  if (!waits) return [];
  const { name, killTime, signalsAll } = service;
  const need = stopTimeOf(waits);
  findings.checkIgnored(service);
  if (service.unreadVariables) findings.unknown(service, VARIABLES_UNKNOWN);
  if (killTime) checkKillTime(service, need, killTime, findings);
  else findings.unknown(service, KILL_TIME_UNKNOWN);

  if (signalsAll && waits.run && (need.delayMs > 0 || waits.groupFile !== undefined)) {
    const lost =
      need.delayMs > 0 ? `lastcall's delay of ${inSeconds(need.delayMs)}` : "the group file's order";
    findings.add(service, {
      rule: 'signal-bypasses-run',
      certain: need.delayMs > 0,
      line: signalsAll.line,
      message: `systemd sends SIGTERM to every process of the unit at once, so the application stops without ${lost}.`,
      fix: 'Set KillMode=mixed, which sends it to lastcall alone.',
    });
  }

  const killTimeoutMs = Math.max(totalMs(need.parts) - need.delayMs, 0);
  const task = { name, role: 'leader', killSignal: 'signal', killTimeoutMs } as const;
  const plan = planStop({ shutdownDelayMs: need.delayMs, tasks: [task] });
  return [checkStopPlan(service, plan, context)];
}
