import { formatDuration, formatElapsed } from '../lib/time/duration.ts';
import { counted } from '../lib/timeline/text.ts';
import { statusAfter } from '../run/process-group.ts';
import type { Exchange } from './load.ts';
import type { Failure } from './request.ts';
import type { ObservedStop, TrialOptions } from './trial.ts';

export interface Problem {
  /** For programs. docs/verify.md lists them. */
  kind: string;
  cause: string;
  fix: string;
}

/** A request that fails this close to the exit is blamed on the exit. */
const AT_EXIT_MS = 250;
/** A program that dies of the signal later than this has handled it, and then raised it again. */
const NO_HANDLER_MS = 750;
const JUST_SENT_MS = 100;

/** Names the causes of what was lost. There is at least one whenever a request failed or a process was killed. */
export function findProblems(seen: ObservedStop, options: TrialOptions): Problem[] {
  const ofServer = { ...options, name: options.server ?? options.name };
  const finders = [lostRequests, serverErrors, readinessStaysUp];
  return [...notStopped(seen, options), ...finders.flatMap((find) => [...find(seen, ofServer)])];
}

function* notStopped(seen: ObservedStop, options: TrialOptions): Generator<Problem> {
  const { name, stopSignal, graceMs } = options;
  const { killed, wasShell, stillListening, leftBehind, exit } = seen;
  const diedOfSignal = exit.status === statusAfter(stopSignal);
  if (stillListening && (wasShell || diedOfSignal)) {
    const ending = killed ? `both were killed after ${formatDuration(graceMs)}` : 'the server keeps running';
    yield {
      kind: 'signal-not-passed-on',
      cause: `${name} does not pass ${stopSignal} on to the server that it started, and ${ending}`,
      fix: 'Start the server directly, or with exec in a shell script.',
    };
  } else if (killed) {
    yield {
      kind: 'never-exits',
      cause: `${name} does not exit on ${stopSignal}, and was killed after ${formatDuration(graceMs)}`,
      fix: stillListening
        ? `Its port was still open. On ${stopSignal}, close it and any idle connections, or raise --grace.`
        : 'Its port was closed. Close what keeps it running, such as idle connections, or raise --grace.',
    };
  } else if (leftBehind.length > 0) {
    const names = [...new Set(leftBehind)].join(', ');
    yield {
      kind: 'leaves-processes',
      cause: `${name} exits and leaves ${counted(leftBehind.length, 'process', 'processes')} running (${names})`,
      fix: 'Stop them and wait for them before exiting. In a container they are killed at that moment.',
    };
  } else if (stillListening) {
    yield {
      kind: 'leaves-processes',
      cause: `${name} exits, but a daemon that it started still holds its port`,
      fix: 'Run the server in the foreground. verify cannot find that daemon, so stop it yourself.',
    };
  } else if (exit.status === statusAfter('SIGKILL')) {
    yield {
      kind: 'killed',
      cause: `${name} ${exit.description}, so it or its child was killed`,
      fix: 'Raise the timeout that killed it, such as --kill-timeout of lastcall run.',
    };
  }
}

function* lostRequests(seen: ObservedStop, options: TrialOptions): Generator<Problem> {
  const { name, stopSignal, lateMs } = options;
  const { signalledAt, exitedAt, killed, exit } = seen;
  const noHandler = exit.status === statusAfter(stopSignal) && exitedAt - signalledAt < NO_HANDLER_MS;
  const nearExit = ({ endedAt }: Exchange) => !killed && (noHandler || endedAt >= exitedAt - AT_EXIT_MS);
  const [refused] = failedWith(seen, 'refused');
  const closesPort = refused && !noHandler;
  // A port that closes also takes with it the requests that had only just arrived.
  const wasStarted = ({ failure, sentAt, endedAt }: Exchange) =>
    failure === 'cut' && endedAt - sentAt >= JUST_SENT_MS;
  const dropped = failedWith(seen, 'reset', 'cut').filter((it) => !closesPort || wasStarted(it));
  const early = dropped.filter((it) => !nearExit(it));
  // What was already happening before the exit is not blamed on the exit.
  const isNew = ({ failure, reused }: Exchange) =>
    !early.some((it) => it.failure === failure && it.reused === reused);
  const delay = formatDuration(lateMs);
  const tooSoon = (kind: string, what: string): Problem => ({
    kind,
    cause: `${name} ${what}, while requests keep coming for ${delay}`,
    fix: `Keep serving for ${delay} first: use a preStop sleep, or lastcall run --shutdown-delay ${delay}.`,
  });

  if (closesPort) {
    const afterMs = refused.sentAt - signalledAt;
    const when = afterMs < AT_EXIT_MS ? 'at once on' : `${formatElapsed(afterMs)} after`;
    yield tooSoon('closes-port', `closes its port ${when} ${stopSignal}`);
  }
  if (dropped.some(isNew)) {
    yield {
      kind: 'exits-with-requests',
      cause: `${name} exits on ${stopSignal} with requests in flight${noHandler ? ': it has no handler' : ''}`,
      fix: `Handle ${stopSignal}: stop accepting, let the requests finish, and only then exit.`,
    };
  }
  if (refused && noHandler) yield tooSoon('no-handler', `has no handler for ${stopSignal} and exits at once`);
  if (early.some(({ reused }) => !reused)) {
    yield {
      kind: 'drops-connections',
      cause: `${name} drops connections with requests in flight`,
      fix: 'Let each request finish before closing its connection.',
    };
  } else if (early.length > 0 || (!refused && closesIdleConnections(seen, options))) {
    yield {
      kind: 'resets-keep-alive',
      cause: `${name} resets kept-alive connections while requests are still coming`,
      fix: 'Keep them open during the delay, or answer the next request on each with "Connection: close".',
    };
  }
}

/** A request that is sent just as its connection closes is lost, even if none of ours happened to be. */
function closesIdleConnections({ idleClosedAt, signalledAt, exitedAt }: ObservedStop, options: TrialOptions) {
  const [first] = idleClosedAt;
  if (first === undefined || first < signalledAt) return false;
  return first < Math.min(signalledAt + options.lateMs, exitedAt) - AT_EXIT_MS;
}

function* serverErrors(seen: ObservedStop, { name, stopSignal }: TrialOptions): Generator<Problem> {
  const first = seen.exchanges.find(({ failure }) => failure === '5xx');
  if (!first) return;
  yield {
    kind: 'server-errors',
    cause: `${name} answers ${first.status} after ${stopSignal}`,
    fix: 'Fail only the readiness check, and keep serving other requests until they stop coming.',
  };
}

function* readinessStaysUp(seen: ObservedStop, options: TrialOptions): Generator<Problem> {
  const { name, stopSignal, readinessUrl, lateMs } = options;
  const { readinessFailedAt = Infinity, signalledAt } = seen;
  if (!readinessUrl || lateMs <= AT_EXIT_MS || readinessFailedAt < signalledAt + lateMs - AT_EXIT_MS) return;
  // A command that had gone by then has its own problem.
  if (seen.exitedAt < signalledAt + lateMs - 2 * AT_EXIT_MS) return;
  yield {
    kind: 'stays-ready',
    cause: `${name} still passes its readiness check after ${stopSignal}`,
    fix: `Answer 503 on ${readinessUrl.pathname} from the signal on, so that the load balancer stops sending.`,
  };
}

/** Leaves out what verify's own kill cut off. */
export function failedWith(seen: ObservedStop, ...kinds: Failure[]): Exchange[] {
  const killedAt = seen.killed || seen.leftBehind.length > 0 ? seen.endedAt : Infinity;
  return seen.exchanges.filter((it) => it.failure && kinds.includes(it.failure) && it.endedAt < killedAt);
}
