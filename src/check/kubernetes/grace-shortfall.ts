import { allGiven } from '../../budget/figure.ts';
import { FIGURES } from '../../budget/figures.ts';
import { highest } from '../collections.ts';
import type { ContainerStop, PodStop } from './stop.ts';

/** The way in which a grace period is too short, and the container that suffers most. */
export interface GraceShortfall {
  kind: 'waits too long' | 'nothing left' | 'hook cut short' | 'no grace';
  worst: ContainerStop;
  /** It rests on nothing but what is written. */
  certain: boolean;
}

export function graceShortfall(stop: PodStop, graceMs: number): GraceShortfall | undefined {
  const { containers } = stop;
  return (
    waitsTooLong(containers, graceMs) ??
    nothingLeft(containers, graceMs) ??
    hookCutShort(containers, graceMs) ??
    noGrace(containers, graceMs)
  );
}

function waitsTooLong(containers: ContainerStop[], graceMs: number): GraceShortfall | undefined {
  const late = containers.filter(({ endMs }) => endMs > graceMs);
  const worst = highest(late, ({ endMs }) => endMs);
  // A proxy or log shipper that sleeps only in order to stop last loses nothing by being killed.
  const losesWork = ({ parts, helper, timeouts, container }: ContainerStop) =>
    allGiven(parts) &&
    (!helper || timeouts !== undefined) &&
    (!container.injected || container.injected.native === false);
  return worst && { kind: 'waits too long', worst, certain: late.some(losesWork) };
}

/** The known waits fit, but leave next to nothing for a container whose own need is not known. */
function nothingLeft(containers: ContainerStop[], graceMs: number): GraceShortfall | undefined {
  const leftTooLittle = containers.filter(
    ({ timeouts, endMs }) => timeouts === undefined && endMs > 0 && graceMs - endMs < FIGURES.margin.ms,
  );
  const isCutOff = ({ endMs, parts, helper, container }: ContainerStop) =>
    endMs === graceMs && allGiven(parts) && !helper && !container.nativeSidecar;
  // A grace period may be short on purpose, so waits that take under half of it are not reported.
  const worst = leftTooLittle.find(isCutOff) ?? leftTooLittle.find(({ endMs }) => endMs * 2 > graceMs);
  return worst && { kind: 'nothing left', worst, certain: isCutOff(worst) };
}

/** A hook that stops the application itself and then sleeps may well end early, along with it. */
function hookCutShort(containers: ContainerStop[], graceMs: number): GraceShortfall | undefined {
  const worst = containers.find(({ hook }) => {
    const lengthMs = hook.sleepMs + hook.laterSleepMs;
    return lengthMs > graceMs && lengthMs < Infinity;
  });
  return worst && { kind: 'hook cut short', worst, certain: false };
}

function noGrace(containers: ContainerStop[], graceMs: number): GraceShortfall | undefined {
  const worst = graceMs === 0 ? containers.find(({ timeouts }) => !timeouts) : undefined;
  return worst && { kind: 'no grace', worst, certain: false };
}
