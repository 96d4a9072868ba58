import { inSeconds, formatSum } from '../../../budget/figure.ts';
import { FIGURES } from '../../../budget/figures.ts';
import { SECOND } from '../../../lib/time/duration.ts';
import { highest } from '../../collections.ts';
import type { Findings, Unchecked, Line } from '../../finding.ts';
import type { AdmittedPod } from '../admission.ts';
import type { Advice } from '../advice/advice.ts';
import { adviceAsText } from '../advice/text.ts';
import { APP_TIMEOUT } from '../annotations.ts';
import { graceShortfall, type GraceShortfall } from '../grace-shortfall.ts';
import { applicationsOf } from '../stop.ts';
import type { StopContext } from './context.ts';

const APP_UNKNOWN: Unchecked = {
  what: 'how long the application takes after SIGTERM',
  fix: `Give pods the annotation ${APP_TIMEOUT}, such as 20s.`,
};
const HOOK_UNKNOWN: Unchecked = { what: 'how long a preStop hook takes, if it does more than sleep' };
const DAEMON_HOOK: Unchecked = {
  what: "whether a DaemonSet's preStop hook runs at all, since most drains skip its pods",
};

export function formatGrace({ pod, addedDelay }: AdmittedPod): string {
  const grace = inSeconds(pod.graceMs.value);
  if (addedDelay) return `${grace} (with the ${inSeconds(addedDelay.seconds * SECOND)} that guard adds)`;
  return pod.graceMs.written ? grace : `${grace} (the default)`;
}

export function checkHooks({ linked, advice }: StopContext, findings: Findings): void {
  const { workload, patched } = linked;
  for (const { name, hook, line } of workload.containers) {
    if (hook?.openEnded) findings.unknown(workload, HOOK_UNKNOWN);
    if (hook && workload.kind === 'DaemonSet') findings.unknown(workload, DAEMON_HOOK);
    if (hook?.broken === undefined) continue;
    const shapes =
      'sleep: { seconds: N }, exec: { command: [PROGRAM, ARGUMENT] } or httpGet: { path: PATH, port: PORT }';
    findings.add(workload, {
      rule: 'broken-prestop',
      certain: !patched,
      line,
      message: `The preStop hook of ${name} cannot work: ${hook.broken}.`,
      fix: hook.intended
        ? adviceAsText(advice())
        : `Write it as one of ${shapes}, using only what the image holds.`,
    });
  }
}

export function checkGrace({ linked, admitted, advice }: StopContext, findings: Findings): void {
  const { workload, patched, services } = linked;
  const { pod, stop } = admitted;
  if (applicationsOf(stop).every(({ timeouts }) => !timeouts)) findings.unknown(workload, APP_UNKNOWN);
  const shortfall = graceShortfall(stop, pod.graceMs.value);
  if (!shortfall) return;
  const { kind, certain } = shortfall;
  findings.add(workload, {
    rule: 'grace-too-short',
    certain: certain && !patched,
    // Node agents often ask for this, to be replaced with as short a gap as can be.
    note: kind === 'no grace' && workload.kind === 'DaemonSet' && services.length === 0,
    line: lineOf(shortfall, admitted),
    message: describe(shortfall, admitted),
    fix: fixFor(shortfall, pod.graceMs.value, advice()),
  });
}

function fixFor({ kind, worst }: GraceShortfall, graceMs: number, advice: Advice): string {
  const roomMs = graceMs - FIGURES.margin.ms;
  if (worst.endMs === Infinity)
    return `Give the sleep a length of at most ${inSeconds(Math.max(roomMs, 0))}.`;
  const text = adviceAsText(advice);
  // Shorter waits are a way out only where no other finding asks for longer ones.
  const mayShorten = kind === 'waits too long' && advice.changes.length === 1 && roomMs > 0;
  return mayShorten
    ? `${text.slice(0, -1)}, or take ${inSeconds(worst.endMs - roomMs)} off those waits.`
    : text;
}

function describe({ kind, worst }: GraceShortfall, admitted: AdmittedPod): string {
  const { container, parts, timeouts, hook, endMs } = worst;
  const { name, injected } = container;
  const grace = formatGrace(admitted);
  switch (kind) {
    case 'waits too long': {
      const more = timeouts === undefined ? `, plus what ${name} needs after SIGTERM,` : '';
      const unless =
        injected && injected.native === undefined ? `, unless ${name} is injected as a native sidecar` : '';
      return `Stopping takes ${formatSum(parts)}${more} but the grace period is ${grace}${unless}.`;
    }
    case 'nothing left': {
      const leftMs = admitted.pod.graceMs.value - endMs;
      const floorMs = FIGURES.kubeletFloor.ms;
      const left = leftMs > floorMs ? inSeconds(leftMs) : `the kubelet's ${inSeconds(floorMs)} minimum`;
      return `${formatSum(parts)} of a grace period of ${grace} leaves ${name} only ${left} before SIGKILL.`;
    }
    case 'hook cut short':
      return `The preStop hook of ${name} sleeps ${inSeconds(hook.sleepMs + hook.laterSleepMs)} unless the container exits first, but the grace period is ${grace}.`;
    default:
      return `The grace period is 0s, so ${name} is killed with no time to finish its work, and no preStop hook runs.`;
  }
}

/** That of the grace period if it is written, or else of the hook that uses it up. */
function lineOf({ kind, worst }: GraceShortfall, { pod, stop }: AdmittedPod): Line {
  if (kind === 'nothing left' || kind === 'hook cut short') return worst.container.line;
  if (pod.graceMs.written) return pod.graceMs.line;
  const hooked = stop.containers.filter(({ container }) => container.hook);
  return (highest(hooked, ({ hook }) => hook.sleepMs) ?? worst).container.line;
}
