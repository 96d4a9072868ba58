import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openWebhook } from '../../../src/announce/webhook.ts';
import { parseAgentSettings } from '../../support/agent-settings.ts';
import { systemClock as clock } from '../../../src/lib/time/clock.ts';
import { recordingLogger } from '../../support/logger.ts';
import { freePort, scratchFolder } from '../../support/processes.ts';
import { startReceiver } from './receiver.ts';

const report = {
  termination: { instanceId: 'i-1', machine: { managed: true }, node: { name: 'n1' }, blockers: [] },
  notice: { kind: 'spot', eventId: 'e', source: 'queue', description: 'a "quote"\n', sentAt: 0 },
  result: 'drained',
  pods: [],
};

async function open(url, ...flags) {
  const settings = parseAgentSettings(['--node-name=n1', `--webhook-url=${url}`, ...flags], {}).webhook;
  const log = recordingLogger(clock);
  const webhook = await openWebhook({ ...settings, clock, log, env: {} });
  return async function send(limitMs = 60_000) {
    webhook.add({ report, instance: {} });
    await webhook.close(limitMs);
    return log.entries.splice(0).map(({ msg }) => msg);
  };
}

test.concurrent('the default body is valid JSON, and a passing failure is retried', async () => {
  const { url, posts } = await startReceiver({ statuses: [503] });
  expect(await (await open(`${url}/hook?key=1`))()).toEqual(['webhook sent']);
  expect(posts).toHaveLength(2);
  expect(posts[1]).toMatchObject({ url: '/hook?key=1', headers: { 'content-type': 'application/json' } });
  expect(JSON.parse(posts[1].body).text).toBe(
    '[NTH][Instance Interruption] EventID: e - Kind: SPOT_ITN - Instance: i-1 - Node: n1 - Description: a "quote"\n - Start Time: 1970-01-01 00:00:00 +0000 UTC - Outcome: drained',
  );
});

test.concurrent.each([400, 307])('%i is neither retried nor followed', async (status) => {
  const { url, posts } = await startReceiver({ statuses: [status] });
  expect(await (await open(`${url}/SECRET`))()).toEqual([`webhook not sent: it answered ${status}`]);
  expect(posts).toHaveLength(1);
});

test.concurrent(
  'a receiver that is down is given up at shutdown, with nothing of its URL logged',
  async () => {
    const port = await freePort();
    const lines = await (await open(`http://user:SECRET@127.0.0.1:${port}/SECRET`))(300);
    expect(lines).toEqual([expect.stringMatching(/^webhook not sent: [^\d/]*$/)]);
  },
);

test.concurrent('plain HTTP is handed to the proxy, each with its own login', async () => {
  const proxy = await startReceiver();
  const send = await open('http://a:b@hooks.invalid/x', `--webhook-proxy=tcp://c:d@127.0.0.1:${proxy.port}`);
  await send();
  const headers = { host: 'hooks.invalid', authorization: 'Basic YTpi', 'proxy-authorization': 'Basic Yzpk' };
  expect(proxy.posts).toMatchObject([{ url: 'http://hooks.invalid/x', headers }]);
});

test.concurrent('a template file is read for each post, and a bad edit loses none', async () => {
  const { url, posts } = await startReceiver();
  const file = join(scratchFolder(), 'template');
  await expect(open(url, `--webhook-template-file=${file}`)).rejects.toThrow('there is no such file');
  writeFileSync(file, '\uFEFF{"first":\r\n"{{ .NodeName }}"}');
  const send = await open(url, `--webhook-template-file=${file}`);
  await send();
  writeFileSync(file, '{"second":"{{ .Outcome }}"}');
  await send();
  writeFileSync(file, '{{ .Nope }}');
  expect((await send())[0]).toContain('the field Nope is not supported');
  const second = { second: 'drained' };
  expect(posts.map(({ body }) => JSON.parse(body))).toEqual([{ first: 'n1' }, second, second]);
});
