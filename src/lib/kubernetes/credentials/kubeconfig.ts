import { statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { UsageError } from '../../errors/errors.ts';
import type { Clock } from '../../time/clock.ts';
import { storedToken } from './auth-provider.ts';
import type { Cluster, Credentials } from './cluster.ts';
import { runExecPlugin } from './exec-plugin.ts';
import {
  readKubeconfig,
  type KubeconfigFile,
  type KubeconfigOverrides,
  type UserEntry,
} from './kubeconfig-file.ts';
import { bearer, cachedLogin, readText, REREAD_MS, type Grant } from './login.ts';
import { parseProxy } from '../../http/proxy-settings.ts';

/** The first file to set a value or define a name wins, as in kubectl. `undefined` if no context is chosen. */
export async function fromKubeconfig(
  clock: Clock,
  paths: string[],
  chosenContext: string | undefined,
  env: NodeJS.ProcessEnv,
  overrides: KubeconfigOverrides = {},
): Promise<Cluster | undefined> {
  const files = await Promise.all(paths.map(readKubeconfig));
  const contextName = chosenContext || files.map((file) => file['current-context']).find(Boolean);
  if (!contextName && !overrides.cluster?.server) return undefined;
  const chosen = contextName ? lookUp(files, 'context', contextName, (file) => file.contexts) : undefined;
  const context = { ...chosen?.context, ...overrides.context };
  const entry =
    chosen || context.cluster
      ? lookUp(files, 'cluster', context.cluster, (file) => file.clusters)
      : undefined;
  const { name = '--server', path = '.' } = entry ?? {};
  const cluster = { ...entry?.cluster, ...overrides.cluster };
  if (!cluster.server) throw new UsageError(`the cluster "${name}" in the kubeconfig has no server`);
  const ca = pemOf(cluster, 'certificate-authority', dirname(path));
  const server = parseServer(cluster.server, `the server of the cluster "${name}"`);
  // As in kubectl, credentials are never sent in the clear.
  const secure = server.protocol === 'https:';
  const account =
    context.user && secure ? lookUp(files, 'user', context.user, (file) => file.users) : undefined;
  const user: UserEntry = secure ? { ...account?.user, ...overrides.user } : {};
  const userFolder = dirname(account?.path ?? path);

  async function logIn(): Promise<Grant> {
    const own = ownCredentials(user, userFolder);
    const hasOwn = own.headers.authorization !== undefined || own.cert !== undefined;
    if (user.exec && !hasOwn) {
      const grant = await runExecPlugin(clock, user.exec, { folder: userFolder, cluster, ca, env });
      const headers = { ...own.headers, ...grant.credentials.headers };
      return { ...grant, credentials: { ...grant.credentials, headers } };
    }
    const provided =
      account && own.headers.authorization === undefined
        ? await providedToken(account, clock.now())
        : undefined;
    return {
      credentials: { ...own, headers: { ...own.headers, ...bearer(provided) } },
      expiresAt: clock.now() + REREAD_MS,
    };
  }

  return {
    server,
    ca,
    insecure: cluster['insecure-skip-tls-verify'] ?? false,
    serverName: cluster['tls-server-name'] || undefined,
    proxy: cluster['proxy-url'] ? parseProxy(cluster['proxy-url'], `proxy-url of "${name}"`) : undefined,
    namespace: context.namespace || 'default',
    login: cachedLogin(clock, logIn),
  };
}

/** Read afresh, since kubectl renews it in the file. A pipe cannot be read twice. */
async function providedToken(
  { name, path, user }: { name?: string | null; path: string; user?: UserEntry | null },
  now: number,
): Promise<string | undefined> {
  if (!user?.['auth-provider']) return undefined;
  const file = statSync(path, { throwIfNoEntry: false })?.isFile() ? await readKubeconfig(path) : undefined;
  const latest = file?.users?.find((entry) => entry.name === name)?.user;
  return storedToken(latest?.['auth-provider'] ?? user['auth-provider'], now);
}

function lookUp<T extends { name?: string | null }>(
  files: KubeconfigFile[],
  kind: string,
  name: string | null | undefined,
  entriesOf: (file: KubeconfigFile) => T[] | null | undefined,
): T & { path: string } {
  const entries = files.flatMap((file) =>
    (entriesOf(file) ?? []).map((entry) => ({ ...entry, path: file.path })),
  );
  const found = entries.find((entry) => entry.name === name);
  if (found) return found;
  const where = files.map((file) => file.path).join(', ') || 'any kubeconfig: none was found';
  const known = entries.slice(0, 20).map((entry) => entry.name);
  const hint = known.length > 0 ? `. Known: ${known.join(', ')}` : '';
  throw new UsageError(`there is no ${kind} "${name ?? ''}" in ${where}${hint}`);
}

function parseServer(text: string, setting: string): URL {
  const written = text.includes('://') ? text.trim() : `https://${text.trim()}`;
  if (URL.canParse(written) && /^https?:/i.test(written)) return new URL(written);
  throw new UsageError(`${setting} in the kubeconfig is not a URL like https://example.com:6443`);
}

type PemField = 'certificate-authority' | 'client-certificate' | 'client-key';

/** A certificate or key, given in the file as base64 or by a path from the file's folder. */
function pemOf(
  entry: Partial<Record<PemField | `${PemField}-data`, string | null>>,
  field: PemField,
  folder: string,
): string | undefined {
  const [data, path] = [entry[`${field}-data`], entry[field]];
  const pem = data ? Buffer.from(data, 'base64').toString() : path && readText(resolve(folder, path), field);
  if (!pem) return undefined;
  if (pem.includes('-----BEGIN ')) return pem;
  throw new UsageError(`${data ? `${field}-data is not base64-encoded` : `${field} ${path} is not`} PEM`);
}

function ownCredentials(user: UserEntry, folder: string): Credentials {
  const token = user.tokenFile ? readText(resolve(folder, user.tokenFile), 'tokenFile') : user.token;
  const basic = Buffer.from(`${user.username}:${user.password ?? ''}`).toString('base64');
  const extras = Object.entries(user['as-user-extra'] ?? {}).map(
    ([key, values]) => [`impersonate-extra-${encodeURIComponent(key)}`, values] as const,
  );
  return {
    headers: {
      ...(user.username && { authorization: `Basic ${basic}` }),
      ...bearer(token ?? undefined),
      ...(user.as && { 'impersonate-user': user.as }),
      ...(user['as-uid'] && { 'impersonate-uid': user['as-uid'] }),
      ...(user['as-groups'] && { 'impersonate-group': user['as-groups'] }),
      ...Object.fromEntries(extras),
    },
    cert: pemOf(user, 'client-certificate', folder),
    key: pemOf(user, 'client-key', folder),
  };
}
