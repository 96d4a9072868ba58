// What the library says about a shutdown. One that goes well says nothing.
import { BUDGET_VARIABLES } from '../budget/environment.ts';
import { formatElapsed } from '../lib/time/duration.ts';
import { counted } from '../lib/timeline/text.ts';

export function say(line: string): void {
  console.error(`lastcall: ${line}`);
}

const OTHER_LISTENER =
  "Look for another signal listener, such as NestJS's enableShutdownHooks(), and move its work to onStop";

export const MESSAGES = {
  delay: (ms: number): string =>
    `serving for another ${formatElapsed(ms)} while load balancers notice. ` +
    `Set ${BUDGET_VARIABLES.delayMs}=0 in development`,
  delayShortened: (wantedMs: number, ms: number): string =>
    `${formatElapsed(wantedMs)} of the delay is left, but there is time for only ${formatElapsed(ms)}: ` +
    "raise the deadline of lastcall run, or the cluster primary's timeout",
  stillArriving: (ms: number): string =>
    `requests were still arriving when the delay of ${formatElapsed(ms)} ended, so later ones may be refused. ` +
    'Raise delay, or check that the load balancer stops sending here',
  waiting: (things: string[], leftMs: number): string =>
    `still waiting for ${things.join(' and ')}, for up to ${formatElapsed(leftMs)} more`,
  mayBeKilled: (things: string[], advice: string): string =>
    `still waiting for ${things.join(' and ')}, but ${advice}`,
  closeStreamsHint: 'Close what never ends by itself, such as WebSockets and event streams, in closeStreams',
  cut: (connections: number): string => `cut ${counted(connections, 'connection')} that had not finished`,
  closedByOthers: `other code closed the server during the delay, so new requests were refused. ${OTHER_LISTENER}`,
  exitedByOthers: `other code ended the process before the shutdown had finished. ${OTHER_LISTENER}`,
  primaryExited:
    'the cluster primary exited before this worker had stopped. Call gracefulShutdown(cluster) in the primary',
  forkedAgain:
    'other code forks workers during the shutdown, and they are killed at once. ' +
    'Fork only while shutdown.withdrawn is not aborted',
};
