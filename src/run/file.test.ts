import fc from 'fast-check';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { ROOT, scratchFolder } from '../../test/support/processes.ts';
import { InputError } from '../lib/input/problem.ts';
import { readSource } from '../lib/input/source.ts';
import { groupFileIn, loadGroupFile, parseGroupFile } from './file.ts';
import { groupFileSchema } from './schema.ts';

function saved(text) {
  const path = join(scratchFolder(), 'group.yaml');
  writeFileSync(path, text);
  return path;
}

const read = async (text) => groupFileIn(await readSource(saved(text))).file;
const load = (text, env = {}) => loadGroupFile(saved(text), { PATH: process.env.PATH, ...env });

const withApp = (...lines) => ['tasks:', '  app:', '    command: [app]', ...lines].join('\n');

test('a file reads the same however it was saved', async () => {
  const clean = await read(
    withApp('    kill_timeout: 90s', '    kill_signal: SIGINT', '    env: { PORT: "80" }'),
  );
  const typed = withApp('    kill_timeout: "90"', '    kill_signal: int', '    env: { PORT: 80 }');
  expect(clean.tasks.app).toEqual({
    command: ['app'],
    kill_timeout: 90_000,
    kill_signal: 'SIGINT',
    env: { PORT: '80' },
  });
  expect(await read(`\uFEFF---\n${typed}\n---\n`.replaceAll('\n', '\r\n'))).toEqual(clean);
});

test('a count can be in quotes, as templates write it', async () => {
  expect((await read(withApp('    restart: { attempts: "3" }'))).tasks.app.restart).toEqual({ attempts: 3 });
});

test('anchors can share settings, numbers included', async () => {
  const { tasks } = await read(
    'tasks:\n  a: &shared\n    command: [sleep, 0.5]\n    env:\n      N: 1\n  b:\n    <<: *shared\n  c: *shared',
  );
  expect([tasks.b, tasks.c]).toEqual([tasks.a, tasks.a]);
  expect(tasks.a.command).toEqual(['sleep', '0.5']);
});

test('arguments and variables arrive as they were written', async () => {
  const { tasks } = await read(
    'tasks:\n  env:\n    command: [chmod, 0755, 1e3, !!int 7]\n    env: { V: 1.10, DEBUG: True }\n    leader: true',
  );
  expect(tasks.env).toEqual({
    command: ['chmod', '0755', '1e3', '7'],
    env: { V: '1.10', DEBUG: 'True' },
    leader: true,
  });
});

test.each([
  [withApp('    env: { EMPTY: }'), ':4: tasks.app.env.EMPTY: is missing'],
  ['tasks:\n  app:\n    command: { run: app }', ':3: tasks.app.command: needs a list such as'],
  ['tasks:\n  app:\n    command: " "', 'must not be empty'],
  [withApp('    port: 80'), ':4: tasks.app.port: only a prestart sidecar'],
  [withApp('    kill_timeout: ${WAIT}'), '"${WAIT}" is not a duration'],
  ['tasks:\n  app:\n    command: []', 'must not be empty'],
  ['tasks: {}', 'needs a main task'],
  ['tasks:\n  "a\\nb": { command: [x] }', 'name a task with'],
  [withApp('    kill_signal: STOPP'), ':4: tasks.app.kill_signal: "STOPP" is not a signal'],
  [withApp('    restart: { attempts: -1 }'), ':4: tasks.app.restart.attempts: "-1" is not a count'],
  [withApp('    restart_signal: TERM'), 'cannot ask for a restart'],
  [
    withApp('    leader: true', '  b: { command: [b], leader: true }'),
    ':5: tasks.b.leader: app is already the leader',
  ],
  [
    withApp('  b: { command: [b], leader: true, lifecycle: { hook: prestart } }'),
    'only a main task can lead',
  ],
  [withApp('  b: { command: [b], shutdown_delay: 1, lifecycle: { hook: poststop } }'), 'remove this key'],
  [withApp('services: [{ provider: consol }]'), 'did you mean consul?'],
  [withApp('services: [{ provider: readiness, port: 8081 }]'), 'services[0].listen: must be the [HOST:]PORT'],
  [withApp('services: [{ provider: consul, name: a, port: 70000 }]'), 'is not a port'],
  [
    withApp('services:', '  - { provider: consul, name: a }', '  - { provider: consul, name: a }'),
    ':6: services[1]: consul a is there twice',
  ],
])('%j is refused with %j', async (text, message) => {
  await expect(read(text)).rejects.toThrow(message);
});

test('every wrong key and value is reported at once, in the order of the file', async () => {
  const text = `deadlin: 1s
tasks:
  app:
    comand: [app]
    kill_timout: 1s
    kill_signal: STOPP
    services: [{ provider: consul, name: a, prot: 80 }]`;
  const { message } = await read(text).catch((error) => error);
  expect(message.split('\n').map((line) => line.replace(/^\S*group.yaml:/, ''))).toEqual([
    '1: unknown key "deadlin": did you mean deadline?',
    '4: tasks.app: unknown key "comand": did you mean command?',
    '5: tasks.app: unknown key "kill_timout": did you mean kill_timeout?',
    expect.stringContaining('6: tasks.app.kill_signal: "STOPP" is not a signal'),
    expect.stringContaining('7: tasks.app.services[0]: unknown key "prot"'),
  ]);
});

test('x- keys are left out, except as the names of tasks and variables', async () => {
  const file = await read(`x-common: &common { kill_timeout: 5s, env: { x-id: 1.10 } }
tasks:
  x-ray: { <<: *common, command: [app], x-owner: me, restart: { attempts: 1, x-why: flaky } }`);
  expect(file).toEqual({
    tasks: {
      'x-ray': { command: ['app'], kill_timeout: 5000, env: { 'x-id': '1.10' }, restart: { attempts: 1 } },
    },
  });
});

test.each([
  ['node server.js --port $PORT', 'exec node server.js --port $PORT'],
  ['>\n      node server.js\n      --fast', 'exec node server.js --fast'],
  ['cd web && npm start', 'cd web && npm start'],
  ['PORT=80 node server.js', 'PORT=80 node server.js'],
  ['exec node server.js', 'exec node server.js'],
  ['true', 'true'],
])('the command %j is run by sh -c', async (written, script) => {
  const { tasks } = await read(`tasks:\n  app:\n    command: ${written}`);
  expect(tasks.app.command).toEqual(['/bin/sh', '-c', script]);
});

const withValue = (text) => JSON.stringify({ tasks: { app: { command: ['true'], env: { V: text } } } });

test.each([
  ['${HOST}:$PORT/${lower}', 'db:5432/x'],
  ['${UNSET:-a b} ${EMPTY:-c} [${EMPTY-d}$EMPTY]', 'a b c []'],
  ['$${HOST} $$PORT $$(PORT)', '${HOST} $PORT $(PORT)'],
  ['pa$$word $1 $5.00 $2b$10$Nx $', 'pa$$word $1 $5.00 $2b$10$Nx $'],
  ['$NESTED', '$HOST'],
  ['$NOMAD_PORT_http $no_proxy $$remote_addr', '80 db $remote_addr'],
])('the value %j becomes %j', async (written, value) => {
  const env = {
    HOST: 'db',
    PORT: '5432',
    lower: 'x',
    EMPTY: '',
    NESTED: '$HOST',
    NOMAD_PORT_http: '80',
    no_proxy: 'db',
  };
  const { file, errors } = await load(withValue(written), env);
  expect([file.tasks.app.env.V, errors]).toEqual([value, []]);
});

test.each(['${UNSET}', '$UNSET', '${constructor}', '$(PATH)', '${PATH', '${PATH:?}', '${A:-${PATH}}'])(
  'the value %j is refused',
  async (written) => {
    expect((await load(withValue(written))).errors).toEqual([
      expect.stringContaining(':1: tasks.app.env.V: '),
    ]);
  },
);

test('any text survives once each $ before a variable is doubled', async () => {
  const piece = fc.constantFrom('$A', '${A}', '${', '$(A)', '}', ' ', '$a', '-');
  const property = fc.asyncProperty(fc.array(piece), async (pieces) => {
    // Nothing is expanded inside braces, so only the outer reference is escaped.
    const text = pieces.join('');
    const escaped = text.replaceAll(/\$(?:\{[^}]*|A\b|\(A\))/g, (reference) => `$${reference}`);
    const { file, errors } = await load(withValue(escaped));
    expect([file.tasks.app.env.V, errors]).toEqual([text, []]);
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

test("variables reach arguments, folders and services, but not a shell's script", async () => {
  const text = `services: [{ provider: consul, name: "web-\${ZONE}", tags: [$ZONE] }]
tasks:
  a: { command: [echo, $URL], cwd: $ROOT, env: { PORT: 80, URL: "$ZONE:$PORT" } }
  b: { command: [env, bash, -ec, "echo $$ $LATER", $ZONE] }`;
  const { file, errors } = await load(text, { ZONE: 'a', ROOT: '/' });
  expect([errors, file.services]).toEqual([[], [{ provider: 'consul', name: 'web-a', tags: ['a'] }]]);
  expect(file.tasks.a).toMatchObject({ command: ['echo', 'a:80'], cwd: '/' });
  expect(file.tasks.b.command).toEqual(['env', 'bash', '-ec', 'echo $$ $LATER', 'a']);
});

test('a bare number that looks like milliseconds gets a warning', async () => {
  const { warnings } = await load(`shutdown_delay: 500
deadline: 3600
tasks:
  app: { command: [x], kill_timeout: 30000, shutdown_delay: 5000s, env: { timeout: 5000 } }`);
  expect(warnings).toEqual([
    expect.stringContaining('shutdown_delay is 500, which means 8m20s'),
    expect.stringContaining('tasks.app.kill_timeout is 30000, which means 8h20m'),
  ]);
});

test('any value in any place is read or refused, and crashes nothing', () => {
  const keys = fc.constantFrom(
    ...'command env leader lifecycle services restart kill_signal shutdown_delay'.split(' '),
  );
  const service = fc.record(
    {
      provider: fc.constantFrom('consul', 'readiness', 'exec'),
      name: fc.jsonValue(),
      listen: fc.jsonValue(),
    },
    { requiredKeys: ['provider'] },
  );
  const task = fc.dictionary(keys, fc.oneof(fc.jsonValue(), fc.array(service)), { maxKeys: 2 });
  const property = fc.property(fc.string(), task, (name, app) => {
    const value = { tasks: { app: { command: ['x'], ...app }, [`t${name}`]: { command: ['y'] } } };
    try {
      return 'app' in parseGroupFile({ file: 'f', value, lineOf: () => 1 }).tasks;
    } catch (error) {
      return error instanceof InputError;
    }
  });
  fc.assert(property, { numRuns: 500 });
});

test('every group file in the docs is valid', async () => {
  const pages = ['run', 'shutdown-delays'].map((page) => readFileSync(join(ROOT, `docs/${page}.md`), 'utf8'));
  const examples = [...pages.join('').matchAll(/```yaml\n([^]+?)```/g)].map(([, text]) => text);
  expect(examples.length).toBeGreaterThan(1);
  for (const text of examples) await read(text.includes('tasks:') ? text : `${text}\n${withApp()}`);
});

test('the shipped JSON Schema is the one that validates (regenerate it with: npm run schema)', async () => {
  const schema = z.toJSONSchema(groupFileSchema, {
    io: 'input',
    target: 'draft-7',
    override({ jsonSchema }) {
      if (jsonSchema.additionalProperties === false) jsonSchema.patternProperties = { '^x-': {} };
    },
  });
  await expect(`${JSON.stringify(schema, undefined, 2)}\n`).toMatchFileSnapshot(
    join(ROOT, 'docs/group.schema.json'),
  );
});
