// Each mode loads only its own code.
import type { Aws } from '../../clouds/aws/api/calls.ts';
import { nomadAttributeOf, readIdentity } from '../../clouds/aws/api/identity.ts';
import type { QueueAddress } from '../../clouds/aws/api/queue-url.ts';
import { UNSEEN_BALANCERS } from '../../clouds/aws/balancers/instance-unseen.ts';
import { monitorOf, QUEUE_MONITOR } from '../../compat/nth/vocabulary.ts';
import type { FindMachine } from '../../core/cloud.ts';
import type { Host } from '../../core/host.ts';
import type { NoticeSource } from '../../core/notice.ts';
import { noticesIn } from '../../core/record.ts';
import { sinceBoot } from '../../hosts/command/boot.ts';
import { bootTime } from '../../lib/time/boot-time.ts';
import { systemClock as clock } from '../../lib/time/clock.ts';
import type { CloudAccess, Deps } from './deps.ts';

interface Reached {
  /** Absent where the agent needs no credentials. */
  aws?: Aws;
  queue?: QueueAddress;
  instanceId?: string;
  findMachine: FindMachine;
  sourcesFor: (host: Host) => NoticeSource[];
}

export async function openAws(deps: Deps): Promise<CloudAccess> {
  const { settings, log, signal } = deps;
  const { mode, policy, dryRun } = settings;
  const reaching = mode.source === 'queue' ? openQueue(mode.queueUrl, deps) : openMetadata(deps);
  const { aws, queue, instanceId, findMachine, sourcesFor } = await reaching;
  return {
    id: 'aws',
    instanceId,
    nomadAttribute: instanceId === undefined ? undefined : nomadAttributeOf(instanceId),
    async balancers() {
      if (!aws) return UNSEEN_BALANCERS;
      const { InstanceBalancers } = await import('../../clouds/aws/balancers/instance.ts');
      return new InstanceBalancers({ aws, clock, log, signal });
    },
    async adapter(host) {
      if (!aws) return { name: 'AWS', sources: sourcesFor(host), findMachine };
      const { AwsCloud } = await import('../../clouds/aws/cloud.ts');
      const { awsAutoScaling } = await import('../../clouds/aws/hold/auto-scaling-api.ts');
      const { dryRunAutoScaling } = await import('../../clouds/aws/hold/auto-scaling.ts');
      const real = awsAutoScaling(aws, queue);
      const autoScaling = dryRun ? dryRunAutoScaling(real, log) : real;
      const context = { clock, log, policy, host, findMachine, autoScaling, ownInstanceId: instanceId };
      return new AwsCloud(context, sourcesFor(host), signal);
    },
    iam: aws && { aws, queue },
  };
}

async function openQueue(url: string, { settings, log, announcer, signal }: Deps): Promise<Reached> {
  const { createAws } = await import('../../clouds/aws/api/client.ts');
  const { parseQueueUrl, regionFor } = await import('../../clouds/aws/api/queue-url.ts');
  const { ec2Machines, taggedMachines } = await import('../../clouds/aws/machines.ts');
  const { queueSource } = await import('../../clouds/aws/notices/queue.ts');
  const { managedTag, visibilityTimeoutMs } = settings.queue;
  const queue = parseQueueUrl(url);
  const aws = createAws({
    clock,
    region: regionFor(queue, settings.aws.region),
    endpoint: settings.aws.endpoint,
  });
  announcer.instance = { accountId: queue.account, region: aws.region };
  const source = queueSource({
    aws,
    queue,
    clock,
    log,
    visibilityMs: visibilityTimeoutMs,
    count: (outcome) => announcer.metrics?.own.onMessage(outcome),
    onPoll: (error) => announcer.onPoll(QUEUE_MONITOR, error),
  });
  if (managedTag !== undefined)
    void announcer.metrics?.nth.countTagged(() => taggedMachines(aws, managedTag, signal), {
      clock,
      log,
      signal,
    });
  // A dry run reads no message, since that would hide it from the real agent for a while.
  const sourcesFor = () => (settings.dryRun ? [] : [source]);
  return { aws, queue, findMachine: ec2Machines(aws, managedTag), sourcesFor };
}

async function openMetadata({ settings, log, announcer, signal }: Deps): Promise<Reached> {
  const { MetadataClient } = await import('../../clouds/aws/api/metadata.ts');
  const { metadataSource, ownMachine } = await import('../../clouds/aws/notices/metadata.ts');
  const { url, tries, ...watched } = settings.metadata;
  const metadata = new MetadataClient({ clock, url, tries });
  const identity = await readIdentity(metadata, signal);
  const { instanceId } = identity;
  announcer.instance = identity;
  const sourcesFor = (host: Host) => {
    const source = metadataSource({
      metadata,
      clock,
      log,
      instanceId,
      recorded: () => [...host.nodes()].flatMap(noticesIn),
      watch: { ...watched, rebalance: true },
      onPoll(error, item) {
        const kind = item === 'scaleIn' ? 'scale-in' : item;
        announcer.onPoll(monitorOf({ source: 'metadata', kind }), error);
      },
    });
    return [settings.mode.host === 'command' ? sinceBoot(source, bootTime(clock), log) : source];
  };
  const reached = { instanceId, sourcesFor, findMachine: ownMachine(identity) };
  if (settings.mode.host !== 'command' && settings.policy.hookNames.length === 0) return reached;
  const { createAws } = await import('../../clouds/aws/api/client.ts');
  const { region = identity.region, endpoint } = settings.aws;
  return { ...reached, aws: createAws({ clock, region, endpoint }) };
}
