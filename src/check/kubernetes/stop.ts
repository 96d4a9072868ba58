import { given, totalMs, type Figure } from '../../budget/figure.ts';
import { highest } from '../collections.ts';
import type { Waits } from '../own-waits.ts';
import type { Container, TextMap, Workload } from './model.ts';
import { NO_HOOK, type Hook } from './prestop.ts';
import { helperKind, waitsOf, type HelperKind } from './waits.ts';

export interface ContainerStop extends Waits {
  container: Container;
  hook: Hook;
  helper: HelperKind | undefined;
  signalAtMs: number;
  /** It exits no sooner than this when every known wait runs its length. */
  endMs: number;
  /** The waits that add up to `endMs`, its own last. */
  parts: Figure[];
}

export interface PodStop {
  /** The ordinary containers, then the native sidecars in the order in which they stop. */
  containers: ContainerStop[];
  endMs: number;
  parts: Figure[];
}

/**
 * How the kubelet stops a pod, were there no grace period. All preStop hooks start at once. An ordinary container
 * gets SIGTERM when its hook ends. Native sidecars wait for all of those to exit, then go last to first.
 */
export function stopOf(workload: Workload, settingsOf: (container: Container) => TextMap): PodStop {
  const stop = (container: Container, before: Figure[]): ContainerStop => {
    const hook = container.hook ?? NO_HOOK;
    const { delay, timeouts, openEnded } = waitsOf(container, workload, settingsOf(container));
    const untilSignal =
      hook.sleepMs > totalMs(before) ? [given(hook.sleepMs, hook.source ?? 'preStop')] : before;
    const own = [...(delay ? [delay] : []), ...(timeouts ?? [])];
    const of = workload.containers.length > 1 ? ` of ${container.name}` : '';
    const label = (part: Figure) =>
      of === '' || before.includes(part) ? part : { ...part, source: part.source + of };
    const parts = [...untilSignal, ...own].filter(({ ms }) => ms > 0).map(label);
    const helper = helperKind(container, workload);
    return {
      delay,
      timeouts,
      openEnded,
      container,
      hook,
      helper,
      signalAtMs: totalMs(untilSignal),
      endMs: totalMs(parts),
      parts,
    };
  };
  const containers = workload.containers.filter((it) => !it.nativeSidecar).map((it) => stop(it, []));
  let parts = highest(containers, ({ endMs }) => endMs)?.parts ?? [];
  for (const sidecar of workload.containers.filter((it) => it.nativeSidecar).toReversed()) {
    const next = stop(sidecar, parts);
    containers.push(next);
    parts = next.parts;
  }
  return { containers, endMs: totalMs(parts), parts };
}

/** The containers that the pod is for. */
export function applicationsOf({ containers }: PodStop): ContainerStop[] {
  return containers.filter(({ helper, container }) => !helper && !container.nativeSidecar);
}

/** How long a container goes on accepting requests after its pod is deleted. */
export const servingMs = ({ signalAtMs, delay }: ContainerStop): number => signalAtMs + (delay?.ms ?? 0);

/** The proxies and log shippers that stop while the slowest application still runs. */
export function earlyHelpers(stop: PodStop): { helper: ContainerStop; application: ContainerStop }[] {
  const application = highest(applicationsOf(stop), ({ endMs }) => endMs);
  if (!application || application.endMs === Infinity) return [];
  return stop.containers.flatMap((helper) => {
    const { container, hook, openEnded } = helper;
    if (!helper.helper || container.nativeSidecar || hook.openEnded || hook.delayUnknown || openEnded)
      return [];
    // A proxy that is only finishing its open connections is of no more use for new ones.
    const helpsUntilMs = helper.helper === 'proxy' ? servingMs(helper) : helper.endMs;
    return helpsUntilMs < application.endMs ? { helper, application } : [];
  });
}

/** Whether every wait of the applications is known. */
export function isKnown(stop: PodStop): boolean {
  const bounded = stop.containers.every(({ hook, openEnded }) => !hook.openEnded && !openEnded);
  return bounded && applicationsOf(stop).some(({ timeouts }) => timeouts !== undefined);
}
