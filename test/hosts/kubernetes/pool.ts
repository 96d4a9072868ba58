import { Drainer } from '../../../src/hosts/kubernetes/drain/drainer.ts';
import { Client } from '../../../src/lib/kubernetes/client.ts';
import { FakeClock } from '../../support/fake-clock.ts';
import { childScope } from '../../../src/lib/time/wait.ts';
import { TimelineRecorder } from '../../../src/lib/timeline/timeline.ts';
import { node } from '../../beds/kubelet-workloads.ts';
import { FakeKubernetes } from '../../fakes/kubernetes/cluster.ts';
import { recordingLogger } from '../../support/logger.ts';

/** The nodes `old-0` and so on and, with `room`, a spare one, on a fake clock. Times are seconds from the start. */
export function openPool(size, { room = true, policy } = {}) {
  const clock = new FakeClock();
  const kubernetes = new FakeKubernetes(clock, { lagMs: 20 });
  const log = recordingLogger(clock);
  const life = childScope(new AbortController().signal);
  const old = Array.from({ length: size }, (_, index) => `old-${index}`);
  for (const name of [...old, ...(room ? ['spare'] : [])]) kubernetes.create(node({ name }));
  const startedAt = clock.now();
  const runs = (app) => [...kubernetes.kubelets.runs.values()].filter((run) => run.app === app);
  const newDrainer = () => new Drainer({ client: new Client(kubernetes), clock, log, policy });
  const shared = newDrainer();

  const extremes = new Map();
  const follow = ({ app }) => {
    const live = runs(app).filter(({ sigtermAt, endedAt }) => (sigtermAt ?? endedAt) === undefined);
    const { fewestReady = Infinity, mostPods = 0 } = extremes.get(app) ?? {};
    const ready = live.filter((run) => run.ready).length;
    extremes.set(app, {
      fewestReady: Math.min(fewestReady, ready),
      mostPods: Math.max(mostPods, live.length),
    });
  };

  const setCordon = (name, unschedulable) => {
    const stored = kubernetes.handle({ verb: 'get', resource: { plural: 'nodes' }, name });
    kubernetes.api.put('nodes', { ...stored, spec: { ...stored.spec, unschedulable } });
  };

  /** With `deadlineS` the machines die then. With `agentPerNode` the drains share nothing but the cluster. */
  function drain({ nodes = old, deadlineS, agentPerNode, ...more } = {}) {
    kubernetes.kubelets.listeners.push(follow);
    const dies = deadlineS !== undefined;
    const terms = {
      noticeAt: clock.now(),
      deadline: dies ? clock.now() + deadlineS * 1000 : undefined,
      lastResort: dies ? 'by-deadline' : 'never',
      letWorkFinish: true,
      machineGoing: dies,
      ...more,
    };
    for (const name of nodes) setCordon(name, true);
    const scope = childScope(life.signal);
    const drains = nodes.map((name) => {
      const request = {
        terms,
        timeline: new TimelineRecorder(clock, name),
        onProgress() {},
        signal: scope.signal,
      };
      return (agentPerNode ? newDrainer() : shared).start(name, request);
    });
    const progress = () => drains.map((each) => each.progress());
    return {
      progress,
      isDone: () => progress().every(({ state }) => state === 'drained'),
      blockers: () => progress().flatMap(({ blockers }) => blockers),
      stall: () => drains.forEach((each) => each.revise({ ...terms, lastResort: 'stalled' })),
      abort: () => scope.abort(),
    };
  }

  return {
    kubernetes,
    old,
    drain,
    setCordon,
    newDrainer,
    signal: life.signal,
    /** Its pods already run, on these nodes in turn. */
    establish: (manifest, nodes = old) => kubernetes.establish(manifest, nodes),
    advance: (count) => clock.advance(count * 1000),
    /** Since the first drain began: `{ fewestReady, mostPods }`. */
    extremesOf: (app) => extremes.get(app),
    /** `[second, how]` for each pod that was told to stop, in order. */
    stopsOf: (app) =>
      runs(app)
        .filter(({ sigtermAt }) => sigtermAt !== undefined)
        .sort((a, b) => a.sigtermAt - b.sigtermAt)
        .map(({ sigtermAt, how }) => [Math.floor((sigtermAt - startedAt) / 1000), how]),
    patches: () => kubernetes.requests.filter(({ verb }) => verb === 'patch'),
    warnings: () => log.entries.filter(({ level }) => level === 'warn').map(({ msg }) => msg),
  };
}
