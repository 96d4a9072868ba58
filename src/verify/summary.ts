import { inSeconds, wholeSeconds } from '../budget/figure.ts';
import { counted } from '../lib/timeline/text.ts';
import { FAILURES } from './request.ts';
import type { Suggestion, Verdict } from './verdict.ts';

/** The verdict for people, line by line. */
export function summaryLines(verdict: Verdict, loadBalancer: string | undefined): string[] {
  const { problems, notes, suggestion } = verdict;
  return [
    headline(verdict),
    ...problems.flatMap(({ cause, fix }) => ['', `${cause}.`, `  ${fix}`]),
    ...notes.flatMap((note) => ['', `Note: ${note}`]),
    ...(suggestion ? ['', ...settings(suggestion, loadBalancer)] : []),
  ];
}

export function headline({ passed, requests, failed, failures }: Verdict): string {
  const total = counted(requests, 'request');
  if (failed === 0) return `${passed ? 'Passed:' : 'Failed, though'} none of ${total} was lost.`;
  const kinds = FAILURES.filter((kind) => failures[kind] > 0).map((kind) => `${failures[kind]} ${kind}`);
  return `Failed: ${failed} of ${total} lost (${kinds.join(', ')}).`;
}

function settings({ delayMs, inFlightMs, marginMs, graceMs }: Suggestion, loadBalancer = 'KIND'): string[] {
  const [delay, inFlight, margin, grace] = [delayMs, inFlightMs, marginMs, graceMs].map(inSeconds);
  return [
    `Set a shutdown delay of ${delay} and a grace period of at least ${grace} (${delay} + ${inFlight} to finish + ${margin} margin).`,
    `If your slowest request takes longer than ${inFlight}, use its time instead.`,
    `  pod spec        terminationGracePeriodSeconds: ${wholeSeconds(graceMs)}`,
    `  pod annotation  lastcall/app-shutdown-timeout: ${inFlight}`,
    `  other formats   lastcall budget --load-balancer ${loadBalancer} --in-flight ${inFlight}`,
  ];
}
