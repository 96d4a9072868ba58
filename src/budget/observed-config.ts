import { isRecord } from '../lib/input/document.ts';
import { budgetFor } from './budget.ts';
import { inSeconds, wholeSeconds } from './figure.ts';
import type { Observation } from './observation.ts';

const ARGUMENTS = 'apiServerArguments';
const DELAY = 'shutdown-delay-duration';
const GRACE = 'gracefulTerminationDuration';

/** The two fields of OpenShift's observed configuration that concern a shutdown. */
export interface ObservedConfig {
  [ARGUMENTS]?: { [DELAY]: unknown };
  [GRACE]?: unknown;
}

/** Empty where the API server's own defaults are right. */
export function observedConfig({
  platform,
  topology,
}: Pick<Observation, 'platform' | 'topology'>): ObservedConfig {
  const { delayMs, graceMs } = budgetFor({ platform, topology });
  if (graceMs === budgetFor().graceMs) return {};
  return { [ARGUMENTS]: { [DELAY]: [inSeconds(delayMs)] }, [GRACE]: String(wholeSeconds(graceMs)) };
}

/** An existing configuration cut down to the two fields, whatever they hold. */
export function pruned(existing: Record<string, unknown>): ObservedConfig {
  const delay = delayOf(existing);
  const grace = existing[GRACE];
  return {
    ...(delay !== undefined && { [ARGUMENTS]: { [DELAY]: delay } }),
    ...(grace !== undefined && { [GRACE]: grace }),
  };
}

/** The path and the fault of each of the two fields that has the wrong type. */
export function malformedIn(existing: Record<string, unknown>): { path: string[]; wanted: string }[] {
  const { [ARGUMENTS]: all, [GRACE]: grace } = existing;
  const delay = delayOf(existing);
  const isTexts = Array.isArray(delay) && delay.every((item) => typeof item === 'string');
  const faults = [];
  if (all != null && !isRecord(all)) faults.push({ path: [ARGUMENTS], wanted: 'a mapping' });
  if (delay !== undefined && !isTexts)
    faults.push({ path: [ARGUMENTS, DELAY], wanted: 'a list of strings, such as ["70s"]' });
  if (grace !== undefined && typeof grace !== 'string')
    faults.push({ path: [GRACE], wanted: 'a string, such as "135"' });
  return faults;
}

function delayOf({ [ARGUMENTS]: all }: Record<string, unknown>): unknown {
  return isRecord(all) ? all[DELAY] : undefined;
}
