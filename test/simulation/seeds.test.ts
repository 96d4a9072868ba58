import { beforeAll, describe, expect, test } from 'vitest';
import { scratchFolder, start } from '../support/processes.ts';
import { bundleSimulation } from './bundle.ts';
import { RULES } from './rules/index.ts';

let program;
beforeAll(async () => {
  program = await bundleSimulation(scratchFolder());
});

/** In a process of its own, where it runs several times faster than under vitest. */
async function simulate(...args) {
  const { stdout } = await start(process.execPath, [program, ...args]).exited;
  return { stdout, totals: JSON.parse(stdout.trimEnd().split('\n').at(-1)) };
}

test('300 random worlds break no rule', { timeout: 900_000 }, async () => {
  const { stdout, totals } = await simulate('--seeds', '300');
  expect(stdout, 'replay one with: npm run simulate -- --seed N').not.toContain('seed ');
  expect(totals).toMatchObject({ worlds: 300, failed: 0 });
  expect(Math.min(totals.releases, totals.evictions, totals.lastResorts, totals.faults)).toBeGreaterThan(100);
});

test('a seed replays to the same log', async () => {
  const [first, second] = [await simulate('--seed', '1332'), await simulate('--seed', '1332')];
  expect(first.stdout).toContain('leading');
  expect(second.stdout).toBe(first.stdout);
});

describe('each rule catches an agent that is broken on purpose', () => {
  test.for(Object.keys(RULES))('%s', { timeout: 900_000 }, async (rule) => {
    const { totals } = await simulate('--seeds', '2000', '--mutation', rule);
    expect(totals.broken[rule]).toBe(1);
  });
});
