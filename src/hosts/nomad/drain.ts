import { messageOf } from '../../lib/errors/errors.ts';
import { DeniedError } from '../../lib/errors/remote.ts';
import type { Blocker, Drain, DrainProgress, DrainRequest, DrainTerms } from '../../core/host.ts';
import type { Clock } from '../../lib/time/clock.ts';
import { SECOND } from '../../lib/time/duration.ts';
import { retry } from '../../lib/time/retry.ts';
import { SteadyClock } from '../../lib/time/steady-clock.ts';
import { Wakeup } from '../../lib/time/wakeup.ts';
import { goesLast, unreplacedOf, type Allocation, type NomadAllocation } from './allocations.ts';
import type { NomadClient } from './client.ts';
import { GroupWatch } from './group-watch.ts';
import type { JobReader } from './jobs.ts';
import { isUnreachable, readNode, type NomadNode } from './node.ts';
import { isDrainInForce, isOverwritten } from './ownership.ts';
import { AllocationTracker } from './tracker.ts';
import { waitOf } from './waits.ts';
import { forceTimeOf, type NodeWriter } from './writer.ts';

/** Nomad misses the end of a sysbatch allocation, and looks again only when the drain is written again. */
const REMIND_AFTER_MS = 3 * SECOND;

export interface DrainDeps {
  clock: Clock;
  client: NomadClient;
  jobs: JobReader;
  writer: NodeWriter;
}

/** Starts Nomad's own drain of one node, and follows it until the allocations have really ended. */
export class NomadDrain implements Drain {
  readonly #clock: Clock;
  readonly #client: NomadClient;
  readonly #writer: NodeWriter;
  readonly #request: DrainRequest;
  readonly #subject: string;
  readonly #tracker: AllocationTracker;
  readonly #groups: GroupWatch;
  readonly #wakeup: Wakeup;
  readonly #failures = new Map<string, Blocker>();
  #terms: DrainTerms;
  #postedTerms: DrainTerms;
  #forceAt: number | undefined;
  #nodeIndex = 0;
  #listed = false;
  #wouldStrand = false;
  #unreplaced: Allocation[] = [];
  /** On the monotonic clock. */
  #unreachableSince: number | undefined;
  /** Someone has cancelled or changed the drain. */
  #disturbed = false;
  /** `complete` lasts through the brief new drains by which a record is stored on an empty node. */
  #nomadSays: 'nothing' | 'draining' | 'complete' | 'cancelled' | 'gone' = 'nothing';

  constructor({ clock, client, jobs, writer }: DrainDeps, name: string, request: DrainRequest) {
    this.#clock = new SteadyClock(clock);
    this.#client = client;
    this.#writer = writer;
    this.#request = request;
    this.#subject = `node ${name}`;
    this.#tracker = new AllocationTracker(clock, request.timeline, writer.keepsSystemJobs);
    this.#groups = new GroupWatch({
      client,
      jobs,
      clock: this.#clock,
      nodeId: writer.id,
      view: () => ({
        terms: this.#postedTerms,
        forceAt: writer.record === undefined ? undefined : this.#forceAt,
        remaining: this.#tracker.remaining,
        unreplaced: this.#unreplaced,
      }),
      onStopped: (allocation) => this.#tracker.markForced(allocation),
      onLook: (what, error) => this.#report(what, error),
    });
    this.#wakeup = new Wakeup(clock);
    this.#terms = this.#postedTerms = request.terms;
    // Only an abort ends it.
    void this.#run(request.signal)
      .catch(() => {})
      .finally(() => this.#tracker.close());
  }

  revise(terms: DrainTerms): void {
    this.#terms = terms;
    this.#wakeup.ring();
  }

  progress(): DrainProgress {
    const { stopped, forced, moving, remaining } = this.#tracker;
    const { advances, unplaced } = this.#groups;
    const subject = this.#subject;
    const idle = {
      moving: false,
      stopped,
      forced,
      advances,
      stranded: this.#wouldStrand || unplaced.size > 0,
    };
    if (this.#isEmpty()) return { ...idle, state: 'drained', phase: 'release', blockers: [] };
    if (this.#isCalledOff()) {
      const blocker = { subject, kind: 'cancelled', reason: 'someone else cancelled its drain' };
      return { ...idle, state: 'failed', phase: 'withdraw', blockers: [blocker] };
    }
    const waits = remaining.map((allocation) => waitOf(allocation, unplaced.get(allocation.group)));
    const blockers: Blocker[] = [
      ...[...this.#failures.values()].slice(0, 1),
      ...waits.map(({ phase: _phase, what: _what, ...blocker }) => blocker),
    ];
    if (blockers.length === 0)
      blockers.push({ subject, kind: 'nomad', reason: 'Nomad has not finished its drain' });
    const phase = (['stop', 'linger', 'delay'] as const).find((each) =>
      waits.some((wait) => wait.phase === each),
    );
    const isUnknown = !this.#listed || this.#failures.has('/allocations');
    return {
      ...idle,
      state: 'draining',
      phase: phase ?? (this.#listed ? 'linger' : 'withdraw'),
      blockers,
      moving,
      inUse: isUnknown || remaining.some((each) => each.state === 'running' && !goesLast(each)),
    };
  }

  /** Nomad may never call the drain of an unreachable node complete. */
  #isEmpty(): boolean {
    if (this.#nomadSays === 'gone') return true;
    const isComplete = this.#nomadSays === 'complete' || this.#unreachableSince !== undefined;
    return isComplete && this.#listed && this.#tracker.remaining.length === 0;
  }

  /** A person's drain yields to another person. The agent's, which has a record, starts again. */
  #isCalledOff(): boolean {
    return this.#nomadSays === 'cancelled' && this.#writer.record === undefined;
  }

  async #run(signal: AbortSignal): Promise<void> {
    const endSpan = this.#request.timeline.begin('withdraw', this.#subject, "starts Nomad's drain");
    await this.#start(signal).finally(() => endSpan(signal.aborted ? 'cut' : 'done'));
    // Read only now that the node takes no new work, an empty list is final.
    this.#follow<NomadAllocation[]>('/allocations', signal, (listed) =>
      this.#observeAllocations(listed ?? []),
    );
    this.#follow<NomadNode>('', signal, (node) => this.#observe(node));
    void this.#groups.run(signal);
    while (!signal.aborted && !this.#isCalledOff()) {
      const since = this.#clock.monotonic();
      const giveUpInMs = this.#giveUpOnUnreachable();
      const overdue =
        this.#nomadSays === 'draining' && this.#listed && this.#tracker.remaining.every(goesLast);
      const reminds = overdue && this.#unreachableSince === undefined;
      await this.#wakeup.wait(Math.min(reminds ? REMIND_AFTER_MS : Infinity, giveUpInMs), signal);
      const remind = reminds && this.#clock.monotonic() - since >= REMIND_AFTER_MS;
      const reassert = this.#disturbed && this.#writer.record !== undefined;
      if (remind || reassert || this.#postedTerms !== this.#terms) await this.#post(remind, signal);
    }
  }

  async #start(signal: AbortSignal): Promise<void> {
    await this.#post(false, signal);
    while (this.#wouldStrand) {
      await this.#wakeup.wait(Infinity, signal);
      await this.#post(false, signal);
    }
  }

  /**
   * A machine that is going is not held for stops that its client cannot report: each allocation is given the time
   * that its stop would take. Returns how long until the next is given up.
   */
  #giveUpOnUnreachable(): number {
    if (this.#unreachableSince === undefined || !this.#terms.machineGoing) return Infinity;
    const silentMs = this.#clock.monotonic() - this.#unreachableSince;
    for (const allocation of this.#tracker.remaining)
      if (silentMs >= allocation.stopMs) this.#tracker.giveUp(allocation);
    this.#request.onProgress();
    return Math.min(...this.#tracker.remaining.map(({ stopMs }) => stopMs - silentMs));
  }

  async #post(remind: boolean, signal: AbortSignal): Promise<void> {
    const onFailure = (error: unknown) => this.#report('write', error);
    const posted = await retry(this.#clock, { signal, onFailure }, async () => {
      const terms = this.#terms;
      const written = await this.#writer.drain(terms, remind, signal);
      this.#postedTerms = terms;
      return written;
    });
    this.#wouldStrand = posted === 'stranded';
    if (posted !== 'stranded') {
      this.#forceAt = posted?.spec.forceAt;
      this.#observe(posted?.node);
    }
    this.#groups.review();
    this.#report('write', undefined);
  }

  #observeAllocations(listed: NomadAllocation[]): void {
    // A write that is still unanswered may already have brought Nomad's deadline forward.
    const isWriting = this.#terms !== this.#postedTerms;
    const asked = isWriting ? forceTimeOf(this.#terms, this.#tracker.remaining) : undefined;
    this.#tracker.update(listed, this.#clock.now() >= Math.min(this.#forceAt ?? Infinity, asked ?? Infinity));
    this.#unreplaced = unreplacedOf(listed);
    this.#listed = true;
    this.#groups.review();
  }

  #observe(node: NomadNode | undefined): void {
    if (!node) this.#nomadSays = 'gone';
    if (!node || node.ModifyIndex < this.#nodeIndex) return;
    this.#nodeIndex = node.ModifyIndex;
    this.#unreachableSince = isUnreachable(node)
      ? (this.#unreachableSince ?? this.#clock.monotonic())
      : undefined;
    this.#disturbed = !isDrainInForce(node) || isOverwritten(node);
    if (!isDrainInForce(node)) this.#nomadSays = 'cancelled';
    else if (!node.DrainStrategy) this.#nomadSays = 'complete';
    else if (this.#nomadSays !== 'complete') this.#nomadSays = 'draining';
  }

  #follow<T>(part: string, signal: AbortSignal, use: (value: T | undefined) => void): void {
    const onValue = (value: T | undefined) => {
      use(value);
      this.#wakeup.ring();
      this.#report(part, undefined);
    };
    const onFailure = (error: unknown) => this.#report(part, error);
    void this.#client.follow(readNode(this.#writer.id, part), { onValue, onFailure }, signal);
  }

  #report(source: string, error: unknown): void {
    const kind = error instanceof DeniedError ? 'forbidden' : 'api-server';
    if (error === undefined) this.#failures.delete(source);
    else this.#failures.set(source, { subject: this.#subject, kind, reason: messageOf(error) });
    this.#request.onProgress();
  }
}
