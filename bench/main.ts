// npm run bench [-- NAME...]: runs the named benchmarks of this folder, or all of them, one after another.
import { readdirSync } from 'node:fs';
import { cpus, loadavg } from 'node:os';
import { SANDBOX_VARIABLE } from '../test/beds/real-nodes-system.ts';
import { sealEnvironment } from '../test/support/environment.ts';
import { cleanUp } from '../test/support/processes.ts';

const SUFFIX = '.bench.ts';
// npm run bench:cluster runs this in the sandbox of the real nodes, and means theirs.
const FOLDER = process.env[SANDBOX_VARIABLE] ? './cluster/' : './';
const all = readdirSync(new URL(FOLDER, import.meta.url))
  .filter((file) => file.endsWith(SUFFIX))
  .map((file) => file.slice(0, -SUFFIX.length));
const wanted = process.argv.length > 2 ? process.argv.slice(2) : all;
const unknown = wanted.filter((name) => !all.includes(name));
if (unknown.length > 0) {
  console.error(`No benchmark is called ${unknown.join(', ')}. Choose from: ${all.join(', ')}`);
  process.exit(2);
}

sealEnvironment();
console.log(
  `${cpus().length} x ${cpus()[0].model}, Node ${process.version}, load ${loadavg()[0].toFixed(1)}`,
);
for (const name of wanted) {
  console.log(`\n## ${name}\n`);
  await (await import(`${FOLDER}${name}${SUFFIX}`)).default();
  await cleanUp();
}
