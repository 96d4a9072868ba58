import { messageOf } from '../lib/errors/errors.ts';
import { ApiError, refusedWith } from '../lib/kubernetes/api-error.ts';
import type { Client, Draft } from '../lib/kubernetes/client.ts';
import type { ObjectName } from '../lib/kubernetes/objects.ts';
import { resource } from '../lib/kubernetes/resources.ts';
import type { Logger } from '../lib/telemetry/logger.ts';
import type { TerminationView } from '../core/events.ts';
import type { Clock } from '../lib/time/clock.ts';
import { MINUTE } from '../lib/time/duration.ts';
import { Outbox } from './outbox.ts';
import type { NodeEvent } from '../compat/nth/node-events.ts';
import type { PodStop, InstanceInfo } from '../compat/nth/vocabulary.ts';

const EVENTS = resource('v1', 'events');
const LONGEST_MESSAGE = 1024;
const LONGEST_NAME = 230;
const WARNING_INTERVAL_MS = 10 * MINUTE;

export interface EventOptions {
  client: Client;
  clock: Clock;
  log: Logger;
  /** The node that the agent runs on. */
  host?: string;
  /** The source of the Events, if not aws-node-termination-handler. */
  component?: string;
  annotations: Readonly<Record<string, string>>;
}

interface Subject extends ObjectName {
  kind: 'Node' | 'Pod';
  uid: string;
}

export class KubernetesEvents {
  readonly #options: EventOptions;
  /** One for each, so that a wave of evictions cannot crowd out the nodes' Events. */
  readonly #outboxes: Record<Subject['kind'], Outbox<Draft<ObjectName>>>;
  #serial = 0n;
  #warnedAt = -Infinity;

  constructor(options: EventOptions) {
    this.#options = options;
    const outbox = () =>
      new Outbox<Draft<ObjectName>>(options.clock, {
        send: (event, signal) => options.client.create(EVENTS, event, { signal }),
        pauseAfter: (error) =>
          error instanceof ApiError && error.status < 500 && error.status !== 429 ? undefined : 0,
        onSettled: (_event, error) => this.#warn(error),
      });
    this.#outboxes = { Node: outbox(), Pod: outbox() };
  }

  onNode(name: string, nodeEvent: NodeEvent, instance: InstanceInfo, termination?: TerminationView): void {
    const known = Object.entries({
      'account-id': instance.accountId,
      'availability-zone': termination?.machine.zone,
      'instance-id': termination?.instanceId,
      'instance-life-cycle': instance.lifeCycle,
      'instance-type': termination?.machine.instanceType,
      'local-hostname': instance.localHostname || name,
      'local-ipv4': instance.localIp,
      'public-hostname': instance.publicHostname,
      'public-ipv4': instance.publicIp,
      region: instance.region,
    }).filter((entry): entry is [string, string] => Boolean(entry[1]));
    // A kubelet gives the name as the UID too, and `kubectl describe node` looks for it.
    this.#write({ kind: 'Node', name, uid: name }, nodeEvent, {
      ...Object.fromEntries(known),
      ...this.#options.annotations,
    });
  }

  onPod({ nodeName, pod: { labels, ...pod }, forced }: PodStop): void {
    const nodeEvent: NodeEvent = forced
      ? {
          type: 'Warning',
          reason: 'LastResort',
          message: `Pod deleted because node ${nodeName} is about to go`,
        }
      : {
          type: 'Normal',
          reason: 'PodEviction',
          message: `Pod evicted due to node drain (node ${nodeName})`,
        };
    this.#write({ kind: 'Pod', ...pod }, nodeEvent, { node: nodeName, ...labels });
  }

  notePod(pod: Omit<Subject, 'kind'>, nodeEvent: NodeEvent): void {
    this.#write({ kind: 'Pod', ...pod }, nodeEvent, {});
  }

  async close(limitMs: number): Promise<void> {
    await Promise.all(Object.values(this.#outboxes).map((outbox) => outbox.close(limitMs)));
  }

  #write(subject: Subject, { type, reason, message }: NodeEvent, annotations: Record<string, string>): void {
    const now = this.#options.clock.now();
    const time = new Date(now).toISOString();
    // Timestamps keep whole seconds, so it is the names that keep Events in order.
    const nanoseconds = BigInt(Math.floor(now)) * 1_000_000n;
    this.#serial = nanoseconds > this.#serial ? nanoseconds : this.#serial + 1n;
    const name = `${subject.name.slice(0, LONGEST_NAME)}.${this.#serial.toString(16)}`;
    this.#outboxes[subject.kind].add({
      metadata: { name, namespace: subject.namespace ?? 'default', annotations },
      involvedObject: { apiVersion: 'v1', ...subject },
      type,
      reason,
      message: message.slice(0, LONGEST_MESSAGE),
      // Users' filters look for this name.
      source: {
        component: this.#options.component ?? 'aws-node-termination-handler',
        host: this.#options.host,
      },
      firstTimestamp: time,
      lastTimestamp: time,
      count: 1,
    });
  }

  #warn(error: unknown): void {
    const { clock, log } = this.#options;
    // An earlier try got through, or the pod's namespace is going.
    const harmless =
      refusedWith(error, 404, 409) || (refusedWith(error, 403) && error.hasCause('NamespaceTerminating'));
    if (error === undefined || harmless || clock.monotonic() - this.#warnedAt < WARNING_INTERVAL_MS) return;
    this.#warnedAt = clock.monotonic();
    log.warn(`cannot write Kubernetes Events: ${messageOf(error)}`);
  }
}
