import { test } from 'vitest';
import { Drainer } from '../../../src/hosts/kubernetes/drain/drainer.ts';
import { Client } from '../../../src/lib/kubernetes/client.ts';
import { systemClock as clock } from '../../../src/lib/time/clock.ts';
import { childScope } from '../../../src/lib/time/wait.ts';
import { TimelineRecorder } from '../../../src/lib/timeline/timeline.ts';
import { recordingLogger } from '../../support/logger.ts';
import { lastcall, until } from '../../support/processes.ts';
import { fewestServing, whatsOf } from './bed.ts';

const HASH = 'pod-template-hash';
const SYNC_OPTIONS = 'argocd.argoproj.io/sync-options';
const isOwned = ({ metadata }) => metadata.ownerReferences?.length === 1 && HASH in metadata.labels;

export function replaceFirstSuite(bed) {
  /** A scene with the Deployment `web` fully rolled out on its node. */
  async function sceneWith(options = {}) {
    const scene = await bed.scene();
    const [old] = await scene.deployment('web', typeof options === 'function' ? options(scene) : options);
    await until(async () => {
      const { status } = await bed.plane.get('Deployment', 'web', scene.namespace);
      return status.conditions.some(({ reason }) => reason === 'NewReplicaSetAvailable');
    });
    const oldPod = () => bed.plane.get('Pod', old.metadata.name, scene.namespace);
    const podPatches = () =>
      scene.writes().filter(({ verb, resource }) => verb === 'patch' && resource === 'pods');
    const detached = () => until(async () => !(await oldPod()).metadata.ownerReferences && oldPod());
    return { ...scene, hash: old.metadata.labels[HASH], oldPod, podPatches, detached };
  }

  test.for([
    ['no budget', undefined],
    ['minAvailable: 1', { minAvailable: 1 }],
    ['minAvailable: 100%', { minAvailable: '100%' }],
  ])(
    'a lone pod with %s is never down, and its Deployment is not touched',
    async ([, budget], { expect }) => {
      const scene = await sceneWith({ startMs: 500 });
      if (budget) await scene.pdb('web', 1, budget);
      await scene.addSpare();
      const { code, result } = await scene.drained('--replace-first');
      expect([code, whatsOf(result)]).toEqual([0, expect.arrayContaining(['waiting for its replacement'])]);
      expect(fewestServing(scene.records('web'))).toBe(1);
      expect((await scene.pods()).map(isOwned)).toEqual([true]);
      expect((await bed.plane.get('Deployment', 'web', scene.namespace)).metadata.generation).toBe(1);
    },
  );

  test('one patch detaches the pod, records how, and warns off Argo CD; its Service keeps it', async ({
    expect,
  }) => {
    const annotations = { 'lastcall/replace-first': 'true', [SYNC_OPTIONS]: 'Validate=false' };
    const scene = await sceneWith({ annotations });
    await scene.create('Service', 'web', { spec: { selector: { app: 'web' }, ports: [{ port: 80 }] } });
    const drain = scene.drain();
    const { metadata } = await scene.detached();
    expect(metadata.annotations[SYNC_OPTIONS]).toBe('Validate=false,Prune=false');
    expect(JSON.parse(metadata.annotations['lastcall/replacing'])).toMatchObject({
      hash: scene.hash,
      replicaSet: `web-${scene.hash}`,
    });
    await until(async () => {
      const [slice] = await bed.plane.list('EndpointSlice', { namespace: scene.namespace });
      return slice.endpoints.some(
        ({ targetRef, conditions }) => targetRef.uid === metadata.uid && conditions.ready,
      );
    });
    await until(() => scene.podPatches().length > 0);
    expect(scene.podPatches()).toHaveLength(1);

    // With no room for a replacement, an interrupt gives the pod back as it was.
    expect((await drain.stop('SIGINT')).code).toBe(1);
    await until(async () => (await scene.pods()).length === 1 && isOwned(await scene.oldPod()));
    expect((await scene.oldPod()).metadata.annotations).toEqual(annotations);
  });

  const HAZARDS = {
    'allows no surge': {
      options: { spec: { strategy: { rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } } } },
    },
    'web allows no surge': { options: { spec: { strategy: { type: 'Recreate' } } } },
    'data can be mounted on one node only': {
      options: (scene) => ({
        node: scene.node,
        podSpec: { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] },
      }),
      add: (scene) =>
        scene.create('PersistentVolumeClaim', 'data', {
          spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
        }),
    },
    'Service \\S+ selects on pod-template-hash': {
      add: (scene) =>
        scene.create('Service', 'web', {
          spec: { selector: { [HASH]: scene.hash }, ports: [{ port: 80 }] },
        }),
    },
    'disruption budget \\S+ selects on pod-template-hash': {
      add: (scene) =>
        scene.pdb('web', 1, { minAvailable: 0, selector: { matchLabels: { [HASH]: scene.hash } } }),
    },
    'NetworkPolicy \\S+ selects on pod-template-hash': {
      add: (scene) =>
        scene.create('NetworkPolicy', 'db', {
          spec: {
            podSelector: {},
            ingress: [{ from: [{ podSelector: { matchLabels: { [HASH]: scene.hash } } }] }],
          },
        }),
    },
  };

  test.for(Object.keys(HAZARDS))('a pod is evicted as usual where: %s', async (reason, { expect }) => {
    const { options, add } = HAZARDS[reason];
    const scene = await sceneWith(options);
    await add?.(scene);
    const drain = scene.drain('--replace-first');
    await drain.said(new RegExp(`will have no Ready pod.*${reason}`));
    await until(async () => (await scene.oldPod()) === undefined);
    await drain.stop();
    expect(scene.podPatches()).toEqual([]);
  });

  test('maxUnavailable: 0 means ask first, unless there is a deadline', async ({ expect }) => {
    const scene = await sceneWith();
    await scene.pdb('web', 1, { maxUnavailable: 0 });
    await scene.addSpare();
    const drain = scene.drain('--replace-first');
    await drain.said('ask its owner to move the pod');
    await drain.stop('SIGINT');
    expect(scene.podPatches()).toEqual([]);
    const { result } = await scene.drained('--replace-first', '--deadline', '1h');
    expect([result.drained, result.forced, fewestServing(scene.records('web'))]).toEqual([true, 0, 1]);
  });

  const NO_ROOM = {
    quota: {
      async add(scene) {
        await scene.create('ResourceQuota', 'one', { spec: { hard: { pods: '1' } } });
        await until(
          async () => (await bed.plane.get('ResourceQuota', 'one', scene.namespace)).status.used.pods === '1',
        );
      },
    },
    'anti-affinity': {
      options: {
        podSpec: {
          affinity: {
            podAntiAffinity: {
              requiredDuringSchedulingIgnoredDuringExecution: [
                { topologyKey: 'scene', labelSelector: { matchLabels: { app: 'web' } } },
              ],
            },
          },
        },
      },
    },
  };

  test.for(Object.keys(NO_ROOM))(
    'where %s keeps the replacement out, the drain says so and the last Ready pod stays',
    async (name, { expect }) => {
      const scene = await sceneWith(NO_ROOM[name].options);
      await NO_ROOM[name].add?.(scene);
      await scene.addSpare();
      const drain = scene.drain();
      await drain.said(new RegExp(`cannot start: .*${name}.*make room for it`));
      expect((await drain.stop('SIGHUP')).code).toBe(1);
      await until(async () => (await scene.pods()).length === 1 && isOwned(await scene.oldPod()));
      expect(scene.evictions()).toEqual([]);
    },
  );

  test('at a full quota the pods go one by one, and their ReplicaSet is not left to its back-off', async ({
    expect,
  }) => {
    const scene = await bed.scene();
    await scene.deployment('web', { replicas: 4, startMs: 3000, exitMs: 1000 });
    await scene.create('ResourceQuota', 'full', { spec: { hard: { pods: '4' } } });
    await until(async () => (await bed.plane.get('ResourceQuota', 'full', scene.namespace)).status.used);
    await scene.addSpare();
    const { code, stdout } = await scene.drained('--timeout', '80s');
    expect([code, JSON.parse(stdout).workloads]).toMatchObject([0, [{ replacedFirst: 0, fewestReady: 3 }]]);
  });

  const startBadRollout = (scene, spec) => {
    const template = { metadata: { annotations: { 'kubelet.test/neverReady': 'true' } } };
    return bed.plane.patch(
      'Deployment',
      { name: 'web', namespace: scene.namespace },
      { spec: { template, ...spec } },
    );
  };

  test('in the middle of a rollout, the last Ready pod waits for it', async ({ expect }) => {
    const scene = await sceneWith();
    await startBadRollout(scene);
    await until(
      async () => (await bed.plane.get('Deployment', 'web', scene.namespace)).status.replicas === 2,
    );
    const drain = scene.drain();
    await drain.said('is not fully rolled out; let the rollout finish');
    await drain.stop();
    expect([scene.podPatches(), scene.records('web')[0].sigtermAt]).toEqual([[], undefined]);
  });

  test('backing out after a rollout gives the only Ready pod back', async ({ expect }) => {
    const scene = await sceneWith();
    const drain = scene.drain();
    await scene.detached();
    await startBadRollout(scene);
    await until(async () => (await scene.pods()).length === 3);
    await drain.stop('SIGINT');
    await until(async () => (await scene.pods()).length === 2 && isOwned(await scene.oldPod()));
    expect(scene.records('web')[0].sigtermAt).toBeUndefined();
  });

  test('or leaves it detached and listed, where its ReplicaSet would delete it', async ({ expect }) => {
    const scene = await sceneWith();
    const drain = scene.drain();
    const { metadata } = await scene.detached();
    await startBadRollout(scene, { strategy: { rollingUpdate: { maxUnavailable: 1 } } });
    await until(
      async () =>
        (await bed.plane.get('ReplicaSet', `web-${scene.hash}`, scene.namespace)).spec.replicas === 0,
    );
    expect((await drain.stop('SIGINT')).stderr).toContain('it stays detached');
    const status = await lastcall(['status', '--kubeconfig', scene.user.kubeconfig]);
    expect(status.stdout).toContain(`Pod ${scene.namespace}/${metadata.name} on ${scene.node}`);
    expect(scene.records('web')[0].sigtermAt).toBeUndefined();
  });

  test.for(['scaled to 0', 'deleted'])(
    'a Deployment that is %s takes its detached pod with it',
    async (fate, { expect }) => {
      const scene = await sceneWith();
      await scene.pdb('web', 1, { minAvailable: 1 });
      const drain = scene.drain();
      await scene.detached();
      const target = { name: 'web', namespace: scene.namespace };
      if (fate === 'deleted') await bed.plane.remove('Deployment', target);
      else await bed.plane.patch('Deployment', target, { spec: { replicas: 0 } });
      expect([(await drain.exited).code, await scene.oldPod()]).toEqual([0, undefined]);
    },
  );

  /** Runs the engine as a process that dies straight after that many writes. Resolves to whether it drained. */
  async function runUntilKilled(scene, writes) {
    const life = childScope(bed.plane.signal);
    const { api } = scene.user.client;
    const never = new Promise(() => {});
    let [sent, answered] = [0, 0];
    const request = async (call, options) => {
      if (call.verb === 'list') return api.request(call, options);
      if (++sent > writes) return never;
      await api
        .request(call, { signal: bed.plane.signal })
        .finally(() => ++answered === writes && life.abort());
      return life.signal.aborted ? never : {};
    };
    const client = new Client({ request, watch: (...args) => api.watch(...args) });
    const drainer = new Drainer({
      client,
      clock,
      log: recordingLogger(clock),
      policy: { replaceFirst: true, force: false },
    });
    const terms = { noticeAt: clock.now(), lastResort: 'never', letWorkFinish: false, machineGoing: false };
    const timeline = new TimelineRecorder(clock, '');
    const drain = drainer.start(scene.node, { terms, timeline, onProgress() {}, signal: life.signal });
    await until(() => life.signal.aborted || drain.progress().state === 'drained');
    life.abort();
    return answered < writes;
  }

  test.for([1, 2, 3])(
    'killed after write %d of 4, it strands no pod and breaks no budget',
    async (writes, { expect }) => {
      const scene = await sceneWith({ replicas: 2, startMs: 300 });
      await scene.pdb('web', 2, { minAvailable: 2 });
      await scene.addSpare();
      await bed.plane.patch('Node', { name: scene.node }, { spec: { unschedulable: true } });
      expect(await runUntilKilled(scene, writes)).toBe(false);
      expect(await runUntilKilled(scene, Infinity)).toBe(true);
      expect(fewestServing(scene.records('web'))).toBe(2);
      const pods = await scene.pods();
      expect(pods.map((pod) => [isOwned(pod), pod.spec.nodeName])).toEqual(
        Array(2).fill([true, `${scene.namespace}-new`]),
      );
    },
  );

  test('a later run finishes what a killed one began, with no flag', async ({ expect }) => {
    const scene = await sceneWith();
    await scene.pdb('web', 1, { minAvailable: 1 });
    const killed = scene.drain('--replace-first');
    await scene.detached();
    await killed.stop('SIGKILL');
    await scene.addSpare();
    expect((await scene.drained()).code).toBe(0);
    expect([fewestServing(scene.records('web')), (await scene.pods()).map(isOwned)]).toEqual([1, [true]]);
  });

  test('--undo evicts a pod whose replacement is Ready, and never gives it back', async ({ expect }) => {
    const scene = await sceneWith();
    const killed = scene.drain('--replace-first');
    await scene.detached();
    await killed.stop('SIGKILL');
    await scene.addSpare();
    await scene.running('web', 2);
    expect((await scene.drain('--undo').exited).code).toBe(0);
    await until(async () => (await scene.oldPod()) === undefined);
    expect([scene.podPatches().length, scene.records('web')[1].sigtermAt]).toEqual([1, undefined]);
  });
}
