import { messageOf } from '../lib/errors/errors.ts';
import type { Logger } from '../lib/telemetry/logger.ts';
import type { Clock } from '../lib/time/clock.ts';
import { SECOND } from '../lib/time/duration.ts';
import { retry } from '../lib/time/retry.ts';
import { childScope, withTimeout } from '../lib/time/wait.ts';
import { Wakeup } from '../lib/time/wakeup.ts';
import { TimelineRecorder, type Timeline } from '../lib/timeline/timeline.ts';
import type { ClusterHost, Drain, DrainProgress, DrainTerms, HostNode, WorkloadSummary } from './host.ts';

export interface NodeProgress extends DrainProgress {
  node: string;
}

/** Shows running drains to a person. */
export interface ProgressDisplay {
  /** How often it wants `show` called when nothing changes. */
  readonly refreshMs: number;
  show(nodes: readonly NodeProgress[], elapsedMs: number): void;
  /** A line that stays. */
  note(text: string): void;
  close(): void;
}

export type Ending = 'drained' | 'failed' | 'timeout' | 'deadline' | 'interrupted';

export interface DrainResult {
  ending: Ending;
  nodes: (NodeProgress & { timeline: Timeline })[];
  workloads?: WorkloadSummary[];
}

/** The nodes that a person has asked to drain, each under a name of its own. */
export interface Selection {
  host: ClusterHost;
  nodes: readonly HostNode[];
  summary?: () => WorkloadSummary[];
}

export interface ManualDrain extends Selection {
  clock: Clock;
  terms: DrainTerms;
  timeoutMs: number;
  /** How many nodes are emptied at a time. */
  maxNodes: number;
  display: ProgressDisplay;
  log: Logger;
  signal: AbortSignal;
}

const TIDY_MS = 15 * SECOND;
const TIDY_TRIES = 6;
/** An API server that is starting refuses everyone for a moment. */
const DOUBT_MS = 3 * SECOND;

/** Cordons every node, so that no work moves from one to another, then drains them together. */
export async function runDrains(run: ManualDrain): Promise<DrainResult> {
  const { clock, host, terms, signal } = run;
  const nodes = await Promise.all(
    run.nodes.map(async (node) => {
      const timeline = new TimelineRecorder(clock, `Drain of node ${node.name}`);
      timeline.deadline = terms.deadline;
      const end = timeline.begin('withdraw', `node ${node.name}`, 'cordoning');
      await host.cordon(node, signal);
      end();
      return { node, timeline };
    }),
  );
  const scope = childScope(signal);
  const wakeup = new Wakeup(clock);
  const drains = new Map<HostNode, Drain>();
  const progressOf = (node: HostNode) => ({
    node: node.name,
    ...(drains.get(node)?.progress() ?? queued(node.name)),
  });
  const startMore = () => {
    const busy = [...drains.values()].filter((drain) => drain.progress().state === 'draining').length;
    const waiting = nodes.filter(({ node }) => !drains.has(node));
    for (const { node, timeline } of waiting.slice(0, Math.max(run.maxNodes - busy, 0))) {
      drains.set(node, host.drain(node, { terms, timeline, onProgress: wakeup.ring, signal: scope.signal }));
    }
    return run.nodes.map(progressOf);
  };
  const settling = settleLeftovers(run);
  const ending = await follow(run, startMore, wakeup);
  scope.abort();
  run.display.close();
  const result = nodes.map(({ node, timeline }) => ({ ...progressOf(node), timeline: timeline.snapshot() }));
  const unfinished = run.nodes.filter((node) => progressOf(node).state !== 'drained');
  await settling;
  // A machine that dies regardless is not handed its traffic and pods back.
  if (ending !== 'deadline') await Promise.all(unfinished.map((node) => abandon(run, node)));
  return { ending, nodes: result, workloads: run.summary?.() };
}

function queued(node: string): DrainProgress {
  const blocker = {
    subject: `node ${node}`,
    kind: 'max-nodes',
    reason: 'waiting for other nodes to be empty',
  };
  return { state: 'draining', phase: 'delay', blockers: [blocker], moving: false, stopped: 0, forced: 0 };
}

async function settleLeftovers({ host, log, signal }: ManualDrain): Promise<void> {
  await host.settleLeftovers?.(signal).catch((error: unknown) => {
    if (!signal.aborted) log.warn(`could not finish what an earlier drain left: ${messageOf(error)}`);
  });
}

async function follow(
  { clock, terms, timeoutMs, display, signal }: ManualDrain,
  advance: () => NodeProgress[],
  wakeup: Wakeup,
): Promise<Ending> {
  const startedAt = clock.monotonic() - (clock.now() - terms.noticeAt);
  const deadlineMs = (terms.deadline ?? Infinity) - terms.noticeAt;
  let givesUpAtMs = Infinity;
  for (;;) {
    const nodes = advance();
    const elapsedMs = clock.monotonic() - startedAt;
    display.show(nodes, elapsedMs);
    if (nodes.every(({ state }) => state === 'drained')) return 'drained';
    if (signal.aborted) return 'interrupted';
    if (nodes.every(({ state }) => state !== 'draining')) return 'failed';
    const begun = nodes.filter(
      ({ state, blockers }) => state === 'draining' && blockers[0]?.kind !== 'max-nodes',
    );
    const hopeless = begun.every((node) => isHopeless(node, terms));
    givesUpAtMs = hopeless ? Math.min(givesUpAtMs, elapsedMs + DOUBT_MS) : Infinity;
    if (elapsedMs >= givesUpAtMs) return 'failed';
    if (elapsedMs >= deadlineMs) return 'deadline';
    if (elapsedMs >= timeoutMs) return 'timeout';
    const leftMs = Math.min(deadlineMs, timeoutMs, givesUpAtMs) - elapsedMs;
    await wakeup.wait(Math.min(leftMs, display.refreshMs), signal);
  }
}

/** Only a permission is missing, and there is no last resort that might do without it. */
function isHopeless({ blockers }: DrainProgress, { lastResort }: DrainTerms): boolean {
  return lastResort === 'never' && blockers.length > 0 && blockers.every(({ kind }) => kind === 'forbidden');
}

async function abandon({ clock, host, log }: ManualDrain, node: HostNode): Promise<void> {
  try {
    await persistently(clock, (signal) => host.abandon(node, signal));
  } catch (error) {
    log.warn(
      { node: node.name },
      `could not clean up after the unfinished drain: ${messageOf(error)}. Drain the node again, or pass --undo`,
    );
  }
}

/** Tries for a short while, even after an interrupt. A second interrupt ends the process. */
export async function persistently(
  clock: Clock,
  attempt: (signal: AbortSignal) => Promise<void>,
): Promise<void> {
  let failure: unknown;
  const onFailure = (error: unknown, failures: number) => {
    failure = error;
    return failures < TIDY_TRIES;
  };
  await withTimeout(clock, TIDY_MS, new AbortController().signal, (signal) =>
    retry(clock, { signal, onFailure }, () => attempt(signal)),
  ).catch((error: unknown) => {
    throw failure ?? error;
  });
}
