import { expect, test } from 'vitest';
import { parseQueueUrl } from '../clouds/aws/api/queue-url.ts';
import { parseAgentSettings } from '../../test/support/agent-settings.ts';
import { HOUR, MINUTE } from '../lib/time/duration.ts';
import { hookFindings, tagFindings } from './groups.ts';
import { graceFinding } from './pods.ts';
import { queueFindings } from './queue.ts';

const URL = 'https://sqs.eu-west-1.amazonaws.com/1/q';
const setupWith = (args = []) => parseAgentSettings(['--queue-url', URL].concat(args), {});
const hook = {
  name: 'drain',
  transition: 'terminate',
  timeoutMs: 5 * MINUTE,
  globalTimeoutMs: 500 * MINUTE,
  target: 'none',
};

test.each([
  [{}, []],
  [{ MessageRetentionPeriod: '3600' }, ['queue-retention']],
  [{ KmsMasterKeyId: 'alias/aws/sqs' }, ['queue-key']],
  [{ Policy: undefined }, ['queue-policy']],
  [{ RedrivePolicy: '{"deadLetterTargetArn":"arn:1","maxReceiveCount":"5"}' }, ['queue-redrive']],
  [{ RedrivePolicy: '{"maxReceiveCount":1000}' }, []],
  [{ FifoQueue: 'true' }, ['queue-fifo']],
])('a queue with %j', (attributes, rules) => {
  const sound = { MessageRetentionPeriod: '7200', Policy: '{}' };
  expect(
    queueFindings(parseQueueUrl(URL), Object.assign(sound, attributes), 2 * HOUR).map(({ rule }) => rule),
  ).toEqual(rules);
});

test('a missing tag is only a warning where something else may drain the node', () => {
  const groups = ['workers', '', 'eks-system-0ec2b1c4-1111-2222-3333-444455556666'];
  const severities = groups.map((group) => tagFindings(group, [{ instanceId: 'i-1' }], 'ours')[0].severity);
  expect(severities).toEqual(['error', 'warning', 'warning']);
});

test('a hook that sends to a topic is in doubt until it is named', () => {
  const hooks = [{ ...hook, target: 'topic' }];
  expect(hookFindings('g', hooks, setupWith())).toMatchObject([{ rule: 'hook-unproven' }]);
  expect(hookFindings('g', hooks, setupWith(['--hook-name', 'drain']))).toEqual([]);
});

test("EKS's own hook is never suggested, and naming it is an error", () => {
  const eks = { ...hook, name: 'Terminate-LC-Hook', target: 'eks' };
  const rules = (hooks, args) => hookFindings('g', hooks, setupWith(args)).map(({ rule }) => rule);
  expect(JSON.stringify(hookFindings('g', [eks], setupWith()))).not.toContain(eks.name);
  expect(rules([eks])).toEqual(['no-hook']);
  expect(rules([eks, { ...hook, name: 'lastcall' }])).toEqual([]);
  expect(rules([eks], ['--hook-name', eks.name])).toEqual(['hook-of-eks']);
});

test.for([
  [30_000, [], false, undefined],
  [30_001, [], false, '--heartbeat-timeout 304'],
  [600, ['--no-heartbeat'], false, 'leave --no-heartbeat out'],
  [600, [], true, 'allow autoscaling:RecordLifecycleActionHeartbeat'],
  [3600, ['--heartbeat-until', '30m'], false, 'raise --heartbeat-until'],
  [200_000, [], false, 'over 48h'],
  [200_000, ['--pod-termination-grace-period', '60'], false, undefined],
])('a grace period of %i s under %j', ([seconds, args, heartbeatsDenied, cure]) => {
  const pod = { metadata: { name: 'p' }, spec: { terminationGracePeriodSeconds: seconds } };
  const fix = graceFinding(pod, { group: 'g', hook, heartbeatsDenied }, setupWith(args))?.fix;
  expect(fix?.slice(-cure?.length)).toBe(cure);
});
