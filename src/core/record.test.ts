import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatRecord, parseRecord } from './record.ts';

/** Version 1 as it is stored. Every later release has to open this, whole. */
const VERSION_1 = {
  version: 1,
  notices: [
    {
      kind: 'spot',
      id: 'a',
      eventId: 'spot-itn-1',
      source: 'metadata',
      description: 'spot',
      sentAt: '2027-01-01T10:00:00.000Z',
      deadline: '2027-01-01T10:02:00.000Z',
    },
    {
      kind: 'scale-in',
      id: 'b',
      eventId: 'asg-1',
      source: 'queue',
      description: 'hook',
      sentAt: '2027-01-01T09:00:00.000Z',
      action: { group: 'workers', hook: 'drain', intoWarmPool: false, addressedToUs: true },
    },
    {
      kind: 'maintenance',
      id: 'c',
      eventId: 'event-1',
      source: 'queue',
      description: 'reboot',
      sentAt: '2027-01-01T08:00:00.000Z',
      window: { start: '2027-01-02T04:00:00.000Z', end: '2027-01-02T06:00:00.000Z' },
    },
  ],
  hold: {
    since: '2027-01-01T09:00:00.000Z',
    lastHeartbeatAt: '2027-01-01T09:58:20.000Z',
    result: 'CONTINUE',
  },
  turn: { since: '2027-01-01T08:00:01.000Z', taken: true },
  cordoned: { bootId: 'boot-1' },
  rebooted: true,
  stalled: true,
  outcome: 'unfinished',
  released: true,
  status: {
    phase: 'stop',
    deadline: '2027-01-01T10:02:00.000Z',
    blockers: [{ subject: 'pod a/b', kind: 'stopping', reason: 'r', cure: 'c' }],
    moreBlockers: 3,
  },
};

test('opens version 1 whole', () => {
  const { record } = parseRecord(JSON.stringify(VERSION_1));
  expect(record.notices[0].deadline).toBe(Date.UTC(2027, 0, 1, 10, 2));
  expect(JSON.parse(formatRecord(record))).toEqual(VERSION_1);
});

test('keeps the kinds, values and fields of a later release through a rewrite', () => {
  const [spot, , maintenance] = VERSION_1.notices;
  const later = {
    ...VERSION_1,
    notices: [
      { ...spot, source: 'pubsub', topic: 'a' },
      { ...maintenance, window: { ...maintenance.window, zone: 'UTC' } },
      { kind: 'migration', sentAt: 7 },
    ],
    hold: { approval: 'sent' },
    turn: { ...VERSION_1.turn, lane: 2 },
    outcome: 'skipped',
    owner: { name: 'b' },
    status: { phase: 'verify', blockers: [] },
  };
  const { record } = parseRecord(JSON.stringify(later));
  expect(record.notices.map(({ kind }) => kind)).toEqual(['spot', 'maintenance']);
  expect(JSON.parse(formatRecord(record))).toEqual(later);
});

test('stores no instance id', () => {
  const { record } = parseRecord(JSON.stringify(VERSION_1));
  const notices = record.notices.map((notice) => ({ ...notice, instanceId: 'i-123' }));
  expect(formatRecord({ ...record, notices })).not.toContain('i-123');
});

test.each([
  ['{', 'not JSON'],
  ['{"version":2}', 'version is not 1'],
  [JSON.stringify({ ...VERSION_1, turn: { since: 'noon' } }), 'turn.since is malformed'],
  [' '.repeat(200_000), 'larger than'],
])('says what is wrong with a bad one (%#)', (text, problem) => {
  expect(parseRecord(text).problem).toContain(problem);
});

test('any JSON in any field gives a record or a problem', () => {
  fc.assert(
    fc.property(fc.constantFrom(...Object.keys(VERSION_1)), fc.jsonValue(), (field, value) => {
      const { record, problem } = parseRecord(JSON.stringify({ ...VERSION_1, [field]: value }));
      return record ? formatRecord(record).length > 0 : problem.length > 0;
    }),
    { numRuns: 500 },
  );
});
