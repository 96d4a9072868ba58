import { describe, expect, test } from 'vitest';
import { parseSelector } from '../../src/lib/kubernetes/selector.ts';
import {
  awsService,
  CAPACITY,
  checked,
  deployment,
  nodePool,
  PROBED,
  runs,
  sleeps,
  takes,
} from './inputs.ts';

const ERROR = ['error grace-outlasts-node'];
const WARNING = ['warning grace-outlasts-node'];

const slow = (options?) => deployment({ grace: 900, ...options });
const selecting = (nodeSelector) => slow({ pod: { nodeSelector } });
const tool = (image, container) =>
  deployment({ name: 'tool', app: { image: `example/${image}:1`, ...container } });
const withEnv = (env) => ({ env: Object.entries(env).map(([name, value]) => ({ name, value })) });
const requiring = (operator, ...values) => ({ requirements: [{ key: CAPACITY, operator, values }] });
const offering = (...values) => requiring('In', ...values);

describe('limits from flags', () => {
  test.each([
    ['none', slow(), {}, []],
    ['a deadline', slow(), { nodeDeadlineMs: 600_000 }, ERROR],
    ['a deadline that is just long enough', slow(), { nodeDeadlineMs: 900_000 }, []],
    ['spot', slow(), { spot: [] }, ERROR],
    ['spot, for other pods', slow(), { spot: parseSelector('app=batch') }, []],
    ['spot, by node selector', selecting({ pool: 'cheap' }), { spot: parseSelector('pool=cheap') }, ERROR],
    ['spot, for a pod that keeps off it', selecting({ [CAPACITY]: 'on-demand' }), { spot: [] }, []],
    [
      'spot, when the known waits fit',
      slow({ app: sleeps(5), annotations: takes('20s') }),
      { spot: [] },
      WARNING,
    ],
    ['spot, for a DaemonSet', slow({ kind: 'DaemonSet' }), { spot: [] }, WARNING],
    [
      "GKE's share of the notice",
      deployment({ grace: 20, pod: { nodeSelector: { 'cloud.google.com/gke-spot': 'true' } } }),
      {},
      ERROR,
    ],
    ["GCP's shorter notice", deployment({ grace: 60 }), { spot: [], platform: 'gcp' }, ERROR],
    ['a hook with heartbeats', slow(), { hookTimeoutMs: 300_000 }, []],
    ['a hook with none', slow(), { hookTimeoutMs: 300_000, heartbeat: false }, ERROR],
  ])('%s', async (_, workload, settings, expected) => {
    expect((await checked([workload], settings)).verdicts).toEqual(expected);
  });

  test('heartbeats have a ceiling', async () => {
    const threeHours = [deployment({ grace: 10_800 })];
    expect((await checked(threeHours, { hookTimeoutMs: 300_000 })).verdicts).toEqual([]);
    expect((await checked(threeHours, { hookTimeoutMs: 60_000 })).said).toContain(
      "only 6000s (100 times the hook's 60s",
    );
  });

  test('with no limit, the summary says so', async () => {
    expect((await checked([slow()])).unknown).toContain('how long the machine keeps running');
    expect((await checked([slow()], { spot: [] })).unknown).not.toContain(
      'how long the machine keeps running',
    );
  });
});

describe('limits in the input', () => {
  const autoscaler = (...args) => tool('cluster-autoscaler', { command: ['./cluster-autoscaler', ...args] });
  const tainted = { terminationGracePeriod: '1m', taints: [{ key: 'gpu', effect: 'NoSchedule' }] };

  test.each([
    ['a pod that asks for spot', [selecting({ 'eks.amazonaws.com/capacityType': 'SPOT' })], ERROR],
    ["cluster-autoscaler's default", [slow(), autoscaler()], WARNING],
    ['its flag', [slow(), autoscaler('--max-graceful-termination-sec=300')], ERROR],
    ['its flag, raised', [slow(), autoscaler('--max-graceful-termination-sec', '900')], []],
    [
      'a pod that it never evicts',
      [slow({ annotations: { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' } }), autoscaler()],
      [],
    ],
    ["a NodePool's period", [slow(), nodePool('a', { terminationGracePeriod: '10m' })], ERROR],
    [
      'one NodePool of two',
      [slow(), nodePool('a', { terminationGracePeriod: '10m' }), nodePool('b', {})],
      WARNING,
    ],
    [
      'a NodePool that the pod avoids',
      [
        selecting({ 'karpenter.sh/nodepool': 'b' }),
        nodePool('a', { terminationGracePeriod: '1m' }),
        nodePool('b', offering('on-demand')),
      ],
      [],
    ],
    ['a NodePool whose taint keeps it out', [slow(), nodePool('a', tainted)], []],
    [
      'the same, tolerated',
      [slow({ pod: { tolerations: [{ key: 'gpu', operator: 'Exists' }] } }), nodePool('a', tainted)],
      ERROR,
    ],
    ['a NodePool of spot machines', [slow(), nodePool('a', offering('spot'))], ERROR],
    ['a NodePool of both kinds', [slow(), nodePool('a', offering('spot', 'on-demand'))], WARNING],
    ['a NodePool that names no capacity type', [slow(), nodePool('a')], WARNING],
    [
      'one that rules out only on-demand',
      [slow(), nodePool('a', requiring('NotIn', 'on-demand', 'reserved'))],
      ERROR,
    ],
    ['one that takes any', [slow(), nodePool('a', requiring('Exists'))], WARNING],
    ['one that rules out spot', [slow(), nodePool('a', requiring('NotIn', 'spot'))], []],
    ['a pod that keeps off spot in such a pool', [selecting({ [CAPACITY]: 'on-demand' }), nodePool('a')], []],
    [
      "a pool of Azure's, with its shorter notice",
      [deployment({ grace: 60 }), nodePool('a', { nodeClassRef: { kind: 'AKSNodeClass' } })],
      WARNING,
    ],
    [
      'a pool that gives a label any value',
      [selecting({ team: 'shop' }), nodePool('a', { requirements: [{ key: 'team', operator: 'Exists' }] })],
      WARNING,
    ],
    [
      "a handler's grace period for every pod",
      [slow(), tool('aws-node-termination-handler', withEnv({ POD_TERMINATION_GRACE_PERIOD: '60' }))],
      ERROR,
    ],
    [
      'the same under its deprecated name',
      [slow(), tool('aws-node-termination-handler', withEnv({ GRACE_PERIOD: '60' }))],
      ERROR,
    ],
    [
      'the same, off',
      [slow(), tool('aws-node-termination-handler', withEnv({ POD_TERMINATION_GRACE_PERIOD: '-1' }))],
      [],
    ],
  ])('%s', async (_, objects, expected) => {
    expect((await checked(objects)).verdicts).toEqual(expected);
  });

  const handler = (env) =>
    tool('aws-node-termination-handler', withEnv({ ENABLE_SQS_TERMINATION_DRAINING: 'true', ...env }));
  const agent = (...args) =>
    tool('lastcall', { args: ['agent', '--queue-url=https://queue.example/1/q', ...args] });
  const stack =
    'Resources:\n  Hook:\n    Properties:\n      AutoScalingGroupName: !Ref Group\n      LifecycleTransition: autoscaling:EC2_INSTANCE_TERMINATING\n      HeartbeatTimeout: 300\n';

  test.each([
    ['a handler that sends no heartbeats', handler({}), ERROR],
    ['one that does', handler({ HEARTBEAT_INTERVAL: '60' }), []],
    [
      'one that sends them too late',
      handler({ HEARTBEAT_INTERVAL: '300' }),
      [...ERROR, 'error heartbeat-too-slow'],
    ],
    [
      'one that gives up its drain first',
      handler({ HEARTBEAT_INTERVAL: '200' }),
      [...ERROR, 'warning heartbeat-too-slow'],
    ],
    ["lastcall's agent", agent(), []],
    ['the agent with a cap', agent('--heartbeat-until', '5m'), ERROR],
    ['the agent with no heartbeats', agent('--no-heartbeat'), ERROR],
    ["the same in Go's syntax", agent('-no-heartbeat', '-dry-run=false'), ERROR],
  ])('a hook of 300 s and %s', async (_, holder, expected) => {
    expect((await checked({ 'app.yaml': [slow(), holder], 'stack.yaml': stack })).verdicts).toEqual(expected);
  });
});

describe('the fix', () => {
  const app = {
    image: 'ingress-nginx/controller:v1',
    args: ['/nginx-ingress-controller'],
    ...PROBED,
    ...runs('/wait-shutdown'),
  };
  const behindNlb = [
    deployment({ grace: 300, app }),
    awsService({ type: 'external', 'nlb-target-type': 'ip' }),
  ];

  test.each([
    ['nothing is known of its nodes', {}],
    ['it runs on spot', { spot: [] }],
  ])('gives ingress-nginx behind an NLB one grace period when %s', async (_, settings) => {
    const { said } = await checked(behindNlb, settings);
    expect(new Set(said.match(/(?<=terminationGracePeriodSeconds: )\d+/g))).toEqual(new Set(['384']));
  });

  test('does not patch in a delay that would use up a spot notice', async () => {
    expect((await checked([...behindNlb, nodePool('a')])).patches()).toEqual({
      text: '',
      leftOut: ['no patch for Deployment/web in app.yaml: first keep it off spot machines'],
    });
  });

  test('shortens a grace period only if the application is known to need less', async () => {
    expect((await checked([slow()], { spot: [] })).said).not.toContain('terminationGracePeriodSeconds');
    expect((await checked([slow({ annotations: takes('20s') })], { spot: [] })).said).toContain(
      'Set terminationGracePeriodSeconds: 120.',
    );
  });
});
