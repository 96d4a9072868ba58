import { Counter, Gauge, Histogram, type Registry } from 'prom-client';
import type { Connection } from '../hosts/kubernetes/drain/cluster/feed.ts';
import { createRegistry } from '../lib/telemetry/metrics.ts';
import { SECOND } from '../lib/time/duration.ts';
import type { GuardStatus, Observer } from './guard.ts';
import { GUARD_EVENTS } from './events.ts';
import { ReachProbe } from './probe.ts';
import { HOOKS, OUTCOMES } from './review.ts';

/** Each known series starts at zero, so that an alert sees its first increase. */
export function guardMetrics(
  connection: Connection,
  status: () => GuardStatus | undefined,
): Observer & { registry: Registry } {
  const { clock } = connection;
  const registry = createRegistry(clock.now());
  const registers = [registry];
  const reviews = new Counter({
    name: 'lastcall_guard_reviews_total',
    help: 'Admission reviews answered.',
    labelNames: ['hook', 'outcome'],
    registers,
  });
  const durations = new Histogram({
    name: 'lastcall_guard_review_duration_seconds',
    help: 'Time from the first byte of a review to its answer.',
    labelNames: ['hook'],
    buckets: [0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5],
    registers,
  });
  const events = new Counter({
    name: 'lastcall_guard_events_total',
    help: 'What the guard has done or found, by the reason of its Event.',
    labelNames: ['reason'],
    registers,
  });
  const relayFailures = new Counter({
    name: 'lastcall_guard_relay_failures_total',
    help: 'Evictions that a standby judged by itself, because the leader gave no verdict.',
    registers,
  });
  for (const hook of HOOKS) {
    durations.zero({ hook });
    for (const outcome of OUTCOMES) reviews.inc({ hook, outcome }, 0);
  }
  for (const reason of GUARD_EVENTS) events.inc({ reason }, 0);

  /** It has no sample while `read` gives none. */
  const gauge = (name: string, help: string, read: (now: GuardStatus) => number | boolean | undefined) =>
    new Gauge({
      name: `lastcall_guard_${name}`,
      help,
      registers,
      collect() {
        const now = status();
        const value = now && read(now);
        if (value === undefined) this.remove();
        else this.set(Number(value));
      },
    });
  const secondsOf = (ms: number | undefined) => (ms === undefined ? undefined : ms / SECOND);
  gauge('leader', 'Whether this replica judges evictions and moves pods.', (now) => now.leading);
  gauge('ready', 'Whether it has a certificate and current caches.', (now) => now.ready);
  const reach = new ReachProbe(connection);
  gauge(
    'reachable',
    "Whether this replica's last probe came back to a guard through the API server.",
    (now) => reach.latest(now.namespaces),
  );
  gauge(
    'sleep_supported',
    'Whether the API server and all kubelets have the preStop sleep.',
    (now) => now.canSleep,
  );
  gauge('namespaces', 'Guarded namespaces.', (now) => now.namespaces.size);
  gauge('held_pods', 'Pods whose eviction is being held up.', (now) => now.held);
  gauge(
    'detached_pods',
    'Pods that serve while their replacements start.',
    (now) => now.detachedSince.length,
  );
  gauge('oldest_detached_pod_age_seconds', 'How long the oldest of those has been detached.', (now) =>
    secondsOf(now.detachedSince.reduce((oldest, since) => Math.max(oldest, clock.now() - since), 0)),
  );
  gauge('certificate_expiry_timestamp_seconds', 'When its certificate expires.', (now) =>
    secondsOf(now.certificateExpiresAt),
  );

  return {
    registry,
    onEvent: (reason) => events.inc({ reason }),
    onRelayFailure: () => relayFailures.inc(),
    onVerdict(hook, { outcome }, tookMs) {
      reviews.inc({ hook, outcome });
      durations.observe({ hook }, tookMs / SECOND);
    },
  };
}
