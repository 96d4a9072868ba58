import { BUDGET_VARIABLES, budgetFromEnvironment } from '../budget/environment.ts';
import { inSeconds } from '../budget/figure.ts';
import type { Clock } from '../lib/time/clock.ts';
import { harmless } from '../lib/timeline/text.ts';
import { detectPlatform } from '../server/platform.ts';
import { RUN_LINK_VARIABLE, type RunLink } from '../server/run-link.ts';
import type { Balancer } from './balancers/balancer.ts';
import { probePort } from './balancers/port.ts';
import { fittedKillTimeouts } from './deadline.ts';
import type { Group, Task } from './group.ts';
import { LibraryListener } from './library-link.ts';
import type { Log } from './deps.ts';
import { spawnGroup, type Launch } from './process-group.ts';
import { openBalancer, type ProviderContext } from './providers.ts';
import type { Service } from './service.ts';
import type { Sinks } from './sink.ts';
import { Supervisor } from './supervisor.ts';
import { Watchdog } from './watchdog.ts';

export interface LaunchDeps {
  clock: Clock;
  log: Log;
  env: NodeJS.ProcessEnv;
  sinks: Sinks;
}

/** Gives `use` a supervisor with real processes and balancers. No process outlives the call. */
export async function withSupervisor<T>(
  group: Group,
  { clock, log, env, sinks }: LaunchDeps,
  use: (supervisor: Supervisor) => Promise<T>,
): Promise<T> {
  const watchdog = new Watchdog();
  const start = (launch: Launch) => watchdog.guard(spawnGroup(clock, launch));
  const prefixed = (name: string) => ({ ...sinks, prefix: `[${harmless(name)}] ` });
  const killTimeoutOf = fittedKillTimeouts(group);
  const listener = new LibraryListener(clock);
  const { delayMs } = budgetFromEnvironment(env);
  const platformKillMs = detectPlatform(env)?.grace.ms;
  const launch = (task: Task) => {
    const { token, library } = listener.add();
    const link: RunLink = {
      socket: listener.socket,
      token,
      delayMs,
      deadlineMs: group.deadlineMs,
      platformKillMs,
    };
    // A task is told that run sees to the delay, and how long it has from its signal to the kill.
    const variables = {
      LASTCALL_RUN: '1',
      [RUN_LINK_VARIABLE]: JSON.stringify(link),
      [BUDGET_VARIABLES.delayMs]: undefined,
      [BUDGET_VARIABLES.graceMs]: inSeconds(killTimeoutOf(task)),
    };
    const processes = start({
      command: task.command,
      cwd: task.cwd,
      env: { ...env, ...variables, ...task.env },
      stdin: task.role === 'leader' ? 'inherit' : undefined,
      output: group.prefix ? prefixed(task.name) : 'inherit',
    });
    void processes.gone.then(() => listener.remove(token));
    return { ...processes, library };
  };
  try {
    const balancers = await openBalancers(group, {
      clock,
      env,
      launch: (name, command) => start({ command, env, output: prefixed(name) }),
    });
    return await use(new Supervisor(group, balancers, { clock, log, launch, probePort }));
  } finally {
    listener.close();
    await watchdog.close();
  }
}

async function openBalancers(group: Group, context: ProviderContext): Promise<Map<Service, Balancer>> {
  const balancers = new Map<Service, Balancer>();
  try {
    for (const service of [group, ...group.tasks].flatMap(({ services }) => services)) {
      balancers.set(service, await openBalancer(service, context));
    }
    return balancers;
  } catch (error) {
    for (const balancer of balancers.values()) await balancer.close?.();
    throw error;
  }
}
