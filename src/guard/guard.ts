import type { Connection } from '../hosts/kubernetes/drain/cluster/feed.ts';
import { messageOf } from '../lib/errors/errors.ts';
import type { ObjectName, Pod } from '../lib/kubernetes/objects.ts';
import { throttledLog, type ThrottledLog } from '../lib/telemetry/throttled-log.ts';
import { MINUTE, SECOND } from '../lib/time/duration.ts';
import { aborted, childScope, sleep } from '../lib/time/wait.ts';
import { validityOf, type Credentials } from './certificate/certificate.ts';
import { followFiles, type CertificateFiles } from './certificate/files.ts';
import { SecretKeeper } from './certificate/secret.ts';
import { Cluster } from './cluster.ts';
import { Evictions } from './evictions/evictions.ts';
import { evictionIn } from './evictions/judge.ts';
import { identityOf, Relay, type Address } from './evictions/relay.ts';
import type { Role } from './evictions/deps.ts';
import { Leader } from './leader.ts';
import { PodEvents, type GuardEvent } from './events.ts';
import { watchPause } from './pause.ts';
import { addDelay } from './pods/add-delay.ts';
import { SleepSupport } from './pods/sleep-support.ts';
import { watchTraffic } from './pods/traffic.ts';
import { answerProbe, PROBE_NAME } from './probe.ts';
import { ALLOWED, failedOpen, type Hook, type Review, type Verdict } from './review.ts';
import { WebhookServer } from './server.ts';

/** For another replica to take the Lease, and with it the moves. */
const SUCCESSOR_MS = 2 * SECOND;
/** Within a pod's default grace period. */
const BACK_OUT_MS = 15 * SECOND;

export interface GuardOptions extends Connection {
  /** That of its Lease and, with no `files`, of its Secret, Service and webhook configurations. */
  name: Required<ObjectName>;
  /** Set when it runs in a pod. */
  ownNamespace?: string;
  podName: string;
  /** Where the other replicas reach this one. */
  address: Address;
  files?: CertificateFiles;
  maxDelayMs: number;
  leaseDurationMs: number;
  shutdownDelayMs: number;
  observer?: Observer;
}

export interface Observer {
  onVerdict(hook: Hook, verdict: Verdict, tookMs: number): void;
  onEvent(event: GuardEvent): void;
  onRelayFailure(): void;
}

export interface GuardStatus {
  ready: boolean;
  leading: boolean;
  namespaces: ReadonlySet<string>;
  canSleep: boolean;
  held: number;
  detachedSince: number[];
  certificateExpiresAt?: number;
}

/** The admission webhook: it gives new pods their shutdown delay, and holds evictions while pods are moved. */
export class Guard {
  readonly #options: GuardOptions;
  /** Outlasts the stop signal, since the guard serves and watches while it stops. */
  readonly #life = childScope(new AbortController().signal);
  readonly #cluster: Cluster;
  readonly #sleepSupport: SleepSupport;
  readonly #evictions: Evictions;
  readonly #events: PodEvents;
  readonly #leader: Leader;
  readonly #relay: Relay;
  readonly #server: WebhookServer;
  /** For the warnings that anyone can cause. */
  readonly #warn: ThrottledLog;
  #credentials: Credentials | undefined;
  #phase: 'starting' | 'serving' | 'stopping' | 'backing-out' = 'starting';
  #isPaused = (): boolean => false;

  constructor(options: GuardOptions) {
    const { clock, name, observer } = options;
    const { signal } = this.#life;
    this.#options = options;
    const cluster = (this.#cluster = new Cluster(options, signal));
    this.#sleepSupport = new SleepSupport(options, cluster.oldNodes);
    this.#events = new PodEvents(options, (event) => observer?.onEvent(event));
    const { onStep } = this.#events;
    this.#evictions = new Evictions({ ...options, cluster, onStep, role: () => this.#role }, signal);
    this.#leader = new Leader({
      ...options,
      lease: name,
      identity: identityOf(options.podName, options.address),
      durationMs: options.leaseDurationMs,
      onChange: () => this.#evictions.wake(),
    });
    this.#warn = throttledLog(options, 'warn', MINUTE);
    this.#relay = new Relay(clock);
    this.#server = new WebhookServer({
      clock,
      judge: (hook, review, relayed) => this.#judge(hook, review, relayed),
      ready: () => this.#ready,
      onVerdict: (hook, verdict, tookMs) => this.#onVerdict(hook, verdict, tookMs),
    });
  }

  get status(): GuardStatus {
    return {
      ...this.#evictions.counts,
      ready: this.#ready,
      leading: this.#leader.isUs,
      namespaces: this.#cluster.namespaces,
      canSleep: this.#sleepSupport.obstacle === undefined,
      certificateExpiresAt: this.#credentials && validityOf(this.#credentials.cert).until,
    };
  }

  /** Serves until `stop` aborts, then hands its moves to another replica or undoes them. */
  async run(stop: AbortSignal): Promise<void> {
    const work = [this.#keepCertificate(), this.#watchAndLead()];
    try {
      await Promise.race([
        this.#server.listen(this.#options.address.port).then(() => aborted(stop)),
        ...work,
      ]);
      await this.#stop();
    } finally {
      this.#life.abort();
      this.#server.close();
      await Promise.allSettled([...work, this.#events.close()]);
    }
  }

  #keepCertificate(): Promise<void> {
    const { files, name, clock, log } = this.#options;
    const serve = (credentials: Credentials) => {
      const { cert, trusted } = this.#credentials ?? {};
      this.#credentials = credentials;
      if (credentials.trusted !== trusted) this.#relay.trust(credentials.trusted);
      if (credentials.cert === cert) return;
      this.#server.serveUnder(credentials);
      const { until } = validityOf(credentials.cert);
      const expires = new Date(until).toISOString();
      if (clock.now() < until) log.info({ expires }, 'has a certificate');
      else log.warn({ expires }, 'its certificate has expired, so the API server will skip the guard');
    };
    const { signal } = this.#life;
    return files
      ? followFiles(this.#options, files, serve, signal)
      : new SecretKeeper(this.#options, name).run(serve, signal);
  }

  async #watchAndLead(): Promise<void> {
    const { signal } = this.#life;
    const { name, log, address } = this.#options;
    const cluster = this.#cluster;
    [this.#isPaused] = await Promise.all([
      watchPause(this.#options, name, signal),
      cluster.listed(signal),
      watchTraffic(this.#options, cluster.traffic, signal),
      this.#sleepSupport.start(signal),
    ]);
    this.#evictions.resume();
    cluster.on('new-pod', (pod) => {
      if (this.#leader.isUs) this.#events.onNewPod(pod, this.#sleepSupport.obstacle === undefined);
    });
    if (this.#phase === 'starting') this.#phase = 'serving';
    log.info(
      { port: address.port, namespaces: cluster.namespaces.size },
      'ready: the guard has read the cluster',
    );
    const { obstacle } = this.#sleepSupport;
    if (obstacle !== undefined) log.warn(`no pod will get a shutdown delay: ${obstacle}`);
    await this.#leader.run(signal);
  }

  async #stop(): Promise<void> {
    const { clock, log, shutdownDelayMs } = this.#options;
    const { signal } = this.#life;
    if (this.#phase === 'starting') return;
    this.#phase = 'stopping';
    this.#server.stopKeepingAlive();
    this.#leader.stepDown();
    await sleep(clock, Math.max(shutdownDelayMs, this.#evictions.open.length > 0 ? SUCCESSOR_MS : 0), signal);
    if (this.#leader.elsewhere) return;
    this.#phase = 'backing-out';
    await this.#evictions.backOut(BACK_OUT_MS);
    for (const pod of this.#evictions.open)
      log.warn({ pod }, "stopping in the middle of this pod's move: the next guard or drain finishes it");
  }

  get #role(): Role {
    if (this.#isPaused()) return 'paused';
    if (this.#phase === 'backing-out') return 'backing-out';
    return this.#leader.isUs ? 'leader' : 'standby';
  }

  get #problem(): string | undefined {
    return this.#phase === 'starting' || !this.#leader.joined
      ? 'it has not read the cluster yet'
      : this.#cluster.problem;
  }

  get #ready(): boolean {
    return this.#phase === 'serving' && this.#credentials !== undefined && this.#problem === undefined;
  }

  #judge(hook: Hook, review: Review, relayed: boolean): Verdict | Promise<Verdict> {
    const problem = this.#problem;
    if (review.dryRun && review.name === PROBE_NAME) return answerProbe(problem === undefined);
    if (problem !== undefined) return failedOpen(problem);
    const { namespace, operation, object } = review;
    if (operation !== 'CREATE' || !this.#cluster.namespaces.has(namespace)) return ALLOWED;
    if (hook === 'evictions') return this.#judgeEviction(review, relayed);
    return addDelay(object as Pod, {
      namespace,
      traffic: this.#cluster.traffic,
      noSleep: this.#sleepSupport.obstacle,
    });
  }

  async #judgeEviction(review: Review, relayed: boolean): Promise<Verdict> {
    const { clock, observer } = this.#options;
    const { signal } = this.#life;
    const eviction = evictionIn(review);
    if (eviction === undefined) return failedOpen('the review holds no Eviction');
    if (eviction.planned || this.#role === 'paused' || this.#role === 'backing-out') return ALLOWED;
    const leader = relayed ? undefined : this.#leader.elsewhere;
    if (leader) {
      const verdict = await this.#relay
        .ask(leader, review, signal)
        .catch((error) => failedOpen(messageOf(error)));
      if (verdict.outcome !== 'failed-open') return verdict;
      observer?.onRelayFailure();
      this.#warn(
        `the leader at ${leader.host} did not decide an eviction, so this standby did: ${verdict.reason}`,
        'relay',
      );
    }
    const { unsettledMs } = this.#leader;
    if (unsettledMs > 0) await sleep(clock, unsettledMs, signal);
    await this.#evictions.catchUp(eviction);
    return this.#evictions.judge(eviction);
  }

  #onVerdict(hook: Hook, verdict: Verdict, tookMs: number): void {
    if (verdict.probe) return;
    this.#options.observer?.onVerdict(hook, verdict, tookMs);
    if (verdict.outcome === 'failed-open')
      this.#warn(`a request for ${hook} passed unchecked: ${verdict.reason}`, hook);
  }
}
