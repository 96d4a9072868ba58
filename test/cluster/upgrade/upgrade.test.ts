// Helm changes the release while n1 is held for a scale-in, and its one pod of a service is being replaced first.
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import manifest from '../../../package.json' with { type: 'json' };
import { isReady } from '../../../src/lib/kubernetes/pods.ts';
import { systemClock } from '../../../src/lib/time/clock.ts';
import { startRealCluster } from '../../beds/real-nodes.ts';
import { CHART, helm } from '../../deploy/chart.ts';
import { serveAws } from '../../fakes/aws/server.ts';
import { AwsStandIn } from '../../fakes/aws/stand-in.ts';
import { post, startLoad } from '../../support/load.ts';
import { ROOT, scratchFolder, until } from '../../support/processes.ts';
import { NODE_PORT, SERVICES } from '../scale-in-workloads.ts';
import { RELEASE, RELEASE_FOLDER } from './release.ts';
import { api, ingress, report } from './workloads.ts';

const PATIENCE = { timeoutMs: 120_000, everyMs: 250 };
/** The least that the docs advise. */
const HOOK_TIMEOUT_MS = 60_000;
const REPOSITORY = 'localhost/lastcall';
const AGENTS = 'app.kubernetes.io/name=lastcall,app.kubernetes.io/component in (deployment,daemonset)';

let cluster, image, cloud, aws, cues;
afterAll(() => cluster?.stop());
beforeAll(async () => {
  cluster = await startRealCluster();
  image = await cluster.nodeImage();
  for (const [version, context] of [
    [RELEASE.version, RELEASE_FOLDER],
    [manifest.version, ROOT],
  ]) {
    const dockerfile = join(context, 'deploy/Dockerfile');
    const buildArgs = { BASE_IMAGE: image };
    await cluster.buildImage({ tag: `${REPOSITORY}:${version}`, dockerfile, context, buildArgs });
  }
  await cluster.createAll([...SERVICES, ingress({ image })]);
});

beforeEach(async () => {
  cloud = new AwsStandIn(systemClock);
  aws = await serveAws(cloud, { host: cluster.address });
  const hooks = [{ name: 'lastcall', timeoutMs: HOOK_TIMEOUT_MS, defaultResult: 'CONTINUE' }];
  cloud.groups.add({ name: 'workers', terminatingMs: 1000, hooks });
  for (const { instanceId } of cluster.nodes) cloud.groups.addInstance('workers', { id: instanceId });

  cues = scratchFolder();
  writeFileSync(join(cues, 'start'), '');
  await kubectl('cordon', 'n2');
  await cluster.createAll([api({ image, cues }), report({ cues })]);
  await until(async () => (await podsOf('app in (api,report)')).filter(isReady).length === 2, PATIENCE);
  await kubectl('uncordon', 'n2');
  rmSync(join(cues, 'start'));
});

// The node keeps its power, so that the next test can use it.
afterEach(async ({ task }) => {
  if (task.result.state === 'fail') console.log(await agentLogs());
  await inRelease(['uninstall', 'lastcall']);
  await kubectl('delete', 'deployment/api', 'job/report');
  await kubectl('delete', 'pods', '-l', 'app in (api,report)', '--now');
  await until(async () => (await podsOf(AGENTS)).length === 0, PATIENCE);
  await kubectl('delete', 'lease', 'lastcall', '-n', 'kube-system');
  await cluster.patch(
    'Node',
    { name: 'n1' },
    { metadata: { annotations: null }, spec: { taints: null, unschedulable: null } },
  );
  await aws.close();
});

const kubectl = (...args) => cluster.kubectl(args).exited;
const podsOf = (labelSelector) => cluster.list('Pod', { labelSelector });
const agentLogs = async () =>
  (await kubectl('logs', '-n', 'kube-system', '--tail=100', '--prefix', '-l', AGENTS)).stdout;
const inRelease = (args, values) =>
  helm([...args, '--kubeconfig', cluster.kubeconfig, '--namespace', 'kube-system'], values);
const isDetached = ({ metadata }) => metadata.annotations?.['lastcall/replacing'] !== undefined;

async function deadline() {
  const { annotations } = (await cluster.get('Node', 'n1')).metadata;
  return JSON.parse(annotations['lastcall/termination']).status.deadline;
}

/** Waits until every agent is of that version, and Ready. */
function runs(version) {
  const isCurrent = (pod) => isReady(pod) && pod.spec.containers[0].image === `${REPOSITORY}:${version}`;
  return until(
    async () => {
      const agents = await podsOf(AGENTS);
      return agents.length > 0 && agents.every(isCurrent);
    },
    { ...PATIENCE, what: () => `the agents to be of ${version}` },
  );
}

const MODES = {
  Deployment: () => ({ queueURL: cloud.queue.url }),
  DaemonSet: () => ({
    instanceMetadataURL: aws.metadataUrl(cluster.nodes[0].instanceId),
    nodeSelector: { 'kubernetes.io/hostname': 'n1' },
    hookNames: ['lastcall'],
    rbac: { replaceFirst: true },
  }),
};

async function installRelease(more) {
  const values = {
    image: { repository: REPOSITORY },
    awsRegion: aws.env.AWS_REGION,
    awsEndpoint: aws.url,
    awsAccessKeyID: 'dummy',
    awsSecretAccessKey: 'dummy',
    extraEnv: [{ name: 'AWS_EC2_METADATA_DISABLED', value: 'true' }],
    ...more,
  };
  await inRelease(['install', 'lastcall', join(RELEASE_FOLDER, 'deploy/chart'), '--wait'], values);
  await runs(RELEASE.version);
  return values;
}

/** Scales n1 in under load, calls `change` half-way, and expects the agents of `version` to finish the job. */
async function expectScaleInToSurvive(change, version) {
  const url = `http://${cluster.nodes[1].ip}:${NODE_PORT}`;
  await until(async () => (await post(url, { timeout: 2000 })).status === 200, PATIENCE);
  const load = startLoad(url, { clients: 4, pauseMs: 50 });
  try {
    await load.served(20);
    cloud.groups.scaleIn(cluster.nodes[0].instanceId);
    const action = await until(() => cloud.hooks.actions.find(({ heartbeats }) => heartbeats.length > 0));
    const replacement = await until(async () => {
      const pods = await podsOf('app=api');
      return pods.some(isDetached) && pods.find(({ spec }) => spec.nodeName === 'n2');
    }, PATIENCE);
    const firstDeadline = await until(deadline, PATIENCE);

    await change();
    await runs(version);
    const heartbeats = action.heartbeats.length;
    await until(() => action.outcome ?? action.heartbeats.length > heartbeats, PATIENCE);
    expect(action.outcome).toBeUndefined();
    expect(await until(deadline)).toBe(firstDeadline);
    expect((await podsOf('app=api')).filter(isDetached).filter(isReady)).toHaveLength(1);

    writeFileSync(join(cues, 'start'), '');
    await until(async () => (await podsOf('app=api')).length === 1, PATIENCE);
    expect(action.outcome).toBeUndefined();
    writeFileSync(join(cues, 'finish'), '');
    expect(await until(() => action.outcome, PATIENCE)).toBe('CONTINUE');
    await load.served(20);

    const { sent, failures, answers } = await load.stop();
    const beats = [action.startedAt, ...action.heartbeats, action.endedAt];
    const gap = Math.max(...beats.slice(1).map((at, index) => at - beats[index]));
    console.log(
      `${failures.length} of ${sent} requests failed; at most ${Math.round(gap)} ms between heartbeats`,
    );
    expect(failures).toEqual([]);
    expect(Object.keys(answers).sort()).toEqual(['n2 > n1', 'n2 > n2']);
    expect((await podsOf('app=api')).map(({ metadata }) => metadata.uid)).toEqual([replacement.metadata.uid]);
    expect((await cluster.list('Pod')).filter(isDetached)).toEqual([]);
    await until(async () => (await cluster.get('Job', 'report', 'default')).status.succeeded === 1);
  } finally {
    await load.stop();
  }
}

describe.each(Object.keys(MODES))('in the middle of a hold and a replacement, the %s', (mode) => {
  test('is upgraded with a values file', async () => {
    // Tolerations of the user's own take the place of the DaemonSet's, which tolerate every taint.
    const tolerations = [{ key: 'dedicated', operator: 'Exists' }];
    const values = await installRelease({ ...MODES[mode](), tolerations, taintNode: true });
    await expectScaleInToSurvive(() => inRelease(['upgrade', 'lastcall', CHART], values), manifest.version);
  });

  test('is upgraded with --reuse-values', async () => {
    await installRelease(MODES[mode]());
    await expectScaleInToSurvive(
      () => inRelease(['upgrade', 'lastcall', CHART, '--reuse-values']),
      manifest.version,
    );
  });

  test('is rolled back', async () => {
    const values = await installRelease(MODES[mode]());
    await inRelease(['upgrade', 'lastcall', CHART, '--wait'], values);
    await runs(manifest.version);
    // The earlier agent must finish a replacement that it would not have started.
    expect((await kubectl('annotate', 'pods', '-l', 'app=api', 'lastcall/replace-first-')).code).toBe(0);
    await expectScaleInToSurvive(() => inRelease(['rollback', 'lastcall']), RELEASE.version);
  });
});
