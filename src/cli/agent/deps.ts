import type { Announcer } from '../../announce/announcer.ts';
import type { Cloud } from '../../core/cloud.ts';
import type { Host } from '../../core/host.ts';
import type { Cloud as AwsAccess } from '../../doctor/setup.ts';
import type { Balancers } from '../../hosts/kubernetes/drain/traffic/targets.ts';
import type { Leadership } from '../../hosts/kubernetes/leadership.ts';
import type { Logger } from '../../lib/telemetry/logger.ts';
import type { Connection } from '../kubernetes.ts';
import type { AgentSettings } from '../../agent/settings.ts';

/** What every part of the agent is built from. */
export interface Deps {
  settings: AgentSettings;
  log: Logger;
  announcer: Announcer;
  signal: AbortSignal;
}

/** A cloud that has been reached. The host is opened next, and then the cloud's adapter. */
export interface CloudAccess {
  /** As in src/clouds/provider-ids.ts. */
  id: string;
  /** The agent's own machine, where notices come from its metadata. */
  instanceId?: string;
  /** How Nomad knows that machine. */
  nomadAttribute?: [name: string, value: string];
  /** For Kubernetes nodes that are targets of the cloud's load balancers. */
  balancers?(): Promise<Balancers>;
  adapter(host: Host): Promise<Cloud>;
  /** Present if the agent calls AWS, and so has IAM permissions to check. */
  iam?: AwsAccess;
}

export interface OpenHost {
  host: Host;
  /** On Kubernetes. This client writes whether or not the agent leads, and the namespace is the Lease's. */
  cluster?: Connection;
  /** Where agents share the work through a Lease. */
  leadership?: Leadership;
}
