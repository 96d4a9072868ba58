import { createServer } from 'node:http';
import { expect, test } from 'vitest';
import { readIdentity } from '../../../src/clouds/aws/api/identity.ts';
import { MetadataClient } from '../../../src/clouds/aws/api/metadata.ts';
import { ownMachine } from '../../../src/clouds/aws/notices/metadata.ts';
import { HOUR } from '../../../src/lib/time/duration.ts';
import { FakeClock } from '../../support/fake-clock.ts';
import { freePort, until } from '../../support/processes.ts';
import { servedCloud } from './support.ts';

/** On a fake clock, so that a slow machine cannot time a request out. */
async function setUp(context, tries = 1) {
  const clock = new FakeClock();
  const { cloud, server, signal } = await servedCloud(context, clock);
  const id = cloud.ec2.add({ launchedAt: Date.UTC(2026, 2, 1) });
  const client = new MetadataClient({ clock, url: `${server.metadataUrl(id)}/`, tries });
  const read = (item = 'instance-id') => client.read(`meta-data/${item}`, signal);
  const methods = () => cloud.metadata.requests.map(({ method }) => method).join(' ');
  return { clock, cloud, id, client, read, methods, signal };
}

test('keeps one token, renews it before it expires, and replaces one that is refused', async (context) => {
  const { clock, cloud, id, read, methods } = await setUp(context);
  expect([await read(), await read('spot/instance-action')]).toEqual([id, undefined]);
  await clock.advance(6 * HOUR - 1);
  expect(await read()).toBe(id);
  cloud.metadata.revokeTokens();
  expect(await read()).toBe(id);
  expect(methods()).toBe('PUT GET GET PUT GET GET PUT GET');
});

test('falls back to IMDSv1, and returns to tokens once they are required', async (context) => {
  const { cloud, id, read, methods } = await setUp(context);
  cloud.metadata.tokens = 'absent';
  expect([await read(), await read()]).toEqual([id, id]);
  cloud.metadata.tokens = 'required';
  expect(await read()).toBe(id);
  expect(methods()).toBe('PUT GET GET GET PUT GET');
});

test.for([
  ['optional', /^i-/],
  ['required', /hop limit: use the host network, or run .*--http-put-response-hop-limit 2/],
])('beyond the hop limit, with tokens %s', async ([tokens, expected], context) => {
  const { clock, cloud, read, methods } = await setUp(context);
  Object.assign(cloud.metadata, { tokens, beyondHopLimit: true });
  const outcome = read().catch((error) => error.message);
  await until(() => methods() === 'PUT');
  await clock.advance(2000);
  expect(await outcome).toMatch(expected);
});

test('says that the service is off, after as many tries as were asked for', async (context) => {
  const { clock, cloud, read, methods } = await setUp(context, 2);
  cloud.metadata.tokens = 'disabled';
  const outcome = read().catch((error) => error.message);
  // The pause between tries is the only timer this near.
  await until(() => clock.fireNext(1000));
  expect(await outcome).toMatch(/^cannot read instance metadata at http:.*switched off/);
  expect(methods()).toBe('PUT GET GET');
});

test('reads the identity, which finds this machine alone', async (context) => {
  const { id, client, signal } = await setUp(context);
  const identity = await readIdentity(client, signal);
  expect(identity).toEqual({
    instanceId: id,
    accountId: '111122223333',
    region: 'eu-west-1',
    zone: 'eu-west-1a',
    instanceType: 'm5.large',
    lifeCycle: 'on-demand',
    startedAt: Date.UTC(2026, 2, 1),
    localHostname: `${id}.eu-west-1.compute.internal`,
    localIp: '192.0.2.10',
    publicHostname: '',
    publicIp: '',
  });
  expect(await ownMachine(identity)(id, signal)).toMatchObject({ managed: true, state: 'running' });
  expect(await ownMachine(identity)('i-0bad', signal)).toBeUndefined();
});

test('a URL that leads to something else is a clear error', async ({ onTestFinished }) => {
  const [clock, { signal }, port] = [new FakeClock(), new AbortController(), await freePort()];
  expect(() => new MetadataClient({ clock, url: 'localhost' })).toThrow('must start with http://');
  const client = new MetadataClient({ clock, url: `http://127.0.0.1:${port}`, tries: 1 });
  await expect(readIdentity(client, signal)).rejects.toThrow('ECONNREFUSED');
  const server = createServer((_, response) => response.end('<html>'));
  await new Promise((resolve) => server.listen(port, '127.0.0.1', resolve));
  onTestFinished(() => void server.close());
  await expect(readIdentity(client, signal)).rejects.toThrow(
    'is not what EC2 sends: check --cloud and --metadata-url',
  );
});
