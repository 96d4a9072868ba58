import type { Aws } from '../aws/calls.ts';
import type { Identity } from '../aws/identity.ts';
import type { Logger } from '../telemetry/logger.ts';
import type { AutoScaling, FindMachine } from '../termination/cloud.ts';
import type { NoticeSource } from '../termination/notice.ts';
import { systemClock as clock } from '../time/clock.ts';
import type { AgentSettings } from './agent-options.ts';

export interface Cloud {
  sources: NoticeSource[];
  findMachine: FindMachine;
  /** Absent where the agent needs no credentials. */
  aws?: Aws;
  autoScaling?: AutoScaling;
  /** The agent's own machine, where notices come from its metadata. */
  identity?: Identity;
}

/** Where notices come from. Each mode loads only its own code. */
export function openCloud(settings: AgentSettings, log: Logger, signal: AbortSignal): Promise<Cloud> {
  const { mode } = settings;
  return mode.source === 'queue'
    ? openQueue(mode.queueUrl, settings, log)
    : openMetadata(settings, log, signal);
}

async function openQueue(url: string, settings: AgentSettings, log: Logger): Promise<Cloud> {
  const { parseQueueUrl, regionFor } = await import('../aws/queue-url.ts');
  const { createAws } = await import('../aws/client.ts');
  const { awsAutoScaling } = await import('../notices/auto-scaling.ts');
  const { ec2Machines } = await import('../notices/machines.ts');
  const { queueSource } = await import('../notices/queue.ts');
  const queue = parseQueueUrl(url);
  const aws = createAws({
    clock,
    region: regionFor(queue, settings.aws.region),
    endpoint: settings.aws.endpoint,
  });
  const visibilityMs = settings.queue.visibilityTimeoutMs;
  return {
    aws,
    // Even a message that is only looked at is hidden from the real agent for a while.
    sources: settings.dryRun ? [] : [queueSource({ aws, queue, clock, log, visibilityMs })],
    findMachine: ec2Machines(aws, settings.queue.managedTag),
    autoScaling: awsAutoScaling(aws, queue),
  };
}

async function openMetadata(settings: AgentSettings, log: Logger, signal: AbortSignal): Promise<Cloud> {
  const { MetadataClient } = await import('../aws/metadata.ts');
  const { readIdentity } = await import('../aws/identity.ts');
  const { metadataSource, ownMachine } = await import('../notices/metadata.ts');
  const { url, spot, maintenance, scaleIn } = settings.metadata;
  const metadata = new MetadataClient({ clock, url });
  const identity = await readIdentity(metadata, signal);
  const watch = { spot, maintenance, scaleIn, rebalance: true };
  const cloud = {
    identity,
    sources: [metadataSource({ metadata, instanceId: identity.instanceId, clock, log, watch })],
    findMachine: ownMachine(identity),
  };
  if (settings.mode.host === 'kubernetes' && settings.hold.hookNames.length === 0) return cloud;
  const { createAws } = await import('../aws/client.ts');
  const { awsAutoScaling } = await import('../notices/auto-scaling.ts');
  const aws = createAws({
    clock,
    region: settings.aws.region ?? identity.region,
    endpoint: settings.aws.endpoint,
  });
  return { ...cloud, aws, autoScaling: awsAutoScaling(aws) };
}
