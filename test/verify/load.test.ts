import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { Load } from '../../src/verify/load.ts';
import { FakeClock } from '../support/fake-clock.ts';

test('slow requests do not keep the load from trying the port at the very end', async () => {
  const server = createServer((socket) => socket.on('error', () => {}).resume()).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const url = new URL(`http://127.0.0.1:${server.address().port}/`);
  const clock = new FakeClock();
  const load = new Load(clock, { url, address: '127.0.0.1' });
  load.start();
  await clock.advance(500);
  const endsAt = clock.monotonic() + 5000;
  load.stopAfter(5000);
  await clock.advance(6000);
  await load.close();

  const earlyByMs = endsAt - Math.max(...load.exchanges.map(({ sentAt }) => sentAt));
  expect(earlyByMs).toBeGreaterThan(0);
  expect(earlyByMs).toBeLessThanOrEqual(40);
  expect(load.exchanges).toHaveLength(8);
});
