import fc from 'fast-check';
import { afterAll } from 'vitest';
import { sealEnvironment } from './environment.ts';
import { cleanUp } from './processes.ts';

sealEnvironment();
fc.configureGlobal({ seed: Number(process.env.LASTCALL_TEST_SEED ?? 1) });
// A worker is ended by a signal, which runs no exit handler.
afterAll(cleanUp);
