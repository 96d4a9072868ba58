// The guard's eviction side in front of the fake cluster, on the fake clock.
import { Cluster } from '../../src/guard/cluster.ts';
import { Evictions } from '../../src/guard/evictions/evictions.ts';
import { evictionIn } from '../../src/guard/evictions/judge.ts';
import { LONGEST_DELAY_MS } from '../../src/guard/evictions/hold.ts';
import { PodEvents } from '../../src/guard/events.ts';
import { Drainer } from '../../src/hosts/kubernetes/drain/drainer.ts';
import { Client } from '../../src/lib/kubernetes/client.ts';
import { PODS } from '../../src/lib/kubernetes/resources.ts';
import { FakeClock } from '../support/fake-clock.ts';
import { childScope, sleep } from '../../src/lib/time/wait.ts';
import { TimelineRecorder } from '../../src/lib/timeline/timeline.ts';
import { node } from '../beds/kubelet-workloads.ts';
import { FakeKubernetes } from '../fakes/kubernetes/cluster.ts';
import { recordingLogger } from '../support/logger.ts';

const namespace = 'default';
const NEVER = childScope(new AbortController().signal).signal;

/** How each drainer marks its node, and retries. They are imitations. */
export const DRAINERS = {
  kubectl: { spec: { unschedulable: true }, retryMs: 5000 },
  Karpenter: { spec: { taints: [{ key: 'karpenter.sh/disrupted', effect: 'NoSchedule' }] }, retryMs: 10_000 },
  'cluster-autoscaler': {
    spec: { taints: [{ key: 'ToBeDeletedByClusterAutoscaler', value: '1', effect: 'NoSchedule' }] },
    retryMs: 10_000,
    giveUpMs: 120_000,
  },
  'one try': { spec: { unschedulable: true }, giveUpMs: 0, keepsNode: true },
};

/** Nodes `a`, `b` and `c` unless given. `workloads` are `[manifest, nodes]`, and run already. */
export async function simulate({ nodes = ['a', 'b', 'c'], workloads, guarded = true }) {
  const clock = new FakeClock();
  const fake = new FakeKubernetes(clock, { lagMs: 20 });
  const { api } = fake;
  fake.create({ kind: 'Namespace', metadata: { name: namespace, labels: { 'lastcall/guard': 'enabled' } } });
  for (const each of nodes) fake.create(node(typeof each === 'string' ? { name: each } : each));
  for (const [manifest, places] of workloads) fake.establish(manifest, places);

  const runs = () => [...fake.kubelets.runs.values()];
  const readyNow = () => runs().filter(({ ready }) => ready).length;
  const world = {
    clock,
    fake,
    runs,
    log: recordingLogger(clock),
    /** The guard's writes to pods. `beforeWrite` and `afterWrite`, if set, see each. */
    writes: [],
    fewestReady: readyNow(),
    pods: () => api.all('pods'),
    namesOn: (name) =>
      api.podsOn(name).flatMap(({ metadata }) => (metadata.deletionTimestamp ? [] : metadata.name)),
    ownerless: () => world.pods().filter(({ metadata }) => !metadata.ownerReferences?.length),
    marked: () =>
      world.pods().filter(({ metadata }) => /lastcall\/(?!replace-first)/.test(JSON.stringify(metadata))),
    events: () => api.all('events').map(({ reason }) => reason),
    mark: (name, spec) => api.merge('nodes', name, { spec }),
    unmark: (name) => world.mark(name, { unschedulable: null, taints: null }),
    startGuard,
    review,
    drain,
    drainWithLastcall,
  };
  fake.kubelets.listeners.push(() => (world.fewestReady = Math.min(world.fewestReady, readyNow())));

  async function startGuard() {
    const life = childScope(NEVER);
    const request = async (call) => {
      life.signal.throwIfAborted();
      if (call.resource !== PODS || call.verb === 'list') return fake.request(call);
      world.beforeWrite?.(call);
      world.writes.push(call);
      const reply = await fake.request(call);
      world.afterWrite?.();
      return reply;
    };
    const watch = (call, { onOpen, onEvent }, signal) => {
      const late = (event) => clock.after(world.nodeLagMs, () => onEvent(event));
      const lags = call.resource.plural === 'nodes';
      return fake.watch(
        call,
        { onOpen, onEvent: (event) => (lags && world.nodeLagMs ? late : onEvent)(event) },
        signal,
      );
    };
    const client = new Client({ request, watch });
    const connection = { client, clock, log: world.log };
    const cluster = new Cluster(connection, life.signal);
    const guard = { role: 'leader' };
    const { onStep } = new PodEvents(connection);
    const options = { ...connection, cluster, maxDelayMs: LONGEST_DELAY_MS, onStep, role: () => guard.role };
    guard.evictions = new Evictions(options, life.signal);
    guard.kill = () => {
      life.abort();
      world.guard = undefined;
    };
    await cluster.listed(life.signal);
    world.guard = guard;
    guard.evictions.resume();
  }

  /** Only the guard's verdict, as when the review is forged. */
  function review(name, deleteOptions, dryRun = false) {
    const eviction = evictionIn({ namespace, name, dryRun, object: { deleteOptions } });
    return world.guard?.evictions.judge(eviction) ?? { outcome: 'allowed' };
  }

  /** Resolves to the status that the drainer gets. */
  async function evict(name) {
    await world.guard?.evictions.catchUp({ namespace, name });
    if (review(name).outcome === 'refused') return 429;
    await sleep(clock, 10, NEVER);
    const request = { verb: 'create', resource: PODS, namespace, name, subresource: 'eviction', body: {} };
    return fake.request(request).then(
      () => 201,
      ({ status }) => status,
    );
  }

  /** Evicts by name. The result's `tookMs` is set once every eviction has been accepted. */
  function drain(name, drainer = 'kubectl') {
    const { spec, retryMs, giveUpMs = Infinity, keepsNode } = DRAINERS[drainer];
    const result = {};
    const began = clock.now();
    world.mark(name, spec);
    const evictUntilGone = async (pod) => {
      await sleep(clock, 50, NEVER);
      while (![201, 404].includes(await evict(pod))) {
        if (clock.now() - began >= giveUpMs) return false;
        await sleep(clock, retryMs, NEVER);
      }
      return true;
    };
    void Promise.all(world.namesOn(name).map(evictUntilGone)).then((gone) => {
      if (gone.every(Boolean)) result.tookMs = clock.now() - began;
      else if (!keepsNode) world.unmark(name);
    });
    return result;
  }

  /** Its evictions are planned, so the guard is not asked. */
  function drainWithLastcall(name) {
    const terms = { noticeAt: clock.now(), lastResort: 'never', letWorkFinish: true, machineGoing: false };
    const request = { terms, timeline: new TimelineRecorder(clock, name), onProgress() {}, signal: NEVER };
    return new Drainer({ client: new Client(fake), clock, log: world.log }).start(name, request);
  }

  if (guarded) await startGuard();
  return world;
}
