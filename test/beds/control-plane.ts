import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { get } from 'node:https';
import { join } from 'node:path';
import { Client } from '../../src/lib/kubernetes/client.ts';
import { HttpApi } from '../../src/lib/kubernetes/http/http-api.ts';
import { systemClock } from '../../src/lib/time/clock.ts';
import { childScope } from '../../src/lib/time/wait.ts';
import { freePort, freeze, scratchFolder, start, until } from '../support/processes.ts';
import { objectsOn } from './control-plane-objects.ts';
import { usersOn, USERS_NAMESPACE } from './control-plane-users.ts';
import { program } from './programs.ts';

const LOOPBACK = '127.0.0.1';
/** Collecting garbage is a good part of what each start costs. */
const LAZY_GC = { env: { GOGC: '400' } };
const UNLIMITED = ['--kube-api-qps=2000', '--kube-api-burst=4000'];

/**
 * A real etcd, API server, controller manager and scheduler, on free ports. `startKubelet` adds nodes.
 *
 * - `controllers: false`, `scheduler: false`: leave that one out, which saves processor time.
 * - `address`: what the API server binds and advertises, for real kubelets. Without it nodes need no heartbeat.
 * - `apiServerArgs`, `controllerManagerArgs`: further flags.
 */
export async function startControlPlane(options = {}) {
  const { address = LOOPBACK, controllers = true, scheduler = true } = options;
  const folder = scratchFolder();
  const file = (name) => join(folder, name);
  const [etcdPort, peerPort, port] = [await freePort(), await freePort(), await freePort()];
  const server = `https://${address}:${port}`;
  const token = randomUUID();
  const ca = writeSecrets(folder, address, token);
  const life = childScope(new AbortController().signal);

  const clientFor = (userToken, limits) => {
    const credentials = { headers: { authorization: `Bearer ${userToken}` } };
    const login = { credentials: async () => credentials, discard() {} };
    return new Client(new HttpApi(systemClock, { server: new URL(server), ca, login }, limits));
  };
  /** `user` is a kubeconfig's user entry; `cluster` overrides its cluster entry. */
  const writeKubeconfig = (name, user, cluster = {}) => {
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'bed',
      clusters: [{ name: 'bed', cluster: { server, 'certificate-authority': file('tls.crt'), ...cluster } }],
      users: [{ name, user }],
      contexts: [{ name: 'bed', context: { cluster: 'bed', user: name } }],
    };
    writeFileSync(file(`${name}.kubeconfig`), JSON.stringify(config));
    return file(`${name}.kubeconfig`);
  };
  const kubeconfig = writeKubeconfig('admin', { token });
  const client = clientFor(token);
  const objects = objectsOn(client, life.signal);
  const etcdUrl = `http://${LOOPBACK}:${etcdPort}`;
  const processes = {};
  const startUps = [];

  const run = (name, args) => start(program(name), args, LAZY_GC);
  const waitFor = async (name, probe) => {
    const { child, exited } = processes[name];
    await until(async () => child.exitCode !== null || probe(), { timeoutMs: 110_000, everyMs: 100 });
    if (child.exitCode !== null) throw new Error(`${name} exited:\n${(await exited).stderr.slice(-2000)}`);
  };

  async function startApiServer() {
    const startUp = { from: Date.now(), to: Infinity };
    startUps.push(startUp);
    processes.apiServer = run('kube-apiserver', [
      `--etcd-servers=${etcdUrl}`,
      `--bind-address=${address}`,
      `--advertise-address=${address}`,
      `--secure-port=${port}`,
      `--tls-cert-file=${file('tls.crt')}`,
      `--tls-private-key-file=${file('tls.key')}`,
      `--client-ca-file=${file('tls.crt')}`,
      `--token-auth-file=${file('tokens.csv')}`,
      '--authorization-mode=RBAC',
      '--allow-privileged',
      '--service-cluster-ip-range=10.96.0.0/16',
      '--service-account-issuer=https://testbed.invalid',
      `--service-account-key-file=${file('sa.key')}`,
      `--service-account-signing-key-file=${file('sa.key')}`,
      `--audit-policy-file=${file('audit.json')}`,
      `--audit-log-path=${file('audit.log')}`,
      '--audit-log-maxsize=2000',
      ...(address === LOOPBACK
        ? ['--endpoint-reconciler-type=none', '--disable-admission-plugins=TaintNodesByCondition']
        : ['--kubelet-preferred-address-types=InternalIP']),
      ...(options.apiServerArgs ?? []),
    ]);
    const namespaces = { verb: 'list', resource: { group: '', version: 'v1', plural: 'namespaces' } };
    await waitFor('apiServer', async () => {
      const { items } = await client.api.request(namespaces, { signal: life.signal });
      return items.some(({ metadata }) => metadata.name === 'default') && isReady(server, ca, token);
    });
    startUp.to = Date.now();
  }

  processes.etcd = run('etcd', [
    `--data-dir=${file('etcd')}`,
    `--listen-client-urls=${etcdUrl}`,
    `--advertise-client-urls=${etcdUrl}`,
    `--listen-peer-urls=http://${LOOPBACK}:${peerPort}`,
    '--unsafe-no-fsync',
  ]);
  await startApiServer();
  const component = [`--kubeconfig=${kubeconfig}`, '--secure-port=0', '--leader-elect=false', ...UNLIMITED];
  if (scheduler) processes.scheduler = run('kube-scheduler', component);
  if (controllers) {
    processes.controllerManager = run('kube-controller-manager', [
      ...component,
      `--service-account-private-key-file=${file('sa.key')}`,
      `--root-ca-file=${file('tls.crt')}`,
      `--flex-volume-plugin-dir=${file('flex')}`,
      '--controllers=*,-ttl',
      '--terminated-pod-gc-threshold=0',
      ...(address === LOOPBACK ? ['--node-monitor-grace-period=24h'] : []),
      ...(options.controllerManagerArgs ?? []),
    ]);
    await waitFor('controllerManager', () => objects.get('ServiceAccount', 'default', 'default'));
  } else {
    await objects.create({ kind: 'ServiceAccount', metadata: { name: 'default', namespace: 'default' } });
  }

  return {
    server,
    ca,
    folder,
    etcdUrl,
    /** The administrator's. */
    token,
    kubeconfig,
    client,
    /** Aborted by `stop`. */
    signal: life.signal,
    /** `etcd`, `apiServer`, `controllerManager` and `scheduler`, as `start` returns them. */
    processes,
    clientFor,
    writeKubeconfig,
    ...objects,
    ...usersOn({ objects, client, clientFor, writeKubeconfig, auditLog: file('audit.log'), life }),
    /** The real kubectl, as the administrator unless `args` has another `--kubeconfig`. */
    kubectl: (args, more) =>
      start(
        program('kubectl'),
        [`--kubeconfig=${kubeconfig}`, `--cache-dir=${file('cache')}`, ...args],
        more,
      ),
    pause: (name) => freeze(processes[name].child),
    resume: (name) => processes[name].child.kill('SIGCONT'),
    stopApiServer: () => processes.apiServer.stop(),
    startApiServer,
    /** Until it has read the RBAC rules, an API server that is starting refuses what they allow. */
    wasStartingAt: (time) => startUps.some(({ from, to }) => from <= time && time <= to),
    async restartApiServer() {
      await processes.apiServer.stop();
      await startApiServer();
    },
    async stop() {
      life.abort(new Error('the control plane has stopped'));
      await Promise.all(Object.values(processes).map((each) => each.stop()));
    },
  };
}

function isReady(server, ca, token) {
  return new Promise((resolve, reject) => {
    const headers = { authorization: `Bearer ${token}` };
    get(`${server}/readyz`, { ca, headers, agent: false }, (reply) =>
      resolve(reply.resume().statusCode === 200),
    ).on('error', reject);
  });
}

/** Returns the server's certificate, which is also the authority for client certificates. */
function writeSecrets(folder, address, token) {
  const openssl = (line) => execFileSync('openssl', line.split(' '), { cwd: folder, stdio: 'pipe' });
  const names = [...new Set([LOOPBACK, address, '10.96.0.1'])].map((ip) => `IP:${ip}`).join(',');
  openssl(
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout tls.key -out tls.crt -days 2 ' +
      `-subj /CN=testbed -addext subjectAltName=${names},DNS:testbed.invalid`,
  );
  openssl('ecparam -name prime256v1 -genkey -noout -out sa.key');
  writeFileSync(join(folder, 'tokens.csv'), `${token},admin,admin,system:masters\n`);
  const userGroups = [`system:serviceaccounts:${USERS_NAMESPACE}`];
  const policy = {
    apiVersion: 'audit.k8s.io/v1',
    kind: 'Policy',
    omitStages: ['RequestReceived'],
    rules: [{ level: 'Request', userGroups }, { level: 'None' }],
  };
  writeFileSync(join(folder, 'audit.json'), JSON.stringify(policy));
  return readFileSync(join(folder, 'tls.crt'), 'utf8');
}
