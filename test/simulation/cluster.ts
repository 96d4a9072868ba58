import { ApiServer, refusal } from './api-server.ts';

const NAMESPACE = 'default';
const CONTROLLER_LAG_MS = 50;
const TOLERATES_CORDON = [{ key: 'node.kubernetes.io/unschedulable', operator: 'Exists' }];

/**
 * A model of a cluster: kubelets, the Eviction API, and the controllers of replicas and disruption budgets.
 * An app is `{ name, kind, graceMs, exitMs, startMs, runMs, maxUnavailable }`.
 */
export class Cluster {
  api;
  /** One for each pod ever run: `{ app, node, startedAt, graceMs, sigtermAt, endedAt, cutOff }`. */
  runs = new Map();
  /** Each write of an agent to a pod or Node: `{ at, verb, node, run }`. */
  writes = [];
  #clock;
  #pick;
  #dead = new Set();
  #byApp = new Map();
  #byNode = new Map();

  constructor(clock, pick) {
    this.#clock = clock;
    this.#pick = pick;
    this.api = new ApiServer(clock);
  }

  addNode(name, instanceId) {
    const status = { conditions: [{ type: 'Ready', status: 'True' }], nodeInfo: { bootID: 'first' } };
    this.#byNode.set(name, []);
    this.api.put('nodes', { metadata: { name }, spec: { providerID: `aws:///zone/${instanceId}` }, status });
  }

  /** Those still running there. */
  runsOn(node) {
    return (this.#byNode.get(node) ?? []).filter(({ endedAt }) => endedAt === undefined);
  }

  addPod(app, node) {
    const name = `${app.name}-${this.runs.size}`;
    const run = { name, app, node, ready: false, startedAt: this.#clock.now() };
    this.runs.set(name, run);
    this.#byNode.get(node).push(run);
    this.#byApp.set(app, (this.#byApp.get(app) ?? new Set()).add(run));
    const ownerReferences = [{ kind: app.kind, name: app.name, uid: app.name, controller: true }];
    this.api.put('pods', {
      metadata: { name, namespace: NAMESPACE, labels: { app: app.name }, ownerReferences },
      spec: {
        nodeName: node,
        terminationGracePeriodSeconds: app.graceMs / 1000,
        restartPolicy: app.kind === 'Job' ? 'Never' : 'Always',
        tolerations: app.kind === 'DaemonSet' ? TOLERATES_CORDON : [],
      },
      status: { phase: 'Running' },
    });
    this.#clock.after(app.startMs ?? 0, () => {
      if (run.endedAt !== undefined || run.sigtermAt !== undefined) return;
      run.ready = true;
      this.api.merge('pods', name, { status: { conditions: [{ type: 'Ready', status: 'True' }] } });
      this.#countSoon(app);
    });
    if (app.runMs !== undefined) this.#clock.after(app.runMs, () => this.#end(run));
    return run;
  }

  /** Creates or changes the app's disruption budget. */
  setBudget(app, maxUnavailable) {
    app.replicas ??= this.#byApp.get(app).size;
    app.maxUnavailable = maxUnavailable;
    const { metadata, status } = this.api.get('poddisruptionbudgets', app.name) ?? {
      metadata: { generation: 0 },
    };
    this.api.put('poddisruptionbudgets', {
      metadata: { ...metadata, name: app.name, namespace: NAMESPACE, generation: metadata.generation + 1 },
      spec: { maxUnavailable, selector: { matchLabels: { app: app.name } } },
      status,
    });
    this.#countSoon(app);
  }

  /** A power cut. The cloud controller removes the Node a little later. */
  killNode(node) {
    this.#dead.add(node);
    for (const run of this.runsOn(node)) Object.assign(run, { endedAt: this.#clock.now(), cutOff: true });
    this.api.merge('nodes', node, { status: { conditions: [{ type: 'Ready', status: 'Unknown' }] } });
    this.#clock.after(20_000, () => {
      this.api.remove('nodes', node);
      for (const run of this.#byNode.get(node)) {
        this.api.remove('pods', run.name);
        this.#retire(run);
      }
    });
  }

  handle(request) {
    const { verb, resource, name, subresource, body } = request;
    if (resource.plural === 'nodes' && verb === 'patch')
      this.writes.push({ at: this.#clock.now(), verb, node: name });
    if (resource.plural !== 'pods' || verb === 'list' || verb === 'get') return this.api.handle(request);
    const pod = this.api.get('pods', name);
    if (!pod) throw refusal(request, 404, 'not found');
    const run = this.runs.get(name);
    const { gracePeriodSeconds = pod.spec.terminationGracePeriodSeconds } = body.deleteOptions ?? body;
    if (run.sigtermAt !== undefined) return {};
    if (subresource === 'eviction') this.#spendBudget(request, run);
    this.writes.push({ at: this.#clock.now(), verb: subresource ?? verb, node: run.node, run });
    this.#terminate(run, gracePeriodSeconds * 1000);
    return {};
  }

  #spendBudget(request, { app, ready }) {
    const { metadata, status } = this.api.get('poddisruptionbudgets', app.name) ?? {};
    if (!metadata) return;
    const observed = status?.observedGeneration === metadata.generation;
    if (observed && !ready && status.currentHealthy >= status.desiredHealthy && status.desiredHealthy > 0)
      return;
    if (!observed || status.disruptionsAllowed <= 0) {
      const details = {
        causes: [{ reason: 'DisruptionBudget' }],
        ...(!observed && { retryAfterSeconds: 10 }),
      };
      throw refusal(
        request,
        429,
        "Cannot evict pod as it would violate the pod's disruption budget.",
        details,
      );
    }
    this.api.merge('poddisruptionbudgets', app.name, {
      status: { disruptionsAllowed: status.disruptionsAllowed - 1 },
    });
  }

  #terminate(run, graceMs) {
    if (run.endedAt === undefined) Object.assign(run, { sigtermAt: this.#clock.now(), graceMs });
    const deletionTimestamp = new Date(this.#clock.now() + graceMs).toISOString();
    this.api.merge('pods', run.name, { metadata: { deletionTimestamp } });
    this.#retire(run);
    this.#clock.after(Math.min(run.app.exitMs, graceMs), () => {
      this.#end(run);
      if (!this.#dead.has(run.node)) this.api.remove('pods', run.name);
    });
  }

  #end(run) {
    if (run.endedAt !== undefined) return;
    run.endedAt = this.#clock.now();
    this.api.merge('pods', run.name, { status: { phase: 'Succeeded' } });
  }

  /** Takes a pod out of its app's count, and starts another in its place. */
  #retire(run) {
    if (!this.#byApp.get(run.app).delete(run) || run.app.kind !== 'ReplicaSet') return;
    this.#countSoon(run.app);
    const place = () => {
      const open = this.api
        .all('nodes')
        .filter(({ metadata, spec }) => !spec.unschedulable && !this.#dead.has(metadata.name));
      if (open.length > 0) this.addPod(run.app, this.#pick(open).metadata.name);
      else this.#clock.after(10_000, place);
    };
    this.#clock.after(CONTROLLER_LAG_MS, place);
  }

  #countSoon(app) {
    if (app.maxUnavailable === undefined) return;
    this.#clock.after(CONTROLLER_LAG_MS, () => {
      const currentHealthy = [...this.#byApp.get(app)].filter(({ ready }) => ready).length;
      const desiredHealthy = Math.max(app.replicas - app.maxUnavailable, 0);
      const disruptionsAllowed = Math.max(currentHealthy - desiredHealthy, 0);
      const observedGeneration = this.api.get('poddisruptionbudgets', app.name).metadata.generation;
      const status = {
        observedGeneration,
        currentHealthy,
        desiredHealthy,
        disruptionsAllowed,
        expectedPods: app.replicas,
      };
      this.api.merge('poddisruptionbudgets', app.name, { status });
    });
  }
}
