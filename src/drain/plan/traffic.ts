import { PLATFORM_DELAYS } from '../../budget/figures.ts';
import { keyOf } from '../../kubernetes/objects.ts';
import { lastMoment } from '../../termination/last-moment.ts';
import { formatDuration, MINUTE, SECOND } from '../../time/duration.ts';
import { placeKey } from '../cluster/exclusion.ts';
import type { NodeFacts } from '../cluster/facts.ts';
import { localServicesOf } from './local-traffic.ts';
import { servesElsewhere } from './siblings.ts';
import type { Sighting, Target, TrafficAction } from './sighting.ts';
import { readingWait, type DrainState, type Wait } from './state.ts';

export interface TrafficPlan {
  actions: TrafficAction[];
  waits: Wait[];
  /** Until when new connections may arrive. `Infinity` while that is not known. */
  sendingUntil: number;
  /** The node stays in its balancers for now, because one of them has nowhere else to send. */
  needed?: boolean;
}

/** How long whoever should deregister a target is given to do so. */
export const TURN_MS = { nobody: 0, 'auto-scaling': 3 * SECOND, controller: 10 * SECOND };
/** Past its own figures, a balancer that has not let go is not going to. */
const PATIENCE_MS = 2 * MINUTE;
const NO_TRAFFIC: TrafficPlan = { actions: [], waits: [], sendingUntil: -Infinity };

/** Takes the node out of its load balancers, and waits until they have let go. */
export function planTraffic(state: DrainState): TrafficPlan {
  const { sighting, nodeName, now } = state;
  if (sighting === undefined) return NO_TRAFFIC;
  const seen = state.cluster.node(nodeName);
  const [node] = seen.items;
  if (node === undefined && seen.state !== 'loading') return NO_TRAFFIC;
  const plan =
    node === undefined || sighting.state === 'looking'
      ? looking(state, seen.problem)
      : sighting.state === 'blind'
        ? planBlind(state, sighting, node)
        : planSeen(state, sighting, node);
  const endAt = lastMoment(state.terms, 0);
  const waits = plan.waits
    .map((wait) => {
      const { until = Infinity } = wait;
      return until <= endAt ? { ...wait, until } : { ...wait, until: endAt, givesUp: true };
    })
    .filter(({ until }) => now < until);
  // No pod waits for a balancer that the node itself has stopped waiting for.
  return { ...plan, waits, sendingUntil: waits.length > 0 ? plan.sendingUntil : -Infinity };
}

function looking({ nodeName }: DrainState, problem?: string): TrafficPlan {
  const wait = readingWait(`node ${nodeName}`, 'its load balancers', {
    state: 'loading',
    items: [],
    problem,
  });
  return { actions: [], waits: [wait], sendingUntil: Infinity };
}

function planSeen(state: DrainState, sighting: Sighting, node: NodeFacts): TrafficPlan {
  // Auto Scaling replaces an instance that has left one of its group's own balancers.
  const targets = sighting.targets.filter(
    (each) => state.terms.machineGoing || each.deregisteredBy !== 'auto-scaling',
  );
  const registered = targets.filter((target) => target.state === 'registered');
  const exclusion = sighting.exclusion ?? node.exclusion;
  const leaving = targets.filter((target) => exclusion !== undefined || target.state !== 'registered');
  const waits = leaving.flatMap((target) => targetWait(state, sighting, target, exclusion?.at));
  const sendingUntil = Math.max(...targets.map((target) => sendsUntil(target)));

  const needing = sighting.lastHealthyIn.filter((name) => registered.some((target) => target.name === name));
  const longestMs = Math.max(0, ...registered.map(({ propagationMs }) => propagationMs));
  const held = exclusion
    ? []
    : lastHealthyWaits(
        state,
        needing.map((name) => `load balancer ${name}`),
        longestMs,
      );
  if (held.length > 0) return { actions: [], waits: [...held, ...waits], sendingUntil, needed: true };

  const recorded = new Set(exclusion?.places.map(placeKey));
  const unrecorded = registered.filter((target) => !recorded.has(placeKey(target)));
  if (unrecorded.length > 0 || (exclusion === undefined && wantsLabel(state, node))) {
    const first = excluding(state, sighting, node, unrecorded);
    return { ...first, waits: [...first.waits, ...waits], sendingUntil };
  }
  const actions = registered
    .filter(
      ({ denied, deregisteredBy }) => !denied && state.now >= (exclusion?.at ?? 0) + TURN_MS[deregisteredBy],
    )
    .map((target): TrafficAction => ({ do: 'deregister', target }));
  return { actions, waits, sendingUntil };
}

/** A Network Load Balancer opens new connections for a while even after it says that it has let go. */
function sendsUntil({ state, kind, leftAt = Infinity, propagationMs }: Target): number {
  return state === 'gone' && kind !== 'nlb' ? -Infinity : leftAt + propagationMs;
}

function targetWait({ now }: DrainState, { problem }: Sighting, target: Target, excludedAt = now): Wait[] {
  const { name, port, leftAt = now, drainMs, deregisteredBy, denied } = target;
  const wait = (reason: string, until: number): Wait[] => [
    {
      subject: `load balancer ${name}${port ? `:${port}` : ''}`,
      kind: 'load-balancer',
      reason,
      until,
      moving: true,
      givesUp: target.state !== 'gone',
    },
  ];
  if (target.state === 'gone')
    return wait('it may still open new connections to the node', sendsUntil(target));
  if (target.state === 'draining') {
    const reason = `the node's connections have ${formatDuration(drainMs)} to finish`;
    return wait(reason, Math.max(leftAt + drainMs + PATIENCE_MS, sendsUntil(target)));
  }
  if (denied && deregisteredBy === 'nobody') return [];
  const turnAt = excludedAt + TURN_MS[deregisteredBy];
  return wait(problem ?? 'the node is being deregistered', now < turnAt ? turnAt : turnAt + PATIENCE_MS);
}

/** With no word from the cloud, a node is known to be a target only by the Services of its cluster. */
function planBlind(state: DrainState, sighting: Sighting, node: NodeFacts): TrafficPlan {
  const exclusion = sighting.exclusion ?? node.exclusion;
  const services = state.cluster.nodeBalancers();
  if (services.state === 'loading') return looking(state, services.problem);
  const isTarget = services.items.length > 0 && (exclusion?.labelled ?? !node.excluded);
  const delayMs = PLATFORM_DELAYS[node.platform].ms;
  if (exclusion === undefined) {
    const held = isTarget ? lastHealthyWaits(state, servedOnlyHere(state), delayMs) : [];
    if (held.length > 0) return { actions: [], waits: held, sendingUntil: Infinity, needed: true };
    return isTarget || wantsLabel(state, node) ? excluding(state, sighting, node, []) : NO_TRAFFIC;
  }
  if (!isTarget && exclusion.places.length === 0) return NO_TRAFFIC;
  const until = Math.min(exclusion.at, state.now) + delayMs;
  const reason = `its load balancers cannot be asked, so they are given ${formatDuration(delayMs)} to let go`;
  const wait: Wait = {
    subject: `node ${state.nodeName}`,
    kind: 'load-balancer',
    reason,
    until,
    moving: true,
  };
  return { actions: [], waits: [wait], sendingUntil: until };
}

/** Only a node with one of a Local Service's pods passes its balancer's health check. */
function servedOnlyHere(state: DrainState): string[] {
  const { cluster, nodeName } = state;
  const subjects = cluster.podsOn(nodeName).items.flatMap((pod) => {
    const services = pod.serving
      ? localServicesOf(cluster, pod).items.filter(({ balancesNodes }) => balancesNodes)
      : [];
    if (services.length === 0 || pod.family === undefined) return [];
    const covered =
      servesElsewhere(cluster, nodeName, cluster.family(pod.namespace, pod.family).items) === true;
    return covered ? [] : services.map((service) => `Service ${keyOf(service)}`);
  });
  return [...new Set(subjects)];
}

function lastHealthyWaits({ terms, now }: DrainState, subjects: string[], propagationMs: number): Wait[] {
  const until = lastMoment(terms, propagationMs);
  if (now >= until || terms.lastResort === 'now') return [];
  const reason = 'this node is its last healthy target';
  const cure = 'bring up another target; for a pod behind externalTrafficPolicy: Local, --replace-first does';
  return subjects.map((subject) => ({
    subject,
    kind: 'last-healthy-target',
    reason,
    cure,
    until,
    givesUp: true,
  }));
}

function wantsLabel({ policy }: DrainState, node: NodeFacts): boolean {
  return policy.exclusionLabel !== undefined && !node.excluded;
}

function excluding(
  state: DrainState,
  sighting: Sighting,
  node: NodeFacts,
  targets: readonly Target[],
): TrafficPlan {
  const before = sighting.exclusion ?? node.exclusion;
  const exclusion = {
    at: Math.round(state.now),
    labelled: before?.labelled ?? !node.excluded,
    places: [
      ...(before?.places ?? []),
      ...targets.map(({ kind, id, name, port }) => ({ kind, id, name, port })),
    ],
  };
  const subject = `node ${state.nodeName}`;
  const wait: Wait = sighting.problem
    ? { subject, kind: 'api-server', reason: sighting.problem }
    : { subject, kind: 'reading', reason: 'being labelled for its load balancers', moving: true };
  return { actions: [{ do: 'exclude', exclusion }], waits: [wait], sendingUntil: Infinity };
}
