import { NO_PAUSE, worstCaseMs, type Pause, type Stage, type StopPlan } from './plan.ts';

/** Enough halvings to be exact to the millisecond over the longest duration. */
const HALVINGS = 48;

/**
 * Fits a plan's worst case into the time there is. All delays shrink by the same share, and only once
 * they are gone do the kill timeouts. A plan that fits is returned itself.
 */
export function squeeze(plan: StopPlan, availableMs: number = Infinity): StopPlan {
  const fits = (candidate: StopPlan) => worstCaseMs(candidate) <= availableMs;
  if (fits(plan)) return plan;
  const delaysSuffice = fits(scaled(plan, 0, 1));
  const at = (share: number) => (delaysSuffice ? scaled(plan, share, 1) : scaled(plan, 0, share));
  let [fitting, tooLong] = [0, 1];
  for (let halving = 0; halving < HALVINGS; halving++) {
    const share = (fitting + tooLong) / 2;
    if (fits(at(share))) fitting = share;
    else tooLong = share;
  }
  return at(fitting);
}

/** The stages in turn, each fitted to the time left when it begins: what one leaves unused goes to the next. */
export function* stagesWithin(plan: StopPlan, leftMs: () => number): Generator<Stage> {
  for (const index of plan.stages.keys()) {
    const rest = { ...plan, pause: NO_PAUSE, stages: plan.stages.slice(index) };
    yield* squeeze(rest, leftMs()).stages.slice(0, 1);
  }
}

function scaled(plan: StopPlan, ofDelays: number, ofTimeouts: number): StopPlan {
  const shorten = (pause: Pause): Pause => ({
    ...pause,
    withdrawMs: part(pause.withdrawMs, ofDelays),
    delayMs: part(pause.delayMs, ofDelays),
  });
  return {
    pause: shorten(plan.pause),
    stages: plan.stages.map((stage) => ({
      ...stage,
      steps: stage.steps.map((step) => ({
        ...step,
        pause: shorten(step.pause),
        killTimeoutMs: part(step.killTimeoutMs, ofTimeouts),
      })),
    })),
    releaseMs: part(plan.releaseMs, ofTimeouts),
  };
}

function part(ms: number, share: number): number {
  return share === 1 ? ms : Math.floor(ms * share);
}
