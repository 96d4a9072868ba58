import type { Budget } from './budget.ts';
import { inSeconds, type Figure } from './figure.ts';

/** Says why the budget does not fit into a machine's last moments, and what would, if it does not. */
export function misfit({ delayMs, marginMs, graceMs }: Budget, limit: Figure): string | undefined {
  if (graceMs <= limit.ms) return undefined;
  const has = `${inSeconds(limit.ms)} (${limit.source})`;
  const leftMs = limit.ms - delayMs - marginMs;
  if (leftMs > 0) {
    return `The grace of ${inSeconds(graceMs)} outlasts the machine's ${has}. It fits if requests finish within ${inSeconds(leftMs)}: pass --in-flight ${inSeconds(leftMs)}.`;
  }
  return `No setting can work: requests keep coming for ${inSeconds(delayMs)}, and the machine lasts ${has}. Use machines that last longer, a load balancer that lets go sooner, or clients that retry.`;
}
