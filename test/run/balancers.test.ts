import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { startConsul } from '../beds/consul.ts';
import { startHaproxy } from '../beds/haproxy.ts';
import { nginxProxy } from '../beds/nginx.ts';
import { missing } from '../beds/programs.ts';
import { servedCloud } from '../clouds/aws/support.ts';
import { post, startLoad } from '../support/load.ts';
import { freePort, scratchFolder, signalAgain, until } from '../support/processes.ts';
import { backend, isRunning, resultIn, sh, startCommand, startGroup, waiting } from './support.ts';

const spanOf = ({ stdout }, phase) => resultIn(stdout).timeline.spans.find((span) => span.phase === phase);
const lengthOf = (span) => span.endMs - span.startMs;

describe.skipIf(missing('haproxy')).concurrent('HAProxy', () => {
  async function fleet(names, { onTestFinished }, { options = () => '', ...settings } = {}) {
    const servers = await Promise.all(
      names.map(async (name) => ({ name, port: await freePort(), options: options(name) })),
    );
    const haproxy = await startHaproxy({ servers, ...settings });
    onTestFinished(haproxy.stop);
    async function serve({ name, port }, args = [], wrapper = []) {
      const flags = [
        '--haproxy-socket',
        haproxy.socket,
        '--haproxy-server',
        `web/${name}`,
        '--port',
        `${port}`,
      ];
      const run = startCommand([...flags, '-o', 'json', ...args], [...wrapper, ...backend(name, port)]);
      await run.said('is registered');
      return run;
    }
    return { haproxy, servers, serve };
  }

  test('a rolling restart of three backends under POST load fails no request', async (context) => {
    const { expect } = context;
    const { haproxy, servers, serve } = await fleet(['a', 'b', 'c'], context);
    const runs = await Promise.all(servers.map((server) => serve(server)));
    const load = startLoad(haproxy.url, { clients: 15 });
    for (const [index, server] of servers.entries()) {
      await load.served(45);
      expect((await runs[index].stop('SIGTERM')).code).toBe(0);
      expect((await haproxy.stat(server.name)).status).toBe('MAINT');
      await load.served(15);
      const before = load.result.answers[server.name];
      runs[index] = await serve(server);
      await until(() => load.result.answers[server.name] > before);
    }
    expect((await load.stop()).failures).toEqual([]);
  });

  test('with the delay set to zero the same stop does cut a request', async (context) => {
    const { expect } = context;
    const { haproxy, servers, serve } = await fleet(['a'], context);
    const run = await serve(servers[0], ['--shutdown-delay', '0']);
    const request = post(`${haproxy.url}/held`);
    await run.said('holding');
    await run.stop('SIGTERM');
    expect((await request).status).toBe(502);
  });

  test('a request in flight holds the signal back, even under shutdown-sessions', async (context) => {
    const { expect } = context;
    const settings = { checkPath: '/', options: () => 'on-marked-down shutdown-sessions' };
    const { haproxy, servers, serve } = await fleet(['a'], context, settings);
    const run = await serve(servers[0]);
    await haproxy.reaches('a', 'UP');
    const request = post(`${haproxy.url}/held`);
    await run.said('holding');
    run.child.kill('SIGTERM');
    await haproxy.reaches('a', 'DRAIN');
    await post(`http://127.0.0.1:${servers[0].port}/release`).catch(() => {});
    expect(await request).toMatchObject({ status: 200, body: 'a' });
    expect((await run.exited).code).toBe(0);
  });

  test('sticky clients are moved off, during a restart by signal', async (context) => {
    const { expect } = context;
    const settings = { backend: ['cookie S insert'], options: (name) => `cookie ${name}` };
    const { haproxy, servers, serve } = await fleet(['a', 'b'], context, settings);
    // While this file exists a server does not start, so the test decides how long the restart takes.
    const hold = join(scratchFolder(), 'hold');
    const held = [...sh(`while [ -e ${hold} ]; do sleep 0.1; done; exec "$@"`), '-'];
    const [run] = await Promise.all(
      servers.map((server) => serve(server, ['--restart-signal', 'HUP'], held)),
    );
    const load = startLoad(haproxy.url, { pauseMs: 0, headers: { cookie: 'S=a' } });
    await load.served(20);
    writeFileSync(hold, '');
    run.child.kill('SIGHUP');
    await until(() => load.result.answers.b);
    rmSync(hold);
    await run.said(/is registered[^]*is registered/);
    const { failures, answers } = await load.stop();
    expect([failures, Object.keys(answers)]).toEqual([[], ['a', 'b']]);
  });

  test('down at the stop, it is reported and blocks nothing', async (context) => {
    const { expect } = context;
    const { haproxy, servers, serve } = await fleet(['a'], context);
    const run = await serve(servers[0], ['--shutdown-delay', '300ms']);
    await haproxy.stop();
    const ended = await run.stop('SIGTERM');
    expect(ended.stderr).toMatch(/haproxy web\/a is not withdrawn yet.*ECONNREFUSED/);
    expect([ended.code, spanOf(ended, 'withdraw').outcome]).toEqual([0, 'failed']);
    expect(lengthOf(spanOf(ended, 'delay'))).toBeGreaterThanOrEqual(299);
  });

  test('asked over TCP for a server that it does not have, it says so with the cure', async (context) => {
    const { expect } = context;
    const { haproxy } = await fleet(['a'], context);
    const run = startCommand(
      [
        '--haproxy-socket',
        `127.0.0.1:${haproxy.adminPort}`,
        '--haproxy-server',
        'web/z',
        '--shutdown-delay',
        '0',
      ],
      waiting(),
    );
    await run.said('retrying');
    expect((await run.stop('SIGTERM')).stderr).toContain('"No such server." (check BACKEND/NAME');
  });
});

describe.skipIf(missing('consul', 'nginx'))('Consul', () => {
  const token = 'f00dfeed-0000-4000-8000-00000000c0de';
  let consul;
  let env;
  beforeAll(async () => {
    consul = await startConsul({ token });
    env = { CONSUL_HTTP_ADDR: consul.address, CONSUL_HTTP_TOKEN: token };
  });
  afterAll(() => consul?.stop());
  const listed = (name) => until(async () => (await consul.healthy(name))[0]);

  test.concurrent('a slow request through a proxy sidecar survives the withdrawal', async ({ expect }) => {
    const [port, upstreamPort] = [await freePort(), await freePort()];
    const group = {
      shutdown_delay: '200ms',
      services: [{ provider: 'consul', name: 'web', port, tags: ['blue'], meta: { build: 7 } }],
      tasks: {
        app: { command: backend('app', upstreamPort), env: { GRACEFUL: 1 }, leader: true },
        proxy: {
          command: nginxProxy({ port, upstreamPort }),
          lifecycle: { hook: 'prestart', sidecar: true },
        },
      },
    };
    const run = startGroup(group, [], { env });
    await Promise.all([run.said('listening'), run.said('is registered')]);
    expect(await listed('web')).toMatchObject({
      ID: `web-${port}`,
      Port: port,
      Tags: ['blue'],
      Meta: { build: '7' },
    });
    const request = post(`http://127.0.0.1:${port}/held`);
    await run.said('holding');

    run.child.kill('SIGTERM');
    await run.said('[app] finishing');
    await until(async () => (await consul.healthy('web')).length === 0);
    expect(await consul.registered('web')).toHaveLength(1);
    await post(`http://127.0.0.1:${upstreamPort}/release`);
    expect(await request).toMatchObject({ status: 200, body: 'app' });

    const { code, stdout, stderr } = await run.exited;
    expect(await consul.registered('web')).toEqual([]);
    expect(stdout).toMatch(/^\[proxy\] .*"POST \/held HTTP\/1.1" 200/m);
    expect(stderr).not.toContain(token);
    expect(code).toBe(0);
  });

  test.concurrent('a service that a killed supervisor left in maintenance comes back', async ({ expect }) => {
    const tokenFile = join(scratchFolder(), 'token');
    writeFileSync(tokenFile, `${token}\n`);
    const options = {
      env: { CONSUL_HTTP_ADDR: `http://${consul.address}`, CONSUL_HTTP_TOKEN_FILE: tokenFile },
    };
    const first = startCommand(['--consul-service', 'again', '--shutdown-delay', '1h'], waiting(), options);
    await listed('again');
    first.child.kill('SIGTERM');
    await until(async () => (await consul.healthy('again')).length === 0);
    await first.stop('SIGKILL');
    const second = startCommand(['--consul-service', 'again', '--shutdown-delay', '0'], waiting(), options);
    await listed('again');
    expect((await second.stop('SIGTERM')).code).toBe(0);
  });

  test.concurrent(
    'a service that was never registered is withdrawn without complaint',
    async ({ expect }) => {
      const run = startCommand(['--consul-service', 'never', '--port', `${await freePort()}`], waiting(), {
        env,
      });
      await run.said('up\n');
      const { code, stderr } = await run.stop('SIGTERM');
      expect(stderr).not.toMatch(/answered \d|is registered/);
      expect(code).toBe(0);
    },
  );

  test.concurrent('a refusal names the cure and not the token', async ({ expect }) => {
    const options = { env: { ...env, CONSUL_HTTP_TOKEN: 'wrong-secret' } };
    const run = startCommand(['--consul-service', 'denied', '--shutdown-delay', '0'], waiting(), options);
    await run.said('service:write');
    expect((await run.stop('SIGTERM')).stderr).not.toContain('wrong-secret');
  });

  test('silent at the stop, it is reported and blocks nothing', async ({ expect, onTestFinished }) => {
    const run = startCommand(['--consul-service', 'frozen', '--shutdown-delay', '100ms'], waiting(), { env });
    await run.said('is registered');
    onTestFinished(consul.freeze());
    const { code, stderr } = await run.stop('SIGTERM');
    expect(stderr).toContain('consul frozen may still be registered');
    expect(code).toBe(0);
  });
});

describe.concurrent('a target group', () => {
  test('gets this instance, and the task outlives its late connections', async (context) => {
    const { expect } = context;
    const { cloud, server } = await servedCloud(context);
    cloud.groups.add({ name: 'web' });
    const id = cloud.groups.addInstance('web');
    const balancer = cloud.addBalancer({ name: 'web', lateConnectionsMs: 400 });
    const port = await freePort();
    const env = { ...server.env, AWS_EC2_METADATA_SERVICE_ENDPOINT: server.metadataUrl(id) };
    const flags = ['--target-group', balancer.arn, '--port', `${port}`, '--shutdown-delay', '1500ms'];
    const run = startCommand(flags, backend('a', port), { env: { ...env, GRACEFUL: '1' } });
    await run.said('is registered');
    expect(balancer.routed).toEqual([{ id, port, state: 'healthy' }]);
    run.child.kill('SIGTERM');
    await run.said('finishing');
    expect([balancer.routed, balancer.targets]).toEqual([[], [{ id, port, state: 'draining' }]]);
    expect((await run.exited).code).toBe(0);
  });

  test('names the permission that is missing, and is tried again', async (context) => {
    const { expect } = context;
    const { cloud, server } = await servedCloud(context);
    const balancer = cloud.addBalancer({ name: 'web', targetType: 'ip' });
    const allow = cloud.fail('elasticloadbalancing:RegisterTargets', 'denied');
    const flags = ['--target-group', balancer.arn, '--target', '10.0.0.7', '--shutdown-delay', '0'];
    const run = startCommand(flags, waiting(), { env: server.env });
    await run.said('elasticloadbalancing:RegisterTargets');
    allow();
    await run.said('is registered');
    await run.stop('SIGTERM');
    expect(balancer.targets).toEqual([{ id: '10.0.0.7', port: 80, state: 'draining' }]);
  });
});

describe.concurrent('a readiness endpoint', () => {
  test('passes once the port is open, and fails through the delay while the task serves', async ({
    expect,
  }) => {
    const [port, listen, gate] = [await freePort(), await freePort(), join(scratchFolder(), 'gate')];
    const late = [
      'sh',
      '-c',
      `echo up; until [ -e ${gate} ]; do sleep 0.1; done; exec "$@"`,
      '-',
      ...backend('a', port),
    ];
    const flags = ['--readiness', `127.0.0.1:${listen}`, '--readiness-path', '/ready', '--port', `${port}`];
    const run = startCommand([...flags, '--shutdown-delay', '1h'], late);
    const status = async (path = '/ready?full') => (await fetch(`http://127.0.0.1:${listen}${path}`)).status;
    await run.said('up\n');
    expect(await status()).toBe(503);
    writeFileSync(gate, '');
    await run.said('is registered');
    expect([await status(), await status('/other')]).toEqual([200, 404]);
    run.child.kill('SIGTERM');
    await run.said('delay: 1h');
    expect([await status(), (await post(`http://127.0.0.1:${port}`)).body]).toEqual([503, 'a']);
    await signalAgain(run.child.pid);
    expect((await run.exited).code).toBe(0);
  });

  test('whose port is taken starts no task', async ({ expect }) => {
    const flags = ['--readiness', `127.0.0.1:${await freePort()}`, '--shutdown-delay', '0'];
    const first = startCommand(flags, waiting());
    await first.said('up\n');
    const second = await startCommand(flags, waiting()).exited;
    expect(second).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining('it is in use') });
    await first.stop('SIGTERM');
  });
});

describe.concurrent('commands', () => {
  test('register and withdraw, and one that fails is run again', async ({ expect }) => {
    const log = join(scratchFolder(), 'log');
    const withdraw = sh(`echo out >> ${log}; [ $(grep -c out ${log}) = 2 ]`);
    const services = [{ provider: 'exec', register: sh(`echo in >> ${log}`), withdraw }];
    const run = startGroup({ shutdown_delay: 0, services, tasks: { app: { command: waiting() } } });
    await run.said('is registered');
    const { stderr } = await run.stop('SIGTERM');
    expect(stderr).toContain('exec sh is not withdrawn yet, retrying: sh exited with status 1');
    expect(readFileSync(log, 'utf8')).toBe('in\nout\nout\n');
  });

  test('that hang are killed at their timeout', async ({ expect }) => {
    const log = join(scratchFolder(), 'pids');
    const services = [{ provider: 'exec', withdraw: sh(`echo $$ >> ${log}; exec sleep 600`), timeout: 2 }];
    const run = startGroup({ shutdown_delay: 0, services, tasks: { app: { command: waiting() } } });
    await run.said('is registered');
    expect((await run.stop('SIGTERM')).code).toBe(0);
    expect(existsSync(log)).toBe(true);
    expect(readFileSync(log, 'utf8').trim().split('\n').filter(isRunning)).toEqual([]);
  });
});
