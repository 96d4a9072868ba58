import { expect, test } from 'vitest';
import { recordingLogger } from '../../test/support/logger.ts';
import { parseAgentSettings } from '../../test/support/agent-settings.ts';
import { parseQueueUrl } from '../clouds/aws/api/queue-url.ts';
import { AwsStandIn } from '../../test/fakes/aws/stand-in.ts';
import { DeniedError } from '../lib/errors/remote.ts';
import { FakeClock } from '../../test/support/fake-clock.ts';
import { childScope } from '../lib/time/wait.ts';
import { checkPermissions } from './start-up.ts';

/** Under a policy that is confined to the groups `prod-*`. Resolves to what is logged. */
async function startUp(groups, args = []) {
  const clock = new FakeClock();
  const cloud = new AwsStandIn(clock);
  const instanceIds = groups.map((group) => {
    cloud.groups.add({ hooks: [{ name: 'drain' }], ...group });
    return cloud.groups.addInstance(group.name);
  });
  const call = async (name, input, signal) => {
    if (name.includes(':Complete') && !input.AutoScalingGroupName.startsWith('prod-'))
      throw new DeniedError(name, 'denied');
    return cloud.aws.call(name, input, signal);
  };
  const log = recordingLogger(clock);
  const settings = parseAgentSettings(['--queue-url', cloud.queue.url, ...args], {});
  const confined = { aws: { ...cloud.aws, call }, queue: parseQueueUrl(cloud.queue.url) };
  const { signal } = childScope(new AbortController().signal);
  await checkPermissions({ settings, cloud: confined, instanceIds, log }, signal);
  return log.entries.map(({ msg }) => msg);
}

test('a group without the managed tag is not tried', async () => {
  expect(await startUp([{ name: 'system', tags: {} }, { name: 'prod-web' }])).toEqual([]);
});

test('one group that the policy leaves out is named, and does not stop the agent for the others', async () => {
  expect(await startUp([{ name: 'batch' }, { name: 'prod-web' }])).toEqual([
    expect.stringContaining('in group batch, IAM denies autoscaling:CompleteLifecycleAction'),
  ]);
});

test('the agent stops if it can complete the hook of no group', async () => {
  await expect(startUp([{ name: 'batch' }, { name: 'web' }])).rejects.toThrow('no hook can be completed');
});

test('a mistyped --hook-name is told of at once, with the names that exist', async () => {
  expect(await startUp([{ name: 'prod-web' }], ['--hook-name', 'drian'])).toEqual([
    expect.stringContaining('none of its termination hooks (drain) is named drian'),
  ]);
});
