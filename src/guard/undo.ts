import type { Connection } from '../hosts/kubernetes/drain/cluster/feed.ts';
import type { ObjectName } from '../lib/kubernetes/objects.ts';
import { MINUTE, SECOND } from '../lib/time/duration.ts';
import { childScope, sleep, withTimeout } from '../lib/time/wait.ts';
import { Cluster } from './cluster.ts';
import { Evictions } from './evictions/evictions.ts';
import { LONGEST_DELAY_MS } from './evictions/hold.ts';
import { PodEvents } from './events.ts';
import { pause } from './pause.ts';

/** For the running guards to see the pause, and for their last writes to land. */
const SETTLE_MS = SECOND;
const LIMIT_MS = 30 * SECOND;

/** Pauses the guard and ends every move that it has begun. Resolves to the pods whose moves could not be ended. */
export async function undoMoves(
  connection: Connection,
  lease: ObjectName,
  signal: AbortSignal,
): Promise<string[]> {
  const { clock } = connection;
  const scope = childScope(signal);
  const events = new PodEvents(connection);
  try {
    await pause(connection, lease, signal);
    const cluster = new Cluster(connection, scope.signal);
    await withTimeout(clock, MINUTE, signal, (bounded) => cluster.listed(bounded));
    if (cluster.problem !== undefined) throw new Error(cluster.problem);
    await sleep(clock, SETTLE_MS, signal);
    const deps = { ...connection, cluster, maxDelayMs: LONGEST_DELAY_MS, onStep: events.onStep };
    const evictions = new Evictions({ ...deps, role: () => 'backing-out' }, scope.signal);
    evictions.resume();
    await evictions.backOut(LIMIT_MS);
    return evictions.open;
  } finally {
    scope.abort();
    await events.close();
  }
}
