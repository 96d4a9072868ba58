import { expect, test } from 'vitest';
import { start } from '../../../test/support/processes.ts';
import { FakeClock } from '../../../test/support/fake-clock.ts';
import { metadataServer } from './metadata-server.ts';

// Making a server sends nothing, so none of these is dialled.
test.for(['http://192.0.2.1', 'http://metadata.invalid', 'http://127.0.0.1.invalid', 'http://[2001:db8::1]'])(
  'tests may not read metadata at %s',
  (url) => expect(() => metadataServer(new FakeClock(), url)).toThrow('LASTCALL_TEST_LOOPBACK_ONLY forbids'),
);

test.for(['http://127.0.0.1:1/a', 'http://localhost:1', 'http://[::1]:1'])('they may at %s', (url) => {
  expect(metadataServer(new FakeClock(), url).url).toBe(url);
});

test('the processes that tests start are under the same rule', async () => {
  const { stdout } = await start(process.execPath, ['-p', 'process.env.LASTCALL_TEST_LOOPBACK_ONLY']).exited;
  expect(stdout).toBe('true\n');
});
