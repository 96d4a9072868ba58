// Holds lastcall's own waits against the time after which Nomad, Docker or systemd sends SIGKILL.
import { BUDGET_VARIABLES } from '../budget/environment.ts';
import { allGiven, inSeconds, totalMs, wholeSeconds, formatSum, type Figure } from '../budget/figure.ts';
import { FIGURES } from '../budget/figures.ts';
import { SECOND } from '../lib/time/duration.ts';
import type { Findings, Unchecked, Subject } from './finding.ts';
import type { OwnWaits } from './own-waits.ts';

/** How long a process with lastcall's waits may take to stop. */
export interface StopTime {
  parts: Figure[];
  /** The kill time to set: the waits and a margin, in whole seconds. */
  wantedMs: number;
  /** Its delay, or 0 if none is known. */
  delayMs: number;
  /** What makes `run` fit its waits into less time. Absent for the library, whose delay nothing shortens. */
  deadlineSetting?: string;
  /** What the input does not show. */
  unchecked?: Unchecked;
}

export interface KillTime {
  /** The task or service. */
  name: string;
  time: Figure;
  line: number;
  /** False where the time is a default that the machine may have changed. */
  certain: boolean;
  /** The longest that the machine leaves room for, if that is known. */
  longestMs?: number;
  /** Words the change to a longer time, such as `stop_grace_period: 55s`. */
  settingFor: (ms: number) => string;
}

const GROUP_FILE_UNKNOWN: Unchecked = {
  what: 'the group file that lastcall run is given',
  fix: 'Pass the group file to check as well.',
};
const TIMEOUT_UNKNOWN: Unchecked = { what: "how long a task or service takes after lastcall's delay" };

export function stopTimeOf({ delay, timeouts, deadline, groupFile, run }: OwnWaits): StopTime {
  const usualSetting = groupFile ? '--deadline' : BUDGET_VARIABLES.graceMs;
  const deadlineSetting = run ? (deadline?.source ?? usualSetting) : undefined;
  const delayMs = delay?.ms ?? 0;
  const need = (parts: Figure[], unchecked?: Unchecked): StopTime => {
    // An application whose own time is not known gets the usual time for requests.
    const restMs = unchecked === TIMEOUT_UNKNOWN ? FIGURES.podGrace.ms : FIGURES.margin.ms;
    return {
      parts,
      wantedMs: wholeSeconds(totalMs(parts) + restMs) * SECOND,
      delayMs,
      deadlineSetting,
      unchecked,
    };
  };
  const parts = [...(delay ? [delay] : []), ...(timeouts ?? [])].filter(({ ms }) => ms > 0);
  // The library shortens its timeout to fit the grace period, and may use all of that.
  const fillsDeadline = deadline && deadline.ms >= delayMs && (!timeouts || totalMs(parts) > deadline.ms);
  if (fillsDeadline) return need([deadline]);
  if (timeouts) return need(parts);
  return need(parts, groupFile ? GROUP_FILE_UNKNOWN : TIMEOUT_UNKNOWN);
}

function outlasts({ parts, unchecked }: StopTime, ms: number): boolean {
  // A delay that takes all of the time leaves none for the requests after it.
  return unchecked === TIMEOUT_UNKNOWN ? parts.length > 0 && totalMs(parts) >= ms : totalMs(parts) > ms;
}

/** The kill time to advise: what the waits need, as far as the machine allows. */
export function advisedMs(need: StopTime, { time, longestMs = Infinity }: KillTime): number {
  return outlasts(need, time.ms) ? Math.max(Math.min(need.wantedMs, longestMs), time.ms) : time.ms;
}

export function checkKillTime(subject: Subject, need: StopTime, kill: KillTime, findings: Findings): void {
  const { name, time, line } = kill;
  if (need.unchecked) findings.unknown(subject, need.unchecked);
  if (!outlasts(need, time.ms)) return;
  const givenMs = totalMs(need.parts.filter(({ basis }) => basis === 'given'));
  findings.add(subject, {
    rule: 'kill-time-too-short',
    certain: kill.certain && (allGiven(need.parts) || givenMs >= time.ms),
    line,
    message: `Stopping ${name} can take ${formatSum(need.parts)}, but it is killed after ${inSeconds(time.ms)} (${time.source}).`,
    fix: fixFor(need, kill),
  });
}

/** Shortening the waits costs requests, so it is advised only where the machine leaves no choice. */
function fixFor(need: StopTime, kill: KillTime): string {
  const ms = advisedMs(need, kill);
  if (!outlasts(need, ms)) return `Set ${kill.settingFor(ms)}.`;
  const raise = ms > kill.time.ms ? `set ${kill.settingFor(ms)}, and ` : '';
  const shorten = need.deadlineSetting
    ? `set ${need.deadlineSetting}=${inSeconds(ms)}, which makes lastcall shorten them`
    : `shorten them to under ${inSeconds(ms)}`;
  return `The machine does not last long enough for these waits, so ${raise}${shorten}.`;
}
