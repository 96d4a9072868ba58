import { messageOf } from '../../lib/errors/errors.ts';
import type { Logger } from '../../lib/telemetry/logger.ts';
import type {
  ClusterHost,
  Drain,
  DrainRequest,
  DrainTerms,
  Forecast,
  HostNode,
  NodeUpdate,
} from '../../core/host.ts';
import { statusOfNodes } from '../../core/status.ts';
import type { Clock } from '../../lib/time/clock.ts';
import { remainingOf, type NomadAllocation } from './allocations.ts';
import { ownershipOf } from './ownership.ts';
import type { Call, NomadClient } from './client.ts';
import { NodeDirectory } from './directory.ts';
import { NomadDrain } from './drain.ts';
import { forecast } from './forecast.ts';
import { JobReader } from './jobs.ts';
import { EVERY_NODE, isEligible, isUnreachable, LIST_NODES, listWhere } from './node.ts';
import { nodeCalled, readNode, writeDrain, writeEligibility } from './node.ts';
import type { NodeScope, NodeStub, NomadNode } from './node.ts';
import {
  labelsOf,
  MAY_HAVE_RECORD,
  nodeMetaOf,
  readWithMeta,
  withLiveMeta,
  writeEnded,
} from './node-meta.ts';
import { NodeWriter } from './writer.ts';

interface NomadHostNode extends HostNode {
  id: string;
  /** Nomad was already draining it when it was read. */
  draining: boolean;
}

/** The nodes of a Nomad cluster. A record is stored in the meta of the node's drain or, until then, of its client. */
export class NomadHost implements ClusterHost {
  readonly drainsEarly = true;
  readonly peers?: ClusterHost['peers'];
  /** For `drain --ignore-daemonsets`. */
  readonly #keepsSystemJobs: boolean;
  readonly #clock: Clock;
  readonly #log: Logger;
  readonly #client: NomadClient;
  readonly #directory: NodeDirectory;
  readonly #jobs: JobReader;
  readonly #writers = new Map<string, NodeWriter>();

  constructor(
    clock: Clock,
    log: Logger,
    client: NomadClient,
    scope: NodeScope = EVERY_NODE,
    keepsSystemJobs = false,
  ) {
    this.#keepsSystemJobs = keepsSystemJobs;
    this.#clock = clock;
    this.#log = log;
    this.#client = client;
    this.#jobs = new JobReader(clock, client);
    this.#directory = new NodeDirectory(client, scope);
    if (scope !== EVERY_NODE) this.peers = (signal) => this.#listPeers(scope, signal);
  }

  watch(onChange: (instanceId: string) => void, signal: AbortSignal): Promise<void> {
    const onFailure = (error: unknown) => this.#log.warn(`cannot watch the nodes: ${messageOf(error)}`);
    const onNodeChange = (instanceId: string) => {
      for (const id of this.#writers.keys()) if (!this.#directory.has(id)) this.#writers.delete(id);
      onChange(instanceId);
    };
    return this.#directory.watch(onNodeChange, onFailure, signal);
  }

  /** Nomad lists a dead machine's node for a day, and those must not count towards the size of the cluster. */
  nodes(): HostNode[] {
    return [...this.#directory.instanceIds()].flatMap((instanceId) => {
      const node = this.node(instanceId);
      return node && (node.record !== undefined || this.#directory.get(instanceId)?.Status !== 'down')
        ? node
        : [];
    });
  }

  node(instanceId: string): HostNode | undefined {
    return this.#present(instanceId, this.#directory.get(instanceId));
  }

  async lookUp(instanceId: string, signal: AbortSignal): Promise<HostNode | undefined> {
    return this.#present(instanceId, await this.#directory.lookUp(instanceId, signal));
  }

  async store(node: NomadHostNode, update: NodeUpdate, signal: AbortSignal): Promise<boolean> {
    const durable = await this.#writerOf(node).store(update, signal);
    await this.#directory.refresh(node.id, signal);
    if (!durable && node.ready)
      this.#log.warn(
        { node: node.name },
        'cannot store the notice on the Nomad client, so a restart of the agent would lose it',
      );
    return durable;
  }

  drain(node: NomadHostNode, request: DrainRequest): Drain {
    const writer = this.#writerOf(node);
    writer.record ??= node.record;
    return new NomadDrain(
      { clock: this.#clock, client: this.#client, jobs: this.#jobs, writer },
      node.name,
      request,
    );
  }

  async restore(node: NomadHostNode, signal: AbortSignal): Promise<void> {
    await this.#writerOf(node).restore(signal);
    await this.#directory.refresh(node.id, signal);
  }

  async rememberEnded({ id }: NomadHostNode, ended: string, signal: AbortSignal): Promise<void> {
    const node = await this.#directory.refresh(id, signal);
    if (node) await writeEnded(this.#client, node, ended, signal);
  }

  /** The nodes that a person means. Those that share a name go by their IDs. */
  async select(names: readonly string[], signal: AbortSignal): Promise<NomadHostNode[]> {
    const listed = await this.#list(LIST_NODES, signal);
    const chosen = [...new Set(names.map((name) => nodeCalled(name, listed)))];
    return chosen.map(({ ID, Name, Status, Drain: draining }) => {
      const name = chosen.some((other) => other.ID !== ID && other.Name === Name) ? ID : Name;
      return { id: ID, name, instanceId: '', ready: Status === 'ready', draining, labels: {} };
    });
  }

  async forecast(
    nodes: readonly NomadHostNode[],
    terms: DrainTerms,
    _thorough: boolean,
    signal: AbortSignal,
  ): Promise<Forecast[]> {
    const others = (await this.#list(LIST_NODES, signal)).filter(
      ({ ID }) => !nodes.some(({ id }) => id === ID),
    );
    const hasOtherNode = others.some((node) => node.Status === 'ready' && isEligible(node));
    const forecasts = nodes.map(async ({ id, name }) => {
      const listed = await this.#client.call<NomadAllocation[]>(readNode(id, '/allocations'), signal);
      const node = { name, allocations: remainingOf(listed, false), keepsSystemJobs: this.#keepsSystemJobs };
      return forecast({ ...node, hasOtherNode }, terms, this.#clock.now());
    });
    return Promise.all(forecasts);
  }

  async cordon({ id }: NomadHostNode, signal: AbortSignal): Promise<void> {
    await this.#client.call(writeEligibility(id, 'ineligible'), signal);
  }

  /** Nomad would drain on by itself. It is stopped, unless the drain is someone else's too. */
  async abandon({ id, draining }: NomadHostNode, signal: AbortSignal): Promise<void> {
    const node = await this.#client.call<NomadNode>(readNode(id), signal);
    if (node?.DrainStrategy && !draining && !ownershipOf(node))
      await this.#client.call(writeDrain(id, { DrainSpec: null }), signal);
  }

  async uncordon({ id, name }: NomadHostNode, signal: AbortSignal): Promise<void> {
    const node = await this.#client.call<NomadNode>(readNode(id), signal);
    if (node && (ownershipOf(node) || nodeMetaOf(await withLiveMeta(this.#client, node, signal)).cordoned)) {
      throw new Error(
        `node ${name} has a notice, so the agent would make it ineligible again: see lastcall status. ` +
          'If no agent is running, use nomad node drain -disable',
      );
    }
    await this.#client.call(writeDrain(id, { DrainSpec: null, MarkEligible: true }), signal);
  }

  #present(instanceId: string, node: NomadNode | undefined): NomadHostNode | undefined {
    if (!node) return undefined;
    const record = this.#recordOf(node);
    const present = {
      id: node.ID,
      draining: node.Drain,
      name: node.Name,
      instanceId,
      ready: node.Status === 'ready',
      unreachable: isUnreachable(node),
      cordoned: !isEligible(node),
      labels: labelsOf(node),
      record,
      ended: nodeMetaOf(node).ended,
    };
    // Nobody removes a released machine's node, as Kubernetes does. If it comes back, so does its record.
    const isGone = node.Status === 'down' && !this.peers;
    return isGone && statusOfNodes([present])[0]?.released ? undefined : present;
  }

  /** Only the few nodes that may have a record are read in full. */
  async #listPeers(scope: NodeScope, signal: AbortSignal): Promise<HostNode[]> {
    const [all, marked] = await Promise.all([
      this.#list(LIST_NODES, signal),
      this.#list(listWhere(MAY_HAVE_RECORD), signal),
    ]);
    const read = await Promise.all(marked.map(({ ID }) => readWithMeta(this.#client, ID, signal)));
    // The servers learn of a client's meta late, so this machine's own is taken from the watch.
    const own = [...this.#directory.instanceIds()].map((instanceId) => this.#directory.get(instanceId));
    const full = new Map([...read, ...own].map((node) => [node?.ID, node]));
    return all
      .filter(({ Status }) => Status !== 'down')
      .map(({ ID, Name, Status }) => {
        const node = full.get(ID);
        const record = node && this.#recordOf(node);
        const instanceId = (node && scope.instanceIdOf(node)) ?? ID;
        return { name: Name, instanceId, record, ready: Status === 'ready', labels: {} };
      });
  }

  async #list(call: Call, signal: AbortSignal): Promise<NodeStub[]> {
    return (await this.#client.call<NodeStub[]>(call, signal)) ?? [];
  }

  #recordOf(node: NomadNode): string | undefined {
    return ownershipOf(node)?.record ?? this.#writers.get(node.ID)?.record ?? nodeMetaOf(node).record;
  }

  #writerOf({ id }: NomadHostNode): NodeWriter {
    const writer =
      this.#writers.get(id) ?? new NodeWriter(this.#clock, this.#client, id, this.#keepsSystemJobs);
    this.#writers.set(id, writer);
    return writer;
  }
}
