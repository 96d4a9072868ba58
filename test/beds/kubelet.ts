import { refusedWith } from '../../src/lib/kubernetes/api-error.ts';
import { isFinished } from '../../src/lib/kubernetes/pods.ts';
import { PODS } from '../../src/lib/kubernetes/resources.ts';
import { WatchCache } from '../../src/lib/kubernetes/watch-cache.ts';
import { systemClock as clock } from '../../src/lib/time/clock.ts';
import { retry } from '../../src/lib/time/retry.ts';
import { childScope } from '../../src/lib/time/wait.ts';
import { behaviourOf, node } from './kubelet-workloads.ts';

/**
 * Stands in for the kubelets of any number of nodes, with one watch. It runs no container: each pod does what
 * its annotations say (see kubelet-workloads.ts). It stops with the control plane.
 */
export async function startKubelet(plane) {
  const life = childScope(plane.signal);
  const client = plane.clientFor(plane.token);
  const options = { signal: life.signal };
  const liveNodes = new Set();
  const runs = new Map();
  /**
   * One for each pod ever run: `{ name, namespace, uid, node, labels, startedAt, readyAt, sigtermAt, graceSeconds,
   * endedAt, exitCode, killed }`. Times are since the epoch; `killed` means it was cut off.
   */
  const records = [];

  // The pod can be gone or replaced by the time a write arrives.
  const send = (write) =>
    retry(clock, { ...options, onFailure: (error) => !refusedWith(error, 404, 409, 422) }, write).catch(
      () => {},
    );

  function admit(pod) {
    const { name, namespace, uid, labels = {} } = pod.metadata;
    const record = { name, namespace, uid, node: pod.spec.nodeName, labels, startedAt: clock.now() };
    const run = { pod, record, timers: [], writes: Promise.resolve() };
    records.push(record);
    runs.set(uid, run);
    const { startMs, runMs, exitCode, neverReady } = behaviourOf(pod);
    if (pod.metadata.deletionTimestamp) return run;
    schedule(run, startMs, () => {
      if (!neverReady) record.readyAt = clock.now();
      report(run, 'Running', !neverReady, { running: { startedAt: timestamp(record.startedAt) } });
    });
    if (runMs !== undefined) schedule(run, startMs + runMs, () => end(run, exitCode));
    return run;
  }

  function schedule(run, delayMs, action) {
    run.timers.push(clock.after(delayMs, action));
  }

  /** Called again when a second delete shortens the grace period. */
  function terminate(run, graceSeconds) {
    const { record } = run;
    if (record.endedAt !== undefined || graceSeconds >= record.graceSeconds) return;
    record.graceSeconds = graceSeconds;
    schedule(run, graceSeconds * 1000, () => end(run, 137, true));
    if (record.sigtermAt !== undefined) return;
    record.sigtermAt = clock.now();
    const { exitMs, runMs } = behaviourOf(run.pod);
    if (exitMs <= graceSeconds * 1000) schedule(run, exitMs, () => end(run, runMs === undefined ? 0 : 143));
  }

  function halt(run, outcome) {
    for (const cancel of run.timers) cancel();
    if (run.record.endedAt === undefined) Object.assign(run.record, { endedAt: clock.now(), ...outcome });
  }

  function end(run, exitCode, killed = false) {
    halt(run, { exitCode, killed });
    const { name, namespace, uid, deletionTimestamp, finalizers } = run.pod.metadata;
    // Nobody could see the last status of a pod that goes at once.
    if (!deletionTimestamp || finalizers?.length > 0) {
      const times = { startedAt: timestamp(run.record.startedAt), finishedAt: timestamp(clock.now()) };
      const terminated = { exitCode, reason: exitCode === 0 ? 'Completed' : 'Error', ...times };
      report(run, exitCode === 0 ? 'Succeeded' : 'Failed', false, { running: null, terminated });
    }
    if (deletionTimestamp) {
      write(run, () => client.delete(PODS, { name, namespace, uid, gracePeriodSeconds: 0 }, options));
    }
  }

  function report(run, phase, ready, state) {
    const { metadata, spec } = run.pod;
    const condition = { status: ready ? 'True' : 'False', lastTransitionTime: timestamp(clock.now()) };
    const place = records.indexOf(run.record) + 1;
    const status = {
      phase,
      startTime: timestamp(run.record.startedAt),
      podIP: `10.244.${(place >> 8) & 255}.${place & 255}`,
      conditions: ['Ready', 'ContainersReady'].map((type) => ({ type, ...condition })),
      containerStatuses: spec.containers.map(({ name, image }) => ({
        name,
        image,
        imageID: '',
        ready,
        state,
      })),
    };
    const target = { ...metadata, subresource: 'status' };
    const patch = { metadata: { uid: metadata.uid }, status };
    write(run, () => client.patch(PODS, target, patch, { ...options, strategic: true }));
  }

  function write(run, request) {
    run.writes = run.writes.then(() => send(request));
  }

  function sync(pod) {
    const { uid, deletionTimestamp, deletionGracePeriodSeconds } = pod.metadata;
    if (!liveNodes.has(pod.spec.nodeName)) return;
    const run = runs.get(uid) ?? (isFinished(pod) ? undefined : admit(pod));
    if (!run) return;
    const wasDeleted = run.pod.metadata.deletionTimestamp !== undefined;
    run.pod = pod;
    if (!deletionTimestamp) return;
    if (run.record.endedAt === undefined) terminate(run, deletionGracePeriodSeconds);
    else if (!wasDeleted && deletionGracePeriodSeconds > 0) end(run, run.record.exitCode);
  }

  function forget(pod) {
    const run = runs.get(pod.metadata.uid);
    if (run) halt(run, { exitCode: 137, killed: true });
    runs.delete(pod.metadata.uid);
  }

  const pods = new WatchCache({
    client,
    clock,
    resource: PODS,
    fieldSelector: 'spec.nodeName!=',
    project: (pod) => pod,
    onChange: (after, before) => (after ? sync(after) : forget(before)),
  });
  life.signal.addEventListener('abort', () => {
    for (const { timers } of runs.values()) for (const cancel of timers) cancel();
  });
  await pods.start(life.signal);

  /** Each is a name, or the argument of `node()`. Resolves to the Nodes. */
  async function addNodes(specs) {
    const nodes = await plane.createAll(
      specs.map((spec) => node(typeof spec === 'string' ? { name: spec } : spec)),
    );
    for (const { metadata } of nodes) liveNodes.add(metadata.name);
    for (const pod of pods.values()) sync(pod);
    return nodes;
  }

  return {
    records,
    /** The latest pod of that name. */
    recordOf: (name, namespace) =>
      records.findLast((each) => each.name === name && (namespace ?? each.namespace) === each.namespace),
    /** Ends the pod of this record now, with status 0, unless it has ended. */
    exit(record) {
      if (record.endedAt === undefined) end(runs.get(record.uid), 0);
    },
    addNodes,
    addNode: async (spec) => (await addNodes([spec]))[0],
    /** A power cut: its pods die and stay in the API, and the Node turns NotReady. */
    async killNode(name) {
      liveNodes.delete(name);
      for (const run of runs.values()) if (run.record.node === name) halt(run, { killed: true });
      const conditions = [{ type: 'Ready', status: 'Unknown', reason: 'NodeStatusUnknown' }];
      await plane.patch('Node', { name, subresource: 'status' }, { status: { conditions } });
    },
    stop: () => life.abort(),
  };
}

/** Kubernetes keeps whole seconds. */
function timestamp(ms) {
  return new Date(ms).toISOString().replace(/\.\d+/, '');
}
