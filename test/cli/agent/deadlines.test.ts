// The flags that set when a hold ends, on a fake clock. Times count from the start of the lifecycle action.
import { expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../../src/lib/time/duration.ts';
import { expectAbout, heldMachine } from '../../simulation/held-machine.ts';
import { parseAgentSettings } from '../../support/agent-settings.ts';

const QUEUE = ['--queue-url', 'https://sqs.eu-west-1.amazonaws.com/111122223333/lastcall'];
const HOOK_MS = 2 * MINUTE;
const GRACE_MS = 30 * SECOND;
const MARGIN_MS = 10 * SECOND;

async function hold(flags, scene) {
  const { policy } = parseAgentSettings([...QUEUE, ...flags], {});
  const world = await heldMachine({ hook: { timeoutMs: HOOK_MS }, policy, ...scene });
  const { heartbeats, ...action } = await world.ended();
  return { ...world, ...action, heartbeatsMs: heartbeats.map((at) => at - action.startedAt) };
}

test.for([
  ['a long grace period', { graceMs: 10 * MINUTE, exitMs: 5 * MINUTE }, true],
  ['a running Job', { kind: 'Job', runMs: 5 * MINUTE }, false],
])("%s outlives the hook's timeout", async ([, app, isSignalled]) => {
  const { outcome, heldMs, pod } = await hold([], { app });
  expect([outcome, pod.cutOff, pod.sigtermAt !== undefined]).toEqual(['CONTINUE', undefined, isSignalled]);
  expect(heldMs).toBeGreaterThan(2 * HOOK_MS);
});

test('--heartbeat-until stops the heartbeats, and the pods are stopped before the hook runs out', async () => {
  const flags = ['--heartbeat-until', '45s', '--heartbeat-interval', '10s'];
  const { outcome, heartbeatsMs, sigtermMs, pod } = await hold(flags, { budget: 0 });
  expect([outcome, pod.cutOff, pod.graceMs]).toEqual(['CONTINUE', undefined, GRACE_MS]);
  expectAbout(heartbeatsMs.at(-1), 40 * SECOND);
  expectAbout(sigtermMs, 40 * SECOND + HOOK_MS - MARGIN_MS - GRACE_MS);
});

test("--no-heartbeat makes the hook's own timeout the deadline", async () => {
  const { outcome, heartbeatsMs, sigtermMs, pod } = await hold(['--no-heartbeat'], { budget: 0 });
  expect([outcome, pod.cutOff, heartbeatsMs]).toEqual(['CONTINUE', undefined, []]);
  expectAbout(sigtermMs, HOOK_MS - MARGIN_MS - GRACE_MS);
});

test("--stall-timeout starts the last resort, never under the hook's timeout, and heartbeats go on", async () => {
  const app = { graceMs: 10 * MINUTE, exitMs: 3 * MINUTE };
  const { outcome, heartbeatsMs, sigtermMs, pod } = await hold(['--stall-timeout', '1s'], { app, budget: 0 });
  expect([outcome, pod.cutOff, pod.graceMs]).toEqual(['CONTINUE', undefined, app.graceMs]);
  expectAbout(sigtermMs, HOOK_MS);
  expect(heartbeatsMs.at(-1)).toBeGreaterThan(sigtermMs);
});

test('where the group retains abandoned instances, nothing is forced and the hook ends in ABANDON', async () => {
  const scene = { budget: 0, group: { retainsAbandoned: true } };
  const { outcome, cloud, machine, pod } = await hold(['--stall-timeout', '1s'], scene);
  expect([outcome, pod.sigtermAt]).toEqual(['ABANDON', undefined]);
  expect(cloud.groups.members.get(machine.id).state).toBe('Terminating:Retained');
});
