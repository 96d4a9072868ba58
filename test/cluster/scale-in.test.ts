import { expect, test } from 'vitest';
import { playScaleIn } from './scale-in-scene.ts';

test('with lastcall no request fails, the Job completes and the last log line is shipped', async () => {
  const { output, ...seen } = await playScaleIn('lastcall');
  expect({ output, ...seen }).toMatchObject({
    outcome: 'CONTINUE',
    requests: { failures: [] },
    jobCompleted: true,
    lastLineShipped: true,
  });
  // The load really went through the node's ingress and api, and ended up on the other's.
  expect(Object.keys(seen.requests.answers)).toEqual(expect.arrayContaining(['n1 > n1', 'n2 > n2']));
});

test('with kubectl drain at Terminating:Wait, the same scene loses requests and the Job', async () => {
  const { output, requests, jobCompleted, outcome } = await playScaleIn('kubectl');
  expect(output).toContain('node/n1 drained');
  expect({ outcome, jobCompleted }).toEqual({ outcome: 'CONTINUE', jobCompleted: false });
  expect(requests.failures.length).toBeGreaterThan(0);
});
