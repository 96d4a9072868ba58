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

type GuardLine = NodeEvent & { reason: GuardEvent };

const normal = (reason: GuardEvent, message: string): GuardLine => ({ type: 'Normal', reason, message });
const warning = (reason: GuardEvent, message: string): GuardLine => ({ type: 'Warning', reason, message });

/** Says what was done and why, in an Event on the pod and in the log. It speaks only of what the cluster shows. */
export class Narrator {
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
      this.#say(
        pod,
        warning(
          'ShutdownDelayMissing',
          `${message}: the guard was skipped, another webhook broke the sleep, or its Service came later`,
        ),
      );
    } else if (added !== undefined) {
      this.#say(pod, normal('ShutdownDelayAdded', `Added a preStop sleep of ${added}, since ${why}`));
    }
  }

  readonly onStep = (step: Step, workloadName: string): void => {
    const line = lineFor(step, workloadName);
    if (line) this.#say(step.pod, line);
  };

  close(): Promise<void> {
    return this.#events.close(2 * SECOND);
  }

  #say({ name, namespace, uid }: DrainPod, line: GuardLine): void {
    const level = line.type === 'Warning' ? 'warn' : line.reason === 'ShutdownDelayAdded' ? 'debug' : 'info';
    this.#connection.log[level]({ pod: keyOf({ name, namespace }) }, line.message);
    this.#events.notePod({ name, namespace, uid }, line);
    this.#onEvent(line.reason);
  }
}

function lineFor(step: Step, workloadName: string): GuardLine | undefined {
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
      return step.news?.kind === 'expired'
        ? warning('HoldExpired', `Its eviction is no longer held, though ${step.news.reason}`)
        : normal('EvictionHeld', `Its eviction is held, because ${step.news?.reason}`);
    default:
      return undefined;
  }
}
