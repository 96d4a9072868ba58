import { join } from 'node:path';
import { post } from '../support/load.ts';
import { BIN, freePort, ROOT, start, until } from '../support/processes.ts';

export const APP = 'test/server/fixtures/app.mjs';
/** The tests may be a container's command, whose default kill time the library would fit into. */
export const ROOMY = { LASTCALL_GRACE_PERIOD: '3h' };

export const node = (file, ...flags) => [process.execPath, ...flags, join(ROOT, file)];
export const underRun = (command, ...flags) => [process.execPath, BIN, 'run', ...flags, '--', ...command];

/** The three ways to stop one program, each with default options. */
export const WAYS = {
  bare: (file) => node(file, '--import', join(ROOT, 'test/server/fixtures/without-library.mjs')),
  'with the library': (file) => node(file),
  'under run': (file) => underRun(node(file)),
};

/** Starts a file or a command on a free PORT. */
export async function startOnPort(program, env = {}, options = {}) {
  const port = env.PORT ?? (await freePort());
  const [command, ...args] = Array.isArray(program) ? program : node(program);
  const app = start(command, args, { ...options, env: { ...env, PORT: port } });
  const url = `http://127.0.0.1:${port}`;
  const readiness = async () => (await post(`${url}/ready`)).status;
  return Object.assign(app, { port, url, readiness });
}

/** As `startOnPort`, and waits until it is ready. */
export async function launch(program, env, options) {
  const app = await startOnPort(program, env, options);
  await until(async () => (await app.readiness()) === 200, { what: () => `readiness: ${app.stderr}` });
  return app;
}

export const withOptions = (options, env = {}, program = APP) =>
  launch(program, { ...ROOMY, ...env, OPTIONS: JSON.stringify(options) });
