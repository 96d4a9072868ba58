import { messageOf } from '../lib/errors/errors.ts';
import { sleep } from '../lib/time/wait.ts';
import { Wakeup } from '../lib/time/wakeup.ts';
import type { Context } from './context.ts';
import { dueAt, type Notice } from './notice.ts';
import { recordIn, type Milestones } from './record.ts';

/** What the limiter knows of one node. */
export interface Claim extends Pick<Milestones, 'turn' | 'outcome' | 'cordoned'> {
  instanceId: string;
  notices?: readonly Omit<Notice, 'instanceId'>[];
}

/** Whose voluntary drain may begin: a tenth of the nodes at a time, while enough of them stay in service. */
export function nextTurns(claims: readonly Claim[], nodeCount: number): string[] {
  const draining = claims.filter(({ turn, outcome }) => turn?.taken && outcome === undefined).length;
  const outOfService = claims.filter(({ turn, cordoned }) => (turn ? turn.taken : cordoned)).length;
  const mostDraining = Math.max(Math.floor(nodeCount / 10), 1);
  // Drained nodes stay cordoned until their maintenance is over, which could take a whole fleet out.
  const mostOutOfService = Math.max(Math.floor(nodeCount / 2), Math.min(nodeCount - 1, 3), 1);
  const free = Math.min(mostDraining - draining, mostOutOfService - outOfService);
  return claims
    .flatMap(({ instanceId, turn, notices = [] }) =>
      turn?.taken === false ? { instanceId, since: turn.since, due: Math.min(...notices.map(dueAt)) } : [],
    )
    .sort((a, b) => a.due - b.due || a.since - b.since || a.instanceId.localeCompare(b.instanceId))
    .slice(0, Math.max(free, 0))
    .map(({ instanceId }) => instanceId);
}

/** Lets notices that come together, to this agent or to several, all join the queue first. */
const SETTLING_MS = 1000;
const PEER_INTERVAL_MS = 15_000;

type Claimants = ReadonlyMap<string, { claim: Claim; takeTurn(): void }>;

/** Limits concurrent voluntary drains: this agent's, and those of other agents where each has one node. */
export class DrainLimiter {
  readonly wakeup: Wakeup;
  readonly #context: Context;
  readonly #terminations: Claimants;

  constructor(context: Context, terminations: Claimants) {
    this.#context = context;
    this.#terminations = terminations;
    this.wakeup = new Wakeup(context.clock);
  }

  async run(signal: AbortSignal): Promise<void> {
    const { host, log } = this.#context;
    while (!signal.aborted) {
      const queued = this.#claims().some(({ turn }) => turn?.taken === false);
      try {
        if (queued) for (const id of await this.#next(signal)) this.#terminations.get(id)?.takeTurn();
      } catch (error) {
        if (!signal.aborted) log.warn(`cannot tell which other nodes are draining: ${messageOf(error)}`);
      }
      await this.wakeup.wait(queued && host.peers ? PEER_INTERVAL_MS : Infinity, signal);
    }
  }

  #claims(): Claim[] {
    return [...this.#terminations.values()].map(({ claim }) => claim);
  }

  async #next(signal: AbortSignal): Promise<string[]> {
    const { host, clock } = this.#context;
    const nodeCount = [...host.nodes()].length;
    if (host.peers || nodeCount > 1) await sleep(clock, SETTLING_MS, signal);
    if (!host.peers) return nextTurns(this.#claims(), nodeCount);
    const peers = await host.peers(signal);
    const claims = peers.map(({ instanceId, record }) => ({ ...recordIn(record), instanceId }));
    return nextTurns(claims, peers.length);
  }
}

export function changesClaim(before: Milestones, after: Milestones): boolean {
  return (
    before.turn?.taken !== after.turn?.taken ||
    before.outcome !== after.outcome ||
    before.cordoned !== after.cordoned
  );
}
