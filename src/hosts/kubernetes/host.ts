import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../lib/errors/errors.ts';
import { refusedWith } from '../../lib/kubernetes/api-error.ts';
import { NODES } from '../../lib/kubernetes/resources.ts';
import type {
  ClusterHost,
  Drain,
  DrainRequest,
  DrainTerms,
  Forecast,
  HostNode,
  NodeUpdate,
} from '../../core/host.ts';
import { recordIn } from '../../core/record.ts';
import { hasHadItsReboot, maintenanceLabels } from '../../compat/nth/node-marks.ts';
import type { Drainer } from './drain/drainer.ts';
import { applyMarks, CORDON, LABELS, type MarkOptions, type Withdrawal } from './marks.ts';
import { ENDED_ANNOTATION, MARKS_ANNOTATION, RECORD_ANNOTATION, type KubernetesNode } from './node.ts';
import { Nodes, type NodesOptions } from './nodes.ts';

export interface KubernetesHostOptions extends NodesOptions {
  marks: MarkOptions;
  /** When the machine of `own` last started. */
  bootedAt?: number;
  drainer: Drainer;
}

/** Kubelets and controllers write to a Node too, but not this often in a row. */
const CONFLICT_TRIES = 5;

/** A Kubernetes cluster, whose terminations are recorded in annotations on its Nodes. */
export class KubernetesHost implements ClusterHost {
  readonly drainsEarly = true;
  readonly peers?: (signal: AbortSignal) => Promise<HostNode[]>;
  readonly #options: KubernetesHostOptions;
  readonly #nodes: Nodes;

  constructor(options: KubernetesHostOptions) {
    this.#options = options;
    this.#nodes = new Nodes(options);
    if (options.own) this.peers = (signal) => this.#nodes.list({}, signal);
  }

  async watch(onChange: (instanceId: string) => void, signal: AbortSignal): Promise<void> {
    await this.#nodes.watch(onChange, signal);
    await this.#liftInheritedCordon(signal);
  }

  nodes(): Iterable<HostNode> {
    return this.#nodes.all();
  }

  node(instanceId: string): HostNode | undefined {
    return this.#nodes.get(instanceId);
  }

  lookUp(instanceId: string, signal: AbortSignal): Promise<HostNode | undefined> {
    return this.#nodes.lookUp(instanceId, signal);
  }

  unidentified(): readonly string[] {
    return this.#options.own ? [] : this.#nodes.unidentified;
  }

  async rememberEnded({ name }: HostNode, ended: string, signal: AbortSignal): Promise<void> {
    const patch = { metadata: { annotations: { [ENDED_ANNOTATION]: ended } } };
    const written = this.#nodes.project(await this.#options.client.patch(NODES, { name }, patch, { signal }));
    if (written) this.#nodes.remember(written);
  }

  async store(node: HostNode, update: NodeUpdate, signal: AbortSignal): Promise<boolean> {
    const wasCordoned = recordIn(node.record)?.cordoned !== undefined;
    if (wasCordoned && update.withdrawal !== 'cordon') await this.#options.drainer.undo(node.name, signal);
    return this.#write(node, update, update.merge, { signal, deadline: update.terms?.deadline });
  }

  drain(node: HostNode, request: DrainRequest): Drain {
    return this.#options.drainer.start(node.name, request);
  }

  async restore(node: HostNode, signal: AbortSignal): Promise<void> {
    await this.#options.drainer.undo(node.name, signal);
    await this.#write(node, { withdrawal: 'none', reasons: [] }, () => undefined, { signal });
  }

  forecast(
    nodes: readonly HostNode[],
    terms: DrainTerms,
    thorough: boolean,
    signal: AbortSignal,
  ): Promise<Forecast[]> {
    const names = nodes.map(({ name }) => name);
    return this.#options.drainer.forecast(names, terms, thorough, signal);
  }

  async cordon({ name }: HostNode, signal: AbortSignal): Promise<void> {
    await this.#options.client.patch(NODES, { name }, { spec: { unschedulable: true } }, { signal });
  }

  abandon({ name }: HostNode, signal: AbortSignal): Promise<void> {
    return this.#options.drainer.undo(name, signal);
  }

  async uncordon({ name }: HostNode, signal: AbortSignal): Promise<void> {
    await this.#options.client.patch(NODES, { name }, { spec: { unschedulable: null } }, { signal });
    await this.#options.drainer.undo(name, signal);
  }

  settleLeftovers(signal: AbortSignal): Promise<void> {
    return this.#options.drainer.settleDetachedPods(signal);
  }

  /** A cordon that aws-node-termination-handler made has no record, so no termination would ever undo it. */
  async #liftInheritedCordon(signal: AbortSignal): Promise<void> {
    const { bootedAt, log } = this.#options;
    const [node] = this.#nodes.all();
    if (bootedAt === undefined || !node || node.record || !hasHadItsReboot(node.labels, bootedAt)) return;
    const what = 'the cordon that aws-node-termination-handler made for a reboot';
    await this.#write(node, { withdrawal: 'none', reasons: [] }, (stored) => stored, { signal }).then(
      () => log.info(`lifted ${what}`),
      (error: unknown) => log.warn(`cannot lift ${what}; use kubectl uncordon: ${messageOf(error)}`),
    );
  }

  /** Resolves to whether the Node is still there. */
  async #write(
    { name, instanceId }: HostNode,
    wanted: Withdrawal,
    merge: (stored: string | undefined) => string | undefined,
    call: { signal: AbortSignal; deadline?: number },
  ): Promise<boolean> {
    const { client } = this.#options;
    let node = this.#nodes.get(instanceId);
    for (let tries = 1; ; tries++) {
      if (node?.name !== name || tries > 1) {
        const live = await client.get(NODES, { name }, call);
        node = live && this.#nodes.project(live);
      }
      // A Node of that name may now stand for another machine.
      if (node?.instanceId !== instanceId) return false;
      const patch = this.#patchFor(node, wanted, merge(node.record));
      try {
        const written = patch ? this.#nodes.project(await client.patch(NODES, { name }, patch, call)) : node;
        if (written) this.#nodes.remember(written);
        return true;
      } catch (error) {
        if (!refusedWith(error, 404, 409) || tries === CONFLICT_TRIES) throw error;
      }
    }
  }

  #patchFor(node: KubernetesNode, wanted: Withdrawal, record: string | undefined): object | undefined {
    const { own, cloud = 'aws', clock } = this.#options;
    const marks = applyMarks(node.marks, wanted, this.#options.marks);
    const ownership = {
      labelsAreOurs: node.marks.ours.includes(LABELS),
      cordonIsOurs: marks.ours.includes(CORDON),
    };
    // Only an agent on an EC2 node itself writes these labels.
    const labelled = own && cloud === 'aws' ? wanted : { ...wanted, reasons: [] };
    const labels = maintenanceLabels({ labels: node.labels, ...ownership }, labelled, clock.now());
    if (labels.areOurs) marks.ours.push(LABELS);
    if (record === node.record && isDeepStrictEqual(marks, node.marks)) return undefined;
    return {
      metadata: {
        resourceVersion: node.resourceVersion,
        labels: labels.patch,
        annotations: { [RECORD_ANNOTATION]: record ?? null, [MARKS_ANNOTATION]: marks.ours.join() || null },
      },
      spec: { unschedulable: marks.unschedulable || null, taints: marks.taints },
    };
  }
}
