// npm run simulate [-- --cloud aws|azure|gcp] [--seeds 100000] [--from 1]: plays those seeds on one cloud or on
// all three, and lists the worlds that break a rule.
// npm run simulate -- [--cloud aws] --seed N: replays one, with the agents' logs.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { bundleSimulation } from './bundle.ts';

const folder = mkdtempSync(join(tmpdir(), 'lastcall-simulation-'));
const program = await bundleSimulation(folder);
process.exitCode =
  spawnSync(process.execPath, [program, ...process.argv.slice(2)], { stdio: 'inherit' }).status ?? 1;
rmSync(folder, { recursive: true });
