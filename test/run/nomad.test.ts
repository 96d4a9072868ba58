import { chmodSync, copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { roleOf } from '../../src/run/plan.ts';
import { startNomad } from '../beds/nomad.ts';
import { missing } from '../beds/programs.ts';
import { ROOT, until } from '../support/processes.ts';
import { groupFileOf, CASES } from './nomad-cases.ts';
import { sh, startGroup } from './support.ts';

const NANOSECONDS = 1e9;

describe.skipIf(missing('nomad'))('the same group under lastcall and under real Nomad', () => {
  let nomad;
  let script;
  beforeAll(async () => {
    nomad = await startNomad();
    script = join(nomad.folder, 'task.sh');
    copyFileSync(join(ROOT, 'test/run/fixtures/task.sh'), script);
    chmodSync(script, 0o644);
  });
  afterAll(() => nomad?.stop());

  /** The tasks of one row, and what they note in a log of their own. */
  function stage(id, row) {
    const log = join(nomad.folder, `${id}.log`);
    writeFileSync(log, '');
    chmodSync(log, 0o666);
    const entries = () => [...readFileSync(log, 'utf8').matchAll(/^(\d+) (\d+) (.+)\n/gm)];
    const pidOf = (name) => entries().find(([, , , event]) => event === `${name} started`)?.[2];
    const tasks = Object.entries(row.tasks);
    return {
      log,
      commandFor: (name, { kill_signal = 'SIGTERM', takes = 0, ignores, runs = 'on', status = 0 }) =>
        ['/bin/sh', script, log, name, kill_signal.slice(3), ignores ? 'never' : takes, runs, status].map(
          String,
        ),
      started: () => until(() => tasks.every(([name, task]) => task.runs !== undefined || pidOf(name))),
      /** Pulls the row's trigger. Resolves to the seconds from then to each event that `watch` or the log gives. */
      play: async (stop, watch) => {
        const earlier = entries().length;
        const zero = Date.now();
        for (const [name, task] of tasks) if (task.ends === 0) process.kill(Number(pidOf(name)), 'SIGUSR2');
        if (row.trigger === undefined) await stop();
        const watched = Object.entries(await watch());
        const noted = entries().map(([, at, , event]) => [event, at]);
        const seen = [...watched, ...noted.slice(earlier)];
        return Object.fromEntries(seen.map(([event, at]) => [event, (at - zero) / 1000]));
      },
    };
  }

  async function underLastcall(id, row) {
    const { log, commandFor, started, play } = stage(id, row);
    const serviceFor = (name) => ({
      provider: 'exec',
      name,
      timeout: '1m',
      withdraw: sh(`echo "$(date +%s%3N) 0 ${name} service" >> ${log}`),
    });
    const run = startGroup(groupFileOf(row, { serviceFor, commandFor }));
    await started();
    return play(
      () => run.child.kill('SIGTERM'),
      () => run.exited.then(() => ({ complete: Date.now() })),
    );
  }

  async function underNomad(id, row) {
    const { commandFor, started, play } = stage(id, row);
    const owners = [];
    const serviceFor = (owner) => owners.push(owner) && { Name: `${id}-${owner}`, Provider: 'nomad' };
    await nomad.api('POST', '/v1/jobs', {
      Job: jobOf(id, row, groupFileOf(row, { serviceFor, commandFor })),
    });
    const registered = async () =>
      (await nomad.api('GET', `/v1/job/${id}/services`)).map((it) => it.ServiceName);
    const allocation = async () => (await nomad.api('GET', `/v1/job/${id}/allocations`))[0];
    await started();
    await until(
      async () =>
        (await registered()).length === owners.length && (await allocation()).ClientStatus === 'running',
    );
    const times = {};
    const look = async () => {
      const names = await registered();
      for (const owner of owners)
        if (!names.includes(`${id}-${owner}`)) times[`${owner} service`] ??= Date.now();
      if (Object.values((await allocation()).TaskStates).every(({ State }) => State === 'dead'))
        times.complete ??= Date.now();
      return Object.keys(times).length > owners.length && times;
    };
    return play(
      () => nomad.api('DELETE', `/v1/job/${id}`),
      () => until(look, { everyMs: 100 }),
    );
  }

  test.concurrent.for(CASES)('$name', async (row, { expect }) => {
    const id = `row${CASES.indexOf(row)}`;
    const [theirs, ours] = await Promise.all([underNomad(id, row), underLastcall(`${id}-ours`, row)]);
    expect(departures(theirs, row.nomad, nomadTurns(row)), `Nomad: ${JSON.stringify(theirs)}`).toEqual([]);
    expect(
      departures(ours, { ...row.nomad, ...row.ours }, ourTurns(row)),
      `lastcall: ${JSON.stringify(ours)}`,
    ).toEqual([]);
  });
});

const STAGES = ['leader', 'main', 'sidecar', 'poststop'];

/** The stage that an event belongs to, where the group's own come before the first. */
function stageOf({ tasks }, event) {
  const [owner] = event.split(' ');
  if (owner === 'complete') return STAGES.length;
  return owner === 'group' ? -1 : STAGES.indexOf(roleOf(tasks[owner]));
}

const isService = (event) => event.endsWith(' service');

/** A task notes its signal before it exits, and the next stage waits for that. Polling can see a service go late. */
const nomadTurns = (row) => (first, second) =>
  !isService(first) && stageOf(row, first) < stageOf(row, second);

/** lastcall also waits for each withdrawal: a sidecar's at its turn, and the others before any task's. */
function ourTurns(row) {
  const turnOf = (event) => {
    const stage = stageOf(row, event);
    return !isService(event) ? stage : STAGES[stage] === 'sidecar' ? stage - 0.5 : -1;
  };
  return (first, second) => turnOf(first) < turnOf(second);
}

/**
 * Events that are missing, unexpected, early, or ahead of one that they wait for. Lateness says only that the
 * machine is busy, and so does the order of two events that do not depend on each other.
 */
function departures(measured, expected, precedes) {
  const events = Object.keys(expected);
  return [
    ...Object.keys(measured)
      .filter((event) => !(event in expected))
      .map((event) => `${event} is unexpected`),
    ...events
      .filter((event) => !(measured[event] >= expected[event]))
      .map((event) => `${event} is early or missing`),
    ...events.flatMap((first) =>
      events
        .filter((second) => precedes(first, second) && measured[first] > measured[second])
        .map((second) => `${second} came before ${first}`),
    ),
  ];
}

function jobOf(id, row, { shutdown_delay = 0, services, tasks }) {
  const RestartPolicy = { Attempts: 0, Mode: 'fail' };
  const Tasks = Object.entries(tasks).map(([Name, { command, lifecycle, ...task }]) => ({
    Name,
    Driver: 'raw_exec',
    Config: { command: command[0], args: command.slice(1) },
    Leader: task.leader,
    Lifecycle: lifecycle && { Hook: lifecycle.hook, Sidecar: lifecycle.sidecar },
    Services: task.services,
    ShutdownDelay: (task.shutdown_delay ?? 0) * NANOSECONDS,
    KillSignal: task.kill_signal ?? 'SIGTERM',
    KillTimeout: (task.kill_timeout ?? 30) * NANOSECONDS,
    RestartPolicy,
    Resources: { CPU: 20, MemoryMB: 16 },
    LogConfig: { Disabled: true },
  }));
  const group = {
    Name: 'group',
    ShutdownDelay: shutdown_delay * NANOSECONDS,
    Services: services,
    Tasks,
    RestartPolicy,
  };
  // Only a batch job's tasks may end by themselves.
  const Type = row.trigger === 'none' ? 'batch' : 'service';
  return { ID: id, Type, TaskGroups: [{ ...group, ReschedulePolicy: { Attempts: 0, Unlimited: false } }] };
}
