import { expect, test } from 'vitest';
import { FakeClock } from '../../../test/support/fake-clock.ts';
import { GroupWatch } from './group-watch.ts';

test("stops batch work before Nomad's deadline although a job cannot be read and the first stop fails", async () => {
  const clock = new FakeClock();
  const forceAt = clock.now() + 30_000;
  const batch = { id: 'b', job: {}, kind: 'batch', state: 'running', isWorking: true, isRerunIfLost: true };
  const remaining = [batch, { id: 's', kind: 'service', state: 'running', group: 'web' }];
  const tries = [];
  const life = new AbortController();
  const watch = new GroupWatch({
    clock,
    client: {
      async call() {
        if (tries.push(forceAt - clock.now()) === 1) throw new Error('no leader');
      },
    },
    jobs: { group: () => new Promise(() => {}) },
    view: () => ({ terms: { lastResort: 'by-deadline' }, forceAt, remaining, unreplaced: [] }),
    onStopped: () => (batch.state = 'stopping'),
    onLook() {},
  });
  void watch.run(life.signal);
  await clock.advance(0);
  await clock.advance(30_000);
  life.abort();
  expect(tries).toEqual([2000, 1500]);
});
