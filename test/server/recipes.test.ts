// Each recipe is stopped bare, with the library, and under `lastcall run`, all with default options.
import { once } from 'node:events';
import { Client, credentials } from '@grpc/grpc-js';
import { Queue } from 'bullmq';
import { io } from 'socket.io-client';
import { beforeAll, describe, expect, test } from 'vitest';
import { missing, program } from '../beds/programs.ts';
import { freePort, scratchFolder, start, until } from '../support/processes.ts';
import { verify } from '../verify/support.ts';
import { launch, node, ROOMY, startOnPort, underRun, WAYS } from './programs.ts';

const WITH_LASTCALL = ['with the library', 'under run'];

describe.concurrent('recipes', () => {
  describe.each(['nestjs', 'cluster'])('%s, as verify judges it', (name) => {
    const judge = (way, ...flags) =>
      verify(
        (port) => ['env', `PORT=${port}`, ...WAYS[way](`examples/${name}.mjs`)],
        ['--late', '4s', '--grace', '60s', ...flags],
        { path: '/slow', env: ROOMY },
      );

    test('bare, it loses requests', async () => {
      expect((await judge('bare')).failed).toBeGreaterThan(0);
    });

    test.each(WITH_LASTCALL)('%s, it fails readiness and loses none', async (way) => {
      const verdict = await judge(way, '--readiness-url', 'http://127.0.0.1:PORT/ready');
      expect(verdict).toMatchObject({ passed: true, failed: 0, problems: [], exitStatus: 0 });
      expect(verdict.stderr).toContain('cleaned up');
    });
  });

  describe('socket.io', () => {
    async function stopWithClients(way) {
      const app = await launch(WAYS[way]('examples/socket-io.mjs'), ROOMY);
      const clients = ['websocket', 'polling'].map((name) =>
        io(app.url, { transports: [name], forceNew: true }),
      );
      const greet = () => Promise.all(clients.map((client) => client.timeout(30_000).emitWithAck('greet')));
      await greet();
      const ends = clients.map(async (client) => {
        const [reason, details] = await once(client, 'disconnect');
        const reconnects = client.active;
        client.close();
        return { reason, reconnects, code: details?.context?.code };
      });
      return { app, greet, ends: Promise.all(ends), exit: app.stop('SIGTERM') };
    }

    test('bare, connections break', async () => {
      const { ends } = await stopWithClients('bare');
      expect(await ends).toMatchObject([{ code: 1006 }, { reason: 'transport error' }]);
    });

    test.each(WITH_LASTCALL)(
      '%s, clients are served through the delay and then told to reconnect',
      async (way) => {
        const { app, greet, ends, exit } = await stopWithClients(way);
        await until(async () => (await app.readiness()) === 503);
        expect(await greet()).toEqual(['hello', 'hello']);
        const closed = { reason: 'transport close', reconnects: true };
        expect(await ends).toMatchObject([{ ...closed, code: 1005 }, closed]);
        expect(await exit).toMatchObject({ code: 0, stdout: 'cleaned up\n' });
      },
    );
  });

  describe('gRPC', () => {
    async function stopUnderLoad(way) {
      const app = await startOnPort(WAYS[way]('examples/grpc.mjs'), ROOMY);
      await app.said('listening');
      const client = new Client(`127.0.0.1:${app.port}`, credentials.createInsecure());
      const greet = () =>
        new Promise((resolve) => {
          const done = (error, answer) => resolve(error?.details ?? answer);
          client.makeUnaryRequest('/Greeter/Greet', (text) => Buffer.from(text), String, 'you', done);
        });
      await greet();
      // Calls follow one another for as long as the server takes them, so one is always in flight.
      const answers = [];
      const exit = app.stop('SIGTERM');
      do answers.push(await greet());
      while (answers.at(-1) === 'hello you' && answers.length < 60);
      client.close();
      return { last: answers.pop(), served: answers.length, ...(await exit) };
    }

    test('bare, it serves no call after the signal', async () => {
      expect(await stopUnderLoad('bare')).toMatchObject({ served: 0 });
    });

    test.each(WITH_LASTCALL)('%s, every call that reaches it is answered', async (way) => {
      const { served, last, code, stdout } = await stopUnderLoad(way);
      expect(served).toBeGreaterThan(0);
      expect(last).toContain('ECONNREFUSED');
      expect([code, stdout]).toEqual([0, expect.stringMatching(/not serving\ncleaned up\n$/)]);
    });
  });

  describe.skipIf(missing('valkey'))('a BullMQ worker with no server', () => {
    let port;
    beforeAll(async () => {
      port = await freePort();
      const flags = ['--port', `${port}`, '--bind', '127.0.0.1', '--save', ''];
      await start(program('valkey-server'), flags, { cwd: scratchFolder() }).said('Ready to accept');
    });

    async function stopDuringJob(name, command) {
      const queue = new Queue(name, { connection: { host: '127.0.0.1', port } });
      await queue.addBulk([6000, 10, 10].map((ms) => ({ name: 'job', data: { ms } })));
      const worker = await startOnPort(command, { ...ROOMY, QUEUE: name, REDIS_PORT: port });
      await worker.said('started job 1');
      const { code, stdout } = await worker.stop('SIGTERM');
      const jobs = await queue.getJobCounts('completed', 'active', 'waiting');
      await queue.close();
      return { code, stdout, jobs };
    }
    const FILE = 'examples/queue-worker.mjs';

    test('bare, its job is cut off', async () => {
      expect((await stopDuringJob('bare', WAYS.bare(FILE))).jobs).toMatchObject({ completed: 0, active: 1 });
    });

    test.each([
      ...WITH_LASTCALL.map((way) => [way, WAYS[way](FILE)]),
      ['under run with a delay that outlasts the job', underRun(node(FILE), '--shutdown-delay', '8s')],
    ])('%s, it finishes its job and takes no other', async (way, command) => {
      expect(await stopDuringJob(way, command)).toMatchObject({
        code: 0,
        stdout: 'started job 1\nfinished job 1\ncleaned up\n',
        jobs: { completed: 1, active: 0, waiting: 2 },
      });
    });
  });
});
