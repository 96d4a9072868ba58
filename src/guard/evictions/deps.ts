import type { Connection } from '../../hosts/kubernetes/drain/cluster/feed.ts';
import type { Cluster } from '../cluster.ts';
import type { Holds } from './holds.ts';
import type { InFlight } from './in-flight.ts';
import type { Step } from './steps.ts';

/** A `standby` writes down the holds that it has made, and nothing else. */
export type Role = 'leader' | 'standby' | 'backing-out' | 'paused';

/** What judging an eviction and moving a pod share. */
export interface Deps extends Connection {
  cluster: Cluster;
  inFlight: InFlight;
  holds: Holds;
  ownNamespace?: string;
  role: () => Role;
  /** Told of each step that has been taken, and of each new kind of wait. */
  onStep: (step: Step, workloadName: string) => void;
}
