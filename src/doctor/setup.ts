import type { AgentSettings } from '../agent/settings.ts';
import type { Aws } from '../clouds/aws/api/calls.ts';
import type { QueueAddress } from '../clouds/aws/api/queue-url.ts';
import type { Client } from '../lib/kubernetes/client.ts';

export interface Cluster {
  client: Client;
  /** The namespace of the Lease. */
  namespace: string;
  /** Whose permissions to ask about, if not the client's own. */
  serviceAccount?: { namespace: string; name: string };
}

export interface Cloud {
  aws: Aws;
  queue?: QueueAddress;
}

/** The agent has been told to read a queue or hold a hook. */
export function needsAws({ mode, policy }: AgentSettings): boolean {
  return mode.source === 'queue' || policy.hookNames.length > 0;
}

/** A plain VM also holds its group's only hook without --hook-name, if it has credentials. */
export function usesAws(settings: AgentSettings): boolean {
  return needsAws(settings) || (settings.mode.host === 'command' && (settings.cloud ?? 'aws') === 'aws');
}
