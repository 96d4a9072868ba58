import type { DisruptionBudget, Job, Lease, Node, Pod, StoredObject } from './objects.ts';

/** A kind of object that the API serves. */
export interface Resource<T = StoredObject> {
  /** Empty for the core group. */
  group: string;
  version: string;
  plural: string;
  /** Never set: it only carries the type of the objects. */
  readonly object?: T;
}

/** Such as `resource<Stored<V1Deployment>>('apps/v1', 'deployments')`. */
export function resource<T = StoredObject>(apiVersion: string, plural: string): Resource<T> {
  const slash = apiVersion.indexOf('/');
  return { group: apiVersion.slice(0, Math.max(slash, 0)), version: apiVersion.slice(slash + 1), plural };
}

export const PODS = resource<Pod>('v1', 'pods');
export const NODES = resource<Node>('v1', 'nodes');
export const NAMESPACES: Resource = resource('v1', 'namespaces');
export const JOBS = resource<Job>('batch/v1', 'jobs');
export const LEASES = resource<Lease>('coordination.k8s.io/v1', 'leases');
export const DISRUPTION_BUDGETS = resource<DisruptionBudget>('policy/v1', 'poddisruptionbudgets');

/** `GET /version`, which every user may read. It is the only path here that holds no objects. */
export const SERVER_VERSION = resource<{ gitVersion: string }>('', 'version');
