import type * as Generated from '@kubernetes/client-node';

/** A generated type as JSON carries it: times are RFC 3339 text. */
export type Wire<T> = T extends Date ? string : T extends object ? { [K in keyof T]: Wire<T[K]> } : T;

export type Labels = Readonly<Record<string, string>>;
export type OwnerReference = Wire<Generated.V1OwnerReference>;
export type LabelSelector = Wire<Generated.V1LabelSelector>;
export type DeleteOptions = Wire<Generated.V1DeleteOptions>;
export type Status = Wire<Generated.V1Status>;

/** The server fills these in on everything that it stores. */
export type Metadata = Wire<Generated.V1ObjectMeta> & { name: string; uid: string; resourceVersion: string };

export interface StoredObject {
  metadata: Metadata;
}

/** An object as the server returns it. */
export type Stored<T> = Omit<Wire<T>, 'metadata'> & StoredObject;

export type Pod = Stored<Generated.V1Pod>;
export type Node = Stored<Generated.V1Node>;
export type Job = Stored<Generated.V1Job>;
export type Lease = Stored<Generated.V1Lease>;
export type DisruptionBudget = Stored<Generated.V1PodDisruptionBudget>;

export interface Taint {
  key: string;
  value?: string;
  effect: string;
}

export interface Page<T> {
  metadata: { resourceVersion: string; continue?: string };
  /** Some servers write an empty list as `null`. Items of built-in kinds have no `kind` or `apiVersion`. */
  items: T[] | null;
}

export interface ObjectName {
  name: string;
  namespace?: string;
}

/** `namespace/name`, or the name alone outside namespaces. */
export function keyOf({ name, namespace }: ObjectName): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** The owner that manages the object. */
export function controllerOf(object: {
  metadata?: { ownerReferences?: OwnerReference[] };
}): OwnerReference | undefined {
  return object.metadata?.ownerReferences?.find((owner) => owner.controller === true);
}
