import fc from 'fast-check';
import { afterAll } from 'vitest';
import { sealEnvironment } from './environment.ts';
import { cleanUp } from './processes.ts';

sealEnvironment();
fc.configureGlobal({ seed: Number(process.env.LASTCALL_TEST_SEED ?? 1) });
// A simulated world seeds it, and the next file may run in the same process.
const { random } = Math;
afterAll(() => void (Math.random = random));
// A worker is ended by a signal, which runs no exit handler.
afterAll(cleanUp);
