import { expect, test } from 'vitest';
import { trafficObjectOf } from '../../check/kubernetes/guard-delay.ts';
import { TRAFFIC_KINDS } from '../../check/kubernetes/traffic/read.ts';
import { TrafficIndex } from '../../check/kubernetes/traffic/traffic-index.ts';
import { guardedNodeOf } from '../node.ts';
import { addDelay } from './add-delay.ts';
import { obstacleToSleep } from './sleep-support.ts';
import { noteNode } from './traffic.ts';

const PREFIX = 'service.beta.kubernetes.io/aws-load-balancer';
const SPOT = { 'karpenter.sh/capacity-type': 'spot' };

/** For a pod behind an NLB, which needs longer than a spot notice. */
function verdictFor({ spec, node, noSleep }) {
  const traffic = new TrafficIndex();
  const annotations = { [`${PREFIX}-type`]: 'external', [`${PREFIX}-nlb-target-type`]: 'ip' };
  const service = {
    metadata: { name: 'web', namespace: 'shop', annotations },
    spec: { type: 'LoadBalancer', selector: { app: 'web' }, ports: [{ port: 80 }] },
  };
  traffic.update(
    trafficObjectOf(
      TRAFFIC_KINDS.find(({ kind }) => kind === 'Service'),
      service,
    ),
  );
  if (node) noteNode(traffic, 'a', guardedNodeOf({ metadata: { name: 'a', labels: SPOT }, spec: node }));
  const pod = {
    metadata: { labels: { app: 'web' } },
    spec: { containers: [{ name: 'main', image: 'app' }], ...spec },
  };
  return addDelay(pod, { namespace: 'shop', traffic, noSleep });
}

const aws = { providerID: 'aws:///a/i-1' };

test.each([
  ['there is no spot node', {}, 129],
  ['it asks for spot nodes', { spec: { nodeSelector: SPOT } }, 90],
  ['it could land on one', { node: aws }, 90],
  ['it could land on one with a notice of 30 s', { node: { providerID: 'gce://p/z/a' } }, 5],
  [
    "it asks for GKE's, whose kubelet gives it 15 s",
    { spec: { nodeSelector: { 'cloud.google.com/gke-spot': 'true' }, terminationGracePeriodSeconds: 8 } },
    7,
  ],
  ['a taint keeps it off them', { node: { ...aws, taints: [{ key: 'spot', effect: 'NoSchedule' }] } }, 129],
  [
    'it refuses them',
    { node: aws, spec: { nodeSelector: { 'karpenter.sh/capacity-type': 'on-demand' } } },
    129,
  ],
])('the delay leaves a pod its grace period within a spot notice when %s', (_case, scene, seconds) => {
  expect(verdictFor(scene).patch[0].value).toEqual({ preStop: { sleep: { seconds } } });
});

test.each([
  ['v1.29.15-gke.100', false],
  ['v1.9.0', false],
  ['v1.30.0', true],
  ['v1.100.1+k3s1', true],
])('on an API server of %s, a sleep is added: %s', (version, added) => {
  const { patch, warnings = [] } = verdictFor({ noSleep: obstacleToSleep(version, undefined) });
  expect([patch !== undefined, warnings.join().includes(version)]).toEqual([added, !added]);
});
