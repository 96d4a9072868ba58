import { join } from 'node:path';
import { describe, test } from 'vitest';
import { ROOT, signalAgain, start } from '../support/processes.ts';

async function cancelled(signal, env = {}) {
  const fixture = join(ROOT, 'test/run/fixtures/cancellable.ts');
  const run = start(process.execPath, ['--import', 'tsx', fixture], { env, cwd: ROOT });
  await run.said('up\n');
  run.child.kill(signal);
  await run.said(`stopped by ${signal}`);
  return run;
}

describe.concurrent('a command that cleans up after a stop signal', () => {
  test('is not cut short by an echo of that signal', async ({ expect }) => {
    const run = await cancelled('SIGINT', { ECHO: 'SIGINT' });
    expect((await run.stop('SIGUSR2')).code).toBe(3);
  });

  test('is cancelled by SIGHUP, and not cut short by another', async ({ expect }) => {
    const run = await cancelled('SIGHUP');
    await signalAgain(run.child.pid, 'SIGHUP');
    expect((await run.stop('SIGUSR2')).code).toBe(3);
  });

  test('ends at a second request', async ({ expect }) => {
    const run = await cancelled('SIGTERM');
    await signalAgain(run.child.pid, 'SIGINT');
    expect((await run.exited).signal).toBe('SIGINT');
  });
});
