import { SECOND } from '../../lib/time/duration.ts';
import { GUARD_LABEL } from './annotations.ts';
import { guardDelay, type GuardDelay } from './guard-delay.ts';
import type { Linked } from './links.ts';
import { withInjectedProxies } from './meshes.ts';
import type { Workload } from './model.ts';
import { NO_HOOK } from './prestop.ts';
import { stopOf, type PodStop } from './stop.ts';

/** `guard` leaves it alone, whatever its labels. */
export const UNGUARDED_NAMESPACE = 'kube-system';

/** A workload's pods as they will run, once the webhooks of its mesh and of `guard` have changed them. */
export interface AdmittedPod {
  pod: Workload;
  stop: PodStop;
  /** Set if `guard` adds a sleep. */
  addedDelay?: GuardDelay;
}

/** Applies those webhooks to the linked workload, or to a changed copy of it. */
export function admit(workload: Workload, linked: Linked): AdmittedPod {
  const { namespace, services, trafficIndex, settingsOf } = linked;
  const meshed = withInjectedProxies(workload, namespace);
  const stop = stopOf(meshed, settingsOf);
  const addedDelay = isGuarded(linked) ? guardDelay(meshed, stop, services, trafficIndex) : undefined;
  if (!addedDelay?.seconds) return { pod: meshed, stop };

  const hook = { ...NO_HOOK, sleepMs: addedDelay.seconds * SECOND, source: "lastcall guard's preStop" };
  const pod = {
    ...meshed,
    graceMs: { ...meshed.graceMs, value: addedDelay.graceSeconds * SECOND },
    containers: meshed.containers.map((it) =>
      addedDelay.containers.includes(it.name) ? { ...it, hook } : it,
    ),
  };
  return { pod, stop: stopOf(pod, settingsOf), addedDelay };
}

export function isGuarded({ namespace }: Linked): boolean {
  return namespace?.labels[GUARD_LABEL] === 'enabled' && namespace.name !== UNGUARDED_NAMESPACE;
}
