// Records what the rules need and the world does not keep.
import { isReady } from '../../src/lib/kubernetes/pods.ts';
import { desiredHealthyOf } from '../fakes/kubernetes/disruption.ts';
import { isHealthy } from '../fakes/kubernetes/objects.ts';
import { CALLED_OFF_MS } from './scenario.ts';

const HASH = 'pod-template-hash';
const LOOK_EVERY_MS = 10_000;

export function observe(world, scenario) {
  const machineOf = (node) => [...world.machines.values()].find((machine) => machine.node === node);
  noteWhatIsKnown(world, machineOf);
  noteWithdrawals(world, machineOf);
  return {
    machineOf,
    losses: lossesOfPods(world, scenario, machineOf),
    releases: world.cloudName === 'aws' ? releasesOfMachines(world) : [],
    approvals: world.cloudName === 'azure' ? approvalsOfEvents(world) : [],
    stranded: strandedPods(world, scenario),
  };
}

/**
 * Each time that a pod stops serving, whatever the API says. `left` still serve, `needed` is what the disruption
 * budget asks for, `unnoticed` are dead but still shown as Ready, and `earlier` are the losses not yet made good.
 * It is `replaced` if it was detached, and as many serve without it as did then.
 */
function lossesOfPods({ cluster, clock, log }, { workloads }, machineOf) {
  const losses = [];
  const states = new Map(
    workloads.map((workload) => [workload.name, { workload, serving: new Set(), open: [] }]),
  );
  const servingAtDetachment = new Map();
  cluster.api.onChange((after, before) => {
    if (!before?.metadata.labels[HASH] || !after || after.metadata.labels[HASH]) return;
    const run = cluster.runs.get(after.metadata.uid);
    if (run) servingAtDetachment.set(run, states.get(run.app).serving.size);
  }, 'pods');
  const follow = (run) => {
    const { workload, serving, open } = states.get(run.app) ?? {};
    if (!workload || run.ready === serving.has(run)) return;
    const replicas = workload.on.length;
    if (run.ready) serving.add(run);
    else serving.delete(run);
    const how = run.how ?? (run.cutOff ? 'power' : 'exit');
    log.error({ node: run.node, serving: serving.size }, `POD ${run.name} ${run.ready ? 'ready' : how}`);
    if (!run.ready) {
      const budget = cluster.api.get('poddisruptionbudgets', run.app);
      const shown = cluster.api
        .all('pods')
        .filter((pod) => pod.metadata.labels.app === run.app && isHealthy(pod));
      const loss = {
        at: clock.now(),
        workload,
        run,
        how,
        machine: machineOf(run.node),
        left: serving.size,
        needed: budget ? desiredHealthyOf(budget.spec, replicas) : 0,
        unnoticed: run.cutOff ? 0 : shown.length - serving.size,
        replaced: serving.size >= servingAtDetachment.get(run),
        earlier: [...open],
      };
      losses.push(loss);
      open.push(loss);
    }
    if (serving.size >= replicas) open.length = 0;
  };
  cluster.runs.forEach(follow);
  cluster.kubelets.listeners.push(follow);
  return losses;
}

/** Gives each machine `known`: by kind of notice, when an agent first stored one; and when it was seen to be down. */
function noteWhatIsKnown({ cluster, clock }, machineOf) {
  cluster.api.onChange((node, before) => {
    const machine = node && machineOf(node.metadata.name);
    if (!machine) return;
    machine.known ??= {};
    if (!isReady(node)) machine.known.down ??= clock.now();
    const record = node.metadata.annotations?.['lastcall/termination'] ?? '';
    for (const kind of ['spot', 'scale-in', 'maintenance'])
      if (record.includes(`"kind":"${kind}"`)) machine.known[kind] ??= clock.now();
    // A window orders a workload's pods only while its node is being drained, which can be put off.
    if (machine.known.maintenance && node.spec.unschedulable && !before.spec.unschedulable)
      machine.known.maintenance = clock.now();
  }, 'nodes');
}

/** Gives each machine `withdrawals`: `{ from, to }` for each time that its node had a cordon or a record. */
function noteWithdrawals({ cluster, clock }, machineOf) {
  const isWithdrawn = (node) =>
    Boolean(node?.spec.unschedulable || node?.metadata.annotations?.['lastcall/termination']);
  cluster.api.onChange((node, before) => {
    if (isWithdrawn(node) === isWithdrawn(before)) return;
    const withdrawals = (machineOf((node ?? before).metadata.name).withdrawals ??= []);
    if (isWithdrawn(node)) withdrawals.push({ from: clock.now() });
    else withdrawals.at(-1).to = clock.now();
  }, 'nodes');
}

/** Each request to approve one of Azure's events, with the pods that were running on the machine that sent it. */
function approvalsOfEvents({ cloud, cluster, clock, machines }) {
  const approvals = [];
  const answer = cloud.answer.bind(cloud);
  cloud.answer = (vm, request, signal) => {
    for (const { EventId } of request.method === 'POST' ? JSON.parse(request.body).StartRequests : []) {
      const machine = machines.get(vm.name);
      const running = cluster.kubelets.runsOn(machine.node).map((run) => ({ ...run }));
      approvals.push({
        at: clock.now(),
        machine,
        running,
        event: cloud.events.find(({ id }) => id === EventId),
      });
    }
    return answer(vm, request, signal);
  };
  return approvals;
}

/** Each completed hook, with the pods that were running on its machine, and the holds that were open on others. */
function releasesOfMachines({ cloud, cluster, machines, actionOf }) {
  const releases = [];
  const answer = cloud.hooks.answer.bind(cloud.hooks);
  cloud.hooks.answer = (group, hook, id, result) => {
    if (!result) return answer(group, hook, id);
    const machine = machines.get(id);
    const running = cluster.kubelets.runsOn(machine.node).map((run) => ({ ...run }));
    answer(group, hook, id, result);
    return releases.push({ machine, running, action: actionOf(machine, hook) });
  };
  return releases;
}

/**
 * Just before distant maintenance is called off: the pods that wait for a node which only lastcall keeps from them.
 * That is `from` their creation or, if later, from when they were last seen to fit no node even without its cordon.
 */
function strandedPods({ cluster, clock }, { theme }) {
  const stranded = [];
  if (theme !== 'distant') return stranded;
  const unscheduled = () => cluster.api.all('pods').filter(({ spec }) => !spec.nodeName);
  const hasRoom = (pod) =>
    cluster.api.all('nodes').some((node) => !cluster.scheduler.obstacleTo(pod, { ...node, spec: {} }));
  const noRoomAt = new Map();
  for (let delayMs = 0; delayMs < CALLED_OFF_MS; delayMs += LOOK_EVERY_MS) {
    clock.after(delayMs, () => {
      for (const pod of unscheduled()) if (!hasRoom(pod)) noRoomAt.set(pod.metadata.uid, clock.now());
    });
  }
  clock.after(CALLED_OFF_MS - 1, () => {
    for (const { metadata } of unscheduled().filter(hasRoom)) {
      const from = noRoomAt.get(metadata.uid) ?? Date.parse(metadata.creationTimestamp);
      stranded.push({ name: metadata.name, from, to: clock.now() });
    }
  });
  return stranded;
}
