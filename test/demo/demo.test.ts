import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { lastcall, ROOT, scratchFolder, start, startLastcall, until } from '../support/processes.ts';

/** The demo's processes, known by the temporary folder that it gives them. */
function processesUnder(folder) {
  const read = (pid, file) => {
    try {
      return readFileSync(`/proc/${pid}/${file}`, 'utf8').split('\0');
    } catch {
      return [];
    }
  };
  return readdirSync('/proc')
    .filter((pid) => /^\d+$/.test(pid))
    .map((pid) => ({ command: read(pid, 'cmdline'), env: read(pid, 'environ') }))
    .filter(({ env }) => env.some((entry) => entry.startsWith(`TMPDIR=${folder}/`)));
}

const processWith = (word, folder, demo) =>
  until(() => processesUnder(folder).find(({ command }) => command[2] === word), {
    everyMs: 200,
    what: () => `the process ${word}, after:\n${demo.stderr}`,
  });

describe.concurrent('lastcall demo', () => {
  test('npm start shows both scale-ins, and writes the same figures into the report', async () => {
    const report = join(scratchFolder(), 'demo.html');
    const { code, stdout, stderr } = await start('npm', ['start', '--', '--report', report], { cwd: ROOT })
      .exited;
    expect({ code, stderr, stdout }).toMatchObject({ code: 0 });
    expect(stdout).toMatch(
      /^Without lastcall\n.*withdraw.*^With lastcall\n.*withdraw.*delay.*stop.*release/ms,
    );
    expect(stdout).toMatch(/^the job +killed at \d+% +finished$/m);
    const [, without, with_] = stdout.match(/^failed requests +([1-9]\d* of \d+) +(0 of \d+)$/m);
    expect(readFileSync(report, 'utf8')).toContain(`<td>${without}</td><td>${with_}</td>`);
  });

  test.skipIf(!existsSync('/proc'))(
    'counts what happened, and uses none of the user’s settings',
    async () => {
      const strays = [];
      const trap = createServer((socket) => strays.push(socket.destroy())).unref();
      await once(trap.listen(0, '127.0.0.1'), 'listening');
      const url = `http://users-own@127.0.0.1:${trap.address().port}`;
      const names = `AWS_ENDPOINT AWS_ENDPOINT_URL AWS_ENDPOINT_URL_AUTO_SCALING AWS_CONTAINER_CREDENTIALS_FULL_URI
      AWS_PROFILE AWS_ACCESS_KEY_ID INSTANCE_METADATA_URL QUEUE_URL WEBHOOK_URL NOMAD_ADDR HTTP_PROXY http_proxy`;
      const folder = scratchFolder();
      const env = { ...Object.fromEntries(names.split(/\s+/).map((name) => [name, url])), TMPDIR: folder };
      const demo = startLastcall(['demo', '-o', 'json'], { env: { ...env, NODE_USE_ENV_PROXY: '1' } });
      expect(
        (await processWith('agent', folder, demo)).env.filter((entry) => entry.includes('users-own')),
      ).toEqual([]);
      expect(await demo.exited).toMatchObject({ code: 0 });

      const { withoutLastcall, withLastcall } = JSON.parse(demo.stdout);
      expect(withoutLastcall).toMatchObject({
        job: { fate: 'killed' },
        hook: { outcome: 'expired', heartbeats: 0 },
      });
      expect(withoutLastcall.requests.failed).toBeGreaterThan(0);
      expect(withLastcall).toMatchObject({ job: { fate: 'finished' }, hook: { outcome: 'CONTINUE' } });
      expect(withLastcall.requests).toEqual({ failed: 0, sent: expect.toSatisfy((sent) => sent > 20) });
      expect(withLastcall.hook.heartbeats).toBeGreaterThan(0);
      expect(withLastcall.hook.heldMs).toBeGreaterThanOrEqual(8000);
      expect([strays, processesUnder(folder), readdirSync(folder)]).toEqual([[], [], []]);
      trap.close();
    },
  );

  test.skipIf(!existsSync('/proc'))('Ctrl-C leaves no process and no file', async () => {
    const folder = scratchFolder();
    const demo = startLastcall(['demo'], { env: { TMPDIR: folder } });
    // The agent's command runs, so the scale-in is under way.
    await processWith('stop', folder, demo);
    expect(await demo.stop('SIGINT')).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/by SIGINT\n$/),
    });
    await until(() => processesUnder(folder).length === 0, { everyMs: 200 });
    expect(readdirSync(folder)).toEqual([]);
  });

  test('refuses a report that cannot be written before it starts', async () => {
    expect(await lastcall(['demo', '--report', join(scratchFolder(), 'missing/demo.html')])).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringMatching(/--report.*its folder does not exist/),
    });
  });
});
