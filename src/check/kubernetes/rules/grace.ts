import { inSeconds, wholeSeconds } from '../../../budget/figure.ts';
import { FIGURES } from '../../../budget/figures.ts';
import { highest } from '../../collections.ts';
import type { Findings, Gap, Verdict } from '../../finding.ts';
import { APP_TIMEOUT } from '../annotations.ts';
import type { Linked } from '../links.ts';
import type { Workload } from '../model.ts';
import { allGiven, applicationsOf, writeSum, type ContainerStop } from '../stop.ts';

const APP_UNKNOWN: Gap = {
  what: 'how long the application takes after SIGTERM',
  cure: `Give pods the annotation ${APP_TIMEOUT}, such as 20s.`,
};
const HOOK_UNKNOWN: Gap = { what: 'how long a preStop hook runs that is more than a sleep' };
const DAEMON_HOOK: Gap = {
  what: "whether a DaemonSet's preStop hook runs at all, since most drains skip its pods",
};

export function writeGrace({ graceMs }: Workload): string {
  return `${inSeconds(graceMs.value)}${graceMs.written ? '' : ' (the default)'}`;
}

/** The fix for a stop that needs this long, leaving the usual margin. */
export function graceFor(needMs: number): string {
  return `terminationGracePeriodSeconds: ${wholeSeconds(needMs + FIGURES.margin.ms)}`;
}

export function checkGrace(linked: Linked, findings: Findings): void {
  const { workload, stop, patched } = linked;
  for (const { container, hook } of stop.containers) {
    if (hook.openEnded) findings.unknown(workload, HOOK_UNKNOWN);
    if (container.hook && workload.kind === 'DaemonSet') findings.unknown(workload, DAEMON_HOOK);
    if (hook.broken === undefined) continue;
    findings.add(workload, {
      rule: 'broken-prestop',
      certain: !patched,
      line: container.line,
      message: `The preStop hook of ${container.name} fails at once, so SIGTERM comes with no delay: ${hook.broken}.`,
      fix: 'Write preStop: { sleep: { seconds: N } }, or the command [sleep, "N"].',
    });
  }
  if (applicationsOf(stop).every(({ timeouts }) => !timeouts)) findings.unknown(workload, APP_UNKNOWN);
  const verdict = overrun(linked) ?? nothingLeft(linked) ?? hookCutShort(linked);
  if (verdict)
    findings.add(workload, { rule: 'grace-too-short', ...verdict, certain: verdict.certain && !patched });
}

type Shortfall = Omit<Verdict, 'rule'> | undefined;

/** The known waits alone are too long. */
function overrun({ workload, stop }: Linked): Shortfall {
  const graceMs = workload.graceMs.value;
  const late = stop.containers.filter(({ endMs }) => endMs > graceMs);
  const worst = highest(late, ({ endMs }) => endMs);
  if (!worst) return undefined;
  // A helper that sleeps on only so as to go last loses nothing by being killed.
  const certain = late.some(
    ({ parts, helper, timeouts }) => allGiven(parts) && (!helper || timeouts !== undefined),
  );
  const sleeper = highest(
    stop.containers.filter(({ container }) => container.hook),
    ({ hook }) => hook.sleepMs,
  );
  const open = worst.timeouts === undefined;
  const more = open ? `, plus what ${worst.container.name} needs after SIGTERM,` : '';
  return {
    certain,
    line: workload.graceMs.written ? workload.graceMs.line : (sleeper ?? worst).container.line,
    message: `Stopping takes ${writeSum(worst.parts)}${more} but the grace period is ${writeGrace(workload)}.`,
    fix:
      worst.endMs === Infinity
        ? `Give the sleep a length of at most ${inSeconds(Math.max(graceMs - FIGURES.margin.ms, 0))}.`
        : `Set ${graceFor(worst.endMs + (open ? FIGURES.podGrace.ms - FIGURES.margin.ms : 0))}, or take ${inSeconds(worst.endMs - graceMs + FIGURES.margin.ms)} off those waits.`,
  };
}

/** The known waits fit, but leave next to nothing for a container whose own need is not known. */
function nothingLeft({ workload, stop }: Linked): Shortfall {
  const graceMs = workload.graceMs.value;
  const starved = stop.containers.filter(
    ({ timeouts, endMs }) => timeouts === undefined && endMs > 0 && graceMs - endMs < FIGURES.margin.ms,
  );
  const isCutOff = ({ endMs, parts, helper, container }: ContainerStop) =>
    endMs === graceMs && allGiven(parts) && !helper && !container.nativeSidecar;
  // A grace period that was made short on purpose is not starved by a sleep of under half of it.
  const worst = starved.find(isCutOff) ?? starved.find(({ endMs }) => endMs * 2 > graceMs);
  if (!worst) return undefined;
  const leftMs = graceMs - worst.endMs;
  const floor = FIGURES.kubeletFloor.ms;
  const left = leftMs > floor ? inSeconds(leftMs) : `the kubelet's ${inSeconds(floor)} minimum`;
  return {
    certain: isCutOff(worst),
    line: worst.container.line,
    message: `${writeSum(worst.parts)} of a grace period of ${writeGrace(workload)} leaves ${worst.container.name} only ${left} before SIGKILL.`,
    fix: `Set ${graceFor(worst.endMs + FIGURES.podGrace.ms - FIGURES.margin.ms)}, which gives it the usual ${inSeconds(FIGURES.podGrace.ms)}.`,
  };
}

/** A hook that stops the application itself and then sleeps may well end early, along with it. */
function hookCutShort({ workload, stop }: Linked): Shortfall {
  const lengthOf = ({ hook }: ContainerStop) => hook.sleepMs + hook.laterSleepMs;
  const worst = stop.containers.find(
    (it) => lengthOf(it) > workload.graceMs.value && lengthOf(it) < Infinity,
  );
  return (
    worst && {
      certain: false,
      line: worst.container.line,
      message: `The preStop hook of ${worst.container.name} sleeps ${inSeconds(lengthOf(worst))} unless the container exits first, but the grace period is ${writeGrace(workload)}.`,
      fix: `Set ${graceFor(lengthOf(worst))}.`,
    }
  );
}
