import { expect, test } from 'vitest';
import { serverUnderRun } from './server-name.ts';

test.each([
  ['lastcall run --shutdown-delay 5s -- ./bin/api --port 80', 'api (under lastcall run)'],
  ['tini -- node dist/lastcall.js run -- gunicorn app:web', 'gunicorn (under lastcall run)'],
  ['npx lastcall run -f group.yaml', 'The server (under lastcall run)'],
  ['npm run start -- --port 80', undefined],
  ['node server.js', undefined],
])('%s', (command, name) => {
  expect(serverUnderRun(command.split(' '))).toBe(name);
});
