import type { Platform } from '../../budget/platform.ts';
import type { Taint } from '../../lib/kubernetes/objects.ts';
import { tolerates } from '../../lib/kubernetes/pods.ts';
import { matches, type Selector } from '../../lib/kubernetes/selector.ts';
import type { Placement, Pool } from './model.ts';

export const KARPENTER_POOL = 'karpenter.sh/nodepool';
export const KARPENTER_CAPACITY = 'karpenter.sh/capacity-type';

/** The node labels that mark a spot machine, and whose notice it gets if the label tells. */
const SPOT_LABELS: [key: string, value: string, platform?: Platform][] = [
  [KARPENTER_CAPACITY, 'spot'],
  ['eks.amazonaws.com/capacityType', 'SPOT', 'aws'],
  ['node.kubernetes.io/lifecycle', 'spot'],
  ['cloud.google.com/gke-spot', 'true', 'gcp'],
  ['cloud.google.com/gke-preemptible', 'true', 'gcp'],
  ['kubernetes.azure.com/scalesetpriority', 'spot', 'azure'],
];
const WELL_KNOWN = /(?:kubernetes\.io|karpenter\.[\w.]+|k8s\.aws)\//;

export interface Spot {
  /** There is no other kind of machine to be had. */
  only: boolean;
  platform?: Platform;
}

export function spotOfPool({ labels }: Pool): Spot | undefined {
  const found = SPOT_LABELS.find(([key, value]) => labels.get(key)?.includes(value));
  if (!found) return undefined;
  const [key, , platform] = found;
  return { only: labels.get(key)?.length === 1, platform };
}

/** A NodePool may make other machines too, which a pod that keeps off spot can still use. */
export function spotPartOf(pool: Pool): Pool {
  return pool.open ? { ...pool, labels: new Map(pool.labels).set(KARPENTER_CAPACITY, ['spot']) } : pool;
}

/** Whether the pod asks for spot machines and nothing else. */
export function demandedSpot({ terms }: Placement): Spot | undefined {
  const demand = SPOT_LABELS.find(([key, value]) =>
    terms.every((term) =>
      term.some((it) => it.key === key && it.operator === 'In' && it.values?.join() === value),
    ),
  );
  return demand && { only: true, platform: demand[2] };
}

export function refusesSpot({ terms }: Placement): boolean {
  const refuses = (requirement: Selector[number]) =>
    SPOT_LABELS.some(([key, value]) => requirement.key === key && !matches([requirement], { [key]: value }));
  return terms.every((term) => term.some(refuses));
}

export function mayRunOn(placement: Placement, pool: Pool): boolean {
  const { labels, open, taints, requirements = [] } = pool;
  const canHold = (requirement: Selector[number]) => {
    const { key } = requirement;
    const values = labels.get(key);
    if (values) return values.some((value) => matches([requirement], { [key]: value }));
    const ofPool = requirements.filter((it) => it.key === key);
    if (ofPool.length === 0) return (open && WELL_KNOWN.test(key)) || matches([requirement], {});
    // The pool gives the label any value that it has not ruled out.
    const wanted = requirement.operator === 'In' ? requirement.values : undefined;
    return wanted?.some((value) => matches(ofPool, { [key]: value })) ?? true;
  };
  const tolerated = (taint: Taint) => taint.effect === 'PreferNoSchedule' || tolerates(placement, taint);
  return taints.every(tolerated) && placement.terms.some((term) => term.every(canHold));
}
