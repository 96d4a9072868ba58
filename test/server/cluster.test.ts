import { once } from 'node:events';
import { request } from 'node:http';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { signalAgain, until } from '../support/processes.ts';
import { node, ROOMY, startOnPort, underRun } from './programs.ts';

const CLUSTER = node('test/server/fixtures/cluster.mjs');
const ALL_CLEANED_UP = 'listening\nworker cleaned up\nworker cleaned up\nprimary cleaned up\n';

/** Sends no request: Node leaves one unanswered if it arrives just as the last worker stops listening. */
function isRefused(port) {
  const socket = connect(port, '127.0.0.1');
  return once(socket, 'connect').then(
    () => void socket.destroy(),
    ({ code }) => code === 'ECONNREFUSED',
  );
}

/** A cluster with one request in flight, which `finish()` lets end. */
async function busyCluster({ primary, worker, command = CLUSTER, env, options }) {
  const sides = { PRIMARY: JSON.stringify(primary), WORKER: JSON.stringify(worker) };
  const app = await startOnPort(command, { ...ROOMY, ...sides, ...env }, options);
  await app.said('listening');
  const outgoing = request(app.url, { method: 'POST', agent: false }).on('error', () => {});
  outgoing.write('order=1');
  const [response] = await once(outgoing, 'response');
  const answer = text(response).catch((error) => error.code);
  const refuses = () => until(() => isRefused(app.port));
  return Object.assign(app, { answer, refuses, finish: () => (outgoing.end(), answer) });
}

describe.concurrent('node:cluster', () => {
  test.each([
    ['SIGTERM to the primary', {}, (pid) => pid],
    ['SIGTERM to every process', { options: { detached: true } }, (pid) => -pid],
    ['run', { command: underRun(CLUSTER) }, (pid) => pid],
    [
      'run and sh -c',
      { command: underRun(['sh', '-c', '"$@"; true', '-', ...CLUSTER], '--shutdown-delay', '0') },
      (pid) => pid,
    ],
  ])(
    'on %s, workers fail readiness until a second signal, and finish their requests',
    async (_, setUp, target) => {
      const app = await busyCluster({ primary: { delay: '1h' }, worker: {}, ...setUp });
      process.kill(target(app.child.pid), 'SIGTERM');
      await until(async () => (await app.readiness()) === 503);
      await signalAgain(target(app.child.pid));
      await app.refuses();
      expect(await app.finish()).toBe('hello');
      expect(await app.exited).toMatchObject({ code: 0, stdout: ALL_CLEANED_UP });
    },
  );

  test('workers that do not use the library finish their requests too', async () => {
    const app = await busyCluster({ primary: { delay: 0 } });
    app.child.kill('SIGTERM');
    await app.refuses();
    expect(await app.finish()).toBe('hello');
    expect(await app.exited).toMatchObject({ code: 0, stdout: 'listening\nprimary cleaned up\n' });
  });

  test.each([
    ['with the library', {}, /cut 1 connection.*worker \d \(process \d+\) exited with status 1/s],
    ['without it', undefined, /killed 1 worker that had not stopped in time/],
  ])(
    "a worker %s keeps to the primary's timeout, and the primary reports the loss",
    async (_, worker, complaint) => {
      const app = await busyCluster({ primary: { delay: 0, timeout: '24s' }, worker });
      const { code, stdout, stderr } = await app.stop('SIGTERM');
      expect([code, await app.answer]).toEqual([1, 'ECONNRESET']);
      expect(stdout).toContain('primary cleaned up');
      expect(stderr).toMatch(complaint);
    },
  );

  test('a primary that forks again at every exit still stops, and is told', async () => {
    const app = await busyCluster({ primary: { delay: 0 }, worker: {}, env: { RESPAWN: '1' } });
    app.child.kill('SIGTERM');
    await app.said('other code forks workers');
    expect(await app.finish()).toBe('hello');
    expect(await app.exited).toMatchObject({ code: 0, stdout: ALL_CLEANED_UP });
  });

  test.each([
    ['alone', CLUSTER],
    ['under run', underRun(CLUSTER, '--kill-mode', 'group')],
  ])(
    '%s, a worker whose primary does not use the library says so, and does not crash',
    async (_, command) => {
      const app = await busyCluster({ worker: { delay: 0 }, command });
      const { stderr } = await app.stop('SIGTERM');
      expect(stderr).toContain('Call gracefulShutdown(cluster) in the primary');
      expect(stderr).not.toContain('EPIPE');
    },
  );
});
