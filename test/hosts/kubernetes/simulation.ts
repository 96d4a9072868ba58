import { InstanceBalancers } from '../../../src/clouds/aws/balancers/instance.ts';
import { AwsStandIn } from '../../fakes/aws/stand-in.ts';
import { Drainer } from '../../../src/hosts/kubernetes/drain/drainer.ts';
import { ApiError } from '../../../src/lib/kubernetes/api-error.ts';
import { Client } from '../../../src/lib/kubernetes/client.ts';
import { RequestQueue } from '../../../src/lib/kubernetes/request-queue.ts';
import { FakeClock } from '../../support/fake-clock.ts';
import { childScope } from '../../../src/lib/time/wait.ts';
import { TimelineRecorder } from '../../../src/lib/timeline/timeline.ts';
import { deployment, node, pdb, pod } from '../../beds/kubelet-workloads.ts';
import { FakeKubernetes } from '../../fakes/kubernetes/cluster.ts';
import { recordingLogger } from '../../support/logger.ts';

export const NODE = 'old';
/** Where Deployments put their new pods. */
export const SPARE = 'spare';
export const TERMINATING = { key: 'lastcall/terminating', effect: 'NoSchedule' };
export const seconds = (count) => count * 1000;

/** The engine, the fake Kubernetes with the nodes `old` and `spare`, and the AWS stand-in, on one fake clock. */
export function simulate({ policy, traffic = false, node: nodeOptions, limits } = {}) {
  const clock = new FakeClock();
  const cluster = new FakeKubernetes(clock);
  const cloud = new AwsStandIn(clock);
  const log = recordingLogger(clock);
  const stopped = [];
  const life = childScope(new AbortController().signal);
  const { signal } = life;
  const addNode = ({ name, labels, ...options }) =>
    cluster.create(node({ name, labels: { pool: name, ...labels }, ...options }));
  addNode({ name: SPARE });
  addNode({ name: NODE, instanceId: 'i-old', ...nodeOptions });

  const queue = limits && new RequestQueue(clock, limits);
  const queued = {
    request: (request, options) => queue.run(options, () => cluster.request(request)),
    watch: (...args) => cluster.watch(...args),
  };
  const client = new Client(limits ? queued : cluster);

  const newDrainer = () => {
    const balancers = traffic ? new InstanceBalancers({ aws: cloud.aws, clock, log, signal }) : undefined;
    const onPodStopped = (event) => stopped.push(event);
    return new Drainer({ client, clock, log, policy, balancers, onPodStopped });
  };
  let drainer = newDrainer();

  /** With `deadlineS` the machine dies regardless that many seconds from now. */
  function termsOf({ deadlineS, ...more } = {}) {
    const dies = deadlineS !== undefined;
    const deadline = dies ? clock.now() + seconds(deadlineS) : undefined;
    const lastResort = dies ? 'by-deadline' : 'never';
    return { noticeAt: clock.now(), deadline, lastResort, letWorkFinish: false, machineGoing: dies, ...more };
  }

  function start({ on = NODE, ...options } = {}) {
    const scope = childScope(signal);
    const timeline = new TimelineRecorder(clock, on);
    const terms = termsOf(options);
    const onProgress = () =>
      (run.drainedAt = run.progress().state === 'drained' ? clock.monotonic() : undefined);
    const drain = drainer.start(on, { terms, timeline, onProgress, signal: scope.signal });
    const run = {
      terms,
      drainedAt: undefined,
      revise: (next) => drain.revise(next),
      progress: () => drain.progress(),
      kinds: () => drain.progress().blockers.map(({ kind }) => kind),
      spans: () => timeline.snapshot().spans,
      abort: () => scope.abort(),
    };
    return run;
  }

  /** What became of each pod, with times from the start. */
  function lives() {
    const sinceStart = (time) => time && time - clock.now() + clock.monotonic();
    return [...cluster.kubelets.runs.values()].map((run) => ({
      ...run,
      readyAt: sinceStart(run.readyAt),
      sigtermAt: sinceStart(run.sigtermAt),
      endedAt: sinceStart(run.endedAt),
      graceSeconds: run.graceMs / 1000,
    }));
  }

  /** `owner` is a kind, which has no controller here. Unless it is `starting`, it runs already. */
  function addPod(name, { owner, family = owner, starting, metadata, ...options } = {}) {
    const ownerReferences = owner && [{ kind: owner, uid: `uid-${family}`, controller: true }];
    const manifest = pod({ name, node: NODE, ...options, metadata: { ownerReferences, ...metadata } });
    return starting ? cluster.create(manifest) : cluster.establish(manifest);
  }

  /** One replica on each of `nodes`. */
  function addDeployment(name, { nodes = [NODE], landsOn = SPARE, ...options } = {}) {
    const podSpec = { nodeSelector: { pool: landsOn }, ...options.podSpec };
    cluster.establish(deployment({ name, replicas: nodes.length, ...options, podSpec }), nodes);
  }

  const advance = (count) => clock.advance(seconds(count));
  const settled = async (promise) => (await Promise.all([promise, advance(1)]))[0];
  return {
    clock,
    cluster,
    cloud,
    log,
    stopped,
    termsOf,
    start,
    advance,
    /** A new process, which knows only what the cluster holds. */
    restart: () => (drainer = newDrainer()),
    undo: (on = NODE) => settled(drainer.undo(on, signal)),
    forecast: async (options) => (await settled(drainer.forecast([NODE], termsOf(options), true, signal)))[0],
    addNode,
    pod: addPod,
    deployment: addDeployment,
    pdb: (name, spec) => cluster.establish(pdb({ name, ...spec })),
    lives,
    life: (name) => lives().find((each) => each.name === name),
    warnings: () => log.entries.filter(({ level }) => level === 'warn').map(({ msg }) => msg),
    end: () => life.abort(),
  };
}

export const HOLD = { deadlineS: 48 * 3600, letWorkFinish: true };

export function deny(sim, plural, verb = 'list') {
  const message = `User "u" cannot ${verb} resource "${plural}"`;
  sim.cluster.intercept = (request) => {
    if (request.plural === plural && request.verb === verb) {
      throw new ApiError({ verb, resource: { group: '', plural } }, { code: 403, message });
    }
  };
}

export const attach = (sim, volume) =>
  sim.cluster.api.put('volumeattachments', {
    metadata: { name: volume },
    spec: { nodeName: NODE, source: { persistentVolumeName: volume } },
  });
