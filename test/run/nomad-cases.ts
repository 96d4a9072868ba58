// What Nomad 1.11 does when a group stops, in seconds after the trigger, and where lastcall differs on purpose.
// A task exits on its signal unless it `takes` some seconds or `ignores` it; `ends` is an exit of its own.
const prestartSidecar = { hook: 'prestart', sidecar: true };
const poststop = { lifecycle: { hook: 'poststop' }, runs: 1 };
const leaderAndFollowers = (leader) => ({
  lead: { leader: true, shutdown_delay: 2, ...leader },
  f1: { shutdown_delay: 1, service: true },
  f2: {},
});

export const CASES = [
  {
    name: 'no delays',
    group: { shutdown_delay: 0, service: true },
    tasks: { a: { service: true } },
    nomad: { 'group service': 0, 'a service': 0, 'a signalled': 0, complete: 0 },
  },
  {
    name: 'a group delay and a group service',
    group: { shutdown_delay: 3, service: true },
    tasks: { a: {} },
    nomad: { 'group service': 0, 'a signalled': 3, complete: 3 },
  },
  {
    name: 'a group delay and a task service',
    group: { shutdown_delay: 3 },
    tasks: { a: { service: true } },
    nomad: { 'a service': 3, 'a signalled': 3, complete: 3 },
    ours: { 'a service': 0 },
  },
  {
    name: 'a task delay and a task service',
    group: { shutdown_delay: 0 },
    tasks: { a: { shutdown_delay: 2, service: true } },
    nomad: { 'a service': 0, 'a signalled': 2, complete: 2 },
  },
  {
    name: 'a task delay and a group service',
    group: { shutdown_delay: 0, service: true },
    tasks: { a: { shutdown_delay: 2 } },
    nomad: { 'group service': 0, 'a signalled': 2, complete: 2 },
  },
  {
    name: 'the two delays add up',
    group: { shutdown_delay: 3, service: true },
    tasks: { a: { shutdown_delay: 2, service: true }, b: {} },
    nomad: { 'group service': 0, 'a service': 3, 'b signalled': 3, 'a signalled': 5, complete: 5 },
    ours: { 'a service': 0 },
  },
  {
    name: 'a group delay with no service',
    group: { shutdown_delay: 3 },
    tasks: { a: {} },
    nomad: { 'a signalled': 3, complete: 3 },
  },
  {
    name: 'a task delay with no service',
    tasks: { a: { shutdown_delay: 2 } },
    nomad: { 'a signalled': 2, complete: 2 },
  },
  {
    name: 'both delays with no service',
    group: { shutdown_delay: 3 },
    tasks: { a: { shutdown_delay: 2 } },
    nomad: { 'a signalled': 5, complete: 5 },
  },
  {
    name: 'the leader stops first',
    group: { shutdown_delay: 3, service: true },
    tasks: leaderAndFollowers({ takes: 1 }),
    nomad: {
      'group service': 0,
      'lead signalled': 5,
      'f1 service': 6,
      'f2 signalled': 6,
      'f1 signalled': 7,
      complete: 7,
    },
    ours: { 'f1 service': 0 },
  },
  {
    name: 'the leader ends by itself',
    group: { shutdown_delay: 3, service: true },
    tasks: leaderAndFollowers({ ends: 0, service: true }),
    trigger: 'none',
    nomad: {
      'group service': 0,
      'lead service': 0,
      'f1 service': 3,
      'f2 signalled': 3,
      'f1 signalled': 4,
      complete: 4,
    },
    ours: { 'f1 service': 0 },
  },
  {
    name: 'every kind of lifecycle',
    group: { shutdown_delay: 3, service: true },
    tasks: {
      init: { lifecycle: { hook: 'prestart' }, runs: 0 },
      before: { lifecycle: prestartSidecar, takes: 1 },
      main: { takes: 1 },
      job: { lifecycle: { hook: 'poststart' }, takes: 1 },
      after: { lifecycle: { hook: 'poststart', sidecar: true }, takes: 1 },
      last: poststop,
    },
    nomad: {
      'group service': 0,
      'main signalled': 3,
      'job signalled': 3,
      'before signalled': 4,
      'after signalled': 4,
      'last started': 5,
      complete: 6,
    },
  },
  {
    name: 'a sidecar keeps its service until its turn',
    group: { shutdown_delay: 0 },
    tasks: {
      main: { shutdown_delay: 2, takes: 1, service: true },
      side: { lifecycle: prestartSidecar, shutdown_delay: 2, service: true },
    },
    nomad: { 'main service': 0, 'main signalled': 2, 'side service': 3, 'side signalled': 5, complete: 5 },
  },
  {
    name: 'the kill timeout starts at the signal',
    group: { shutdown_delay: 3 },
    tasks: { a: { shutdown_delay: 2, kill_signal: 'SIGUSR1', kill_timeout: 4, ignores: true } },
    nomad: { 'a signalled': 5, complete: 9 },
    status: 137,
  },
  {
    name: 'a task fails for good',
    group: { shutdown_delay: 3, service: true },
    tasks: { a: { ends: 0, status: 3 }, b: { shutdown_delay: 1, service: true } },
    trigger: 'none',
    nomad: { 'group service': 0, 'b service': 3, 'b signalled': 4, complete: 4 },
    ours: { 'b service': 0 },
    status: 3,
  },
  {
    name: 'the main task ends beside a sidecar and a poststop task',
    group: { shutdown_delay: 3, service: true },
    tasks: {
      main: { ends: 0 },
      side: { lifecycle: prestartSidecar, shutdown_delay: 1, service: true },
      last: poststop,
    },
    trigger: 'none',
    nomad: { 'group service': 0, 'side service': 3, 'side signalled': 4, 'last started': 4, complete: 5 },
  },
];

/** These need long waits, or triggers that Nomad gives through its API, so they run on a fake clock only. */
export const FURTHER_CASES = [
  {
    name: 'by default a task that ignores its signal has 30s, not 5s',
    tasks: { a: { ignores: true } },
    nomad: { 'a signalled': 0, complete: 5 },
    ours: { complete: 30 },
    status: 137,
  },
  {
    name: 'a long kill timeout is not capped',
    tasks: { a: { kill_timeout: 40, ignores: true } },
    nomad: { 'a signalled': 0, complete: 30 },
    ours: { complete: 40 },
    status: 137,
  },
  {
    name: 'a stop that skips the delays keeps the kill timeout',
    group: { shutdown_delay: 3, service: true },
    tasks: { a: { shutdown_delay: 2, kill_timeout: 2, ignores: true, service: true } },
    secondSignal: 0,
    nomad: { 'group service': 0, 'a service': 0, 'a signalled': 0, complete: 2 },
    status: 137,
  },
  {
    name: 'a second stop cuts the running delay and skips the next',
    group: { shutdown_delay: 6 },
    tasks: { a: { shutdown_delay: 2 } },
    secondSignal: 1.5,
    nomad: { 'a signalled': 1.5, complete: 1.5 },
  },
  {
    name: 'a restart of one task',
    group: { shutdown_delay: 3, service: true },
    tasks: { a: { shutdown_delay: 2, service: true, restart_signal: 'SIGHUP' }, b: {} },
    trigger: 'SIGHUP',
    nomad: { 'a service': 0, 'a signalled': 0, 'a started': 0, 'a registered': 0 },
    ours: { 'group service': 0, 'a signalled': 5, 'a started': 5, 'a registered': 5, 'group registered': 5 },
  },
  {
    name: 'a restart of the group',
    group: { shutdown_delay: 3, service: true, restart_signal: 'SIGHUP' },
    tasks: { a: { shutdown_delay: 2 } },
    trigger: 'SIGHUP',
    nomad: { 'group service': 0, 'a signalled': 3, 'a started': 3, 'group registered': 3 },
    ours: { 'a signalled': 5, 'a started': 5, 'group registered': 5 },
  },
  {
    name: 'a crash with a restart left keeps the group service',
    group: { shutdown_delay: 3, service: true },
    tasks: { a: { ends: 0, status: 1, service: true, restart: { attempts: 1, delay: 1 } } },
    trigger: 'none',
    nomad: { 'a service': 0, 'a started': 1, 'a registered': 1 },
  },
  {
    name: 'the delay of a task that ended earlier is skipped',
    group: { shutdown_delay: 3 },
    tasks: { early: { shutdown_delay: 8, ends: -1, service: true }, b: {} },
    nomad: { 'early service': -1, 'b signalled': 3, complete: 3 },
  },
  {
    name: 'the only task ends during its own delay',
    tasks: { a: { shutdown_delay: 10, ends: 1 }, last: poststop },
    nomad: { 'last started': 1, complete: 2 },
  },
  {
    name: "the only task ends during the group's delay",
    group: { shutdown_delay: 10 },
    tasks: { a: { ends: 1 }, last: poststop },
    nomad: { 'last started': 1, complete: 2 },
  },
  {
    name: 'a batch that ends has no delay',
    group: { shutdown_delay: 3, service: true },
    tasks: { a: { shutdown_delay: 2, ends: 0, service: true } },
    trigger: 'none',
    nomad: { 'group service': 0, 'a service': 0, complete: 0 },
  },
  {
    name: 'the group service goes before a poststop task runs',
    group: { shutdown_delay: 3, service: true },
    tasks: { a: { ends: 0 }, last: poststop },
    trigger: 'none',
    nomad: { 'last started': 0, 'group service': 1, complete: 1 },
    ours: { 'group service': 0 },
  },
  {
    name: 'a poststart task is left to finish after the main one',
    tasks: {
      a: { ends: 0 },
      job: { lifecycle: { hook: 'poststart' }, ends: 3 },
      side: { lifecycle: prestartSidecar },
    },
    trigger: 'none',
    nomad: { 'side signalled': 3, complete: 3 },
  },
];

/** A row as a group file. `serviceFor` and `commandFor` fill in what depends on where it runs. */
export function groupFileOf({ group = {}, tasks }, { serviceFor, commandFor }) {
  const withServices = (owner, { service, ...rest }) => ({
    ...rest,
    ...(service && { services: [serviceFor(owner, service)] }),
  });
  const taskOf = ([name, task]) => {
    const { takes: _takes, ignores: _ignores, ends: _ends, runs: _runs, status: _status, ...keys } = task;
    return [name, { ...withServices(name, keys), command: commandFor(name, task) }];
  };
  return { ...withServices('group', group), tasks: Object.fromEntries(Object.entries(tasks).map(taskOf)) };
}
