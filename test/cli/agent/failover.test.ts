import { readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { daemonSet, deployment, job, pod, UNTIL_TOLD } from '../../beds/kubelet-workloads.ts';
import { missing } from '../../beds/programs.ts';
import { freeze, scratchFolder, until } from '../../support/processes.ts';
import { withCluster } from './bed.ts';

/** Longer than any test, so that a leader never loses it by being slow. */
const LEASE = ['--lease-duration', '10m'];
const exit = (bed, _machine, workload) => bed.kubelet.exit(workload);
const startStandby = (bed, ...args) =>
  bed.startAgent([...LEASE, ...args, '--pod-name', 'agent-b'], 'standing by');

/** Each leaves a termination standing in its phase, and gives what lets it go on. */
const PHASES = {
  withdraw: {
    group: { terminatingMs: Infinity },
    prepare: (bed) => bed.undrainable(),
    reached: (bed, machine) => bed.cordoned(machine),
    async proceed(bed, machine) {
      bed.cloud.groups.endTerminating(machine.id);
      await bed.openBudget();
    },
  },
  delay: {
    prepare: async (bed) =>
      (await bed.deploy('work', 1, job({ name: 'work', ...bed.here, runMs: 600_000 })))[0],
    proceed: exit,
  },
  stop: {
    prepare: async (bed) =>
      (await bed.deploy('slow', 1, pod({ name: 'slow', ...bed.here, ...UNTIL_TOLD })))[0],
    proceed: exit,
  },
  linger: {
    args: ['--linger', '1s'],
    prepare: async (bed) =>
      (await bed.deploy('logs', 1, daemonSet({ name: 'logs', ...bed.here, ...UNTIL_TOLD })))[0],
    async proceed(bed, _machine, workload) {
      await until(() => workload.sigtermAt);
      bed.kubelet.exit(workload);
    },
  },
  release: {
    async prepare(bed) {
      bed.mend = bed.cloud.fail('autoscaling:CompleteLifecycleAction', 'error');
      return (await bed.deploy('web', 1, pod({ name: 'web', ...bed.here })))[0];
    },
    proceed: (bed) => bed.mend(),
  },
};

describe.skipIf(missing('kubernetes', 'helm')).concurrent('a termination survives', () => {
  const test = withCluster();
  const cases = Object.keys(PHASES).flatMap((phase) => ['restart', 'standby'].map((heir) => [phase, heir]));

  test.for(cases)('SIGKILL in %s, with the queue emptied, by a %s', async ([phase, heir], { bed }) => {
    const { group, args = [], prepare, reached, proceed } = PHASES[phase];
    bed.addGroup(group);
    const machine = await bed.addMachine();
    const agent = await bed.startAgent([...LEASE, ...args]);
    if (heir === 'standby') await startStandby(bed, ...args);
    const workload = await prepare(bed);

    bed.cloud.groups.scaleIn(machine.id);
    await (reached?.(bed, machine) ??
      until(async () => (await bed.recordOf(machine)).status.phase === phase));
    await agent.stop('SIGKILL');
    bed.cloud.queue.copies = 0;
    bed.cloud.queue.purge();
    expect(bed.actionOf(machine)?.outcome).toBeUndefined();
    const successor = heir === 'restart' ? await bed.startAgent([...LEASE, ...args]) : bed.agents[1];
    // As if the dead leader's time had passed.
    const lease = { name: 'lastcall', namespace: bed.namespace };
    if (heir === 'standby') await bed.plane.patch('Lease', lease, { spec: { leaseDurationSeconds: 1 } });
    await successor.said('leading');
    await successor.said('resuming the termination from its record');
    expect(bed.actionOf(machine)?.outcome).toBeUndefined();
    await proceed(bed, machine, workload);

    const action = await bed.settled(machine);
    expect(action.outcome).toBe('CONTINUE');
    expect(workload).toMatchObject({ exitCode: 0, killed: false });
    expect(workload.endedAt).toBeLessThanOrEqual(action.endedAt);
  });

  test('a leader that is frozen past its Lease, and does nothing when it wakes', async ({ bed }) => {
    bed.addGroup({ timeoutMs: 300_000 });
    const machine = await bed.addMachine();
    const db = await bed.undrainable(UNTIL_TOLD);
    const frozen = await bed.startAgent(['--lease-duration', '5s']);

    bed.cloud.groups.scaleIn(machine.id);
    await frozen.said('drain started');
    freeze(frozen.child);
    // Only now, or it would take the Lease from a leader that was merely slow.
    const standby = await bed.startAgent([...LEASE, '--pod-name', 'agent-b']);
    await standby.said('resuming');
    await bed.openBudget();
    await until(() => db.sigtermAt);
    frozen.child.kill('SIGCONT');
    await frozen.said('standing by for agent-b');
    bed.kubelet.exit(db);

    expect((await bed.settled(machine)).outcome).toBe('CONTINUE');
    await standby.said('released');
    expect(frozen.stderr).not.toContain('released');
    expect(db.exitCode).toBe(0);
  });

  test('an upgrade during a hold, which hands the Lease over and keeps the deadline', async ({ bed }) => {
    bed.addGroup();
    const machine = await bed.addMachine();
    await bed.undrainable();
    const old = await bed.startAgent(LEASE);
    bed.cloud.groups.scaleIn(machine.id);
    const deadline = await until(async () => (await bed.recordOf(machine)).status.deadline);

    const fresh = await startStandby(bed, '--heartbeat-interval', '500ms');
    expect((await old.stop('SIGTERM')).code).toBe(0);
    await fresh.said('leading');
    await bed.heartbeats(machine, 1);
    expect(await until(async () => (await bed.recordOf(machine)).status.deadline)).toBe(deadline);
    await bed.openBudget();
    expect((await bed.settled(machine)).outcome).toBe('CONTINUE');
  });

  test('a token that is rotated and revoked in the middle of the drain', async ({ bed }) => {
    const { plane, user } = bed;
    const [, , namespace, name] = user.username.split(':');
    const tokenFile = join(scratchFolder(), 'token');
    const issue = async (secret) => {
      await plane.create({ kind: 'Secret', metadata: { name: secret, namespace } });
      const boundObjectRef = { apiVersion: 'v1', kind: 'Secret', name: secret };
      await writeFile(`${tokenFile}.new`, await plane.tokenFor({ name, namespace }, { boundObjectRef }));
      await rename(`${tokenFile}.new`, tokenFile);
    };
    await issue('first');
    bed.addGroup();
    const machine = await bed.addMachine();
    const db = await bed.undrainable();
    const agent = await bed.startAgent(['--kubeconfig', bed.kubeconfigFor('rotating', { tokenFile })]);
    const revoked = plane.clientFor(await readFile(tokenFile, 'utf8'));

    bed.cloud.groups.scaleIn(machine.id);
    await agent.said('drain started');
    await issue('second');
    await plane.remove('Secret', { name: 'first', namespace });
    const nodes = { verb: 'list', resource: { group: '', version: 'v1', plural: 'nodes' } };
    await until(
      () =>
        revoked.api.request(nodes, { signal: plane.signal }).then(
          () => false,
          ({ status }) => status === 401,
        ),
      { everyMs: 500 },
    );
    await bed.openBudget();
    expect((await bed.settled(machine)).outcome).toBe('CONTINUE');
    expect(db.exitCode).toBe(0);
  });

  test("the scale-in of the leader's own node: its pod goes only once a standby is Ready", async ({
    bed,
  }) => {
    bed.addGroup();
    const machine = await bed.addMachine();
    const [own] = await bed.deploy('agent', 1, deployment({ name: 'agent', ...bed.here }));
    await bed.undrainable();
    const agent = await bed.startAgent(['--pod-name', own.name]);

    bed.cloud.groups.scaleIn(machine.id);
    await agent.said('drain started');
    const other = await bed.addMachine();
    await bed.plane.patch(
      'Deployment',
      { name: 'agent', namespace: bed.namespace },
      { spec: { replicas: 2 } },
    );
    await bed.deploy('agent', 2);
    expect(own.sigtermAt).toBeUndefined();
    await bed.openBudget();
    expect((await bed.settled(machine)).outcome).toBe('CONTINUE');
    expect(own.sigtermAt).toBeGreaterThan(bed.podsOf('agent', other)[0].readyAt);
  });
});
