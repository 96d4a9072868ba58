import { messageOf } from '../lib/errors/errors.ts';
import type { TerminationEvent, TerminationView } from '../core/events.ts';
import type { Clock } from '../lib/time/clock.ts';
import { MINUTE, SECOND } from '../lib/time/duration.ts';
import { sleep } from '../lib/time/wait.ts';
import type { Health, AgentView } from './health.ts';
import type { KubernetesEvents } from './kubernetes-events.ts';
import type { AgentMetrics } from './metrics.ts';
import type { NthMetrics } from '../compat/nth/metrics.ts';
import { GIVEN_UP, nodeEventOf, waitingEvent, type NodeEvent } from '../compat/nth/node-events.ts';
import { resultOf, type PodStop, type ResultPolicy, type InstanceInfo } from '../compat/nth/vocabulary.ts';
import type { Webhook } from './webhook.ts';

const TICK_MS = 10 * SECOND;
/** The Event about a lasting problem is written again this often, because Events are kept for only an hour. */
const REPEAT_MS = 10 * MINUTE;
const CLOSE_LIMIT_MS = 5 * SECOND;
/** These come again for as long as a problem lasts. */
const REPEATING = new Set<TerminationEvent['type']>(['failed', 'heartbeat']);

export interface AnnouncerOptions {
  clock: Clock;
  agent: AgentView;
  policy: ResultPolicy;
  health: Health;
  /** The node that the agent runs on. */
  ownNode?: string;
  webhook?: Webhook;
  metrics?: { own: AgentMetrics; nth: NthMetrics };
}

/** Passes what the agent does on to the webhook, Events and metrics. No method waits for any of them. */
export class Announcer {
  /** These two are known only once start-up has reached the cloud and the cluster. */
  instance: InstanceInfo = {};
  events: KubernetesEvents | undefined;
  readonly #options: AnnouncerOptions;
  /** By node. */
  readonly #stoppedPods = new Map<string, Set<string>>();
  readonly #writtenAt = new Map<string, number>();
  #lastWaits = new Set<string>();

  constructor(options: AnnouncerOptions) {
    this.#options = options;
  }

  get metrics(): AnnouncerOptions['metrics'] {
    return this.#options.metrics;
  }

  readonly onEvent = (event: TerminationEvent): void => {
    const { policy, metrics, webhook } = this.#options;
    const { termination } = event;
    const { node, notices } = termination;
    const [notice] = notices;
    metrics?.own.onEvent(event);
    const nodeEvent = nodeEventOf(event, policy);
    if (nodeEvent) {
      metrics?.nth.onNodeEvent(nodeEvent, termination);
      const topic = REPEATING.has(event.type) ? nodeEvent.reason : undefined;
      this.#writeEvent(node?.name, nodeEvent, termination, topic);
    }
    const result = resultOf(event, policy);
    if (result === 'unfinished') this.#writeEvent(node?.name, GIVEN_UP, termination);
    if (!result || !node || !notice) return;
    const pods = [...(this.#stoppedPods.get(node.name) ?? [])];
    webhook?.add({
      report: { termination, notice, result, pods },
      instance: this.#instanceInfoOf(termination),
    });
  };

  readonly onPodStopped = (stop: PodStop): void => {
    const names = this.#stoppedPods.get(stop.nodeName) ?? new Set();
    this.#stoppedPods.set(stop.nodeName, names.add(stop.pod.name));
    this.events?.onPod(stop);
  };

  /** A read of notices has ended. */
  onPoll(monitor: string, error?: unknown): void {
    const { health, metrics, ownNode } = this.#options;
    health.onPoll(error === undefined);
    if (error === undefined) return;
    metrics?.nth.onPollError(monitor);
    const message = `Cannot read notices (${monitor}): ${messageOf(error)}`;
    this.#writeEvent(ownNode, { type: 'Warning', reason: 'MonitorError', message }, undefined, 'notices');
  }

  /** Writes Events about long waits until aborted, and then sends what is still queued. */
  async run(signal: AbortSignal): Promise<void> {
    const { clock, webhook } = this.#options;
    while (!signal.aborted) {
      this.#tick();
      await sleep(clock, TICK_MS, signal).catch(() => {});
    }
    await Promise.all([webhook?.close(CLOSE_LIMIT_MS), this.events?.close(CLOSE_LIMIT_MS)]);
  }

  #tick(): void {
    const { agent, clock, health } = this.#options;
    health.tick();
    const views = agent.role === 'leader' ? agent.views() : [];
    const waits = new Set<string>();
    for (const view of views.filter(({ outcome }) => outcome === undefined)) {
      const keyOf = ({ kind }: { kind: string }) => `${view.instanceId} ${kind}`;
      for (const blocker of view.blockers) waits.add(keyOf(blocker));
      const lasting = view.blockers.filter((blocker) => this.#lastWaits.has(keyOf(blocker)));
      const topic = [...new Set(lasting.map(({ kind }) => kind))].toSorted().join();
      if (lasting.length > 0) this.#writeEvent(view.node?.name, waitingEvent(view, lasting), view, topic);
    }
    this.#lastWaits = waits;
    const nodes = new Set(views.map(({ node }) => node?.name));
    for (const name of this.#stoppedPods.keys()) if (!nodes.has(name)) this.#stoppedPods.delete(name);
    for (const [key, at] of this.#writtenAt)
      if (clock.monotonic() - at >= REPEAT_MS) this.#writtenAt.delete(key);
  }

  #instanceInfoOf(termination?: TerminationView): InstanceInfo {
    return { ...this.instance, ...termination?.machine.addresses };
  }

  /** An Event with a topic is left out if the node has had one on that topic within `REPEAT_MS`. */
  #writeEvent(
    node: string | undefined,
    nodeEvent: NodeEvent,
    termination?: TerminationView,
    topic?: string,
  ): void {
    const { events } = this;
    const key = `${node} ${topic}`;
    if (!events || node === undefined || this.#writtenAt.has(key)) return;
    if (topic !== undefined) this.#writtenAt.set(key, this.#options.clock.monotonic());
    events.onNode(node, nodeEvent, this.#instanceInfoOf(termination), termination);
  }
}
