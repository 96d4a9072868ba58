import { PLATFORM_DELAYS } from '../../../../budget/figures.ts';
import { keyOf } from '../../../../lib/kubernetes/objects.ts';
import { formatDuration } from '../../../../lib/time/duration.ts';
import type { NodeFacts } from '../cluster/facts.ts';
import { localServicesOf } from './local-traffic.ts';
import { servesElsewhere } from './siblings.ts';
import type { LoadBalancerState } from './load-balancer-state.ts';
import type { DrainState, Wait } from './state.ts';
import {
  excluding,
  lastHealthyWaits,
  looking,
  NO_TRAFFIC,
  wantsLabel,
  type TrafficPlan,
} from './traffic-plan.ts';

/** With no word from the cloud, a node is known to be a target only by the Services of its cluster. */
export function planBlind(state: DrainState, loadBalancers: LoadBalancerState, node: NodeFacts): TrafficPlan {
  const exclusion = loadBalancers.exclusion ?? node.exclusion;
  const services = state.cluster.nodeBalancers();
  if (services.state === 'loading') return looking(state, services.problem);
  const isTarget = services.items.length > 0 && (exclusion?.labelled ?? !node.excluded);
  const delayMs = PLATFORM_DELAYS[node.platform].ms;
  if (exclusion === undefined) {
    const held = isTarget ? lastHealthyWaits(state, servedOnlyHere(state), delayMs) : [];
    if (held.length > 0) return { actions: [], waits: held, sendingUntil: Infinity, needed: true };
    return isTarget || wantsLabel(state, node) ? excluding(state, loadBalancers, node, []) : NO_TRAFFIC;
  }
  if (!isTarget && exclusion.places.length === 0) return NO_TRAFFIC;
  const until = Math.min(exclusion.at, state.now) + delayMs;
  const reason = `its load balancers cannot be queried, so they are given ${formatDuration(delayMs)} to stop sending`;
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
    if (services.length === 0 || pod.ownerUid === undefined) return [];
    const covered =
      servesElsewhere(cluster, nodeName, cluster.podsOf(pod.namespace, pod.ownerUid).items) === true;
    return covered ? [] : services.map((service) => `Service ${keyOf(service)}`);
  });
  return [...new Set(subjects)];
}
