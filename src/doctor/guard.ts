import { groupBy } from '../lib/collections/group-by.ts';
import { TrafficIndex } from '../check/kubernetes/traffic/traffic-index.ts';
import { guardedNodeOf } from '../guard/node.ts';
import { lackedDelay } from '../guard/pods/add-delay.ts';
import { obstacleToSleep, serverVersionOf } from '../guard/pods/sleep-support.ts';
import { listTraffic, noteNode } from '../guard/pods/traffic.ts';
import { probe, type Reach } from '../guard/probe.ts';
import { HOOKS, type Hook } from '../guard/review.ts';
import { GUARD_ENABLED, GUARD_LABEL, isGuarded } from '../guard/scope.ts';
import type { Client } from '../lib/kubernetes/client.ts';
import { controllerOf, keyOf, type Pod, type StoredObject } from '../lib/kubernetes/objects.ts';
import { isFinished } from '../lib/kubernetes/pods.ts';
import { NAMESPACES, NODES, PODS } from '../lib/kubernetes/resources.ts';
import type { Examination } from './examination.ts';
import { listSome, shellWord, type Finding } from './finding.ts';

const LOSSES: Record<Hook, string> = {
  pods: 'new pods get no shutdown delay',
  evictions: 'evictions pass unguarded',
};

/** Unless the guard is `expected`, there are no findings if no namespace has its label or they cannot be listed. */
export async function examineGuard(exam: Examination, client: Client, expected: boolean): Promise<void> {
  const { signal } = exam;
  const list = () => client.list(NAMESPACES, { labelSelector: GUARD_LABEL }, { signal });
  const labelled = await (expected ? exam.read('namespaces', list) : list().catch(() => undefined));
  if (labelled === undefined) return;
  exam.add(labelFindings(labelled, expected));
  const namespaces = labelled.filter(({ metadata }) => isGuarded(metadata) && !metadata.deletionTimestamp);
  const names = namespaces.map(({ metadata }) => metadata.name);
  if (names.length === 0) return;

  for (const hook of HOOKS) {
    const reaches = await exam.read(`guard of ${hook}`, () =>
      Promise.all(names.map(async (name) => ({ name, reach: await probe(client, hook, name, signal) }))),
    );
    const failed = (reaches ?? []).filter(({ reach }) => reach !== 'reached');
    for (const [reach, group] of groupBy(failed, (each) => each.reach)) {
      const affected = group.map(({ name }) => name);
      exam.add(reachFinding(hook, reach as Reach, affected));
    }
  }
  await exam.collect('shutdown delays', () => delayFindings(client, names, signal));
}

function labelFindings(labelled: StoredObject[], expected: boolean): Finding[] {
  const fix = (name: string) =>
    `kubectl label --overwrite namespace ${shellWord(name)} ${GUARD_LABEL}=${GUARD_ENABLED}`;
  const finding = { rule: 'guard-label', severity: 'warning' } as const;
  if (labelled.length === 0 && expected) {
    return [
      { ...finding, object: 'namespaces', message: `none has the label ${GUARD_LABEL}`, fix: fix('NAME') },
    ];
  }
  return labelled.flatMap(({ metadata: { name, labels } }) => {
    const value = labels?.[GUARD_LABEL] ?? '';
    if (value === GUARD_ENABLED || /^(disabled|false|off|no)$/i.test(value)) return [];
    const message = `its label ${GUARD_LABEL} is "${value}", and only "${GUARD_ENABLED}" turns the guard on`;
    return { ...finding, object: `namespace ${name}`, message, fix: fix(name) };
  });
}

function reachFinding(hook: Hook, reach: Reach, namespaces: string[]): Finding {
  const finding = { rule: 'guard-skipped', severity: 'error', object: `guard of ${hook}` } as const;
  const loss = `so ${LOSSES[hook]} in ${listSome(namespaces)}`;
  if (reach === 'not-ready') {
    return {
      ...finding,
      message: `the guard has not read the cluster yet, ${loss}`,
      fix: "read the guard's log",
    };
  }
  return {
    ...finding,
    message: `a dry-run request did not reach the guard, ${loss}`,
    fix:
      'check that its pods are Ready, that its certificate is valid and that the API server can reach its port. ' +
      'It never guards its own namespace',
  };
}

/** One finding for each workload, however many of its pods lack their delay. */
async function delayFindings(client: Client, namespaces: string[], signal: AbortSignal): Promise<Finding[]> {
  const traffic = new TrafficIndex();
  const nodes = (await client.list(NODES, {}, { signal })).map(guardedNodeOf);
  const obstacle = obstacleToSleep(
    await serverVersionOf(client, signal),
    nodes.find((node) => node.predatesSleep)?.name,
  );
  if (obstacle !== undefined) {
    const fix = 'upgrade, or give the pods a preStop hook of their own';
    const message = `it adds no shutdown delay: ${obstacle}`;
    return [{ rule: 'guard-no-sleep', severity: 'warning', object: 'guard of pods', message, fix }];
  }
  for (const node of nodes) noteNode(traffic, node.name, node);
  await listTraffic(client, traffic, signal);

  const lacking: { owner: Owner; name: string; seconds: number }[] = [];
  for (const namespace of namespaces) {
    for await (const { items } of client.pages(PODS, { namespace }, { signal })) {
      for (const pod of items ?? []) {
        const { name, deletionTimestamp } = pod.metadata;
        const seconds =
          deletionTimestamp || isFinished(pod) ? 0 : lackedDelay(pod, namespace, traffic)?.seconds;
        if (seconds) lacking.push({ owner: ownerOf(pod), name, seconds });
      }
    }
  }
  const byOwner = groupBy(lacking, ({ owner }) => `${owner.kind} ${keyOf(owner)}`);
  return [...byOwner].map(([object, pods]) => ({
    rule: 'missing-delay',
    severity: 'warning',
    object,
    message: `${listSome(pods.map(({ name }) => name))} started without a shutdown delay of ${pods[0]?.seconds}s`,
    fix: restartOf(pods[0]?.owner),
  }));
}

interface Owner {
  kind: string;
  name: string;
  namespace: string;
}

function ownerOf(pod: Pod): Owner {
  const { namespace = '', labels } = pod.metadata;
  const { kind, name } = controllerOf(pod) ?? { kind: 'Pod', name: pod.metadata.name };
  const suffix = `-${labels?.['pod-template-hash']}`;
  const ofDeployment = kind === 'ReplicaSet' && name.endsWith(suffix);
  return ofDeployment
    ? { kind: 'Deployment', name: name.slice(0, -suffix.length), namespace }
    : { kind, name, namespace };
}

function restartOf(owner: Owner | undefined): string {
  if (!owner || !['Deployment', 'StatefulSet', 'DaemonSet'].includes(owner.kind)) {
    return 'replace the pods at a quiet time';
  }
  const target = shellWord(`${owner.kind.toLowerCase()}/${owner.name}`);
  return `at a quiet time, run kubectl rollout restart -n ${owner.namespace} ${target}`;
}
