// How fast notices are taken in. AWS is the stand-in, on loopback and in this process.
import { setTimeout as sleep } from 'node:timers/promises';
import { createAws } from '../src/clouds/aws/api/client.ts';
import { MetadataClient } from '../src/clouds/aws/api/metadata.ts';
import { parseQueueUrl } from '../src/clouds/aws/api/queue-url.ts';
import { serveAws } from '../test/fakes/aws/server.ts';
import { AwsStandIn } from '../test/fakes/aws/stand-in.ts';
import { awsAutoScaling } from '../src/clouds/aws/hold/auto-scaling-api.ts';
import { metadataSource } from '../src/clouds/aws/notices/metadata.ts';
import { queueSource } from '../src/clouds/aws/notices/queue.ts';
import { systemClock as clock } from '../src/lib/time/clock.ts';
import { childScope } from '../src/lib/time/wait.ts';
import { recordingLogger } from '../test/support/logger.ts';
import { median, printTable } from './support/measure.ts';

const ROUND_TRIP_MS = 20;
const SPOT_MACHINES = 60;
const log = recordingLogger(clock);
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const ms = (value) => `${Math.round(value)} ms`;

async function withCloud(work) {
  const cloud = new AwsStandIn(clock);
  const server = await serveAws(cloud);
  const scope = childScope(new AbortController().signal);
  const aws = createAws({ clock, region: cloud.aws.region, endpoint: server.url });
  try {
    return await work({ cloud, server, aws, signal: scope.signal });
  } finally {
    scope.abort();
    await server.close();
  }
}

async function medianOf(runs, work) {
  const results = [];
  for (let run = 0; run < runs; run++) results.push(await withCloud(work));
  return median(results);
}

/** From the wave's arrival at an idle reader until its last message is in hand. */
function timeWave(count, read) {
  return medianOf(3, async ({ cloud, aws, signal }) => {
    const call = (...args) => aws.call(...args).finally(() => sleep(ROUND_TRIP_MS));
    let left = count;
    const taken = new Promise((resolve) => {
      const onMessage = () => --left === 0 && resolve(performance.now());
      void read({ region: aws.region, call }, parseQueueUrl(cloud.queue.url), onMessage, signal);
    });
    await sleep(300);
    for (const id of times(count, () => cloud.ec2.add())) cloud.ec2.interrupt(id);
    const sentAt = performance.now();
    return (await taken) - sentAt;
  });
}

function readWithSource(aws, queue, onMessage, signal) {
  return queueSource({ aws, queue, clock, log })(async () => (onMessage(), 'recorded'), signal);
}

async function readWithOnePoll(aws, queue, onMessage, signal) {
  const input = { QueueUrl: queue.url, MaxNumberOfMessages: 10, WaitTimeSeconds: 20 };
  while (!signal.aborted) {
    const { Messages = [] } = await aws.call('sqs:ReceiveMessage', input, signal).catch(() => ({}));
    Messages.forEach(onMessage);
  }
}

async function timeSpotNotices({ cloud, server, signal }) {
  const delays = times(SPOT_MACHINES, async () => {
    const instanceId = cloud.ec2.add();
    const metadata = new MetadataClient({ clock, url: server.metadataUrl(instanceId) });
    const source = metadataSource({ metadata, instanceId, clock, log, watch: { spot: true } });
    const seen = new Promise((resolve) => void source(async () => resolve(performance.now()), signal));
    await sleep(1000 + Math.random() * 3000);
    const sentAt = performance.now();
    cloud.ec2.interrupt(instanceId);
    return (await seen) - sentAt;
  });
  return median(await Promise.all(delays));
}

async function timePoll(instances) {
  return withCloud(async ({ cloud, aws, signal }) => {
    const names = times(50, (index) => `group-${index}`);
    for (const name of names) cloud.groups.add({ name });
    times(instances, (index) => cloud.groups.addInstance(names[index % names.length]));
    const results = [];
    for (let run = 0; run < 5; run++) {
      const startedAt = performance.now();
      await awsAutoScaling(aws).groups(names, signal);
      results.push(performance.now() - startedAt);
    }
    return `${ms(median(results))}, ${cloud.calls.length / results.length} call`;
  });
}

export default async function benchmark() {
  const rows = [];
  for (const [count, target] of [
    [200, 'under 1 s'],
    [2000, ''],
  ]) {
    const [ours, plain] = [await timeWave(count, readWithSource), await timeWave(count, readWithOnePoll)];
    const measured = `${ms(ours)}; one poll that only receives: ${ms(plain)}`;
    rows.push({ Work: `take in ${count} messages`, Measured: measured, Target: target });
  }
  const spot = `median ${ms(await withCloud(timeSpotNotices))}`;
  rows.push({ Work: 'see a spot notice in instance metadata', Measured: spot, Target: 'about 300 ms' });
  for (const count of [1000, 10_000]) {
    rows.push({
      Work: `poll ${count} instances in 50 groups`,
      Measured: await timePoll(count),
      Target: '1 call',
    });
  }
  printTable(rows);
  console.log(
    `The stand-in's own work is included, and each queue call is given a round trip of ${ROUND_TRIP_MS} ms.`,
  );
}
