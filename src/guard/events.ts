import { KubernetesEvents } from '../announce/kubernetes-events.ts';
import type { NodeEvent } from '../compat/nth/node-events.ts';
import type { Connection } from '../hosts/kubernetes/drain/cluster/feed.ts';
import type { DrainPod } from '../hosts/kubernetes/drain/cluster/pod.ts';
import { keyOf } from '../lib/kubernetes/objects.ts';
import { SECOND } from '../lib/time/duration.ts';
import type { Step } from './evictions/steps.ts';
import type { GuardedPod } from './pod.ts';
import { ADDED_DELAY, ADDED_DELAY_REASON } from './pods/add-delay.ts';

export const GUARD_EVENTS = [
  'ShutdownDelayAdded',
  'ShutdownDelayMissing',
  'EvictionHeld',
  'ReplacementStarted',
  'Moved',
  'MoveUndone',
  'HoldExpired',
] as const;
export type GuardEvent = (typeof GUARD_EVENTS)[number];

type PodEvent = NodeEvent & { reason: GuardEvent };

const normal = (reason: GuardEvent, message: string): PodEvent => ({ type: 'Normal', reason, message });
const warning = (reason: GuardEvent, message: string): PodEvent => ({ type: 'Warning', reason, message });

/** Says what was done and why, in an Event on the pod and in the log. */
export class PodEvents {
  readonly #connection: Connection;
  readonly #events: KubernetesEvents;
  readonly #onEvent: (event: GuardEvent) => void;

  constructor(connection: Connection, onEvent: (event: GuardEvent) => void = () => {}) {
    this.#connection = connection;
    this.#events = new KubernetesEvents({ ...connection, component: 'lastcall-guard', annotations: {} });
    this.#onEvent = onEvent;
  }

  /** A pod has no name or UID while it is admitted, so its delay is told of when it appears. */
  onNewPod(pod: GuardedPod, canSleep: boolean): void {
    const { [ADDED_DELAY]: added, [ADDED_DELAY_REASON]: why } = pod.annotations;
    if (pod.missedSeconds && canSleep) {
      const message = `It needs a shutdown delay of ${pod.missedSeconds}s, but started without one`;
      this.#emit(
        pod,
        warning(
          'ShutdownDelayMissing',
          `${message}: the guard was skipped, another webhook broke the sleep, or its Service came later`,
        ),
      );
    } else if (added !== undefined) {
      this.#emit(pod, normal('ShutdownDelayAdded', `Added a preStop sleep of ${added}, since ${why}`));
    }
  }

  readonly onStep = (step: Step, workloadName: string): void => {
    const event = eventFor(step, workloadName);
    if (event) this.#emit(step.pod, event);
  };

  close(): Promise<void> {
    return this.#events.close(2 * SECOND);
  }

  #emit({ name, namespace, uid }: DrainPod, event: PodEvent): void {
    const level =
      event.type === 'Warning' ? 'warn' : event.reason === 'ShutdownDelayAdded' ? 'debug' : 'info';
    this.#connection.log[level]({ pod: keyOf({ name, namespace }) }, event.message);
    this.#events.notePod({ name, namespace, uid }, event);
    this.#onEvent(event.reason);
  }
}

function eventFor(step: Step, workloadName: string): PodEvent | undefined {
  switch (step.do) {
    case 'detach':
      return normal(
        'ReplacementStarted',
        `Detached from ${workloadName}, which starts a replacement while it serves`,
      );
    case 'evict':
      return normal('Moved', `Evicted, now that ${workloadName} can spare it`);
    case 'reattach':
      return warning('MoveUndone', `Given back to ${workloadName}, because no replacement is Ready`);
    case 'wait':
      return step.why?.kind === 'expired'
        ? warning('HoldExpired', `Its eviction is no longer held, though ${step.why.reason}`)
        : normal('EvictionHeld', `Its eviction is held, because ${step.why?.reason}`);
    default:
      return undefined;
  }
}
