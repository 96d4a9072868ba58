// npm run simulate [-- --seeds 100000] [--from 1]: runs that many seeded worlds, and lists those that break a rule.
// npm run simulate -- --seed N: replays one, with the agents' logs.
import { parseArgs } from 'node:util';
import { simulate } from './simulate.ts';

const text = { type: 'string' };
const { values } = parseArgs({
  options: { seed: text, seeds: text, from: text, 'fail-fast': { type: 'boolean' } },
});
const first = Number(values.seed ?? values.from ?? 1);
const count = values.seed ? 1 : Number(values.seeds ?? 100_000);
const write = values.seed ? (line) => process.stdout.write(line) : undefined;

const totals = { worlds: 0, failed: 0, releases: 0, lastResorts: 0, faults: 0 };
for (let seed = first; seed < first + count && !(values['fail-fast'] && totals.failed > 0); seed++) {
  const { breaches, seen } = await simulate(seed, write);
  for (const { rule, what } of breaches) console.log(`seed ${seed}: ${rule}: ${what}`);
  for (const [name, amount] of Object.entries({ ...seen, worlds: 1, failed: Math.sign(breaches.length) }))
    totals[name] += amount;
  if (totals.worlds % 1000 === 0) console.error(JSON.stringify(totals));
}
console.log(JSON.stringify(totals));
process.exitCode = totals.failed > 0 ? 1 : 0;
