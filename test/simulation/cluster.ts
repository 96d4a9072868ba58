import { node, pdb, pod, podTemplate } from '../beds/kubelet-workloads.ts';
import { FakeKubernetes } from '../fakes/kubernetes/cluster.ts';

const CONTROLLER_LAG_MS = 20;
const NODE_REMOVED_MS = 20_000;
const TOLERATES_CORDON = [{ key: 'node.kubernetes.io/unschedulable', operator: 'Exists' }];

/** The fake Kubernetes on a cloud's machines, with short ways to set a scene and a record of what agents write. */
export class Cluster extends FakeKubernetes {
  /** Each write of an agent to a pod or Node: `{ at, sentAt, verb, name, node }`. */
  writes = [];
  /** How long the control plane takes to notice a power cut. */
  noticedMs = 0;

  constructor(clock) {
    super(clock, { lagMs: CONTROLLER_LAG_MS });
  }

  get runs() {
    return this.kubelets.runs;
  }

  /** With no `providerID`, it is an EC2 instance. */
  addNode(name, instanceId, allocatable, providerID) {
    const conditions = [{ type: 'Ready', status: 'True' }];
    const status = { conditions, allocatable, nodeInfo: { bootID: 'first' } };
    const manifest = node({ name, instanceId });
    this.create({ ...manifest, ...(providerID && { spec: { providerID } }), status });
  }

  /**
   * Adds one more running pod to an app, `{ name, kind, graceMs, exitMs, startMs, runMs }`, and returns its run.
   * A ReplicaSet or StatefulSet replaces its pods. Other kinds have no controller here.
   */
  addPod(app, nodeName) {
    const { name, kind, graceMs, ...behaviour } = app;
    const podSpec = {
      restartPolicy: kind === 'Job' ? 'Never' : 'Always',
      tolerations: kind === 'DaemonSet' ? TOLERATES_CORDON : [],
    };
    const options = { ...behaviour, labels: { app: name }, graceSeconds: graceMs / 1000, podSpec };
    if (kind === 'ReplicaSet' || kind === 'StatefulSet') {
      const replicas = (this.api.get(`${kind.toLowerCase()}s`, name)?.spec.replicas ?? 0) + 1;
      const spec = { replicas, selector: { matchLabels: { app: name } }, template: podTemplate(options) };
      this.establish({ kind, metadata: { name }, spec }, [nodeName]);
    } else {
      const ownerReferences = [{ kind, name, uid: name, controller: true }];
      this.establish(pod({ ...options, name: this.plane.nextName(name), metadata: { ownerReferences } }), [
        nodeName,
      ]);
    }
    return Object.assign(this.kubelets.runsOn(nodeName).at(-1), { app });
  }

  /** Creates or changes the app's disruption budget. */
  setBudget({ name }, maxUnavailable) {
    this.create({ ...this.api.get('poddisruptionbudgets', name), ...pdb({ name, maxUnavailable }) });
  }

  /** The machine has gone. The cloud controller removes its Node a little later. */
  killNode(name) {
    this.powerOff(name, this.noticedMs);
    this.clock.after(NODE_REMOVED_MS, () => this.removeNode(name));
  }

  handle(request) {
    const { verb, resource, name, namespace, subresource, sentAt } = request;
    if (verb === 'get' || verb === 'list' || resource.plural === 'leases') return super.handle(request);
    const target = resource.plural === 'pods' ? this.api.get('pods', name, namespace)?.spec.nodeName : name;
    const reply = super.handle(request);
    this.writes.push({ at: this.clock.now(), sentAt, verb: subresource ?? verb, name, node: target });
    return reply;
  }
}
