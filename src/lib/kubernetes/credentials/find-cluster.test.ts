import { chmodSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { scratchFolder } from '../../../../test/support/processes.ts';
import { UsageError } from '../../errors/errors.ts';
import { FakeClock } from '../../../../test/support/fake-clock.ts';
import { findCluster } from './find-cluster.ts';
import { inCluster } from './in-cluster.ts';
import { proxyFromEnvironment } from '../../http/proxy-settings.ts';

const folder = scratchFolder();
function write(name, text) {
  mkdirSync(dirname(join(folder, name)), { recursive: true });
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

const config = (name, user = `{ token: s3cret-${name} }`, server = `https://${name}.invalid:6443`) => `
current-context: ${name}
clusters:
  - name: ${name}
    cluster: { server: "${server}" }
contexts:
  - name: ${name}
    context: { cluster: ${name}, user: ${name}, namespace: in-${name} }
users:
  - name: ${name}
    user: ${user}
`;

async function found(choice, env = {}, clock = new FakeClock()) {
  const { server, namespace, login } = await findCluster(clock, choice, { HOME: '/nonexistent', ...env });
  return [server.hostname, namespace, (await login.credentials()).headers.authorization];
}
const A = ['a.invalid', 'in-a', 'Bearer s3cret-a'];
const B = ['b.invalid', 'in-b', 'Bearer s3cret-b'];

describe('a kubeconfig', () => {
  const [a, b] = [write('a', config('a')), write('.kube/config', config('b'))];

  test('comes from the flag, else KUBECONFIG, else the home folder', async () => {
    expect(await found({ kubeconfig: a }, { KUBECONFIG: b })).toEqual(A);
    expect(await found({}, { KUBECONFIG: a, HOME: folder })).toEqual(A);
    expect(await found({}, { HOME: folder })).toEqual(B);
  });

  test('merges a list so that the first file wins, and passes over those that are empty or absent', async () => {
    const KUBECONFIG = [
      '',
      write('empty', ''),
      '/nonexistent',
      a,
      write('rival', config('a', '{ token: late }')),
      b,
    ].join(':');
    expect(await found({}, { KUBECONFIG })).toEqual(A);
    expect(await found({ context: 'b' }, { KUBECONFIG })).toEqual(B);
  });

  test('reads the same with a byte order mark, CRLF, empty documents and nulls', async () => {
    const saved = `\ufeff---\n---${config('a')}preferences: {}\nextensions: null\n---\n`.replaceAll(
      '\n',
      '\r\n',
    );
    expect(await found({ kubeconfig: write('saved', saved) })).toEqual(A);
  });

  test('sends no credentials to a server without TLS', async () => {
    const kubeconfig = write('plain', config('a', undefined, 'http://a.invalid:8001'));
    expect(await found({ kubeconfig })).toEqual(['a.invalid', 'in-a', undefined]);
  });

  test.for([
    ['{ token: "s3cret }', /bad:\d+: /],
    ['{ password: *s3cret }', /bad:11: unidentified alias/],
    ['{ token: [s3cret] }', /bad:11: users\[0\].user.token: must be text/],
    ['{ token: "s3cret\\nmore" }', /line break/],
    ['{ client-key-data: s3cret }', /client-key-data is not base64-encoded PEM/],
    ['{ auth-provider: { name: gcp, config: { access-token: s3cret } } }', /"gcp" is not supported/],
    ['{ auth-provider: { name: oidc, config: { refresh-token: s3cret } } }', /id-token is missing/],
    ['{ tokenFile: absent }', /cannot read tokenFile .*absent: there is no such file/],
    ['{ exec: { command: no-such-plugin, installHint: See the wiki } }', /was not found. See the wiki/],
  ])('with the user %s is refused, and no secret is quoted', async ([user, complaint]) => {
    const error = await found({ kubeconfig: write('bad', config('a', user)) }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(UsageError);
    expect(error.message).toMatch(complaint);
    expect(error.message).not.toContain('s3cret');
  });

  test('that is absent, or lacks the context, is named with the cure', async () => {
    await expect(found({})).rejects.toThrow('Pass --kubeconfig or set KUBECONFIG');
    await expect(found({ kubeconfig: '/nonexistent' })).rejects.toThrow(
      '/nonexistent: there is no such file',
    );
    await expect(found({ kubeconfig: a, context: 'c' })).rejects.toThrow(/no context "c" in .*Known: a/);
  });
});

describe('an exec plugin', () => {
  function plugin(name, script) {
    chmodSync(write(`bin/${name}`, `#!/bin/sh\n${script}`), 0o755);
    const exec = {
      apiVersion: 'v',
      command: `./bin/${name}`,
      provideClusterInfo: true,
      env: [{ name: 'LOG', value: join(folder, `${name}.log`) }],
    };
    return { kubeconfig: write(name, config('a', JSON.stringify({ exec }))) };
  }

  test('runs once for all who wait, and again when its token expires or is refused', async () => {
    const clock = new FakeClock(Date.parse('2027-01-01T00:00:00Z'));
    const output = JSON.stringify({ status: { token: 't', expirationTimestamp: '2027-01-01T00:15:00Z' } });
    const choice = plugin('counted', `printf '%s\\n' "$KUBERNETES_EXEC_INFO" >> "$LOG"; echo '${output}'`);
    const { login } = await findCluster(clock, choice, {});
    const runs = () => readFileSync(join(folder, 'counted.log'), 'utf8').trim().split('\n');
    const [first] = await Promise.all([login.credentials(), login.credentials()]);
    await login.credentials();
    expect(runs().map((line) => JSON.parse(line))).toMatchObject([
      { apiVersion: 'v', spec: { cluster: { server: 'https://a.invalid:6443' } } },
    ]);
    login.discard(first);
    await login.credentials();
    clock.step(15 * 60_000);
    await login.credentials();
    expect(runs()).toHaveLength(3);
  });

  test('that prints something else is reported without its output', async () => {
    await expect(found(plugin('bare', 'echo s3cret'))).rejects.toThrow(
      /failed: it did not print an ExecCredential as JSON$/,
    );
    await expect(found(plugin('failing', 'exit 3'))).rejects.toThrow('it ended with status 3');
  });
});

test('an OIDC token is used until it expires, and taken up again once kubectl has renewed it', async () => {
  const clock = new FakeClock();
  const renew = () => {
    const token = `h.${Buffer.from(JSON.stringify({ exp: clock.now() / 1000 + 300 })).toString('base64url')}.s`;
    write('oidc', config('a', `{ auth-provider: { name: oidc, config: { id-token: ${token} } } }`));
    return { authorization: `Bearer ${token}` };
  };
  const first = renew();
  const { login } = await findCluster(clock, { kubeconfig: join(folder, 'oidc') }, {});
  expect((await login.credentials()).headers).toEqual(first);
  clock.step(300_000);
  await expect(login.credentials()).rejects.toThrow('id-token has expired: run "kubectl auth whoami"');
  const second = renew();
  expect((await login.credentials()).headers).toEqual(second);
});

test("a pod's token is read again every minute", async () => {
  const clock = new FakeClock();
  write('pod/ca.crt', '');
  write('pod/token', 'old');
  const env = { KUBERNETES_SERVICE_HOST: 'fd00::1', KUBERNETES_SERVICE_PORT: '443' };
  const { server, login } = inCluster(clock, env, join(folder, 'pod'));
  await login.credentials();
  write('pod/token', 'new');
  await clock.advance(60_000);
  expect([server.href, (await login.credentials()).headers]).toEqual([
    'https://[fd00::1]/',
    { authorization: 'Bearer new' },
  ]);
});

test.for([
  ['api.example.com', '', true],
  ['api.example.com', 'other.com, example.com', false],
  ['api.example.com', '.example.com', false],
  ['api.example.com', 'ample.com', true],
  ['api.example.com:6443', 'api.example.com:443', true],
  ['api.example.com', '*', false],
  ['192.0.2.1', '192.0.2.0/24', false],
  ['192.0.2.1', '198.51.100.0/24,192.0.2.0/99,2.1', true],
  ['[2001:db8::1]', '2001:db8::/32', false],
  ['127.0.0.1', '', false],
  ['localhost', '', false],
])('HTTPS_PROXY for %s with NO_PROXY=%s applies: %s', ([host, NO_PROXY, applies]) => {
  const proxy = proxyFromEnvironment(new URL(`https://${host}`), {
    HTTPS_PROXY: 'proxy.invalid:3128',
    NO_PROXY,
  });
  expect(proxy?.href).toBe(applies ? 'http://proxy.invalid:3128/' : undefined);
});
