import { basename } from 'node:path';
import { budgetFor } from '../budget/budget.ts';
import { FIGURES, type LoadBalancerKind } from '../budget/figures.ts';
import { UsageError } from '../lib/errors/errors.ts';
import type { Clock } from '../lib/time/clock.ts';
import { harmless } from '../lib/timeline/text.ts';
import { whyNotRunnable } from '../run/preflight.ts';
import { spawnGroup } from '../run/process-group.ts';
import { openSinks } from '../run/sink.ts';
import { Watchdog } from '../run/watchdog.ts';
import { serverUnderRun } from './server-name.ts';
import { runTrial } from './trial.ts';
import { judge, type Verdict } from './verdict.ts';

export interface VerifyOptions {
  url: URL;
  readinessUrl?: URL;
  signal: NodeJS.Signals;
  late?: number;
  loadBalancer?: LoadBalancerKind;
  grace?: number;
  startTimeout: number;
}

/** Tries one stop of the command under load. All its output goes to standard error. */
export async function verify(
  command: string[],
  options: VerifyOptions,
  { clock, env, signal }: { clock: Clock; env: NodeJS.ProcessEnv; signal: AbortSignal },
): Promise<Verdict> {
  const obstacle = whyNotRunnable(command, env.PATH);
  if (obstacle) throw new UsageError(obstacle);
  const { url, readinessUrl, loadBalancer, signal: stopSignal, startTimeout: startTimeoutMs } = options;
  const name = harmless(basename(command[0] ?? ''));
  const usualLateMs = loadBalancer ? budgetFor({ loadBalancer }).delayMs : FIGURES.unknownBalancerDelay.ms;
  const lateMs = options.late ?? usualLateMs;
  // The default grace period must not end while requests are still coming.
  const graceMs = options.grace ?? FIGURES.podGrace.ms + (lateMs >= FIGURES.podGrace.ms ? lateMs : 0);
  const server = serverUnderRun(command);
  const trial = { name, server, url, readinessUrl, stopSignal, lateMs, graceMs, startTimeoutMs };

  const sinks = openSinks(clock);
  const output = { prefix: `[${name}] `, stdout: sinks.stderr, stderr: sinks.stderr };
  const watchdog = new Watchdog();
  const launch = () => watchdog.guard(spawnGroup(clock, { command, env, output }));
  const log = (message: string) => void sinks.stderr.write(`lastcall: ${message}\n`);
  try {
    return judge(await runTrial(trial, { clock, launch, log, signal }), trial);
  } finally {
    await watchdog.close();
    await sinks.flush();
  }
}
