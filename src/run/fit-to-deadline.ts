import { SECOND } from '../lib/time/duration.ts';
import { NO_PAUSE, worstCaseMs, type Pause, type Stage, type Step, type StopPlan } from './plan.ts';

/** Enough halvings to be exact to the millisecond over the longest duration. */
const HALVINGS = 48;

/** A default kill timeout is not shortened below this, so that the last requests can finish. It is Nomad's default. */
export const LEAST_DEFAULT_TIMEOUT_MS: number = 5 * SECOND;

/** How much is kept, from 0 to 1, of each kind of wait. */
interface Shares {
  /** The part of each default kill timeout that is above the minimum. */
  slack: number;
  delays: number;
  timeouts: number;
}

const SHRINK_ORDER = ['slack', 'delays', 'timeouts'] as const;

/**
 * Fits a plan's worst case into the time there is. Default kill timeouts shrink first, then all delays by
 * the same share, and only once those are gone the other kill timeouts. A plan that fits is returned itself.
 */
export function fitToDeadline(plan: StopPlan, availableMs: number = Infinity): StopPlan {
  if (worstCaseMs(plan) <= availableMs) return plan;
  const fits = (candidate: Shares) => worstCaseMs(scaled(plan, candidate)) <= availableMs;
  const shares = { slack: 1, delays: 1, timeouts: 1 };
  for (const kind of SHRINK_ORDER) {
    shares[kind] = 0;
    if (!fits(shares)) continue;
    shares[kind] = largest((share) => fits({ ...shares, [kind]: share }));
    break;
  }
  return scaled(plan, shares);
}

/** The stages in turn, each fitted to the time left when it begins: what one leaves unused goes to the next. */
export function* stagesWithin(plan: StopPlan, leftMs: () => number): Generator<Stage> {
  for (const index of plan.stages.keys()) {
    const rest = { ...plan, pause: NO_PAUSE, stages: plan.stages.slice(index) };
    yield* fitToDeadline(rest, leftMs()).stages.slice(0, 1);
  }
}

function largest(fits: (share: number) => boolean): number {
  let [fitting, tooLong] = [0, 1];
  for (let halving = 0; halving < HALVINGS; halving++) {
    const share = (fitting + tooLong) / 2;
    if (fits(share)) fitting = share;
    else tooLong = share;
  }
  return fitting;
}

function scaled(plan: StopPlan, { slack, delays, timeouts }: Shares): StopPlan {
  const shorten = (pause: Pause): Pause => {
    const delayMs = part(pause.delayMs, delays);
    return {
      ...pause,
      withdrawMs: part(pause.withdrawMs, delays),
      delayMs,
      delayCutMs: pause.delayMs - delayMs,
    };
  };
  const timeoutOf = ({ killTimeoutMs, timeoutIsDefault }: Step) => {
    const slackMs = timeoutIsDefault ? Math.max(killTimeoutMs - LEAST_DEFAULT_TIMEOUT_MS, 0) : 0;
    return part(killTimeoutMs - slackMs, timeouts) + part(slackMs, slack);
  };
  return {
    pause: shorten(plan.pause),
    stages: plan.stages.map((stage) => ({
      ...stage,
      steps: stage.steps.map((step) => ({
        ...step,
        pause: shorten(step.pause),
        killTimeoutMs: timeoutOf(step),
      })),
    })),
    releaseMs: part(plan.releaseMs, timeouts),
  };
}

function part(ms: number, share: number): number {
  return share === 1 ? ms : Math.floor(ms * share);
}
