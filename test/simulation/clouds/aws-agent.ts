import { awsOver } from '../../../src/clouds/aws/api/client.ts';
import { parseQueueUrl } from '../../../src/clouds/aws/api/queue-url.ts';
import { MANAGED_TAG } from '../../fakes/aws/ec2.ts';
import { isoSeconds, REGION } from '../../fakes/aws/world.ts';
import { awsAutoScaling } from '../../../src/clouds/aws/hold/auto-scaling-api.ts';
import { ec2Machines } from '../../../src/clouds/aws/machines.ts';
import { queueSource } from '../../../src/clouds/aws/notices/queue.ts';
import { Leadership } from '../../../src/hosts/kubernetes/leadership.ts';
import { AwsCloud } from '../../../src/clouds/aws/cloud.ts';
import { DEFAULT_AWS_POLICY } from '../../../src/clouds/aws/policy.ts';
import { metadataSource, ownMachine } from '../../../src/clouds/aws/notices/metadata.ts';
import { sleep } from '../../../src/lib/time/wait.ts';

/** The agent reads the queue or, given a `machine`, that machine's metadata. */
export function connectToAws(world, { name, machine, leaseMs, ...parts }) {
  const { client, leadership, cloud, sources } = machine
    ? metadataMode(world, machine, parts)
    : queueMode(world, { identity: name, durationMs: leaseMs }, parts);
  const open = (context, signal) =>
    machine ? { name: 'AWS', sources, ...cloud } : new AwsCloud({ ...context, ...cloud }, sources, signal);
  return { client, leadership, open, policy: DEFAULT_AWS_POLICY };
}

function queueMode({ cloud }, election, { clock, log, connections, client }) {
  const aws = awsOver(clock, REGION, connections.cloud.toAws(cloud));
  const queue = parseQueueUrl(cloud.queue.url);
  const lease = { name: 'lastcall', namespace: 'default' };
  const leadership = new Leadership({ client, clock, log, lease, ...election });
  return {
    leadership,
    client: leadership.client,
    cloud: { findMachine: ec2Machines(aws, MANAGED_TAG), autoScaling: awsAutoScaling(aws, queue) },
    sources: [queueSource({ aws, queue, clock, log })],
  };
}

/** It watches for a spot notice alone, and a read waits until there is news, which spares the cost of polling. */
function metadataMode({ cloud }, { id: instanceId }, { clock, log, client }) {
  const instance = cloud.ec2.instances.get(instanceId);
  let told = false;
  const read = async (_, signal) => {
    while (told || !instance.spot) await sleep(clock, told ? 60_000 : 1000, signal);
    told = true;
    return JSON.stringify({ action: instance.spot.action, time: isoSeconds(instance.spot.time) });
  };
  return {
    client,
    cloud: { findMachine: ownMachine({ instanceId, startedAt: instance.launchedAt }) },
    sources: [metadataSource({ metadata: { read }, instanceId, clock, log, watch: { spot: true } })],
  };
}
