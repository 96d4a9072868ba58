import { awsOver } from '../../../src/clouds/aws/api/client.ts';
import { parseQueueUrl } from '../../../src/clouds/aws/api/queue-url.ts';
import { AwsCloud } from '../../../src/clouds/aws/cloud.ts';
import { awsAutoScaling } from '../../../src/clouds/aws/hold/auto-scaling-api.ts';
import { ec2Machines } from '../../../src/clouds/aws/machines.ts';
import { queueSource } from '../../../src/clouds/aws/notices/queue.ts';
import { DEFAULT_AWS_POLICY as policy } from '../../../src/clouds/aws/policy.ts';
import { MANAGED_TAG } from '../../fakes/aws/ec2.ts';
import { REGION } from '../../fakes/aws/world.ts';
import { MINUTE } from '../../../src/lib/time/duration.ts';
import { createWorld } from '../../simulation/world.ts';
import { cloudContract } from '../contract.ts';

cloudContract('AWS', ({ log }) => {
  const world = createWorld();
  const { clock, cloud, actionOf } = world;
  cloud.groups.add({ name: 'workers', hooks: [{ name: 'drain', target: 'queue' }] });
  const machine = world.addMachine({ joins: false });
  const aws = awsOver(clock, REGION, (...call) => cloud.handle(...call));
  const queue = parseQueueUrl(cloud.queue.url);
  const host = { nodes: () => [], node: () => undefined };
  const services = { findMachine: ec2Machines(aws, MANAGED_TAG), autoScaling: awsAutoScaling(aws, queue) };
  return {
    clock,
    instanceId: machine.id,
    open: (signal) =>
      new AwsCloud(
        { clock, log, policy, host, ...services },
        [queueSource({ aws, queue, clock, log })],
        signal,
      ),
    announce: () => cloud.groups.scaleIn(machine.id),
    async until(condition) {
      if (!(await world.runUntil(condition, 2 * MINUTE))) throw new Error(`waited in vain for ${condition}`);
    },
    isWaiting: () => actionOf(machine).outcome === undefined,
  };
});
