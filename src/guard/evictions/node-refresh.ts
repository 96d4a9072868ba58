import { NODES } from '../../lib/kubernetes/resources.ts';
import { SECOND } from '../../lib/time/duration.ts';
import { withTimeout } from '../../lib/time/wait.ts';
import { Wakeup } from '../../lib/time/wakeup.ts';
import { guardedNodeOf } from '../node.ts';
import type { Deps } from './deps.ts';
import { judgeEviction, type Eviction } from './judge.ts';
import { NODE_STAYS } from './plan.ts';

/** Within the time that a standby waits for the leader. */
const LIMIT_MS = 1.5 * SECOND;

/**
 * A drainer evicts an instant after it marks its node, and can be quicker than the watch. So before a workload's
 * last Ready pod is let go because its node seems to stay, the node is read afresh.
 */
export class NodeRefresh {
  readonly #deps: Deps;
  readonly #signal: AbortSignal;
  /** One read of a node at a time, however many reviews are posted. */
  readonly #reads = new Map<string, Promise<void>>();

  constructor(deps: Deps, signal: AbortSignal) {
    this.#deps = deps;
    this.#signal = signal;
  }

  /** Resolves once the cache can be believed about the pod's node, or at the limit. */
  async catchUp(eviction: Eviction): Promise<void> {
    const { cluster, clock } = this.#deps;
    const { nodeName, hash } = cluster.pod(eviction) ?? {};
    if (nodeName === undefined || hash === undefined) return;
    const { warnings } = judgeEviction(this.#deps, { ...eviction, dryRun: true });
    if (!warnings?.some((warning) => warning.endsWith(NODE_STAYS.reason))) return;
    if (!this.#reads.has(nodeName)) {
      const read = withTimeout(clock, LIMIT_MS, this.#signal, (bounded) => this.#awaitMark(nodeName, bounded))
        // If the read fails, the cache is all that there is.
        .catch(() => {})
        .finally(() => this.#reads.delete(nodeName));
      this.#reads.set(nodeName, read);
    }
    await this.#reads.get(nodeName);
  }

  async #awaitMark(name: string, signal: AbortSignal): Promise<void> {
    const { client, cluster, clock } = this.#deps;
    const node = await client.get(NODES, { name }, { signal });
    if (node === undefined || !guardedNodeOf(node).going) return;
    const wakeup = new Wakeup(clock);
    const view = cluster.view(wakeup.ring);
    while (!view.node(name)?.going && !signal.aborted) await wakeup.wait(Infinity, signal);
    view.close();
  }
}
