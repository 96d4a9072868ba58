import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startHaproxy } from '../test/beds/haproxy.ts';
import { backend, groupFile, resultIn, startCommand, startGroup } from '../test/run/support.ts';
import { startLoad } from '../test/support/load.ts';
import { BIN, freePort, start, until } from '../test/support/processes.ts';
import { cpuMsOf, median, memoryOf, printTable } from './support/measure.ts';

export default async function benchRun() {
  await behindHaproxy();
  await signalLateness();
  await overBareNode();
  await output();
}
