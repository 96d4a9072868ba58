import type { Budget } from './budget.ts';
import { budgetAsEnvironment } from './environment.ts';
import { inSeconds, wholeSeconds } from './figure.ts';
import { FIGURES } from './figures.ts';

/** The sum, and where each of its terms came from. */
export function budgetAsText({ delayMs, inFlightMs, marginMs, graceMs, terms }: Budget): string {
  const sum = `delay ${inSeconds(delayMs)} + in-flight ${inSeconds(inFlightMs)} + margin ${inSeconds(marginMs)} = grace ${inSeconds(graceMs)}`;
  const rows = terms.map(
    ({ name, ms, basis, source }) =>
      `  ${name.padEnd(11)} ${inSeconds(ms).padStart(6)}  ${basis.padEnd(10)}  ${source}`,
  );
  return [sum, '', ...rows].join('\n');
}

/** A strategic merge patch for a workload's pod template. */
export function budgetAsPatch({ delayMs, graceMs }: Budget, container: string): string {
  const sleepSeconds = wholeSeconds(delayMs);
  const hook = `
      containers:
        - name: ${JSON.stringify(container)}
          lifecycle:
            preStop:
              $patch: replace
              sleep:
                seconds: ${sleepSeconds}`;
  return `spec:
  template:
    spec:
      terminationGracePeriodSeconds: ${sleepSeconds + wholeSeconds(graceMs - delayMs)}${sleepSeconds > 0 ? hook : ''}`;
}

/** For a task block. A task's delay protects the group's services and its own; a group's only the first. */
export function budgetAsNomad({ delayMs, graceMs }: Budget): string {
  const timeout = JSON.stringify(inSeconds(graceMs - delayMs));
  const capped = graceMs - delayMs > FIGURES.nomadMaxKillTimeout.ms;
  return [
    `shutdown_delay = "${inSeconds(delayMs)}"`,
    `kill_timeout   = ${timeout}${capped ? ` # needs max_kill_timeout = ${timeout} on the clients` : ''}`,
  ].join('\n');
}

export function budgetAsVariables(budget: Budget): string {
  return Object.entries(budgetAsEnvironment(budget))
    .map(([name, value]) => `${name}=${value}`)
    .join('\n');
}
