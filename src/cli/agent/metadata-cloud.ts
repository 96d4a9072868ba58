// Azure and Compute Engine, which are read from the machine's own metadata. Each loads only its own code.
import type { MetadataCloud, MetadataCloudOptions } from '../../clouds/metadata/cloud.ts';
import type { Host } from '../../core/host.ts';
import { noticesIn } from '../../core/record.ts';
import { sinceBoot } from '../../hosts/command/boot.ts';
import { metadataServer } from '../../lib/http/metadata-server.ts';
import { bootTime } from '../../lib/time/boot-time.ts';
import { systemClock as clock } from '../../lib/time/clock.ts';
import type { CloudAccess, Deps } from './deps.ts';
import type { AgentSettings } from '../../agent/settings.ts';

export async function openMetadataCloud({ settings, log, announcer, signal }: Deps): Promise<CloudAccess> {
  let host: Host | undefined;
  const recorded = () => [...(host?.nodes() ?? [])].flatMap(noticesIn);
  const onPoll = (monitor: string, error?: unknown) => announcer.onPoll(monitor, error);
  const cloud = await reachMetadataCloud(settings, { log, recorded, onPoll }, signal);
  const { machine, monitor, sources } = cloud;
  announcer.instance = { ...machine, monitor };
  return {
    id: settings.cloud ?? '',
    instanceId: machine.instanceId,
    nomadAttribute: machine.nomadAttribute,
    adapter(opened) {
      host = opened;
      const forPlainVm = sources.map((source) => sinceBoot(source, bootTime(clock), log));
      return Promise.resolve({ ...cloud, sources: settings.mode.host === 'command' ? forPlainVm : sources });
    },
  };
}

/** Reads the machine's identity, and nothing else yet. */
export async function reachMetadataCloud(
  { cloud, metadata }: AgentSettings,
  agent: Pick<MetadataCloudOptions, 'log' | 'recorded' | 'onPoll'>,
  signal: AbortSignal,
): Promise<MetadataCloud> {
  const switches = { spot: metadata.spot, maintenance: metadata.maintenance, 'scale-in': metadata.scaleIn };
  const wanted = new Set((['spot', 'maintenance', 'scale-in'] as const).filter((kind) => switches[kind]));
  const server = metadataServer(clock, metadata.url);
  const options = { ...agent, ...metadata, clock, server, wanted, bootedAt: bootTime(clock) };
  if (cloud === 'azure') return (await import('../../clouds/azure/cloud.ts')).openAzure(options, signal);
  return (await import('../../clouds/gcp/cloud.ts')).openGcp(options, signal);
}
