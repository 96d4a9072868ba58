import { chmodSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { runJob } from '../../beds/nomad-jobs.ts';
import { startNomad } from '../../beds/nomad.ts';
import { missing, program } from '../../beds/programs.ts';
import { lastcall, start, startLastcall, until } from '../../support/processes.ts';
import { documentedPolicy, tokenWith } from './support.ts';

describe.skipIf(missing('nomad')).concurrent('lastcall drain on Nomad, with ACLs', () => {
  let nomad;
  let env;
  beforeAll(async () => {
    nomad = await startNomad({ clients: 1, acl: true });
    await nomad.api('POST', '/v1/namespace', { Name: 'shop' });
    env = { NOMAD_TOKEN: await tokenWith(nomad, documentedPolicy()) };
  });
  afterAll(() => nomad?.stop());

  const startDrain = (args, more) =>
    startLastcall(['drain', '--nomad-address', nomad.address, ...args], { env: { ...env, ...more } });
  const drain = (args, more) => startDrain(args, more).exited;
  const read = (node) => nomad.api('GET', `/v1/node/${node.id}`);

  test('the plan warns of a single instance and changes nothing; the drain sees every namespace out', async () => {
    const node = await nomad.addClient();
    const [api, shipper] = await Promise.all([
      runJob(nomad, { name: 'api', node, namespace: 'shop', delayMs: 5000, pinned: true }),
      runJob(nomad, { name: 'shipper', node, type: 'system', delayMs: 1000 }),
    ]);
    const plan = await drain([node.name, '--dry-run', '--deadline', '10m']);
    expect(plan).toMatchObject({ code: 0, stderr: '' });
    expect(plan.stdout).toMatch(
      /stop +evict +allocation shop\/api\.group\[0\].*stopped after 9m\d+s at the latest/,
    );
    expect(plan.stdout).toMatch(/linger +evict +allocation default\/shipper/);
    expect(plan.stdout).toContain('warning: group shop/api.group has a single instance');
    expect(await read(node)).toMatchObject({ SchedulingEligibility: 'eligible', LastDrain: null });

    const { code, stdout, stderr } = await drain([node.id.slice(0, 8), '-o', 'json'], {
      NOMAD_NAMESPACE: 'default',
    });
    expect([api.times('ended').length, shipper.times('ended').length]).toEqual([1, 1]);
    expect(code).toBe(0);
    expect(JSON.parse(stdout)).toMatchObject({
      outcome: 'drained',
      nodes: [{ node: node.name, stopped: 2 }],
    });
    expect(stdout + stderr).not.toContain(env.NOMAD_TOKEN);

    expect(await drain([node.name, '--undo'])).toMatchObject({ code: 0 });
    expect(await read(node)).toMatchObject({ SchedulingEligibility: 'eligible' });
  });

  test('--ignore-daemonsets leaves system jobs', async () => {
    const node = await nomad.addClient();
    const shipper = await runJob(nomad, { name: 'kept', node, type: 'system' });
    expect(await drain([node.name, '--ignore-daemonsets'])).toMatchObject({ code: 0 });
    expect(await shipper.allocations()).toMatchObject([{ DesiredStatus: 'run', ClientStatus: 'running' }]);
  });

  test("--timeout names the blocker, and stops Nomad's drain", async () => {
    const node = await nomad.addClient();
    await runJob(nomad, { name: 'report', node, type: 'batch' });
    const { code, stderr } = await drain([node.name, '--timeout', '20s']);
    expect(code).toBe(1);
    expect(stderr).toMatch(/--timeout ran out.*\n +allocation default\/report\.group\[0\].*batch work/);
    expect(stderr).toContain('with --undo');
    expect(stderr).not.toContain(`node ${node.name}: done`);
    expect(await read(node)).toMatchObject({ Drain: false, SchedulingEligibility: 'ineligible' });
  });

  test('a second drain neither moves the deadline nor cancels the first, which yields to an operator', async () => {
    const node = await nomad.addClient();
    await runJob(nomad, { name: 'backup', node, type: 'batch' });
    const first = startDrain([node.name, '--deadline', '10m']);
    const { ForceDeadline } = await until(async () => (await read(node)).DrainStrategy);
    expect(await drain([node.name, '--deadline', '10m', '--timeout', '2s'])).toMatchObject({ code: 1 });
    expect((await read(node)).DrainStrategy).toMatchObject({ ForceDeadline });

    await nomad.api('POST', `/v1/node/${node.id}/drain`, { DrainSpec: null, MarkEligible: true });
    expect(await first.exited).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('someone else cancelled'),
    });
    expect(await read(node)).toMatchObject({ Drain: false, SchedulingEligibility: 'eligible' });
  });

  const READ_JOBS = 'namespace "*" { capabilities = ["read-job"] }';
  const WRITE_NODES = 'node { policy = "write" }';
  test.each([
    [READ_JOBS, 'node { policy = "read" }'],
    [`${READ_JOBS}\nnode { policy = "read" }`, WRITE_NODES],
    [`${WRITE_NODES}\nnamespace "default" { policy = "read" }`, READ_JOBS],
    [`${WRITE_NODES}\n${READ_JOBS}\nnamespace "shop" { capabilities = ["list-jobs"] }`, 'namespace "shop"'],
  ])('a token with only %j is refused before anything is changed', async (rules, needed) => {
    const NOMAD_TOKEN = await tokenWith(nomad, rules);
    const { code, stderr } = await drain(['n1'], { NOMAD_TOKEN });
    expect(code).toBe(1);
    expect(stderr).toContain(needed);
    expect(stderr).not.toContain(NOMAD_TOKEN);
    expect(await read(nomad.nodes[0])).toMatchObject({ SchedulingEligibility: 'eligible' });
  });

  test.each([
    [['n0'], {}, 2, 'node "n0" was not found'],
    [['n1', '--replace-first'], {}, 2, 'cannot be used with'],
    [['n1'], { NOMAD_REGION: 'mars' }, 1, 'No path to region'],
    [['n1'], { NOMAD_TOKEN: 'not-a-token' }, 1, 'NOMAD_TOKEN must be a token with'],
  ])('%j with %j says what is wrong', async (args, more, code, text) => {
    expect(await drain(args, more)).toMatchObject({ code, stderr: expect.stringContaining(text) });
  });

  test("Nomad's TLS variables reach an agent that checks its callers", async () => {
    const file = (name) => join(nomad.folder, name);
    for (const what of ['ca create', 'cert create -client', 'cert create -cli']) {
      const made = await start(program('nomad'), ['tls', ...what.split(' ')], { cwd: nomad.folder }).exited;
      expect(made.code).toBe(0);
    }
    chmodSync(file('global-client-nomad-key.pem'), 0o644);
    mkdirSync(file('authorities'));
    const savedOnWindows = `\uFEFF${readFileSync(file('nomad-agent-ca.pem'), 'utf8').replaceAll('\n', '\r\n')}`;
    writeFileSync(file('authorities/ca.pem'), savedOnWindows);
    const tls = {
      http: true,
      verify_https_client: true,
      ca_file: file('nomad-agent-ca.pem'),
      cert_file: file('global-client-nomad.pem'),
      key_file: file('global-client-nomad-key.pem'),
    };
    const node = await nomad.addClient({ tls });
    const args = ['drain', node.name, '--dry-run', '--nomad-address', `https://127.0.0.1:${node.ports.http}`];
    const caller = {
      NOMAD_CLIENT_CERT: file('global-cli-nomad.pem'),
      NOMAD_CLIENT_KEY: file('global-cli-nomad-key.pem'),
    };
    const trust = { NOMAD_CACERT: tls.ca_file };
    const cases = [
      [{ ...caller, ...trust, NOMAD_TLS_SERVER_NAME: 'client.global.nomad' }, 0],
      [{ ...caller, NOMAD_CAPATH: file('authorities') }, 0],
      [{ ...caller, NOMAD_SKIP_VERIFY: 'true' }, 0],
      [{ ...caller, NOMAD_SKIP_VERIFY: 'false' }, 1],
      [{ ...caller, ...trust, NOMAD_TLS_SERVER_NAME: 'server.global.nomad' }, 1],
      [trust, 1],
    ];
    const results = await Promise.all(cases.map(([more]) => lastcall(args, { env: { ...env, ...more } })));
    expect(results.map(({ code }) => code)).toEqual(cases.map(([, code]) => code));
  });
});

test.for(['drain n1', 'status'])('with only NOMAD_ADDR set, %s says how to reach Nomad', async (command) => {
  const { code, stderr } = await lastcall(command.split(' '), { env: { NOMAD_ADDR: 'http://127.0.0.1:1' } });
  expect([code, stderr]).toEqual([2, expect.stringContaining('--nomad-address "$NOMAD_ADDR"')]);
});
