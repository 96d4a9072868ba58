// lastcall's own waits, read alike from a container, a Nomad task, a Compose service and a systemd unit.
import { basename } from 'node:path';
import { BUDGET_VARIABLES } from '../budget/environment.ts';
import { estimated, figureOf, type Figure } from '../budget/figure.ts';
import { LOAD_BALANCER_KINDS } from '../budget/figures.ts';
import { platformNamed, type Platform } from '../budget/platform.ts';
import { parseDuration, SECOND } from '../lib/time/duration.ts';
import { DEFAULTS } from '../run/defaults.ts';
import { groupOf, type Group } from '../run/group.ts';
import { planStop, worstCaseMs } from '../run/plan.ts';
import type { GroupFile, ServiceEntry } from '../run/schema.ts';
import { fitToDeadline } from '../run/fit-to-deadline.ts';
import { runCallIn, variablesOf, type ProcessSpec, type RunCall } from './run-call.ts';

/** What a process does between its stop signal and its exit. */
export interface Waits {
  /** It still accepts requests. */
  delay?: Figure;
  /** Then it finishes its work. Absent if nothing says how long that takes. */
  timeouts?: Figure[];
  /** It waits for something that the input does not show, and may serve meanwhile. */
  openEnded?: boolean;
}

/** The waits of `lastcall run` or the library. */
export interface OwnWaits extends Waits {
  /** `--deadline` or its variable. The waits above have been shortened to fit it. */
  deadline?: Figure;
  /** It is `lastcall run` that waits, and not the library. */
  run?: boolean;
  /** The name of the file that `run -f` is given, without its folder. */
  groupFile?: string;
}

export type GroupFileFinder = (name: string) => GroupFile | undefined;

const DEFAULT_TIMEOUT: Figure = {
  ms: parseDuration(DEFAULTS.killTimeout),
  basis: 'documented',
  source: 'the default --kill-timeout',
};

/** Nothing if the process neither starts `lastcall run` nor is given one of lastcall's waits as a variable. */
export function ownWaitsOf(launch: ProcessSpec, findGroupFile?: GroupFileFinder): OwnWaits | undefined {
  const variables = variablesOf(launch);
  const variable = (name: string) => figureOf(variables[name], name);
  const passed = {
    delay: variable(BUDGET_VARIABLES.delayMs),
    timeout: variable(BUDGET_VARIABLES.inFlightMs),
    deadline: variable(BUDGET_VARIABLES.graceMs),
  };
  const call = runCallIn(launch);
  if (call) return runWaits(call, passed, findGroupFile);
  const { delay, timeout, deadline } = passed;
  return (delay ?? timeout ?? deadline) && { delay, timeouts: timeout && [timeout], deadline };
}

function runWaits(
  call: RunCall,
  passed: Record<'delay' | 'timeout' | 'deadline', Figure | undefined>,
  findGroupFile?: GroupFileFinder,
): OwnWaits {
  const flag = (name: string) => figureOf(call.get(name), name);
  const named = call.get('--platform');
  const platform = named === undefined ? undefined : platformNamed(named);
  const path = call.get('-f') ?? call.get('--file');
  const groupFile = path && basename(path);
  const file = groupFile ? findGroupFile?.(groupFile) : undefined;
  // A flag wins over the group file, and the file over a variable.
  const deadline = flag('--deadline') ?? (file?.deadline === undefined ? passed.deadline : undefined);
  if (file) {
    const delay = call.has('--shutdown-delay')
      ? (flag('--shutdown-delay')?.ms ?? 'auto')
      : file.shutdown_delay;
    const group = groupOf(
      {
        ...file,
        shutdown_delay: delay,
        platform: platform ?? file.platform,
        deadline: deadline?.ms ?? file.deadline,
      },
      { delayMs: passed.delay?.ms, inFlightMs: passed.timeout?.ms },
    );
    return { ...groupWaits(group), deadline, groupFile, run: true };
  }
  if (groupFile) return { timeouts: deadline && [deadline], openEnded: true, deadline, groupFile, run: true };

  // A flag wins over its variable even if its value is `auto`, or cannot be read here.
  const chosenDelay = call.has('--shutdown-delay') ? flag('--shutdown-delay') : passed.delay;
  const timeout = call.has('--kill-timeout') ? flag('--kill-timeout') : (passed.timeout ?? DEFAULT_TIMEOUT);
  const delay = chosenDelay ?? automaticDelay(call, platform);
  if (!timeout) return { delay, openEnded: true, deadline, run: true };
  return { ...fitted(delay, timeout, deadline), openEnded: chosenDelay === undefined, deadline, run: true };
}

/** A worst case, in which every task takes its whole timeout and no balancer lets go early. */
function groupWaits(group: Group): Waits {
  const plan = fitToDeadline(planStop(group), group.deadlineMs);
  const { delayMs } = plan.pause;
  const restMs = worstCaseMs(plan) - delayMs;
  return {
    delay: estimated(delayMs / SECOND, "the group file's shutdown_delay"),
    timeouts: [estimated(restMs / SECOND, "the longest stop of the group file's tasks")],
  };
}

/** The longest that `run` waits for the services that its flags name. */
function automaticDelay(call: RunCall, platform: Platform | undefined): Figure | undefined {
  const kind = LOAD_BALANCER_KINDS.find((each) => each === call.get('--load-balancer'));
  const byFlag: Record<string, ServiceEntry> = {
    '--readiness': { provider: 'readiness', listen: { port: 0 }, load_balancer: kind },
    '--haproxy-server': { provider: 'haproxy', socket: '', server: '' },
    '--consul-service': { provider: 'consul', name: '' },
    '--target-group': { provider: 'aws-target-group', arn: '', load_balancer: kind === 'alb' ? kind : 'nlb' },
  };
  const services = Object.entries(byFlag).flatMap(([flag, service]) => (call.has(flag) ? [service] : []));
  const ms = planStop(groupOf({ platform, services, tasks: {} })).pause.delayMs;
  return ms > 0 ? { ms, basis: 'estimated', source: 'the automatic --shutdown-delay' } : undefined;
}

/** What `run` makes of its waits to fit a deadline. */
function fitted(delay: Figure | undefined, timeout: Figure, deadline: Figure | undefined): OwnWaits {
  if (!deadline) return { delay, timeouts: [timeout] };
  const task = {
    name: '',
    role: 'leader',
    killSignal: '',
    killTimeoutMs: timeout.ms,
    timeoutIsDefault: timeout === DEFAULT_TIMEOUT,
  } as const;
  const { pause, stages } = fitToDeadline(
    planStop({ shutdownDelayMs: delay?.ms, tasks: [task] }),
    deadline.ms,
  );
  const shortened = (wait: Figure, ms = wait.ms) => (ms === wait.ms ? wait : { ...deadline, ms });
  return {
    delay: delay && shortened(delay, pause.delayMs),
    timeouts: [shortened(timeout, stages[0]?.steps[0]?.killTimeoutMs)],
  };
}
