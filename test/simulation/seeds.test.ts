import { beforeAll, describe, expect, test } from 'vitest';
import { scratchFolder, start } from '../support/processes.ts';
import { bundleSimulation } from './bundle.ts';
import { COMMON_RULES, RULES } from './rules/index.ts';

let program;
beforeAll(async () => {
  program = await bundleSimulation(scratchFolder());
});

/** In a process of its own, where it runs several times faster than under vitest. */
async function simulate(...args) {
  const { stdout } = await start(process.execPath, [program, ...args]).exited;
  return { stdout, totals: JSON.parse(stdout.trimEnd().split('\n').at(-1)) };
}

test.for([
  ['aws', 200],
  ['azure', 30],
  ['gcp', 30],
])('on %s, %i random worlds break no rule', { timeout: 900_000 }, async ([cloud, worlds]) => {
  const { stdout, totals } = await simulate('--cloud', cloud, '--seeds', String(worlds));
  expect(stdout, 'replay one with: npm run simulate -- --cloud C --seed N').not.toContain('--seed ');
  expect(totals).toMatchObject({ worlds, failed: 0 });
  // A VM on Compute Engine has nothing to release.
  const { evictions, lastResorts, faults, releases } = totals;
  const seen = [evictions, lastResorts, faults, ...(cloud === 'gcp' ? [] : [releases])];
  expect(Math.min(...seen)).toBeGreaterThan(worlds / 5);
});

test('a seed replays to the same log', async () => {
  const [first, second] = [await simulate('--seed', '1332'), await simulate('--seed', '1332')];
  expect(first.stdout).toContain('leading');
  expect(second.stdout).toBe(first.stdout);
});

describe('each rule catches an agent that is broken on purpose', () => {
  // The rules that all clouds share are tried on AWS.
  const cases = Object.entries(RULES).flatMap(([cloud, rules]) =>
    Object.keys(rules)
      .filter((rule) => cloud === 'aws' || !(rule in COMMON_RULES))
      .map((rule) => [cloud, rule]),
  );

  test.for(cases)('on %s, %s', { timeout: 900_000 }, async ([cloud, rule]) => {
    const { totals } = await simulate('--cloud', cloud, '--seeds', '2000', '--mutation', rule);
    expect(totals.broken[rule]).toBe(1);
  });
});
