// Each cloud's notices from instance metadata, read from its stand-in on a fake clock.
import { metadataSource } from '../../../src/clouds/aws/notices/metadata.ts';
import { ScheduledEvents } from '../../../src/clouds/azure/events.ts';
import { AzureMetadata } from '../../../src/clouds/azure/metadata.ts';
import { gcpItems } from '../../../src/clouds/gcp/items.ts';
import { GcpMetadata } from '../../../src/clouds/gcp/metadata.ts';
import { watchMetadata } from '../../../src/clouds/metadata/watch.ts';
import { AwsStandIn } from '../../fakes/aws/stand-in.ts';
import { MINUTE, SECOND } from '../../../src/lib/time/duration.ts';
import { childScope } from '../../../src/lib/time/wait.ts';
import { AzureStandIn } from '../../fakes/azure.ts';
import { GcpStandIn } from '../../fakes/gcp.ts';
import { SimulatedClock } from '../../simulation/clock.ts';
import { recordingLogger } from '../../support/logger.ts';

const ALL = new Set(['spot', 'scale-in', 'maintenance']);

/** `describe` gives the stand-in, the VM, its source and what can befall it. `run` starts an agent's source. */
function scene(describe) {
  const clock = new SimulatedClock();
  const [log, delivered, dispositions, failures] = [recordingLogger(clock), [], [], []];
  const { source, ...cloud } = describe(clock);
  const deliver = async (notice) => delivered.push(notice) && (dispositions.shift() ?? 'recorded');
  async function run(more) {
    const scope = childScope(new AbortController().signal);
    const ended = source({ instanceId: cloud.vm, clock, log, wanted: ALL, bootedAt: 0, failures, ...more })(
      deliver,
      scope.signal,
    );
    await clock.advance(0);
    return () => scope.abort() ?? ended;
  }
  const logged = () => log.entries.map(({ msg }) => msg);
  return { ...cloud, clock, logged, delivered, dispositions, failures, run };
}

const watching = (items, options) =>
  watchMetadata(items, { ...options, onPoll: (_, error) => error && options.failures.push(error) });

export const awsScene = () =>
  scene((clock) => {
    const cloud = new AwsStandIn(clock);
    cloud.metadata.tokens = 'optional';
    const [vm, neighbour] = [cloud.ec2.add(), cloud.ec2.add()];
    let isDown = false;
    const read = async (path) => {
      if (isDown) throw new Error('HTTP 500');
      return cloud.metadata.answer({ instanceId: vm, method: 'GET', path: `/latest/${path}`, headers: {} })
        .body;
    };
    const watch = { spot: true, maintenance: true };
    return {
      vm,
      neighbour,
      source: (options) =>
        metadataSource({
          ...options,
          metadata: { read },
          watch,
          onPoll: (error) => error && options.failures.push(error),
        }),
      preempt: (id) => cloud.ec2.interrupt(id, { noticeMs: 30 * SECOND }),
      maintain(id) {
        const event = cloud.ec2.scheduleMaintenance([id], { start: clock.now() + 60 * MINUTE });
        return () => cloud.ec2.endMaintenance(event, 'vanished');
      },
      outage() {
        isDown = true;
        return () => (isDown = false);
      },
    };
  });

export const azureScene = () =>
  scene((clock) => {
    const cloud = new AzureStandIn(clock);
    const [vm, neighbour] = [cloud.addVm(), cloud.addVm()];
    const metadata = new AzureMetadata(cloud.serverOf(vm));
    return {
      cloud,
      metadata,
      vm,
      neighbour,
      source: (options) => watching(() => [new ScheduledEvents({ ...options, metadata })], options),
      preempt: (name) => cloud.schedule('Preempt', name),
      maintain(name) {
        const event = cloud.schedule('Reboot', name);
        return () => cloud.end(event);
      },
      outage: () => cloud.fail(vm, { status: 500 }),
    };
  });

export const gcpScene = (settings) =>
  scene((clock) => {
    const cloud = new GcpStandIn(clock);
    const [vm, neighbour] = [cloud.addVm(settings), cloud.addVm()];
    const metadata = new GcpMetadata(cloud.serverOf(vm));
    return {
      cloud,
      metadata,
      vm,
      neighbour,
      source: (options) =>
        watching(() => gcpItems({ spotNoticeMs: 30 * SECOND, ...options, metadata }), options),
      preempt: (name) => cloud.preempt(name),
      maintain: (name) => cloud.stopForMaintenance(name),
      outage: () => cloud.fail(vm, { status: 500 }),
    };
  });
