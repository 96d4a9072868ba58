import { serveAws } from '../fakes/aws/server.ts';
import { AwsStandIn } from '../fakes/aws/stand-in.ts';
import { systemClock } from '../../src/lib/time/clock.ts';
import { startLastcall, until } from '../support/processes.ts';

/** An AWS stand-in with one group of these instances and one hook, for as long as the test lasts. */
export async function cloudOf(instanceIds, { hook, ...group }, { onTestFinished }) {
  const cloud = new AwsStandIn(systemClock);
  const aws = await serveAws(cloud);
  cloud.groups.add({ name: 'workers', hooks: [{ name: 'drain', timeoutMs: 60_000, ...hook }], ...group });
  for (const id of instanceIds) cloud.groups.addInstance('workers', { id });
  const agents = [];
  onTestFinished(async () => {
    await Promise.all(agents.map((agent) => agent.stop()));
    await aws.close();
  });
  const eventually = (probe) =>
    until(probe, { what: () => `${probe}:\n${agents.at(-1).stderr.slice(-4000)}` });
  return {
    cloud,
    aws,
    eventually,
    async startAgent(args, env) {
      agents.push(
        startLastcall(['agent', '--group-poll-interval', '300ms', ...args], { env: { ...aws.env, ...env } }),
      );
      await agents.at(-1).said('started');
      return agents.at(-1);
    },
    /** Resolves to the lifecycle action once it has ended. */
    settled: () => eventually(() => cloud.hooks.actions.find(({ outcome }) => outcome)),
    /** Waits for that many heartbeats more. */
    heartbeats(count) {
      const sent = () => cloud.hooks.actions[0]?.heartbeats.length ?? 0;
      const wanted = sent() + count;
      return eventually(() => sent() >= wanted);
    },
  };
}
