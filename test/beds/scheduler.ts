import { PODS } from '../../src/lib/kubernetes/resources.ts';
import { until } from '../support/processes.ts';
import { pod } from './kubelet-workloads.ts';

/** Waits until the scheduler has seen that a node is cordoned, which it has once it refuses a pod for it. */
export async function schedulerSeesCordon({ client, create }, node) {
  const call = { signal: new AbortController().signal };
  const podSpec = { nodeSelector: { 'kubernetes.io/hostname': node } };
  for (let tries = 0, isBound = true; isBound; tries++) {
    const probe = { name: `${node}-probe-${tries}`, namespace: 'default' };
    await create(pod({ ...probe, podSpec }));
    await until(async () => {
      const { spec, status } = await client.get(PODS, probe, call);
      isBound = spec.nodeName !== undefined;
      return isBound || status.conditions?.some(({ reason }) => reason === 'Unschedulable');
    });
    await client.delete(PODS, { ...probe, gracePeriodSeconds: 0 }, call);
  }
}
