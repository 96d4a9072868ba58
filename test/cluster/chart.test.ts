import { afterAll, beforeAll, expect, test } from 'vitest';
import { serveAws } from '../fakes/aws/server.ts';
import { AwsStandIn } from '../fakes/aws/stand-in.ts';
import { systemClock } from '../../src/lib/time/clock.ts';
import { BUSYBOX_IMAGE } from '../beds/real-nodes-images.ts';
import { startRealCluster } from '../beds/real-nodes.ts';
import { CHART, helm } from '../deploy/chart.ts';
import { deniedByTemplate } from '../support/policy.ts';
import { ROOT, until } from '../support/processes.ts';

const namespace = 'kube-system';
const HOOK_TIMEOUT_MS = 12_000;
const WORK_SECONDS = 20;

let cluster, cloud, aws;
beforeAll(async () => {
  cluster = await startRealCluster();
  const buildArgs = { BASE_IMAGE: await cluster.nodeImage() };
  await cluster.buildImage({
    tag: 'localhost/lastcall:test',
    dockerfile: 'deploy/Dockerfile',
    context: ROOT,
    buildArgs,
  });
  cloud = new AwsStandIn(systemClock);
  aws = await serveAws(cloud, { host: cluster.address });
  cloud.groups.add({
    name: 'workers',
    terminatingMs: 1000,
    hooks: [{ name: 'drain', target: 'queue', timeoutMs: HOOK_TIMEOUT_MS }],
  });
  for (const { instanceId } of cluster.nodes) cloud.groups.addInstance('workers', { id: instanceId });
  cloud.onDeath((id) => void cluster.nodes.find(({ instanceId }) => instanceId === id).kill());
});
afterAll(async () => {
  cloud?.close();
  await aws?.close();
  await cluster?.stop();
});

const kubectl = async (line) => cluster.kubectl(['-n', namespace, ...line.split(' ')]).exited;
const agentLogs = async () =>
  (await kubectl('logs --tail=100 --prefix -l app.kubernetes.io/name=lastcall')).stdout;

function install(release, values) {
  const common = {
    image: { repository: 'localhost/lastcall', tag: 'test', pullPolicy: 'Never' },
    extraEnv: [{ name: 'AWS_EC2_METADATA_DISABLED', value: 'true' }],
  };
  const where = ['--kubeconfig', cluster.kubeconfig, '--namespace', namespace, '--wait', '--timeout', '2m'];
  return helm(['install', release, CHART, ...where], { ...common, ...values }).catch(async (error) => {
    throw new Error(`${error.message}\n${await agentLogs()}`);
  });
}

/** A pod that takes that long to stop. */
async function startWork(name, nodeName, seconds) {
  const command = ['sh', '-c', `trap 'sleep ${seconds}; exit 0' TERM; while :; do sleep 1 & wait; done`];
  const containers = [{ name, image: BUSYBOX_IMAGE, imagePullPolicy: 'Never', command }];
  // The finalizer keeps the pod, and so its exit code, to be read.
  const metadata = { name, namespace, finalizers: ['test.invalid/keep'] };
  await cluster.create({
    kind: 'Pod',
    metadata,
    spec: { nodeName, containers, terminationGracePeriodSeconds: 60 },
  });
  const state = async () => (await cluster.get('Pod', name, namespace)).status.containerStatuses[0].state;
  await until(async () => (await state()).running);
  return async function exitCode() {
    const ended = await until(async () => (await state()).terminated);
    await cluster.patch('Pod', { name, namespace }, { metadata: { finalizers: null } });
    return ended.exitCode;
  };
}

test("the leader's own node is scaled in: no hook expires, and the drain finishes", async () => {
  await install('lastcall', {
    queueURL: cloud.queue.url,
    awsRegion: aws.env.AWS_REGION,
    awsEndpoint: aws.url,
    awsAccessKeyID: 'dummy',
    awsSecretAccessKey: 'dummy',
  });
  const holder = async () => (await cluster.get('Lease', 'lastcall', namespace)).spec.holderIdentity;
  const leader = await cluster.get('Pod', await until(holder), namespace);
  const going = cluster.nodes.find(({ name }) => name === leader.spec.nodeName);
  const exitCode = await startWork('slow', going.name, WORK_SECONDS);
  expect((await kubectl(`exec ${leader.metadata.name} -- lastcall doctor`)).code).toBe(0);

  cloud.groups.scaleIn(going.instanceId);
  expect(await exitCode()).toBe(0);
  const action = await until(() => cloud.hooks.actions.find(({ outcome }) => outcome));
  expect({ ...action, logs: await agentLogs() }).toMatchObject({
    instanceId: going.instanceId,
    outcome: 'CONTINUE',
  });
  expect(action.endedAt - action.startedAt).toBeGreaterThan(HOOK_TIMEOUT_MS);
  expect(await holder()).not.toBe(leader.metadata.name);
  // Its kubelet may lose power between reporting the pod's end and removing it.
  expect((await cluster.get('Pod', leader.metadata.name, namespace))?.status.phase).toBeOneOf([
    'Succeeded',
    undefined,
  ]);
  await until(async () =>
    /CordonAndDrain [^]*PostDrain /.test((await kubectl(`describe node ${going.name}`)).stdout),
  );
  expect(deniedByTemplate(cloud.calls)).toEqual([]);
});

test('the DaemonSet drains the other node on a spot notice, and stays to see it out', async () => {
  await helm(['uninstall', 'lastcall', '--kubeconfig', cluster.kubeconfig, '--namespace', namespace]);
  const { name, instanceId } = cluster.nodes.find(({ alive }) => alive);
  await install('per-node', {
    instanceMetadataURL: aws.metadataUrl(instanceId),
    enableProbesServer: true,
    nodeSelector: { 'kubernetes.io/hostname': name },
    gc: { enabled: true },
    budget: { enabled: true },
  });
  await until(() => cluster.get('ConfigMap', 'shutdown-budget', namespace));
  const exitCode = await startWork('quick', name, 1);
  cloud.ec2.interrupt(instanceId);
  expect(await exitCode()).toBe(0);
  await until(async () => (await kubectl('logs daemonset/per-node-lastcall')).stdout.includes('released'));
});
