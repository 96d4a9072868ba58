import { inSeconds } from '../../../budget/figure.ts';
import type { Limit } from '../../settings.ts';
import type { Advice } from './advice.ts';

/** The advice as a finding's fix. */
export function adviceAsText({ changes, outlasted, needsLongerNodes }: Advice): string {
  const steps = listed(changes.map(({ text }) => text));
  const [limit] = outlasted;
  if (!needsLongerNodes || !limit) return steps && `${capitalized(steps)}.`;
  const lasts = `${limit.certain ? 'lasts' : 'may last'} only ${inSeconds(limit.ms)} (${limit.source})`;
  const verdict = limit.certain ? 'No setting can work' : 'No setting is safe';
  const then = steps && ` Then ${steps}.`;
  return `${verdict}: its node ${lasts}. First ${fixesOf(outlasted)}.${then}`;
}

export function fixesOf(limits: Limit[]): string {
  return listed([...new Set(limits.map(({ fix }) => fix))]);
}

export const capitalized = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

function listed(items: string[]): string {
  return items.length < 2 ? items.join('') : `${items.slice(0, -1).join(', ')} and ${items.at(-1)}`;
}
