import { expect, test } from 'vitest';
import { remainingOf } from './allocations.ts';
import { forecast } from './forecast.ts';
import { nodeCalled } from './node.ts';

const task = (more) => ({
  Name: 't',
  Leader: false,
  Lifecycle: null,
  ShutdownDelay: 0,
  KillTimeout: 5e9,
  ...more,
});

function listed({ Type = 'service', ClientStatus = 'running', ...group } = {}) {
  const TaskGroups = [
    { Name: 'g', Count: 3, ShutdownDelay: null, Migrate: { MaxParallel: 1 }, Tasks: [task()], ...group },
  ];
  const identity = { ID: '0123456789', Name: 'j.g[0]', Namespace: 'default', TaskGroup: 'g' };
  return { ...identity, ClientStatus, DesiredStatus: 'run', Job: { ID: 'j', Type, TaskGroups } };
}

function planFor(allocations, { deadline, hasOtherNode = true } = {}) {
  const node = {
    name: 'n',
    allocations: remainingOf(allocations, false),
    keepsSystemJobs: false,
    hasOtherNode,
  };
  return forecast(node, { noticeAt: 0, deadline, lastResort: deadline ? 'by-deadline' : 'never' }, 0);
}

test('the deadline leaves time for the group delay, then the leader, the others and the sidecars in turn', () => {
  const sidecar = task({ Lifecycle: { Hook: 'prestart', Sidecar: true }, KillTimeout: 7e9 });
  const Tasks = [task({ Leader: true, ShutdownDelay: 2e9 }), task(), task({ KillTimeout: 20e9 }), sidecar];
  const { steps, warnings } = planFor([listed({ ShutdownDelay: 3e9, Tasks })], { deadline: 600_000 });
  expect(steps).toMatchObject([{ action: 'evict', lastResortMs: 600_000 - 10_000 - 37_000 }]);
  expect(warnings).toEqual([]);
});

test('what has ended is left out, and what cannot be reached is not', () => {
  const statuses = ['complete', 'failed', 'lost', 'unknown', 'pending'];
  const { steps } = planFor(statuses.map((ClientStatus) => listed({ ClientStatus })));
  expect(steps.map(({ kind }) => kind)).toEqual(['unreachable', 'migration']);
});

const together = listed({ Count: 2, Migrate: { MaxParallel: 2 } });
test.each([
  ['has a single instance', [listed({ Count: 1 })], {}],
  ['has all its 2 instances here', [together, together], {}],
  ['has no other eligible node', [listed()], { hasOtherNode: false }],
  ['Nomad may not run it again', [listed({ Type: 'batch' })], { deadline: 600_000 }],
  [
    'may need 2m to stop, but may get only 1m10s',
    [listed({ Tasks: [task({ KillTimeout: 120e9 })] })],
    { deadline: 120_000 },
  ],
])('warns: %s', (text, allocations, options) => {
  expect(planFor(allocations, options).warnings).toEqual([expect.stringContaining(text)]);
});

test.each([
  ['max_parallel is 0', [listed({ Migrate: { MaxParallel: 0 } })], true],
  ['no other node', [listed(), listed()], false],
])('is stuck where %s, unless there is a deadline', (text, allocations, hasOtherNode) => {
  expect(planFor(allocations, { hasOtherNode }).stuck).toMatchObject([
    { reason: expect.stringContaining(text) },
  ]);
  expect(planFor(allocations, { hasOtherNode, deadline: 600_000 }).stuck).toEqual([]);
});

test('a name means the node that is up, and is refused if two are', () => {
  const [dead, live, twin] = [
    { ID: 'aaaa1', Name: 'n', Status: 'down' },
    { ID: 'aaaa2', Name: 'n', Status: 'ready' },
    { ID: 'bbbb1', Name: 'n', Status: 'ready' },
  ];
  expect(nodeCalled('n', [dead, live])).toBe(live);
  expect(nodeCalled('BBBB', [dead, live, twin])).toBe(twin);
  expect(() => nodeCalled('n', [dead, live, twin])).toThrow('give its ID: aaaa2, bbbb1');
  expect(() => nodeCalled('', [live])).toThrow('not found');
});
