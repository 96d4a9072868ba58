// The program that `main.ts` bundles and runs. With `--mutation RULE` it breaks the agent, until that rule notices.
import { parseArgs } from 'node:util';
import { CLOUDS } from './clouds/index.ts';
import { MUTATIONS } from './mutations.ts';
import { planScenario, simulate } from './simulate.ts';

const text = { type: 'string' };
const { values } = parseArgs({
  options: { cloud: text, seed: text, seeds: text, from: text, mutation: text },
});
if (values.cloud !== undefined && !(values.cloud in CLOUDS)) {
  console.error(`--cloud is one of ${Object.keys(CLOUDS).join(', ')}`);
  process.exit(2);
}
const clouds = values.cloud ? [values.cloud] : values.seed ? ['aws'] : Object.keys(CLOUDS);
const first = Number(values.seed ?? values.from ?? 1);
const count = values.seed ? 1 : Number(values.seeds ?? 100_000);
const write = values.seed ? (line) => process.stdout.write(line) : undefined;
// Every abort and refusal makes an error, and their stacks are of use only in a replay.
if (!write) Error.stackTraceLimit = 0;

const mutation = MUTATIONS[values.mutation];
const totals = { from: first, worlds: 0, failed: 0, broken: {}, excused: {} };
const add = (counts, name, amount = 1) => (counts[name] = (counts[name] ?? 0) + amount);
for (let seed = first; seed < first + count && !totals.broken[values.mutation]; seed++)
  for (const cloud of clouds)
    if (mutation?.suits?.(planScenario(cloud, seed)) !== false) await play(cloud, seed);
console.log(JSON.stringify(totals));
process.exitCode = totals.failed > 0 ? 1 : 0;

async function play(cloud, seed) {
  const { breaches, excuses, seen } = await simulate(cloud, seed, { write, mutation });
  for (const { rule, what } of breaches) console.log(`--cloud ${cloud} --seed ${seed}: ${rule}: ${what}`);
  for (const rule of new Set(breaches.map((breach) => breach.rule))) add(totals.broken, rule);
  for (const excuse of new Set(excuses)) add(totals.excused, excuse);
  for (const [name, amount] of Object.entries({ ...seen, worlds: 1, failed: Math.sign(breaches.length) }))
    add(totals, name, amount);
  if (totals.worlds % 1000 === 0) console.error(JSON.stringify(totals));
}
