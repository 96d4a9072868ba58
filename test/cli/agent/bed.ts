import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, expect, test as plainTest } from 'vitest';
import { serveAws } from '../../fakes/aws/server.ts';
import { AwsStandIn } from '../../fakes/aws/stand-in.ts';
import { systemClock } from '../../../src/lib/time/clock.ts';
import { startControlPlane } from '../../beds/control-plane.ts';
import { deployment, pdb } from '../../beds/kubelet-workloads.ts';
import { startKubelet } from '../../beds/kubelet.ts';
import { startNodeFilter } from '../../beds/node-filter.ts';
import { addChartUser, expectCoveredByChart } from '../../deploy/permissions.ts';
import { deniedByTemplate } from '../../support/policy.ts';
import { startLastcall, until } from '../../support/processes.ts';

/**
 * A cluster of its own for the calling suite, and a `test` that gives each case a `bed` on it. Cases that run one
 * after another can do without `isolated`.
 */
export function withCluster({ isolated = true } = {}) {
  const cluster = {};
  beforeAll(async () => {
    cluster.plane = await startControlPlane();
    cluster.kubelet = await startKubelet(cluster.plane);
  });
  afterAll(() => cluster.plane?.stop());
  return plainTest.extend({
    // oxlint-disable-next-line no-empty-pattern -- vitest reads a fixture's needs from this pattern
    bed: async ({}, use) => {
      const bed = await openAgentBed(cluster.plane, cluster.kubelet, { isolated });
      const agentsSaid = () => bed.agents.map(({ stderr }) => stderr.slice(-5000)).join('\n---\n');
      await use(bed);
      if (process.env.LASTCALL_TEST_VERBOSE) console.log(agentsSaid());
      await bed.close();
      expectCoveredByChart(bed.user, cluster.plane);
      if (bed.cloud.calls.length === 0) return;
      expect(deniedByTemplate(bed.cloud.calls), "not allowed by the template's policy").toEqual([]);
    },
  });
}

/** An AWS account, a namespace and nodes. If it is `isolated`, its agents cannot see any other bed's nodes. */
export async function openAgentBed(plane, kubelet, { isolated = false } = {}) {
  const cloud = new AwsStandIn(systemClock);
  const aws = await serveAws(cloud);
  const namespace = await plane.namespace();
  const filter = isolated ? await startNodeFilter(plane, `bed=${namespace}`) : undefined;
  /** For a kubeconfig's user entry. */
  const kubeconfigFor = (name, login) =>
    plane.writeKubeconfig(`${namespace}-${name}`, login, { server: filter?.url ?? plane.server });
  const account = await addChartUser(plane, `agent-${namespace}`, namespace);
  const user = { ...account, kubeconfig: kubeconfigFor('agent', { token: account.token }) };
  const agents = [];
  const nodeNames = new Map();
  cloud.onDeath((id) => nodeNames.has(id) && void kubelet.killNode(nodeNames.get(id)).catch(() => {}));

  const bed = {
    cloud,
    aws,
    plane,
    kubelet,
    namespace,
    user,
    kubeconfigFor,
    agents,
    /** For workloads that the scheduler places. */
    here: { namespace, podSpec: { nodeSelector: { bed: namespace } } },

    /** A group whose one hook sends to the queue, unless `hooks` says otherwise. */
    addGroup({ name = 'workers', timeoutMs = 60_000, globalTimeoutMs, ...group } = {}) {
      const hook = { name: 'drain', target: 'queue', timeoutMs, ...(globalTimeoutMs && { globalTimeoutMs }) };
      cloud.groups.add({ name, hooks: [hook], ...group });
    },

    /** An instance and, unless `joins` is false, its Node. */
    async addMachine({ group = 'workers', joins = true, ...options } = {}) {
      const id = cloud.groups.addInstance(group, { id: newInstanceId(), ...options });
      return { id, name: joins ? await bed.join(id) : undefined };
    },

    async join(id, options = {}) {
      nodeNames.set(id, `${namespace}-${id.slice(-6)}`);
      await kubelet.addNode({
        name: nodeNames.get(id),
        instanceId: id,
        labels: { bed: namespace },
        ...options,
      });
      return nodeNames.get(id);
    },

    /** Resolves once it has printed `ready`. */
    async startAgent(args = [], ready = 'leading', options = {}) {
      const where = [
        '--queue-url',
        cloud.queue.url,
        '--kubeconfig',
        user.kubeconfig,
        '--pod-namespace',
        namespace,
      ];
      const brisk = [
        '--pod-name',
        'agent-a',
        '--group-poll-interval',
        '300ms',
        '--sqs-msg-visibility-timeout-sec',
        '2',
      ];
      const agent = startLastcall(['agent', ...where, ...brisk, ...args], { env: aws.env, ...options });
      agents.push(agent);
      await agent.said(ready);
      return agent;
    },

    /** What the kubelet saw of an application's pods, on one machine or all. */
    podsOf: (app, machine) =>
      kubelet.records.filter(
        (pod) =>
          pod.namespace === namespace && pod.labels.app === app && pod.node === (machine?.name ?? pod.node),
      ),

    /** Creates the objects, and waits until the application has that many ready pods. */
    async deploy(app, count, ...objects) {
      for (const object of objects) await plane.create(object);
      await until(async () => {
        const pods = await plane.list('Pod', { namespace, labelSelector: `app=${app}` });
        const budgets = await plane.list('PodDisruptionBudget', { namespace });
        const counted = budgets.every(
          ({ metadata, status }) => metadata.name !== app || status.currentHealthy === count,
        );
        return counted && pods.filter(({ status }) => status.phase === 'Running').length === count;
      });
      return bed.podsOf(app);
    },

    nodeOf: (machine) => plane.get('Node', machine.name),
    cordoned: (machine) => until(async () => (await bed.nodeOf(machine)).spec.unschedulable),
    actionOf: (machine, hook) =>
      cloud.hooks.actions.findLast(
        (action) => action.instanceId === machine.id && action.hook === (hook ?? action.hook),
      ),

    /** Resolves to the machine's lifecycle action once it has ended. */
    async settled(machine, hook) {
      const what = () => `the hook of ${machine.id} to end:\n${agents.at(-1)?.stderr.slice(-4000)}`;
      await until(() => bed.actionOf(machine, hook)?.outcome, { what, timeoutMs: 90_000 });
      return bed.actionOf(machine, hook);
    },

    /** Resolves once the machine's hook has had that many more heartbeats. */
    async heartbeats(machine, count) {
      const { heartbeats } = await until(() => bed.actionOf(machine));
      const wanted = heartbeats.length + count;
      await until(() => heartbeats.length >= wanted);
    },

    /** One pod that its disruption budget will never let go. */
    async undrainable(options = {}) {
      const annotations = { 'lastcall/replace-first': 'false' };
      const app = deployment({
        name: 'db',
        ...bed.here,
        annotations,
        graceSeconds: 2,
        exitMs: 500,
        ...options,
      });
      return (await bed.deploy('db', 1, app, pdb({ name: 'db', namespace, maxUnavailable: 0 })))[0];
    },
    openBudget: () =>
      plane.patch('PodDisruptionBudget', { name: 'db', namespace }, { spec: { maxUnavailable: 1 } }),

    recordOf: async (machine) =>
      JSON.parse((await bed.nodeOf(machine)).metadata.annotations['lastcall/termination']),
    callsOf: (permission) => cloud.calls.filter((call) => call.permission === permission),

    async close() {
      await Promise.all(agents.map((agent) => agent.stop()));
      cloud.close();
      await aws.close();
      filter?.close();
      // So that later beds' agents find no record of this one's.
      const nodes = await plane.list('Node', { labelSelector: `bed=${namespace}` });
      await Promise.all(nodes.map(({ metadata }) => plane.remove('Node', metadata)));
    },
  };
  return bed;
}

export function newInstanceId() {
  return `i-0${randomBytes(8).toString('hex')}`;
}
