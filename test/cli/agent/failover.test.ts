import { readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { daemonSet, deployment, job, pod } from '../../beds/kubelet-workloads.ts';
import { missing } from '../../beds/programs.ts';
import { freeze, scratchFolder, until } from '../../support/processes.ts';
import { withCluster } from './bed.ts';

const TIMEOUT_MS = 12_000;
const LEASE = ['--lease-duration', '5s'];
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
      (await bed.deploy('work', 1, job({ name: 'work', ...bed.here, runMs: 16_000 })))[0],
  },
  stop: {
    prepare: async (bed) =>
      (await bed.deploy('slow', 1, pod({ name: 'slow', ...bed.here, graceSeconds: 60, exitMs: 14_000 })))[0],
  },
  linger: {
    args: ['--linger', '6s'],
    prepare: async (bed) => (await bed.deploy('logs', 1, daemonSet({ name: 'logs', ...bed.here })))[0],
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
    // The default timeout, since a busy machine can take many seconds to start the successor.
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
    await proceed?.(bed, machine);

    const action = await bed.settled(machine);
    expect(action.outcome).toBe('CONTINUE');
    expect(workload).toMatchObject({ exitCode: 0, killed: false });
    expect(workload.endedAt).toBeLessThanOrEqual(action.endedAt);
    expect(successor.stderr).toContain('resuming the termination from its record');
  });

  // Alone, because an agent whose look-ups are slow trusts the records on the other cases' nodes, and releases those.
  test(
    'a leader that is frozen past its Lease, and does nothing when it wakes',
    { concurrent: false },
    async ({ bed }) => {
      // The hook has to outlast the takeover, however slow the machine.
      bed.addGroup({ timeoutMs: 60_000 });
      const machine = await bed.addMachine();
      const db = await bed.undrainable({ exitMs: 2000, graceSeconds: 30 });
      const frozen = await bed.startAgent(LEASE);
      const standby = await startStandby(bed);

      bed.cloud.groups.scaleIn(machine.id);
      await frozen.said('drain started');
      freeze(frozen.child);
      await standby.said('resuming');
      await bed.openBudget();
      await until(() => db.sigtermAt);
      frozen.child.kill('SIGCONT');

      expect((await bed.settled(machine)).outcome).toBe('CONTINUE');
      await frozen.said('standing by for agent-b');
      await standby.said('released');
      expect(frozen.stderr).not.toContain('released');
      expect(db.exitCode).toBe(0);
    },
  );

  test('an upgrade during a hold, which hands the Lease over and keeps the deadline', async ({ bed }) => {
    bed.addGroup({ timeoutMs: TIMEOUT_MS });
    const machine = await bed.addMachine();
    await bed.undrainable();
    const old = await bed.startAgent(['--lease-duration', '10m']);
    bed.cloud.groups.scaleIn(machine.id);
    const deadline = await until(async () => (await bed.recordOf(machine)).status.deadline);

    const fresh = await bed.startAgent(['--lease-duration', '10m', '--pod-name', 'agent-b'], 'standing by');
    expect((await old.stop('SIGTERM')).code).toBe(0);
    await fresh.said('leading');
    const { heartbeats } = bed.actionOf(machine);
    const before = heartbeats.length;
    await until(() => heartbeats.length > before);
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
    bed.addGroup({ timeoutMs: TIMEOUT_MS });
    const machine = await bed.addMachine();
    const db = await bed.undrainable();
    const agent = await bed.startAgent(['--kubeconfig', plane.writeKubeconfig('rotating', { tokenFile })]);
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
    bed.addGroup({ timeoutMs: TIMEOUT_MS });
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
