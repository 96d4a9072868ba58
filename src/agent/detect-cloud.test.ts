import { expect, test } from 'vitest';
import { parseAgentSettings } from '../../test/support/agent-settings.ts';
import { FakeClock } from '../../test/support/fake-clock.ts';
import { MINUTE, SECOND } from '../lib/time/duration.ts';
import { sleep } from '../lib/time/wait.ts';
import { withCloud } from './detect-cloud.ts';

test.for([
  [10 * SECOND, 'azure'],
  [MINUTE, 'aws'],
])('with --metadata-url, a scheduler that says Azure after %i ms gives %s', async ([delayMs, cloud]) => {
  const clock = new FakeClock();
  const settings = parseAgentSettings(['--node-name', 'a', '--metadata-url', 'http://127.0.0.1:1'], {});
  const askScheduler = (_, signal) => sleep(clock, delayMs, signal).then(() => 'azure');
  const detected = withCloud(settings, { clock, askScheduler }, new AbortController().signal);
  await clock.advance(MINUTE);
  expect((await detected).cloud).toBe(cloud);
});
