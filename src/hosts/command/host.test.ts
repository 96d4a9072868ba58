import fc from 'fast-check';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { recordingLogger } from '../../../test/support/logger.ts';
import { scratchFolder, until } from '../../../test/support/processes.ts';
import { FakeClock } from '../../../test/support/fake-clock.ts';
import { TimelineRecorder } from '../../lib/timeline/timeline.ts';
import { interruptionOf } from './drain.ts';
import { CommandHost } from './host.ts';

/** Notes SIGTERM and runs on, until the file `go` exists. */
const STUBBORN = `trap 'echo TERM >> "$OUT/signals"' TERM; : > "$OUT/up"; until [ -e "$OUT/go" ]; do sleep 0.02 & wait; done`;
const shell = (script) => ['/bin/sh', '-c', script];

async function drainWith(command, { leftMs = 120_000, ...overrides } = {}) {
  const clock = new FakeClock();
  const out = scratchFolder();
  const log = recordingLogger(clock);
  const env = { PATH: process.env.PATH, OUT: out, LASTCALL_DEADLINE: 'inherited' };
  const host = new CommandHost({ clock, log, instanceId: 'i-1', name: 'vm', command, env });
  const [node] = host.nodes();
  await host.store(node, {
    merge: () => 'r',
    withdrawal: 'cordon',
    reasons: [{ kind: 'spot', eventId: 'e' }],
  });
  const timing = { noticeAt: clock.now(), deadline: clock.now() + leftMs, lastResort: 'by-deadline' };
  const terms = { ...timing, letWorkFinish: false, machineGoing: true, ...overrides };
  const scope = new AbortController();
  const timeline = new TimelineRecorder(clock, 'vm');
  const drain = host.drain(node, { terms, timeline, onProgress() {}, signal: scope.signal });
  const finish = () => writeFileSync(join(out, 'go'), '');
  const ended = () => until(() => drain.progress().state !== 'draining' && drain.progress());
  onTestFinished(async () => {
    finish();
    await ended();
  });
  const has = (name) => existsSync(join(out, name));
  const read = (name) => until(() => readFileSync(join(out, name), 'utf8'));
  return { clock, log, host, terms, scope, timeline, drain, finish, ended, has, read };
}

test('the command gets its arguments as text, and the notice in its environment', async () => {
  const script = 'printf "%s\\n" "$1" > "$OUT/argument"; env | grep ^LASTCALL_ | sort > "$OUT/env"';
  const { ended, read } = await drainWith([...shell(script), 'sh', '$(id); *']);
  expect(await ended()).toMatchObject({ state: 'drained', blockers: [], forced: 0 });
  expect(await read('argument')).toBe('$(id); *\n');
  expect((await read('env')).trim().split('\n')).toEqual([
    'LASTCALL_DEADLINE=2027-01-01T00:02:00.000Z',
    'LASTCALL_INSTANCE_ID=i-1',
    'LASTCALL_NOTICE=spot',
    'LASTCALL_SECONDS_LEFT=120',
  ]);
});

test('a voluntary drain passes on no deadline', async () => {
  const { ended, read } = await drainWith(shell('env > "$OUT/env"'), { deadline: undefined });
  await ended();
  expect(await read('env')).not.toMatch(/DEADLINE|SECONDS_LEFT/);
});

test.each([
  [shell('exit 3 # secret'), 'command sh', 'exited with status 3'],
  [['/no/such-program'], 'command such-program', expect.stringContaining('could not start')],
])('%j fails the drain', async (command, subject, reason) => {
  const { ended, timeline } = await drainWith(command);
  expect(await ended()).toMatchObject({ state: 'failed', moving: false, blockers: [{ subject, reason }] });
  expect(timeline.snapshot().spans).toMatchObject([{ subject, outcome: 'failed' }]);
});

test('the last resort signals 10 s before the deadline and kills 5 s later', async () => {
  const { clock, drain, ended, has, read, timeline } = await drainWith(shell(STUBBORN));
  await until(() => has('up'));
  await clock.advance(109_999);
  expect([has('signals'), clock.pendingTimers]).toEqual([false, 1]);
  await clock.advance(1);
  expect(await read('signals')).toBe('TERM\n');
  await clock.advance(4999);
  expect(drain.progress()).toMatchObject({ state: 'draining', moving: true });
  await clock.advance(1);
  expect(await ended()).toMatchObject({
    state: 'failed',
    forced: 1,
    blockers: [{ reason: 'ended on SIGKILL' }],
  });
  expect(timeline.snapshot().spans).toMatchObject([{ endMs: 115_000, outcome: 'forced' }]);
});

test('a later notice brings the last resort forward', async () => {
  const { clock, drain, terms, has, read } = await drainWith(shell(STUBBORN), { leftMs: 3_600_000 });
  await until(() => has('up'));
  drain.revise({ ...terms, deadline: clock.now() + 120_000 });
  await clock.advance(110_000);
  expect(await read('signals')).toBe('TERM\n');
});

test('a stall leaves the command alone, and the machine stays in use', async () => {
  const { clock, drain, terms, finish, ended, has } = await drainWith(shell(STUBBORN));
  await until(() => has('up'));
  drain.revise({ ...terms, lastResort: 'stalled' });
  await clock.advance(109_000);
  expect(drain.progress()).toMatchObject({ state: 'draining', inUse: true });
  finish();
  expect(await ended()).toMatchObject({ state: 'drained', forced: 0 });
});

test.each([{ lastResort: 'never' }, { machineGoing: false }])(
  'with %j the command is left alone',
  async (terms) => {
    const { clock, finish, ended, has } = await drainWith(shell(STUBBORN), terms);
    await until(() => has('up'));
    await clock.advance(200_000);
    finish();
    expect(await ended()).toMatchObject({ state: 'drained', forced: 0 });
  },
);

test('a drain that is called off ends its command, and undoing it says what is left to do', async () => {
  const { clock, scope, ended, host, log, timeline } = await drainWith(['sleep', '60']);
  scope.abort();
  await clock.advance(0);
  expect((await ended()).blockers).toMatchObject([{ reason: 'ended on SIGTERM' }]);
  expect(timeline.snapshot().spans).toMatchObject([{ outcome: 'cut' }]);
  await host.restore();
  expect(log.entries).toMatchObject([
    { level: 'warn', msg: expect.stringContaining('start the service again') },
  ]);
});

test('however short the notice, the command keeps four fifths of it and is killed before its end', () => {
  fc.assert(
    fc.property(fc.integer({ min: 10, max: 2e8 }), (deadline) => {
      const { inMs, graceMs } = interruptionOf(
        { noticeAt: 0, deadline, lastResort: 'by-deadline', machineGoing: true },
        0,
      );
      return inMs >= deadline * 0.799 && inMs + graceMs < deadline;
    }),
  );
});
