// For each rule, a way to break the agent that the rule has to catch. They act at the ports, so that they depend
// on no line of the source. `suits` skips the scenarios that could not show the fault.
import { MINUTE } from '../../src/lib/time/duration.ts';
import { sleep } from '../../src/lib/time/wait.ts';

/** Changes the terms that a drain is given, and the progress that it reports. */
const drains = ({ terms = () => {}, progress = () => {} }) => ({
  host(host, world) {
    const start = host.drain.bind(host);
    const changed = (given) => ({ ...given, ...terms(given, world.clock.now()) });
    host.drain = (node, request) => {
      const drain = start(node, { ...request, terms: changed(request.terms) });
      return {
        revise: (next) => drain.revise(changed(next)),
        progress: () => ({ ...drain.progress(), ...progress(drain.progress()) }),
      };
    };
  },
});

const withNoTimeLeft = drains({ terms: (_, now) => ({ deadline: now, lastResort: 'by-deadline' }) });
const withNoDeadline = drains({ terms: () => ({ deadline: undefined, lastResort: 'never' }) });

/** Changes the text of what a VM reads from its metadata service. */
const replies = (change) => ({
  world({ cloud }) {
    const handle = cloud.handle.bind(cloud);
    cloud.handle = async (vm, ...more) => {
      const reply = await handle(vm, ...more);
      return { ...reply, body: change(reply.body, vm) };
    };
  },
});

const hasEvent = (test) => ({ suits: ({ machines }) => machines.flat().some(test) });
const leavesStoppingPods = drains({
  progress: ({ blockers }) => blockers.every(({ kind }) => kind === 'stopping') && { state: 'drained' },
});

export const MUTATIONS = {
  'no workload loses its last Ready pod sooner': withNoTimeLeft,
  'no disruption budget is broken sooner': withNoTimeLeft,
  'no Job is killed sooner': drains({ terms: () => ({ letWorkFinish: false }) }),
  'no dead machine is held longer': {
    ...hasEvent(({ kind }) => kind === 'failure'),
    host(host) {
      const find = host.node.bind(host);
      host.node = (id) => find(id) && { ...find(id), unreachable: false };
    },
  },
  'no disruption budget is bypassed before the last resort': drains({
    terms: () => ({ lastResort: 'stalled' }),
  }),
  'a workload with no disruption budget loses no more pods at once than its allowance': withNoTimeLeft,
  'with nothing going wrong, every pod gets SIGTERM before its machine dies': withNoDeadline,
  'a node is drained before its maintenance': withNoDeadline,
  'no pod is kept down hours ahead of maintenance': drains({
    terms: () => ({ postponable: false }),
    progress: () => ({ stranded: false }),
  }),
  'no hook expires while an agent can reach AWS': {
    world({ cloud }) {
      const { handle } = cloud;
      cloud.handle = async (call, ...more) => (call.includes('Heartbeat') ? {} : handle(call, ...more));
    },
  },
  'no machine is released with a pod still running before its deadline': leavesStoppingPods,
  "the last agent's machine is released last": drains({ progress: () => ({ runsLastAgent: false }) }),
  'a Job in a crash loop holds no machine past a stall': {
    suits: ({ theme, workloads }) => theme === 'wave' && workloads.some(({ crashes }) => crashes),
    ...drains({ progress: () => ({ moving: true }) }),
  },
  'nothing foreign is touched': { policy: { hookNames: ['drain', 'backup'] } },
  'every termination ends': { host: (host) => (host.restore = async () => {}) },
  'a freeze or a live migration stops nothing': {
    ...hasEvent(({ kind }) => kind === 'pause'),
    ...replies((body) => body.replaceAll('Freeze', 'Reboot').replace('MIGRATE_ON', 'TERMINATE_ON')),
  },
  'a node is back in service once its maintenance is over or called off': {
    suits: ({ theme, faults }) => theme === 'maintenance' && faults.length === 0,
    host(host, { clock }) {
      const restore = host.restore.bind(host);
      host.restore = (node, signal) => sleep(clock, 2 * MINUTE, signal).then(() => restore(node, signal));
    },
  },
  "a neighbour's event stops nothing": replies((body, vm) =>
    body.replaceAll(/"Resources":\[/g, `"Resources":["${vm}",`),
  ),
  'only a delete, reboot or redeploy of this machine alone is approved': {
    ...hasEvent(({ shared }) => shared),
    ...replies((body) => body.replaceAll(/("Resources":\["\w+")[^\]]*/g, '$1')),
  },
  'an event is approved only once the machine is empty': leavesStoppingPods,
  "an empty machine's event is approved": { policy: { approves: false } },
};
